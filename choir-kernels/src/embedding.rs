//! Moving rows to and from the places of a table that a buffer names.

use crate::check::require;
use crate::float::{Element, Float, Kind, with_float, with_kind};
use bytemuck::cast_slice;
use choir_rt::layout::Grid;
use choir_rt::prelude::*;
use choir_rt::{Queue, Result, Shaped, ShapedMut};
use half::{bf16, f16};

/// Fails unless a matrix of `shape` has a row for each id, as long as those of the table.
fn check(function: &str, name: &str, shape: (usize, usize), ids: usize, table: (usize, usize)) -> Result<()> {
    let wanted = (ids, table.1);
    let reason =
        format_args!("for {ids} ids and a table of {table:?}, the {name} must be {wanted:?}, but is {shape:?}");
    require(shape == wanted, function, reason)
}

/// Copies row `ids[i]` of `table` to row `i` of `output`, which may be of another type.
///
/// An id past the table's end is a [panic](choir_rt::ErrorKind::Panic) that names it, so reading `output` fails.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let table = dev.upload(&[0.0, 1.0, 2.0, 3.0].map(half::bf16::from_f32))?;
/// let mut output = dev.zeros::<f32>(4)?;
/// choir_kernels::embedding(&dev, table.shaped(2, 2)?, &dev.upload(&[1, 0])?, output.shaped_mut(2, 2)?)?;
/// assert_eq!(output.to_vec()?, [2.0, 3.0, 0.0, 1.0]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn embedding<S: Float, T: Float>(
    on: impl Queue,
    table: Shaped<'_, S>,
    ids: &View<u32>,
    output: ShapedMut<'_, T>,
) -> Result<()> {
    let shape @ (rows, columns) = (output.rows(), output.columns());
    check("embedding", "output", shape, ids.len(), (table.rows(), table.columns()))?;
    let output = output.into_view();
    with_float!(T as E => {
        let output = output.cast_mut()?.shaped_mut(rows, columns)?;
        include_kernel!(embedding::<E>).launch(on, S::KIND, table.view().cast()?, table.rows(), ids, output)
    })
}

/// `table` has the bits of elements of `kind`.
#[kernel(instances(<f32>, <f16>, <bf16>))]
fn embedding<T: Float>(kind: Kind, table: &[u16], table_rows: usize, ids: &[u32], output: Out<T, Grid>) {
    let columns = output.columns();
    with_kind!(kind, S => {
        let table = cast_slice::<_, S>(table);
        for ((row, column), output) in output {
            *output = T::narrow(table[checked(ids[row], table_rows) * columns + column].widen());
        }
    });
}

fn checked(id: u32, table_rows: usize) -> usize {
    assert!((id as usize) < table_rows, "id {id} is past the end of a table of {table_rows} rows");
    id as usize
}

/// Copies row `i` of `input` to row `ids[i]` of `table`, which may be of another type. That appends to a cache.
///
/// An id past the table's end is a [panic](choir_rt::ErrorKind::Panic) that names it, so reading `table` fails. If an
/// id is repeated, each element of its row comes from any one of those rows.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let (row, mut cache) = (dev.upload(&[1.0f32, 2.0])?, dev.zeros::<f32>(6)?);
/// choir_kernels::scatter_rows(&dev, row.shaped(1, 2)?, &dev.upload(&[1])?, cache.shaped_mut(3, 2)?)?;
/// assert_eq!(cache.to_vec()?, [0.0, 0.0, 1.0, 2.0, 0.0, 0.0]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn scatter_rows<S: Float, T: Float>(
    on: impl Queue,
    input: Shaped<'_, S>,
    ids: &View<u32>,
    table: ShapedMut<'_, T>,
) -> Result<()> {
    let shape @ (table_rows, columns) = (table.rows(), table.columns());
    check("scatter_rows", "input", (input.rows(), input.columns()), ids.len(), shape)?;
    let blocks = if columns == 0 { 0 } else { ids.len() };
    let threads = if crate::worker::is_cpu(&on) { 1 } else { columns.clamp(1, 256).next_multiple_of(32) };
    let table = table.into_view();
    with_float!(T as E => {
        let kernel = include_kernel!(scatter_rows::<E>).grid(blocks).block(threads);
        kernel.launch(on, S::KIND, input.view().cast()?, columns, ids, table_rows, table.cast_mut()?)
    })
}

/// A block moves a row. `input` has the bits of elements of `kind`.
#[kernel(instances(<f32>, <f16>, <bf16>))]
fn scatter_rows<T: Float>(
    kind: Kind,
    input: &[u16],
    columns: usize,
    ids: &[u32],
    table_rows: usize,
    table: Scatter<T>,
) {
    let row = gpu::block_idx().x;
    let start = checked(ids[row], table_rows) * columns;
    let target = table.slice(start..start + columns);
    let (first, step) = if gpu::target::is_cpu() { (0, 1) } else { (gpu::thread_idx().x, gpu::block_dim().x) };
    with_kind!(kind, S => {
        let source = &cast_slice::<_, S>(input)[row * columns..][..columns];
        let mut column = first;
        while column < columns {
            target.store(column, T::narrow(source[column].widen()));
            column += step;
        }
    });
}
