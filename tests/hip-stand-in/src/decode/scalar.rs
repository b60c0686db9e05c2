//! The scalar unit's integer instructions.

use super::decoder::{Decoded, Decoder, Uniform, on_wave, unknown};
use crate::alu::{Type, relation};
use crate::machine::Action;
use crate::machine::registers::{EXEC, M0, POISON, SCC, VCC};
use crate::machine::waits::Access;

const WORD: Type = Type::Unsigned(32);
const DOUBLE: Type = Type::Unsigned(64);
const NOT_FOUND: u64 = u64::MAX;

/// The sources of an operation, each extended as its type says.
#[derive(Clone, Copy)]
struct Values {
    a: u64,
    b: u64,
    scc: bool,
    /// The width of `a`.
    bits: u32,
}

impl Values {
    fn signed_a(self) -> i64 {
        self.a.cast_signed()
    }

    fn signed_b(self) -> i64 {
        self.b.cast_signed()
    }

    /// `b` as the number of a bit.
    fn count(self) -> u32 {
        self.b as u32 & (self.bits - 1)
    }

    fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }
}

/// What an operation computes, by what it does to SCC.
#[derive(Clone, Copy)]
enum Function {
    Keeps(fn(Values) -> u64),
    /// SCC says whether the result is not zero.
    Tests(fn(Values) -> u64),
    Sets(fn(Values) -> (u64, bool)),
}

use Function::{Keeps, Sets, Tests};

fn type_named(name: &str) -> Option<Type> {
    match name.split_at_checked(1)? {
        ("i", bits) => bits.parse().ok().map(Type::Signed),
        ("u" | "b", bits) => bits.parse().ok().map(Type::Unsigned),
        _ => None,
    }
}

#[inline]
fn extend(value: u64, ty: Type) -> u64 {
    if ty == Type::Signed(32) { i64::from(value as i32).cast_unsigned() } else { value }
}

fn carried(sum: u64) -> (u64, bool) {
    (sum, sum >> 32 != 0)
}

fn overflowed(sum: i64) -> (u64, bool) {
    (sum.cast_unsigned(), i32::try_from(sum).is_err())
}

fn chosen(values: Values, takes_first: bool) -> (u64, bool) {
    (if takes_first { values.a } else { values.b }, takes_first)
}

/// `b` has the field's start in its low bits, and its width from bit 16.
fn field(values: Values, is_signed: bool) -> u64 {
    let width = (values.b as u32 >> 16 & 0x7F).min(64);
    match (width, is_signed) {
        (0, _) => 0,
        (_, true) => (values.signed_a() >> values.count() << (64 - width) >> (64 - width)).cast_unsigned(),
        (_, false) => values.a >> values.count() << (64 - width) >> (64 - width),
    }
}

fn first_one(value: u64) -> u64 {
    if value == 0 { NOT_FOUND } else { value.trailing_zeros().into() }
}

fn leading_zeros(value: u64, bits: u32) -> u64 {
    if value == 0 { NOT_FOUND } else { (value.leading_zeros() - (64 - bits)).into() }
}

/// A bit for each group of four that is not zero.
fn quads(value: u64) -> impl Iterator<Item = u32> {
    (0..16).filter(move |quad| value >> (4 * quad) & 0xF != 0)
}

fn logic(stem: &str) -> Option<fn(Values) -> u64> {
    Some(match stem {
        "and" => |v| v.a & v.b,
        "or" => |v| v.a | v.b,
        "xor" => |v| v.a ^ v.b,
        "nand" => |v| !(v.a & v.b),
        "nor" => |v| !(v.a | v.b),
        "xnor" => |v| !(v.a ^ v.b),
        "andn1" | "and_not0" => |v| !v.a & v.b,
        "andn2" | "and_not1" => |v| v.a & !v.b,
        "orn1" | "or_not0" => |v| !v.a | v.b,
        "orn2" | "or_not1" => |v| v.a | !v.b,
        _ => return None,
    })
}

