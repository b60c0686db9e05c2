//! A step of the D2Q9 lattice Boltzmann method on a torus. Each direction has a plane of its own.

use choir_rt::prelude::*;

pub const DX: [isize; 9] = [0, 1, 0, -1, 0, 1, -1, -1, 1];
pub const DY: [isize; 9] = [0, 0, 1, 0, -1, 1, 1, -1, -1];
const WEIGHTS: [f32; 9] = [4. / 9., 1. / 9., 1. / 9., 1. / 9., 1. / 9., 1. / 36., 1. / 36., 1. / 36., 1. / 36.];

#[inline]
pub fn collide(mut f: [f32; 9], omega: f32) -> [f32; 9] {
    let density: f32 = f.iter().sum();
    let ux = (f[1] + f[5] + f[8] - f[3] - f[6] - f[7]) / density;
    let uy = (f[2] + f[5] + f[6] - f[4] - f[7] - f[8]) / density;
    let rest = 1.0 - 1.5 * (ux * ux + uy * uy);
    for q in 0..9 {
        let along = DX[q] as f32 * ux + DY[q] as f32 * uy;
        f[q] += omega * (WEIGHTS[q] * density * (rest + 3.0 * along + 4.5 * along * along) - f[q]);
    }
    f
}

#[kernel(block = (32, 8))]
pub fn lattice_boltzmann(nx: usize, ny: usize, omega: f32, from: &[f32], to: Scatter<f32>) {
    let gpu::Dim3 { x, y, .. } = gpu::global_idx();
    if x >= nx || y >= ny {
        return;
    }
    let columns = [if x + 1 == nx { 0 } else { x + 1 }, x, if x == 0 { nx - 1 } else { x - 1 }];
    let rows = [if y + 1 == ny { 0 } else { y + 1 }, y, if y == 0 { ny - 1 } else { y - 1 }];
    let mut f = [0.0; 9];
    for q in 0..9 {
        f[q] = from[(q * ny + rows[(DY[q] + 1) as usize]) * nx + columns[(DX[q] + 1) as usize]];
    }
    for (q, value) in collide(f, omega).into_iter().enumerate() {
        to.store((q * ny + y) * nx + x, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streams_and_collides_as_the_host_does() -> choir_rt::Result<()> {
        const NX: usize = 37;
        const NY: usize = 11;
        let from = crate::floats(9 * NX * NY, 1);
        let behind =
            |place: usize, step: isize, side: usize| (place as isize - step).rem_euclid(side as isize) as usize;
        let on_host = |at: usize| {
            let (x, y) = (at % NX, at / NX % NY);
            let arriving = |q: usize| from[(q * NY + behind(y, DY[q], NY)) * NX + behind(x, DX[q], NX)];
            collide(std::array::from_fn(arriving), 1.2)[at / NX / NY]
        };

        let dev = Device::best()?;
        let mut to = dev.zeros(from.len())?;
        let kernel = include_kernel!(lattice_boltzmann).grid((NX.div_ceil(32), NY.div_ceil(8)));
        kernel.launch(&dev, NX, NY, 1.2, &dev.upload(&from)?, &mut to)?;
        assert!(to.to_vec()?.into_iter().eq((0..from.len()).map(on_host)));
        Ok(())
    }
}
