//! Makes the CPU's threads pause in the loops where they may be waiting, so that other threads and blocks can run.
//!
//! At a pause a thread also leaves a digest of what it has counted, read and written since its last. The runtime
//! tells by those whether the launch is getting anywhere: see [`CpuTurn`].

use super::block_function;
use super::thread_loops::TurnRef;
use crate::analysis::{AtomicKind, Flow, Loop, Waits, causes, exits};
use crate::ir::{Block, Builder, Module, Opcode, Predicate, Value};
use crate::optimise::entry::EntryPoint;
use crate::symbols::{self, CLOCK, CPU_PAUSE, SPIN, WAIT_LINE};
use choir_abi::CpuTurn;
use std::mem::offset_of;

/// Most loops that only look like waits, such as the probes of a hash table, end before their first pause.
const ROUNDS_BETWEEN_PAUSES: i64 = 32;
/// A loop that moves more values than this is at work, and a digest of them would slow it.
const MOST_IN_DIGEST: usize = 32;
/// The number of `gpu::Scope::System`.
const SYSTEM_SCOPE: i64 = 2;

/// Pauses the waits of a block's `function`, and takes its hints away.
pub(crate) fn insert(module: &Module<'_>, EntryPoint { function, shape, .. }: EntryPoint) {
    let mut hints = function.instructions();
    hints.retain(|it| [SPIN, CPU_PAUSE, WAIT_LINE].contains(&&*it.callee_name()));
    let waits = Waits::of(module);
    let flow = Flow::of(function);
    let loops = flow.loops();
    let waiting: Vec<&Loop> = loops.iter().filter(|it| waits.is_wait(&flow, it)).collect();
    let is_outermost = |this: &Loop| waiting.iter().filter(|other| other.contains(this.header)).count() == 1;

    let mut pauses = Vec::new();
    for outer in waiting.iter().filter(|it| is_outermost(it)) {
        let nest: Vec<&Loop> = loops.iter().filter(|it| outer.contains(it.header)).collect();
        let watch = Watch::start(&flow, outer, telling_values(&waits, &flow, &nest));
        let inside = waiting.iter().filter(|it| outer.contains(it.header));
        pauses.extend(inside.map(|it| (it.header, watch, site(&flow, it))));
    }
    for (header, watch, site) in pauses {
        let b = Builder::at_end(function.append_block());
        let rounds = watch.divert_when_due(header, b.block());
        let turn = TurnRef::at(&b, block_function::scratch(function));
        watch.report(&b, &turn, rounds);
        turn.set(offset_of!(CpuTurn, site), b.i32(site));
        for axis in 0..3 {
            turn.set(offset_of!(CpuTurn, thread) + axis * size_of::<u32>(), shape.read(&b, "thread_idx", axis));
        }
        symbols::describe(b.call_named(CPU_PAUSE, module.void(), &[]).called());
        b.jump(header);
    }
    hints.into_iter().for_each(Value::erase);
}

/// What a thread keeps while it is in a wait, with all the loops inside that.
#[derive(Clone, Copy)]
struct Watch {
    /// Variables of 64 bits.
    rounds: Value,
    digest: Value,
    /// Whether the digest cannot tell all that the thread does.
    is_at_work: bool,
    looks_outside: bool,
}

impl Watch {
    fn start(flow: &Flow, outer: &Loop, telling: Option<Vec<Value>>) -> Self {
        let setup = Builder::before(outer.header.function().entry_block().start());
        let long = setup.int_type(64);
        let [rounds, digest] = [(); 2].map(|()| setup.alloca(long));
        for before in flow.predecessors(outer.header).into_iter().filter(|&block| !outer.contains(block)) {
            let b = Builder::before(before.terminator());
            b.store(long.zero(), rounds);
            b.store(long.zero(), digest);
        }
        for &instruction in telling.iter().flatten() {
            let after = instruction.next().filter(|_| !instruction.is_phi());
            let b = Builder::before(after.unwrap_or_else(|| instruction.block().start()));
            let value = told_by(instruction);
            let value = if value.ty().is_struct() { b.field(value, 0) } else { value };
            let bits = match value.ty().float_bits() {
                Some(bits) => b.bitcast(value, b.int_type(bits)),
                None if value.ty().address_space().is_some() => b.pointer_cast(value, long),
                None => value,
            };
            b.store(mix(&b, b.load(long, digest), b.freeze(b.widen(bits))), digest);
        }
        let polls_system = |it: Value| {
            it.is_call()
                && AtomicKind::of(it).is_some()
                && it.arguments().last().and_then(|it| it.as_int()) == Some(SYSTEM_SCOPE)
        };
        Self { rounds, digest, is_at_work: telling.is_none(), looks_outside: outer.instructions().any(polls_system) }
    }

