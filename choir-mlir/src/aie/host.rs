//! Transfers to and from the host's buffers, which are a runtime sequence's arguments.

use super::descriptor::{Descriptor, ZEROS};
use super::layout::Layout;
use super::model::{Channel, Model};
use super::operands::filled_list;
use super::read::{At, element_bytes, shape};
use crate::ir::{DYNAMIC, New, Op, TypeLike, Value, ValueLike, constant};
use choir_compiler::Result;

/// The `func` of an `aiex.npu.update_from_scratchpad` that scales the parameter.
const MULTIPLY: i64 = 0;

/// A place in one of the sequence's arguments.
#[derive(Clone, Copy)]
pub struct HostAddress {
    pub argument: usize,
    pub bytes: i64,
}

impl HostAddress {
    /// Where `memref` starts, seen through any slices and casts.
    pub fn of<'c>(memref: Value<'c>, user: Op<'c>) -> Result<Self> {
        let (mut memref, mut views) = (memref, Vec::new());
        while let Some(view) = Op::defining(memref).filter(|op| is_view(*op)) {
            views.push(view);
            memref = view.input(0);
        }
        let arguments = user.inside("aie.runtime_sequence").map(Op::arguments).unwrap_or_default();
        // Only buffers reach the firmware.
        let argument =
            arguments.iter().filter(|argument| argument.r#type().is_shaped()).position(|argument| *argument == memref);
        let argument =
            argument.ok_or_else(|| user.fault("needs an argument of its runtime sequence, or a slice of one"))?;
        let mut bytes = 0_i64;
        for view in views.into_iter().rev() {
            let width = element_bytes(view.input(0)).at(view)?;
            bytes = bytes.saturating_add(first_element(view, bytes / width)?.saturating_mul(width));
        }
        Ok(Self { argument, bytes })
    }

    /// Has the firmware put this address, `further` bytes on, into a shim's descriptor.
    pub fn patch<'c>(self, further: i64, descriptor_register: u32, source: Op<'c>) -> Result<New<'c>> {
        let bytes = self.bytes.saturating_add(further);
        let fits = bytes % 4 == 0 && u32::try_from(bytes).is_ok();
        source.require(fits, || format!("starts at byte {bytes}, which must be a multiple of 4 from 0 up to 4 GiB"))?;
        let patch = New::like(source, "aiex.npu.address_patch").u32("addr", descriptor_register + 4);
        Ok(patch.i32("arg_idx", self.argument as i64).i32("arg_plus", bytes as i32))
    }
}

