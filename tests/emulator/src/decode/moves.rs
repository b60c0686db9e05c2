//! `mov`, and conversions between address spaces.

use super::Decoder;
use crate::failure::{Result, invalid};
use crate::machine::program::SINK;
use crate::machine::spaces::classify;
use crate::ptx::{Space, Type};

impl Decoder<'_, '_> {
    pub(super) fn mov(&mut self) -> Result {
        let ty = self.ty()?;
        self.arity(2)?;
        match (self.parts(0)?.len(), self.parts(1)?.len()) {
            (1, 1) => {
                let (result, source) = (self.vector(0, ty, 1, true)?[0], self.source(1, ty)?);
                self.compute([result], [source], |value| value);
            }
            (count @ (2 | 4), 1) if ty.bits >= 16 => {
                let (part, mut results) = (Type::bits(ty.bits / count as u32), [SINK; 4]);
                results[..count].copy_from_slice(&self.vector(0, part, count, true)?);
                let source = self.source(1, ty)?;
                self.compute(results, [source], move |[a]| {
                    [0, 1, 2, 3].map(|index| a.unbounded_shr(index * part.bits))
                });
            }
            (1, count @ (2 | 4)) if ty.bits >= 16 => {
                let (part, mut sources) = (Type::bits(ty.bits / count as u32), [self.constant(0); 4]);
                sources[..count].copy_from_slice(&self.vector(1, part, count, false)?);
                let result = self.result(0, ty)?;
                self.compute([result], sources, move |parts| {
                    [parts.into_iter().rfold(0, |whole, value| whole << part.bits | part.extend(value))]
                });
            }
            _ => return Err(invalid!("it moves a scalar, or two or four parts of one")),
        }
        Ok(())
    }

    pub(super) fn convert_address(&mut self, name: &str) -> Result {
        let space = self.space();
        let window = self.linker.globals.window(space);
        if space == Space::Generic {
            return Err(invalid!("expected a state space that the emulator knows"));
        }
        if name == "isspacep" {
            let bank = self.linker.globals.constant_bank;
            return self.map(Type::PRED, [Type::B64], move |[address]| {
                let is_constant = bank != 0 && address.wrapping_sub(bank) < 1 << 16;
                (space == if is_constant { Space::Const } else { classify(address).0 }).into()
            });
        }
        self.required(&["u64"])?;
        let change = if self.flag("to") { window.wrapping_neg() } else { window };
        self.map(Type::B64, [Type::B64], move |[address]| address.wrapping_add(change))
    }
}
