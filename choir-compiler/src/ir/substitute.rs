//! Puts values that are known only at run time in the place of globals, also inside constants.

use super::{Builder, Value};
use std::collections::HashMap;

impl Value {
    /// Makes an instruction use the `values` that are given for some globals. What that takes goes before `place`.
    pub fn substitute_globals(self, values: &HashMap<Self, Self>, place: Self) {
        // A phi may name one block twice, and must then name one value.
        let mut rebuilt = HashMap::new();
        for (index, operand) in self.operands().into_iter().enumerate().filter(|(_, it)| it.is_constant()) {
            let value = *rebuilt.entry(operand).or_insert_with(|| rebuild(&Builder::before(place), operand, values));
            self.set_operand(index, value);
        }
    }
}

fn rebuild(builder: &Builder, constant: Value, values: &HashMap<Value, Value>) -> Value {
    if constant.is_global() {
        return values.get(&constant).copied().unwrap_or(constant);
    }
    let operands: Vec<Value> = constant.operands().into_iter().map(|it| rebuild(builder, it, values)).collect();
    if operands == constant.operands() {
        return constant;
    }
    let insert = |all: Value, (&part, index): (&Value, u32)| match all.ty().lanes() {
        Some(_) => builder.insert_lane(all, part, builder.i32(index)),
        None => builder.with_field(all, part, index),
    };
    builder.unfold(constant, &operands).unwrap_or_else(|| operands.iter().zip(0..).fold(constant.ty().undef(), insert))
}
