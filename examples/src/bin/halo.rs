//! Heat spreading over a plate whose rows are divided between ranks. After each step they swap their edge rows.
//!
//! It prints the same line for any number of ranks that divides the rows. docs/multi-gpu.md shows how to start them.

use choir_rt::layout::Dims;
use choir_rt::prelude::*;
use choir_rt::ranks::{self, Reduction, World};
use choir_rt::{Error, ErrorKind, Result, Tensor};

const ROWS: usize = 48;
const COLUMNS: usize = 64;
const STEPS: usize = 50;

/// `old` has a halo row above and below the rows of `new`. The plate's sides wrap round.
#[kernel]
fn diffuse(old: Tensor<f32, 2>, new: Out<f32, Dims<2>>) {
    for ([above, column], new) in new {
        let row = above + 1;
        let at = |row: usize, column: usize| old[[row, column % COLUMNS]];
        let around = at(row - 1, column) + at(row + 1, column) + at(row, column + COLUMNS - 1) + at(row, column + 1);
        *new = 0.5 * at(row, column) + 0.125 * around;
    }
}

fn main() -> Result<()> {
    let dev = ranks::device()?;
    let world = World::join(&dev, 1 << 20)?;
    let (rank, size) = (world.rank(), world.size());
    if !ROWS.is_multiple_of(size) {
        return Err(Error::new(ErrorKind::InvalidArgument, format!("{size} ranks cannot share {ROWS} rows equally")));
    }
    let rows = ROWS / size;
    let len = rows * COLUMNS;
    let own = COLUMNS..COLUMNS + len;
    let (mut old, mut new) = (world.zeros::<f32>(len + 2 * COLUMNS)?, world.zeros::<f32>(len + 2 * COLUMNS)?);
    let start: Vec<f32> = (rank * len..(rank + 1) * len).map(|cell| (cell * cell % 101) as f32).collect();
    old.slice_mut(own.clone())?.copy_from(&start)?;

    for _ in 0..STEPS {
        // SAFETY: each halo row has one writer. Its owner last read it two steps ago, and next does after the barrier.
        unsafe {
            if rank > 0 {
                old.put(rank - 1, own.end, old.slice(COLUMNS..2 * COLUMNS)?)?;
            }
            if rank + 1 < size {
                old.put(rank + 1, 0, old.slice(len..own.end)?)?;
            }
        }
        world.barrier()?;
        let inside = new.memref_mut([rows + 2, COLUMNS])?.slice_axis(0, 1..=rows)?;
        include_kernel!(diffuse).launch(&dev, old.memref([rows + 2, COLUMNS])?, inside)?;
        std::mem::swap(&mut old, &mut new);
    }

    let mut hottest = dev.upload(&[old.slice(own.clone())?.to_vec()?.into_iter().fold(0.0, f32::max)])?;
    world.all_reduce(Reduction::Max, &mut hottest)?;
    let mut plate = dev.zeros::<f32>(ROWS * COLUMNS)?;
    world.all_gather(old.slice(own)?, &mut plate)?;
    if rank == 0 {
        let checksum = plate.to_vec()?.iter().fold(0u32, |sum, cell| sum.wrapping_mul(31).wrapping_add(cell.to_bits()));
        println!(
            "after {STEPS} steps the hottest cell has {}, and the plate's checksum is {checksum:08x}",
            hottest.to_vec()?[0]
        );
    }
    Ok(())
}
