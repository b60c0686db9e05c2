//! The float types that kernels are compiled for, and the packs in which they move.

use bytemuck::Pod;
use choir_rt::{DeviceCopy, Lanes, Vector};
use core::array::from_fn;
use half::{bf16, f16};

/// `f32`, `f16` or `bf16`. Kernels widen to `f32`, compute in it, and round once.
pub trait Float: Element {}

#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceCopy)]
pub enum Kind {
    F32,
    F16,
    Bf16,
}

/// It seals [`Float`], since other crates cannot name it.
pub trait Element: Pod + DeviceCopy {
    const KIND: Kind;
    /// Sixteen bytes of elements.
    type Wide: Matched<Element = Self>;
    type Four: Pack<Element = Self>;
    type Eight: Pack<Element = Self>;
    /// As many `f32` as [`Element::Wide`] has lanes.
    type Widened: Pack<Element = f32>;

    fn widen(self) -> f32;
    fn narrow(value: f32) -> Self;
    /// See [`Vector::split`].
    fn split(values: &[Self]) -> (&[Self], &[Self::Wide], &[Self]);
}

macro_rules! floats {
    ($($ty:ident $kind:ident $lanes:literal $narrow:path, $eight:ty, $matching:ident;)*) => {$(
        impl Float for $ty {}

        impl Matched for Vector<$ty, $lanes> {
            type Of<W: Element> = W::$matching;
        }

        impl Element for $ty {
            const KIND: Kind = Kind::$kind;
            type Wide = Vector<$ty, $lanes>;
            type Four = Vector<$ty, 4>;
            type Eight = $eight;
            type Widened = [Vector<f32, 4>; $lanes / 4];

            fn widen(self) -> f32 {
                self.into()
            }

            fn narrow(value: f32) -> Self {
                $narrow(value)
            }

            fn split(values: &[Self]) -> (&[Self], &[Self::Wide], &[Self]) {
                Vector::split(values)
            }
        }
    )*};
}
floats! {
    f32 F32 4 f32::from, [Vector<f32, 4>; 2], Four;
    f16 F16 8 f16::from_f32, Vector<f16, 8>, Eight;
    bf16 Bf16 8 bf16::from_f32, Vector<bf16, 8>, Eight;
}

/// Evaluates `$body` with `$concrete` naming the type that `$generic` is, so that it can name a kernel's instance.
macro_rules! with_float {
    ($generic:ident as $concrete:ident => $body:expr) => {
        $crate::float::with_kind!(<$generic as $crate::float::Element>::KIND, $concrete => $body)
    };
}
pub(crate) use with_float;

/// Evaluates `$body` with `$concrete` naming the type of a [`Kind`].
macro_rules! with_kind {
    ($kind:expr, $concrete:ident => $body:expr) => {
        match $kind {
            $crate::float::Kind::F32 => {
                type $concrete = f32;
                $body
            }
            $crate::float::Kind::F16 => {
                type $concrete = half::f16;
                $body
            }
            $crate::float::Kind::Bf16 => {
                type $concrete = half::bf16;
                $body
            }
        }
    };
}
pub(crate) use with_kind;

impl Kind {
    pub fn bytes(self) -> usize {
        with_kind!(self, T => size_of::<T>())
    }
}

/// Neighbouring elements that a thread moves together: a vector where the memory is aligned, and else just one.
pub trait Pack: Pod {
    type Element: Pod;
    const LANES: usize;

    fn get(&self, lane: usize) -> f32;
    fn from_fn(lane: impl Fn(usize) -> f32) -> Self;

    /// Combines `map` of each lane, as a tree.
    fn fold(&self, map: impl Fn(f32) -> f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
        let at = |lane| map(self.get(lane));
        let four = |first| combine(combine(at(first), at(first + 2)), combine(at(first + 1), at(first + 3)));
        match Self::LANES {
            1 => at(0),
            4 => four(0),
            _ => combine(four(0), four(4)),
        }
    }

    /// Whether rows of `columns` elements that start at `start` are whole, aligned packs.
    fn suits(start: *const Self::Element, columns: usize) -> bool {
        start.cast::<Self>().is_aligned() & columns.is_multiple_of(Self::LANES)
    }
}

impl<T: Element, const N: usize> Pack for Vector<T, N>
where
    [T; N]: Lanes,
{
    type Element = T;
    const LANES: usize = N;

    fn get(&self, lane: usize) -> f32 {
        self[lane].widen()
    }

    fn from_fn(lane: impl Fn(usize) -> f32) -> Self {
        Self::new(from_fn(|index| T::narrow(lane(index))))
    }
}

impl<const N: usize> Pack for [Vector<f32, 4>; N] {
    type Element = f32;
    const LANES: usize = 4 * N;

    fn get(&self, lane: usize) -> f32 {
        self[lane / 4][lane % 4]
    }

    fn from_fn(lane: impl Fn(usize) -> f32) -> Self {
        from_fn(|vector| Pack::from_fn(|index| lane(4 * vector + index)))
    }
}

impl<T: Element> Pack for [T; 1] {
    type Element = T;
    const LANES: usize = 1;

    fn get(&self, _: usize) -> f32 {
        self[0].widen()
    }

    fn from_fn(lane: impl Fn(usize) -> f32) -> Self {
        [T::narrow(lane(0))]
    }
}

/// A pack that has a counterpart of as many lanes in each float type.
pub trait Matched: Pack {
    type Of<W: Element>: Pack<Element = W>;
}

impl<T: Element> Matched for [T; 1] {
    type Of<W: Element> = [W; 1];
}
