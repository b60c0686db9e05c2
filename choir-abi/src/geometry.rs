//! The grid of a launch, and which entry it takes.

use crate::{Code, Kernel, ParamKind};

/// How an entry shares an `Out` among threads. The compiler passes one of these to the kernel as a constant.
pub mod partition {
    /// Thread `t` of `n` owns `t`, `t + n`, and so on. It suits any grid on a GPU.
    pub const STRIDED: u32 = 0;
    /// Each thread owns one run of equal length. It suits any grid on a CPU.
    pub const RUNS: u32 = 1;
    /// As `RUNS`, and the grid has a thread for each row of a 2-D output.
    pub const ROW_RUNS: u32 = 2;
    /// The grid covers the output once: each thread owns one chunk, which may be cut short.
    pub const CHUNK: u32 = 3;
    /// As `CHUNK`, and this thread's chunk is whole.
    pub const WHOLE_CHUNK: u32 = 4;
    /// As `STRIDED`, and the grid has a block for each row.
    pub const BLOCK_ROWS: u32 = 5;
}

/// What the grid depends on in a launch's arguments.
#[derive(Clone, Copy, Debug, Default)]
pub struct OutputExtent {
    /// The kind of the first `Out`.
    kind: Option<ParamKind>,
    /// The product of the sizes before the last two.
    planes: u64,
    rows: u64,
    columns: u64,
    /// Whether any `Out`, of any kind, has an element.
    has_elements: bool,
    /// The low bits of every buffer's address.
    address_bits: u64,
    /// Whether a tensor's last axis has a stride other than 1. No fast entry takes such a one.
    has_spread_rows: bool,
}

impl OutputExtent {
    /// Takes note of a buffer argument. One that is not 2-D is a single row.
    #[inline]
    pub fn note(&mut self, kind: ParamKind, address: u64, rows: u64, columns: u64) {
        self.note_planes(kind, address, [1, rows, columns]);
    }

    /// The same for an argument that has a size and a stride for each axis.
    pub fn note_tensor(&mut self, kind: ParamKind, address: u64, sizes: &[u64], strides: &[u64]) {
        let mut inner_first = sizes.iter().copied().rev();
        let columns = inner_first.next().unwrap_or(1);
        let rows = inner_first.next().unwrap_or(1);
        self.has_spread_rows |= columns > 1 && strides.last() != Some(&1);
        self.note_planes(kind, address, [inner_first.fold(1, u64::saturating_mul), rows, columns]);
    }

    /// A block of the output's own shape, if a large one is so narrow or so flat that most of `usual` would be idle.
    fn snug_block(&self, usual: [u64; 3]) -> Option<[u64; 3]> {
        let Self { kind: Some(ParamKind::OutDims { .. }), planes, rows, columns, .. } = *self else { return None };
        let threads = usual[0] * usual[1];
        let busy = usual[0].min(columns) * usual[1].min(rows);
        let is_large = planes.saturating_mul(rows).saturating_mul(columns) >= LARGE_OUTPUT;
        (is_large && 4 * busy <= threads).then(|| {
            let x = columns.min(threads);
            let y = rows.min(threads / x);
            [x, y, planes.min(threads / (x * y)).min(MOST_BLOCK_DEPTH)]
        })
    }

    /// A CPU's grid that gives each block many rows, if they are so short that to start a block costs more than one does.
    fn runs_of_rows(&self, workers: u64) -> Option<[u64; 3]> {
        let Self { kind: Some(ParamKind::OutDims { rank: 2.. }), planes, rows, columns, .. } = *self else {
            return None;
        };
        let blocks = workers * BLOCKS_PER_WORKER;
        ((1..SHORT_ROW).contains(&columns) && planes.saturating_mul(rows) > blocks).then(|| {
            let deep = planes.min(blocks).max(1);
            [1, rows.min(blocks / deep).max(1), deep]
        })
    }

    #[inline]
    fn note_planes(&mut self, kind: ParamKind, address: u64, [planes, rows, columns]: [u64; 3]) {
        self.address_bits |= address;
        self.has_elements |= kind.is_out() && planes != 0 && rows != 0 && columns != 0;
        if kind.is_out() && *self.kind.get_or_insert(kind) == kind {
            self.planes = self.planes.max(planes);
            self.rows = self.rows.max(rows);
            self.columns = self.columns.max(columns);
        }
    }
}

