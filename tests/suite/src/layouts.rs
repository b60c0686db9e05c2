//! Each element of an `Out` goes to exactly one thread, with its own index, whatever the layout, grid and block.

use choir_rt::layout::{Grid, Rows};
use choir_rt::prelude::*;

// Each kernel adds to its elements, so that a second visit shows.

#[kernel]
fn flat(bytes: Out<u8>, words: Out<u32>, chunks: Out<[u16; 3]>) {
    for (i, ((byte, word), chunk)) in bytes.zip(words).zip(chunks) {
        *byte += 1;
        *word += i as u32 + 1;
        chunk[i % 3] += 1;
    }
}

#[kernel]
fn unequal(long: Out<u32>, short: Out<u32>) {
    long.into_iter().chain(short).for_each(|(i, element)| *element += i as u32 + 1);
}

#[kernel]
fn by_rows(first: Out<u32, Rows>, second: Out<u32, Rows>) {
    for (row, elements) in first.zip(second) {
        // A row belongs to the whole block.
        gpu::barrier();
        for (column, (first, second)) in elements {
            *first += row as u32 + 1;
            *second += column as u32 + 1;
        }
    }
}

#[kernel]
fn by_grid(first: Out<u32, Grid>, second: Out<u32, Grid>) {
    for ((row, column), (first, second)) in first.zip(second) {
        *first += row as u32 + 1;
        *second += column as u32 + 1;
    }
}

#[kernel]
fn mixed(first: Out<u32, Grid>, second: Out<u32, Rows>, third: Out<u32>) {
    first.into_iter().for_each(|((row, _), element)| *element += row as u32 + 1);
    second.into_iter().flat_map(|(_, row)| row).for_each(|(column, element)| *element += column as u32 + 1);
    third.into_iter().for_each(|(i, element)| *element += i as u32 + 1);
}

#[cfg(test)]
mod tests {
    use super::*;

    type Extent = Option<(usize, usize, usize)>;

    /// Grids and blocks; `None` is the default.
    const LAUNCHES: [(Extent, Extent); 9] = [
        (None, None),
        (None, Some((1, 1, 1))),
        (None, Some((33, 1, 1))),
        (None, Some((256, 1, 1))),
        (None, Some((5, 3, 2))),
        (Some((1, 1, 1)), None),
        (Some((1, 1, 1)), Some((1, 1, 1))),
        (Some((3, 2, 2)), Some((7, 2, 3))),
        (Some((40, 1, 1)), Some((64, 1, 1))),
    ];
    const SHAPES: [(usize, usize); 7] = [(0, 5), (5, 0), (1, 1), (1, 700), (70, 1), (9, 33), (16, 64)];

    /// The kernel's handle for each of the launches.
    macro_rules! launches {
        ($kernel:ident) => {
            LAUNCHES.map(|(grid, block)| {
                let kernel = include_kernel!($kernel);
                let kernel = grid.map_or(kernel, |grid| kernel.grid(grid));
                block.map_or(kernel, |block| kernel.block(block))
            })
        };
    }

    #[track_caller]
    fn expect(buffer: &View<u32>, value: impl Fn(usize) -> usize, launch: impl std::fmt::Debug) {
        let expected: Vec<u32> = (0..buffer.len()).map(|at| value(at) as u32 + 1).collect();
        assert_eq!(buffer.to_vec().unwrap(), expected, "{launch:?}");
    }

    #[test]
    fn zipped_flat_outputs_and_chunks() {
        let dev = crate::device();
        for kernel in launches!(flat) {
            for (start, len) in [(0, 0), (0, 1), (0, 257), (0, 512), (0, 2051), (1, 1030)] {
                // The elements round the view must stay as they are.
                let (mut bytes, mut words) = (dev.zeros(start + len + 9).unwrap(), dev.zeros(len).unwrap());
                let mut halves = dev.zeros::<u16>(3 * len).unwrap();
                let view = bytes.slice_mut(start..start + len).unwrap();
                kernel.launch(&dev, view, &mut words, halves.as_chunks_mut().unwrap()).unwrap();
                expect(&words, |i| i, kernel);
                assert_eq!(bytes.to_vec().unwrap(), [vec![0; start], vec![1; len], vec![0; 9]].concat(), "{kernel:?}");
                let expected: Vec<u16> = (0..3 * len).map(|at| u16::from(at % 3 == at / 3 % 3)).collect();
                assert_eq!(halves.to_vec().unwrap(), expected, "{kernel:?}");
            }
        }
    }

