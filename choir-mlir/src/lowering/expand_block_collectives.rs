//! Expands `gpu.all_reduce` and `choir.block_scan` into a warp stage and one exchange through shared memory.
//!
//! Whole warps may have finished, and nothing clears shared memory. So each warp that takes part flips its bit of one
//! word between two barriers, and the bits that changed are the warps whose partial results count.

use super::cpu;
use super::expand_warp_collectives::{Warp, named_combiner};
use super::lanes::{Combiner, all_lanes, below, highest, lane_id, live_lanes};
use crate::ir::{Builder, New, Op, Type, TypeExt, TypeLike, Value, ValueLike, function_type, rewrite};
use choir_abi::Target;
use choir_compiler::Result;

/// A block has 1024 threads at most.
const MOST_WARPS: u32 = 32;
/// Partial results that one load reads.
const GROUP: i64 = 8;
/// How the names of the shared variables start.
pub(crate) const BLOCK_VARIABLES: &str = "__choir_block_";
/// The attribute that names the function which a region became.
const OUTLINED: &str = "choir.combiner";

pub(super) fn expand_block_collectives(module: Op<'_>, target: Target) -> Result<()> {
    let has_region = |op: &Op<'_>| op.is("gpu.all_reduce") && !op.has("op");
    for (index, op) in module.descendants().into_iter().filter(has_region).enumerate() {
        outline(module, op, &format!("__choir_combine_{index}"));
    }
    rewrite(module, &["gpu.all_reduce", "choir.block_scan"], |s, op, operands| {
        let (value, ty) = (operands[0], operands[0].r#type());
        if ty.bits() > 64 || !ty.bits().is_power_of_two() || (ty.is_float() && ty.bits() < 16) {
            return Ok(None);
        }
        let combiner = &match op.word(OUTLINED) {
            Some(name) => Combiner::Function(name),
            None => named_combiner(op, ty)?,
        };
        let warp = Warp { s, target, combiner, mask: all_lanes(s, target) };
        // The warp stage follows the first barrier, or else a CPU would carry its 32 inputs across it for each thread.
        let before = read_flags(s);
        s.op("gpu.barrier", &[]).add();
        let count = s.narrow_index(s.ask("gpu.num_subgroups"));
        if op.is("gpu.all_reduce") {
            let (partial, members) = warp.reduce(value);
            let warps = exchange(s, before, partial, members.unwrap_or_else(|| live_lanes(s, warp.mask)));
            return Ok(Some(vec![fold_partials(s, combiner, ty, warps, count)]));
        }
        let exclusive = op.has("exclusive");
        let (within, members) = warp.scan(value, exclusive);
        let warps = exchange(s, before, if exclusive { combiner.apply(s, within, value) } else { within }, members);
        let earlier = s.arith("andi", warps, below(s, warp_id(s), false));
        Ok(Some(vec![combiner.apply(s, fold_partials(s, combiner, ty, earlier, count), within)]))
    })
}

/// Gives the same bits as `gpu.all_reduce`, for a block of so many `warps` that has lost no thread.
pub(crate) fn reduce_whole_block<'c>(
    s: &Builder<'c>,
    target: Target,
    combiner: &str,
    value: Value<'c>,
    warps: Value<'c>,
) -> Value<'c> {
    let combiner = &Combiner::Named(combiner.into());
    let warp = Warp { s, target, combiner, mask: all_lanes(s, target) };
    let is_first = s.compare_to("eq", lane_id(s), 0);
    match target {
        // All threads run from a barrier to their next stop before any goes on, so the last results have been read.
        Target::Cpu(_) => {
            cpu::meet(s, warp.mask, &s.words(value));
            s.when(is_first, || store_partial(s, warp.fold_published(value, s.int(cpu::set_type(s), -1))));
        }
        Target::Nvptx(_) | Target::Amdgpu(_) => {
            let partial = warp.reduce_whole(value);
            s.op("gpu.barrier", &[]).add();
            s.when(is_first, || store_partial(s, partial));
        }
    }
    s.op("gpu.barrier", &[]).add();
    fold_partials(s, combiner, value.r#type(), below(s, s.arith_by("subi", warps, 1), true), warps)
}

fn warp_id<'c>(s: &Builder<'c>) -> Value<'c> {
    s.narrow_index(s.ask("gpu.subgroup_id"))
}

