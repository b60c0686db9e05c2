//! Dot products of bytes, which GPUs make four at a time.

use super::noise;
use choir_rt::Result;
use choir_rt::prelude::*;

fn indexed(a: &[i8], b: &[i8]) -> i32 {
    let mut sum = 0i32;
    for k in 0..a.len() {
        sum += a[k] as i32 * b[k] as i32;
    }
    sum
}

fn zipped<A: Copy + Into<i32>, B: Copy + Into<i32>>(a: &[A], b: &[B]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| a.into() * b.into()).sum()
}

fn in_words(a: &[u32], b: &[u32]) -> i32 {
    let of_pair = |(a, b): (&u32, &u32)| zipped(&a.to_le_bytes().map(|byte| byte as i8), &b.to_le_bytes());
    a.iter().zip(b).map(of_pair).sum()
}

/// Thread `i` takes `len` bytes from byte `i` of one side and byte `3 * i` of the other, so every alignment occurs.
macro_rules! dots {
    ($($name:ident: $a:ty, $b:ty, $dot:expr, $instruction:literal;)*) => {
        $(#[kernel]
        fn $name(a: &[$a], b: &[$b], len: usize, y: Out<i32>) {
            for (i, y) in y {
                *y = $dot(&a[i..][..len], &b[3 * i..][..len]);
            }
        })*

        #[test]
        fn products_are_right_at_every_length_and_alignment() -> Result<()> {
            let dev = crate::device();
            for len in [0, 3, 4, 8, 9, 31, 64] {$(
                let a = Vec::from_iter((0..15 + len).map(|i| noise(i) as $a));
                let b = Vec::from_iter((0..45 + len).map(|i| noise(1000 + i) as $b));
                let mut y = dev.zeros(16)?;
                include_kernel!($name).launch(&dev, &dev.upload(&a)?, &dev.upload(&b)?, len, &mut y)?;
                let expected = Vec::from_iter((0..16).map(|i| $dot(&a[i..][..len], &b[3 * i..][..len])));
                assert_eq!(y.to_vec()?, expected, "{}, {len} long", stringify!($name));
            )*}
            Ok(())
        }

        #[test]
        fn nvidia_has_dp4a_for_each() {
            $(let code = crate::ptx(include_kernel!($name), "sm_90");
            assert!($instruction.split('|').any(|it| code.contains(it)), "{code}");)*
        }
    };
}

dots! {
    signed: i8, i8, indexed, "dp4a.s32.s32";
    unsigned: u8, u8, zipped, "dp4a.u32.u32";
    mixed: u8, i8, zipped, "dp4a.u32.s32|dp4a.s32.u32";
    packed: u32, u32, in_words, "dp4a.u32.s32|dp4a.s32.u32";
}

/// A store comes between the loads, so the bytes must not be read again as a word.
#[kernel(block = 1)]
fn overwritten(a: Scatter<i8>, b: [i8; 4], y: Scatter<i32>) {
    let first = [a.load(0), a.load(1)];
    a.store(y.load(0) as usize, 0);
    y.store(0, zipped(&[first[0], first[1], a.load(2), a.load(3)], &b));
}

#[test]
fn a_store_between_the_loads_is_respected() -> Result<()> {
    let dev = crate::device();
    for (cleared, expected) in [(0, -5 + 12 - 21 - 32), (3, -5 + 12 - 21)] {
        let (mut a, mut y) = (dev.upload(&[-1, 2, 3, 4])?, dev.upload(&[cleared])?);
        include_kernel!(overwritten).grid(1).launch(&dev, &mut a, [5, 6, -7, -8], &mut y)?;
        assert_eq!(y.to_vec()?, [expected]);
    }
    Ok(())
}
