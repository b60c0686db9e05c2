//! Instances that no list names.

use choir_generics::{Step, advance, advanced, device, fill, filled};
use choir_rt::prelude::*;
use choir_rt::{Kernel, Plain, Result, bytemuck::Pod};
use std::num::Wrapping;

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
struct Particle {
    charge: i8,
    mass: f64,
}

#[test]
fn a_launch_decides_what_is_compiled() -> Result<()> {
    let dev = device();
    let mut y = dev.zeros(3)?;
    include_kernel!(fill::<u16>).launch(&dev, 7, &mut y)?;
    assert_eq!(y.to_vec()?, [7; 3]);
    include_kernel!(fill).launch(&dev, 8, &mut y)?;
    assert_eq!(y.to_vec()?, [8; 3]);
    assert!(include_kernel!(fill<u16>).info(&dev).is_ok() && !include_kernel!(fill::<u16>).targets().is_empty());
    Ok(())
}

#[test]
fn a_librarys_kernel_runs_at_its_users_type() -> Result<()> {
    let electron = Particle { charge: -1, mass: 0.511 };
    assert_eq!(filled(Particle { charge: 0, mass: 0.0 }, electron)?, [electron; 3]);
    Ok(())
}

#[kernel]
fn fill_plain<T: Pod + Send + Sync>(value: Plain<T>, y: Out<Plain<T>>) {
    for (_, y) in y {
        *y = value;
    }
}

#[test]
fn a_wrapped_type_need_not_be_device_copy() -> Result<()> {
    let dev = device();
    let mut y = dev.zeros(2)?;
    include_kernel!(fill_plain).launch(&dev, Plain(Wrapping(7u8)), &mut y)?;
    assert_eq!(Plain::peel_vec(y.to_vec()?), [Wrapping(7); 2]);
    Ok(())
}

macro_rules! steps {
    ($($module:ident $add:literal),*) => {$(
        mod $module {
            pub struct Add;

            impl super::Step for Add {
                fn next(value: u32) -> u32 {
                    value + $add
                }
            }
        }
    )*};
}
steps!(one 1, ten 10);

#[test]
fn types_of_one_name_and_size_have_their_own_code() -> Result<()> {
    assert_eq!([advanced::<one::Add>(0)?, advanced::<ten::Add>(0)?], [3, 30]);
    let mut y = device().zeros(1)?;
    include_kernel!(advance::<ten::Add, 2>).launch(device(), &mut y)?;
    assert_eq!(y.to_vec()?, [20]);
    Ok(())
}

#[kernel(block = N, instances(<32>, ..))]
fn count<const N: usize>(total: Scatter<u32>) {
    total.fetch_add(0, 1);
}

#[test]
fn a_list_that_ends_in_dots_is_open() -> Result<()> {
    fn threads<const N: usize>() -> Result<u32>
    where
        count<N>: Kernel,
    {
        let mut total = device().zeros(1)?;
        include_kernel!(count::<N>).grid(1).launch(device(), &mut total)?;
        Ok(total.to_vec()?[0])
    }
    assert_eq!([threads::<32>()?, threads::<5>()?], [32, 5]);
    Ok(())
}

#[kernel]
fn widen(x: &[impl Into<u64>], y: Out<u64>) {
    for (index, y) in y {
        *y = x[index].into();
    }
}

#[test]
fn impl_trait_is_a_type_parameter() -> Result<()> {
    let mut y = device().zeros(2)?;
    include_kernel!(widen).launch(device(), &device().upload(&[3u8, 200])?, &mut y)?;
    assert_eq!(y.to_vec()?, [3, 200]);
    Ok(())
}

#[cfg(not(choir_device))]
#[test]
fn a_launch_that_the_device_pass_cannot_see_says_so() {
    let error = filled(0u128, 1).unwrap_err().to_string();
    assert!(error.contains("fill::<u128>") && error.contains("cfg(not(choir_device))"), "{error}");
}
