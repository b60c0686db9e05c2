//! `mov`, and conversions between address spaces.

use super::Decoder;
use crate::failure::{Result, invalid};
use crate::machine::neighbours::RANK_SHIFT;
use crate::machine::program::{SINK, Special};
use crate::machine::spaces::classify;
use crate::ptx::{Operand, Space, Type};

impl Decoder<'_, '_> {
    pub(super) fn mov(&mut self) -> Result {
        let ty = self.ty()?;
        self.arity(2)?;
        match (self.parts(0)?.len(), self.parts(1)?.len()) {
            (1, 1) => {
                let (result, source) = (self.vector(0, ty, 1, true)?[0], self.source(1, ty)?);
                self.compute([result], [source], |value| value);
                if matches!(self.operand(1)?, &Operand::Name(name, 0) if self.register(name).is_some_and(|(_, bits)| bits == 32))
                {
                    self.linker.moves.entry(result).or_default().push(source);
                    self.linker.moves.entry(source).or_default().push(result);
                }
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
            let (result, [address]) = (self.result(0, Type::PRED)?, self.sources(1, [Type::B64])?);
            let rank = self.special(Special::Rank);
            self.compute([result], [address, rank], move |[address, rank]| {
                let is_inside = match classify(address) {
                    _ if bank != 0 && address.wrapping_sub(bank) < 1 << 16 => space == Space::Const,
                    (Space::Cluster, shared) if space == Space::Shared => shared >> RANK_SHIFT == rank,
                    (found, _) => space == found,
                };
                [is_inside.into()]
            });
            return Ok(());
        }
        self.required(&["u64"])?;
        let change = if self.flag("to") { window.wrapping_neg() } else { window };
        self.map(Type::B64, [Type::B64], move |[address]| address.wrapping_add(change))
    }
}
