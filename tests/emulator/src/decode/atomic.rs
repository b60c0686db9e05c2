//! `atom` and `red`. Only one lane of one kernel runs at a time, so a plain read and write is atomic.

use super::Decoder;
use super::access::SCOPES;
use crate::failure::{Result, invalid, violation};
use crate::float::{F32, Rounding};
use crate::machine::each_lane;
use crate::machine::program::SINK;
use crate::machine::spaces::{classify, read, write};
use crate::ptx::{Space, Type};

/// The new value of one element.
pub fn update(operation: &str, ty: Type, space: Space, [old, b, c]: [u64; 3]) -> u64 {
    let (old, b) = (ty.extend(old), ty.extend(b));
    match (operation, ty.format()) {
        ("exch", _) => b,
        ("cas", _) if old == b => c,
        ("cas", _) => old,
        // In global memory, `add.f32` flushes subnormals.
        ("add", Some(F32)) if space == Space::Global => {
            F32.flush(F32.add(F32.value(F32.flush(old)), F32.value(F32.flush(b)), Rounding::NearestEven))
        }
        ("add", Some(format)) => format.add(format.value(old), format.value(b), Rounding::NearestEven),
        ("min", Some(format)) => format.nearest(format.value(old).min(format.value(b))),
        ("max", Some(format)) => format.nearest(format.value(old).max(format.value(b))),
        ("add", None) => old.wrapping_add(b),
        ("min", None) => ty.integer(old).min(ty.integer(b)) as u64,
        ("max", None) => ty.integer(old).max(ty.integer(b)) as u64,
        ("inc", _) if old >= b => 0,
        ("inc", _) => old + 1,
        ("dec", _) if old == 0 || old > b => b,
        ("dec", _) => old - 1,
        ("and", _) => old & b,
        ("or", _) => old | b,
        _ => old ^ b,
    }
}

impl Decoder<'_, '_> {
    pub(super) fn atomic(&mut self, name: &str) -> Result {
        let operation = self.required(&["add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"])?;
        let (space, count, ty) = (self.space(), self.vector_len(), self.ty()?);
        if !matches!(space, Space::Generic | Space::Global | Space::Shared | Space::Cluster) {
            return Err(invalid!("atomics work on global and shared memory"));
        }
        self.choice(&["relaxed", "acquire", "release", "acq_rel"]);
        self.choice(SCOPES);
        self.flag("noftz");
        let (first, has_policy) = (usize::from(name == "atom"), self.cache_hints());
        self.arity(first + 2 + usize::from(operation == "cas") + usize::from(has_policy))?;
        let results = if name == "atom" { self.vector(0, ty, count, true)? } else { vec![SINK; count] };
        let (address, values) = (self.address(first, space)?, self.vector(first + 1, ty, count, false)?);
        let replacement = if operation == "cas" { self.source(first + 2, ty)? } else { SINK };
        self.effect(move |warp, spaces, mask| {
            warp.polled = true;
            spaces.count(space, count * ty.size(), mask, |lane| address.of(&warp.registers, lane));
            let mut changed = spaces.global.changed;
            each_lane(mask, |lane| {
                let address = address.of(&warp.registers, lane);
                let (space, address) = if space == Space::Generic { classify(address) } else { (space, address) };
                if !matches!(space, Space::Global | Space::Shared | Space::Cluster) {
                    return Err(violation!(INVALID_ADDRESS_SPACE, "an atomic on {space:?} memory"));
                }
                let bytes = spaces.access(&mut [], space, address, count * ty.size(), true)?;
                for (index, cell) in bytes.chunks_mut(ty.size()).enumerate() {
                    let old = read(cell);
                    let operands = [old, warp.registers[values[index]][lane], warp.registers[replacement][lane]];
                    let half =
                        |shift: u32| (update(operation, ty, space, operands.map(|x| x >> shift)) & ty.mask()) << shift;
                    let new = if ty.packed { half(0) | half(ty.bits) } else { half(0) };
                    // The host may write mapped memory at any time; a failed `cas` must not undo that.
                    if new != old {
                        write(cell, new);
                        changed = true;
                    }
                    warp.registers[results[index]][lane] = old;
                }
                Ok(())
            })?;
            spaces.global.changed = changed;
            Ok(())
        });
        Ok(())
    }
}