    #[test]
    fn outputs_of_unequal_lengths_one_after_the_other() {
        let dev = crate::device();
        for kernel in launches!(unequal) {
            for lengths in [[2100, 1030], [3, 1500], [0, 70]] {
                let [mut first, mut second] = lengths.map(|len| dev.zeros(len).unwrap());
                kernel.launch(&dev, &mut first, &mut second).unwrap();
                [first, second].iter().for_each(|output| expect(output, |i| i, kernel));
            }
        }
    }

    #[test]
    fn zipping_unequal_lengths_is_an_error() {
        let dev = crate::device();
        let (mut bytes, mut words, mut chunks) = (dev.zeros(5).unwrap(), dev.zeros(6).unwrap(), dev.zeros(5).unwrap());
        let launched = include_kernel!(flat).launch(&dev, &mut bytes, &mut words, &mut chunks);
        let error = launched.and_then(|()| dev.synchronize()).unwrap_err().to_string();
        assert!(
            error.contains("layouts.rs:") && error.contains("must have one length, but they have 5 and 6"),
            "{error}"
        );
    }

    #[test]
    fn rows_and_grids() {
        let dev = crate::device();
        macro_rules! check {
            ($kernel:ident) => {
                for (kernel, (rows, columns)) in launches!($kernel).into_iter().flat_map(|it| SHAPES.map(|s| (it, s))) {
                    let [mut first, mut second] = [(); 2].map(|()| dev.zeros(rows * columns).unwrap());
                    let [a, b] = [&mut first, &mut second].map(|it| it.shaped_mut(rows, columns).unwrap());
                    kernel.launch(&dev, a, b).unwrap();
                    expect(&first, |at| at / columns, (kernel, rows, columns));
                    expect(&second, |at| at % columns, (kernel, rows, columns));
                }
            };
        }
        check!(by_rows);
        check!(by_grid);
    }

    /// The first output sets the default grid; the others must be written even if that one is empty.
    #[test]
    fn three_layouts_in_one_kernel() {
        let dev = crate::device();
        for kernel in launches!(mixed) {
            for (rows, columns) in [(9, 33), (1, 1), (0, 4)] {
                let [mut first, mut second, mut third] =
                    [rows * columns, 7 * 40, 500].map(|len| dev.zeros(len).unwrap());
                let (a, b) = (first.shaped_mut(rows, columns).unwrap(), second.shaped_mut(7, 40).unwrap());
                kernel.launch(&dev, a, b, &mut third).unwrap();
                expect(&first, |at| at / columns, kernel);
                expect(&second, |at| at % 40, kernel);
                expect(&third, |i| i, kernel);
            }
        }
    }

    /// candle-vllm#237: CUDA's grid has at most 65,535 rows.
    #[test]
    fn more_rows_than_a_grid_has() {
        let (dev, rows) = (crate::device(), 70_000);
        let [mut first, mut second] = [(); 2].map(|()| dev.zeros(rows).unwrap());
        let [a, b] = [&mut first, &mut second].map(|it| it.shaped_mut(rows, 1).unwrap());
        include_kernel!(by_grid).block(1).launch(&dev, a, b).unwrap();
        expect(&first, |row| row, "one thread in a block");
    }

    #[test]
    fn an_empty_grid_does_nothing() {
        let dev = crate::device();
        let [mut first, mut second] = [(); 2].map(|()| dev.filled(4, 8).unwrap());
        include_kernel!(unequal).grid((3, 0)).launch(&dev, &mut first, &mut second).unwrap();
        expect(&first, |_| 7, "no blocks");
    }
}
