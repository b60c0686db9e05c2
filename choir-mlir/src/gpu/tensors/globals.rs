//! Replaces each load of an `ml_program` global by its value. A call keeps no state.

use crate::ir::{Attribute, Builder, New, Op, Symbols, ValueLike, stored_elements};
use choir_compiler::Result;
use melior::ir::AttributeLike;

pub(super) fn run<'c>(symbols: &Symbols<'c>, function: Op<'c>) -> Result<()> {
    let all = function.symbol_table().map(Op::walk).unwrap_or_default();
    let stores: Vec<_> = all.into_iter().filter(|op| op.name().starts_with("ml_program.global_store")).collect();
    for op in function.walk().into_iter().filter(|op| op.dialect() == "ml_program") {
        let global = symbols.target(op, "global");
        let name = global.and_then(Op::symbol).unwrap_or_default();
        if let Some(store) = stores.iter().find(|store| symbols.target(**store, "global") == global) {
            let help = "take the state as an input and return it as a result; export a model in evaluation mode";
            return Err(store.error(format!("`{name}` cannot be changed, as a call keeps no state"), help));
        }
        if !matches!(op.name(), "ml_program.global_load" | "ml_program.global_load_const") {
            return Err(op.error(format!("choir does not implement `{}`", op.name()), "use `ml_program.global_load`"));
        }
        let value = global.and_then(|global| global.attribute("value"));
        let is_given =
            |value: &Attribute<'_>| stored_elements(*value).is_some() || value.is_integer() || value.is_float();
        let Some(value) = value.filter(is_given) else {
            let help = "export the weights inside the file, or pass them as inputs";
            return Err(op.error(format!("the file does not hold the value of `{name}`"), help));
        };
        let constant = New::like(op, "arith.constant").set("value", value).value(value.r#type());
        op.replace(&[Builder::before(op).cast("tensor.cast", constant, op.output().r#type())]);
    }
    Ok(())
}
