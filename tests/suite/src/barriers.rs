//! Barriers in and round every kind of control flow. The CPU cuts a kernel apart at each one, and a GPU's cheaper
//! barrier is right only where the threads stay together.

use choir_rt::prelude::*;

/// This thread's number in its block, the block's size, and the block's number.
fn place() -> (usize, usize, usize) {
    let (thread, size, block, grid) = (gpu::thread_idx(), gpu::block_dim(), gpu::block_idx(), gpu::grid_dim());
    let t = (thread.z * size.y + thread.y) * size.x + thread.x;
    (t, size.x * size.y * size.z, (block.z * grid.y + block.y) * grid.x + block.x)
}

/// Gives `value` to the block, and takes that of thread `from`.
fn exchange(tile: Shared<'_, u32>, value: u32, from: usize) -> u32 {
    tile.store(place().0, value);
    gpu::barrier();
    let taken = tile.load(from);
    gpu::barrier();
    taken
}

/// What a thread keeps across barriers: an array with run-time indices, values of several widths, and a reference.
struct State {
    history: [u32; 5],
    wide: u64,
    flag: bool,
    real: f32,
}

impl State {
    fn new(t: usize) -> Self {
        Self { history: [1, 2, 3, 4, t as u32], wide: t as u64, flag: t.is_multiple_of(3), real: t as f32 }
    }

    fn offer(&self) -> u32 {
        self.history[self.wide as usize % 5] ^ (self.wide >> 20) as u32 ^ self.real as u32 ^ u32::from(self.flag)
    }

    fn take(&mut self, value: u32) {
        self.history[value as usize % 5] = value.wrapping_mul(2_654_435_761);
        self.wide = self.wide.wrapping_mul(1_000_003).wrapping_add(value.into());
        self.flag ^= value & 4 != 0;
        self.real = self.real * 0.5 + (value % 64) as f32;
    }
}

/// The loops' counts differ between blocks, and the inner one's between threads too.
#[kernel]
fn together(rounds: &[u32], results: Scatter<u32>) {
    let ((t, threads, block), tile) = (place(), shared!([u32; 256]));
    let mut state = State::new(t);
    let (mut near, mut far) = (1, 2);
    for round in 0..rounds[block] as usize {
        if round % 3 == 1 {
            continue;
        }
        for _ in 0..=round % 2 {
            state.take(exchange(tile, state.offer(), (t + near) % threads));
            (near, far) = (far, near + 1);
        }
        (0..t as u32 % 4).for_each(|own| state.take(own));
    }
    results.store(block * threads + t, state.offer());
}

/// Each thread leaves after its own number of rounds, and those that stay hear only from others that stay.
#[kernel]
fn leaving(rounds: &[u32], results: Scatter<u32>) {
    let ((t, threads, block), tile) = (place(), shared!([u32; 256]));
    let Some(&own) = rounds.get(t) else { return };
    let mut state = State::new(t);
    for round in 0..own {
        let next = (t + 1..rounds.len()).chain(0..=t).find(|&other| rounds[other] > round).unwrap();
        state.take(exchange(tile, state.offer(), next));
    }
    results.store(block * threads + t, state.offer());
}

/// The loop ends on a value in shared memory, which all threads read alike but no analysis can know to be so.
#[kernel(block = 64)]
fn until_sorted(values: Scatter<u32>, failing: usize) {
    let (t, changed) = (gpu::thread_idx().x, shared!([u32; 1]));
    loop {
        changed.store(0, 0);
        for at in [2 * t, 2 * t + 1] {
            gpu::barrier();
            if at + 1 < values.len() && values.load(at) > values.load(at + 1) {
                let larger = values.load(at);
                values.store(at, values.load(at + 1));
                values.store(at + 1, larger);
                changed.store(0, 1);
            }
        }
        assert!(t != failing, "between barriers");
        gpu::barrier();
        if changed.load(0) == 0 {
            break;
        }
        gpu::barrier();
    }
}

/// Each thread reads one of its two words between its stores to them, which a vectoriser would like to merge.
#[kernel(block = 64)]
fn own_pairs(which: &[u32], results: Scatter<u32>) {
    let (t, tile) = (gpu::thread_idx().x, shared!([u32; 128]));
    tile.store(2 * t, 1);
    tile.store(2 * t + 1, 2);
    gpu::barrier();
    let which = which.get(t).map_or(0, |&which| which as usize % 2);
    tile.store(2 * t, 10);
    tile.store(2 * t + 1, tile.load(2 * t + which) + 100);
    gpu::barrier();
    results.store(t, tile.load(2 * t + 1));
}

