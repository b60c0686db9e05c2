//! Takes an instruction's operands and modifiers one by one. Whatever is left over is refused.

use crate::alu::Type;
use crate::assembly::{Kind, Operand, Statement, number};
use crate::chip::Family;
use crate::machine::registers::{ACCUMULATORS, DISCARDED, EXEC, FLAT_SCRATCH, M0, SCC, TEMPORARIES, VCC};
use crate::machine::spaces::{PRIVATE_APERTURE, SHARED_APERTURE, Spaces};
use crate::machine::waits::{Access, Registers};
use crate::machine::{Action, Wave};
use choir_driver_core::failure::Result;
use choir_driver_core::float::{BF16, F32, F64, Rounding};
use std::collections::VecDeque;
use std::sync::Arc;

/// The error says why the instruction cannot run here.
pub type Decoded<T = ()> = std::result::Result<T, String>;

pub fn unknown() -> String {
    "the emulator does not know this instruction".into()
}

/// For an instruction that cannot fail, and touches no memory.
pub fn on_wave(action: impl Fn(&mut Wave) + Send + Sync + 'static) -> Action {
    Box::new(move |wave, _| {
        action(wave);
        Ok(())
    })
}

pub fn fallible(action: impl Fn(&mut Wave, &mut Spaces) -> Result + Send + Sync + 'static) -> Action {
    Box::new(action)
}

/// Where an instruction is.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub family: Family,
    pub address: u64,
    /// Its first word.
    pub encoding: u32,
    /// Those of all instructions.
    pub addresses: &'a Arc<[u64]>,
}

/// A value that is the same for all lanes.
#[derive(Clone, Copy)]
pub enum Uniform {
    Register { first: usize, is_wide: bool },
    Constant(u64),
}

impl Uniform {
    #[inline]
    pub fn get(self, wave: &Wave) -> u64 {
        match self {
            Self::Register { first, is_wide } => wave.scalar(first, is_wide),
            Self::Constant(value) => value,
        }
    }
}

/// Neighbouring registers of one kind.
#[derive(Clone, Copy)]
pub struct Span {
    pub first: usize,
    pub count: usize,
}

impl Span {
    pub fn of_vectors(kind: Kind<'_>) -> Option<Self> {
        match kind {
            Kind::Vector { first, count } => Some(Self { first, count }),
            Kind::Accumulator { first, count } => Some(Self { first: ACCUMULATORS + first, count }),
            _ => None,
        }
    }

    fn of_scalars(kind: Kind<'_>) -> Option<Self> {
        let (name, count, offset) = match kind {
            Kind::Scalar { first, count } => return Some(Self { first, count }),
            Kind::Temporary { first, count } => return Some(Self { first: TEMPORARIES + first, count }),
            Kind::Named("m0") => return Some(Self { first: M0, count: 1 }),
            Kind::Named(name) => match name.rsplit_once('_') {
                Some((pair, "lo")) => (pair, 1, 0),
                Some((pair, "hi")) => (pair, 1, 1),
                _ => (name, 2, 0),
            },
            _ => return None,
        };
        let pairs = [("vcc", VCC), ("exec", EXEC), ("flat_scratch", FLAT_SCRATCH)];
        pairs.into_iter().find(|&(known, _)| known == name).map(|(_, first)| Self { first: first + offset, count })
    }

    pub fn expect(self, count: usize) -> Decoded<usize> {
        if self.count == count {
            Ok(self.first)
        } else {
            Err(format!("the emulator expects {count} registers, not {}", self.count))
        }
    }
}

/// The bits of a constant, as a source of this type gets them.
fn constant(kind: Kind<'_>, ty: Type) -> Option<u64> {
    let bits = match (kind, ty) {
        (Kind::Integer(value), _) => value.cast_unsigned(),
        (Kind::Literal(word), Type::Float(F64)) if word >> 32 == 0 => word << 32,
        (Kind::Literal(word), Type::Signed(64)) => i64::from(word as i32).cast_unsigned(),
        (Kind::Literal(word), _) => word,
        (Kind::Real(value), Type::Float(BF16) | Type::Pair(BF16)) => BF16.round(value, Rounding::Zero),
        (Kind::Real(value), Type::Float(format) | Type::Pair(format)) => format.nearest(value),
        (Kind::Real(value), _) => if ty.is_wide() { F64 } else { F32 }.nearest(value),
        (Kind::Named("null" | "off"), _) => 0,
        (Kind::Named("src_shared_base"), _) => SHARED_APERTURE,
        (Kind::Named("src_private_base"), _) => PRIVATE_APERTURE,
        (Kind::Named("src_shared_limit"), _) => SHARED_APERTURE | u64::from(u32::MAX),
        (Kind::Named("src_private_limit"), _) => PRIVATE_APERTURE | u64::from(u32::MAX),
        _ => return None,
    };
    Some(if ty.is_wide() { bits } else { u64::from(bits as u32) })
}

pub struct Decoder<'a> {
    pub site: Site<'a>,
    pub name: &'a str,
    /// See [`Statement::has_suffix`].
    pub has_suffix: bool,
    pub uses: Vec<(Registers, Access)>,
    operands: VecDeque<&'a str>,
    modifiers: Vec<&'a str>,
}

