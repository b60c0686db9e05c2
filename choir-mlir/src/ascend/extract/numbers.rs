//! A core's scalar arithmetic.

use super::{Extractor, unsupported};
use crate::ascend::syntax::number;
use crate::ir::{Op, Value};
use choir_abi::ascend::{Action, Combine, Expression};
use choir_abi::mlir::{Scalar, Step};
use choir_compiler::{Error, Result};
use melior::ir::attribute::FloatAttribute;

impl<'c> Extractor<'_, 'c> {
    pub(super) fn arithmetic(&mut self, op: Op<'c>) -> Result<()> {
        let [result] = op.results()[..] else { return Err(unsupported(op)) };
        let operands = op.operands();
        let scalars: Option<Vec<Scalar>> = [result].iter().chain(&operands).map(|value| number(*value)).collect();
        let scalars = scalars.ok_or_else(|| unsupported(op))?;
        if !scalars.iter().any(|scalar| scalar.is_real()) {
            return self.integer(op, result).map_err(|_| unsupported(op));
        }
        let ids = self.ids(&operands)?;
        let expression = match (op.name(), &ids[..]) {
            ("arith.constant", _) => {
                let value = op.attribute("value").and_then(|value| FloatAttribute::try_from(value).ok());
                Expression::Real(value.ok_or_else(|| unsupported(op))?.value() as f32)
            }
            ("arith.select", &[condition, then, otherwise]) => Expression::Select { condition, then, otherwise },
            _ if scalars[0] != Scalar::F32 => return Err(unsupported(op)),
            // A narrower float is held as an `f32` already.
            ("arith.extf", &[value]) => {
                self.steps.bind(result, value);
                return Ok(());
            }
            ("arith.sitofp", &[value]) => Expression::ToReal(value),
            ("arith.negf", &[value]) => {
                Expression::RealBinary(Combine::Mul, value, self.define(op, Expression::Real(-1.0)))
            }
            ("arith.addf", &[a, b]) => Expression::RealBinary(Combine::Add, a, b),
            ("arith.subf", &[a, b]) => Expression::RealBinary(Combine::Sub, a, b),
            ("arith.mulf", &[a, b]) => Expression::RealBinary(Combine::Mul, a, b),
            ("arith.divf", &[a, b]) => Expression::RealBinary(Combine::Div, a, b),
            _ => return Err(unsupported(op)),
        };
        self.define_result(op, result, expression);
        Ok(())
    }

    /// Writes the steps that give `value`.
    pub(super) fn integer(&mut self, op: Op<'c>, value: Value<'c>) -> Result<()> {
        self.steps.of(value)?;
        while let Some(step) = self.steps.steps.get(self.written) {
            let expression = match *step {
                Step::Constant(value) => Expression::Integer(value),
                Step::Value(param) => Expression::Parameter(param),
                Step::Binary(operation, a, b) => Expression::Binary(operation, a, b),
                Step::Select { condition, then, otherwise } => Expression::Select { condition, then, otherwise },
                Step::Float(..) => return Err(Error::internal("a float was taken for an integer")),
                Step::Size { .. } => return Err(Error::internal("`arith` asked for the size of a memref")),
            };
            self.push(op, Action::Define(self.written, expression));
            self.written += 1;
        }
        Ok(())
    }
}
