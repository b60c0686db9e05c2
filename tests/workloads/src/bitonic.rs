//! A bitonic sort of each block's keys, in shared memory.

use choir_rt::prelude::*;

pub const KEYS: usize = 512;

#[kernel(block = KEYS)]
pub fn bitonic(keys: Scatter<u32>) {
    let (tile, t, i) = (shared!([u32; KEYS]), gpu::thread_idx().x, gpu::global_idx().x);
    tile.store(t, keys.load(i));
    gpu::barrier();
    let mut size = 2;
    while size <= KEYS {
        let mut stride = size / 2;
        while stride > 0 {
            let partner = t ^ stride;
            if partner > t {
                let (own, other) = (tile.load(t), tile.load(partner));
                if (own > other) == (t & size == 0) {
                    tile.store(t, other);
                    tile.store(partner, own);
                }
            }
            gpu::barrier();
            stride /= 2;
        }
        size *= 2;
    }
    keys.store(i, tile.load(t));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_each_block() -> choir_rt::Result<()> {
        let mut expected: Vec<u32> = crate::floats(2 * KEYS, 1).into_iter().map(f32::to_bits).collect();
        let dev = Device::best()?;
        let mut keys = dev.upload(&expected)?;
        include_kernel!(bitonic).grid(2).launch(&dev, &mut keys)?;
        expected.chunks_mut(KEYS).for_each(<[u32]>::sort_unstable);
        assert_eq!(keys.to_vec()?, expected);
        Ok(())
    }
}
