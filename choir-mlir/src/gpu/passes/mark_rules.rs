//! For the checker: marks what the operations of a kernel take for granted, while their types still tell.
//!
//! The runtime knows only whole buffers, so a wrong column, or an index past a subview, is tested here.

use crate::gpu::effects::is_workgroup;
use crate::ir::{Builder, Op, TypeExt, TypeLike, Value, ValueLike, memref_of, uses};
use crate::lowering::cpu;
use choir_compiler::Result;
use choir_compiler::check::{REQUIRE, Rule};

/// Regions that may hold no call, or whose accesses are our own.
const CLOSED: [&str; 2] = ["choir.spread", "memref.generic_atomic_rmw"];

pub(crate) fn run(module: Op<'_>) -> Result<()> {
    if !cpu::is_checked(module) {
        return Ok(());
    }
    if module.walk().iter().any(|op| op.dialect() == "affine") {
        module.run_passes("lower-affine")?;
    }
    for op in module
        .walk()
        .into_iter()
        .filter(|op| CLOSED.iter().all(|name| op.parent().and_then(|it| it.inside(name)).is_none()))
    {
        let code = &Builder::before(op);
        match op.name() {
            "memref.load" => {
                test_indices(code, &op.operands());
                keep_if_unused(op);
            }
            "vector.load" | "memref.generic_atomic_rmw" => test_indices(code, &op.operands()),
            "memref.store" | "memref.atomic_rmw" | "vector.store" => test_indices(code, &op.operands()[1..]),
            name @ ("arith.addi" | "arith.subi" | "arith.muli") => test_flags(code, op, &name["arith.".len()..]),
            "arith.divui" | "arith.remui" | "arith.ceildivui" => test_divisor(code, op, false),
            "arith.divsi" | "arith.remsi" | "arith.ceildivsi" | "arith.floordivsi" => test_divisor(code, op, true),
            _ => {}
        }
    }
    Ok(())
}

fn require<'c>(code: &Builder<'c>, rule: Rule, holds: Value<'c>, values: &[Value<'c>]) {
    let values = values.iter().map(|&value| code.cast("arith.index_cast", value, "i64"));
    let values = values.chain(std::iter::repeat_with(|| code.int("i64", 0))).take(3);
    code.call(REQUIRE, &Vec::from_iter([code.int("i32", rule as i64), holds].into_iter().chain(values)), None, &[]);
}

/// `place` is a memref and its indices.
fn test_indices<'c>(code: &Builder<'c>, place: &[Value<'c>]) {
    let (memref, ty) = (place[0], place[0].r#type());
    // Older programs name the shared memory that is sized at launch by a global of no size.
    if is_workgroup(ty) && ty.sizes().contains(&Some(0)) {
        return;
    }
    for (axis, &index) in (0..).zip(&place[1..]) {
        let axis = code.int("index", axis);
        let size = code.size(memref, axis);
        require(code, Rule::Axis, code.compare("ult", index, size), &[index, axis, size]);
    }
}

/// The conversions would drop the load before it is marked.
fn keep_if_unused(load: Op<'_>) {
    if uses(load.output()).is_empty() {
        let code = Builder::before(load.follower());
        let local = code.allocate("memref.alloca", memref_of(load.output().r#type(), &[], None), &[]);
        code.write(load.output(), local, &[]);
    }
}

/// The operands as scalar integers, unless they are vectors.
fn integers<'c>(code: &Builder<'c>, op: Op<'c>) -> Option<[Value<'c>; 2]> {
    let ty = op.output().r#type();
    let integer = |value| if ty.is_index() { code.cast("arith.index_cast", value, "i64") } else { value };
    (ty.is_index() || (ty.is_integer() && ty.bits() <= 64)).then(|| [op.input(0), op.input(1)].map(integer))
}

fn test_flags<'c>(code: &Builder<'c>, op: Op<'c>, name: &str) {
    let has = |flags: &str| op.attribute_is("overflowFlags", &format!("#arith.overflow<{flags}>"));
    for (_, extension) in
        [("nsw", "arith.extsi"), ("nuw", "arith.extui")].into_iter().filter(|(flag, _)| has(flag) || has("nsw, nuw"))
    {
        let Some([left, right]) = integers(code, op) else { return };
        let widen = |value| code.cast(extension, value, "i128");
        let exact = code.arith(name, widen(left), widen(right));
        require(code, Rule::Overflow, code.compare("eq", exact, widen(code.arith(name, left, right))), &[]);
    }
}

fn test_divisor<'c>(code: &Builder<'c>, op: Op<'c>, is_signed: bool) {
    let Some([left, right]) = integers(code, op) else { return };
    let mut holds = code.compare_to("ne", right, 0);
    if is_signed {
        let least = -1 << (left.r#type().bits() - 1);
        let fits = code.arith("ori", code.compare_to("ne", left, least), code.compare_to("ne", right, -1));
        holds = code.arith("andi", holds, fits);
    }
    require(code, Rule::Division, holds, &[]);
}
