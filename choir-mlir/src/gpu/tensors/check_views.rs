//! Checks at the launch that each view and each single element lies within its memref. MLIR takes that on trust.

use crate::gpu::steps::is_known_to_host;
use crate::ir::{Builder, Op, TypeExt, Value, ValueLike, integers};

pub(super) fn run(function: Op<'_>) {
    for op in function.children() {
        let code = Builder::before(op);
        match op.name() {
            "memref.cast" => check_cast(&code, op),
            "memref.expand_shape" => check_expansion(&code, op),
            "memref.load" => check_element(&code, &op.operands()),
            "memref.store" => check_element(&code, &op.operands()[1..]),
            "memref.subview" => check_slice(&code, op),
            _ => {}
        }
    }
}

/// What depends on a tensor's elements goes unchecked, as the index of a gather does.
fn require<'c>(code: &Builder<'c>, holds: Value<'c>, message: &str) {
    if is_known_to_host(holds) {
        code.assert(holds, message);
    }
}

fn check_cast<'c>(code: &Builder<'c>, op: Op<'c>) {
    let sizes = code.shape(op.input(0)).into_iter().zip(op.output().r#type().sizes());
    for (dim, (size, wanted)) in sizes.enumerate() {
        if let Some(wanted) = wanted {
            require(code, code.compare_to("eq", size, wanted), &format!("dimension {dim} must have the size {wanted}"));
        }
    }
}

/// `place` is a memref, and then the indices.
fn check_element<'c>(code: &Builder<'c>, place: &[Value<'c>]) {
    for (dim, (size, index)) in code.shape(place[0]).into_iter().zip(&place[1..]).enumerate() {
        require(code, code.compare("ult", *index, size), &format!("the index does not lie within dimension {dim}"));
    }
}

fn check_expansion<'c>(code: &Builder<'c>, op: Op<'c>) {
    let parts = code.mixed(op, "static_output_shape", &op.operands()[1..]);
    for (dim, (size, group)) in code.shape(op.input(0)).into_iter().zip(op.array("reassociation")).enumerate() {
        let factors: Vec<_> = integers(group).into_iter().flatten().map(|part| parts[part as usize]).collect();
        let mut fits = code.compare("eq", code.count_of(&factors), size);
        for factor in factors {
            fits = code.arith("andi", fits, code.compare_to("sge", factor, 0));
        }
        require(code, fits, &format!("dimension {dim} does not divide into the new shape"));
    }
}

fn check_slice<'c>(code: &Builder<'c>, op: Op<'c>) {
    let given = op.segments();
    let starts = code.mixed(op, "static_offsets", &given[1]);
    let lengths = code.mixed(op, "static_sizes", &given[2]);
    let strides = code.mixed(op, "static_strides", &given[3]);
    for (dim, size) in code.shape(op.input(0)).into_iter().enumerate() {
        let span = code.arith("muli", code.arith_by("subi", lengths[dim], 1), strides[dim]);
        let last = code.arith("addi", starts[dim], span);
        let ends_fit = code.arith("andi", code.compare("ult", starts[dim], size), code.compare("ult", last, size));
        let has_room = code.arith("andi", ends_fit, code.compare_to("sgt", lengths[dim], 0));
        let fits = code.arith("ori", has_room, code.compare_to("eq", lengths[dim], 0));
        require(code, fits, &format!("the slice does not lie within dimension {dim}"));
    }
}
