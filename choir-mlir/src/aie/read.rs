//! Reads the operands, attributes and types of `aie` and `aiex` operations.

use super::build::packet_header;
use super::model::{Channel, Kind, MODELS, Model, Tile};
use super::operands::{Numbers, filled_list, number_operands, opaque_source, transfer_group};
use super::ports::{Bundle, Port};
use crate::ir::{
    Attribute, Block, DYNAMIC, Op, Type, TypeExt, TypeLike, Value, ValueLike, constant, number, symbol_path,
};
use choir_compiler::{Error, Note, Result, Severity};
use melior::ir::attribute::DenseElementsAttribute;
use melior::ir::{AttributeLike, BlockLike};
use mlir_sys::MlirAttribute;

unsafe extern "C" {
    /// Null past the end, and for an attribute that is none of the dialect's lists.
    fn choir_aie_element(list: MlirAttribute, index: usize) -> MlirAttribute;
    fn choir_aie_pair(attribute: MlirAttribute, pair: &mut [i64; 2]) -> bool;
    fn choir_aie_iteration(attribute: MlirAttribute, numbers: &mut [i64; 3]) -> bool;
}

/// Methods that take a position or a name assume that the dialect's syntax guarantees it.
impl<'c> Op<'c> {
    /// An integer attribute, or the constant that stands in its place.
    pub(super) fn number(self, name: &str) -> Option<i64> {
        if matches!(name, "offset" | "len") && self.is("aie.dma_bd") && !self.has(name) {
            let value = transfer_group(self, name).pop();
            return value.map_or_else(|| self.integer(&format!("static_{name}")), constant);
        }
        match Numbers::of(self).and_then(|numbers| Some((numbers, numbers.value(self, name)?))) {
            Some((Numbers { unsigned: true, .. }, value)) => constant(value).map(|word| (word as u32).into()),
            Some((_, value)) => constant(value),
            None => number(self.attribute(name)?),
        }
    }

    /// Whether each value that it takes for a number is a constant.
    pub(super) fn is_settled(self) -> bool {
        number_operands(self).into_iter().all(|value| constant(value).is_some())
    }

    pub(super) fn require_settled(self) -> Result<()> {
        if self.is_settled() {
            return Ok(());
        }
        let help = match (self.inside("aie.runtime_sequence"), opaque_source(number_operands(self))) {
            (None, _) => "a DMA program is fixed when the device is configured, so use an `arith.constant`".into(),
            (_, Some(source)) => format!(
                "it comes from `{}`; a sequence can compute with integer `arith`, `affine`, `scf.for`, `scf.if` and \
                 `scf.index_switch`",
                source.name()
            ),
            (_, None) => {
                "give the sequence's scalar arguments their values, and run `aie-unroll-runtime-sequence-loops`".into()
            }
        };
        Err(self.fault_with("takes a value that is not a constant", help))
    }

    /// The sizes and strides of an `aie.dma_bd` that is settled, outermost first.
    pub(super) fn dimensions(self) -> Vec<[i64; 2]> {
        if self.has("dimensions") {
            return self.pairs("dimensions");
        }
        let list = |name| filled_list(self, name, &transfer_group(self, name)).unwrap_or_default();
        list("sizes").into_iter().zip(list("strides")).map(Into::into).collect()
    }

    /// The size, the stride and the current count of an `aie.dma_bd`'s `iteration`.
    pub(super) fn iteration(self) -> Option<[i64; 3]> {
        let mut numbers = [0; 3];
        // SAFETY: the attribute is alive.
        unsafe { choir_aie_iteration(self.attribute("iteration")?.to_raw(), &mut numbers) }.then_some(numbers)
    }

    /// An integer that is 0 unless set.
    pub(super) fn int(self, name: &str) -> i64 {
        self.number(name).unwrap_or(0)
    }

    pub(super) fn flag(self, name: &str) -> bool {
        self.int(name) != 0
    }

    /// The name that a symbol reference starts with.
    pub(super) fn reference(self, name: &str) -> Option<String> {
        symbol_path(self.attribute(name)?).into_iter().next()
    }

    /// A list of dimensions or of paddings.
    pub(super) fn pairs(self, name: &str) -> Vec<[i64; 2]> {
        self.attribute(name).map(pairs).unwrap_or_default()
    }

    /// A packet header's type and id.
    pub(super) fn packet(self, name: &str) -> Option<[i64; 2]> {
        let is_header = |[kind, id]: &[i64; 2]| self.attribute(name) == Some(packet_header(self, [*kind, *id]));
        pair(self.attribute(name)?).filter(is_header)
    }

    pub(super) fn port(self, bundle: &str, channel: &str) -> Port {
        Bundle::numbered(self.int(bundle)).port(self.int(channel) as u32)
    }

