//! Indices that are regular for the most part: behind guards, clamped, wrapped round or divided. The CPU runs them in
//! whole vectors where it can, and must still give each border its own result and each failing check its own panic.

use choir_rt::layout::Grid;
use choir_rt::prelude::*;

const STYLES: u32 = 6;

/// What the pixel at `(x, y)` becomes. No style has a loop that stays one.
#[inline(always)]
fn filtered(style: u32, image: &[u8], [width, height]: [usize; 2], x: usize, y: usize) -> u32 {
    let at = |x: usize, y: usize| u32::from(image[y * width + x]);
    match style {
        0 if x > 0 && x + 1 < width && y > 0 => at(x - 1, y) + 2 * at(x + 1, y) + 4 * at(x, y - 1),
        0 => 7,
        1 => at((x as i32 - 2).clamp(0, width as i32 - 1) as usize, y) + 3 * at((x + 3).min(width - 1), y),
        2 => at((x + width - 1) % width, (y + 1) % height) + 3 * at((x + 20) % width, y),
        3 if x < width / 2 => at(x + width / 2, y),
        3 => at(width - 1 - x, y) + 1,
        4 => u32::from(at(x, y) % 2 == 1 && at(x.saturating_sub(1), y) > 99),
        _ => {
            let place = (y as u32 * width as u32 + x as u32) as usize;
            at(place % width, place / width) + at(x & !31, y) + at(x & 63, 0)
        }
    }
}

#[kernel]
fn filter_by_elements(style: u32, image: &[u8], results: Out<u32, Grid>) {
    let size = [results.columns(), results.rows()];
    for ((y, x), result) in results {
        *result = filtered(style, image, size, x, y);
    }
}

#[kernel]
fn filter_by_threads(style: u32, size: [usize; 2], image: &[u8], results: Scatter<u32>) {
    let gpu::Dim3 { x, y, .. } = gpu::global_idx();
    if x >= size[0] || y >= size[1] {
        return;
    }
    results.store(y * size[0] + x, filtered(style, image, size, x, y));
}

/// Walks a row of each array, whose elements have each size.
#[inline(always)]
fn row_sum(
    row: usize,
    [pitch, count]: [usize; 2],
    bytes: &[u8],
    halves: &[u16],
    floats: &[f32],
    doubles: &[f64],
) -> f64 {
    let mut sum = 0.0;
    for at in (0..count).map(|column| row * pitch + column) {
        sum = 0.5 * sum + f64::from(f32::from(bytes[at]) + f32::from(halves[at]) * floats[at]) + doubles[at];
    }
    sum
}

#[kernel]
fn row_sums(shape: [usize; 2], bytes: &[u8], halves: &[u16], floats: &[f32], doubles: &[f64], sums: Out<f64>) {
    for (row, sum) in sums {
        *sum = row_sum(row, shape, bytes, halves, floats, doubles);
    }
}

/// It stores between its checks, and reads one point again and again.
#[inline(always)]
fn pull(i: usize, points: &[[f32; 4]], partners: &[u32], rounds: usize, total: &mut f32) {
    for round in 0..rounds + i % 3 {
        let [x, y, z, mass] = points[partners[round + i] as usize];
        if round != i {
            *total += mass / ((x - points[i][0]) * (y - points[i][1]) + z * z + 2.0).sqrt();
        }
    }
}

#[kernel]
fn pulls(points: &[[f32; 4]], partners: &[u32], rounds: usize, totals: Out<f32>) {
    for (i, total) in totals {
        pull(i, points, partners, rounds, total);
    }
}

/// Threads stride through the keys together. Each also sums the counts that it has seen.
#[kernel(block = 64)]
fn tally(keys: &[u32], counts: Scatter<u32>) {
    let mut seen = 0;
    for at in (gpu::global_idx().x..keys.len()).step_by(gpu::grid_dim().x * 64) {
        seen += counts.fetch_add(1 + keys[at] as usize % 8, 1);
    }
    counts.fetch_add(0, seen);
}

#[cfg(test)]
mod tests {
    use super::*;
    use choir_rt::Result;

    fn bytes(len: usize) -> Vec<u8> {
        let mut rng = fastrand::Rng::with_seed(1);
        (0..len).map(|_| rng.u8(..)).collect()
    }

    fn message_of(dev: &Device) -> String {
        dev.synchronize().unwrap_err().to_string()
    }

    #[test]
    fn borders_and_interiors_are_the_hosts() -> Result<()> {
        let dev = crate::device();
        for size @ [width, height] in [[1, 1], [9, 2], [16, 3], [75, 5], [200, 2]] {
            let image = bytes(width * height);
            let (on_device, mut results) = (dev.upload(&image)?, dev.zeros(image.len())?);
            for style in 0..STYLES {
                let on_host = |at: usize| filtered(style, &image, size, at % width, at / width);
                let expected: Vec<u32> = (0..image.len()).map(on_host).collect();
                include_kernel!(filter_by_elements).launch(
                    &dev,
                    style,
                    &on_device,
                    results.shaped_mut(height, width)?,
                )?;
                assert_eq!(results.to_vec()?, expected, "style {style} on {size:?}");
                for (x, y) in [(16, 4), (7, 1)] {
                    results.fill(u32::MAX)?;
                    let kernel = include_kernel!(filter_by_threads).block((x, y));
                    kernel.grid((width.div_ceil(x), height.div_ceil(y))).launch(
                        &dev,
                        style,
                        size,
                        &on_device,
                        &mut results,
                    )?;
                    assert_eq!(results.to_vec()?, expected, "style {style} on {size:?} in blocks of {x} by {y}");
                }
            }
        }
        Ok(())
    }