    /// Counts the rounds of the loop at `header`, and goes by way of `pause` when one is due. Gives the count.
    fn divert_when_due(self, header: Block, pause: Block) -> Value {
        let head = header.split_off_head(header.start());
        head.terminator().erase();
        let b = Builder::at_end(head);
        let rounds = b.add(b.load(b.int_type(64), self.rounds), b.i64(1));
        b.store(rounds, self.rounds);
        let is_due = b.compare(Predicate::LLVMIntEQ, b.and(rounds, b.i64(ROUNDS_BETWEEN_PAUSES - 1)), b.i64(0));
        b.branch(b.intrinsic("llvm.expect", &[is_due.ty()], &[is_due, b.bool(false)]), pause, header);
        rounds
    }

    fn report(self, b: &Builder, turn: &TurnRef<'_>, rounds: Value) {
        let long = b.int_type(64);
        let digest = offset_of!(CpuTurn, digest);
        turn.set(digest, mix(b, turn.get(digest, long), b.load(long, self.digest)));
        // Not zero, so that the block's digest also tells how many threads have paused.
        b.store(b.i64(1), self.digest);
        let is_first = b.compare(Predicate::LLVMIntEQ, rounds, b.i64(ROUNDS_BETWEEN_PAUSES));
        turn.raise(offset_of!(CpuTurn, has_worked), b.or(is_first, b.bool(self.is_at_work)));
        turn.raise(offset_of!(CpuTurn, looks_outside), b.bool(self.looks_outside));
    }
}

/// A polynomial hash, whose factor is 2^64 over the golden ratio.
fn mix(b: &Builder, digest: Value, value: Value) -> Value {
    b.add(b.mul(digest, b.i64(0x9e37_79b9_7f4a_7c15_u64 as i64)), value)
}

/// The instructions whose values, if they all repeat, show that a thread in `nest` goes round in a circle. There are
/// none if it does work of which they would not tell. The outermost loop is the first.
fn telling_values(waits: &Waits, flow: &Flow, nest: &[&Loop]) -> Option<Vec<Value>> {
    let outer = nest[0];
    let is_watched = |this: &Loop| this.header == outer.header || this.instructions().any(|it| waits.polls(it));
    let (watched, others): (Vec<&Loop>, Vec<&Loop>) = nest.iter().partition(|it| is_watched(it));
    let writes = outer.instructions().filter(|&it| waits.writes(it));
    let effects: Vec<Value> = watched.iter().flat_map(|it| exits(it, |_| true)).chain(writes).collect();
    // A count of the rounds that nothing in the loop depends on would never repeat.
    let causes = causes(flow, outer, &effects);
    let mut telling: Vec<Value> = watched.iter().flat_map(|it| it.header.phis()).collect();
    telling.retain(|phi| causes.contains(phi));
    for instruction in outer.instructions() {
        let is_inside_other = others.iter().any(|other| other.defines(instruction));
        let is_access = AtomicKind::of(instruction).is_some()
            || matches!(instruction.opcode(), Some(Opcode::LLVMLoad | Opcode::LLVMStore));
        if waits.writes(instruction) && (is_inside_other || !is_access) {
            return None;
        }
        let brings_news = is_access || waits.polls(instruction) || instruction.callee_name() == CLOCK;
        let is_read = brings_news && !instruction.users().is_empty();
        if !is_inside_other && (is_read || instruction.is(Opcode::LLVMStore)) {
            telling.push(instruction);
        }
    }
    let fits = |&instruction: &Value| {
        let ty = told_by(instruction).ty();
        let is_number = ty.int_bits().or(ty.float_bits()).is_some_and(|bits| bits <= 64);
        is_number || ty.address_space().is_some() || instruction.is(Opcode::LLVMAtomicCmpXchg)
    };
    (telling.len() <= MOST_IN_DIGEST && telling.iter().all(fits)).then_some(telling)
}

fn told_by(instruction: Value) -> Value {
    if instruction.is(Opcode::LLVMStore) { instruction.operand(0) } else { instruction }
}

/// The site that is named in the loop, or else last before it. Zero is none.
fn site(flow: &Flow, this: &Loop) -> u32 {
    let before = flow.dominators(this.header).flat_map(|block| block.instructions().into_iter().rev());
    let line = this.instructions().chain(before).find(|it| it.callee_name() == WAIT_LINE);
    line.and_then(|line| line.operand(0).as_int()).unwrap_or(0) as u32
}