/// What the user asked for, and what the device can do.
#[derive(Clone, Copy, Debug)]
pub struct GridRequest {
    pub grid: Option<[u64; 3]>,
    /// The handle's block size, or else the kernel's.
    pub block: Option<[u64; 3]>,
    pub outputs: OutputExtent,
    /// The most threads that a block of this kernel can have on the device.
    pub max_block: u64,
    /// CPU only: threads in the pool.
    pub workers: u64,
}

/// The shape of one launch. The caller still checks it against the device's limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub grid: [u64; 3],
    pub block: [u64; 3],
    /// Whether [`Code::fast`] serves this shape. Its condition is yet to be tested, and the other entry serves it too.
    pub fast: bool,
}

const DEFAULT_BLOCK: u64 = 256;
const MOST_BLOCK_DEPTH: u64 = 64;
/// From this many elements on, idle threads cost a GPU more than the general entry's checks.
const LARGE_OUTPUT: u64 = 1 << 16;
/// Enough blocks that uneven work still balances across a CPU's workers.
const BLOCKS_PER_WORKER: u64 = 64;
/// Elements that keep a CPU thread in its vector loop.
const SHORTEST_RUN: u64 = 64;
/// From this many elements on, a row is worth a CPU's block of its own.
const SHORT_ROW: u64 = 7;

impl Geometry {
    /// The block size of a launch that names none. `out` is the kind of the first `Out`; `in_runs` says that the
    /// device is a CPU and that the kernel does not observe the grid.
    #[inline]
    pub fn default_block(out: Option<ParamKind>, in_runs: bool, max_block: u64) -> [u64; 3] {
        let threads = DEFAULT_BLOCK.min(max_block).max(1);
        match out {
            Some(_) if in_runs => [1, 1, 1],
            Some(kind) if kind.grid_axes() > 1 && threads >= 32 => [32, threads / 32, 1],
            _ => [threads, 1, 1],
        }
    }

    /// Fills in the defaults. It gives `None` if there is neither a grid nor an `Out` to take one from.
    #[inline]
    pub fn choose(kernel: &Kernel<'_>, code: &Code<'_>, request: &GridRequest) -> Option<Self> {
        let OutputExtent { kind, planes, rows, columns, has_elements, address_bits, has_spread_rows } = request.outputs;
        let on_cpu = code.target.is_cpu();
        // Two elements of one run could not race.
        let seeks_races = || code.check.is_some() && kernel.params.iter().any(|it| it.kind == ParamKind::Scatter);
        let in_runs = on_cpu && !kernel.observes_grid && !seeks_races();
        let fast = code.fast.as_ref().filter(|_| !has_spread_rows);
        let fast_block = fast.map(|fast| fast.default_block.map(|block| block.map(u64::from)));
        let block = request.block.unwrap_or_else(|| match fast_block {
            Some(Some(block)) if on_cpu && request.grid.is_none() => block,
            _ => {
                let usual = Self::default_block(kind, in_runs, request.max_block);
                request
                    .outputs
                    .snug_block(usual)
                    .filter(|_| !kernel.observes_grid && request.grid.is_none())
                    .unwrap_or(usual)
            }
        });
        let serves_any_grid = fast_block == Some(None);
        if let Some(grid) = request.grid {
            let may_cover = !on_cpu && fast_block == Some(Some(block));
            let covers = may_cover && Self::covers_outputs(kernel, code, request, grid);
            return Some(Self { grid, block, fast: serves_any_grid || covers });
        }

        let [x, y, z] = block.map(|size| size.max(1));
        let fast = fast.filter(|_| fast_block == Some(Some(block)));
        let fast = fast.filter(|fast| fast.chunk <= 1 || address_bits % 16 == 0);
        let chunk = fast.map_or(0, |fast| u64::from(fast.chunk));
        let each = if in_runs && chunk == 0 {
            let runs_in_row = (request.workers * BLOCKS_PER_WORKER).div_ceil(planes.saturating_mul(rows).max(1)).max(1);
            let run = columns.div_ceil(runs_in_row).max(1);
            if run > SHORTEST_RUN { run.next_multiple_of(SHORTEST_RUN) } else { run }
        } else {
            chunk.max(1)
        };
        if in_runs
            && chunk == 0
            && block == [1; 3]
            && let Some(grid) = request.outputs.runs_of_rows(request.workers)
        {
            return Some(Self { grid, block, fast: serves_any_grid });
        }
        let across = columns.div_ceil(each);
        let wanted = match kind? {
            ParamKind::OutRows => [rows, 1, 1],
            ParamKind::OutDims { rank: 3.. } => [across.div_ceil(x), rows.div_ceil(y), planes.div_ceil(z)],
            ParamKind::OutGrid | ParamKind::OutDims { rank: 2 } => {
                [across.div_ceil(x), rows.div_ceil(y.saturating_mul(z)), 1]
            }
            _ => [across.div_ceil(x.saturating_mul(y).saturating_mul(z)), 1, 1],
        };
        // CUDA has 16 bits for y and z. The general entry loops over what is left.
        let most_down = if on_cpu { i32::MAX as u64 } else { 65_535 };
        let most = [most_blocks_across(x), most_down, most_down];
        // The first output may be empty when one of another layout is not.
        let least = has_elements.into();
        let grid = [0, 1, 2].map(|axis| wanted[axis].min(most[axis]).max(least));
        Some(Self { grid, block, fast: serves_any_grid || fast.is_some() && grid == wanted })
    }