/// Those whose sources and result are all of the type in the name.
fn arithmetic(stem: &str, ty: Type) -> Option<Function> {
    let is_signed = matches!(ty, Type::Signed(_));
    Some(match stem {
        "add" | "add_co" if is_signed => Sets(|v| overflowed(v.signed_a() + v.signed_b())),
        "sub" | "sub_co" if is_signed => Sets(|v| overflowed(v.signed_a() - v.signed_b())),
        "add" | "add_co" => Sets(|v| carried(v.a + v.b)),
        "sub" | "sub_co" => Sets(|v| carried(v.a.wrapping_sub(v.b))),
        "addc" | "add_co_ci" => Sets(|v| carried(v.a + v.b + u64::from(v.scc))),
        "subb" | "sub_co_ci" => Sets(|v| carried(v.a.wrapping_sub(v.b + u64::from(v.scc)))),
        "add_nc" => Keeps(|v| v.a.wrapping_add(v.b)),
        "sub_nc" => Keeps(|v| v.a.wrapping_sub(v.b)),
        "lshl1_add" => Sets(|v| carried((v.a << 1) + v.b)),
        "lshl2_add" => Sets(|v| carried((v.a << 2) + v.b)),
        "lshl3_add" => Sets(|v| carried((v.a << 3) + v.b)),
        "lshl4_add" => Sets(|v| carried((v.a << 4) + v.b)),
        "mul" => Keeps(|v| v.a.wrapping_mul(v.b)),
        "mul_hi" => Keeps(|v| v.a.wrapping_mul(v.b) >> 32),
        "min" => Sets(|v| chosen(v, v.signed_a() < v.signed_b())),
        "max" => Sets(|v| chosen(v, v.signed_a() >= v.signed_b())),
        "absdiff" => Tests(|v| (v.a.wrapping_sub(v.b) as i32).unsigned_abs().into()),
        "cselect" => Keeps(|v| if v.scc { v.a } else { v.b }),
        "pack_ll_b32" => Keeps(|v| v.a & 0xFFFF | v.b << 16),
        "pack_lh_b32" => Keeps(|v| v.a & 0xFFFF | v.b & 0xFFFF_0000),
        "pack_hl_b32" => Keeps(|v| v.a >> 16 | v.b << 16),
        "pack_hh_b32" => Keeps(|v| v.a >> 16 | v.b & 0xFFFF_0000),
        _ => Tests(logic(stem)?),
    })
}

/// Those whose second source is a word, whatever the first is.
fn shift(stem: &str, ty: Type) -> Option<Function> {
    Some(Tests(match stem {
        "lshl" => |v| v.a << v.count(),
        "lshr" => |v| v.a >> v.count(),
        "ashr" => |v| (v.signed_a() >> v.count()).cast_unsigned(),
        "bfe" if matches!(ty, Type::Signed(_)) => |v| field(v, true),
        "bfe" => |v| field(v, false),
        _ => return None,
    }))
}

/// Those of one source. A stem that ends in a type names the result's.
fn unary(stem: &str, ty: Type) -> Option<Function> {
    Some(match stem {
        "mov" => Keeps(|v| v.a),
        "not" => Tests(|v| !v.a),
        "abs" => Tests(|v| v.signed_a().unsigned_abs()),
        "brev" => Keeps(|v| v.a.reverse_bits() >> (64 - v.bits)),
        "wqm" => Tests(|v| quads(v.a).map(|quad| 0xF << (4 * quad)).sum()),
        "quadmask" => Tests(|v| quads(v.a).map(|quad| 1 << quad).sum()),
        "bitreplicate_b64" => Keeps(|v| (0..32).map(|bit| ((v.a >> bit & 1) * 3) << (2 * bit)).sum()),
        "sext_i32" if ty.bits() == 8 => Keeps(|v| i64::from(v.a as i8).cast_unsigned()),
        "sext_i32" => Keeps(|v| i64::from(v.a as i16).cast_unsigned()),
        "bcnt0_i32" => Tests(|v| (v.bits - v.a.count_ones()).into()),
        "bcnt1_i32" => Tests(|v| v.a.count_ones().into()),
        "ff0_i32" => Keeps(|v| first_one(!v.a & v.mask())),
        "ff1_i32" | "ctz_i32" => Keeps(|v| first_one(v.a)),
        "flbit_i32" | "clz_i32" if matches!(ty, Type::Unsigned(_)) => Keeps(|v| leading_zeros(v.a, v.bits)),
        "flbit" | "flbit_i32" | "cls" | "cls_i32" => {
            Keeps(|v| leading_zeros(v.a ^ (v.signed_a() >> 63).cast_unsigned(), v.bits))
        }
        _ => return None,
    })
}

