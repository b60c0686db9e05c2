//! A step of the 2-D wave equation in a medium whose speed varies, by differences of the fourth order in space.

use choir_rt::prelude::*;

/// `scale` is the square of the time step over the spacing. A border of two cells stays as it is.
#[kernel(block = (32, 8))]
pub fn wave(nx: u32, ny: u32, scale: f32, speed: &[f32], before: &[f32], now: &[f32], next: Scatter<f32>) {
    let (x, y) = (gpu::global_idx().x as u32, gpu::global_idx().y as u32);
    if x < 2 || y < 2 || x >= nx - 2 || y >= ny - 2 {
        return;
    }
    let u = |x: u32, y: u32| now[(y * nx + x) as usize];
    let near = u(x - 1, y) + u(x + 1, y) + u(x, y - 1) + u(x, y + 1);
    let far = u(x - 2, y) + u(x + 2, y) + u(x, y - 2) + u(x, y + 2);
    let laplacian = 4.0 / 3.0 * near - 1.0 / 12.0 * far - 5.0 * u(x, y);
    let i = (y * nx + x) as usize;
    next.store(i, 2.0 * now[i] - before[i] + scale * speed[i] * speed[i] * laplacian);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_hosts_field() -> choir_rt::Result<()> {
        const NX: usize = 45;
        const NY: usize = 29;
        let [speed, before, now] = [1, 2, 3].map(|seed| crate::floats(NX * NY, seed));
        let on_host = |i: usize| {
            if !(2..NX - 2).contains(&(i % NX)) || !(2..NY - 2).contains(&(i / NX)) {
                return 0.0;
            }
            let ring = |by: usize| now[i - by] + now[i + by] + now[i - by * NX] + now[i + by * NX];
            let laplacian = 4.0 / 3.0 * ring(1) - 1.0 / 12.0 * ring(2) - 5.0 * now[i];
            2.0 * now[i] - before[i] + 0.25 * speed[i] * speed[i] * laplacian
        };
        let expected: Vec<f32> = (0..NX * NY).map(on_host).collect();

        let dev = Device::best()?;
        let (speed, before, now) = (dev.upload(&speed)?, dev.upload(&before)?, dev.upload(&now)?);
        let mut next = dev.zeros(NX * NY)?;
        let grid = (NX.div_ceil(32), NY.div_ceil(8));
        include_kernel!(wave).grid(grid).launch(&dev, NX as u32, NY as u32, 0.25, &speed, &before, &now, &mut next)?;
        assert_eq!(next.to_vec()?, expected);
        Ok(())
    }
}
