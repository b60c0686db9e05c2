//! Turns one thread's code into one block's, for the CPU.
//!
//! The code is cut at every barrier and warp operation into regions, and each region runs in a loop over the threads,
//! which LLVM can vectorise. If the threads provably stay together, a region ends by choosing the next for all of
//! them. Otherwise each thread notes where it waits, and the support library's scheduler chooses. A panic ends the
//! whole block.
//!
//! All of a scheduled block's state lies in its scratch space. So when only paused threads can run, the function
//! returns, and the runtime can run other blocks before it calls again. It does so too at a barrier across blocks.

mod carried;
mod exchange;
mod meeting;
mod own_order;
mod region;
mod turn;

pub(crate) use turn::TurnRef;

use super::block_function::{self, LINEAR_ID, THREAD_ID, linear_id};
use super::check::hook;
use super::joined_blocks;
use crate::Result;
use crate::analysis::{Flow, Uniformity};
use crate::ir::{Attribute, Block, Builder, Module, Opcode, Position, Predicate, Value};
use crate::optimise::entry::{self, EntryPoint};
use crate::optimise::indices::LaunchShape;
use crate::optimise::{Lowering, record_panics, shared_memory};
use crate::symbols::{
    CPU_BARRIER as BARRIER, CPU_MEET as MEET, CPU_PAUSE as PAUSE, CPU_STRIDE, CPU_WARP_SYNC as WARP_SYNC, LINE, RECORD,
};
use carried::Carried;
use choir_abi::check::Header;
use choir_abi::{CpuTurn, Slot, SlotKind, Slots};
use exchange::WarpTables;
use meeting::Meetings;
use region::ThreadLoop;
use std::mem::offset_of;

/// The kinds of stop, in the order in which the scheduler has them numbered.
const STOPS: [&str; 4] = [WARP_SYNC, BARRIER, MEET, PAUSE];
pub(super) const SCHEDULE: &str = "__choir_cpu_schedule";
/// The same for warps of 64.
const SCHEDULE_WIDE: &str = "__choir_cpu_schedule_wide";
/// On a block's function: see [`can_pause`].
const PAUSES: &str = "choir-pauses";
/// The states that the scheduler knows, beside the numbers of the stops.
const FINISHED: u32 = 0;
const CHOSEN: u32 = 1 << 31;
/// What the scheduler gives before each round of the paused threads.
const ALL_PAUSED: u32 = CHOSEN;

/// The parameters of a block's function, beyond the kernel's own.
struct BlockParams {
    shape: LaunchShape,
    fault: Value,
    block_idx: [Value; 3],
    block_dim: [Value; 3],
    scratch: Value,
    /// The kernel's arguments that lie on the caller's stack.
    by_address: Vec<(Value, Slot)>,
    warp_size: u32,
    /// Whether the scratch space starts with the checker's [`Header`].
    is_checked: bool,
}

/// Hands out the worker's scratch space.
struct ScratchMap {
    base: Value,
    used: u64,
    /// The most threads in a block, in whole warps.
    threads: u64,
    warp_size: u32,
}

impl ScratchMap {
    fn take(&mut self, builder: &Builder, bytes: u64, align: u64) -> Value {
        let start = self.used.next_multiple_of(align.clamp(64, 128));
        self.used = start + bytes + if align > 128 { align } else { 0 };
        let address = builder.offset(self.base, start);
        if align <= 128 {
            return address;
        }
        let past = builder.element(builder.int_type(8), address, builder.i64(align as i64 - 1));
        builder.intrinsic("llvm.ptrmask", &[past.ty(), builder.int_type(64)], &[past, builder.i64(-(align as i64))])
    }

    /// An array with an element for each thread.
    fn for_each_thread(&mut self, builder: &Builder, bytes: u64, align: u64) -> Value {
        // One line more, so that the arrays do not all fall in the same sets of the cache.
        self.take(builder, bytes * self.threads + 64, align)
    }
}

/// A place where threads wait.
struct SyncPoint {
    call: Value,
    /// The block that follows the call.
    resume: Block,
    site: Value,
}

/// Whether a block's function may return before the block has finished.
pub(super) fn can_pause(function: Value) -> bool {
    function.has_text_attribute(Position::Function, PAUSES)
}

