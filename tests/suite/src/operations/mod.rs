//! The results of `gpu`'s operations, against plain references.

mod atomics;
mod byte_dots;
#[cfg(test)]
mod code;
mod collectives;
mod copies;
mod float8;
mod hopper;
mod lanes;
mod matrix;
mod tiles;
mod time;

/// Blocks to try, as which of their threads stay to the end. Those cover whole warps, a short last warp, holes, a
/// warp that has wholly gone, and a lone thread.
fn attendances() -> [Vec<u32>; 6] {
    let block = |size: usize, stays: fn(usize) -> bool| (0..size).map(|t| stays(t).into()).collect();
    [
        block(128, |_| true),
        block(77, |_| true),
        block(200, |t| t % 3 != 0 && !(64..128).contains(&t)),
        block(1024, |t| t >= 70 && t != 1000),
        block(96, |t| t == 50),
        block(1, |_| true),
    ]
}

/// Well-mixed bits that depend only on `seed`.
fn noise(seed: usize) -> u64 {
    let mixed = (seed as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(29)
}

/// A small integer, from -4 to 4, so that sums of products are exact in every type.
fn small(seed: usize) -> i32 {
    (noise(seed) % 9) as i32 - 4
}
