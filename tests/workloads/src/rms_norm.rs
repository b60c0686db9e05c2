//! Each row of a matrix over its root mean square, times a weight for each column, with a block for each row.

use choir_rt::{layout::Rows, prelude::*};

pub const EPSILON: f32 = 1e-5;

#[kernel(block = 256)]
pub fn rms_norm(x: &[f32], weights: &[f32], y: Out<f32, Rows>) {
    let columns = weights.len();
    for (row, y) in y {
        let x = &x[row * columns..(row + 1) * columns];
        let mut squares = 0.0;
        for column in (gpu::thread_idx().x..columns).step_by(gpu::block_dim().x) {
            squares += x[column] * x[column];
        }
        let scale = 1.0 / (gpu::block::sum(squares) / columns as f32 + EPSILON).sqrt();
        for (column, y) in y {
            *y = x[column] * scale * weights[column];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_hosts_rows() -> choir_rt::Result<()> {
        const ROWS: usize = 5;
        const COLUMNS: usize = 777;
        let (x, weights) = (crate::floats(ROWS * COLUMNS, 1), crate::floats(COLUMNS, 2));

        let dev = Device::best()?;
        let mut y = dev.zeros(x.len())?;
        include_kernel!(rms_norm).launch(
            &dev,
            &dev.upload(&x)?,
            &dev.upload(&weights)?,
            y.shaped_mut(ROWS, COLUMNS)?,
        )?;
        for (x, y) in x.chunks(COLUMNS).zip(y.to_vec()?.chunks(COLUMNS)) {
            let root = (x.iter().map(|x| x * x).sum::<f32>() / COLUMNS as f32 + EPSILON).sqrt();
            assert!((0..COLUMNS).all(|at| (y[at] - x[at] / root * weights[at]).abs() < 1e-5));
        }
        Ok(())
    }
}
