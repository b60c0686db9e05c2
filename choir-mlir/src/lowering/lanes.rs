//! What the passes over warp operations share: ways to read other lanes, and to combine what they hold.

use super::cpu;
use crate::ir::{Builder, Type, TypeExt, TypeLike, Value, ValueLike};
use choir_abi::Target;

pub(crate) fn lane_id<'c>(s: &Builder<'c>) -> Value<'c> {
    s.narrow_index(s.ask("gpu.lane_id"))
}

pub(crate) fn warp_size(s: &Builder<'_>, target: Target) -> u32 {
    match target {
        Target::Cpu(_) => cpu::lanes(s),
        Target::Nvptx(_) | Target::Amdgpu(_) => target.warp_size(),
    }
}

/// On the CPU, the place in the warp of `lane`, which counts within this thread's 32.
pub(super) fn in_own_half<'c>(s: &Builder<'c>, lane: Value<'c>) -> Value<'c> {
    if cpu::lanes(s) == 32 { lane } else { s.arith("ori", lane, s.arith_by("andi", lane_id(s), 32)) }
}

/// The mask of a whole warp.
pub(crate) fn all_lanes<'c>(s: &Builder<'c>, target: Target) -> Value<'c> {
    s.int("i64", (u64::MAX >> (64 - warp_size(s, target))) as i64)
}

pub(crate) fn shuffle<'c>(
    s: &Builder<'c>,
    mode: &str,
    mask: Value<'c>,
    value: Value<'c>,
    offset: Value<'c>,
    width: u32,
) -> Value<'c> {
    let operands = [mask, value, offset, s.int("i32", width.into())];
    s.op("choir.shuffle", &operands).string("mode", mode).value(value.r#type())
}

/// The lanes that happen to run together here.
pub(super) fn active_lanes<'c>(s: &Builder<'c>) -> Value<'c> {
    s.op("choir.active_mask", &[]).value("i64")
}

/// Waits for the live lanes of `mask`, and gives them.
pub(crate) fn live_lanes<'c>(s: &Builder<'c>, mask: Value<'c>) -> Value<'c> {
    s.op("choir.ballot", &[mask, s.int("i1", 1)]).value("i64")
}

/// The lowest set bit's place, as an `i32`.
pub(super) fn lowest<'c>(s: &Builder<'c>, set: Value<'c>) -> Value<'c> {
    count_zeros(s, "cttz", set)
}

