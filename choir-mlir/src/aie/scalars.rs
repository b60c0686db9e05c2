//! The numbers that a launch gives a sequence: its scalar arguments, and the words of its scratchpad.

use crate::gpu::types;
use crate::ir::{Builder, Op, Type as MlirType, TypeLike, ValueLike, replace_uses};
use choir_abi::MAX_PARAMS;
use choir_abi::aie::ScalarUse;
use choir_abi::mlir::{Element, Scalar, Type};
use choir_compiler::{Error, Result};

/// The firmware clears the low bits of what it writes, so a word for a core travels above them.
const CORE_SHIFT: u32 = 2;
const CORE_KIND: i64 = 0;

/// What a launch of a sequence takes.
pub struct Signature {
    pub params: Vec<Type>,
    /// One for each parameter that is no memref.
    pub scalars: Vec<ScalarUse>,
    /// Why it cannot be launched, if it has scalars and no values for them.
    pub refusal: Option<Error>,
}

impl Signature {
    /// An instruction stream is a straight line, so it is made for particular values. They take the place of the
    /// sequence's scalar arguments. With too few, the sequence is left empty.
    pub fn bind(sequence: Op<'_>, values: &[i64]) -> Result<Self> {
        let mut this = Self { params: params(sequence)?, scalars: Vec::new(), refusal: None };
        let scalars: Vec<usize> = (0..this.params.len()).filter(|index| this.params[*index].layout.is_none()).collect();
        if let Some(index) = scalars.get(values.len()) {
            let help = "give each scalar as a number, with `--arg` of `choir run` or `choir compile`; or call this \
                        sequence from another, with `aiex.run` and constants";
            let message = format!("needs the value of argument {index} when it is compiled");
            this.refusal = Some(sequence.fault_with(message, help));
            sequence.children().into_iter().rev().for_each(Op::erase);
        }
        for (&index, &value) in scalars.iter().zip(values) {
            let (argument, param) = (sequence.arguments()[index], &this.params[index]);
            let bits = if param.element == Element::Scalar(Scalar::Bool) { 1 } else { 8 * param.element.size() };
            let fits = (-(1 << (bits - 1))..1 << bits).contains(&i128::from(value));
            sequence.require(fits, || format!("takes {} as argument {index}, which cannot be {value}", param.text))?;
            this.scalars.push(ScalarUse::Fixed(value as u64 & u64::MAX >> (64 - bits)));
            if let Some(first) = sequence.first_child() {
                let signed = value << (64 - bits) >> (64 - bits);
                replace_uses(argument, Builder::located(first, sequence.location()).int(argument.r#type(), signed));
            }
        }
        for index in scalars.into_iter().rev() {
            // SAFETY: the block is alive, and the argument has no uses left.
            unsafe { mlir_sys::mlirBlockEraseArgument(sequence.blocks()[0].to_raw(), index as u32) }
        }
        Ok(this)
    }

    /// Adds a parameter for each word that the lowered sequence fetches: the module's parameter of that number, or
    /// else a plain `i32`.
    pub fn add_scratchpad<'c>(&mut self, root: Op<'c>, sequence: Op<'c>) -> Result<()> {
        let fetches = sequence.find("aiex.npu.create_scratchpad");
        let declared = root.find("aiex.scratchpad_parameter");
        for word in 0..fetches.iter().map(|fetch| fetch.int("size") / 4).max().unwrap_or(0) {
            let parameter = declared.iter().find(|op| op.number("state_table_idx") == Some(word));
            let ty = parameter.and_then(|op| op.type_attribute("type")).unwrap_or_else(|| sequence.parse_type("i32"));
            let refusal = || parameter.unwrap_or(&sequence).fault(format!("has the type {ty}, which no host can give"));
            self.params.push(number(ty).filter(|param| param.element.size() <= 4).ok_or_else(refusal)?);
            let is_for_core = parameter.is_some_and(|op| op.number("kind") == Some(CORE_KIND));
            self.scalars.push(ScalarUse::Scratchpad { shift: if is_for_core { CORE_SHIFT } else { 0 } });
        }
        let count = self.params.len();
        sequence.require(count <= MAX_PARAMS, || {
            format!("has {count} arguments and words of scratchpad, and the limit is {MAX_PARAMS}")
        })
    }
}

fn number(ty: MlirType<'_>) -> Option<Type> {
    let element = Element::Scalar(types::scalar(ty)?);
    Some(Type { text: ty.to_string(), element, writes: false, layout: None })
}

fn params(sequence: Op<'_>) -> Result<Vec<Type>> {
    let values = sequence.arguments();
    sequence.require(values.len() <= MAX_PARAMS, || {
        format!("has {} arguments, and the limit is {MAX_PARAMS}", values.len())
    })?;
    let mut params = Vec::new();
    for (index, value) in values.into_iter().enumerate() {
        let param = types::of(sequence, index, value, false)?;
        let dense = param.layout.as_ref().is_some_and(|layout| layout.strides.is_none() && layout.offset == Some(0));
        sequence.require(dense || value.r#type().is_integer() || value.r#type().is_index(), || {
            format!(
                "takes {} as argument {index}, but an NPU is given only integers, and memrefs with no layout",
                param.text
            )
        })?;
        params.push(param);
    }
    Ok(params)
}
