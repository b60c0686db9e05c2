//! Floats whose type is known only at run time, so that a kernel needs no instance for it.

use crate::float::{Element, Kind};
use bytemuck::cast_slice;
use choir_rt::Scatter;
use half::{bf16, f16};

#[derive(Clone, Copy)]
pub struct Floats<'a> {
    pub bits: &'a [u16],
    pub kind: Kind,
}

impl Floats<'_> {
    pub fn get(self, index: usize) -> f32 {
        match self.kind {
            Kind::F32 => bytemuck::cast([self.bits[2 * index], self.bits[2 * index + 1]]),
            Kind::F16 => f16::from_bits(self.bits[index]).widen(),
            Kind::Bf16 => bf16::from_bits(self.bits[index]).widen(),
        }
    }

    /// Fills `to` from element `start` on.
    #[inline(never)]
    pub fn read(self, start: usize, to: &mut [f32]) {
        fn read<T: Element>(from: &[T], to: &mut [f32]) {
            let from = &from[..to.len()];
            for (to, from) in to.iter_mut().zip(from) {
                *to = from.widen();
            }
        }
        match self.kind {
            Kind::F32 => read(&cast_slice::<_, f32>(self.bits)[start..], to),
            Kind::F16 => read(&cast_slice::<_, f16>(self.bits)[start..], to),
            Kind::Bf16 => read(&cast_slice::<_, bf16>(self.bits)[start..], to),
        }
    }
}

#[derive(Clone, Copy)]
pub struct FloatsMut<'a> {
    pub bits: Scatter<'a, u16>,
    pub kind: Kind,
}

impl FloatsMut<'_> {
    pub fn set(self, index: usize, value: f32) {
        match self.kind {
            Kind::F32 => self.bits.cast().store(index, value),
            Kind::F16 => self.bits.cast().store(index, f16::narrow(value)),
            Kind::Bf16 => self.bits.cast().store(index, bf16::narrow(value)),
        }
    }
}
