//! Sobel's filter on a grey picture of bytes, whose edge pixels repeat beyond it.

use choir_rt::prelude::*;

#[kernel(block = (16, 16))]
pub fn sobel(width: i32, height: i32, picture: &[u8], edges: Scatter<u8>) {
    let (x, y) = (gpu::global_idx().x as i32, gpu::global_idx().y as i32);
    if x >= width || y >= height {
        return;
    }
    let at = |dx: i32, dy: i32| {
        let (x, y) = ((x + dx).clamp(0, width - 1), (y + dy).clamp(0, height - 1));
        picture[(y * width + x) as usize] as i32
    };
    let across = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
    let down = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
    edges.store((y * width + x) as usize, (across.abs() + down.abs()).min(255) as u8);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_hosts_edges() -> choir_rt::Result<()> {
        const WIDTH: usize = 45;
        const HEIGHT: usize = 37;
        let picture: Vec<u8> = crate::floats(WIDTH * HEIGHT, 1).into_iter().map(|it| (100.0 * it) as u8).collect();
        let on_host = |i: usize| {
            let around = |at: usize, len: usize| [at.saturating_sub(1), at, (at + 1).min(len - 1)];
            let (columns, rows) = (around(i % WIDTH, WIDTH), around(i / WIDTH, HEIGHT));
            let at = |x: usize, y: usize| i32::from(picture[rows[y] * WIDTH + columns[x]]);
            let across: i32 = (0..3).map(|k| [1, 2, 1][k] * (at(2, k) - at(0, k))).sum();
            let down: i32 = (0..3).map(|k| [1, 2, 1][k] * (at(k, 2) - at(k, 0))).sum();
            (across.abs() + down.abs()).min(255) as u8
        };

        let dev = Device::best()?;
        let mut edges = dev.zeros(picture.len())?;
        let grid = (WIDTH.div_ceil(16), HEIGHT.div_ceil(16));
        include_kernel!(sobel).grid(grid).launch(
            &dev,
            WIDTH as i32,
            HEIGHT as i32,
            &dev.upload(&picture)?,
            &mut edges,
        )?;
        assert!(edges.to_vec()?.into_iter().eq((0..picture.len()).map(on_host)));
        Ok(())
    }
}