pub(super) fn run(module: &Module<'_>, Lowering { unit, entries, emitted, .. }: &mut Lowering) -> Result<()> {
    let (warp_size, is_checked) = (unit.warp_size(emitted.target), unit.check.is_some());
    for &entry @ EntryPoint { function, shape, fault } in &*entries {
        let [block_idx, block_dim, _] = block_function::block_values(module, entry);
        let scratch = block_function::scratch(function);
        let slots = function.params().into_iter().zip(Slots::of(&unit.params).slots);
        let by_address = slots.filter(|(_, slot)| slot.kind == SlotKind::Bytes && !entry::is_scalar(slot)).collect();
        // What was inferred of one thread's code does not hold for the block's.
        function.remove_attributes(&["convergent", "memory", "willreturn", "nosync", "nofree"]);
        for param in [fault, scratch].into_iter().filter_map(|param| function.position_of(param)) {
            function.remove_attributes_at(param, &["readnone", "readonly", "writeonly", "captures"]);
        }
        let params = BlockParams { shape, fault, block_idx, block_dim, scratch, by_address, warp_size, is_checked };
        emitted.scratch = emitted.scratch.max(form(module, function, &params)?);
    }
    entries.iter().for_each(|entry| place_dynamic_shared(module, entry.function, emitted.scratch, is_checked));
    Ok(())
}

/// Returns the bytes of scratch space that the function needs before its dynamic shared memory.
fn form(module: &Module<'_>, function: Value, params: &BlockParams) -> Result<u64> {
    module.remove_lifetimes();
    let failing = || module.calls_in(function, RECORD).into_iter().map(Value::block);
    failing().for_each(|block| block.return_instead(None));
    module.run("function(unreachableblockelim)", None)?;

    let stops = cut_at_stops(module, function);
    let failing: Vec<Block> = failing().collect();
    let uniformity = Uniformity::of(function, &Flow::of(function));
    let pauses = !module.calls_in(function, PAUSE).is_empty();
    let meet = || stops.iter().all(|stop| uniformity.runs_together(stop.call.block()));
    let together = stops.is_empty() || !pauses && !uniformity.some_leave_early() && meet();

    let (first, entry) = (function.entry_block(), function.append_block());
    entry.move_before(first);
    let jump = Builder::at_end(entry).jump(first);
    let setup = Builder::before(jump);
    let joined_width = joined_blocks::joined_width(&setup, function, params.block_dim[0]);
    let width = joined_width.unwrap_or(params.block_dim[0]);
    let threads = setup.mul(width, setup.mul(params.block_dim[1], params.block_dim[2]));
    if joined_width.is_none() {
        setup.assume(setup.compare(Predicate::LLVMIntULE, threads, setup.i32(1024)));
    }
    let most_threads = u64::from(params.shape.most_threads()).next_multiple_of(params.warp_size.into());
    let used = if params.is_checked { size_of::<Header>() as u64 } else { 0 };
    let mut scratch = ScratchMap { base: params.scratch, used, threads: most_threads, warp_size: params.warp_size };
    let starts: Vec<Block> = [first].into_iter().chain(stops.iter().map(|stop| stop.resume)).collect();
    own_order::mark(module, function, &starts);
    if [PAUSE, MEET, CPU_STRIDE].iter().any(|name| !module.calls_in(function, name).is_empty()) {
        function.add_attribute(Position::Function, Attribute::Text(PAUSES, ""));
        outlast_call(&setup, params, &mut scratch);
    }
    for call in module.calls_in(function, CPU_STRIDE) {
        call.replace(TurnRef::at(&setup, params.scratch).get(offset_of!(CpuTurn, cluster_stride), call.ty()));
    }
    let has_locals = place_locals(module, function, &setup, (!stops.is_empty()).then_some(&mut scratch));
    let exchange = WarpTables::lower(module, function, &setup, &mut scratch, threads, &stops, together);
    let states = (!together).then(|| scratch.for_each_thread(&setup, 4, 4));
    let next = setup.alloca(module.int(32));

    let flow = Flow::of(function);
    let mut carried = Carried::find(function, &flow, &starts, together);
    carried.allocate(module, &setup, &mut scratch);
    let gate = |index: usize| states.filter(|_| index > 0).map(|states| (states, CHOSEN | index as u32));
    let loops: Vec<ThreadLoop> =
        (0..starts.len()).map(|index| ThreadLoop::new(function, params, width, threads, gate(index))).collect();
    let regions: Vec<Vec<Block>> = starts.iter().map(|&start| region::blocks(&flow, start, &starts)).collect();
    loops.iter().enumerate().for_each(|(index, each)| carried.restore(index, each, &regions[index]));
    carried.demote();

    let done = function.append_block();
    Builder::at_end(done).ret(None);
    let meetings = Meetings::add(module, &setup, &mut scratch, &carried, &stops, &loops);
    let scheduler = states.map(|states| {
        schedule(module, params, &stops, &meetings.ways_in, done, [states, exchange.masks, exchange.arrived, threads])
    });
    for (index, each) in loops.iter().enumerate() {
        if index > 0 && stops[index - 1].call.callee_name() == WARP_SYNC {
            exchange.deliver(&Builder::before(each.before.terminator()), threads);
        }
        if index > 0 && stops[index - 1].call.callee_name() == BARRIER && params.is_checked {
            hook(&Builder::before(each.before.terminator()), "barrier", module.void(), &[params.scratch]);
        }
        let blocks = &regions[index];
        let mut outcomes = Vec::new();
        each.fill(blocks, !has_locals, |original, builder| {
            let stop = stops.iter().position(|stop| stop.call.block() == original).map(|at| at + 1);
            if stop.is_none() && (!original.terminator().is(Opcode::LLVMRet) || failing.contains(&original)) {
                return false;
            }
            stop.inspect(|&stop| carried.save(stop, builder, each, blocks));
            let outcome = stop.map_or(FINISHED, |stop| stop as u32);
            builder.store(
                builder.i32(outcome),
                states.map_or(next, |states| builder.element(module.int(32), states, each.linear)),
            );
            outcomes.push(outcome);
            true
        });
        let after = Builder::at_end(each.after);
        outcomes.sort_unstable();
        outcomes.dedup();
        let start_of = |outcome: u32| if outcome == FINISHED { done } else { meetings.ways_in[outcome as usize] };
        match (scheduler, &outcomes[..]) {
            (Some(scheduler), _) => _ = after.jump(scheduler),
            (None, &[only]) => _ = after.jump(start_of(only)),
            (None, _) => {
                let switch = after.switch(after.load(module.int(32), next), done);
                outcomes.iter().for_each(|&outcome| switch.add_case(after.i32(outcome), start_of(outcome)));
            }
        }
    }
    entry.redirect(first, loops[0].before);
    place_shared(module, &setup, &mut scratch);
    drop(setup);
    if let Some(onwards) = meetings.resumption(scheduler.filter(|_| pauses)) {
        add_resumption(entry, params.scratch, onwards);
    }
    module.run("function(unreachableblockelim)", None)?;
    STOPS.into_iter().flat_map(|name| module.calls_in(function, name)).for_each(Value::erase);
    Ok(scratch.used.next_multiple_of(128))
}

