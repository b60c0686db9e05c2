//! Turns operands into registers, checking their sizes.

use super::Decoder;
use crate::failure::{Result, invalid};
use crate::machine::program::{Lanes, Reg, SINK, Special};
use crate::ptx::{Declared, Literal, Operand, Space, Type};

#[derive(Clone, Copy)]
pub struct Address {
    base: Reg,
    offset: u64,
    /// An address in a 32-bit register wraps at 32 bits.
    mask: u64,
}

impl Address {
    #[inline]
    pub fn of(self, registers: &[Lanes], lane: usize) -> u64 {
        registers[self.base][lane].wrapping_add(self.offset) & self.mask
    }
}

fn special(name: &str) -> Option<Special> {
    let (name, axis) = name.split_once('.').unwrap_or((name, ""));
    let axis = ["x", "y", "z"].iter().position(|known| *known == axis);
    Some(match name {
        "%tid" => Special::Thread(axis?),
        "%ntid" => Special::BlockSize(axis?),
        "%ctaid" => Special::Block(axis?),
        "%nctaid" => Special::GridSize(axis?),
        "%clusterid" => Special::Cluster(axis?),
        "%nclusterid" => Special::Clusters(axis?),
        "%cluster_ctaid" => Special::BlockInCluster(axis?),
        "%cluster_nctaid" => Special::ClusterShape(axis?),
        "%cluster_ctarank" => Special::Rank,
        "%cluster_nctarank" => Special::ClusterSize,
        "%is_explicit_cluster" => Special::IsExplicitCluster,
        "%laneid" => Special::Lane,
        "%warpid" => Special::Warp,
        "%lanemask_lt" => Special::LaneMask([true, false, false]),
        "%lanemask_le" => Special::LaneMask([true, true, false]),
        "%lanemask_eq" => Special::LaneMask([false, true, false]),
        "%lanemask_ge" => Special::LaneMask([false, true, true]),
        "%lanemask_gt" => Special::LaneMask([false, false, true]),
        "%dynamic_smem_size" => Special::DynamicShared,
        "%total_smem_size" => Special::TotalShared,
        _ => return None,
    })
}

