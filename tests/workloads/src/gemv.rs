//! A `bf16` matrix times a vector, with a thread for each row.

use choir_rt::prelude::*;
use half::bf16;

#[kernel]
pub fn gemv(matrix: &[bf16], x: &[f32], y: Out<f32>) {
    for (row, y) in y {
        let weights = &matrix[row * x.len()..][..x.len()];
        *y = weights.iter().zip(x).map(|(weight, x)| weight.to_f32() * x).sum();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_hosts_products() -> choir_rt::Result<()> {
        const ROWS: usize = 70;
        const COLUMNS: usize = 53;
        let matrix: Vec<bf16> = crate::floats(ROWS * COLUMNS, 1).into_iter().map(bf16::from_f32).collect();
        let x = crate::floats(COLUMNS, 2);
        let on_host = |row: &[bf16]| row.iter().zip(&x).map(|(weight, x)| weight.to_f32() * x).sum::<f32>();

        let dev = Device::best()?;
        let mut y = dev.zeros(ROWS)?;
        include_kernel!(gemv).launch(&dev, &dev.upload(&matrix)?, &dev.upload(&x)?, &mut y)?;
        assert!(y.to_vec()?.into_iter().eq(matrix.chunks(COLUMNS).map(on_host)));
        Ok(())
    }
}
