//! MLIR's types as the host passes them.

use crate::ir::{DYNAMIC, Op, TypeExt, TypeLike, Value, ValueLike};
use choir_abi::mlir::{Element, Layout, Scalar, Type};
use choir_compiler::Result;
use melior::ir::ShapedTypeLike;
use melior::ir::r#type::{FunctionType, IntegerType, MemRefType};

/// The highest rank whose descriptor a parameter can carry.
const MAX_RANK: usize = 64;

/// How many of a function's arguments are parameters. A `gpu.func`'s attributions follow them.
pub(crate) fn parameter_count(function: Op<'_>) -> usize {
    let r#type = function.type_attribute("function_type").and_then(|r#type| FunctionType::try_from(r#type).ok());
    r#type.map_or_else(|| function.arguments().len(), |r#type| r#type.input_count())
}

/// The type of `value`, which is parameter `index` of `function`.
pub(crate) fn of(function: Op<'_>, index: usize, value: Value<'_>, writes: bool) -> Result<Type> {
    let text = value.r#type().to_string();
    let Some((element, layout)) = parts(value.r#type()) else {
        let help = if value.r#type().is_tensor() {
            "a kernel, or a function with operations of the `gpu` dialect, must take memrefs"
        } else {
            "a kernel takes integers of 1, 8, 16, 32 or 64 bits, floats, `index`, 1-D vectors, complex numbers, \
             pointers, and ranked, strided memrefs of those"
        };
        let name = function.symbol().unwrap_or_default();
        return Err(function.error(format!("parameter {index} of `{name}` cannot have the type `{text}`"), help));
    };
    Ok(Type { text, element, writes: writes && layout.is_some(), layout })
}

pub(crate) fn parts(r#type: melior::ir::Type<'_>) -> Option<(Element, Option<Layout>)> {
    match MemRefType::try_from(r#type) {
        Ok(memref) => Some((element(memref.element())?, Some(layout(memref)?))),
        Err(_) => Some((element(r#type)?, None)),
    }
}

fn fixed(number: i64) -> Option<i64> {
    (number != DYNAMIC).then_some(number)
}

fn layout(memref: MemRefType<'_>) -> Option<Layout> {
    let sizes = melior::ir::Type::from(memref).sizes();
    let (mut strides, mut offset) = (vec![0; sizes.len()], 0);
    // SAFETY: the type is a memref, and there is room for a stride for each dimension. melior drops the result.
    let strided =
        unsafe { mlir_sys::mlirMemRefTypeGetStridesAndOffset(memref.to_raw(), strides.as_mut_ptr(), &mut offset) };
    let strides = (!memref.affine_map().is_identity()).then(|| strides.into_iter().map(fixed).collect());
    (strided.value != 0 && sizes.len() <= MAX_RANK).then_some(Layout { offset: fixed(offset), sizes, strides })
}

fn element(r#type: melior::ir::Type<'_>) -> Option<Element> {
    if r#type.is_complex() {
        scalar(r#type.inner()?).map(Element::Complex)
    } else if r#type.is_vector() {
        // LLVM packs a vector of booleans into bits.
        let lane = scalar(r#type.element()).filter(|lane| *lane != Scalar::Bool)?;
        let [Some(lanes)] = r#type.sizes()[..] else { return None };
        Some(Element::Vector(lane, u32::try_from(lanes).ok()?.checked_next_power_of_two()?))
    } else {
        scalar(r#type).map(Element::Scalar)
    }
}

pub(crate) fn scalar(r#type: melior::ir::Type<'_>) -> Option<Scalar> {
    if let Ok(integer) = IntegerType::try_from(r#type) {
        return match integer.width() {
            1 => Some(Scalar::Bool),
            bits @ (8 | 16 | 32 | 64) if integer.is_unsigned() => Some(Scalar::Unsigned(bits as u8 / 8)),
            bits @ (8 | 16 | 32 | 64) => Some(Scalar::Signed(bits as u8 / 8)),
            _ => None,
        };
    }
    Some(match r#type {
        _ if r#type.is_index() => Scalar::Index,
        _ if r#type.is_f16() => Scalar::F16,
        _ if r#type.is_bf16() => Scalar::Bf16,
        _ if r#type.is_f32() => Scalar::F32,
        _ if r#type.is_f64() => Scalar::F64,
        _ if r#type.is_float() && r#type.bits() == 8 => Scalar::Unsigned(1),
        _ if r#type.is("!llvm.ptr") || r#type.is("!llvm.ptr<1>") || r#type.is_tensor_map() => Scalar::Pointer,
        _ => return None,
    })
}
