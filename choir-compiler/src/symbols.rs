//! The functions through which the front ends, the passes and the device operations talk to one another.

use crate::ir::{Attribute, Block, Module, Position, Value};

/// `void (ptr arguments, i32 partition, i64 chunk)`: one thread's work, for any target.
pub const BODY: &str = "__choir_body";
/// `void (i32 site, i64, i64, i64, i64)`, followed by a return: this thread panics.
pub const PANIC: &str = "__choir_panic";
/// As [`PANIC`], in a function that a kernel calls. It does not return.
pub const FAIL: &str = "__choir_fail";
/// As [`PANIC`], once the record's address and the indices are among the arguments.
pub const RECORD: &str = "__choir_record";
/// `void (i32 site)`: the next barrier or warp operation is at this site.
pub const LINE: &str = "__choir_line";
/// `i32 (i32 which)`: an index that `Out` reads, which does not count as observing the grid.
pub const OWN_INDEX: &str = "__choir_own_index";
/// `i1 (i1)`: a `freeze` that the optimiser cannot move.
pub const SETTLE: &str = "__choir_settle";
/// `void ()`: unroll the loop that this is in.
pub const UNROLL: &str = "__choir_unroll";
/// `void (i64 rounds)`: unroll the loop that this is in, to so many rounds a trip.
pub const UNROLL_BY: &str = "__choir_unroll_by";
/// `ptr (i64 words)`: room for a record, or null if the log is full.
pub const PRINT: &str = "__choir_print";
/// `i32 ()`: the vote on whether all 32 lanes of a matrix operation are there.
pub const WHOLE_WARP: &str = "__choir_op_whole_warp";

/// `void (i32 site)`: a wait here, or in the loop that follows, has this site.
pub const WAIT_LINE: &str = "__choir_wait_line";
/// `void ()`: waits for the block.
pub const BARRIER: &str = "__choir_op_barrier";
/// `i64 ()`: reads the clock.
pub const CLOCK: &str = "__choir_op_clock";
/// `void ()`: the barrier of the grid, and the halves of a cluster's. They start with [`MEET`].
pub const GRID_BARRIER: &str = "__choir_meet_grid";
pub const CLUSTER_ARRIVE: &str = "__choir_meet_arrive";
pub const CLUSTER_WAIT: &str = "__choir_meet_wait";
/// `ptr (ptr, i32 rank)`: on a GPU, the same place in the shared memory of another block of the cluster.
pub const CLUSTER_MAP: &str = "__choir_op_pure_cluster_map";
/// `i64 ()`: on the CPU, the bytes from one block's shared memory to that of the next in its cluster.
pub const CLUSTER_STRIDE: &str = "__choir_op_pure_cluster_stride";
/// `void ()`: the block stops until the others of its grid or its cluster have too.
pub const CPU_MEET: &str = "__choir_cpu_meet";
/// What [`CLUSTER_STRIDE`] becomes before the operations are linked.
pub const CPU_STRIDE: &str = "__choir_cpu_cluster_stride";
/// `void ()` and `iN (iN mask)`: on the CPU, a block's barrier, and a meeting of lanes, which gives those that came.
pub const CPU_BARRIER: &str = "__choir_cpu_barrier";
pub const CPU_WARP_SYNC: &str = "__choir_cpu_warp_sync";
/// `void (i64 mask)`: the only warp operation that orders memory.
pub const SYNC_WARP: &str = "__choir_op_sync_warp";
/// `void (ptr to, ptr from, i64 size, i64 align)`: a load of a `Scatter` or a `Shared`.
pub const RACY_LOAD: &str = "__choir_racy_load";
/// `ptr (ptr site, i64 size, i64 align)`: the memory of a `shared!`.
pub const SHARED_SITE: &str = "__choir_shared_site";
/// `void ()`: what `spin_loop` becomes.
pub const SPIN: &str = "__choir_op_spin";
/// `void ()`: the block's other threads run before this one goes on.
pub const CPU_PAUSE: &str = "__choir_cpu_pause";
/// `i32 (i32 slot, i32 lane)`: a word that the lane published for the last warp operation.
pub const CPU_PEEK: &str = "__choir_cpu_peek";
/// `<8 x i32> (i32 slot, i32 lane)`: the same for eight lanes, from a multiple of eight.
pub const CPU_PEEK_EIGHT: &str = "__choir_cpu_peek_eight";

/// The message of the site that [`WAIT_LINE`] names.
pub const ENDLESS: &str = "this wait never ends: no thread that can run changes what it waits for";
/// The message of the site that [`LINE`] names.
pub const MISMATCH: &str = "threads wait here for others, which wait at another barrier or warp operation";

pub const OP: &str = "__choir_op_";
pub const PURE_OP: &str = "__choir_op_pure_";
pub const ATOMIC: &str = "__choir_op_atomic_";
pub const MEET: &str = "__choir_meet_";
pub const CPU: &str = "__choir_cpu_";
/// See [`crate::check`].
pub const MARK: &str = "__choir_mark_";

/// The address space of shared memory, on every target.
pub const SHARED: u32 = 3;

/// On the call of a device operation: one more than the index of its site.
pub const SITE_ATTRIBUTE: &str = "choir-site";
/// On the call of [`PANIC`] or [`FAIL`]: an index or a range is out of bounds.
pub const BOUNDS_ATTRIBUTE: &str = "choir-bounds";
/// On the call of a thread index: how many values it takes.
pub const COUNT_ATTRIBUTE: &str = "choir-count";
/// The metadata of inline assembly that a workaround has added.
pub const OWN_ASSEMBLY: &str = "choir.assembly";

