//! The terms of a kernel's arguments, and of a thread's place in the grid.

use super::atoms::{Fact, LaunchNumber, Needs, Role};
use super::polynomial::Polynomial;
use super::{LaunchProver, Reading, Term, bits_of};
use crate::analysis::closure;
use crate::ir::{Opcode, Type, Value};
use crate::symbols::PURE_OP;
use choir_abi::condition::Input;
use choir_abi::{Param, ParamKind, Slot, SlotKind};
use std::ops::RangeInclusive;

/// A block's index goes before a thread's, so that a guard on their sum takes both out at once.
const THREAD_RANK: u32 = 1;
const BLOCK_RANK: u32 = 2;
pub(super) const FIRST_RANK: u32 = 3;

/// What is known of all the launches of an entry.
pub(crate) struct Launches<'a> {
    /// Its first parameters are the slots.
    pub function: Value,
    pub params: &'a [Param],
    pub slots: &'a [Slot],
    /// The least and the greatest value of one of [`crate::symbols::INDICES`], along an axis.
    pub bounds: &'a dyn Fn(&str, usize) -> (u32, u32),
    pub size_of: &'a dyn Fn(Type) -> u64,
    pub warp_size: u32,
    /// How large a product of a launch's numbers is expected to get, at the least. Zero accepts nearly any test.
    pub moderate: i128,
}

impl Launches<'_> {
    /// Whether an input is the size of something, and so is small if the buffers are. A seed is not.
    pub fn is_size(&self, input: Input) -> bool {
        let Input::Argument { offset, .. } = input else { return true };
        let slot = self.slots.iter().find(|slot| slot.offset == usize::from(offset));
        slot.is_some_and(|slot| slot.kind == SlotKind::Length || ["usize", "isize"].contains(&self.type_name(slot)))
    }

    fn type_name(&self, slot: &Slot) -> &str {
        slot.param
            .map(|param| &self.params[param])
            .filter(|it| it.kind == ParamKind::Value)
            .map_or("", |it| &it.type_name)
    }
}

impl LaunchProver<'_> {
    /// The term of a parameter, or of a load from one that is passed as bytes.
    pub(super) fn argument(&mut self, value: Value) -> Option<Term> {
        let (param, within) = if value.is(Opcode::LLVMLoad) { self.place_of(value.operand(0))? } else { (value, 0) };
        let launches = self.launches;
        let slot = launches.slots.get(launches.function.params().iter().position(|&it| it == param)?)?;
        let bits = bits_of(value)?;
        let size = bits.div_ceil(8) as usize;
        let is_in_slot = slot.kind != SlotKind::Address && within.checked_add(size)? <= slot.size;
        if !is_in_slot || !size.is_power_of_two() {
            return None;
        }
        // Either reading is right. A factor is taken for a size, and what is only added for an offset.
        let is_signed = ["i8", "i16", "i32", "i64", "isize"].contains(&launches.type_name(slot)) && !is_factor(value);
        let range = if is_signed { Reading::Signed } else { Reading::Unsigned }.range(bits);
        let input = Input::Argument { offset: (slot.offset + within).try_into().ok()?, size: size as u8, is_signed };
        Some(self.atoms.launch_number(LaunchNumber::Input(input), range)?.into())
    }

    /// What `pointer` points into, and how many bytes in, if that is constant.
    fn place_of(&mut self, pointer: Value) -> Option<(Value, usize)> {
        let base = crate::analysis::base_object(pointer);
        let offset = (!base.is_instruction()).then(|| self.bytes_between(base, pointer))??;
        Some((base, offset.value.as_constant().filter(|_| offset.needs.is_nothing())?.try_into().ok()?))
    }

    /// The term of an operation that tells a thread where it is.
    pub(super) fn place(&mut self, call: Value) -> Option<Term> {
        let name = call.callee_name();
        if let Some(known) = self.places.get(&name) {
            return Some(known.clone());
        }
        let warp = i128::from(self.launches.warp_size);
        let axis = |name: &str| ["x", "y", "z"].iter().position(|&axis| axis == name);
        let term = match name.strip_prefix(PURE_OP)?.rsplit_once('_')? {
            ("lane", "id") => self.index_below(&warp.into(), 1, THREAD_RANK, Role::Bound)?,
            ("warp", "id") => {
                let threads = (0..3).try_fold(1.into(), |all, axis| Some(&all * &self.size("block_dim", axis)?))?;
                self.index_below(&threads, warp, THREAD_RANK, Role::Bound)?
            }
            ("thread_idx", name) => {
                let threads = self.size("block_dim", axis(name)?)?;
                self.index_below(&threads, 1, THREAD_RANK, Role::Bound)?
            }
            ("block_idx", name) => {
                let blocks = self.size("grid_dim", axis(name)?)?;
                self.index_below(&blocks, 1, BLOCK_RANK, Role::LastResort)?
            }
            (size @ ("block_dim" | "grid_dim"), name) => self.size(size, axis(name)?)?.into(),
            _ => return None,
        };
        self.places.insert(name, term.clone());
        Some(term)
    }

    fn size(&mut self, name: &str, axis: usize) -> Option<Polynomial> {
        let (least, greatest) = (self.launches.bounds)(name, axis);
        let input = if name == "grid_dim" { Input::Grid(axis as u8) } else { Input::Block(axis as u8) };
        match RangeInclusive::new(i128::from(least), greatest.into()) {
            _ if least == greatest => Some(i128::from(least).into()),
            range => self.atoms.launch_number(LaunchNumber::Input(input), range),
        }
    }

    /// A new index, which times `step` is less than `count`.
    fn index_below(&mut self, count: &Polynomial, step: i128, rank: u32, role: Role) -> Option<Term> {
        let atom = self.atoms.add(rank, 0..=(self.atoms.range(count).end() - 1) / step)?;
        let bound = (count - &Polynomial::from(atom).scaled(step)).plus(-1);
        self.atoms[atom].facts.push(Fact::new(bound, &Needs::default(), role));
        Some(atom.into())
    }
}

/// Whether the value, or a cast of it, is multiplied or divides.
fn is_factor(value: Value) -> bool {
    use Opcode::*;
    let casts = closure([value], |value| value.users().into_iter().filter(|user| user.is_cast()));
    let mut users = casts.into_iter().flat_map(Value::users);
    users.any(|user| matches!(user.opcode(), Some(LLVMMul | LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem)))
}
