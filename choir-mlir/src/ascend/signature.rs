//! A kernel's parameters, and how the host passes them.

use super::syntax::{GLOBAL_PIPE, is_pointer, number, scalar, shaped};
use crate::ir::{Op, Symbols, TypeLike, Value, ValueLike, id, types, uses};
use choir_abi::MAX_PARAMS;
use choir_abi::ascend::Parameter;
use choir_abi::mlir::{Element, Interface, Launch, Layout, Operand, POINTER_PREFIX, Scalar, Shape, Step, Type};
use choir_compiler::Result;
use std::collections::HashSet;

/// What a parameter of `function` is. It takes no pointer as written.
pub(super) fn parameter(function: Op<'_>, index: usize, value: Value<'_>) -> Result<Parameter> {
    let text = types(&[value]);
    let is_pointer = is_pointer(value.r#type()) || value.r#type().is_mem_ref();
    let element = scalar(shaped(value).1).filter(|element| is_pointer && *element != Scalar::Bool);
    let pointer = element.map(|element| Parameter::Pointer { element, writes: false });
    pointer.or(number(value).map(Parameter::Value)).ok_or_else(|| {
        let message =
            format!("parameter {index} of `{}` cannot have the type `{text}`", function.symbol().unwrap_or_default());
        function.error(message, "a kernel takes integers, `index`, f16, bf16 and f32, and `!pto.ptr`s to those")
    })
}

/// It must see the pipes before they are lowered, so that a launch has the same types for both generations.
pub(super) fn of<'c>(symbols: &Symbols<'c>, function: Op<'c>) -> Result<(Vec<Parameter>, Interface)> {
    let values = function.arguments();
    if values.len() > MAX_PARAMS {
        return Err(function.error(format!("this has {} parameters, and the limit is {MAX_PARAMS}", values.len()), ""));
    }
    let describe = |(index, value): (usize, Value<'c>)| {
        Ok(match parameter(function, index, value)? {
            Parameter::Value(scalar) => {
                let r#type =
                    Type { text: types(&[value]), element: Element::Scalar(scalar), layout: None, writes: false };
                (Parameter::Value(scalar), r#type)
            }
            Parameter::Pointer { element, .. } => {
                let (text, writes) = (format!("{POINTER_PREFIX}{}>", shaped(value).1), is_written(symbols, value));
                let layout = Some(Layout { offset: Some(0), sizes: vec![None], strides: None });
                (
                    Parameter::Pointer { element, writes },
                    Type { text, element: Element::Scalar(element), layout, writes },
                )
            }
        })
    };
    let (params, types): (Vec<_>, Vec<_>) = values.into_iter().enumerate().map(describe).collect::<Result<_>>()?;
    let arguments = types.iter().cloned().enumerate().map(|(index, r#type)| (Operand::Param(index), r#type)).collect();
    let one = Some([0; 3]);
    let interface = Interface {
        name: function.symbol().unwrap_or_default(),
        params: types,
        steps: vec![Step::Constant(1)],
        launches: vec![Launch { arguments, shape: Shape { grid: one, block: one, shared_bytes: None } }],
        configurable: true,
        ..Interface::default()
    };
    Ok((params, interface))
}

fn is_written<'c>(symbols: &Symbols<'c>, pointer: Value<'c>) -> bool {
    let (mut pending, mut seen) = (vec![pointer], HashSet::new());
    while let Some(value) = pending.pop() {
        for (user, position) in if seen.insert(id(value)) { uses(value) } else { Vec::new() } {
            match user.name() {
                "pto.tstore" | "pto.aic_initialize_pipe" | "pto.aiv_initialize_pipe" | GLOBAL_PIPE => return true,
                "pto.load_scalar" => {}
                "func.call" => {
                    pending.extend(
                        symbols.target(user, "callee").and_then(|callee| callee.arguments().get(position).copied()),
                    );
                }
                _ => pending.extend(user.results()),
            }
        }
    }
    false
}
