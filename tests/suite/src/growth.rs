//! Functions that stay calls, and code that would be too large if all of it were inlined or unrolled.

use choir_rt::prelude::*;

#[inline(never)]
fn swapped(bytes: [u8; 3], wide: u128) -> ([u8; 3], bool) {
    ([bytes[2], bytes[0], bytes[1]], (wide >> 64) as u32 % 3 == 1)
}

const LOOKUP_AT: u32 = line!();
#[inline(never)]
fn lookup(x: &[u32], at: usize) -> u32 {
    x[at]
}

#[inline(never)]
fn push(history: &mut [u32; 4], x: &[u32], at: usize) {
    history[at % 4] ^= lookup(x, at);
}

#[inline(never)]
#[track_caller]
fn below(value: u32, limit: u32) -> u32 {
    assert!(value < limit, "{value} is too large");
    value
}

/// Offers `value` to the block, and gives the tile.
#[inline(never)]
fn offer<'a>(value: u32) -> Shared<'a, u32> {
    let tile = shared!([u32; 64]);
    tile.store(gpu::thread_idx().x, value + gpu::block_idx().x as u32);
    tile
}

/// It has a barrier, so it is inlined all the same.
#[inline(never)]
fn from_neighbour(value: u32) -> u32 {
    let tile = offer(value);
    gpu::barrier();
    offer_of(tile, gpu::thread_idx().x ^ 33)
}

/// Every call gives it the same tile.
#[inline(never)]
fn offer_of(tile: Shared<'_, u32>, thread: usize) -> u32 {
    tile.load(thread)
}

fn own_value(x: &[u32], i: usize) -> u32 {
    let mut history = [1, 2, 3, 4];
    push(&mut history, x, i);
    let (bytes, flag) = swapped([1, 2, i as u8], (i as u128) << 64);
    history[i / 3 % 4] / 2 + u32::from(bytes[0]) + u32::from(flag)
}

const CALLING_AT: u32 = line!();
#[kernel(block = 64)]
pub fn calling(limit: u32, x: &[u32], y: Scatter<u32>) {
    let i = gpu::global_idx().x;
    let value = below(own_value(x, i), limit);
    y.store(i, from_neighbour(value));
}

macro_rules! tree {
    ($leaf:ident) => {};
    ($node:ident $child:ident $($rest:ident)*) => {
        fn $node(x: &[u32], value: u32) -> u32 {
            $child(x, $child(x, value) ^ 5)
        }
        tree!($child $($rest)*);
    };
}
tree!(root n13 n12 n11 n10 n9 n8 n7 n6 n5 n4 n3 n2 n1 leaf);

fn leaf(x: &[u32], value: u32) -> u32 {
    value.wrapping_mul(0x9e37_79b9).rotate_left(7) ^ x[value as usize % 64]
}

fn long_loops(x: &[u32], value: u32) -> u32 {
    let mut sums = [value; 4];
    for k in 0..=4095 {
        sums[k % 4] = sums[k % 4].rotate_left(1) ^ x[k % 64];
    }
    for row in 0..60 {
        gpu::unroll();
        for column in 0..row * 9 {
            gpu::unroll();
            sums[0] = sums[0].rotate_left(3) ^ x[(row + column) % 64];
        }
    }
    sums.into_iter().fold(0, u32::wrapping_add)
}

/// With every call inlined and every loop unrolled, it would not compile in any useful time.
#[kernel(block = 32, targets(cpu, sm_90, amd))]
pub fn growing(x: &[u32], y: Scatter<u32>) {
    let t = gpu::thread_idx().x;
    y.store(t, long_loops(x, root(x, t as u32)));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(length: u32) -> Vec<u32> {
        (0..length).map(|i| i * i + 7).collect()
    }

    fn call(limit: u32, x: &[u32]) -> choir_rt::Result<Vec<u32>> {
        let dev = crate::device();
        let mut y = dev.zeros(128)?;
        include_kernel!(calling).grid(2).launch(&dev, limit, &dev.upload(x)?, &mut y)?;
        y.to_vec()
    }

    #[test]
    fn functions_that_stay_calls_give_the_same_values() {
        let x = input(128);
        let expected: Vec<u32> = (0..128).map(|i| own_value(&x, i ^ 33) + i as u32 / 64).collect();
        assert_eq!(call(u32::MAX, &x).unwrap(), expected);
        let ptx = crate::ptx(include_kernel!(calling), "sm_90");
        let (general, _) = ptx.rsplit_once(".entry ").unwrap();
        assert_eq!(general.matches("\tcall.uni").count(), 5, "{ptx}");
    }

    #[test]
    fn a_panic_in_a_call_has_its_line_and_its_thread() {
        let error = call(u32::MAX, &input(127)).unwrap_err().to_string();
        let message = "index out of bounds: the len is 127 but the index is 127 (thread (63, 0, 0) of block (1, 0, 0)";
        assert!(error.contains(&format!("growth.rs:{}:5: {message}", LOOKUP_AT + 3)), "{error}");

        let error = call(0, &input(128)).unwrap_err().to_string();
        assert!(error.contains(&format!("growth.rs:{}:", CALLING_AT + 4)) && error.contains("is too large"), "{error}");
    }

    #[test]
    fn trees_of_calls_and_long_loops_stay_small() {
        let (dev, x) = (crate::device(), input(64));
        let mut y = dev.zeros(32).unwrap();
        include_kernel!(growing).grid(1).launch(&dev, &dev.upload(&x).unwrap(), &mut y).unwrap();
        assert_eq!(y.to_vec().unwrap(), Vec::from_iter((0..32).map(|t| long_loops(&x, root(&x, t)))));
        assert!(crate::ptx(include_kernel!(growing), "sm_90").lines().count() < 20_000);

        include_kernel!(growing).grid(1).launch(&dev, &dev.upload(&x[..63]).unwrap(), &mut y).unwrap();
        assert!(y.to_vec().unwrap_err().to_string().contains("the len is 63 but the index is 63"));
    }
}
