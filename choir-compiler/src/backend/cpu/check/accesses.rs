//! Gives each marked access the cheapest test that suits its object, and tells the runtime what it must keep track of.

use super::hook;
use super::objects::{Objects, Origin, Roots};
use crate::Result;
use crate::analysis::kept;
use crate::backend::cpu::block_function;
use crate::check::marks::{Access, DECLARED, EVENT, HEADER, STOP, THREAD};
use crate::ir::{Builder, Module, Opcode, Predicate, Value};
use crate::optimise::{Lowering, shared_memory};
use crate::symbols::{BARRIER, CPU_BARRIER, SYNC_WARP};
use choir_abi::check::{Checked, Synchronisation, Usage, event, kind, known};
use choir_abi::{Cooperation, Param, ParamKind};

/// Tests in place are quicker, but a kernel with more accesses than this would take too long to compile with them.
const MOST_IN_PLACE: usize = 200;
const MOST_CELLS_IN_PLACE: i64 = 8;

pub(in crate::backend::cpu) fn run(
    module: &Module<'_>,
    Lowering { unit, entries, emitted, .. }: &mut Lowering,
) -> Result<()> {
    let (Some(checked), Some(entry)) = (&unit.check, entries.first()) else { return Ok(()) };
    let others = kept::functions(module);
    let instructions = others.iter().chain([&entry.function]).flat_map(|function| function.instructions());
    let marks: Vec<(Value, Access)> = instructions.filter_map(|it| Some((it, Access::of(it)?))).collect();
    let mut objects = Objects::find(module, entry.function, others, &unit.params);
    emitted.static_shared = shared_memory::measure(module)?;
    name_arrays(module, &mut objects, unit.params.len());

    let origins = Vec::from_iter(marks.iter().map(|(_, access)| Vec::from_iter(objects.origins(access.address))));
    let mut usages = vec![Usage::NONE; unit.params.len() + objects.shared.len()];
    for ((_, access), origins) in marks.iter().zip(&origins) {
        let is_reached = |number| origins.contains(&Origin::Object(number)) || origins.contains(&Origin::Unknown);
        for (_, usage) in usages.iter_mut().enumerate().filter(|(number, _)| is_reached(*number)) {
            *usage = usage.and(usage_by(access));
        }
    }

    let last_site = marks.iter().filter_map(|(_, access)| access.site.as_int()).max().unwrap_or(1);
    let checked = Checked {
        usages,
        shared: objects.shared.clone(),
        shared_alignment: objects.shared_alignment,
        thread_shift: kind::BITS + last_site.max(1).ilog2() + 1,
        synchronisation: synchronisation(module, unit.cooperation),
        ..checked.clone()
    };
    let tests = Tests { params: &unit.params, checked: &checked, is_small: marks.len() <= MOST_IN_PLACE };
    let mut roots = Roots::default();
    for (&(mark, access), origins) in marks.iter().zip(&origins) {
        let b = Builder::before(mark);
        mark.replace(match origins[..] {
            [] | [Origin::Private] => b.bool(true),
            [Origin::Object(number)] => tests.of_object(mark, access, number),
            _ => test(&b, "anywhere", access, roots.of(&b, access.address), &value(&b, access)),
        });
    }

    for mark in module.calls(EVENT) {
        let [site, header, thread, event, number] = mark.arguments()[..] else { continue };
        hook(&Builder::before(mark), "event", module.void(), &[header, thread, event, site, number]);
        mark.erase();
    }
    module.calls(HEADER).into_iter().for_each(|call| call.replace(block_function::scratch(entry.function)));
    module.calls(THREAD).into_iter().for_each(|call| call.replace(block_function::linear_id(&Builder::before(call))));
    emitted.check = Some(checked);
    objects.gather_shared(module);
    Ok(())
}

struct Tests<'a> {
    params: &'a [Param],
    checked: &'a Checked,
    /// Whether the kernel can have its tests in place.
    is_small: bool,
}