/// Keeps room for the [`TurnRef`], and copies the arguments that a paused thread may hold the address of.
fn outlast_call(setup: &Builder, params: &BlockParams, scratch: &mut ScratchMap) {
    scratch.take(setup, size_of::<usize>() as u64, 8);
    for &(param, Slot { size, align, .. }) in &params.by_address {
        let copy = scratch.take(setup, size as u64, align as u64);
        param.replace_uses(copy);
        setup.copy_bytes(copy, param, setup.i64(size as i64), 1);
    }
}

/// Sends a block that has paused before from the end of `entry` straight `onwards`.
fn add_resumption(entry: Block, scratch: Value, onwards: Block) {
    let jump = entry.terminator();
    let b = Builder::before(jump);
    let start = entry.successors()[0];
    let resumes = TurnRef::at(&b, scratch).is_raised(offset_of!(CpuTurn, resumes));
    b.branch(resumes, onwards, start);
    jump.erase();
}

/// Ends a block after each synchronising call. The stops are numbered from 1: by kind, and then in order.
fn cut_at_stops(module: &Module<'_>, function: Value) -> Vec<SyncPoint> {
    let flow = Flow::of(function);
    let mut site = module.int(32).constant(-1);
    let mut calls = Vec::new();
    for instruction in flow.order.iter().flat_map(|block| block.instructions()) {
        match &*instruction.callee_name() {
            LINE => {
                site = Some(instruction.operand(0)).filter(|site| site.is_constant()).unwrap_or(site);
                instruction.erase();
            }
            BARRIER | WARP_SYNC | MEET | PAUSE => calls.push((instruction, site)),
            _ => {}
        }
    }
    for next in calls.iter().filter_map(|(call, _)| call.next()).collect::<Vec<_>>() {
        next.block().split_off_head(next);
    }
    calls.sort_by_key(|(call, _)| STOPS.iter().position(|&kind| call.callee_name() == kind));
    calls.into_iter().map(|(call, site)| SyncPoint { call, resume: call.block().successors()[0], site }).collect()
}

