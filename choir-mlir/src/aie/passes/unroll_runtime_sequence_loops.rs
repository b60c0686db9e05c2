//! Works out a sequence's loops, branches and integer arithmetic, since an instruction stream is a straight line.
//!
//! What depends on an argument stays. MLIR's canonicaliser could fold the arithmetic, but only for a whole device, whose
//! rings of descriptors it would change too.

use crate::aie::build::bind_arguments;
use crate::aie::design::Design;
use crate::aie::read::{At, is_used};
use crate::ir::{
    Block, Builder, INTEGER_PREDICATES, Op, Type, TypeExt, TypeLike, Value, ValueLike, constant, last_in, ops_in,
};
use choir_compiler::Result;

/// How many operations unrolling may make in one sequence.
const MAX_OPERATIONS: i128 = 2_000_000;

pub fn run(design: &mut Design<'_>) -> Result<()> {
    if design.sequences().into_iter().flat_map(Op::walk).any(|op| op.dialect() == "affine") {
        design.op.run_passes("lower-affine")?;
    }
    for sequence in design.sequences() {
        let mut room = MAX_OPERATIONS;
        let mut changed = false;
        // The next is the last, and each comes after what gives its operands.
        let mut pending = sequence.children();
        pending.reverse();
        while let Some(op) = pending.pop() {
            let replacement = simplify(op, &mut room)?;
            changed |= replacement.is_some();
            pending.extend(replacement.unwrap_or_else(|| op.children()).into_iter().rev());
        }
        let constants = sequence.find("arith.constant").into_iter().filter(|_| changed);
        constants.filter(|constant| !is_used(constant.output())).for_each(Op::erase);
    }
    Ok(())
}

/// The operations that have taken `op`'s place, unless it stays.
fn simplify<'c>(op: Op<'c>, room: &mut i128) -> Result<Option<Vec<Op<'c>>>> {
    let known = |index| constant(op.input(index));
    let arm = match op.name() {
        "scf.for" => return unroll(op, room),
        "scf.if" => known(0).map(|condition| op.blocks().get(usize::from(condition == 0)).copied()),
        "scf.index_switch" => known(0).map(|value| {
            let case = op.integers("cases").unwrap_or_default().iter().position(|case| *case == value);
            Some(op.blocks()[case.map_or(0, |case| case + 1)])
        }),
        "cf.assert" | "aiex.npu.assert_bd_field" | "aiex.npu.assert_bd_divisible" => {
            known(0).map(|value| check(op, value).map(|()| None)).transpose()?
        }
        "arith.select" if let Some(condition) = known(0) => {
            op.replace(&[op.input(if condition != 0 { 1 } else { 2 })]);
            return Ok(Some(Vec::new()));
        }
        _ => {
            let Some(number) = evaluate(op).transpose().at(op)? else { return Ok(None) };
            op.replace(&[Builder::before(op).int(op.output().r#type(), number)]);
            return Ok(Some(Vec::new()));
        }
    };
    let Some(arm) = arm else { return Ok(None) };
    let (body, results) = arm.map(|block| hoist(block, op)).unwrap_or_default();
    op.replace(&results);
    Ok(Some(body))
}

/// Moves a block's operations before `place`, and gives them and what the block yields.
fn hoist<'c>(block: Block<'c>, place: Op<'c>) -> (Vec<Op<'c>>, Vec<Value<'c>>) {
    let yielded = last_in(block).operands();
    let mut body = ops_in(block);
    body.pop();
    body.iter().for_each(|op| op.move_before(place));
    (body, yielded)
}

fn unroll<'c>(op: Op<'c>, room: &mut i128) -> Result<Option<Vec<Op<'c>>>> {
    let counter = op.input(0).r#type();
    let read = |index| {
        let number = Integer::new(constant(op.input(index))?.into(), width(counter)?);
        Some(if op.has("unsignedCmp") { number.unsigned } else { number.signed })
    };
    let [Some(start), Some(end), Some(step)] = [0, 1, 2].map(read) else { return Ok(None) };
    op.require(step > 0, || format!("has a step of {step}, so it would never end"))?;
    let trips = (end - start + step - 1).max(0) / step;
    *room -= trips * op.walk().len() as i128;
    op.require(*room >= 0, || format!("has {trips} trips, which would pass the limit of {MAX_OPERATIONS} operations"))?;
    let mut carried = op.operands().split_off(3);
    let mut unrolled = Vec::new();
    for trip in 0..trips {
        let index = Builder::before(op).int(counter, (start + trip * step) as i64);
        let copy = op.clone_before(op);
        bind_arguments(copy, &[&[index], &carried[..]].concat());
        let (body, yielded) = hoist(copy.blocks()[0], copy);
        copy.erase();
        unrolled.extend(body);
        carried = yielded;
    }
    op.replace(&carried);
    Ok(Some(unrolled))
}

