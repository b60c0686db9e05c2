//! Fits the functions that were not inlined for every target, by leaving all that concerns a thread to the kernel.
//!
//! Such a function takes the indices and the shared memory that it uses as further parameters. If it can panic, it
//! returns the site and the values beside its result, and its caller panics with those.

use super::panics;
use crate::analysis::kept::{self, KEPT};
use crate::ir::{Attribute, Builder, Linkage, Module, Opcode, Position, Predicate, Type, Value};
use crate::names;
use crate::symbols::{FAIL, PURE_OP, SHARED, is_target_query};
use std::collections::HashMap;

/// The module holds one kernel, whose functions get names that start with `symbol`.
pub(crate) fn lower(module: &Module<'_>, kernel: Value, symbol: &str) {
    // What a callee needs turns up in its callers, which come after it.
    for (index, old) in kept::parts(kernel).into_iter().filter(|&it| it != kernel).enumerate() {
        let needs = needs(old);
        let failures: Vec<Value> = old.instructions().into_iter().filter(|it| it.callee_name() == FAIL).collect();
        let outcome = Returned::new(module, old.content_type().result(), failures.first().copied());
        let need_types = needs.iter().map(|it| if it.is_function() { it.content_type().result() } else { it.ty() });
        let types: Vec<Type> = old.params().into_iter().map(Value::ty).chain(need_types).collect();

        let new = module.add_function(&names::after(symbol, &format!("function_{index}")), outcome.ty.function(&types));
        new.set_linkage(Linkage::LLVMInternalLinkage);
        new.add_flags(Position::Function, &["noinline", "nounwind"]);
        new.add_attribute(Position::Function, Attribute::Text(KEPT, ""));
        new.take_body(old);
        supply(new, &needs.iter().copied().zip(new.params().split_off(old.params().len())).collect());
        outcome.return_from(new, &failures);
        for call in old.calls() {
            let b = Builder::before(call);
            let passed = needs.iter().map(|&need| if need.is_function() { b.call(need, &[]) } else { need });
            let returned = b.call(new, &call.arguments().into_iter().chain(passed).collect::<Vec<_>>());
            outcome.receive(call, returned);
        }
        old.delete();
    }
    panics::end_thread(module, kernel);
}

/// The operations that tell `function` where its thread is, and the shared variables that it uses.
fn needs(function: Value) -> Vec<Value> {
    let mut needs = Vec::new();
    let mut pending: Vec<Value> = function.instructions().into_iter().flat_map(Value::operands).collect();
    while let Some(value) = pending.pop() {
        let is_index =
            || value.params().is_empty() && value.name().starts_with(PURE_OP) && !is_target_query(&value.name());
        let is_shared = value.is_variable() && value.ty().address_space() == Some(SHARED);
        if value.is_constant() && !value.is_global() {
            pending.extend(value.operands());
        } else if (is_shared || (value.is_function() && is_index())) && !needs.contains(&value) {
            needs.push(value);
        }
    }
    needs
}

/// Makes `function` take each of its needs from the parameter that `params` gives for it.
fn supply(function: Value, params: &HashMap<Value, Value>) {
    for instruction in function.instructions() {
        match instruction.callee().and_then(|callee| params.get(&callee)) {
            Some(&param) => instruction.replace(param),
            None => instruction.substitute_globals(params, function.entry_block().start()),
        }
    }
}

/// What a kept function returns: its result, or if it can panic a struct of the arguments of [`FAIL`] and then that.
struct Returned {
    ty: Type,
    /// The number of those arguments, or zero. The first is the site, and zero if all went well.
    failure_fields: u32,
}

impl Returned {
    fn new(module: &Module<'_>, result: Type, failure: Option<Value>) -> Self {
        let Some(failure) = failure else { return Self { ty: result, failure_fields: 0 } };
        let mut fields: Vec<Type> = failure.arguments().into_iter().map(Value::ty).collect();
        let failure_fields = fields.len() as u32;
        fields.extend((!result.is_void()).then_some(result));
        Self { ty: module.structure(&fields), failure_fields }
    }

    fn return_from(&self, function: Value, failures: &[Value]) {
        if failures.is_empty() {
            return;
        }
        for end in function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMRet)) {
            let b = Builder::before(end);
            let mut outcome = b.with_field(self.ty.undef(), b.i32(0), 0);
            if let [result] = end.operands()[..] {
                outcome = b.with_field(outcome, result, self.failure_fields);
            }
            end.block().return_instead(Some(outcome));
        }
        for &failure in failures {
            let b = Builder::before(failure);
            let fields = failure.arguments().into_iter().zip(0..);
            let outcome = fields.fold(self.ty.undef(), |outcome, (value, index)| b.with_field(outcome, value, index));
            failure.block().return_instead(Some(outcome));
            failure.erase();
        }
    }

    /// Replaces the old `call` by what the new one `returned`.
    fn receive(&self, call: Value, returned: Value) {
        let b = Builder::before(call);
        if !call.ty().is_void() {
            call.replace_uses(if self.failure_fields == 0 { returned } else { b.field(returned, self.failure_fields) });
        }
        if self.failure_fields > 0 {
            let site = b.field(returned, 0);
            let has_failed = b.compare(Predicate::LLVMIntNE, site, b.i32(0));
            let (onwards, failing) = (call.block(), call.block().function().append_block());
            let head = onwards.split_off_head(call);
            head.terminator().erase();
            b.move_to(head);
            b.branch(has_failed, failing, onwards);
            b.move_to(failing);
            panics::fail(&b, &(0..self.failure_fields).map(|index| b.field(returned, index)).collect::<Vec<_>>());
            b.unreachable();
        }
        call.erase();
    }
}
