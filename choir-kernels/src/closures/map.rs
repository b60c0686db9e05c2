//! Element-wise closures.

use crate::check::{require, same_length};
use choir_rt::prelude::*;
use choir_rt::{Captures, Closure, Queue, Result};

/// Writes `f(x)` to `output` for each `x` of `input`, in one launch.
///
/// ```no_run
/// # use choir_rt::closure;
/// # let dev = choir_rt::Device::open("cpu")?;
/// let (scale, mut bytes) = (255.0, dev.zeros(2)?);
/// choir_kernels::map(&dev, &dev.upload(&[0.5f32, 1.0])?, &mut bytes, closure!([scale] |x| (x * scale) as u8))?;
/// assert_eq!(bytes.to_vec()?, [127, 255]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn map<T: DeviceCopy, U: DeviceCopy>(
    on: impl Queue,
    input: &View<T>,
    output: &mut View<U>,
    f: Closure<impl Fn(T) -> U, impl Captures>,
) -> Result<()> {
    same_length("map", input.len(), output.len())?;
    include_kernel!(map_elements).launch(on, input, output, f)
}

#[kernel]
fn map_elements<T, U>(input: &[T], output: Out<U>, f: impl Fn(T) -> U) {
    for (index, output) in output {
        *output = f(input[index]);
    }
}

/// Replaces each `x` of `values` by `f(x)`, in one launch.
pub fn map_in_place<T: DeviceCopy>(
    on: impl Queue,
    values: &mut View<T>,
    f: Closure<impl Fn(T) -> T, impl Captures>,
) -> Result<()> {
    include_kernel!(update_elements).launch(on, values, f)
}

#[kernel]
fn update_elements<T>(values: Out<T>, f: impl Fn(T) -> T) {
    for (_, value) in values {
        *value = f(*value);
    }
}

/// Writes `f(x, y)` to `output` for each pair of elements of `a` and `b`, in one launch.
pub fn zip_map<A: DeviceCopy, B: DeviceCopy, U: DeviceCopy>(
    on: impl Queue,
    a: &View<A>,
    b: &View<B>,
    output: &mut View<U>,
    f: Closure<impl Fn(A, B) -> U, impl Captures>,
) -> Result<()> {
    let lengths = (a.len(), b.len());
    require(a.len() == b.len(), "zip_map", format_args!("the inputs have {} and {} elements", lengths.0, lengths.1))?;
    same_length("zip_map", a.len(), output.len())?;
    include_kernel!(map_pairs).launch(on, a, b, output, f)
}

#[kernel]
fn map_pairs<A, B, U>(a: &[A], b: &[B], output: Out<U>, f: impl Fn(A, B) -> U) {
    for (index, output) in output {
        *output = f(a[index], b[index]);
    }
}
