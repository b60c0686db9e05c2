//! A tensor's indices cost no more than sums by hand.

use choir_rt::layout::{Dims, Grid};
use choir_rt::{Tensor, prelude::*};

#[kernel]
fn on_tensors(c0: f32, c1: f32, u: Tensor<f32, 3>, out: Out<f32, Dims<3>>) {
    let [nz, ny, nx] = out.shape();
    for ([z, y, x], out) in out {
        if (1..nx - 1).contains(&x) && (1..ny - 1).contains(&y) && (1..nz - 1).contains(&z) {
            let around = u[[z, y, x - 1]]
                + u[[z, y, x + 1]]
                + u[[z, y - 1, x]]
                + u[[z, y + 1, x]]
                + u[[z - 1, y, x]]
                + u[[z + 1, y, x]];
            *out = c0 * u[[z, y, x]] + c1 * around;
        }
    }
}

#[kernel]
fn on_slices(ny: usize, nz: usize, c0: f32, c1: f32, u: &[f32], out: Out<f32, Grid>) {
    let nx = out.columns();
    let at = |z, y, x| u[(z * ny + y) * nx + x];
    for ((row, x), out) in out {
        let (z, y) = (row / ny, row % ny);
        if (1..nx - 1).contains(&x) && (1..ny - 1).contains(&y) && (1..nz - 1).contains(&z) {
            let around = at(z, y, x - 1)
                + at(z, y, x + 1)
                + at(z, y - 1, x)
                + at(z, y + 1, x)
                + at(z - 1, y, x)
                + at(z + 1, y, x);
            *out = c0 * at(z, y, x) + c1 * around;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_the_hosts_values() -> choir_rt::Result<()> {
        let dev = crate::device();
        let [nz, ny, nx] = [5, 11, 43];
        let values = Vec::from_iter((0..nz * ny * nx).map(|at| (at * 7919 % 13) as f32));
        let on_host = |at: usize| {
            let is_inside = |index: usize, size: usize| (1..size - 1).contains(&(index % size));
            if !(is_inside(at, nx) && is_inside(at / nx, ny) && is_inside(at / nx / ny, nz)) {
                return 0.0;
            }
            2.0 * values[at]
                + 0.5 * [1, nx, nx * ny].iter().map(|step| values[at - step] + values[at + step]).sum::<f32>()
        };
        let expected = Vec::from_iter((0..values.len()).map(on_host));
        let (u, mut first, mut second) = (dev.upload(&values)?, dev.zeros(values.len())?, dev.zeros(values.len())?);
        include_kernel!(on_tensors).launch(&dev, 2.0, 0.5, u.memref([nz, ny, nx])?, first.memref_mut([nz, ny, nx])?)?;
        include_kernel!(on_slices).launch(&dev, ny, nz, 2.0, 0.5, &u, second.shaped_mut(nz * ny, nx)?)?;
        assert!(first.to_vec()? == expected && second.to_vec()? == expected);
        Ok(())
    }
}