struct Input {
    value: Uniform,
    ty: Type,
}

impl Input {
    const NONE: Self = Self { value: Uniform::Constant(0), ty: WORD };

    fn take(decoder: &mut Decoder<'_>, ty: Type) -> Decoded<Self> {
        Ok(Self { value: decoder.uniform(ty)?, ty })
    }

    fn register(first: usize, ty: Type) -> Self {
        Self { value: Uniform::Register { first, is_wide: ty.is_wide() }, ty }
    }
}

fn compute(function: Function, target: usize, result: Type, [a, b]: [Input; 2]) -> Action {
    let is_wide = result.is_wide();
    let bits = a.ty.bits().max(32);
    on_wave(move |wave| {
        let scc = wave.scalars[SCC] != 0;
        let values = Values { a: extend(a.value.get(wave), a.ty), b: extend(b.value.get(wave), b.ty), scc, bits };
        let (value, scc) = match function {
            Keeps(function) => (function(values), scc),
            Sets(function) => function(values),
            Tests(function) => {
                let value = function(values);
                (value, if is_wide { value != 0 } else { value as u32 != 0 })
            }
        };
        wave.set_scalar(target, is_wide, value);
        wave.scalars[SCC] = scc.into();
    })
}

/// The constant in an instruction such as `s_movk_i32`.
fn short_constant(decoder: &mut Decoder<'_>, ty: Type) -> Decoded<Input> {
    decoder.operand()?;
    let bits = decoder.immediate();
    let value = if matches!(ty, Type::Signed(_)) { bits.cast_signed() as u32 } else { bits.into() };
    Ok(Input { value: Uniform::Constant(value.into()), ty })
}

fn compare(decoder: &mut Decoder<'_>, stem: &str, ty: Type) -> Decoded<Action> {
    let a = Input::take(decoder, ty)?;
    let (kind, test) = stem.split_once('_').unwrap_or((stem, ""));
    let b = match kind {
        "cmpk" => short_constant(decoder, ty)?,
        "cmp" => Input::take(decoder, ty)?,
        _ => {
            let bit = decoder.uniform(WORD)?;
            let wanted = u64::from(kind == "bitcmp1");
            return Ok(on_wave(move |wave| {
                wave.scalars[SCC] = (a.value.get(wave) >> (bit.get(wave) % u64::from(ty.bits())) & 1 == wanted).into();
            }));
        }
    };
    let relation = relation(test).ok_or_else(unknown)?;
    // Those of 64 bits ask only about equality.
    Ok(on_wave(move |wave| {
        let [a, b] = [&a, &b].map(|input| extend(input.value.get(wave), ty).cast_signed());
        wave.scalars[SCC] = relation.holds(a, b).into();
    }))
}

/// `s_and_saveexec` and its like give the old EXEC, and those with `wrexec` the new one.
fn change_exec(decoder: &mut Decoder<'_>, stem: &str, ty: Type, saves: bool) -> Decoded<Action> {
    let function = logic(stem).ok_or_else(unknown)?;
    let target = decoder.scalar_target(ty)?;
    let source = decoder.uniform(ty)?;
    Ok(on_wave(move |wave| {
        let values = Values { a: source.get(wave), b: wave.scalar(EXEC, ty.is_wide()), scc: false, bits: ty.bits() };
        let exec = function(values) & values.mask();
        wave.set_scalar(EXEC, ty.is_wide(), exec);
        wave.set_scalar(target, ty.is_wide(), if saves { values.b } else { exec });
        wave.scalars[SCC] = (exec != 0).into();
    }))
}

