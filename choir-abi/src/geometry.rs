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
    rows: u64,
    columns: u64,
    /// Whether any `Out`, of any kind, has an element.
    has_elements: bool,
    /// The low bits of every buffer's address.
    address_bits: u64,
}

impl OutputExtent {
    /// Takes note of a buffer argument. One that is not 2-D is a single row.
    #[inline]
    pub fn note(&mut self, kind: ParamKind, address: u64, rows: u64, columns: u64) {
        self.address_bits |= address;
        self.has_elements |= kind.is_out() && rows != 0 && columns != 0;
        if kind.is_out() && *self.kind.get_or_insert(kind) == kind {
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
/// Enough blocks that uneven work still balances across a CPU's workers.
const BLOCKS_PER_WORKER: u64 = 64;
/// Elements that keep a CPU thread in its vector loop.
const SHORTEST_RUN: u64 = 64;

impl Geometry {
    /// The block size of a launch that names none. `out` is the kind of the first `Out`; `in_runs` says that the
    /// device is a CPU and that the kernel does not observe the grid.
    #[inline]
    pub fn default_block(out: Option<ParamKind>, in_runs: bool, max_block: u64) -> [u64; 3] {
        let threads = DEFAULT_BLOCK.min(max_block).max(1);
        match out {
            Some(_) if in_runs => [1, 1, 1],
            Some(ParamKind::OutGrid) if threads >= 32 => [32, threads / 32, 1],
            _ => [threads, 1, 1],
        }
    }

    /// Fills in the defaults. It gives `None` if there is neither a grid nor an `Out` to take one from.
    #[inline]
    pub fn choose(kernel: &Kernel<'_>, code: &Code<'_>, request: &GridRequest) -> Option<Self> {
        let OutputExtent { kind, rows, columns, has_elements, address_bits } = request.outputs;
        let on_cpu = code.target.is_cpu();
        let in_runs = on_cpu && !kernel.observes_grid;
        let fast_block = code.fast.as_ref().map(|fast| fast.default_block.map(|block| block.map(u64::from)));
        let block = request.block.unwrap_or_else(|| match fast_block {
            Some(Some(block)) if on_cpu && request.grid.is_none() => block,
            _ => Self::default_block(kind, in_runs, request.max_block),
        });
        let serves_any_grid = fast_block == Some(None);
        if let Some(grid) = request.grid {
            let may_cover = !on_cpu && fast_block == Some(Some(block));
            let covers = may_cover && Self::covers_outputs(kernel, code, request, grid);
            return Some(Self { grid, block, fast: serves_any_grid || covers });
        }

        let [x, y, z] = block.map(|size| size.max(1));
        let fast = code.fast.as_ref().filter(|_| fast_block == Some(Some(block)));
        let fast = fast.filter(|fast| fast.chunk <= 1 || address_bits % 16 == 0);
        let chunk = fast.map_or(0, |fast| u64::from(fast.chunk));
        let each = if in_runs && chunk == 0 {
            let runs_in_row = (request.workers * BLOCKS_PER_WORKER).div_ceil(rows.max(1)).max(1);
            let run = columns.div_ceil(runs_in_row).max(1);
            if run > SHORTEST_RUN { run.next_multiple_of(SHORTEST_RUN) } else { run }
        } else {
            chunk.max(1)
        };
        let across = columns.div_ceil(each);
        let wanted = match kind? {
            ParamKind::OutRows => [rows, 1],
            ParamKind::OutGrid => [across.div_ceil(x), rows.div_ceil(y.saturating_mul(z))],
            _ => [across.div_ceil(x.saturating_mul(y).saturating_mul(z)), 1],
        };
        // CUDA has 16 bits for y. The general entry loops over what is left.
        let most = [most_blocks_across(x), if on_cpu { i32::MAX as u64 } else { 65_535 }];
        // The first output may be empty when one of another layout is not.
        let least = has_elements.into();
        let grid = [wanted[0].min(most[0]).max(least), wanted[1].min(most[1]).max(least), 1];
        Some(Self { grid, block, fast: serves_any_grid || fast.is_some() && grid[..2] == wanted })
    }

    /// Whether the user's grid is the default one, with spare blocks at most, and a thread takes one element of it.
    fn covers_outputs(kernel: &Kernel<'_>, code: &Code<'_>, request: &GridRequest, [x, y, z]: [u64; 3]) -> bool {
        let Some(default) = Self::choose(kernel, code, &GridRequest { grid: None, ..*request }) else { return false };
        let takes_one = default.fast && code.fast.as_ref().is_some_and(|fast| fast.chunk == 1);
        let covers_rows = if request.outputs.kind == Some(ParamKind::OutGrid) { y >= default.grid[1] } else { y == 1 };
        takes_one && covers_rows && z == 1 && (default.grid[0]..=most_blocks_across(default.block[0])).contains(&x)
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
        let (name, params, sites, tables) = Default::default();
        let kernel =
            Kernel { name, params, block: None, observes_grid: true, prints: false, sites, tables, code: Vec::new() };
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
