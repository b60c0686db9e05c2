//! Floating-point arithmetic. An approximate instruction gives the exact result, rounded.

use super::Decoder;
use crate::failure::{Result, invalid};
use crate::float::{F32, F64, Format, Rounding};
use crate::ptx::Type;

/// What an instruction does to its operands before the operation, and to its result after.
#[derive(Clone, Copy)]
pub struct Finish {
    pub format: Format,
    pub flushes: bool,
    pub saturates: bool,
    pub rectifies: bool,
}

impl Finish {
    pub fn read(self, bits: u64) -> f64 {
        self.format.value(if self.flushes { self.format.flush(bits) } else { bits })
    }

    pub fn write(self, bits: u64) -> u64 {
        let bits = if self.flushes { self.format.flush(bits) } else { bits };
        if !self.saturates && !self.rectifies {
            return bits;
        }
        match self.format.value(bits) {
            value if value.is_nan() && !self.saturates => bits,
            value if value.is_nan() || value.is_sign_negative() => 0,
            value if value > 1.0 && self.saturates => self.format.nearest(1.0),
            _ => bits,
        }
    }
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn from_single(value: f32) -> u64 {
    if value.is_nan() { F32.nan() } else { value.to_bits().into() }
}

impl Decoder<'_, '_> {
    pub(super) fn rounding(&mut self, suffix: &str) -> Option<Rounding> {
        self.modifier(|name| match name.strip_suffix(suffix)? {
            "rn" => Some(Rounding::NearestEven),
            "rna" => Some(Rounding::NearestAway),
            "rz" => Some(Rounding::Zero),
            "rm" => Some(Rounding::Down),
            "rp" => Some(Rounding::Up),
            _ => None,
        })
    }

    pub(super) fn finish(&mut self, format: Format) -> Finish {
        Finish { format, flushes: self.flag("ftz"), saturates: self.flag("sat"), rectifies: self.flag("relu") }
    }

    fn map_real<const I: usize>(
        &mut self,
        ty: Type,
        finish: Finish,
        function: impl Fn([f64; I]) -> u64 + Send + Sync + 'static,
    ) -> Result {
        self.map_boxed_real(ty, finish, Box::new(function))
    }

    fn map_boxed_real<const I: usize>(
        &mut self,
        ty: Type,
        finish: Finish,
        function: Box<dyn Fn([f64; I]) -> u64 + Send + Sync>,
    ) -> Result {
        self.map_elements(ty, move |bits| finish.write(function(bits.map(|bits| finish.read(bits)))))
    }

    pub(super) fn real(&mut self, name: &str) -> Result {
        let ty = self.ty()?;
        let format = ty.format().ok_or_else(|| invalid!("expected a floating-point type"))?;
        let (finish, sign) = (self.finish(format), format.sign());
        let flush = move |bits| if finish.flushes { format.flush(bits) } else { bits };
        match name {
            "abs" => self.map_elements(ty, move |[a]| flush(a) & !sign),
            "neg" => self.map_elements(ty, move |[a]| flush(a) ^ sign),
            "copysign" => self.map_elements(ty, move |[a, b]| a & sign | b & !sign),
            "min" | "max" => self.extreme(name == "min", ty, finish),
            _ => match self.choice(&["approx", "full"]) {
                Some(mode) => self.approximate(name, mode, ty, finish),
                None => self.rounded(name, ty, finish),
            },
        }
    }

