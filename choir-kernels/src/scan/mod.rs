//! Prefix sums in one pass, with decoupled look-back.
//!
//! A block takes the next tile from a counter, so each earlier tile has a block that has started. It publishes its
//! tile's total, adds up what earlier tiles have published, back to one that knows its prefix, and publishes its own.

mod cpu;
mod gpu;
mod status;

use crate::check::same_length;
use crate::word::Word;
use crate::worker::is_cpu;
use choir_rt::{Queue, Result, View};

/// `output[i] = input[0] + … + input[i]`. Both have one length, and integers wrap.
///
/// Floats are added in `f32` within a tile of some thousands, in an order that depends on the device and on whether
/// both views are aligned to 16 bytes. The tiles' totals are added with 51 bits, in an order that depends on timing. So
/// runs agree whenever those sums are exact, and otherwise may, rarely, round differently.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let mut sums = dev.zeros(3)?;
/// choir_kernels::inclusive_scan(&dev, &dev.upload(&[1u32, 2, 4])?, &mut sums)?;
/// assert_eq!(sums.to_vec()?, [1, 3, 7]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn inclusive_scan<T: Word>(on: impl Queue, input: &View<T>, output: &mut View<T>) -> Result<()> {
    scan(on, "inclusive_scan", input, true, output)
}

/// `output[i] = input[0] + … + input[i - 1]`, starting with zero. All else is as for [`inclusive_scan`].
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let mut sums = dev.zeros(3)?;
/// choir_kernels::exclusive_scan(&dev, &dev.upload(&[1u32, 2, 4])?, &mut sums)?;
/// assert_eq!(sums.to_vec()?, [0, 1, 3]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn exclusive_scan<T: Word>(on: impl Queue, input: &View<T>, output: &mut View<T>) -> Result<()> {
    scan(on, "exclusive_scan", input, false, output)
}

fn scan<T: Word>(on: impl Queue, name: &str, input: &View<T>, inclusive: bool, output: &mut View<T>) -> Result<()> {
    same_length(name, input.len(), output.len())?;
    let tiles = input.len().div_ceil(if is_cpu(&on) { cpu::TILE } else { gpu::TILE });
    let mut board = on.zeros(if tiles > 1 { tiles } else { 0 })?;
    let launch = if is_cpu(&on) { cpu::launch } else { gpu::launch };
    launch(on, tiles, input, inclusive, &mut board, output)
}

#[cfg(test)]
mod tests {
    use super::status::Status;
    use super::*;

    /// Few runs meet a long line of unfinished tiles, so this board is made up, and one block takes the next tile.
    #[test]
    fn a_tile_looks_back_past_totals() {
        let dev = choir_rt::Device::best().unwrap();
        let (tile, prefix, own) = (if is_cpu(&dev) { cpu::TILE } else { gpu::TILE }, 3, 70);
        let mut board = vec![Status::total(2.0f32).0; own + 2];
        board[prefix] = Status::prefix(1000.0, 0.5f32).0;
        board[own + 1] = own as u64;
        let mut expected = 1000.5 + 2.0 * (own - prefix - 1) as f32;
        if is_cpu(&dev) {
            // It adds this one up itself.
            board[40] = 0;
            expected += tile as f32 - 2.0;
        }
        let input = dev.filled((own + 2) * tile, 1.0f32).unwrap();
        let (mut board, mut output) = (dev.upload(&board).unwrap(), dev.zeros(input.len()).unwrap());
        let launch = if is_cpu(&dev) { cpu::launch } else { gpu::launch };
        launch(&dev, 1, &input, false, &mut board, &mut output).unwrap();
        assert_eq!(output.slice(own * tile..own * tile + 2).unwrap().to_vec().unwrap(), [expected, expected + 1.0]);
        assert_eq!(board.to_vec().unwrap()[own], Status::prefix(expected.into(), tile as f32).0);
    }
}