    /// Whether the user's grid is the default one, with spare blocks at most, and a thread takes one element of it.
    fn covers_outputs(kernel: &Kernel<'_>, code: &Code<'_>, request: &GridRequest, [x, y, z]: [u64; 3]) -> bool {
        let Some(default) = Self::choose(kernel, code, &GridRequest { grid: None, ..*request }) else { return false };
        let takes_one = default.fast && code.fast.as_ref().is_some_and(|fast| fast.chunk == 1);
        let axes = request.outputs.kind.map_or(1, ParamKind::grid_axes);
        let covers = |axis: usize, blocks: u64| if axis < axes { blocks >= default.grid[axis] } else { blocks == 1 };
        takes_one
            && covers(1, y)
            && covers(2, z)
            && (default.grid[0]..=most_blocks_across(default.block[0])).contains(&x)
    }
}

/// HIP counts threads in 32 bits, and so does a fast entry for a default grid.
#[inline]
fn most_blocks_across(threads: u64) -> u64 {
    (u64::from(u32::MAX) / threads).min(i32::MAX as u64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CodeTarget, FastEntry, Target};

    /// Whether this grid takes the fast entry of a kernel on a GPU, for an output of 20 rows of 1000.
    fn is_fast(kind: ParamKind, chunk: u32, grid: [u64; 3]) -> bool {
        let block = Geometry::default_block(Some(kind), false, 1024);
        let default_block = Some(block.map(|size| size as u32));
        let fast = FastEntry {
            entry: String::new(),
            chunk,
            default_block,
            condition: Default::default(),
            needs_device_memory: false,
        };
        let target = Target::all().map(CodeTarget::Llvm).find(|target| !target.is_cpu()).unwrap();
        let code = Code { fast: Some(fast), ..Code::for_npu(target, &[]) };
        let kernel = Kernel { observes_grid: true, ..Kernel::default() };
        let mut outputs = OutputExtent::default();
        outputs.note(kind, 0, if kind == ParamKind::Out { 1 } else { 20 }, 1000);
        let request = GridRequest { grid: Some(grid), block: None, outputs, max_block: 1024, workers: 0 };
        Geometry::choose(&kernel, &code, &request).unwrap().fast
    }

    #[test]
    fn a_users_grid_takes_the_fast_entry_only_if_it_covers_the_output() {
        use ParamKind::*;
        for (kind, grid) in [(Out, [4, 1, 1]), (Out, [9, 1, 1]), (OutRows, [20, 1, 1]), (OutGrid, [32, 3, 1])] {
            assert!(is_fast(kind, 1, grid), "{kind:?} {grid:?}");
        }
        let short = [(Out, [3, 1, 1]), (OutRows, [19, 1, 1]), (OutGrid, [32, 2, 1]), (OutGrid, [31, 3, 1])];
        for (kind, grid) in short.into_iter().chain([(Out, [4, 2, 1]), (Out, [4, 1, 2]), (Out, [1 << 24, 1, 1])]) {
            assert!(!is_fast(kind, 1, grid), "{kind:?} {grid:?}");
        }
        assert!(!is_fast(Out, 4, [4, 1, 1]));
    }
}