    pub(super) fn source(self) -> Port {
        self.port("source_bundle", "source_channel")
    }

    pub(super) fn destination(self) -> Port {
        self.port("dest_bundle", "dest_channel")
    }

    /// The operation that gives an operand, which must be a `name`.
    pub(super) fn made_by(self, index: usize, name: &str) -> Result<Op<'c>> {
        let maker = Op::defining(self.input(index));
        maker.filter(|op| op.is(name)).ok_or_else(|| {
            let is_unplaced = maker.is_some_and(|op| op.is("aie.logical_tile"));
            let help = if is_unplaced { "run `aie-place-tiles` first" } else { "" };
            self.fault_with(format!("needs the result of an `{name}` as operand {index}"), help)
        })
    }

    pub(super) fn tile_at(self, index: usize) -> Result<Tile> {
        self.made_by(index, "aie.tile").map(coordinates)
    }

    /// The tile that it is on.
    pub(super) fn tile(self) -> Result<Tile> {
        self.tile_at(0)
    }

    /// The DMA channel of a task or of a shim allocation.
    pub(super) fn channel(self, model: Model) -> Result<Channel> {
        let [direction, number] = if self.is("aie.shim_dma_allocation") {
            ["channel_dir", "channel_index"]
        } else {
            ["direction", "channel"]
        };
        model.channel(self.tile()?, self.int(direction), self.int(number)).at(self)
    }

    pub(super) fn model(self) -> Model {
        let device = self.ancestors().find(|op| op.is("aie.device"));
        device.and_then(|device| MODELS.get((device.int("device") - 1) as usize).copied()).unwrap_or(MODELS[0])
    }

    pub(super) fn children_named(self, name: &str) -> Vec<Op<'c>> {
        self.children().into_iter().filter(|op| op.is(name)).collect()
    }

    /// An error in MLIR's form, which names the operation.
    pub(super) fn fault(self, message: impl std::fmt::Display) -> Error {
        self.fault_with(message, "")
    }

    pub(super) fn fault_with(self, message: impl std::fmt::Display, help: impl Into<String>) -> Error {
        self.error(format!("'{}' op {message}", self.name()), help)
    }

    pub(super) fn note(self, text: impl Into<String>) -> Note {
        Note { severity: Severity::Note, text: text.into(), frame: self.frames().pop() }
    }

    /// An error here that follows from another.
    pub(super) fn consequence(self, text: impl Into<String>) -> Note {
        Note { severity: Severity::Error, ..self.note(text) }
    }

    pub(super) fn require(self, holds: bool, otherwise: impl FnOnce() -> String) -> Result<()> {
        if holds { Ok(()) } else { Err(self.fault(otherwise())) }
    }

    /// Checks that an attribute, if set, is from 0 to `most`.
    pub(super) fn at_most(self, name: &str, most: i64) -> Result<()> {
        let value = self.int(name);
        self.require((0..=most).contains(&value), || format!("has `{name}` {value}, outside the [0:{most}] range"))
    }
}