impl<'a> Decoder<'a> {
    pub fn new(text: &'a str, site: Site<'a>) -> Self {
        let Statement { name, has_suffix, operands, modifiers } = Statement::parse(text);
        Self { site, name, has_suffix, uses: Vec::new(), operands: operands.into(), modifiers }
    }

    pub fn expect_end(&self) -> Decoded {
        let left = self.operands.iter().chain(&self.modifiers).next();
        left.map_or(Ok(()), |word| Err(format!("the emulator does not know `{word}` here")))
    }

    /// Takes all words that are left.
    pub fn rest(&mut self) -> Vec<&'a str> {
        self.operands.drain(..).chain(self.modifiers.drain(..)).collect()
    }

    pub fn operands_left(&self) -> usize {
        self.operands.len()
    }

    pub fn has_modifiers(&self) -> bool {
        !self.modifiers.is_empty()
    }

    pub fn operand(&mut self) -> Decoded<Operand<'a>> {
        self.operands.pop_front().map(Operand::parse).ok_or_else(|| "the emulator expects more operands".into())
    }

    /// The low half of the encoding, where scalar instructions keep a constant.
    pub fn immediate(&self) -> u16 {
        self.site.encoding as u16
    }

    /// The type of a mask as a scalar.
    pub fn mask_type(&self) -> Type {
        Type::Unsigned(if self.site.family.is_cdna() { 64 } else { 32 })
    }

    /// Takes the modifier `name` or `name:value`, and gives the value.
    pub fn modifier(&mut self, name: &str) -> Option<&'a str> {
        let value = |word: &'a str| word.strip_prefix(name).filter(|rest| rest.is_empty() || rest.starts_with(':'));
        let index = self.modifiers.iter().position(|word| value(word).is_some())?;
        value(self.modifiers.remove(index)).map(|value| value.trim_start_matches(':'))
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.modifier(name).is_some()
    }

    pub fn number(&mut self, name: &str) -> Decoded<Option<i64>> {
        self.modifier(name).map(|text| number(text).ok_or_else(|| format!("`{name}` is no number"))).transpose()
    }

    /// Takes a modifier such as `op_sel:[0,1]`.
    pub fn list(&mut self, name: &str) -> Option<Vec<usize>> {
        self.modifier(name).map(|text| text.split(['[', ',', ']']).filter_map(|item| item.parse().ok()).collect())
    }

    /// As [`Self::list`], for a bit for each operand.
    pub fn bits(&mut self, name: &str, default: bool) -> [bool; 4] {
        let list = self.list(name).unwrap_or_default();
        std::array::from_fn(|index| list.get(index).map_or(default, |&bit| bit == 1))
    }

    pub fn note_scalars(&mut self, first: usize, ty: Type, access: Access) {
        self.uses.push((Registers::scalars(first, if ty.is_wide() { 2 } else { 1 }), access));
    }

    /// The next operand, which is some vector registers. The caller notes their use.
    pub fn vector_span(&mut self) -> Decoded<Span> {
        Span::of_vectors(self.operand()?.kind).ok_or_else(|| "the emulator expects a vector register".into())
    }

    /// Takes this many vector registers, and gives the first.
    pub fn vectors(&mut self, count: usize, access: Access) -> Decoded<usize> {
        let first = self.vector_span()?.expect(count)?;
        self.uses.push((Registers::vectors(first, count), access));
        Ok(first)
    }

    /// Takes this many scalar registers, and gives the first.
    pub fn scalars(&mut self, count: usize, access: Access) -> Decoded<usize> {
        let kind = self.operand()?.kind;
        if kind == Kind::Named("null") && count <= 2 {
            return Ok(DISCARDED);
        }
        let first = Span::of_scalars(kind).ok_or("the emulator expects a scalar register")?.expect(count)?;
        self.uses.push((Registers::scalars(first, count), access));
        Ok(first)
    }

    /// Takes the scalar registers that get a value of this type.
    pub fn scalar_target(&mut self, ty: Type) -> Decoded<usize> {
        self.scalars(if ty.is_wide() { 2 } else { 1 }, Access::Write)
    }

    pub fn uniform(&mut self, ty: Type) -> Decoded<Uniform> {
        let operand = self.operand()?;
        self.as_uniform(operand.kind, ty)
    }

    pub fn as_uniform(&mut self, kind: Kind<'_>, ty: Type) -> Decoded<Uniform> {
        if kind == Kind::Named("src_scc") {
            return Ok(Uniform::Register { first: SCC, is_wide: false });
        }
        let Some(span) = Span::of_scalars(kind) else {
            return constant(kind, ty)
                .map(Uniform::Constant)
                .ok_or_else(|| "the emulator does not know an operand".into());
        };
        let first = span.expect(if ty.is_wide() { 2 } else { 1 })?;
        self.note_scalars(first, ty, Access::Read);
        Ok(Uniform::Register { first, is_wide: ty.is_wide() })
    }
}
