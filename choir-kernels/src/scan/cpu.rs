//! A thread adds up its tile, and then scans it while it is in the cache.
//!
//! It never waits, since the system may have stopped the other thread. It adds up a tile that has no status itself.

use super::status::{Board, Status, Summand};
use crate::word::Word;
use choir_rt::prelude::*;
use choir_rt::{Queue, Result};
use core::array::from_fn;

pub const TILE: usize = 1 << 14;
const LANES: usize = 32;
/// The elements that are scanned apart from the running sum, so that it takes one addition for all of them.
const GROUP: usize = 4;

pub fn launch<T: Word>(
    on: impl Queue,
    tiles: usize,
    input: &View<T>,
    inclusive: bool,
    board: &mut View<u64>,
    output: &mut View<T>,
) -> Result<()> {
    if T::IS_FLOAT {
        include_kernel!(scan_runs::<f32>).grid(tiles).launch(on, input.cast()?, inclusive, board, output.cast_mut()?)
    } else {
        include_kernel!(scan_runs::<u32>).grid(tiles).launch(on, input.cast()?, inclusive, board, output.cast_mut()?)
    }
}

#[kernel(block = 1, targets(cpu), instances(<u32>, <f32>))]
fn scan_runs<T: Summand>(input: &[T], inclusive: bool, board: Scatter<u64>, output: Scatter<T>) {
    let board = Board(board);
    let tile = board.take_tile();
    let whole_tiles = input.as_chunks::<TILE>().0;
    let total = if board.is_last(tile) { T::zeroed() } else { total_of(&whole_tiles[tile]) };
    board.publish(tile, Status::total(total));
    let mut before = T::zeroed().to_carry();
    for distance in 1..tile + 1 {
        let status = board.look_back(tile, distance);
        let sum =
            if status.is_known() { status.sum::<T>() } else { total_of(&whole_tiles[tile - distance]).to_carry() };
        before = T::add_carries(before, sum);
        if status.is_prefix() {
            break;
        }
    }
    board.publish(tile, Status::prefix(before, total));

    let (start, end) = (tile * TILE, input.len().min((tile + 1) * TILE));
    let base = T::from_carry(before);
    if inclusive {
        scan(base, &input[start..end], output.slice(start..end));
    } else {
        output.store(start, base);
        scan(base, &input[start..end - 1], output.slice(start + 1..end));
    }
}

fn total_of<T: Summand>(tile: &[T; TILE]) -> T {
    let add = |sums: [T; LANES], chunk: &[T; LANES]| from_fn(|lane| sums[lane].plus(chunk[lane]));
    tile.as_chunks().0.iter().fold([T::zeroed(); LANES], add).into_iter().fold(T::zeroed(), T::plus)
}

fn scan<T: Summand>(base: T, input: &[T], output: Scatter<T>) {
    // The sum within the tile is kept apart from `base`, which would round a float's small addends away.
    let mut carry = T::zeroed();
    let (groups, rest) = input.as_chunks::<GROUP>();
    for (index, &[a, b, c, d]) in groups.iter().enumerate() {
        let sums = [a, a.plus(b), a.plus(b).plus(c), a.plus(b).plus(c.plus(d))];
        let start = base.plus(carry);
        output.cast().store(index, sums.map(|sum| start.plus(sum)));
        carry = carry.plus(sums[GROUP - 1]);
    }
    for (index, &value) in (GROUP * groups.len()..).zip(rest) {
        carry = carry.plus(value);
        output.store(index, base.plus(carry));
    }
}