/// A move whose source or destination is M0 registers further on. Past the last register there is nothing.
fn move_relative(decoder: &mut Decoder<'_>, ty: Type, indexes_source: bool) -> Decoded<Action> {
    let target = decoder.scalar_target(ty)?;
    let source = decoder.uniform(ty)?;
    decoder.note_scalars(M0, WORD, Access::Read);
    Ok(on_wave(move |wave| {
        let shifted = |first: usize| Some(first + wave.scalars[M0] as usize).filter(|&first| first < VCC);
        let value = match source {
            Uniform::Register { first, is_wide } if indexes_source => {
                shifted(first).map_or(POISON.into(), |first| wave.scalar(first, is_wide))
            }
            _ => source.get(wave),
        };
        if let Some(target) = if indexes_source { Some(target) } else { shifted(target) } {
            wave.set_scalar(target, ty.is_wide(), value);
        }
    }))
}

/// Those whose first source is their destination.
fn update(decoder: &mut Decoder<'_>, stem: &str, ty: Type) -> Decoded<Action> {
    let function = match stem {
        "movk" => Keeps(|v| v.b),
        "cmov" | "cmovk" => Keeps(|v| if v.scc { v.b } else { v.a }),
        "bitset0" => Keeps(|v| v.a & !(1 << v.count())),
        "bitset1" => Keeps(|v| v.a | 1 << v.count()),
        "addk" | "addk_co" => arithmetic("add", ty).ok_or_else(unknown)?,
        "mulk" => arithmetic("mul", ty).ok_or_else(unknown)?,
        _ => return Err(unknown()),
    };
    let target = decoder.scalar_target(ty)?;
    let source = match stem {
        "cmov" => Input::take(decoder, ty)?,
        "bitset0" | "bitset1" => Input::take(decoder, WORD)?,
        _ => short_constant(decoder, ty)?,
    };
    Ok(compute(function, target, ty, [Input::register(target, ty), source]))
}

pub fn decode(decoder: &mut Decoder<'_>, name: &str) -> Decoded<Action> {
    let (stem, ty) = name.rsplit_once('_').and_then(|(stem, ty)| Some((stem, type_named(ty)?))).ok_or_else(unknown)?;
    match stem.rsplit_once('_').unwrap_or(("", stem)) {
        (logic, "saveexec") => return change_exec(decoder, logic, ty, true),
        (logic, "wrexec") => return change_exec(decoder, logic, ty, false),
        ("cmp" | "cmpk", _) | ("", "bitcmp0" | "bitcmp1") => return compare(decoder, stem, ty),
        ("", "movrels" | "movreld") => return move_relative(decoder, ty, stem == "movrels"),
        _ => {}
    }
    let (function, result, sources) = if let Some(function) = unary(stem, ty) {
        (function, stem.rsplit('_').next().and_then(type_named).unwrap_or(ty), [Some(ty), None])
    } else if let Some(function) = shift(stem, ty) {
        (function, ty, [Some(ty), Some(WORD)])
    } else if let Some(function) = arithmetic(stem, ty) {
        (function, ty, [Some(ty); 2])
    } else if stem == "bfm" && ty == DOUBLE {
        (Keeps(|v| ((1 << (v.a % 64)) - 1) << (v.b % 64)), ty, [Some(WORD); 2])
    } else if stem == "bfm" {
        (Keeps(|v| ((1 << (v.a % 32)) - 1) << (v.b % 32)), ty, [Some(WORD); 2])
    } else {
        return update(decoder, stem, ty);
    };
    let target = decoder.scalar_target(result)?;
    let [a, b] = sources.map(|ty| ty.map_or(Ok(Input::NONE), |ty| Input::take(decoder, ty)));
    Ok(compute(function, target, result, [a?, b?]))
}
