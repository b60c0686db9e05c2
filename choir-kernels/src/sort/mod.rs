//! Stable radix sorts.

mod cpu;
mod gpu;
mod passes;

use crate::check::require;
use crate::word::{Order, Word};
use crate::worker::is_cpu;
use choir_rt::{Queue, Result, View};

/// Sorts fewer than 2³² `keys` in ascending order. Floats take the order of [`f32::total_cmp`].
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let mut keys = dev.upload(&[3, -1, 2])?;
/// choir_kernels::sort(&dev, &mut keys)?;
/// assert_eq!(keys.to_vec()?, [-1, 2, 3]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn sort<T: Word>(on: impl Queue, keys: &mut View<T>) -> Result<()> {
    let mut none = on.zeros(0)?;
    run(on, "sort", keys, &mut none)
}

/// Sorts `keys` as [`sort`] does, and moves each of `values` with its key. Equal keys keep their order.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let (mut keys, mut order) = (dev.upload(&[0.5f32, -1.0, 0.5])?, dev.upload(&[0, 1, 2])?);
/// choir_kernels::sort_pairs(&dev, &mut keys, &mut order)?;
/// assert_eq!(order.to_vec()?, [1, 0, 2]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn sort_pairs<T: Word>(on: impl Queue, keys: &mut View<T>, values: &mut View<u32>) -> Result<()> {
    let (len, other) = (keys.len(), values.len());
    require(len == other, "sort_pairs", format_args!("there are {len} keys, but {other} values"))?;
    run(on, "sort_pairs", keys, values)
}

/// Keys, and their values or none.
struct Items<'a> {
    keys: &'a mut View<u32>,
    values: &'a mut View<u32>,
}

fn run<T: Word>(on: impl Queue, name: &str, keys: &mut View<T>, values: &mut View<u32>) -> Result<()> {
    let len = keys.len();
    require(u32::try_from(len).is_ok(), name, format_args!("{len} keys are too many: the limit is 2^32 - 1"))?;
    if len < 2 {
        return Ok(());
    }
    // SAFETY: a pass writes all of its target before the next reads it.
    let (mut spare_keys, mut spare_values) = unsafe { (on.uninit(len)?, on.uninit(values.len())?) };
    let items = Items { keys: keys.cast_mut()?, values };
    let spare = Items { keys: &mut spare_keys, values: &mut spare_values };
    let order = Order::of::<T>();
    if is_cpu(&on) { cpu::launch(on, order, items, spare) } else { gpu::launch(on, order, items, spare) }
}
