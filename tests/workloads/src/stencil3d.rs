//! A 3-D 7-point Jacobi stencil. There is no 3-D layout, so the planes are stacked as the rows of a Grid.

use choir_rt::{layout::Grid, prelude::*};

#[kernel]
pub fn stencil3d(ny: usize, nz: usize, c0: f32, c1: f32, u: &[f32], out: Out<f32, Grid>) {
    let nx = out.columns();
    let at = |x, y, z| u[(z * ny + y) * nx + x];
    for ((row, x), out) in out {
        let (y, z) = (row % ny, row / ny);
        if (1..nx - 1).contains(&x) && (1..ny - 1).contains(&y) && (1..nz - 1).contains(&z) {
            let around = at(x - 1, y, z)
                + at(x + 1, y, z)
                + at(x, y - 1, z)
                + at(x, y + 1, z)
                + at(x, y, z - 1)
                + at(x, y, z + 1);
            *out = c0 * at(x, y, z) + c1 * around;
        }
    }
}

// The same as a CUDA programmer would port it.
#[kernel(block = (32, 4, 2))]
pub fn stencil3d_idx(nx: usize, ny: usize, nz: usize, c0: f32, c1: f32, u: &[f32], out: Scatter<f32>) {
    let gpu::Dim3 { x, y, z } = gpu::global_idx();
    if x >= 1 && x < nx - 1 && y >= 1 && y < ny - 1 && z >= 1 && z < nz - 1 {
        let i = (z * ny + y) * nx + x;
        out.store(i, c0 * u[i] + c1 * (u[i - 1] + u[i + 1] + u[i - nx] + u[i + nx] + u[i - nx * ny] + u[i + nx * ny]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_the_hosts_values() -> choir_rt::Result<()> {
        const N: usize = 21;
        let u = crate::floats(N * N * N, 1);
        let on_host = |i: usize| {
            if [i % N, i / N % N, i / N / N].iter().any(|&place| place == 0 || place == N - 1) {
                return 0.0;
            }
            0.4 * u[i] + 0.1 * (u[i - 1] + u[i + 1] + u[i - N] + u[i + N] + u[i - N * N] + u[i + N * N])
        };
        let expected: Vec<f32> = (0..u.len()).map(on_host).collect();

        let dev = Device::best()?;
        let u = dev.upload(&u)?;
        let (mut by_rows, mut by_threads) = (dev.zeros(u.len())?, dev.zeros(u.len())?);
        include_kernel!(stencil3d).launch(&dev, N, N, 0.4, 0.1, &u, by_rows.shaped_mut(N * N, N)?)?;
        let grid = (N.div_ceil(32), N.div_ceil(4), N.div_ceil(2));
        include_kernel!(stencil3d_idx).grid(grid).launch(&dev, N, N, N, 0.4, 0.1, &u, &mut by_threads)?;
        assert!(by_rows.to_vec()? == expected && by_threads.to_vec()? == expected);
        Ok(())
    }
}
