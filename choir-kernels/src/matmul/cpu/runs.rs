//! Reads and writes evenly spaced elements as `f32`, in whole vectors where they lie together.

use crate::float::Element;
use choir_rt::prelude::*;
use core::array::from_fn;

/// The places of some elements.
#[derive(Clone, Copy)]
pub struct Run {
    pub start: usize,
    pub stride: usize,
    pub len: usize,
}

pub trait Memory: Copy {
    fn part(self, start: usize, len: usize) -> Self;
    fn at(self, index: usize) -> f32;
}

pub trait Cells: Memory {
    fn set(self, index: usize, value: f32);
}

impl<T: Element> Memory for &[T] {
    fn part(self, start: usize, len: usize) -> Self {
        &self[start..][..len]
    }

    fn at(self, index: usize) -> f32 {
        self[index].widen()
    }
}

macro_rules! cells {
    ($($cells:ident),*) => {$(
        impl<T: Element> Memory for $cells<'_, T> {
            fn part(self, start: usize, len: usize) -> Self {
                self.slice(start..self.len()).slice(0..len)
            }

            fn at(self, index: usize) -> f32 {
                self.load(index).widen()
            }
        }

        impl<T: Element> Cells for $cells<'_, T> {
            fn set(self, index: usize, value: f32) {
                self.store(index, T::narrow(value));
            }
        }
    )*};
}
cells!(Scatter, Shared);

impl Run {
    /// Calls `take` with each element's number in the run, and its value.
    fn read(self, from: impl Memory, mut take: impl FnMut(usize, f32)) {
        const GROUP: usize = 8;
        let Self { start, stride, len } = self;
        if stride == 1 {
            let from = from.part(start, len);
            for index in 0..len {
                take(index, from.at(index));
            }
            return;
        }
        for group in 0..len / GROUP {
            let from = from.part(start + group * GROUP * stride, (GROUP - 1) * stride + 1);
            let values: [f32; GROUP] = from_fn(|lane| from.at(lane * stride));
            for (lane, &value) in values.iter().enumerate() {
                gpu::unroll();
                take(group * GROUP + lane, value);
            }
        }
        for index in len / GROUP * GROUP..len {
            take(index, from.at(start + index * stride));
        }
    }

    #[inline(never)]
    pub fn copy(self, from: impl Memory, to: impl Cells) {
        let to = to.part(0, self.len);
        self.read(from, |index, value| to.set(index, value));
    }

    #[inline(never)]
    pub fn scale(self, from: impl Memory, scale: f32, values: &mut [f32]) {
        let values = &mut values[..self.len];
        self.read(from, |index, value| values[index] = scale * value);
    }

    /// Adds the elements, times `scale`, to `values`.
    #[inline(never)]
    pub fn add(self, from: impl Memory, scale: f32, values: &mut [f32]) {
        let values = &mut values[..self.len];
        self.read(from, |index, value| values[index] += scale * value);
    }

    #[inline(never)]
    pub fn write<T: Element>(self, to: Scatter<'_, T>, values: &[f32]) {
        let Self { start, stride, .. } = self;
        if stride == 1 {
            let to = to.part(start, values.len());
            for (index, &value) in values.iter().enumerate() {
                to.set(index, value);
            }
        } else {
            for (index, &value) in values.iter().enumerate() {
                to.set(start + index * stride, value);
            }
        }
    }
}