    #[test]
    fn the_one_thread_that_fails_is_named() -> Result<()> {
        const SIZE: [usize; 2] = [100, 3];
        let (dev, kernel) = (crate::device(), include_kernel!(filter_by_threads).block((16, 2)).grid((7, 2)));
        let (image, mut results) = (dev.upload(&bytes(300))?, dev.zeros(300)?);
        for (style, place) in [(0, "(2, 0, 0) of block (6, 1, 0)"), (3, "(1, 0, 0) of block (3, 1, 0)")] {
            kernel.launch(&dev, style, SIZE, image.slice(..299)?, &mut results)?;
            let message = message_of(&dev);
            assert!(message.contains(&format!("the len is 299 but the index is 299 (thread {place}")), "{message}");
        }
        kernel.launch(&dev, 1, SIZE, &image, results.slice_mut(..299)?)?;
        let message = message_of(&dev);
        assert!(message.contains("the index is 299 (thread (3, 0, 0) of block (6, 1, 0)"), "{message}");
        Ok(())
    }

    #[test]
    fn each_row_is_summed_in_order() -> Result<()> {
        const ROWS: usize = 48;
        let dev = crate::device();
        for shape @ [pitch, count] in [[1, 1], [3, 3], [0, 5], [2, 40], [37, 37], [150, 141]] {
            let len = (ROWS - 1) * pitch + count;
            let bytes = bytes(len);
            let halves: Vec<u16> = bytes.iter().rev().map(|&it| 255 * u16::from(it)).collect();
            let floats: Vec<f32> = halves.iter().map(|&it| 1.0 / f32::from(it + 1)).collect();
            let doubles: Vec<f64> = floats.iter().rev().map(|&it| it.into()).collect();
            let on_host = |row| row_sum(row, shape, &bytes, &halves, &floats, &doubles);
            let expected: Vec<f64> = (0..ROWS).map(on_host).collect();

            let (bytes, halves, floats) = (dev.upload(&bytes)?, dev.upload(&halves)?, dev.upload(&floats)?);
            let (doubles, mut sums) = (dev.upload(&doubles)?, dev.zeros(ROWS)?);
            include_kernel!(row_sums).launch(&dev, shape, &bytes, &halves, &floats, &doubles, &mut sums)?;
            assert_eq!(sums.to_vec()?, expected, "{shape:?}");
            include_kernel!(row_sums).launch(
                &dev,
                shape,
                &bytes,
                &halves,
                floats.slice(..len - 1)?,
                &doubles,
                &mut sums,
            )?;
            let (message, last) = (message_of(&dev), len - 1);
            assert!(message.contains(&format!("the len is {last} but the index is {last} ")), "{message}");
        }
        Ok(())
    }

    #[test]
    fn gathered_fields_are_the_hosts() -> Result<()> {
        const POINTS: usize = 70;
        const ROUNDS: usize = 11;
        let numbers: Vec<f32> = bytes(4 * POINTS).into_iter().map(|it| f32::from(it) / 256.0).collect();
        let points: &[[f32; 4]] = numbers.as_chunks().0;
        let mut partners: Vec<u32> =
            bytes(POINTS + ROUNDS + 2).into_iter().map(|it| u32::from(it) % POINTS as u32).collect();
        let mut expected = [1.0; POINTS];
        expected.iter_mut().enumerate().for_each(|(i, total)| pull(i, points, &partners, ROUNDS, total));

        let dev = crate::device();
        let (points, mut totals) = (dev.upload(points)?, dev.filled(POINTS, 1.0)?);
        include_kernel!(pulls).launch(&dev, &points, &dev.upload(&partners)?, ROUNDS, &mut totals)?;
        assert_eq!(totals.to_vec()?, expected);
        partners[30] = u32::MAX;
        include_kernel!(pulls).launch(&dev, &points, &dev.upload(&partners)?, ROUNDS, &mut totals)?;
        let message = message_of(&dev);
        assert!(message.contains("the len is 70 but the index is 4294967295 "), "{message}");
        Ok(())
    }

    #[test]
    fn each_atomic_happens_once() -> Result<()> {
        let keys: Vec<u32> = bytes(1001).into_iter().map(u32::from).collect();
        let bins = (0..8).map(|bin| keys.iter().filter(|&&key| key % 8 == bin).count() as u32);
        let seen = bins.clone().map(|count| count * (count - 1) / 2).sum();

        let dev = crate::device();
        let mut counts = dev.zeros(9)?;
        include_kernel!(tally).grid(3).launch(&dev, &dev.upload(&keys)?, &mut counts)?;
        assert_eq!(counts.to_vec()?, [seen].into_iter().chain(bins).collect::<Vec<_>>());
        Ok(())
    }
}
