//! What becomes of the other threads when some leave early or panic.

use choir_rt::gpu::mma::{A, Accumulator, B, Unit};
use choir_rt::layout::Rows;
use choir_rt::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
#[repr(u32)]
enum Side {
    North,
    South,
}

/// Its tag and its payload are stored apart, and not every number is a `Side`.
#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
enum Cell {
    Side(Side),
    Count(u32),
    Empty,
}

#[kernel(block = 4)]
fn paint(counts: &[u32], cells: Out<Cell, Rows>) {
    for (_, row) in cells {
        for (column, cell) in row {
            *cell = Cell::Count(counts[column]);
            gpu::barrier();
            *cell = Cell::Empty;
        }
    }
}

/// A spoiled buffer cannot be downloaded, so this tells what it holds by panicking or not.
#[kernel(block = 1)]
fn check_sides(cells: &[Cell]) {
    for cell in cells {
        if let Cell::Side(side) = cell {
            // SAFETY: a `Side` is a `u32`. The read is volatile so that the compiler cannot take it to be valid.
            let number = unsafe { (&raw const *side).cast::<u32>().read_volatile() };
            assert!(number <= Side::South as u32, "{number} is no side");
        }
    }
}

/// Each round multiplies twice, with no check between.
#[kernel(block = 32)]
fn products(rounds: usize, a: &[f32], sums: Scatter<f32>) {
    let (left, right) = (A::from_fn(|row, k| a[row * 8 + k]), B::from_fn(|_, _| 1.0f32));
    let mut total = Accumulator::default();
    for _ in 0..rounds {
        total = Unit::new().multiply_add(left, right, Unit::new().multiply_add(left, right, total));
    }
    total.for_each(|row, column, sum| sums.store(row * 8 + column, sum));
}

/// All threads reach the first barrier. Some may skip the second by a panic, and the third by leaving the loop.
#[kernel(block = 64)]
fn three_barriers(rounds: &[u32], sums: Scatter<u32>) {
    let (t, tile) = (gpu::thread_idx().x, shared!([u32; 64]));
    tile.store(t, t as u32);
    gpu::barrier();
    let rounds = rounds[t];
    gpu::barrier();
    let mut sum = 0;
    for round in 0..rounds {
        gpu::barrier();
        sum += tile.load(round as usize % 64);
    }
    sums.store(t, sum);
}

#[cfg(test)]
mod tests {
    use super::*;
    use choir_rt::ErrorKind;

    #[test]
    fn a_panic_leaves_no_other_threads_value_half_written() {
        let dev = crate::device();
        let mut cells = dev.filled(4, Cell::Side(Side::North)).unwrap();
        let one_too_few = dev.upload(&[500, 600, 700]).unwrap();
        include_kernel!(paint).launch(&dev, &one_too_few, cells.shaped_mut(1, 4).unwrap()).unwrap();
        assert_eq!(dev.synchronize().unwrap_err().kind(), ErrorKind::Panic);
        include_kernel!(check_sides).grid(1).launch(&dev, &cells).unwrap();
        dev.synchronize().unwrap();
    }

    #[test]
    fn a_product_never_runs_without_the_lanes_that_panicked() {
        let dev = crate::device();
        let multiply = |len| {
            let (a, mut sums) = (dev.filled(len, 1.0).unwrap(), dev.zeros(128).unwrap());
            include_kernel!(products).grid(1).launch(&dev, 3, &a, &mut sums).unwrap();
            dev.synchronize().and_then(|()| sums.to_vec())
        };
        let error = multiply(127).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Panic);
        assert!(error.to_string().contains("the len is 127 but the index is 127"), "{error}");
        assert_eq!(multiply(128).unwrap(), [48.0; 128]);
    }

    #[test]
    fn threads_go_on_after_leaving_a_loop_with_a_barrier() {
        let (dev, rounds) = (crate::device(), (0..64).map(|t| t / 8).collect::<Vec<u32>>());
        let mut sums = dev.zeros(64).unwrap();
        include_kernel!(three_barriers).grid(1).launch(&dev, &dev.upload(&rounds).unwrap(), &mut sums).unwrap();
        assert_eq!(sums.to_vec().unwrap(), rounds.iter().map(|&rounds| (0..rounds).sum()).collect::<Vec<u32>>());
    }

    mod code {
        use super::*;

        #[test]
        fn only_a_barrier_that_no_thread_can_skip_is_aligned() {
            let ptx = crate::ptx_entries(include_kernel!(three_barriers), "sm_90")[0];
            let barriers: Vec<&str> = ptx.split_whitespace().filter(|word| word.starts_with("bar")).collect();
            assert_eq!(barriers[0], "bar.sync", "{ptx}");
            assert!(barriers.len() >= 3 && barriers[1..].iter().all(|&it| it == "barrier.sync"), "{ptx}");
        }

        #[test]
        fn a_vote_serves_until_a_lane_can_leave() {
            let ptx = crate::ptx(include_kernel!(products), "sm_90");
            let (votes, products) = (ptx.matches("vote.sync").count(), ptx.matches("mma.sync").count());
            assert!(votes >= 1 && 2 * votes <= products, "{ptx}");
        }
    }
}
