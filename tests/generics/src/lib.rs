//! A library whose kernels list no instances. Its tests launch them on the device that `CHOIR_DEVICE` names.

#![forbid(unsafe_code)]

use choir_rt::prelude::*;
use choir_rt::{Captures, Closure, Result, closure};

#[kernel]
pub fn fill<T: DeviceCopy>(value: T, y: Out<T>) {
    for (_, y) in y {
        *y = value
    }
}

#[kernel]
pub fn map(f: impl Fn(f32) -> f32, y: Out<f32>) {
    for (_, y) in y {
        *y = f(*y)
    }
}

pub trait Step {
    fn next(value: u32) -> u32;
}

/// Nothing of `S` crosses to the device.
#[kernel]
pub fn advance<S: Step, const TIMES: usize>(y: Out<u32>) {
    for (_, y) in y {
        *y = (0..TIMES).fold(*y, |value, _| S::next(value));
    }
}

pub fn device() -> Device {
    Device::best().expect("there is always the CPU")
}

/// Three copies of `value`, in place of three of `old`.
pub fn filled<T: DeviceCopy>(old: T, value: T) -> Result<Vec<T>> {
    let mut y = device().upload(&[old; 3])?;
    include_kernel!(fill::<T>).launch(device(), value, &mut y)?;
    y.to_vec()
}

pub fn advanced<S: Step>(start: u32) -> Result<u32> {
    let mut y = device().upload(&[start])?;
    include_kernel!(advance::<S, 3>).launch(device(), &mut y)?;
    Ok(y.to_vec()?[0])
}

pub fn mapped(value: f32, f: Closure<impl Fn(f32) -> f32, impl Captures>) -> Result<f32> {
    let mut y = device().upload(&[value])?;
    include_kernel!(map).launch(device(), f, &mut y)?;
    Ok(y.to_vec()?[0])
}

/// The closure's code depends on the caller's type.
pub fn plus_size<T>(value: f32) -> Result<f32> {
    mapped(value, closure!(|v| v + size_of::<T>() as f32))
}

/// This crate's own build compiles the instance.
pub fn three_sevens() -> Result<Vec<i8>> {
    filled(0, 7)
}

#[cfg(test)]
mod tests;
