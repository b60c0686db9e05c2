//! Splits `linalg.softmax` into two reductions and an element-wise op. Upstream does that only on tensors.

use crate::ir::{Builder, DYNAMIC, Op, TypeExt, TypeLike, Value, ValueLike, join, memref_of};

/// Takes the function's outermost ops.
pub(crate) fn split_softmax(function: Op<'_>) {
    let is_plain = |it: &Value<'_>| it.r#type().is_mem_ref() && it.r#type().element().is_common_float();
    function
        .children()
        .into_iter()
        .filter(|op| op.is("linalg.softmax") && op.operands().iter().all(is_plain))
        .for_each(split);
}

fn split<'c>(op: Op<'c>) {
    let (code, from, to) = (Builder::before(op), op.input(0), op.input(1));
    let (sizes, along) = (from.r#type().sizes(), op.integer("dimension").unwrap_or(0) as usize);
    let size = |memref, dim: usize| code.size(memref, code.int("index", dim as i64));
    for dim in 0..sizes.len() {
        let message = format!("dimension {dim} of operand 1 must have the size of dimension {dim} of operand 0");
        code.assert(code.compare("eq", size(from, dim), size(to, dim)), &message);
    }
    let (wide, lowest) =
        if from.r#type().element().is_f64() { ("f64", "0xFFF0000000000000") } else { ("f32", "0xFF800000") };
    let kept: Vec<_> = (0..sizes.len()).filter(|dim| *dim != along).collect();
    // They come as early as they can. The op may end up in a launch of one thread, which cannot allocate them.
    let first = Op::defining(from).map(Op::follower).or_else(|| op.parent()?.first_child());
    let early = Builder::located(first.unwrap_or(op), op.location());
    let [largest, sums] = [(); 2].map(|()| {
        let shape: Vec<_> = kept.iter().map(|dim| sizes[*dim].unwrap_or(DYNAMIC)).collect();
        let dynamic = kept.iter().filter(|dim| sizes[**dim].is_none());
        let dynamic: Vec<_> = dynamic.map(|dim| early.size(from, early.int("index", *dim as i64))).collect();
        early.allocate("memref.alloc", memref_of(code.ty(wide), &shape, None), &dynamic)
    });

    let names = |dims: &[usize]| join(dims.iter().map(|dim| format!("d{dim}")));
    let all: Vec<_> = (0..sizes.len()).collect();
    // The last operand is the output. One that lacks the dimension has an element for each row.
    let generic = |loops: &[usize], operands: &[Value<'c>], body: &dyn Fn(&[Value<'c>]) -> Value<'c>| {
        let is_whole = |operand: &Value<'c>| operand.r#type().sizes().len() == all.len();
        let map = |operand| {
            format!("affine_map<({}) -> ({})>", names(loops), names(if is_whole(operand) { &all } else { &kept }))
        };
        let (inputs, output) = operands.split_at(operands.len() - 1);
        let kind = |dim: &usize| if *dim == along && !is_whole(&output[0]) { "reduction" } else { "parallel" };
        let kinds = loops.iter().map(|dim| format!("#linalg.iterator_type<{}>", kind(dim)));
        let new = code.op("linalg.generic", &[]).segments(&[inputs, output]);
        let new = new.set("indexing_maps", &format!("[{}]", join(operands.iter().map(map))));
        let elements: Vec<_> = operands.iter().map(|operand| operand.r#type().element()).collect();
        let new = new.set("iterator_types", &format!("[{}]", join(kinds))).region(&elements, "linalg.yield").add();
        code.fill(new.blocks()[0], |elements| [body(elements)]);
    };
    let weight = |elements: &[Value<'c>]| {
        code.op("math.exp", &[code.arith("subf", code.cast_float(elements[0], wide), elements[1])]).value(wide)
    };
    generic(&kept, &[largest], &|_| code.float(wide, lowest));
    generic(&all, &[from, largest], &|it| code.arith("maxnumf", it[1], code.cast_float(it[0], wide)));
    generic(&kept, &[sums], &|_| code.float(wide, "0.0"));
    generic(&all, &[from, largest, sums], &|it| code.arith("addf", it[2], weight(it)));
    generic(&all, &[from, largest, sums, to], &|it| {
        code.cast_float(code.arith("divf", weight(it), it[2]), it[3].r#type())
    });
    op.erase();
}
