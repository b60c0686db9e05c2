//! Readies rustc's code for the checker, while each function is still a call.
//!
//! The runtime knows only whole buffers. So an unchecked index is tested here, against the part that it is an index of.

use super::rules::Rule;
use crate::ir::{Builder, Module, Predicate, Value};

/// Whether a target's copies are asynchronous.
const COPIES_FROM: &str = "__choir_op_pure_target_copies_from";

pub(crate) fn run(module: &Module<'_>) {
    module.calls(COPIES_FROM).into_iter().for_each(|question| question.replace(question.ty().constant(1)));
    for function in module.functions().into_iter().filter(|it| it.name().contains("_unchecked")) {
        let path = function.path();
        let is_of_cells = path.starts_with("<choir_rt::")
            && [">::load_unchecked", ">::store_unchecked"].iter().any(|method| path.ends_with(method));
        let of_slice = ["]>::get_unchecked::<", "]>::get_unchecked_mut::<"].iter().find_map(|it| path.split_once(it));
        let index_type = match of_slice {
            Some((_, rest)) if path.starts_with("<[") => rest,
            _ if is_of_cells => "usize>",
            _ => continue,
        };
        let is_users = |call: &Value| call.frames().last().is_none_or(|frame| !frame.is_standard());
        function.calls().into_iter().filter(is_users).for_each(|call| test(call, index_type));
    }
}

fn test(call: Value, index_type: &str) {
    let b = Builder::before(call);
    let mut sizes = call.arguments();
    sizes.retain(|it| it.ty().int_bits() == Some(64));
    let range = |start: Value, end: Value, len: Value| {
        let at_most = |less, more| b.compare(Predicate::LLVMIntULE, less, more);
        Rule::Range.require(&b, b.and(at_most(start, end), at_most(end, len)), &[start, end, len]);
    };
    match (index_type.rsplit("::").next().unwrap_or_default(), &sizes[..]) {
        ("usize>", &[len, index, ..]) => {
            Rule::Index.require(&b, b.compare(Predicate::LLVMIntULT, index, len), &[len, index]);
        }
        ("Range<usize>>", &[len, start, end]) => range(start, end, len),
        ("RangeFrom<usize>>", &[len, start]) => range(start, len, len),
        ("RangeTo<usize>>", &[len, end]) => range(b.i64(0), end, len),
        ("RangeToInclusive<usize>>", &[len, last]) => range(b.i64(0), b.add(last, b.i64(1)), len),
        ("RangeInclusive<usize>>", &[len]) => {
            // It is passed by its address, after the slice.
            let Some(&bounds) = call.arguments().get(2) else { return };
            let [start, last] = [0, 8].map(|offset| b.load(b.int_type(64), b.offset(bounds, offset)));
            range(start, b.add(last, b.i64(1)), len);
        }
        _ => {}
    }
}
