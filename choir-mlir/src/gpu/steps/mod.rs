//! Translates a function's arithmetic on sizes into steps that the runtime can evaluate.

mod sizes;

use super::effects::is_load;
use crate::ir::{INTEGER_PREDICATES, Op, TypeExt, TypeLike, Value, ValueLike, id};
use choir_abi::mlir::{Binary, Float, Step};
use choir_compiler::Result;
use melior::ir::attribute::FloatAttribute;
use melior::ir::r#type::IntegerType;
use std::collections::{HashMap, HashSet};

/// With these, exporters scale the sizes of an image.
const ON_FLOATS: [(&str, Option<Float>); 10] = [
    ("arith.addf", Some(Float::Add)),
    ("arith.divf", Some(Float::Div)),
    ("arith.extf", None),
    ("arith.fptosi", Some(Float::ToInteger)),
    ("arith.mulf", Some(Float::Mul)),
    ("arith.sitofp", Some(Float::FromInteger)),
    ("arith.subf", Some(Float::Sub)),
    ("arith.truncf", None),
    ("math.ceil", Some(Float::Ceil)),
    ("math.floor", Some(Float::Floor)),
];

pub(crate) struct Steps<'c> {
    function: Op<'c>,
    pub steps: Vec<Step>,
    known: HashMap<usize, usize>,
    takes_floats: bool,
}

impl<'c> Steps<'c> {
    pub fn new(function: Op<'c>) -> Self {
        Self { function, steps: Vec::new(), known: HashMap::new(), takes_floats: false }
    }

    pub fn with_floats(self) -> Self {
        Self { takes_floats: true, ..self }
    }

    pub fn push(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }

    /// Makes `step` the one that gives `value`.
    pub fn bind(&mut self, value: Value<'c>, step: usize) {
        self.known.insert(id(value), step);
    }

    /// The step of each value so far.
    pub fn remembered(&self) -> HashMap<usize, usize> {
        self.known.clone()
    }

    /// Forgets the values that have got their steps since.
    pub fn return_to(&mut self, remembered: HashMap<usize, usize>) {
        self.known = remembered;
    }

    /// Which parameter `value` is.
    pub fn param(&self, value: Value<'c>) -> Option<usize> {
        self.function.arguments().iter().position(|param| *param == value)
    }

    /// The step that gives `value`.
    pub fn of(&mut self, value: Value<'c>) -> Result<usize> {
        if let Some(step) = self.known.get(&id(value)) {
            return Ok(*step);
        }
        let step = match (Op::defining(value), self.param(value)) {
            (Some(op), _) => self.compute(op)?,
            (None, Some(param)) => self.push(Step::Value(param)),
            (None, None) => return Err(self.function.error("a launch depends on control flow on the host", "")),
        };
        let step = self.extend(step, value, Binary::ShrS);
        self.known.insert(id(value), step);
        Ok(step)
    }

