//! Each rule, for all operands of six bits. On constants, the builder computes what it would otherwise build.

use super::Piece;
use crate::ir::{Builder, Context, Module, Value};

const BITS: u32 = 6;
const COUNT: i64 = 1 << BITS;
const STEPS: [i64; 4] = [1, -1, 2, -3];

fn unsigned(number: i64) -> i64 {
    number.rem_euclid(COUNT)
}

fn signed(number: i64) -> i64 {
    unsigned(number + COUNT / 2) - COUNT / 2
}

/// `code` defines `%value`, from `%x`, which moves, and `OTHER`. `truth` takes them as unsigned, and gives `None` where
/// the instruction has no result.
#[track_caller]
fn is_sound(code: &str, truth: impl Fn(i64, i64) -> Option<i64>) {
    let constants = (0..COUNT).map(|other| (signed(other).to_string(), other..other + 1));
    let mut steps_taken = 0;
    for (spelling, others) in constants.chain(["%other", "%mask"].map(|name| (name.to_owned(), 0..COUNT))) {
        let body = code.replace("OTHER", &spelling).replace("T ", "i6 ").replace(".T", ".i6");
        let source = format!(
            "define void @f(i6 %x, i6 %twin, i6 %other, i1 %odd) {{ %mask = add i6 %other, -1 \n {body} \n ret void }}"
        );
        let context = Context::create();
        let module = Module::parse_text(&context, &source).unwrap();
        let function = module.function("f").unwrap();
        let value = function.instructions().into_iter().find(|it| it.name() == "value").unwrap();
        let b = Builder::before(value);
        let [x, twin, _, odd] = function.params()[..] else { unreachable!() };
        let result_mask = (1 << value.ty().int_bits().unwrap()) - 1;
        for step in STEPS {
            let stride = |operand: Value| Some(if operand == x || operand == twin { step } else { 0 });
            let Some(piece) = Piece::of(value, stride) else { continue };
            for (start, other) in (0..COUNT).flat_map(|start| others.clone().map(move |other| (start, other))) {
                if truth(start, other).is_none() {
                    continue;
                }
                let extent = piece.extent(&b, |operand| match operand {
                    _ if operand == odd => b.bool(other % 2 == 1),
                    _ if operand.is_constant() => operand,
                    _ => operand.ty().constant(signed(if operand == x { start } else { other })),
                });
                let [first, need, reach] = [extent.first, extent.need, extent.reach].map(|it| it.as_int().unwrap());
                for round in (0..=unsigned(reach) / step.abs()).filter(|_| need != 0) {
                    let moved = if code.contains("%twin") { unsigned(other + round * step) } else { other };
                    let expected = truth(unsigned(start + round * step), moved).unwrap();
                    let found = first + round * piece.stride;
                    assert_eq!(
                        found & result_mask,
                        expected & result_mask,
                        "{body}: {start} + {round} × {step}, {other}"
                    );
                    steps_taken += round;
                }
            }
        }
    }
    assert!(steps_taken > 0, "no rule takes a step of `{code}`");
}

#[test]
fn comparisons() {
    for predicate in ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"] {
        let holds = |x: i64, y: i64| {
            let order = if predicate.starts_with('s') { signed(x).cmp(&signed(y)) } else { x.cmp(&y) };
            Some(i64::from(match &predicate[predicate.len() - 2..] {
                "eq" => order.is_eq(),
                "ne" => order.is_ne(),
                "lt" => order.is_lt(),
                "le" => order.is_le(),
                "gt" => order.is_gt(),
                _ => order.is_ge(),
            }))
        };
        is_sound(&format!("%value = icmp {predicate} T %x, OTHER"), holds);
        is_sound(&format!("%value = icmp {predicate} T OTHER, %x"), |x, other| holds(other, x));
        is_sound(&format!("%value = icmp {predicate} T %x, %twin"), holds);
    }
}

#[test]
fn widenings_and_choices() {
    is_sound("%value = zext T %x to i16", |x, _| Some(x));
    is_sound("%value = sext T %x to i16", |x, _| Some(signed(x)));
    is_sound("%value = select i1 %odd, T %x, T OTHER", |x, other| Some(if other % 2 == 1 { x } else { other }));
    is_sound("%value = select i1 %odd, T OTHER, T %x", |x, other| Some(if other % 2 == 1 { other } else { x }));
}

#[test]
fn clamps() {
    let both_ways = |name: &str, truth: fn(i64, i64) -> i64| {
        is_sound(&format!("%value = call T @llvm.{name}.T(T %x, T OTHER)"), |x, other| Some(truth(x, other)));
        is_sound(&format!("%value = call T @llvm.{name}.T(T OTHER, T %x)"), |x, other| Some(truth(other, x)));
    };
    both_ways("umin", i64::min);
    both_ways("umax", i64::max);
    both_ways("smin", |x, y| signed(x).min(signed(y)));
    both_ways("smax", |x, y| signed(x).max(signed(y)));
    both_ways("usub.sat", |x, y| (x - y).max(0));
    is_sound("%value = call T @llvm.abs.T(T %x, i1 false)", |x, _| Some(signed(x).abs()));
}

#[test]
fn divisions() {
    is_sound("%value = udiv T %x, OTHER", i64::checked_div);
    is_sound("%value = urem T %x, OTHER", i64::checked_rem);
    is_sound("%value = sdiv T %x, OTHER", |x, other| signed(x).checked_div(signed(other)));
    is_sound("%value = srem T %x, OTHER", |x, other| signed(x).checked_rem(signed(other)));
}

#[test]
fn masks_and_shifts() {
    is_sound("%value = and T %x, OTHER", |x, other| Some(x & other));
    is_sound("%value = or T %x, OTHER", |x, other| Some(x | other));
    is_sound("%value = xor T OTHER, %x", |x, other| Some(x ^ other));
    is_sound("%value = lshr T %x, OTHER", |x, shift| (shift < BITS.into()).then(|| x >> shift));
    is_sound("%value = ashr T %x, OTHER", |x, shift| (shift < BITS.into()).then(|| signed(x) >> shift));
}