/// The highest set bit's place, as an `i32`.
pub(super) fn highest<'c>(s: &Builder<'c>, set: Value<'c>) -> Value<'c> {
    s.arith_by("xori", count_zeros(s, "ctlz", set), i64::from(set.r#type().bits()) - 1)
}

fn count_zeros<'c>(s: &Builder<'c>, intrinsic: &str, set: Value<'c>) -> Value<'c> {
    let count = s.op(&format!("llvm.intr.{intrinsic}"), &[set]).flag("is_zero_poison", false).value(set.r#type());
    s.resize(count, "i32")
}

/// The set of the places below `place`, and `place` too if `inclusive`. It has the type of `place`.
pub(super) fn below<'c>(s: &Builder<'c>, place: Value<'c>, inclusive: bool) -> Value<'c> {
    s.arith_by("subi", s.arith("shli", s.int(place.r#type(), 1 + i64::from(inclusive)), place), 1)
}

/// Words that each lane offers to the others. A CPU pays for one sync point, however many are read.
pub(super) struct Exchange<'a, 'c> {
    s: &'a Builder<'c>,
    words: Vec<Value<'c>>,
    /// The mask to shuffle with, on a GPU.
    mask: Option<Value<'c>>,
}

impl<'a, 'c> Exchange<'a, 'c> {
    pub fn open(s: &'a Builder<'c>, target: Target, words: Vec<Value<'c>>) -> Self {
        let mask = all_lanes(s, target);
        if let Target::Cpu(_) = target {
            cpu::meet(s, mask, &words);
            return Self { s, words, mask: None };
        }
        Self { s, words, mask: Some(mask) }
    }

    /// Word `slot` of `lane`, which counts within this thread's segment of `width` lanes.
    pub fn read(&self, slot: usize, lane: Value<'c>, width: u32) -> Value<'c> {
        match self.mask {
            Some(mask) => shuffle(self.s, "idx", mask, self.words[slot], lane, width),
            None => cpu::peek(self.s, slot, in_own_half(self.s, lane)),
        }
    }
}

/// An associative and commutative operation.
pub(super) enum Combiner {
    /// A case of `#gpu<all_reduce_op>`.
    Named(String),
    /// The symbol of a `func.func`.
    Function(String),
}

impl Combiner {
    /// Whether the operation is defined on the scalar type `ty`.
    pub fn suits(&self, ty: Type<'_>) -> bool {
        match self {
            Self::Named(name) if name != "add" && name != "mul" => name.ends_with('f') == ty.is_float(),
            _ => true,
        }
    }

    pub fn apply<'c>(&self, s: &Builder<'c>, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        let ty = left.r#type();
        match self {
            Self::Function(symbol) => s.op("func.call", &[left, right]).reference("callee", symbol).value(ty),
            Self::Named(name) => match name.as_str() {
                "add" | "mul" if ty.element().is_float() => s.arith(&format!("{name}f"), left, right),
                "add" | "mul" | "and" | "or" | "xor" => s.arith(&format!("{name}i"), left, right),
                _ => s.arith(name, left, right),
            },
        }
    }

    /// The result of combining nothing, as users expect to see it.
    pub fn identity<'c>(&self, s: &Builder<'c>, ty: Type<'c>) -> Option<Value<'c>> {
        let Self::Named(name) = self else { return None };
        let float = |value: &str| s.cast_float(s.float("f64", value), ty);
        let integer = |value: i64| s.resize(s.int("i64", value), ty);
        let sign = 1i64 << (ty.bits() - 1);
        Some(match name.as_str() {
            "add" if ty.is_float() => float("0.0"),
            "mul" if ty.is_float() => float("1.0"),
            "minnumf" | "minimumf" => float("0x7FF0000000000000"),
            "maxnumf" | "maximumf" => float("0xFFF0000000000000"),
            "mul" => integer(1),
            "and" | "minui" => integer(-1),
            "minsi" => integer(!sign),
            "maxsi" => integer(sign),
            _ => integer(0),
        })
    }

    /// The value that changes no other, not even a negative zero or a NaN.
    pub fn neutral<'c>(&self, s: &Builder<'c>, ty: Type<'c>) -> Option<Value<'c>> {
        let text = match self {
            Self::Named(name) if name == "add" && ty.is_float() => "-0.0",
            Self::Named(name) if name.ends_with("numf") => "0x7FF8000000000000",
            _ => return self.identity(s, ty),
        };
        Some(s.cast_float(s.float("f64", text), ty))
    }

    /// Combines `read(place)` for each place in `set`, which is not empty, lowest first.
    pub fn fold_set<'c>(&self, s: &Builder<'c>, set: Value<'c>, read: impl Fn(Value<'c>) -> Value<'c>) -> Value<'c> {
        let [_, total] = s.repeat(
            [without_lowest(s, set), read(lowest(s, set))],
            |[rest, _]| s.compare_to("ne", rest, 0),
            |[rest, total]| [without_lowest(s, rest), self.apply(s, total, read(lowest(s, rest)))],
        );
        total
    }

    /// Combines the elements of `vector` that `set` picks, in a butterfly's order, with no branch.
    pub fn fold_vector<'c>(&self, s: &Builder<'c>, vector: Value<'c>, set: Value<'c>, neutral: Value<'c>) -> Value<'c> {
        let (ty, element) = (vector.r#type(), neutral.r#type());
        let mut count = ty.lanes() as i32;
        let picked = s.bitcast(s.resize(set, &format!("i{count}")), ty.with_element("i1"));
        let part = |whole: Value<'c>, places: Vec<i32>| {
            let part = format!("vector<{}x{element}>", places.len());
            s.op("llvm.shufflevector", &[whole, whole]).i32s("mask", &places).value(&part)
        };
        let padding = part(s.vector(&[neutral]), vec![0; count as usize]);
        let mut rest = s.op("llvm.select", &[picked, vector, padding]).value(ty);
        while count > 1 {
            count /= 2;
            rest = self.apply(s, part(rest, (0..count).collect()), part(rest, (count..2 * count).collect()));
        }
        s.elements(rest)[0]
    }
}

pub(super) fn without_lowest<'c>(s: &Builder<'c>, set: Value<'c>) -> Value<'c> {
    s.arith("andi", set, s.arith_by("subi", set, 1))
}
