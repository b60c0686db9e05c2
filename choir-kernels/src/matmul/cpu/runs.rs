//! Reads and writes evenly spaced elements as `f32`, in whole vectors where they lie together.

use crate::float::Element;
use choir_rt::prelude::*;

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
    )*};
}
cells!(Scatter, Shared);

impl Run {
    /// Calls `take` with each element's number in the run, and its value.
    pub fn read(self, from: impl Memory, mut take: impl FnMut(usize, f32)) {
        if self.stride == 1 {
            let from = from.part(self.start, self.len);
            for index in 0..self.len {
                take(index, from.at(index));
            }
        } else {
            for index in 0..self.len {
                take(index, from.at(self.start + index * self.stride));
            }
        }
    }

    pub fn write<T: Element>(self, to: Scatter<'_, T>, values: &[f32]) {
        if self.stride == 1 {
            let to = to.part(self.start, values.len());
            for (index, &value) in values.iter().enumerate() {
                to.store(index, T::narrow(value));
            }
        } else {
            for (index, &value) in values.iter().enumerate() {
                to.store(self.start + index * self.stride, T::narrow(value));
            }
        }
    }
}
