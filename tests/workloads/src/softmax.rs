//! The softmax of each row of a matrix, with a warp for each row.

use choir_rt::gpu::warp;
use choir_rt::prelude::*;

#[kernel(block = 128)]
pub fn softmax(rows: usize, columns: usize, x: &[f32], y: Scatter<f32>) {
    let (row, lane) = (gpu::global_idx().x / warp::size(), gpu::thread_idx().x % warp::size());
    if row >= rows {
        return;
    }
    let mut greatest = f32::MIN;
    for column in (lane..columns).step_by(warp::size()) {
        greatest = greatest.max(x[row * columns + column]);
    }
    let greatest = warp::max(greatest);
    let mut total = 0.0;
    for column in (lane..columns).step_by(warp::size()) {
        total += (x[row * columns + column] - greatest).exp();
    }
    let scale = 1.0 / warp::sum(total);
    for column in (lane..columns).step_by(warp::size()) {
        y.store(row * columns + column, (x[row * columns + column] - greatest).exp() * scale);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_hosts_shares() -> choir_rt::Result<()> {
        const ROWS: usize = 7;
        const COLUMNS: usize = 333;
        let x = crate::floats(ROWS * COLUMNS, 1);

        let dev = Device::best()?;
        let mut y = dev.zeros(x.len())?;
        // Enough for the widest warps.
        include_kernel!(softmax).grid(ROWS.div_ceil(2)).launch(&dev, ROWS, COLUMNS, &dev.upload(&x)?, &mut y)?;
        for (x, y) in x.chunks(COLUMNS).zip(y.to_vec()?.chunks(COLUMNS)) {
            let total: f32 = x.iter().map(|x| x.exp()).sum();
            assert!(x.iter().zip(y).all(|(x, y)| (y * total / x.exp() - 1.0).abs() < 1e-5));
        }
        Ok(())
    }
}
