//! Copies and fills that are large, or of a run-time length.

use choir_rt::prelude::*;

const WORDS: usize = 70;

#[inline(always)]
fn shuffle(n: usize, x: &[u32], y: &mut [u32; WORDS]) {
    let mut local = [0x0707_0707; 300];
    local[..n].copy_from_slice(&x[1..][..n]);
    local.copy_within(3..3 + n, 0);
    local.copy_within(..n, 5);
    local[n / 2] += 1;
    y.copy_from_slice(&local[n % 4..][..WORDS]);
}

#[kernel]
pub fn words(x: &[u32], y: Out<[u32; WORDS]>) {
    for (n, y) in y {
        shuffle(n, x, y);
    }
}

/// The array is aligned, and the lengths are not.
#[inline(always)]
fn ragged(n: usize, x: &[u8]) -> u32 {
    let (mut first, mut second) = ([1u8; 135], [2u8; 135]);
    first[..n].copy_from_slice(&x[..n]);
    second[..n + 3].copy_from_slice(&first[..n + 3]);
    first[..n / 2].fill(n as u8);
    first.iter().zip(second).fold(0u32, |total, (&a, b)| total.wrapping_mul(31).wrapping_add(u32::from(a ^ (b << 1))))
}

#[kernel]
fn bytes(x: &[u8], y: Out<u32>) {
    for (n, y) in y {
        *y = ragged(n, x);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_move_whole_for_every_length() -> choir_rt::Result<()> {
        let (dev, x) = (crate::device(), Vec::from_iter((0..80u32).map(|i| i.wrapping_mul(0x9e37_79b9))));
        let mut expected = [[0; WORDS]; 75];
        expected.iter_mut().enumerate().for_each(|(n, y)| shuffle(n, &x, y));
        let mut y = dev.zeros::<u32>(75 * WORDS)?;
        include_kernel!(words).launch(&dev, &dev.upload(&x)?, y.as_chunks_mut()?)?;
        assert_eq!(y.to_vec()?, expected.as_flattened());

        let ptx = crate::ptx(include_kernel!(words), "sm_90");
        let is_access = |word: &&str| word.starts_with("ld.") || word.starts_with("st.");
        assert!(!ptx.split_whitespace().filter(is_access).any(|word| word.ends_with('8')), "{ptx}");
        assert!(ptx.contains("st.local.v"), "{ptx}");
        Ok(())
    }

    #[test]
    fn bytes_that_are_left_over_move_too() -> choir_rt::Result<()> {
        let (dev, x) = (crate::device(), Vec::from_iter(10..150u8));
        let mut y = dev.zeros(133)?;
        include_kernel!(bytes).launch(&dev, &dev.upload(&x)?, &mut y)?;
        assert_eq!(y.to_vec()?, Vec::from_iter((0..133).map(|n| ragged(n, &x))));
        Ok(())
    }
}
