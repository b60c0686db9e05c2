//! Reads the dialect's types and attributes.

use crate::ir::{DYNAMIC, Op, Symbols, Type, TypeExt, TypeLike, Value, ValueLike, text};
use choir_abi::ascend::{Core, Direction, Generation, Order, Space, Split, Tile};
use choir_abi::mlir::Scalar;
use choir_compiler::Result;
use melior::ir::AttributeLike;
use mlir_sys::{MlirAttribute, MlirStringRef, MlirType};
use std::collections::HashMap;

pub(super) const ARCH: &str = "pto.target_arch";
pub(super) const LOCAL_PIPE: &str = "pto.initialize_l2l_pipe";
pub(super) const GLOBAL_PIPE: &str = "pto.initialize_l2g2l_pipe";
/// On an initialiser, the name of the buffer in each direction. They outlive the buffers, for messages.
pub(super) const BUFFER_NAMES: [&str; 2] = ["pto.c2v_name", "pto.v2c_name"];

/// As in `dialects/pto.cpp`. The orders are numbered as in `pto.td`.
#[repr(C)]
struct RawTile {
    space: MlirStringRef,
    shape: [i64; 2],
    valid: [i64; 2],
    fractal: i64,
    pad: i64,
    compact: i64,
    order: u32,
    box_order: u32,
}

unsafe extern "C" {
    /// Empty for any other attribute.
    fn choir_pto_case(attribute: MlirAttribute) -> MlirStringRef;
    fn choir_pto_is_pointer(ty: MlirType) -> bool;
    /// None unless it is a view or a window.
    fn choir_pto_extents(ty: MlirType, rank: &mut usize) -> *const i64;
    fn choir_pto_tile(tile: MlirType) -> RawTile;
}

/// The case of one of the dialect's enumerations, or the word in a string or in an attribute that it does not define.
pub(super) fn case<'c>(op: Op<'c>, name: &str) -> Option<&'c str> {
    // SAFETY: the attribute is alive, and the word is a literal or belongs to its context.
    op.attribute(name).map(|attribute| unsafe { text(choir_pto_case(attribute.to_raw())) })
}

pub(super) fn generation(op: Op<'_>) -> Generation {
    let arch = op.ancestors().filter(|op| op.is("builtin.module")).find_map(|op| op.string(ARCH));
    if arch.is_some_and(|arch| arch.eq_ignore_ascii_case("a5")) { Generation::A5 } else { Generation::A3 }
}

pub(super) fn is_entry(function: Op<'_>) -> bool {
    function.has("pto.entry")
}

pub(super) fn kind(function: Op<'_>) -> Option<Core> {
    [Core::Cube, Core::Vector]
        .into_iter()
        .find(|core| function.attribute_is("pto.kernel_kind", &format!("#pto.kernel_kind<{}>", core.name())))
}