    fn rounded(&mut self, name: &str, ty: Type, finish: Finish) -> Result {
        let default = matches!(name, "add" | "sub" | "mul").then_some(Rounding::NearestEven);
        let rounding = self.rounding("").or(default).ok_or_else(|| invalid!("expected a rounding mode or .approx"))?;
        let is_plain = rounding == Rounding::NearestEven && !ty.packed && !finish.flushes && !finish.saturates;
        let (format, double) = (finish.format, f64::from_bits);
        // The host's own arithmetic serves the common cases.
        match (name, is_plain.then_some(format)) {
            ("add", Some(F32)) => self.map(ty, [ty; 2], |[a, b]| from_single(single(a) + single(b))),
            ("sub", Some(F32)) => self.map(ty, [ty; 2], |[a, b]| from_single(single(a) - single(b))),
            ("mul", Some(F32)) => self.map(ty, [ty; 2], |[a, b]| from_single(single(a) * single(b))),
            ("div", Some(F32)) => self.map(ty, [ty; 2], |[a, b]| from_single(single(a) / single(b))),
            ("fma", Some(F32)) => {
                self.map(ty, [ty; 3], |[a, b, c]| from_single(single(a).mul_add(single(b), single(c))))
            }
            ("add", Some(F64)) => self.map(ty, [ty; 2], move |[a, b]| (double(a) + double(b)).to_bits()),
            ("sub", Some(F64)) => self.map(ty, [ty; 2], move |[a, b]| (double(a) - double(b)).to_bits()),
            ("mul", Some(F64)) => self.map(ty, [ty; 2], move |[a, b]| (double(a) * double(b)).to_bits()),
            ("fma", Some(F64)) => {
                self.map(ty, [ty; 3], move |[a, b, c]| double(a).mul_add(double(b), double(c)).to_bits())
            }
            ("add", _) => self.map_real(ty, finish, move |[a, b]| format.add(a, b, rounding)),
            ("sub", _) => self.map_real(ty, finish, move |[a, b]| format.add(a, -b, rounding)),
            ("mul", _) => self.map_real(ty, finish, move |[a, b]| format.mul(a, b, rounding)),
            ("div", _) => self.map_real(ty, finish, move |[a, b]| format.div(a, b, rounding)),
            ("fma" | "mad", _) => self.map_real(ty, finish, move |[a, b, c]| format.fma(a, b, c, rounding)),
            ("rcp", _) => self.map_real(ty, finish, move |[a]| format.div(1.0, a, rounding)),
            ("sqrt", _) => self.map_real(ty, finish, move |[a]| format.sqrt(a, rounding)),
            _ => Err(invalid!("expected .approx")),
        }
    }

    fn approximate(&mut self, name: &str, mode: &str, ty: Type, finish: Finish) -> Result {
        let format = finish.format;
        let function: fn(f64) -> f64 = match (name, mode) {
            ("div", "full") => return self.map_real(ty, finish, move |[a, b]| format.nearest(a / b)),
            ("div", _) => {
                // It multiplies by a reciprocal, which underflows for a divisor past 2^126.
                let quotient = |a: f64, b: f64| if b.abs() > 2f64.powi(126) { a * 0f64.copysign(b) } else { a / b };
                return self.map_real(ty, finish, move |[a, b]| format.nearest(quotient(a, b)));
            }
            ("rcp", "approx") => f64::recip,
            ("sqrt", "approx") => f64::sqrt,
            ("rsqrt", "approx") => |a| a.sqrt().recip(),
            ("sin", "approx") => f64::sin,
            ("cos", "approx") => f64::cos,
            ("lg2", "approx") => f64::log2,
            ("ex2", "approx") => f64::exp2,
            ("tanh", "approx") => f64::tanh,
            _ => return Err(invalid!("it has no .{mode} form")),
        };
        // The flushing f64 forms compute only the upper word.
        let kept = if format == F64 && finish.flushes { u64::MAX << 32 } else { u64::MAX };
        self.map_real(ty, finish, move |[a]| format.nearest(function(a)) & kept)
    }

    fn extreme(&mut self, wants_less: bool, ty: Type, finish: Finish) -> Result {
        let (propagates_nan, format) = (self.flag("NaN"), finish.format);
        let pick = move |a: f64, b: f64| match (a.is_nan(), b.is_nan()) {
            (false, false) if a.total_cmp(&b).is_lt() == wants_less => a,
            (false, false) => b,
            _ if propagates_nan => f64::NAN,
            (true, _) => b,
            (false, true) => a,
        };
        if self.operands.len() == 4 {
            return self.map_real(ty, finish, move |[a, b, c]| format.nearest(pick(pick(a, b), c)));
        }
        self.map_real(ty, finish, move |[a, b]| format.nearest(pick(a, b)))
    }
}
