//! Gives each marked access the cheapest test that suits its object, and tells the runtime what it must keep track of.

use super::hook;
use super::objects::{Objects, Origin, Roots};
use crate::Result;
use crate::analysis::kept;
use crate::backend::cpu::block_function;
use crate::check::marks::{Access, DECLARED, EVENT, HEADER, STOP, THREAD};
use crate::ir::{Builder, Module, Opcode, Predicate, Value};
use crate::optimise::{Lowering, shared_memory};
use crate::symbols::{BARRIER, CPU_BARRIER, CPU_MEET, SYNC_WARP};
use choir_abi::ParamKind;
use choir_abi::check::{Checked, Synchronisation, Usage, event, kind};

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

    let quiet_shift = usages[unit.params.len()..].iter().map(|usage| usage.shift).min().unwrap_or(0);
    let mut roots = Roots::default();
    for (&(mark, access), origins) in marks.iter().zip(&origins) {
        let b = Builder::before(mark);
        let only_kind = access.label.as_int().map(|label| kind::of(label as u64));
        let value = || {
            let value = b.freeze(access.value);
            [value, b.lshr(value, value.ty().constant(64))].map(|half| b.resize(half, b.int_type(64), false))
        };
        let may_go_on = match origins[..] {
            [] | [Origin::Private] => b.bool(true),
            [Origin::Object(number)] => {
                let object = b.i32(number as u32);
                match unit.params.get(number).map(|param| param.kind) {
                    None if only_kind == Some(kind::READ) => {
                        let shifts = [usages[number].shift, quiet_shift].map(|shift| b.i32(shift.into()));
                        test(&b, "shared_read", access, object, &shifts)
                    }
                    None | Some(ParamKind::Scatter | ParamKind::MemRef { .. }) => {
                        test(&b, "access", access, object, &value())
                    }
                    Some(own) if own.is_out() || only_kind == Some(kind::READ) => {
                        test(&b, "bounds", access, object, &[])
                    }
                    Some(_) => test(&b, "access", access, object, &value()),
                }
            }
            _ => test(&b, "anywhere", access, roots.of(&b, access.address), &value()),
        };
        mark.replace(may_go_on);
    }

    let synchronisation = synchronisation(module);
    for mark in module.calls(EVENT) {
        let [site, header, thread, event, number] = mark.arguments()[..] else { continue };
        hook(&Builder::before(mark), "event", module.void(), &[header, thread, event, site, number]);
        mark.erase();
    }
    module.calls(HEADER).into_iter().for_each(|call| call.replace(block_function::scratch(entry.function)));
    module.calls(THREAD).into_iter().for_each(|call| call.replace(block_function::linear_id(&Builder::before(call))));
    let (shared, shared_alignment) = (objects.shared.clone(), objects.shared_alignment);
    emitted.check = Some(Checked { usages, shared, shared_alignment, synchronisation, ..checked.clone() });
    objects.gather_shared(module);
    Ok(())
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

fn synchronisation(module: &Module<'_>) -> Synchronisation {
    let is_called = |name: &str| !module.calls(name).is_empty();
    let mut fences = module.calls(EVENT);
    fences.retain(|mark| mark.operand(3).as_int() == Some(event::FENCE.into()));
    let is_of_block = |mark: &Value| mark.operand(4).as_int().is_none_or(|bits| bits as u64 & event::SPANS_BLOCKS == 0);
    let is_partial = |sync: &Value| sync.operand(0).as_int() != Some(-1);
    Synchronisation {
        barriers: [BARRIER, CPU_BARRIER, CPU_MEET].into_iter().any(is_called),
        warp_operations: is_called(STOP),
        partial_syncs: module.calls(SYNC_WARP).iter().any(is_partial),
        fences: !fences.is_empty(),
        block_fences: fences.iter().any(is_of_block),
    }
}