/// Has the firmware move a shim's descriptor on by the scratchpad parameter that `transfer` names, if any, in elements.
pub fn move_by_parameter(transfer: Op<'_>, descriptor_register: u32) -> Result<Option<New<'_>>> {
    if transfer.has("offset_parameter") {
        return Err(transfer.fault_with("has an `offset_parameter`", "run `aie-lower-scratchpad-parameters` first"));
    }
    let Some(index) = transfer.attribute("offset_state_table_idx") else { return Ok(None) };
    let width = element_bytes(transfer.input(0)).at(transfer)?;
    let update = New::like(transfer, "aiex.npu.update_from_scratchpad").set("state_table_idx", index);
    Ok(Some(update.i32("func", MULTIPLY).u32("func_arg", width as u32).u32("address", descriptor_register + 4)))
}

pub fn is_view(op: Op<'_>) -> bool {
    matches!(op.name(), "aiex.arg_slice" | "memref.subview" | "memref.view" | "memref.cast" | "memref.reinterpret_cast")
}

/// How many elements a view skips. Its operand starts `start` elements into the argument.
fn first_element(view: Op<'_>, start: i64) -> Result<i64> {
    match view.name() {
        "aiex.arg_slice" => Ok(view.int("offset")),
        // Its operand is a row of bytes.
        "memref.view" => constant(view.input(1)).ok_or_else(|| view.fault("needs an offset that is a constant")),
        "memref.subview" => {
            let [offsets, sizes, steps] = fixed_lists(view)?;
            let strides = strides(view.input(0)).ok_or_else(|| view.fault("needs a memref with fixed strides"))?;
            // A DMA counts elements from the start, so it would not skip the gaps.
            let mut run = 1_i64;
            for index in (0..sizes.len()).rev().filter(|index| sizes[*index] != 1) {
                view.require(strides[index].saturating_mul(steps[index]) == run, || "must leave no gaps".into())?;
                run = run.saturating_mul(sizes[index]);
            }
            Ok(dot(&offsets, &strides))
        }
        // Designs write offset 0 to drop a subview's layout, and mean the same elements.
        "memref.reinterpret_cast" => match fixed_lists(view)?[0][..] {
            [0] => Ok(0),
            [offset] => Ok(offset.saturating_sub(start)),
            _ => Err(view.fault("needs one offset")),
        },
        _ => Ok(0),
    }
}

fn dot(left: &[i64], right: &[i64]) -> i64 {
    left.iter().zip(right).map(|(left, right)| left.saturating_mul(*right)).fold(0, i64::saturating_add)
}

fn strides(memref: Value<'_>) -> Option<Vec<i64>> {
    let (mut strides, mut offset) = (shape(memref.r#type())?.1?, 0);
    // SAFETY: the type is a ranked memref, and there is room for a stride in each dimension.
    let found = unsafe {
        mlir_sys::mlirMemRefTypeGetStridesAndOffset(memref.r#type().to_raw(), strides.as_mut_ptr(), &raw mut offset)
    };
    (found.value != 0 && !strides.contains(&DYNAMIC)).then_some(strides)
}

/// The offsets, sizes and strides of an operation that gives each as a number or as a constant operand.
fn fixed_lists(op: Op<'_>) -> Result<[Vec<i64>; 3]> {
    let segments = op.segments();
    let list = |segment: usize, name: &str| {
        filled_list(op, name, &segments[segment]).ok_or_else(|| op.fault(format!("needs {name} that are constants")))
    };
    Ok([list(1, "offsets")?, list(2, "sizes")?, list(3, "strides")?])
}

/// An `aiex.npu.dma_memcpy_nd`.
pub struct HostCopy<'c> {
    op: Op<'c>,
    pub layout: Layout,
    /// Where it starts in its memref, in bytes.
    pub offset: i64,
}

impl<'c> HostCopy<'c> {
    pub fn read(op: Op<'c>) -> Result<Self> {
        op.require_settled()?;
        let ([offsets, sizes, strides], width) = (fixed_lists(op)?, element_bytes(op.input(0)).at(op)?);
        op.require(offsets.iter().all(|offset| *offset >= 0), || "has a negative offset".into())?;
        let dimensions: Vec<_> = sizes.iter().zip(&strides).map(|(size, stride)| [*size, *stride]).collect();
        Ok(Self {
            op,
            layout: Layout::new(&dimensions, &[], width),
            offset: dot(&offsets, &strides).saturating_mul(width),
        })
    }

    /// Its descriptor, but for the address.
    pub fn descriptor(&self, model: Model, channel: Channel) -> Result<Descriptor> {
        let (op, layout, mut descriptor) = (self.op, &self.layout, Descriptor::new(model, channel.tile));
        let unstrided = layout.dimension(1).stride == 0 && layout.dimension(2).stride == 0;
        let plain = layout.is_one_run() && (unstrided || layout.wrap(0) > descriptor.limit("d0_size"));
        layout.fill_for_sequence(&mut descriptor, !plain).at(op)?;
        descriptor.set("buffer_length", layout.elements(3).saturating_mul(layout.element_bytes) / 4);
        descriptor.set_packet(op.packet("packet"));
        descriptor.burst = op.int("burst_length");
        ZEROS.iter().flatten().for_each(|field| descriptor.set(field, op.int(field)));
        Ok(descriptor)
    }
}
