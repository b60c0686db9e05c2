//! A kernel's entries: functions that take the machine-level arguments and run the body.

use super::indices::LaunchShape;
use crate::ir::{Attribute, Builder, Module, Position, Predicate, Type, Value};
use crate::symbols::BODY;
use crate::{Unit, names};
use choir_abi::{Condition, FastEntry, Geometry, ParamKind, Slot, SlotKind, Slots, partition};

/// An entry that is yet to be made.
pub(crate) struct EntryPlan {
    pub symbol: String,
    pub shape: LaunchShape,
    /// How it shares out the elements of an `Out`: see [`partition`].
    pub partition: u32,
    pub chunk: u32,
    /// Whether the last axis of every tensor has a stride of 1.
    pub has_dense_rows: bool,
}

impl EntryPlan {
    /// The entry for any grid.
    pub fn general(unit: &Unit, symbol: String, partition: u32) -> Self {
        let shape = LaunchShape { block: unit.block, grid_axes: 3, is_default_grid: false };
        Self { symbol, shape, partition, chunk: 1, has_dense_rows: false }
    }

    /// Its sibling for the default grid of an output of this kind.
    pub fn fast(&self, output: ParamKind, block: [u32; 3], partition: u32, chunk: u32) -> Self {
        let shape = LaunchShape { block: Some(block), grid_axes: output.grid_axes(), is_default_grid: true };
        Self { symbol: names::after(&self.symbol, "fast"), shape, partition, chunk, has_dense_rows: true }
    }

    /// Its sibling for the same grids, which gains only by what is known of the arguments.
    pub fn fast_on_any_grid(&self) -> Self {
        Self { symbol: names::after(&self.symbol, "fast"), has_dense_rows: true, ..*self }
    }

    pub fn as_fast(&self) -> FastEntry {
        let default_block = self.shape.block.filter(|_| self.shape.is_default_grid);
        FastEntry {
            entry: self.symbol.clone(),
            chunk: self.chunk,
            default_block,
            condition: Condition::default(),
            needs_device_memory: false,
        }
    }
}

/// The kind of the kernel's outputs and the block of their default grid, if all are of one kind that can gain by it.
pub(crate) fn default_grid(unit: &Unit, takes_runs: bool) -> Option<(ParamKind, [u32; 3])> {
    let mut outs = unit.params.iter().map(|param| param.kind).filter(|kind| kind.is_out());
    let kind = outs.next().filter(|&first| first != ParamKind::OutRows && outs.all(|kind| kind == first))?;
    Some((kind, unit.block.unwrap_or(Geometry::default_block(Some(kind), takes_runs, 1024).map(|size| size as u32))))
}

/// The function that runs one thread of an entry.
#[derive(Clone, Copy)]
pub(crate) struct EntryPoint {
    pub function: Value,
    pub shape: LaunchShape,
    /// The parameter that points to the launch's `Fault`.
    pub fault: Value,
}

/// How a target passes arguments.
pub(crate) struct Passing {
    /// The address space of buffers.
    pub global: u32,
    /// That of a value which is passed as bytes, and the attribute that gives their type.
    pub bytes_space: u32,
    pub bytes_attribute: Option<&'static str>,
}

/// Whether a slot is passed as a number, and not as the address of its bytes.
pub(crate) fn is_scalar(slot: &Slot) -> bool {
    slot.size == slot.align && slot.size <= 8
}

