//! The greatest elements of each row.

mod cpu;
mod gpu;

use crate::check::require;
use crate::float::Float;
use crate::worker::is_cpu;
use choir_rt::{Queue, Result, Shaped, ShapedMut, View};

/// Writes the `k` greatest elements of each row to `values`, the greatest first, and their columns to `indices`.
///
/// Both have a row for each of `input`'s, and `k` is their number of columns, which is at most `input`'s. The earlier
/// of equal elements comes first, the two zeros are equal, and NaNs come after negative infinity. A row has fewer than
/// 2³² elements. A GPU reads each row once for every 1,024 of `k`, so [`sort_pairs`](crate::sort_pairs) is the quicker
/// way to order all of a long one.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let (row, mut values, mut indices) = (dev.upload(&[1.0f32, 7.0, 3.0, 7.0])?, dev.zeros(3)?, dev.zeros(3)?);
/// choir_kernels::top_k(&dev, row.shaped(1, 4)?, values.shaped_mut(1, 3)?, indices.shaped_mut(1, 3)?)?;
/// assert_eq!((values.to_vec()?, indices.to_vec()?), (vec![7.0, 7.0, 3.0], vec![1, 3, 2]));
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn top_k<T: Float>(
    on: impl Queue,
    input: Shaped<'_, T>,
    values: ShapedMut<'_, T>,
    indices: ShapedMut<'_, u32>,
) -> Result<()> {
    let found @ (rows, columns) = (input.rows(), input.columns());
    let shape @ (_, k) = (values.rows(), values.columns());
    let other = (indices.rows(), indices.columns());
    require(shape == other, "top_k", format_args!("the values' shape is {shape:?}, but the indices' is {other:?}"))?;
    let reason = format_args!("an input of {found:?} cannot give values of {shape:?}");
    require(values.rows() == rows && k <= columns, "top_k", reason)?;
    require(u32::try_from(columns).is_ok(), "top_k", format_args!("{columns} columns do not fit in 32 bits"))?;
    if rows == 0 || k == 0 {
        return Ok(());
    }
    let search = Search { input, k, values: values.into_view(), indices: indices.into_view() };
    if is_cpu(&on) { cpu::launch(on, search) } else { gpu::launch(on, search) }
}

/// Arguments that have been checked, and are not empty.
struct Search<'a, T> {
    input: Shaped<'a, T>,
    k: usize,
    values: &'a mut View<T>,
    indices: &'a mut View<u32>,
}
