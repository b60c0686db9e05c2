//! Spells out the barriers of a grid or a cluster, with the functions of `support/meetings.rs`.
//!
//! A block must tell the others when its last thread has ended, by a panic too. The passes that look for a panic expect
//! a return to follow it, so this comes after them all.

use crate::Result;
use crate::ir::{Builder, Linkage, Module, Opcode, Position, Value};
use crate::optimise::entry::EntryPoint;
use crate::optimise::{Lowering, math_calls};
use crate::symbols::{self, BARRIER, CLUSTER_ARRIVE, CLUSTER_MAP, CLUSTER_WAIT, GRID_BARRIER, SHARED};
use choir_abi::Cooperation;

/// The size of the support library's `BlockState`.
const STATE_BYTES: u64 = 8;

pub(super) fn run(module: &Module<'_>, state: &mut Lowering) -> Result<()> {
    for &entry in &state.entries {
        match state.unit.cooperation {
            Cooperation::None => {}
            Cooperation::Grid { .. } => in_grid(module, entry),
            Cooperation::Cluster(size) => {
                let reaches_peers = state.operations.contains(CLUSTER_MAP);
                in_cluster(module, entry, size.iter().product(), reaches_peers);
            }
        }
        entry.function.remove_attributes(&["memory", "nosync", "willreturn"]);
        entry.function.add_flags(Position::Function, &["convergent"]);
    }
    math_calls::link(module)?;
    symbols::describe_all(module);
    state.link(module, |_| true).map(drop)
}

fn in_grid(module: &Module<'_>, entry: EntryPoint) {
    let barriers = module.calls_in(entry.function, GRID_BARRIER);
    if barriers.is_empty() {
        return;
    }
    let (block, word) = (start_block(module, entry, &[BARRIER]), barrier_word(module, entry));
    for barrier in barriers {
        let b = Builder::before(barrier);
        let passed = b.call_named("__choir_grid_passed", module.int(32), &[block]);
        b.call_named(BARRIER, b.void(), &[]);
        b.call_named("__choir_grid_meet", b.void(), &[block, word, volume(&b, entry, "grid_dim"), passed]);
        b.call_named(BARRIER, b.void(), &[]);
        barrier.erase();
    }
    at_end(entry.function).call_named("__choir_grid_end", module.void(), &[block, word]);
}

fn in_cluster(module: &Module<'_>, entry: EntryPoint, blocks: u32, reaches_peers: bool) {
    // No block's memory may be touched before that block has started.
    let block = reaches_peers.then(|| start_block(module, entry, &[CLUSTER_ARRIVE, CLUSTER_WAIT]));
    let setup = Builder::before(entry.function.entry_block().start());
    let has_arrived = setup.alloca(module.int(8));
    setup.store(module.int(8).zero(), has_arrived);
    for (half, spelled) in [(CLUSTER_ARRIVE, "__choir_cluster_arrive"), (CLUSTER_WAIT, "__choir_cluster_wait")] {
        for call in module.calls_in(entry.function, half) {
            Builder::before(call).call_named(spelled, module.void(), &[has_arrived]);
            call.erase();
        }
    }
    if let Some(block) = block {
        at_end(entry.function).call_named(
            "__choir_cluster_end",
            module.void(),
            &[block, has_arrived, setup.i32(blocks)],
        );
    }
}

/// Gives the block's state, which is ready after the calls `barrier`.
fn start_block(module: &Module<'_>, entry: EntryPoint, barrier: &[&str]) -> Value {
    let name = "choir_block_state";
    let variable = module.variable(name).unwrap_or_else(|| {
        let variable = module.add_variable(name, module.bytes(STATE_BYTES), SHARED).aligned(STATE_BYTES);
        variable.set_initializer(variable.content_type().undef());
        variable.set_linkage(Linkage::LLVMInternalLinkage);
        variable
    });
    let block = variable.constant_cast(module.pointer(0));
    // The locals stay in front, where inlining leaves them in the first block.
    let first = entry.function.entry_block().instructions().into_iter().find(|it| !it.is(Opcode::LLVMAlloca));
    let b = Builder::before(first.expect("a block has a terminator"));
    b.call_named("__choir_block_start", b.void(), &[block, volume(&b, entry, "block_dim")]);
    barrier.iter().for_each(|name| _ = b.call_named(name, b.void(), &[]));
    block
}

/// The address of the last parameter, whose length and the fault record follow.
fn barrier_word(module: &Module<'_>, entry: EntryPoint) -> Value {
    let params = entry.function.params();
    let index = params.len() - 3;
    // The optimiser has seen no use of it.
    entry.function.remove_attributes_at(Position::Param(index), &["readnone", "readonly", "captures"]);
    Builder::before(entry.function.entry_block().start()).pointer_cast(params[index], module.pointer(0))
}

fn volume(b: &Builder, entry: EntryPoint, index: &str) -> Value {
    (0..3).map(|axis| entry.shape.read(b, index, axis)).fold(b.i32(1), |volume, size| b.mul(volume, size))
}

/// Sends every return through one block, and builds there.
fn at_end(function: Value) -> Builder {
    let returns = function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMRet));
    let end = function.append_block();
    for old in returns {
        Builder::before(old).jump(end);
        old.erase();
    }
    Builder::at_end(end).ret(None);
    Builder::before(end.terminator())
}