/// Adds the function that runs one thread. Its parameters are the slots, and then `extra`.
pub(crate) fn add(
    module: &Module<'_>,
    unit: &Unit,
    entry: &EntryPlan,
    passing: &Passing,
    extra: &[Type],
) -> EntryPoint {
    let slots = Slots::of(&unit.params).slots;
    let types = slots.iter().map(|slot| match slot.kind {
        SlotKind::Address => module.pointer(passing.global),
        _ if is_scalar(slot) => module.int(slot.size as u32 * 8),
        _ => module.pointer(passing.bytes_space),
    });
    let types: Vec<Type> = types.chain(extra.iter().copied()).collect();
    let function = module.add_function(&entry.symbol, module.void().function(&types));
    function.add_flags(Position::Function, &["convergent", "nounwind"]);
    for (index, slot) in slots.iter().enumerate() {
        let attributes = describe(module, unit, entry, passing, slot);
        attributes.into_iter().for_each(|attribute| function.add_attribute(Position::Param(index), attribute));
    }

    let b = Builder::at_end(function.append_block());
    let (params, generic) = (function.params(), module.pointer(0));
    let local = |bytes: u64, align: u64| b.pointer_cast(b.alloca(module.bytes(bytes)).aligned(align), generic);
    let arguments = local(8 * unit.params.len() as u64, 8);
    let mut shortest_out = b.i64(i64::MAX);
    for (index, param) in unit.params.iter().enumerate() {
        let own: Vec<(&Slot, Value)> =
            slots.iter().zip(params.iter().copied()).filter(|(slot, _)| slot.param == Some(index)).collect();
        let place = match own[..] {
            [(slot, bytes)] if slot.kind == SlotKind::Bytes && !is_scalar(slot) => b.pointer_cast(bytes, generic),
            _ => {
                let place =
                    local(8 * own.len() as u64, if param.kind == ParamKind::Value { param.align.max(8) } else { 8 });
                for (word, &(slot, mut value)) in own.iter().enumerate() {
                    if slot.kind == SlotKind::Address && value.ty() != generic {
                        value = b.pointer_cast(value, generic);
                        b.assume(b.compare(Predicate::LLVMIntNE, value, generic.zero()));
                    }
                    let is_last_stride =
                        slot.kind == SlotKind::Length && param.kind.rank().is_some_and(|rank| word == 2 * rank);
                    if is_last_stride && entry.has_dense_rows {
                        value = b.i64(1);
                    }
                    b.store(value, b.offset(place, 8 * word as u64));
                }
                place
            }
        };
        b.store(place, b.offset(arguments, 8 * index as u64));
        if param.kind == ParamKind::Out {
            shortest_out = b.intrinsic("llvm.umin", &[shortest_out.ty()], &[shortest_out, own[1].1]);
        }
    }
    let run = |partition: u32| {
        b.call_named(BODY, module.void(), &[arguments, b.i32(partition), b.i64(entry.chunk.into())]);
        b.ret(None);
    };
    if entry.chunk > 1 {
        let [whole, last] = [(); 2].map(|()| function.append_block());
        let blocks = b.add_exact(b.widen(entry.shape.read(&b, "block_idx", 0)), b.i64(1));
        let end = b.mul(blocks, b.i64((entry.shape.most_threads() * entry.chunk).into()));
        b.branch(b.compare(Predicate::LLVMIntULE, end, shortest_out), whole, last);
        b.move_to(whole);
        run(partition::WHOLE_CHUNK);
        b.move_to(last);
    }
    run(entry.partition);
    EntryPoint { function, shape: entry.shape, fault: params[slots.len() - 1] }
}

/// What rustc leaves out when it does not optimise.
fn describe(
    module: &Module<'_>,
    unit: &Unit,
    entry: &EntryPlan,
    passing: &Passing,
    slot: &Slot,
) -> Vec<Attribute<'static>> {
    use Attribute::{Flag, Number, Range, Typed};
    let Some(param) = slot.param.map(|param| &unit.params[param]) else {
        return vec![Number("align", align_of::<choir_abi::Fault>() as u64)];
    };
    match slot.kind {
        SlotKind::Address => {
            let align = param.align.max(if entry.chunk > 1 { 16 } else { 1 });
            let mut all = vec![Number("align", align), Flag("nonnull"), Flag("noundef")];
            // Never `Scatter`: the optimiser would then forward its stores across barriers. Nor a memref, which
            // another may overlap.
            if param.kind.is_out() || matches!(param.kind, ParamKind::Slice | ParamKind::Ref | ParamKind::Tensor { .. })
            {
                all.push(Flag("noalias"));
                all.extend((!param.kind.writes()).then_some(Flag("readonly")));
            }
            all
        }
        SlotKind::Length => {
            let end = match param.kind {
                ParamKind::Slice | ParamKind::Out | ParamKind::Scatter if param.size > 0 => 1 << 48,
                ParamKind::Shared if param.size > 0 => 1 << 24,
                _ => return vec![Flag("noundef")],
            };
            vec![Flag("noundef"), Range { bits: 64, start: 0, end }]
        }
        SlotKind::Bytes if is_scalar(slot) => Vec::new(),
        SlotKind::Bytes => {
            let mut all = vec![Number("align", slot.align as u64), Flag("noalias"), Flag("readonly")];
            all.extend(passing.bytes_attribute.map(|name| Typed(name, module.bytes(slot.size as u64))));
            all
        }
    }
}

/// Leaves only the entries visible, and has the body inlined into them.
pub(super) fn internalise(module: &Module<'_>, entries: &[EntryPoint]) {
    module.internalise(|name| entries.iter().any(|entry| entry.function.name() == name));
    module.function(BODY).inspect(|body| body.add_flags(Position::Function, &["alwaysinline"]));
}