/// Gives each thread its own copy of the local arrays if they must outlast a region. Else all threads use one, in
/// turn; the result says whether any such remain.
fn place_locals(module: &Module<'_>, function: Value, setup: &Builder, mut scratch: Option<&mut ScratchMap>) -> bool {
    let locals: Vec<Value> = function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMAlloca)).collect();
    for &local in &locals {
        let align = u64::from(local.alignment());
        let count = local.operand(0).as_int().unwrap_or(1) as u64;
        let bytes = (module.size_of(local.allocated_type()) * count).next_multiple_of(align);
        local.replace(match scratch.as_deref_mut() {
            Some(scratch) => {
                let (all, here) = (scratch.for_each_thread(setup, bytes, align), Builder::before(local));
                here.element(module.bytes(bytes), all, linear_id(&here))
            }
            None => setup.alloca(module.bytes(bytes)).aligned(align),
        });
    }
    scratch.is_none() && !locals.is_empty()
}

fn move_shared(setup: &Builder, variable: Value, address: Value) {
    shared_memory::replace_by_instruction(setup, variable, setup.pointer_cast(address, variable.ty()));
}

fn place_shared(module: &Module<'_>, setup: &Builder, scratch: &mut ScratchMap) {
    for variable in shared_memory::variables(module, true) {
        let (bytes, align) = (module.size_of(variable.content_type()), shared_memory::alignment(module, variable));
        move_shared(setup, variable, scratch.take(setup, bytes, align));
    }
}

/// Puts the shared memory that is sized at launch at `offset`, past what any entry needs of the scratch space. The
/// checker has its own place for it.
fn place_dynamic_shared(module: &Module<'_>, function: Value, offset: u64, is_checked: bool) {
    let setup = Builder::before(function.entry_block().terminator());
    for variable in shared_memory::variables(module, false) {
        let scratch = block_function::scratch(function);
        let provided = || setup.load(scratch.ty(), setup.offset(scratch, offset_of!(Header, shared) as u64));
        move_shared(&setup, variable, if is_checked { provided() } else { setup.offset(scratch, offset) });
    }
}

/// The block that asks the scheduler for the next region.
fn schedule(
    module: &Module<'_>,
    params: &BlockParams,
    stops: &[SyncPoint],
    regions: &[Block],
    done: Block,
    tables: [Value; 4],
) -> Block {
    let [ask, stuck] = [(); 2].map(|()| done.function().append_block());
    let b = Builder::at_end(ask);
    let first_barrier = 1 + stops.iter().filter(|stop| stop.call.callee_name() == WARP_SYNC).count();
    let first_pause = stops.iter().position(|stop| stop.call.callee_name() == PAUSE).map_or(0, |at| at + 1);
    let arguments = [&tables[..], &[first_barrier, first_pause].map(|first| b.i32(first as u32))].concat();
    let choice =
        b.call_named(if params.warp_size == 64 { SCHEDULE_WIDE } else { SCHEDULE }, module.int(32), &arguments);
    let switch = b.switch(choice, stuck);
    switch.add_case(b.i32(FINISHED), done);
    (1..regions.len()).for_each(|index| switch.add_case(b.i32(index as u32), regions[index]));

    if first_pause != 0 {
        b.move_to(done.function().append_block());
        switch.add_case(b.i32(ALL_PAUSED), b.block());
        TurnRef::at(&b, params.scratch).raise(offset_of!(CpuTurn, has_paused), b.bool(true));
        b.ret(None);
    }

    b.move_to(stuck);
    if params.is_checked {
        let [states, ..] = tables;
        hook(&b, "deadlock", module.void(), &[params.scratch, states, site_table(module, stops)]);
    }
    let site = (1..).zip(stops).fold(b.i32(u32::MAX), |other, (number, stop): (u32, _)| {
        b.select(b.compare(Predicate::LLVMIntEQ, choice, b.i32(!number)), stop.site, other)
    });
    record_panics::record(&b, module, params.fault, site, [params.block_idx, [b.i32(0); 3]], &[b.i64(0); 4]);
    b.ret(None);
    ask
}

/// A constant with the site of each stop.
fn site_table(module: &Module<'_>, stops: &[SyncPoint]) -> Value {
    let bytes = Vec::from_iter(stops.iter().flat_map(|stop| (stop.site.as_int().unwrap_or(0) as u32).to_le_bytes()));
    let content = module.packed_constant(&bytes, &[]);
    let table = module.add_variable("stops", content.ty(), 0).aligned(4);
    table.set_initializer(content);
    table.set_read_only();
    table.set_linkage(crate::ir::Linkage::LLVMPrivateLinkage);
    table
}
