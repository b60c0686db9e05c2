//! Does one instruction's work for a group of lanes.

use super::forms::{BY_RESULT, Form, family};
use super::widener::Widener;
use super::{accesses, checks};
use crate::ir::{Opcode::*, Predicate, Type, Value};

/// The intrinsics whose last operand is an option, and stays a scalar.
const WITH_OPTION: [&str; 4] = ["abs", "ctlz", "cttz", "is.fpclass"];

impl Widener<'_> {
    /// `mask` has at least one lane.
    pub fn run(&mut self, instruction: Value, form: Form, mask: Value, can_mask: bool) {
        let (b, operands) = (&self.b, instruction.operands());
        let all = |each: fn(&Self, Value) -> Value| operands.iter().map(|&it| each(self, it)).collect::<Vec<_>>();
        let result = match (form, instruction.opcode()) {
            (Form::Nothing, _) => return,
            // What the metadata says of one thread's accesses need not hold among several's.
            (Form::Uniform, Some(LLVMLoad)) => {
                b.load(instruction.ty(), self.get(operands[0])).aligned(instruction.alignment().into())
            }
            (Form::Uniform, Some(LLVMStore)) => {
                b.store(self.get(operands[0]), self.get(operands[1])).aligned(instruction.alignment().into())
            }
            (Form::Uniform, _) => {
                let copy = b.copy(instruction);
                all(Self::get).into_iter().enumerate().for_each(|(at, operand)| copy.set_operand(at, operand));
                copy
            }
            (Form::Strided, Some(LLVMOr)) => b.add(self.get(operands[0]), self.get(operands[1])),
            // The first lane may be idle, and then the instruction's promises do not hold for it.
            (Form::Strided, _) => b.redo(instruction, &all(Self::get)),
            (Form::Vector, Some(LLVMGetElementPtr)) => b.redo(instruction, &all(Self::least)),
            (Form::Vector, Some(LLVMSelect)) => {
                b.redo(instruction, &[self.least(operands[0]), self.vector(operands[1]), self.vector(operands[2])])
            }
            (Form::Vector, _) => b.redo(instruction, &all(Self::vector)),
            (Form::Division, _) => {
                let divisor = self.vector(operands[1]);
                b.redo(instruction, &[self.vector(operands[0]), b.select(mask, divisor, divisor.ty().constant(1))])
            }
            (Form::Intrinsic, _) => self.intrinsic(instruction),
            (Form::Consecutive { is_reversed }, _) => {
                accesses::consecutive(self, instruction, is_reversed, mask, can_mask)
            }
            (Form::Scattered | Form::Tiled(_) | Form::Field(_) | Form::Repeated, _) => {
                accesses::scattered(self, instruction, mask)
            }
            (Form::Atomic, _) => accesses::atomic(self, instruction, mask),
            (Form::Alike, _) => {
                let loaded = b.freeze(accesses::consecutive(self, instruction, false, mask, can_mask));
                let first = b.extract_lane(loaded, b.i32(0));
                let differ = b.compare(Predicate::LLVMIntNE, loaded, b.splat(first, self.strides.lanes));
                self.expect(b.not(self.any(differ)), self.giving_up);
                first
            }
            (Form::Hoped, _) => self.hoped(instruction),
            (Form::Unanimous, _) => checks::holds_in_all(self, operands[0], mask),
            (Form::Call, _) => self.call_each(instruction, mask),
        };
        self.values.insert(instruction, result);
    }

    /// The first lane, once the group has seen that the others follow from it.
    fn hoped(&self, instruction: Value) -> Value {
        let piece = self.strides.hope(instruction).expect("the form says so");
        let stride = self.strides.of_value(piece.moving()).expect("a piece has an operand that moves by a stride");
        let extent = piece.extent(&self.b, |operand| self.get(operand));
        // The optimiser may have computed it early, from values that are poison where it is not used.
        self.expect(self.b.freeze(self.b.and(extent.need, self.reaches(stride, extent.reach))), self.giving_up);
        extent.first
    }

    fn intrinsic(&self, call: Value) -> Value {
        let scalars = call.arguments();
        let mut arguments: Vec<Value> = scalars.iter().map(|&it| self.vector(it)).collect();
        let Some(family) = family(call) else { return self.b.freeze(arguments[0]) };
        if WITH_OPTION.contains(&family) {
            arguments[1] = scalars[1];
        }
        let result = BY_RESULT.split(' ').any(|it| it == family).then(|| call.ty().vector(self.strides.lanes));
        let overloads: Vec<Type> = result.into_iter().chain([arguments[0].ty()]).collect();
        self.b.intrinsic(&format!("llvm.{family}"), &overloads, &arguments).take_fast_math(call)
    }

    fn call_each(&self, call: Value, mask: Value) -> Value {
        let (b, all) = (&self.b, self.bits(mask));
        let before = b.block();
        let [each, after] = [(); 2].map(|()| before.function().append_block());
        b.jump(each);
        b.move_to(each);
        let left = b.phi(all.ty());
        let earlier = (!call.ty().is_void()).then(|| b.phi(call.ty().vector(self.strides.lanes)));
        let lane = b.intrinsic("llvm.cttz", &[left.ty()], &[left, b.bool(true)]);
        let arguments: Vec<Value> = call.arguments().into_iter().map(|it| self.in_lane(it, lane)).collect();
        let mut result = b.call(call.called(), &arguments);
        if let Some(earlier) = earlier {
            result = b.insert_lane(earlier, result, lane);
            earlier.add_incoming(earlier.ty().zero(), before);
            earlier.add_incoming(result, each);
        }
        let rest = b.and(left, b.sub(left, left.ty().constant(1)));
        left.add_incoming(all, before);
        left.add_incoming(rest, each);
        b.branch(b.compare(Predicate::LLVMIntNE, rest, rest.ty().zero()), each, after);
        b.move_to(after);
        result
    }
}