fn check(op: Op<'_>, value: i64) -> Result<()> {
    match op.name() {
        "cf.assert" => op.require(value != 0, || format!("fails: {}", op.string("msg").unwrap_or_default())),
        "aiex.npu.assert_bd_field" => op.require((0..=op.int("max")).contains(&value), || {
            format!("constant value {value} exceeds the guarded field range [0:{}]", op.int("max"))
        }),
        _ => op.require(value % op.int("divisor") == 0 || value == 1 && op.has("allow_unit"), || {
            format!("constant value {value} is not divisible by {}", op.int("divisor"))
        }),
    }
}

/// A pattern of bits, read in both ways.
#[derive(Clone, Copy)]
struct Integer {
    signed: i128,
    unsigned: i128,
}

impl Integer {
    fn new(number: i128, bits: u32) -> Self {
        Self { signed: number << (128 - bits) >> (128 - bits), unsigned: number & ((1 << bits) - 1) }
    }
}

/// A sequence's `index` is the host's.
fn width(ty: Type<'_>) -> Option<u32> {
    if ty.is_index() { Some(64) } else { ty.is_integer().then(|| ty.bits()).filter(|bits| (1..=64).contains(bits)) }
}

/// The result of an operation of `arith` on integers that are constants.
fn evaluate(op: Op<'_>) -> Option<Result<i64, String>> {
    let name = op.name().strip_prefix("arith.")?;
    let read = |value: Value<'_>| Some(Integer::new(constant(value)?.into(), width(value.r#type())?));
    let operands = op.operands().into_iter().map(read).collect::<Option<Vec<_>>>()?;
    let bits = width(op.output().r#type())?;
    let exact = match (name, &operands[..]) {
        ("extsi" | "trunci" | "index_cast", [only]) => only.signed,
        ("extui" | "index_castui", [only]) => only.unsigned,
        ("cmpi", &[left, right]) => compare(INTEGER_PREDICATES[op.int("predicate") as usize], left, right).into(),
        (_, [_, right]) if right.signed == 0 && (name.contains("div") || name.contains("rem")) => {
            return Some(Err("divides by zero".into()));
        }
        ("shli" | "shrsi" | "shrui", [_, right]) if right.unsigned >= bits.into() => {
            return Some(Err(format!("shifts {bits} bits by {}", right.unsigned)));
        }
        (_, &[left, right]) => binary(name, left, right)?,
        _ => return None,
    };
    Some(Ok(Integer::new(exact, bits).signed as i64))
}

fn binary(name: &str, left: Integer, right: Integer) -> Option<i128> {
    let is_unsigned = name.ends_with("ui");
    let [left, right] = [left, right].map(|number| if is_unsigned { number.unsigned } else { number.signed });
    let floor = |above: i128| (above * right.signum()).div_euclid(right.abs());
    Some(match name {
        "addi" => left + right,
        "subi" => left - right,
        "muli" => left * right,
        "andi" => left & right,
        "ori" => left | right,
        "xori" => left ^ right,
        "shli" => left << right,
        "shrsi" | "shrui" => left >> right,
        "divsi" | "divui" => left / right,
        "remsi" | "remui" => left % right,
        "floordivsi" => floor(left),
        "ceildivsi" | "ceildivui" => -floor(-left),
        "minsi" | "minui" => left.min(right),
        "maxsi" | "maxui" => left.max(right),
        _ => return None,
    })
}

fn compare(predicate: &str, left: Integer, right: Integer) -> bool {
    let order =
        if predicate.starts_with('u') { left.unsigned.cmp(&right.unsigned) } else { left.signed.cmp(&right.signed) };
    match predicate.trim_start_matches(['s', 'u']) {
        "eq" => order.is_eq(),
        "ne" => order.is_ne(),
        "lt" => order.is_lt(),
        "le" => order.is_le(),
        "gt" => order.is_gt(),
        _ => order.is_ge(),
    }
}
