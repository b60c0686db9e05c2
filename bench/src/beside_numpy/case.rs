//! Our side of a row, and the inputs that both sides get.

use super::numpy::Array;
use crate::harness::{Outcome, random};
use bytemuck::Pod;
use choir_rt::{Buffer, Device, DeviceCopy, Result, View};

pub type Maker = Box<dyn Fn(&Device) -> Outcome<Case>>;

pub struct Case {
    /// The peer's function.
    pub operation: &'static str,
    /// Another of the peer's, which is shown and does not count.
    pub also_beside: Option<&'static str>,
    pub uses_blas: bool,
    pub inputs: Vec<Array>,
    /// The error allowed, as a share of the greatest result.
    pub tolerance: f64,
    pub ours: Box<dyn Ours>,
}

pub trait Ours {
    fn call(&mut self) -> Result<()>;
    fn result(&self) -> Result<Vec<f64>>;
}

pub trait Number: Pod + DeviceCopy {
    const NUMPY: &'static str;

    fn to_f64(self) -> f64;
}

macro_rules! numbers {
    ($($ty:ty, $name:literal;)*) => {$(
        impl Number for $ty {
            const NUMPY: &'static str = $name;

            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}
numbers!(f32, "float32"; u32, "uint32"; u64, "uint64";);

struct Writer<T, F> {
    dev: Device,
    output: Buffer<T>,
    write: F,
}

impl<T: Number, F: FnMut(&Device, &mut View<T>) -> Result<()>> Ours for Writer<T, F> {
    fn call(&mut self) -> Result<()> {
        (self.write)(&self.dev, &mut self.output)
    }

    fn result(&self) -> Result<Vec<f64>> {
        Ok(self.output.to_vec()?.into_iter().map(T::to_f64).collect())
    }
}

impl Case {
    pub fn new<T: Number>(
        operation: &'static str,
        inputs: Vec<Array>,
        tolerance: f64,
        output: Buffer<T>,
        write: impl FnMut(&Device, &mut View<T>) -> Result<()> + 'static,
    ) -> Self {
        let ours = Box::new(Writer { dev: output.device().clone(), output, write });
        Self { operation, also_beside: None, uses_blas: false, inputs, tolerance, ours }
    }
}

/// The same values for us and for the peer.
pub fn input<T: Number>(dev: &Device, values: Vec<T>, shape: &[usize]) -> Outcome<(Buffer<T>, Array)> {
    let array = Array { bytes: bytemuck::cast_slice(&values).into(), ty: T::NUMPY, shape: shape.into() };
    Ok((dev.upload(&values)?, array))
}

pub fn floats(dev: &Device, shape: &[usize], seed: u64) -> Outcome<(Buffer<f32>, Array)> {
    input(dev, random(shape.iter().product(), seed), shape)
}