const MISMATCHED_AT: u32 = line!();
#[kernel(block = 64, targets(cpu))]
fn mismatched(split: usize, results: Scatter<u32>) {
    if gpu::thread_idx().x < split {
        gpu::barrier();
        results.fetch_add(0, 1);
    } else {
        gpu::barrier();
        results.fetch_max(1, 5);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCKS: [(usize, usize, usize); 5] = [(1, 1, 1), (33, 1, 1), (256, 1, 1), (8, 8, 1), (5, 3, 4)];

    /// One exchange on the host. A thread with no source has left.
    fn exchange_all(states: &mut [State], source: impl Fn(usize) -> Option<usize>) {
        let offers: Vec<u32> = states.iter().map(State::offer).collect();
        for (t, state) in states.iter_mut().enumerate() {
            source(t).inspect(|&from| state.take(offers[from]));
        }
    }

    #[test]
    fn loops_that_all_threads_take_alike() {
        let (dev, rounds) = (crate::device(), [0, 1, 2, 7]);
        for block in BLOCKS {
            let threads = block.0 * block.1 * block.2;
            let mut results = dev.zeros(4 * threads).unwrap();
            let kernel = include_kernel!(together).grid((1, 2, 2)).block(block);
            kernel.launch(&dev, &dev.upload(&rounds).unwrap(), &mut results).unwrap();
            let expected = rounds.iter().flat_map(|&rounds| {
                let mut states: Vec<State> = (0..threads).map(State::new).collect();
                let (mut near, mut far) = (1, 2);
                for round in (0..rounds).filter(|round| round % 3 != 1) {
                    for _ in 0..=round % 2 {
                        exchange_all(&mut states, |t| Some((t + near) % threads));
                        (near, far) = (far, near + 1);
                    }
                    (0..threads).for_each(|t| (0..t as u32 % 4).for_each(|own| states[t].take(own)));
                }
                states.into_iter().map(|state| state.offer())
            });
            assert_eq!(results.to_vec().unwrap(), expected.collect::<Vec<_>>(), "{block:?}");
        }
    }

    #[test]
    fn a_finished_thread_counts_as_having_arrived() {
        let (dev, mut rng) = (crate::device(), fastrand::Rng::with_seed(3));
        for block in BLOCKS {
            let threads = block.0 * block.1 * block.2;
            // The last third, whole warps among them, leave at once.
            let rounds: Vec<u32> = (0..threads - threads / 3).map(|_| rng.u32(..6)).collect();
            let mut results = dev.zeros(2 * threads).unwrap();
            let kernel = include_kernel!(leaving).grid(2).block(block);
            kernel.launch(&dev, &dev.upload(&rounds).unwrap(), &mut results).unwrap();
            let mut states: Vec<State> = (0..rounds.len()).map(State::new).collect();
            for round in 0..6 {
                let stays = |&t: &usize| rounds[t] > round;
                exchange_all(&mut states, |t| (t + 1..rounds.len()).chain(0..=t).find(stays).filter(|_| stays(&t)));
            }
            let expected: Vec<u32> = (0..threads).map(|t| states.get(t).map_or(0, State::offer)).collect();
            assert_eq!(results.to_vec().unwrap(), expected.repeat(2), "{block:?}");
        }
    }

    #[test]
    fn a_loop_that_ends_on_shared_memory_with_and_without_a_panic() {
        let (dev, mut rng) = (crate::device(), fastrand::Rng::with_seed(4));
        let mut values: Vec<u32> = (0..127).map(|_| rng.u32(..)).collect();
        let [mut sorted, mut spoiled] = [(); 2].map(|()| dev.upload(&values).unwrap());
        include_kernel!(until_sorted).grid(1).launch(&dev, &mut sorted, 64).unwrap();
        values.sort_unstable();
        assert_eq!(sorted.to_vec().unwrap(), values);

        include_kernel!(until_sorted).grid(1).launch(&dev, &mut spoiled, 37).unwrap();
        let error = dev.synchronize().unwrap_err().to_string();
        assert!(error.contains("between barriers (thread (37, 0, 0)"), "{error}");
    }

    #[test]
    fn a_thread_sees_its_own_stores_in_order() {
        let dev = crate::device();
        let (which, mut results) = (dev.upload(&[0, 1].repeat(32)).unwrap(), dev.zeros(64).unwrap());
        include_kernel!(own_pairs).grid(1).launch(&dev, &which, &mut results).unwrap();
        assert_eq!(results.to_vec().unwrap(), [110, 102].repeat(32));
    }

    /// Only on the CPU: a GPU may hang.
    #[test]
    fn the_cpu_reports_mismatched_barriers_with_their_line() {
        let (dev, kernel) = (Device::open("cpu").unwrap(), include_kernel!(mismatched).grid(1));
        let mut results = dev.zeros(2).unwrap();
        kernel.launch(&dev, 64, &mut results).unwrap();
        assert_eq!(results.to_vec().unwrap(), [64, 0]);

        let error = kernel.launch(&dev, 20, &mut results).and_then(|()| dev.synchronize()).unwrap_err().to_string();
        let names_a_barrier =
            [4, 7].iter().any(|below| error.contains(&format!("barriers.rs:{}:", MISMATCHED_AT + below)));
        assert!(names_a_barrier && error.contains("wait at another barrier"), "{error}");
    }
}