/// The indices, in the order of [`OWN_INDEX`]; each has an x, a y and a z.
pub const INDICES: [&str; 4] = ["thread_idx", "block_dim", "block_idx", "grid_dim"];

pub fn index_op(index: &str, axis: usize) -> String {
    format!("{PURE_OP}{index}_{}", ["x", "y", "z"][axis])
}

pub fn describe_all(module: &Module<'_>) {
    module.declarations().into_iter().for_each(describe);
}

/// Tells the optimiser what a declaration of ours may do.
pub fn describe(function: Value) {
    let name = function.name();
    let add = |names: &[&str]| function.add_flags(Position::Function, names);
    let cpu = name.strip_prefix(CPU);
    if name.starts_with(PURE_OP)
        || name == OWN_INDEX
        || name == CPU_STRIDE
        || cpu.is_some_and(|it| it.ends_with("_id") || it.ends_with("_dim"))
    {
        function.remove_attributes(&["convergent"]);
        function.add_attribute(Position::Function, Attribute::NO_MEMORY);
        function.add_attribute(Position::Result, Attribute::Flag("noundef"));
        add(&["speculatable", "nounwind", "willreturn", "nosync"]);
    } else if name == SETTLE {
        function.add_attribute(Position::Function, Attribute::NO_MEMORY);
        add(&["speculatable", "nounwind", "willreturn", "nosync"]);
    } else if [PANIC, LINE, WAIT_LINE, UNROLL, UNROLL_BY].contains(&&*name)
        || matches!(cpu, Some("publish" | "peek" | "peek_eight"))
    {
        function.remove_attributes(&["convergent"]);
        function.add_attribute(Position::Function, Attribute::HIDDEN_MEMORY);
        add(&["nounwind", "willreturn", "nomerge"]);
        add(if name == PANIC { &["cold"] } else { &[] });
    } else if name.starts_with(MARK) {
        // If it were sure to return, the access or the division that follows would be proof that its test passes.
        function.add_attribute(Position::Function, Attribute::HIDDEN_MEMORY);
        add(&["nounwind", "nomerge"]);
    } else if name == FAIL {
        add(&["noreturn", "nounwind", "nomerge", "cold"]);
    } else if name.starts_with(ATOMIC) || name == RECORD || matches!(name.strip_prefix(OP), Some("clock" | "sleep")) {
        add(&["nounwind", "willreturn"]);
    } else if name.strip_prefix(OP) == Some("prefetch") {
        function.add_attribute(Position::Function, Attribute::HIDDEN_MEMORY);
        function.add_attribute(Position::Param(0), Attribute::Number("captures", 0));
        add(&["nounwind", "willreturn"]);
    } else if name == WHOLE_WARP {
        function.add_attribute(Position::Function, Attribute::HIDDEN_MEMORY);
        add(&["nounwind", "willreturn", "convergent", "nomerge"]);
    } else if name.starts_with(OP)
        || name.starts_with(MEET)
        || matches!(cpu, Some("barrier" | "warp_sync" | "pause" | "meet"))
    {
        add(&["nounwind", "convergent", "nomerge"]);
    }
    if takes_tensor_map(&name) {
        // The optimiser can then use a parameter in place of its copy.
        function.add_flags(Position::Param(0), &["readonly"]);
        function.add_attribute(Position::Param(0), Attribute::Number("captures", 0));
    }
}

/// Whether the function is an operation whose first argument is the address of a tensor map.
pub fn takes_tensor_map(name: &str) -> bool {
    let kinds = ["tma_load_", "tma_store_", "tma_acquire", "tma_prefetch"];
    name.strip_prefix(OP).is_some_and(|op| kinds.iter().any(|kind| op.starts_with(kind)))
}

/// Whether the function is an operation that tells what the target is.
pub fn is_target_query(name: &str) -> bool {
    name.strip_prefix(PURE_OP).is_some_and(|op| op.starts_with("target_"))
}

/// The instructions of the block, and of the next few as long as there is no choice.
pub fn straight_ahead(block: Block) -> impl Iterator<Item = Value> {
    let onwards = |block: &Block| if let [only] = block.successors()[..] { Some(only) } else { None };
    std::iter::successors(Some(block), onwards).take(4).flat_map(Block::instructions)
}

/// Whether the block leads straight to a panic.
pub fn is_failing(block: Block) -> bool {
    panic_ahead(block).is_some()
}

/// The panic that the block leads straight to.
pub fn panic_ahead(block: Block) -> Option<Value> {
    let ending =
        straight_ahead(block).find(|it| it.is_convergent() || [PANIC, FAIL, RECORD].contains(&&*it.callee_name()));
    ending.filter(|it| !it.is_convergent())
}

/// Whether the function gives all threads of a block the same result for the same arguments.
pub fn is_uniform_call(name: &str) -> bool {
    let is_one_of = |prefix: &str, kinds: &[&str]| {
        name.strip_prefix(prefix).is_some_and(|rest| kinds.iter().any(|kind| rest.starts_with(kind)))
    };
    name == SETTLE
        || is_one_of(PURE_OP, &["block_idx", "block_dim", "grid_dim", "target_", "math_"])
        || is_one_of("llvm.nvvm.read.ptx.sreg.", &["ctaid.", "ntid.", "nctaid."])
        || name.starts_with("llvm.amdgcn.workgroup.id.")
}

/// How many values a thread index takes, if `call` reads one.
pub fn thread_count_at(call: Value) -> Option<u64> {
    call.text_attribute(COUNT_ATTRIBUTE)?.parse().ok()
}
