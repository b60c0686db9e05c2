//! What only the library's own tests have.

use super::*;

fn collatz(value: u32) -> u32 {
    if value.is_multiple_of(2) { value / 2 } else { 3 * value + 1 }
}

#[kernel]
fn try_helper(y: Out<u32>) {
    for (index, y) in y {
        *y = collatz(index as u32) + u32::from(cfg!(test));
    }
}

/// The library has a kernel of this name too.
#[kernel]
fn fill(y: Out<u64>) {
    for (index, y) in y {
        *y = fastrand::Rng::with_seed(index as u64).u64(..);
    }
}

#[test]
fn a_kernel_under_cfg_test_tries_a_helper() {
    let mut y = device().zeros(4).unwrap();
    include_kernel!(try_helper).launch(device(), &mut y).unwrap();
    assert_eq!(y.to_vec().unwrap(), [1, 5, 2, 11]);
}

#[test]
fn it_can_use_a_dev_dependency() {
    let mut y = device().zeros(3).unwrap();
    include_kernel!(fill).launch(device(), &mut y).unwrap();
    assert_eq!(y.to_vec().unwrap(), [0, 1, 2].map(|seed| fastrand::Rng::with_seed(seed).u64(..)));
}

#[test]
fn a_kernel_may_lie_in_a_test_and_panics_at_its_line() {
    #[kernel]
    fn first<T>(x: &[T], y: Out<T>) {
        for (index, y) in y {
            *y = x[index];
        }
    }
    let line = line!() - 3;

    let (x, mut y) = (device().upload(&[5u8]).unwrap(), device().zeros(2).unwrap());
    let launched = include_kernel!(first).launch(device(), &x, &mut y);
    let error = launched.and_then(|()| y.to_vec()).unwrap_err().to_string();
    assert!(error.contains("first::<u8>") && error.contains(&format!("tests.rs:{line}")), "{error}");
}

#[test]
fn tests_ask_for_instances_beside_the_librarys_own() {
    assert_eq!(filled('a', 'é').unwrap(), ['é'; 3]);
    assert_eq!(three_sevens().unwrap(), [7; 3]);
}
