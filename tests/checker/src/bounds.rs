//! Accesses out of bounds, and overflow.

#[cfg(test)]
use crate::expect::cpu;
use choir_rt::prelude::*;

tagged_in!("src/bounds.rs");

#[kernel(block = 1)]
fn unchecked(form: u32, i: usize, x: &[u32], y: Scatter<u32>, z: Scatter<u32>) {
    let (first, second) = (shared!([u32; 4]), shared!([u32; 4]));
    (0..4).for_each(|at| [first, second].into_iter().for_each(|tile| tile.store(at, 0)));
    let mut local = [x[0], x[1], x[2], x[3]];
    // SAFETY: none, but the checker stops each access that is out of bounds.
    let value = unsafe {
        match form {
            0 => *x[..4].get_unchecked(i),                         // 0
            1 => *x.as_ptr().add(i),                               // 1
            2 => y.slice(0..4).load_unchecked(i),                  // 2
            3 => first.as_ptr().add(i).read(),                     // 3
            4 => local.as_mut_ptr().add(i).replace(1),             // 4
            5 => [y, z][x[1] as usize].as_ptr().add(i).replace(1), // 5
            6 => x.get_unchecked(2..i + 1).iter().sum(),           // 6
            _ => x.as_ptr().cast_mut().add(i).replace(1),          // 7
        }
    };
    y.store(0, value + second.load(0));
}

#[test]
fn each_unsafe_form_is_held_against_its_own_object() {
    let dev = cpu();
    let x = dev.upload(&[0, 1, 2, 3]).unwrap();
    let launch =
        |form, i| include_kernel!(unchecked).grid(1).launch(&dev, form, i, &x, &mut dev.zeros(8)?, &mut dev.zeros(4)?);
    let reports = [
        "the len is 4 but the index is 4",
        "element 4 of `x` is out of bounds",
        "the len is 4 but the index is 4",
        "element 4 of the shared array",
        "4 bytes at offset 16",
        "element 4 of `z` is out of bounds",
        "range 2..5",
    ];
    for (form, report) in (0..).zip(reports) {
        launch(form, 3).unwrap();
        found(launch(form, 4), &form.to_string(), &[report]);
    }
    found(launch(3, 8), "3", &["element 8 of the shared array"]);
    found(launch(7, 1), "7", &["element 1 of `x` is read-only"]);
}

#[kernel(block = 1)]
fn inclusive(has_start: bool, last: usize, x: &[u32], y: Scatter<u32>) {
    // SAFETY: none, as above.
    let part = unsafe {
        if has_start {
            x[..3].get_unchecked(1..=last) // both
        } else {
            x[..3].get_unchecked(..=last) // end
        }
    };
    y.store(0, part.iter().sum());
}

#[test]
fn an_inclusive_range_is_held_against_its_slice() {
    let dev = cpu();
    let x = dev.zeros(8).unwrap();
    let launch =
        |has_start, last| include_kernel!(inclusive).grid(1).launch(&dev, has_start, last, &x, &mut dev.zeros(1)?);
    for (has_start, tag, range) in [(true, "both", "range 1..4"), (false, "end", "range 0..4")] {
        launch(has_start, 2).unwrap();
        found(launch(has_start, 3), tag, &[range]);
    }
}

#[kernel(unsafe(no_bounds_checks))]
#[allow(unsafe_code)]
fn promised(x: &[u32], y: Out<u32>) {
    for (i, y) in y {
        *y = x[i + 1];
    }
}

#[test]
fn a_kernel_without_bounds_checks_gets_them_back() {
    let dev = cpu();
    let mut y = dev.zeros(4).unwrap();
    let launch = include_kernel!(promised).launch(&dev, &dev.zeros(4).unwrap(), &mut y);
    let error = launch.and_then(|()| dev.synchronize()).unwrap_err().to_string();
    assert!(error.contains("the len is 4 but the index is 4"), "{error}");
}

#[kernel]
fn arithmetic(operation: u32, x: &[i32], y: Out<i32>) {
    for (i, y) in y {
        *y = match operation {
            0 => x[i] + x[2],           // add
            1 => (i as u32 - 1) as i32, // subtract
            2 => x[i] * 2,              // multiply
            3 => 1 << x[i],             // shift
            4 => -(x[i] ^ -1),          // negate
            5 => x.iter().sum(),        // sum
            _ => x[i].wrapping_add(x[2]).wrapping_mul(3),
        };
    }
}

#[test]
fn overflow_is_reported_as_a_debug_build_would() {
    let dev = cpu();
    let x = dev.upload(&[0, i32::MAX, 1]).unwrap();
    let launch = |operation| include_kernel!(arithmetic).launch(&dev, operation, &x, &mut dev.zeros(3)?);
    for (operation, tag) in (0..).zip(["add", "subtract", "multiply", "shift", "negate"]) {
        found(launch(operation), tag, &[&format!("attempt to {tag}"), "with overflow"]);
    }
    found(launch(5), "sum", &["attempt to add with overflow"]);
    launch(6).unwrap();
}