impl<'a> Decoder<'a, '_> {
    pub(super) fn temporary(&mut self) -> Reg {
        self.linker.program.registers += 1;
        self.linker.program.registers - 1
    }

    pub(super) fn constant(&mut self, value: u64) -> Reg {
        if let Some(&register) = self.linker.constants.get(&value) {
            return register;
        }
        let register = self.temporary();
        self.linker.constants.insert(value, register);
        self.linker.program.constants.push((register, value));
        register
    }

    /// The innermost declaration of a name in the function, and its scope.
    pub(super) fn lookup(&self, name: &'a str) -> Option<(usize, &'a Declared<'a>)> {
        let function = self.function;
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let number = name[stem.len()..].parse::<u64>().ok();
        let outward = |&scope: &usize| (scope != 0).then(|| function.parents[scope]);
        std::iter::successors(Some(self.scope), outward).find_map(|scope| {
            let exact = function.names.get(&(scope, name)).filter(|found| !matches!(found, Declared::Registers(..)));
            let in_range =
                |found: &&Declared| matches!(found, Declared::Registers(_, n) if number.is_some_and(|i| i < *n));
            Some((scope, exact.or_else(|| function.names.get(&(scope, stem)).filter(in_range))?))
        })
    }

    /// A declared register and its width.
    pub(super) fn register(&mut self, name: &'a str) -> Option<(Reg, u32)> {
        let (scope, Declared::Register(ty) | Declared::Registers(ty, _)) = self.lookup(name)? else { return None };
        if !self.registers.contains_key(&(scope, name)) {
            let register = self.temporary();
            self.registers.insert((scope, name), register);
        }
        Some((self.registers[&(scope, name)], ty.width()))
    }

    pub(super) fn declared_register(&mut self, name: &'a str, ty: Type) -> Result<Reg> {
        let (register, width) = self.register(name).ok_or_else(|| invalid!("`{name}` is not a declared register"))?;
        // `ld`, `st` and `cvt` may use a wider register than their type.
        if width < ty.width() || (ty == Type::PRED && width != 1) {
            return Err(invalid!("`{name}` has {width} bits, and the operand {}", ty.width()));
        }
        Ok(register)
    }

    pub(super) fn arity(&self, count: usize) -> Result {
        if self.operands.len() == count { Ok(()) } else { Err(invalid!("expected {count} operands")) }
    }

    pub(super) fn operand(&self, index: usize) -> Result<&'a Operand<'a>> {
        self.operands.get(index).ok_or_else(|| invalid!("too few operands"))
    }

    /// The parts of a vector operand; any other operand is its only part.
    pub(super) fn parts(&self, index: usize) -> Result<&'a [Operand<'a>]> {
        Ok(match self.operand(index)? {
            Operand::List(parts) => parts,
            single => std::slice::from_ref(single),
        })
    }

    pub(super) fn immediate(&self, index: usize) -> Result<u64> {
        match self.operand(index)? {
            Operand::Literal(Literal::Integer(value)) => Ok(*value),
            _ => Err(invalid!("operand {} must be an integer", index + 1)),
        }
    }

    pub(super) fn written(&mut self, operand: &'a Operand<'a>, ty: Type) -> Result<Reg> {
        match operand {
            Operand::Name("_", 0) => Ok(SINK),
            Operand::Name(name, 0) => self.declared_register(name, ty),
            _ => Err(invalid!("a result must be a register")),
        }
    }

    pub(super) fn result(&mut self, index: usize, ty: Type) -> Result<Reg> {
        self.written(self.operand(index)?, ty)
    }

    /// `d` or `d|p`.
    pub(super) fn result_and_predicate(&mut self, ty: Type) -> Result<[Reg; 2]> {
        match self.parts(0)? {
            [result] => Ok([self.written(result, ty)?, SINK]),
            [result, predicate] => Ok([self.written(result, ty)?, self.written(predicate, Type::PRED)?]),
            _ => Err(invalid!("expected one or two results")),
        }
    }

    pub(super) fn vector(&mut self, index: usize, ty: Type, count: usize, is_result: bool) -> Result<Vec<Reg>> {
        let parts = self.parts(index)?;
        if parts.len() != count {
            return Err(invalid!("operand {} must have {count} parts", index + 1));
        }
        parts.iter().map(|part| if is_result { self.written(part, ty) } else { self.value(part, ty) }).collect()
    }

    pub(super) fn source(&mut self, index: usize, ty: Type) -> Result<Reg> {
        self.value(self.operand(index)?, ty)
    }

    /// All operands from `first` on.
    pub(super) fn sources<const N: usize>(&mut self, first: usize, types: [Type; N]) -> Result<[Reg; N]> {
        self.arity(first + N)?;
        let mut registers = [SINK; N];
        for index in 0..N {
            registers[index] = self.source(first + index, types[index])?;
        }
        Ok(registers)
    }

    /// A register that holds the operand. It may take a step of its own to get it there.
    pub(super) fn value(&mut self, operand: &'a Operand<'a>, ty: Type) -> Result<Reg> {
        match *operand {
            Operand::Literal(literal) => Ok(self.constant(ty.encode(literal))),
            Operand::Not(name) => {
                let (negated, predicate) = (self.temporary(), self.declared_register(name, Type::PRED)?);
                self.compute([negated], [predicate], |[value]| [!value]);
                Ok(negated)
            }
            Operand::Name(name, 0) if self.register(name).is_some() => self.declared_register(name, ty),
            Operand::Name(name, offset) => {
                if let Some(register) = self.special_register(name) {
                    return Ok(register);
                }
                let (_, base, start) = self.symbol(name)?;
                let offset = start.wrapping_add(offset);
                if base == self.constant(0) {
                    return Ok(self.constant(offset));
                }
                let address = self.temporary();
                self.compute([address], [base], move |[base]| [base.wrapping_add(offset)]);
                Ok(address)
            }
            Operand::List(ref parts) if parts.len() == 1 => self.value(&parts[0], ty),
            Operand::Address(_) | Operand::Tile(..) | Operand::List(_) => Err(invalid!("expected a scalar operand")),
        }
    }

    fn special_register(&mut self, name: &'a str) -> Option<Reg> {
        match name {
            "%smid" | "%gridid" => return Some(self.constant(0)),
            "%nsmid" => return Some(self.constant(crate::driver::MULTIPROCESSORS.into())),
            "%nwarpid" => return Some(self.constant(64)),
            "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => {
                let time = self.temporary();
                let now = || std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
                self.compute([time], [], move |[]| [now()]);
                return Some(time);
            }
            _ => {}
        }
        special(name).map(|special| self.special(special))
    }

    pub(super) fn special(&mut self, special: Special) -> Reg {
        if !self.linker.specials.contains_key(&special) {
            let register = self.temporary();
            self.linker.specials.insert(special, register);
            self.linker.program.specials.push((register, special));
        }
        self.linker.specials[&special]
    }

    /// The instruction's state space.
    pub(super) fn space(&mut self) -> Space {
        self.modifier(Space::named).unwrap_or(Space::Generic)
    }

    /// `[…]`, as an address in `space`.
    pub(super) fn address(&mut self, index: usize, space: Space) -> Result<Address> {
        let Operand::Address(inner) = self.operand(index)? else { return Err(invalid!("expected an address")) };
        self.address_in(inner, space)
    }

    /// What stands between the brackets of an address.
    pub(super) fn address_in(&mut self, inner: &'a Operand<'a>, space: Space) -> Result<Address> {
        let Operand::Name(name, offset) = *inner else {
            return Ok(Address { base: self.value(inner, Type::B64)?, offset: 0, mask: u64::MAX });
        };
        if let Some((base, width)) = self.register(name) {
            if width < if matches!(space, Space::Generic | Space::Global) { 64 } else { 32 } {
                return Err(invalid!("`{name}` is too narrow for an address"));
            }
            return Ok(Address { base, offset, mask: Type::bits(width).mask() });
        }
        let (own_space, base, start) = self.symbol(name)?;
        let window = match space {
            Space::Generic => self.linker.globals.window(own_space),
            Space::Cluster if own_space == Space::Shared => 0,
            _ if space == own_space => 0,
            _ => return Err(invalid!("`{name}` is in the {own_space:?} space")),
        };
        Ok(Address { base, offset: (window + start).wrapping_add(offset), mask: u64::MAX })
    }
}