    /// Keeps the bits that the type of `value` has, and fills the rest as `shift` does.
    fn extend(&mut self, step: usize, value: Value<'c>, shift: Binary) -> usize {
        let bits = IntegerType::try_from(value.r#type()).map_or(64, |integer| integer.width());
        if bits >= 64 {
            return step;
        }
        let spare = self.push(Step::Constant(i64::from(64 - bits)));
        let high = self.push(Step::Binary(Binary::Shl, step, spare));
        self.push(Step::Binary(shift, high, spare))
    }

    fn unsigned(&mut self, value: Value<'c>) -> Result<usize> {
        let step = self.of(value)?;
        Ok(self.extend(step, value, Binary::ShrU))
    }

    fn binary(&mut self, operation: Binary, left: Value<'c>, right: Value<'c>) -> Result<usize> {
        let unsigned = matches!(operation, Binary::DivU | Binary::RemU | Binary::ShrU);
        let read = if unsigned { Self::unsigned } else { Self::of };
        let step = Step::Binary(operation, read(self, left)?, read(self, right)?);
        Ok(self.push(step))
    }

    fn select(&mut self, condition: usize, then: Value<'c>, otherwise: Value<'c>) -> Result<usize> {
        let step = Step::Select { condition, then: self.of(then)?, otherwise: self.of(otherwise)? };
        Ok(self.push(step))
    }

    /// One of [`ON_FLOATS`]. In `f64` and then rounded, each gives what it would in `f32`.
    fn compute_with_floats(&mut self, op: Op<'c>) -> Result<usize> {
        let mut operands = Vec::new();
        for operand in op.operands() {
            let step = self.of(operand)?;
            operands.push(self.convert_if(operand.r#type().is_f32(), Float::FromF32, step));
        }
        let (left, right) = (operands[0], operands[operands.len() - 1]);
        let operation = ON_FLOATS.into_iter().find(|(name, _)| op.is(name)).and_then(|(_, operation)| operation);
        let result = operation.map_or(left, |operation| self.push(Step::Float(operation, left, right)));
        Ok(self.convert_if(op.output().r#type().is_f32(), Float::ToF32, result))
    }

    fn convert_if(&mut self, is_needed: bool, conversion: Float, step: usize) -> usize {
        if is_needed { self.push(Step::Float(conversion, step, step)) } else { step }
    }

    fn compute(&mut self, op: Op<'c>) -> Result<usize> {
        if self.takes_floats && is_simple_float(op) {
            return self.compute_with_floats(op);
        }
        if is_load(op) {
            let help =
                "sizes must follow from the arguments' sizes; pad the result to a fixed size, and return a count";
            return Err(op.error("a size or a check before a launch depends on this element", help));
        }
        let unknown = || {
            let help = "there a function can only do simple arithmetic on its arguments and their sizes";
            op.error(format!("`{}` cannot be evaluated on the host before a launch", op.name()), help)
        };
        let operands = op.operands();
        if operands.iter().chain(&op.results()).any(|it| it.r#type().is_integer() && !fits_a_step(*it)) {
            return Err(unknown());
        }
        let name = op.name().strip_prefix("arith.").unwrap_or(op.name());
        match (name, &operands[..]) {
            ("constant", _) => Ok(self.push(Step::Constant(constant(op).ok_or_else(unknown)?))),
            ("memref.dim", &[memref, dim]) => {
                let dim = Op::defining(dim).and_then(constant).map(|dim| dim as usize);
                let dim = dim.filter(|dim| *dim < memref.r#type().sizes().len());
                self.size(memref, dim.ok_or_else(unknown)?)?.ok_or_else(unknown)
            }
            ("index_cast" | "extsi" | "trunci", &[value]) => self.of(value),
            ("index_castui" | "extui", &[value]) => self.unsigned(value),
            ("select", &[condition, then, otherwise]) => {
                let condition = self.of(condition)?;
                self.select(condition, then, otherwise)
            }
            ("minsi" | "minui" | "maxsi" | "maxui", &[a, b]) => {
                let less = self.binary(if name.ends_with("si") { Binary::LtS } else { Binary::LtU }, a, b)?;
                if name.starts_with("min") { self.select(less, a, b) } else { self.select(less, b, a) }
            }
            ("cmpi", &[a, b]) => {
                self.compare(INTEGER_PREDICATES[op.integer("predicate").unwrap_or_default() as usize], a, b)
            }
            (_, &[a, b]) => self.binary(binary_named(name).ok_or_else(unknown)?, a, b),
            _ => Err(unknown()),
        }
    }

    fn compare(&mut self, predicate: &str, a: Value<'c>, b: Value<'c>) -> Result<usize> {
        let less = if predicate.starts_with('s') { Binary::LtS } else { Binary::LtU };
        let result = match predicate {
            "eq" | "ne" => self.binary(Binary::Eq, a, b)?,
            "slt" | "ult" | "sge" | "uge" => self.binary(less, a, b)?,
            _ => self.binary(less, b, a)?,
        };
        let is_negated = matches!(predicate, "ne" | "sle" | "ule" | "sge" | "uge");
        let negated = self.push(Step::Constant(is_negated.into()));
        Ok(self.push(Step::Binary(Binary::Xor, result, negated)))
    }
}

/// Whether it comes from arguments and sizes alone, so that the host needs no element of a memref to tell.
pub(crate) fn is_known_to_host(value: Value<'_>) -> bool {
    let (mut pending, mut seen) = (vec![value], HashSet::new());
    while let Some(op) = pending.pop().map(Op::defining) {
        let Some(op) = op.filter(|op| seen.insert(op.id())) else { continue };
        let is_on_integers = op.operands().into_iter().chain(op.results()).all(fits_a_step);
        match op.dialect() {
            _ if op.is("memref.dim") || op.is("choir.repeat") => {}
            _ if is_simple_float(op) => pending.extend(op.operands()),
            "arith" if op.is("arith.constant") && is_plain(op.output()) => {}
            "arith" if op.results().len() > 1 => return false,
            "affine" | "arith" | "index" if is_on_integers => pending.extend(op.operands()),
            _ => return false,
        }
    }
    true
}

/// Whether it is an integer of no more bits than a step has.
fn fits_a_step(value: Value<'_>) -> bool {
    value.r#type().is_index() || value.r#type().is_integer() && value.r#type().bits() <= 64
}

fn is_plain(value: Value<'_>) -> bool {
    value.r#type().is_f32() || value.r#type().is_f64() || fits_a_step(value)
}

fn is_simple_float(op: Op<'_>) -> bool {
    ON_FLOATS.iter().any(|(name, _)| op.is(name)) && op.operands().into_iter().chain(op.results()).all(is_plain)
}

fn binary_named(name: &str) -> Option<Binary> {
    Some(match name {
        "addi" => Binary::Add,
        "subi" => Binary::Sub,
        "muli" => Binary::Mul,
        "divsi" => Binary::DivS,
        "divui" => Binary::DivU,
        "remsi" => Binary::RemS,
        "remui" => Binary::RemU,
        "andi" => Binary::And,
        "ori" => Binary::Or,
        "xori" => Binary::Xor,
        "shli" => Binary::Shl,
        "shrsi" => Binary::ShrS,
        "shrui" => Binary::ShrU,
        _ => return None,
    })
}

/// The bits of a constant integer, `f32` or `f64`.
fn constant(op: Op<'_>) -> Option<i64> {
    let value = op.attribute("value").filter(|_| op.is("arith.constant"))?;
    let (Ok(float), r#type) = (FloatAttribute::try_from(value), op.output().r#type()) else {
        return op.integer("value");
    };
    let single = r#type.is_f32().then(|| (float.value() as f32).to_bits().into());
    single.or(r#type.is_f64().then(|| float.value().to_bits() as i64))
}