fn shared<'c>(s: &Builder<'c>, name: &str, ty: &str) -> Value<'c> {
    s.declare(name, || {
        let global = s.op("llvm.mlir.global", &[]).set("global_type", ty).set("linkage", "#llvm.linkage<internal>");
        global.i32("addr_space", 3).i64("alignment", 16).i64("unnamed_addr", 0).empty_region()
    });
    s.op("llvm.mlir.addressof", &[]).reference("global_name", name).value("!llvm.ptr<3>")
}

fn partials<'c>(s: &Builder<'c>) -> Value<'c> {
    shared(s, &format!("{BLOCK_VARIABLES}partials"), &format!("!llvm.array<{MOST_WARPS} x i64>"))
}

fn flags<'c>(s: &Builder<'c>) -> Value<'c> {
    shared(s, &format!("{BLOCK_VARIABLES}flags"), "i32")
}

fn read_flags<'c>(s: &Builder<'c>) -> Value<'c> {
    s.op("llvm.freeze", &[s.load(flags(s), "i32", 4)]).value("i32")
}

/// The type in which a partial result is stored, since a vector of `i1` is packed.
fn stored<'c>(s: &Builder<'c>, ty: Type<'c>) -> Type<'c> {
    s.ty(&format!("i{}", ty.bits().max(8)))
}

fn store_partial<'c>(s: &Builder<'c>, partial: Value<'c>) {
    let ty = partial.r#type();
    let stored = stored(s, ty);
    let word = s.resize(s.bitcast(partial, &format!("i{}", ty.bits())), stored);
    s.store(s.offset(partials(s), stored, warp_id(s)), word, stored.bits() / 8);
}

/// Stores the `partial` of each warp's last lane, and gives the warps whose flags are not as `before`.
fn exchange<'c>(s: &Builder<'c>, before: Value<'c>, partial: Value<'c>, members: Value<'c>) -> Value<'c> {
    s.when(s.compare("eq", lane_id(s), highest(s, members)), || {
        store_partial(s, partial);
        s.update("xor", flags(s), s.arith("shli", s.int("i32", 1), warp_id(s)), Some("block"));
    });
    s.op("gpu.barrier", &[]).add();
    s.arith("xori", before, read_flags(s))
}

/// Combines the partial results of `warps`, which are among the first `count`, in the same order in every thread.
fn fold_partials<'c>(
    s: &Builder<'c>,
    combiner: &Combiner,
    ty: Type<'c>,
    warps: Value<'c>,
    count: Value<'c>,
) -> Value<'c> {
    let word = stored(s, ty);
    let size = word.bits() / 8;
    let address = |warp| s.offset(partials(s), word, warp);
    let decode = |value: Value<'c>, ty: Type<'c>| {
        if value.r#type().bits() == ty.bits() { s.bitcast(value, ty) } else { s.cast("arith.trunci", value, ty) }
    };
    let Some(neutral) = combiner.neutral(s, ty) else {
        return combiner.fold_set(s, warps, |warp| decode(s.load(address(warp), word, size), ty));
    };
    let step = |[first, total]: [Value<'c>; 2]| {
        let group = s.load(address(first), &format!("vector<{GROUP}x{word}>"), (size * GROUP as u32).min(16));
        let group = decode(group, group.r#type().with_element(ty));
        let part = combiner.fold_vector(s, group, s.arith("shrui", warps, first), neutral);
        [s.arith_by("addi", first, GROUP), combiner.apply(s, total, part)]
    };
    s.repeat([s.int("i32", 0), neutral], |[first, _]| s.compare("ult", first, count), step)[1]
}

/// Moves the region of a `gpu.all_reduce` into a function of its own.
fn outline<'c>(module: Op<'c>, op: Op<'c>, name: &str) {
    let ty = op.input(0).r#type();
    let function = New::like(op, "func.func").string("sym_name", name).string("sym_visibility", "private");
    let function = function.set("function_type", function_type(&op.context(), &[ty, ty], &[ty]));
    let function = function.body_of(op).before(module.children()[0]);
    for end in function.children().into_iter().filter(|inner| inner.is("gpu.yield")) {
        New::like(end, "func.return").operands(&end.operands()).add();
        end.erase();
    }
    op.set_string(OUTLINED, name);
}