impl Tests<'_> {
    /// Gives whether the thread may go on.
    fn of_object(&self, mark: Value, access: Access, number: usize) -> Value {
        let (b, usage) = (Builder::before(mark), self.checked.usages[number]);
        let (param, object) = (self.params.get(number).map(|param| param.kind), b.i32(number as u32));
        let is_read = access.label.as_int().is_some_and(|label| kind::of(label as u64) == kind::READ);
        let cannot_race = match param {
            None | Some(ParamKind::MemRef { .. }) => false,
            Some(ParamKind::Scatter) => !usage.kinds().any(kind::writes) && is_read,
            Some(other) => other.is_out() || is_read,
        };
        if cannot_race {
            return test(&b, "bounds", access, object, &[]);
        } else if param.is_some() || !is_read || !self.is_short(access, number) {
            return self.stamping(&b, access, number);
        }

        let is_quiet = test(&b, "is_quiet", access, object, &[b.i32(usage.shift.into()), b.i32(self.quiet_shift())]);
        let after = mark.block();
        let (before, otherwise) = (after.split_off_head(mark), after.function().append_block());
        before.terminator().erase();
        Builder::at_end(before).branch(is_quiet, after, otherwise);
        let may_go_on = b.phi(b.int_type(1));
        b.move_to(otherwise);
        may_go_on.add_incoming(b.bool(true), before);
        may_go_on.add_incoming(self.stamping(&b, access, number), otherwise);
        b.jump(after);
        may_go_on
    }

    fn stamping(&self, b: &Builder, access: Access, number: usize) -> Value {
        let (usage, ways) = (self.checked.usages[number], self.checked.synchronisation);
        let (param, object) = (self.params.get(number).map(|param| param.kind), b.i32(number as u32));
        let is_plain =
            access.label.as_int().is_some_and(|label| [kind::READ, kind::WRITE].contains(&kind::of(label as u64)));
        let is_open = matches!(param, None | Some(ParamKind::Scatter | ParamKind::MemRef { .. }));
        if !(self.is_small && is_plain && is_open && self.is_short(access, number)) {
            return test(b, "access", access, object, &value(b, access));
        }
        let facts = [
            (known::IS_SHARED, param.is_none()),
            (known::IS_WIDE, param.is_none() || !ways.is_none()),
            (known::TIMES_ARE_THE_BLOCKS, !ways.is_by_threads()),
            (known::IS_ALONE, matches!(param, None | Some(ParamKind::Scatter))),
            (known::IS_READ, usage.kinds().any(|own| own != kind::WRITE) || param.is_none()),
        ];
        let facts = facts.into_iter().filter_map(|(fact, holds)| holds.then_some(fact)).sum();
        let constants = [usage.shift.into(), self.quiet_shift(), self.checked.thread_shift, facts].map(|it| b.i32(it));
        test(b, "inline", access, object, &[&value(b, access)[..], &constants].concat())
    }

    fn is_short(&self, access: Access, number: usize) -> bool {
        access.bytes.as_int().is_some_and(|bytes| bytes >> self.checked.usages[number].shift <= MOST_CELLS_IN_PLACE)
    }

    fn quiet_shift(&self) -> u32 {
        self.checked.usages[self.params.len()..].iter().map(|usage| usage.shift.into()).min().unwrap_or(0)
    }
}

/// The low and the high half of what it writes.
fn value(b: &Builder, access: Access) -> [Value; 2] {
    let value = b.freeze(access.value);
    [value, b.lshr(value, value.ty().constant(64))].map(|half| b.resize(half, b.int_type(64), false))
}

/// `object` is a number, or a root.
fn test(b: &Builder, name: &str, access: Access, object: Value, further: &[Value]) -> Value {
    let label = b.or(access.label, b.shl(access.site, b.i32(kind::BITS)));
    let address = b.to_integer(access.address, b.int_type(64));
    let arguments = [&[access.header, access.thread, object, address, access.bytes, label], further].concat();
    let may_go_on = b.compare(Predicate::LLVMIntNE, hook(b, name, b.int_type(32), &arguments), b.i32(0));
    b.intrinsic("llvm.expect", &[may_go_on.ty()], &[may_go_on, b.bool(true)])
}

fn name_arrays(module: &Module<'_>, objects: &mut Objects, params: usize) {
    for mark in module.calls(DECLARED) {
        if let Some(&Origin::Object(number)) = objects.origins(mark.operand(1)).first() {
            objects.shared[number - params].site = mark.operand(0).as_int().unwrap_or(0) as u32;
        }
        mark.erase();
    }
}

fn usage_by(access: &Access) -> Usage {
    let multiple = access.align.as_int().unwrap_or(1) | access.bytes.as_int().unwrap_or(0);
    Usage { shift: multiple.trailing_zeros().min(Usage::NONE.shift.into()) as u8, kinds: kinds(access.label) }
}

fn kinds(label: Value) -> u8 {
    match label.as_int() {
        Some(label) => 1 << kind::of(label as u64),
        None if label.is(Opcode::LLVMSelect) => kinds(label.operand(1)) | kinds(label.operand(2)),
        // Only an atomic's scope can vary.
        None => u8::MAX << kind::ATOMIC_READ,
    }
}

fn synchronisation(module: &Module<'_>, cooperation: Cooperation) -> Synchronisation {
    let is_called = |name: &str| !module.calls(name).is_empty();
    let mut fences = module.calls(EVENT);
    fences.retain(|mark| mark.operand(3).as_int() == Some(event::FENCE.into()));
    let is_of_block = |mark: &Value| mark.operand(4).as_int().is_none_or(|bits| bits as u64 & event::SPANS_BLOCKS == 0);
    let is_partial = |sync: &Value| sync.operand(0).as_int() != Some(-1);
    Synchronisation {
        barriers: [BARRIER, CPU_BARRIER].into_iter().any(is_called),
        warp_operations: is_called(STOP),
        partial_syncs: module.calls(SYNC_WARP).iter().any(is_partial),
        meetings: cooperation != Cooperation::None,
        fences: !fences.is_empty(),
        block_fences: fences.iter().any(is_of_block),
    }
}
