//! What a launch needs when its blocks run together: a grid that suits, and a word for the grid's barrier.

use super::allocation::Allocation;
use super::backend::{Command, LoadedKernel, MemoryKind, workers};
use super::destination::Destination;
use super::{Error, Result};
use choir_abi::Cooperation;
use std::sync::Arc;

/// The CPU holds any grid, but keeps every block's memory from one barrier to the next. These many suit it.
const BLOCKS_PER_WORKER: usize = 8;
const FEWEST_ON_CPU: usize = 64;

/// The blocks that the device runs at once. `None` is any number.
fn most_resident(loaded: &LoadedKernel, threads: usize, shared: usize) -> Result<Option<usize>> {
    loaded.executable.most_resident(threads, shared, loaded.kernel.cooperation, loaded.properties.multiprocessors)
}

/// The blocks that fill the device.
pub(super) fn full_grid(loaded: &LoadedKernel, threads: usize, shared: usize) -> Result<usize> {
    let on_cpu = || {
        let in_cluster =
            if let Cooperation::Cluster(size) = loaded.kernel.cooperation { size.iter().product() } else { 1 };
        (BLOCKS_PER_WORKER * workers::count()).max(FEWEST_ON_CPU).next_multiple_of(in_cluster as usize)
    };
    Ok(most_resident(loaded, threads, shared)?.unwrap_or_else(on_cpu))
}

/// A launch whose block and grid are within the device's limits.
pub(super) struct Wanted {
    pub grid: [u64; 3],
    pub is_default: bool,
    pub threads: usize,
    pub shared: usize,
}

/// The grid to launch. A default one is changed to suit, and any other is refused unless it does.
pub(super) fn fit(loaded: &LoadedKernel, wanted: &Wanted) -> Result<[u64; 3]> {
    let Wanted { grid: grid @ [x, y, z], is_default, threads, shared } = *wanted;
    match loaded.kernel.cooperation {
        Cooperation::None => Ok(grid),
        Cooperation::Cluster(size) => {
            let round = |axis: usize| {
                let (step, most) = (u64::from(size[axis]), loaded.properties.max_grid[axis] as u64);
                grid[axis].next_multiple_of(step).min(most - most % step)
            };
            let whole @ [a, b, c] = [0, 1, 2].map(round);
            if is_default || whole == grid {
                return Ok(whole);
            }
            let [u, v, w] = size;
            Err(Error::invalid(format_args!(
                "the grid ({x}, {y}, {z}) is no multiple of the kernel's cluster ({u}, {v}, {w}); ({a}, {b}, {c}) is"
            )))
        }
        Cooperation::Grid { meets_in_output_loop } => {
            let may_shrink = is_default && !meets_in_output_loop;
            let most = if may_shrink {
                Some(full_grid(loaded, threads, shared)?)
            } else {
                most_resident(loaded, threads, shared)?
            };
            let Some(most) = most.map(|most| most as u64).filter(|&most| most < x * y * z) else { return Ok(grid) };
            if may_shrink && most > 0 {
                let across = x.min(most);
                let down = y.min(most / across);
                return Ok([across, down, z.min(most / across / down)]);
            }
            let mend = match (most, is_default) {
                (0, _) => "use a smaller block, or less shared memory",
                (_, true) => "`grid_barrier` is inside a loop over an `Out`, which takes a thread for each element",
                (_, false) => "launch fewer, with a loop for the rest of the work",
            };
            Err(Error::invalid(format_args!(
                "a cooperative grid runs all at once, and the device holds at most {most} of these blocks of {threads} \
                 threads, not {}; {mend}",
                x * y * z
            )))
        }
    }
}

/// The last argument of a cooperative launch on `on`. A graph zeroes it at every replay.
pub(super) fn barrier_word(on: Destination<'_>) -> Result<Arc<Allocation>> {
    let word = Allocation::new(on.device, on.stream, MemoryKind::Device, size_of::<u64>())?;
    let to = word.region(0, size_of::<u64>()).expect("a word has bytes");
    // SAFETY: the memory is new, and on this device.
    unsafe { on.submit(Command::Fill { to, pattern: [0; 4][..].into() }, [&*word].into_iter())? };
    Ok(word)
}