/// For each function's identity, the entries that call it or are it.
pub(super) fn callers(root: Op<'_>) -> HashMap<usize, Vec<Op<'_>>> {
    let symbols = Symbols::new(root);
    let mut callers: HashMap<usize, Vec<_>> = HashMap::new();
    for entry in root.find("func.func").into_iter().filter(|function| is_entry(*function)) {
        let callees = entry.find("func.call").into_iter().filter_map(|call| symbols.target(call, "callee"));
        callees.chain([entry]).for_each(|callee| callers.entry(callee.id()).or_default().push(entry));
    }
    callers
}

pub(super) fn function_of(op: Op<'_>) -> Result<Op<'_>> {
    let outside = || op.error(format!("`{}` is outside any function", op.name()), "");
    op.ancestors().find(|op| op.is("func.func")).ok_or_else(outside)
}

/// The kind of core that runs `op`.
pub(super) fn core_of(op: Op<'_>) -> Result<Core> {
    let help = "give the function `attributes {pto.kernel_kind = #pto.kernel_kind<vector>}`, or `<cube>`";
    kind(function_of(op)?)
        .ok_or_else(|| op.error(format!("nothing says which kind of core runs `{}`", op.name()), help))
}

pub(super) fn flag(op: Op<'_>, name: &str) -> Option<bool> {
    op.integer(name).map(|flag| flag != 0)
}

/// An attribute that the verifier has found present and not negative.
pub(super) fn count(op: Op<'_>, name: &str) -> u64 {
    op.integer(name).unwrap_or_default() as u64
}

pub(super) fn split(op: Op<'_>) -> Split {
    Split::ALL[count(op, "split") as usize]
}

pub(super) fn is_pipe(op: &Op<'_>) -> bool {
    [LOCAL_PIPE, GLOBAL_PIPE].contains(&op.name())
}

pub(super) fn mask(initialiser: Op<'_>) -> u8 {
    count(initialiser, "dir_mask") as u8
}

/// In each direction. The directions share 8 unless the initialiser says otherwise.
pub(super) fn slots(initialiser: Op<'_>) -> u64 {
    initialiser.integer("slot_num").map_or(8 / u64::from(mask(initialiser).count_ones()), i64::cast_unsigned)
}

/// On A5 the whole ring is local.
pub(super) fn local_slots(initialiser: Op<'_>) -> u64 {
    let given = initialiser.integer("local_slot_num").filter(|_| generation(initialiser) == Generation::A3);
    given.map_or(slots(initialiser), i64::cast_unsigned)
}

/// The size of a pipe's ring in the consumer's memory.
pub(super) fn ring_bytes(pipe: Op<'_>) -> u64 {
    local_slots(pipe) * count(pipe, "slot_size")
}

/// The consumer's address for each direction of a lowered pipe.
pub(super) fn addresses(pipe: Op<'_>) -> Vec<(Direction, Value<'_>)> {
    Direction::of_mask(mask(pipe)).zip(pipe.operands().into_iter().skip(usize::from(pipe.is(GLOBAL_PIPE)))).collect()
}

/// The memory called `name`, which the core that runs `op` must have.
pub(super) fn space(op: Op<'_>, name: &str) -> Result<Space> {
    let core = core_of(op)?;
    let own = || Space::ALL.into_iter().filter(|space| space.core() == core);
    own().find(|space| space.name() == name).ok_or_else(|| {
        let names: Vec<String> = own().map(|space| format!("`{}`", space.name())).collect();
        op.error(
            format!("a {} function cannot use the memory `{name}`", core.name()),
            format!("it has {}", names.join(", ")),
        )
    })
}

pub(super) fn scalar(ty: Type<'_>) -> Option<Scalar> {
    let is_known = ty.is_integer() || ty.is_index() || (ty.is_common_float() && !ty.is_f64());
    Some(ty).filter(|_| is_known).and_then(crate::gpu::types::scalar).filter(|it| *it != Scalar::Bool || ty.is("i1"))
}

/// The kind of number that `value` is, if it is one.
pub(super) fn number(value: Value<'_>) -> Option<Scalar> {
    scalar(value.r#type())
}

pub(super) fn is_pointer(ty: Type<'_>) -> bool {
    // SAFETY: the type is alive.
    unsafe { choir_pto_is_pointer(ty.to_raw()) }
}

/// The extents and the element of a view, a window, a pointer or a memref.
pub(super) fn shaped(value: Value<'_>) -> (Vec<Option<i64>>, Type<'_>) {
    let (ty, mut rank) = (value.r#type(), 0);
    if ty.is_mem_ref() {
        return (ty.sizes(), ty.element());
    }
    // SAFETY: the type is alive, and its context owns as many extents as it says.
    let extents = unsafe {
        let first = choir_pto_extents(ty.to_raw(), &mut rank);
        (0..rank).map(|axis| *first.add(axis)).map(|extent| (extent != DYNAMIC).then_some(extent)).collect()
    };
    (extents, ty.inner().unwrap_or(ty))
}

/// The type of a tile that `op` uses or gives.
pub(super) fn tile(op: Op<'_>, value: Value<'_>) -> Result<Tile> {
    let held = shaped(value).1;
    let Some(element) = scalar(held).filter(|element| *element != Scalar::Bool && element.size() <= 4) else {
        let help = "use f32, f16, bf16, or an integer of 8, 16 or 32 bits";
        return Err(op.error(format!("a tile cannot hold `{held}`"), help));
    };
    // SAFETY: the verifier has found the value to be a tile.
    let raw = unsafe { choir_pto_tile(value.r#type().to_raw()) };
    let order = |number: u32| [None, Some(Order::RowMajor), Some(Order::ColumnMajor)][number as usize];
    // SAFETY: the name of a memory is a literal.
    let space = space(op, unsafe { text(raw.space) })?;
    Ok(Tile {
        space,
        element,
        shape: raw.shape.map(i64::cast_unsigned),
        valid: raw.valid.map(|extent| extent.try_into().ok()),
        // The generation decides for `left`, so that one file serves both.
        order: match (space, generation(op)) {
            (Space::Left, Generation::A3) => Order::RowMajor,
            (Space::Left, Generation::A5) => Order::ColumnMajor,
            _ => order(raw.order).unwrap_or(Order::RowMajor),
        },
        box_order: order(raw.box_order),
        fractal: raw.fractal as u64,
        pad: raw.pad as u64,
        compact: raw.compact as u64,
    })
}
