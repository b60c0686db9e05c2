//! Data at a chosen offset in a larger buffer, and comparisons with a reference.

use bytemuck::Pod;
use choir_kernels::Float;
use choir_rt::{Buffer, Device, DeviceCopy, ErrorKind, Result, View};
use half::{bf16, f16};

/// Elements between two margins, which nothing may write.
pub struct Placed<T> {
    buffer: Buffer<T>,
    offset: usize,
    len: usize,
}

fn margin<T: Pod>() -> T {
    bytemuck::pod_read_unaligned(&[0x5a; 16][..size_of::<T>()])
}

impl<T: Pod + DeviceCopy> Placed<T> {
    pub fn new(dev: &Device, offset: usize, values: &[T]) -> Self {
        let all = [&vec![margin(); offset], values, &[margin(); 16]].concat();
        Self { buffer: dev.upload(&all).unwrap(), offset, len: values.len() }
    }

    /// An output, whose elements start as large numbers.
    pub fn blank(dev: &Device, offset: usize, len: usize) -> Self {
        Self::new(dev, offset, &vec![margin(); len])
    }

    pub fn view(&self) -> &View<T> {
        self.buffer.slice(self.offset..self.offset + self.len).unwrap()
    }

    pub fn view_mut(&mut self) -> &mut View<T> {
        self.buffer.slice_mut(self.offset..self.offset + self.len).unwrap()
    }

    pub fn read(&self) -> Vec<T> {
        let mut margins = self.buffer.to_vec().unwrap();
        let values = margins.drain(self.offset..self.offset + self.len).collect();
        assert!(bytemuck::cast_slice::<T, u8>(&margins).iter().all(|&byte| byte == 0x5a), "it wrote out of bounds");
        values
    }
}

pub trait Real: Float + Into<f64> {
    /// The error allowed in a result near 1.
    const TOLERANCE: f64;

    fn round(value: f32) -> Self;

    /// Seeded numbers in `-scale..scale`, and their exact values.
    fn random(len: usize, seed: u64, scale: f32) -> (Vec<Self>, Vec<f64>) {
        let values = crate::random(len, seed).into_iter().map(|value| Self::round(value * scale));
        values.map(|value| (value, value.into())).unzip()
    }
}

macro_rules! reals {
    ($($ty:ty, $tolerance:expr, $round:path;)*) => {$(
        impl Real for $ty {
            const TOLERANCE: f64 = $tolerance;

            fn round(value: f32) -> Self {
                $round(value)
            }
        }
    )*};
}
reals!(f32, 4e-6, f32::from; f16, 5e-4, f16::from_f32; bf16, 4e-3, bf16::from_f32;);

/// Each error may be the type's tolerance times the sum of `floor` and the expected size.
#[track_caller]
pub fn assert_close<T: Real>(
    found: &[T],
    expected: impl IntoIterator<Item = f64>,
    floor: f64,
    case: impl std::fmt::Debug,
) {
    let expected: Vec<f64> = expected.into_iter().collect();
    assert_eq!(found.len(), expected.len());
    for (index, (&found, expected)) in found.iter().zip(expected).enumerate() {
        let found: f64 = found.into();
        let agrees = (found - expected).abs() <= T::TOLERANCE * (floor + expected.abs());
        assert!(agrees || found.is_nan() && expected.is_nan(), "{case:?}: element {index} is {found}, not {expected}");
    }
}

#[track_caller]
pub fn assert_refused(result: Result<()>, message: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), &*error.to_string()), (ErrorKind::InvalidArgument, message));
}

/// Defines a test that calls a generic function for each float type.
macro_rules! for_floats {
    ($test:ident, $check:ident) => {
        #[test]
        fn $test() {
            $check::<f32>();
            $check::<half::f16>();
            $check::<half::bf16>();
        }
    };
}
pub(crate) use for_floats;
