//! Loops that threads leave in different rounds and by different ways. The CPU runs them in the lanes of vectors.

use choir_rt::prelude::*;

const WAYS: u32 = 8;

fn mix(state: u32) -> u32 {
    (state ^ state >> 15).wrapping_mul(0x2c1b_3c6d).rotate_left(7).wrapping_add(1)
}

fn wander(way: u32, i: usize, rounds: usize, table: &[u32]) -> u32 {
    let mut state = mix(i as u32);
    match way {
        // The counter is the same in all lanes inside the loop, but not after it.
        0 => (0..rounds).position(|_| (state = mix(state), state.is_multiple_of(7)).1).map_or(!0, |at| at as u32),
        1 => {
            'outer: for outer in 0..state % 5 {
                for inner in 0..rounds as u32 {
                    state = mix(state ^ inner);
                    match state % 16 {
                        0 => continue 'outer,
                        1 if outer > 1 => break 'outer,
                        2 if inner > 9 => return outer * 1000 + inner,
                        3 | 4 => state = state.swap_bytes(),
                        5 => break,
                        _ => {}
                    }
                }
                state ^= outer;
            }
            state
        }
        // A branch that all lanes agree on, under one that they do not.
        2 => {
            let mut last = 0;
            #[expect(clippy::needless_range_loop, reason = "the bounds check is part of the case")]
            for round in 0..rounds {
                state = mix(state);
                if state & 3 == 0 {
                    if table[round].is_multiple_of(5) {
                        break;
                    }
                    last = round as u32;
                }
            }
            last
        }
        // Idle lanes would divide by zero, and read before the table's start.
        3 => (0..rounds).fold(state, |state, round| {
            let quotient = mix(mix(state)).checked_div(state % 3).unwrap_or(7);
            mix(quotient ^ i.checked_sub(round + 3).map_or(1, |at| table[at]))
        }),
        4 => (0..i % 9).fold(state, |state, _| mix(mix(state)) ^ table[state as usize % 50]),
        // The index wraps between two lanes.
        5 => (0..rounds as u32).fold(state, |state, round| {
            let index = (i as u32).wrapping_sub(round) as usize;
            mix(state ^ table.get(index).copied().unwrap_or((index >> 16) as u32))
        }),
        6 => {
            let mut x = i as f32 * 0.37;
            while x < 1e6 {
                x = x.mul_add(1.7, x.sqrt().floor() + 1.0).max(2.0);
            }
            x as u32
        }
        _ => (0..rounds).fold(state, |state, round| mix(state) ^ table[i + 3 * round]),
    }
}

#[kernel]
fn wanderers(way: u32, rounds: usize, table: &[u32], results: Out<u32>) {
    for (i, result) in results {
        *result = wander(way, i, rounds, table);
    }
}

#[test]
fn each_thread_takes_its_own_way() -> choir_rt::Result<()> {
    let dev = crate::device();
    let table: Vec<u32> = (0..400).map(mix).collect();
    let on_device = dev.upload(&table)?;
    for way in 0..WAYS {
        for (len, rounds) in [(1, 0), (37, 1), (203, 40)] {
            let mut results = dev.zeros(len)?;
            include_kernel!(wanderers).launch(&dev, way, rounds, &on_device, &mut results)?;
            let expected: Vec<u32> = (0..len).map(|i| wander(way, i, rounds, &table)).collect();
            assert_eq!(results.to_vec()?, expected, "way {way}, {rounds} rounds");
        }
    }
    Ok(())
}

#[test]
fn one_thread_panics_in_a_late_round() -> choir_rt::Result<()> {
    let dev = crate::device();
    let (table, mut results) = (dev.zeros(136)?, dev.zeros(20)?);
    include_kernel!(wanderers).launch(&dev, WAYS - 1, 40, &table, &mut results)?;
    let error = results.to_vec().unwrap_err().to_string();
    assert!(error.contains("the len is 136 but the index is 136") && error.contains("thread ("), "{error}");
    Ok(())
}

fn churn(mut state: u32) -> u32 {
    while !state.is_multiple_of(4) {
        state = mix(state);
    }
    state / 4 + 1
}

/// The rows are not whole vectors, and the count of the outer loop is carried from one barrier to the next.
#[kernel]
fn neighbours(rounds: u32, results: Scatter<u32>) {
    let (tile, threads) = (shared!([u32; 128]), gpu::block_dim().x * gpu::block_dim().y);
    let t = gpu::thread_idx().y * gpu::block_dim().x + gpu::thread_idx().x;
    let mut state = t as u32;
    for round in 0..rounds {
        tile.store(t, churn(state + round));
        gpu::barrier();
        state = tile.load((t + 1) % threads);
        gpu::barrier();
    }
    results.store(t, state);
}

#[test]
fn loops_between_barriers() -> choir_rt::Result<()> {
    let dev = crate::device();
    for (width, height) in [(1, 1), (7, 3), (16, 2), (41, 3)] {
        let threads = width * height;
        let mut results = dev.zeros(threads)?;
        include_kernel!(neighbours).grid(1).block((width, height)).launch(&dev, 5, &mut results)?;
        let step = |states: Vec<u32>, round| (0..threads).map(|t| churn(states[(t + 1) % threads] + round)).collect();
        assert_eq!(results.to_vec()?, (0..5).fold((0..threads as u32).collect::<Vec<_>>(), step));
    }
    Ok(())
}
