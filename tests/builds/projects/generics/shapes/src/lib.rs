use choir_rt::prelude::*;
use choir_rt::{Captures, Closure, Result};

pub trait Shape {
    fn area(side: u32) -> u32;
}

pub struct Square;

impl Shape for Square {
    fn area(side: u32) -> u32 {
        side * side
    }
}

#[kernel]
pub fn areas<S: Shape>(y: Out<u32>) {
    for (side, y) in y {
        *y = S::area(side as u32);
    }
}

#[kernel]
fn tabulate(f: impl Fn(usize) -> u32, y: Out<u32>) {
    for (index, y) in y {
        *y = f(index);
    }
}

pub fn areas_of<S: Shape>() -> Result<Vec<u32>> {
    let dev = Device::best()?;
    let mut y = dev.zeros(3)?;
    include_kernel!(areas::<S>).launch(&dev, &mut y)?;
    y.to_vec()
}

pub fn squares() -> Result<Vec<u32>> {
    areas_of::<Square>()
}

pub fn table(f: Closure<impl Fn(usize) -> u32, impl Captures>) -> Result<Vec<u32>> {
    let dev = Device::best()?;
    let mut y = dev.zeros(3)?;
    include_kernel!(tabulate).launch(&dev, f, &mut y)?;
    y.to_vec()
}
