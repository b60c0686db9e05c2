//! The kernels that the runtime's tests launch.

use choir_rt::Tensor;
use choir_rt::layout::{Dims, Grid};
use choir_rt::prelude::*;

#[kernel]
pub fn saxpy(a: f32, x: &[f32], y: Out<f32>) {
    for (i, y) in y {
        *y += a * x[i];
    }
}

/// `y = 3y + x + k`, whose result depends on the order of launches.
#[kernel]
pub fn mix(k: u32, x: &[u32], y: Out<u32>) {
    for (i, y) in y {
        *y = *y * 3 + x[i] + k;
    }
}

/// It cannot panic.
#[kernel]
pub fn add(step: &u32, y: Out<u32>) {
    for (_, y) in y {
        *y += step;
    }
}

/// Has a parameter of each kind that reads, and one that does not.
#[kernel]
pub fn route(one: &u32, slice: &[u32], cells: Scatter<u32>, updated: Out<u32>, fresh: Out<u32>) {
    for (i, updated) in updated {
        *updated += one + slice[i] + cells.load(i);
    }
    for (_, fresh) in fresh {
        *fresh = 1;
    }
}

/// The line of the index in `gather`.
pub const GATHER_LINE: u32 = line!() + 5;

#[kernel]
pub fn gather(table: &[u32], indices: &[u32], found: Out<u32>) {
    for (i, found) in found {
        *found = table[indices[i] as usize];
    }
}

/// Reads `x` only after `rounds` of dependent arithmetic. The result is `churn(rounds) + x`.
#[kernel]
pub fn slow_copy(rounds: u32, x: &[u32], y: Out<u32>) {
    for (i, y) in y {
        let noise = churn(rounds);
        *y = noise + x[i + usize::from(noise == 0)];
    }
}

/// Writes `churn(rounds)` to memory that the runtime does not see. `address` is that of a `u32`.
#[kernel(block = 1)]
pub fn slow_store(rounds: u32, address: u64) {
    // SAFETY: the tests give it the address of a buffer that nothing else uses.
    unsafe { std::ptr::with_exposed_provenance_mut::<u32>(address as usize).write(churn(rounds)) };
}

/// Never zero.
pub fn churn(rounds: u32) -> u32 {
    (0..rounds).fold(1, |mut state: u32, _| {
        state ^= state << 13;
        state ^= state >> 17;
        state ^ state << 5
    })
}

/// Counts the threads of the grid.
#[kernel]
pub fn census(count: Scatter<u32>) {
    count.fetch_add(0, 1);
}

#[kernel(block = 64)]
pub fn block_size(size: Scatter<u32>) {
    size.store(0, gpu::block_dim().x as u32);
}

#[kernel]
pub fn coordinates(cells: Out<u32, Grid>) {
    for ((row, column), cell) in cells {
        *cell = (row * 2 + column) as u32;
    }
}

#[kernel]
pub fn add_matrix(x: Tensor<u32, 2>, y: Out<u32, Dims<2>>) {
    for (index, y) in y {
        *y += x[index];
    }
}

/// Passes 1, 2 and 3 through a static array and the far ends of two dynamic ones.
#[kernel(block = 1)]
pub fn through_shared(bytes: Shared<u8>, words: Shared<u64>, out: Scatter<u64>) {
    let fixed = shared!([u8; 4]);
    let first = gpu::thread_idx().x;
    fixed.store(words.len() % 4, 1);
    bytes.store(bytes.len() - 1, 2);
    words.store(words.len() - 1, 3);
    gpu::barrier();
    out.store(0, fixed.load((words.len() + first) % 4).into());
    out.store(1, bytes.load(bytes.len() - 1 - first).into());
    out.store(2, words.load(words.len() - 1 - first));
}