/// Gives a place to a reason that has none.
pub trait At<T> {
    fn at(self, op: Op<'_>) -> Result<T>;
}

impl<T> At<T> for Result<T, String> {
    fn at(self, op: Op<'_>) -> Result<T> {
        self.map_err(|why| op.fault(why))
    }
}

/// Where an `aie.tile` is.
pub fn coordinates(tile: Op<'_>) -> Tile {
    Tile { column: tile.int("col") as u32, row: tile.int("row") as u32 }
}

/// The kind of an `aie.logical_tile`, and whether it has a DMA.
pub fn logical_kind(tile: Op<'_>) -> (Kind, bool) {
    [(Kind::Core, true), (Kind::Memory, true), (Kind::Shim, true), (Kind::Shim, false)][tile.int("tile_type") as usize]
}

/// The elements of one of the dialect's lists.
pub fn list(list: Attribute<'_>) -> impl Iterator<Item = Attribute<'_>> {
    // SAFETY: the list is alive, and its elements belong to the same context.
    (0..).map_while(move |index| unsafe { Attribute::from_option_raw(choir_aie_element(list.to_raw(), index)) })
}

/// The two numbers of a dimension, a padding or a packet header.
fn pair(attribute: Attribute<'_>) -> Option<[i64; 2]> {
    let mut pair = [0; 2];
    // SAFETY: the attribute is alive.
    unsafe { choir_aie_pair(attribute.to_raw(), &mut pair) }.then_some(pair)
}

pub fn pairs(attribute: Attribute<'_>) -> Vec<[i64; 2]> {
    list(attribute).filter_map(pair).collect()
}

/// A block's identity, as the key of a map.
pub fn block_id(block: Block<'_>) -> usize {
    block.to_raw().ptr as usize
}

/// A memref's or a vector's element type, and its sizes if it has a rank.
pub fn shape(shaped: Type<'_>) -> Option<(Type<'_>, Option<Vec<i64>>)> {
    let raw = shaped.to_raw();
    // SAFETY: the type is checked to be shaped, and ranked before its sizes are read.
    shaped.is_shaped().then(|| unsafe {
        let sizes =
            || (0..mlir_sys::mlirShapedTypeGetRank(raw) as isize).map(|at| mlir_sys::mlirShapedTypeGetDimSize(raw, at));
        let element = Type::from_raw(mlir_sys::mlirShapedTypeGetElementType(raw));
        (element, mlir_sys::mlirShapedTypeHasRank(raw).then(|| sizes().collect()))
    })
}

/// How many elements a shaped type has, if that is fixed.
pub fn elements(shaped: Type<'_>) -> Option<i64> {
    shape(shaped)?.1?.into_iter().try_fold(1, |count: i64, size| (size != DYNAMIC).then(|| count.saturating_mul(size)))
}

/// The name and the width of each block float.
pub const BLOCK_FLOATS: [(&str, i64); 2] = [("v8bfp16ebs8", 72), ("v16bfp16ebs16", 136)];

/// Its row of [`BLOCK_FLOATS`], if it is one.
pub fn block_float(ty: Type<'_>) -> Option<(&'static str, i64)> {
    BLOCK_FLOATS.into_iter().find(|(name, _)| ty.is(&format!("!aiex.bfp<\"{name}\">")))
}

pub fn bits(of: Type<'_>) -> Option<i64> {
    if of.is_integer() || of.is_float() {
        Some(of.bits().into())
    } else if of.is_index() {
        Some(32)
    } else if let Some((element, _)) = shape(of) {
        Some(bits(element)?.saturating_mul(elements(of)?))
    } else {
        block_float(of).map(|(_, bits)| bits)
    }
}

/// How many bytes each element of a memref takes.
pub fn element_bytes(memref: Value<'_>) -> Result<i64, String> {
    let bits = shape(memref.r#type()).and_then(|(element, _)| bits(element)).filter(|bits| *bits > 0 && bits % 8 == 0);
    bits.map(|bits| bits / 8)
        .ok_or_else(|| format!("needs elements of whole bytes, unlike those of {}", memref.r#type()))
}

/// The bytes of a `dense<...>` attribute, up to `limit`.
pub fn contents(attribute: Attribute<'_>, limit: usize) -> Result<Vec<u8>, String> {
    let unfit = || "needs `dense<...>` values that are integers or floats of whole bytes".to_owned();
    let dense = DenseElementsAttribute::try_from(attribute).map_err(|_| unfit())?;
    let element = shape(attribute.r#type()).map(|(element, _)| element);
    let width = element.filter(|element| element.is_integer() || element.is_float()).and_then(bits);
    let width = width.filter(|bits| *bits > 0 && bits % 8 == 0).ok_or_else(unfit)? as usize / 8;
    let length = dense.len().saturating_mul(width);
    if length > limit {
        return Err(format!("has {length} bytes of data, and the limit is {limit}"));
    } else if length == 0 {
        return Ok(Vec::new());
    }
    let (stored, copies) = if dense.is_splat() { (width, dense.len()) } else { (length, 1) };
    // SAFETY: MLIR stores such elements packed, and a splat as one element. The context owns the bytes.
    Ok(unsafe { std::slice::from_raw_parts(dense.raw_data().cast::<u8>(), stored) }.repeat(copies))
}

/// Bytes as words, with zeros to fill the last.
pub fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.chunks(4).map(|chunk| chunk.iter().rfold(0, |word, byte| word << 8 | u32::from(*byte))).collect()
}

pub fn is_used(value: Value<'_>) -> bool {
    // SAFETY: the value is alive.
    unsafe { !mlir_sys::mlirOpOperandIsNull(mlir_sys::mlirValueGetFirstUse(value.to_raw())) }
}

/// Checks what `call` passes to a sequence or to a chain of descriptors.
pub fn check_arguments<'c>(call: Op<'c>, values: &[Value<'c>], callee: Op<'c>) -> Result<()> {
    let (parameters, name) = (callee.arguments(), callee.symbol().unwrap_or_default());
    let refusal = || format!("passes {} arguments, but @{name} takes {}", values.len(), parameters.len());
    call.require(values.len() == parameters.len(), refusal)?;
    for (index, (value, parameter)) in values.iter().zip(parameters).enumerate() {
        let (given, taken) = (value.r#type(), parameter.r#type());
        call.require(given == taken, || format!("argument {index} type mismatch: @{name} takes {taken}, not {given}"))?;
    }
    Ok(())
}
