//! A batch of 512-point radix-2 FFTs, one to a block, in shared memory.

use choir_rt::prelude::*;
use num_complex::Complex32;

const LOG: u32 = 9;
const N: usize = 1 << LOG;

#[kernel(block = N / 2)]
pub fn fft(twiddles: &[[f32; 2]], data: Scatter<[f32; 2]>) {
    // Complex32 is Pod but not DeviceCopy, so it crosses as an array.
    let (twiddles, data): (&[Complex32], _) = (bytemuck::cast_slice(twiddles), data.cast::<Complex32>());
    let (s, t) = (shared!([Complex32; N]), gpu::thread_idx().x);
    let base = gpu::block_idx().x * N;
    for i in [t, t + N / 2] {
        s.store(i.reverse_bits() >> (usize::BITS - LOG), data.load(base + i));
    }
    for stage in 0..LOG {
        gpu::barrier();
        let half = 1 << stage;
        let k = t & (half - 1);
        let i = (t - k) * 2 + k;
        let (a, b) = (s.load(i), s.load(i + half) * twiddles[k << (LOG - 1 - stage)]);
        s.store(i, a + b);
        s.store(i + half, a - b);
    }
    gpu::barrier();
    for i in [t, t + N / 2] {
        data.store(base + i, s.load(i));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn transform(twiddles: &[Complex32], row: &[Complex32]) -> [Complex32; N] {
        let mut s = std::array::from_fn(|i| row[i.reverse_bits() >> (usize::BITS - LOG)]);
        for stage in 0..LOG {
            let half = 1 << stage;
            for i in (0..N).filter(|i| i & half == 0) {
                let (a, b) = (s[i], s[i + half] * twiddles[(i % half) << (LOG - 1 - stage)]);
                (s[i], s[i + half]) = (a + b, a - b);
            }
        }
        s
    }

    #[test]
    fn transforms_each_row_as_the_host_does() -> choir_rt::Result<()> {
        const BATCH: usize = 3;
        let twiddles: Vec<_> =
            (0..N / 2).map(|k| Complex32::cis(-std::f32::consts::TAU * k as f32 / N as f32)).collect();
        let rows: Vec<Complex32> = bytemuck::cast_slice(&crate::floats(2 * N * BATCH, 1)).to_vec();

        let dev = Device::best()?;
        let mut data = dev.upload::<[f32; 2]>(bytemuck::cast_slice(&rows))?;
        include_kernel!(fft).grid(BATCH).launch(&dev, &dev.upload(bytemuck::cast_slice(&twiddles))?, &mut data)?;
        let expected: Vec<Complex32> = rows.chunks(N).flat_map(|row| transform(&twiddles, row)).collect();
        assert_eq!(data.to_vec()?, bytemuck::cast_slice::<_, [f32; 2]>(&expected));
        Ok(())
    }
}
