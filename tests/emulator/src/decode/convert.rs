//! `cvt`.

use super::Decoder;
use super::real::Finish;
use crate::failure::{Result, invalid};
use crate::float::{BF16, F16, F32, F64, Format, Rounding, TF32};
use crate::ptx::Type;
use choir_driver_core::float8::Float8;

fn float8_pair(name: &str) -> Option<Float8> {
    match name {
        "e4m3x2" => Some(Float8::E4M3),
        "e5m2x2" => Some(Float8::E5M2),
        _ => None,
    }
}

impl Decoder<'_, '_> {
    pub(super) fn convert(&mut self) -> Result {
        if let Some(position) = self.modifiers.iter().position(|name| float8_pair(name).is_some()) {
            return self.convert_float8(position + 1 == self.modifiers.len());
        }
        let (to, from) = (self.ty()?, self.ty()?);
        if from.packed || to.packed && from.format() != Some(F32) {
            return Err(invalid!("the emulator does not know this conversion"));
        }
        let unrounded = || invalid!("expected a rounding mode");
        match (to.format(), from.format()) {
            (None, None) if self.flag("sat") => self.map(to, [from], move |[a]| to.saturate(from.integer(a))),
            (None, None) => self.map(to, [from], move |[a]| to.extend(from.extend(a))),
            (Some(format), None) => {
                let (rounding, finish) = (self.rounding("").ok_or_else(unrounded)?, self.finish(format));
                self.map(to, [from], move |[a]| finish.write(format.round_integer(from.integer(a), rounding)))
            }
            (None, Some(format)) => {
                let (rounding, finish) = (self.rounding("i").ok_or_else(unrounded)?, self.finish(format));
                // NaN gives 0, except that it gives only the top bit from f64 or to 64 bits.
                let nan = if format == F64 || to.bits == 64 { to.extend(1 << (to.bits - 1)) } else { 0 };
                self.map(to, [from], move |[a]| match finish.read(a) {
                    value if value.is_nan() => nan,
                    value => to.saturate(rounding.to_integer(value) as i128),
                })
            }
            (Some(target), Some(source)) => self.between_floats(to, target, from, source),
        }
    }

    fn convert_float8(&mut self, widens: bool) -> Result {
        self.needs_target(89)?;
        let pair = Type::bits(16);
        match (self.modifier(float8_pair), self.flag("rn"), self.flag("satfinite"), self.choice(&["f16x2", "f32"])) {
            (Some(format), true, false, Some("f16x2")) if widens => {
                let widen = move |bits: u64| F16.nearest(format.value(bits as u8));
                self.map(Type::B32, [pair], move |[a]| widen(a >> 8) << 16 | widen(a))
            }
            (Some(format), true, true, Some("f32")) if !widens => {
                let narrow = move |bits| u64::from(format.saturated(F32.value(bits)));
                self.map(pair, [Type::B32; 2], move |[upper, lower]| narrow(upper) << 8 | narrow(lower))
            }
            _ => Err(invalid!("the emulator does not know this conversion")),
        }
    }

    fn between_floats(&mut self, to: Type, target: Format, from: Type, source: Format) -> Result {
        let (integral, rounding, finish) = (self.rounding("i"), self.rounding(""), self.finish(target));
        if rounding.is_none() && (to.bits < from.bits || target == TF32) {
            return Err(invalid!("expected a rounding mode"));
        }
        if (target, source) == (F32, BF16) && !finish.flushes && !finish.saturates {
            return self.map(to, [from], |[a]| a << 16);
        }
        let largest = if self.flag("satfinite") { target.value(target.infinity() - 1) } else { f64::INFINITY };
        // Only f32 values are flushed.
        let input = Finish { format: source, flushes: finish.flushes && source == F32, ..finish };
        let output = Finish { flushes: finish.flushes && target == F32, ..finish };
        let convert = move |bits| {
            let value = input.read(bits).clamp(-largest, largest);
            let value = integral.map_or(value, |mode| mode.to_integer(value));
            let bits = output.write(target.round(value, rounding.unwrap_or(Rounding::NearestEven)));
            if target == TF32 { bits << 13 } else { bits }
        };
        if to.packed {
            return self.map(to, [from; 2], move |[upper, lower]| convert(upper) << to.bits | convert(lower));
        }
        self.map(to, [from], move |[a]| convert(a))
    }
}
