//! Finds the products of two bytes, and where each byte comes from.

use crate::ir::{Builder, Opcode::*, Value};

/// A scalar, or one lane of a vector.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Lane {
    pub value: Value,
    pub index: Option<u32>,
}

impl Lane {
    pub fn scalar(value: Value) -> Self {
        Self { value, index: None }.traced()
    }

    /// Each lane of a vector, or a scalar alone.
    pub fn all_of(value: Value) -> Vec<Self> {
        let of_vector = |lanes| (0..lanes).map(|index| Self { value, index: Some(index) }.traced()).collect();
        value.ty().lanes().map_or_else(|| vec![Self::scalar(value)], of_vector)
    }

    /// The same number, before it was moved between lanes.
    fn traced(self) -> Self {
        let Self { value, index } = self;
        let constant = |operand| value.operand(operand).as_int().map(|lane| lane as u32);
        let earlier = || match value.opcode().filter(|_| value.is_instruction())? {
            LLVMExtractElement => Some(Self { value: value.operand(0), index: Some(constant(1)?) }),
            LLVMInsertElement if Some(constant(2)?) == index => Some(Self { value: value.operand(1), index: None }),
            LLVMInsertElement => Some(Self { value: value.operand(0), index }),
            LLVMShuffleVector => {
                let (picked, lanes) = (value.picked_lane(index?)?, value.operand(0).ty().lanes()?);
                Some(Self { value: value.operand((picked / lanes) as usize), index: Some(picked % lanes) })
            }
            _ => None,
        };
        earlier().map_or(self, Self::traced)
    }

    /// Of an instruction that works lane by lane.
    pub fn operand(self, index: usize) -> Self {
        Self { value: self.value.operand(index), ..self }.traced()
    }

    pub fn bits(self) -> u32 {
        self.value.ty().element().int_bits().unwrap_or(0)
    }

    pub fn read(self, builder: &Builder) -> Value {
        self.index.map_or(self.value, |index| builder.extract_lane(self.value, builder.i32(index)))
    }

    fn constant(self) -> Option<i64> {
        self.value.constant_lanes().get(self.index.unwrap_or(0) as usize)?.as_int()
    }

    /// The whole bytes by which it is shifted.
    fn shift(self) -> Option<u32> {
        self.operand(1).constant().filter(|bits| bits % 8 == 0).and_then(|bits| u32::try_from(bits / 8).ok())
    }

    /// The first value that has this one's byte number `byte`, and its number there.
    fn origin(self, byte: u32) -> (Value, u32) {
        let bytes = self.bits() / 8;
        let earlier = || match self.value.opcode().filter(|_| self.value.is_instruction())? {
            LLVMTrunc | LLVMZExt | LLVMSExt => Some(byte),
            LLVMLShr | LLVMAShr => byte.checked_add(self.shift()?),
            LLVMShl => byte.checked_sub(self.shift()?),
            _ => None,
        };
        let is_in_operand = |&byte: &u32| self.operand(0).bits().is_multiple_of(8) && byte < self.operand(0).bits() / 8;
        match earlier().filter(is_in_operand) {
            Some(byte) => self.operand(0).origin(byte),
            None => (self.value, self.index.unwrap_or(0) * bytes + byte),
        }
    }
}

/// A byte that was extended.
#[derive(Clone, Copy)]
pub(super) struct Factor {
    pub extended: Lane,
    pub is_signed: bool,
    /// The integer or the vector that has it, and its number there.
    pub holder: Value,
    pub byte: u32,
}

impl Factor {
    fn of(extended: Lane) -> Option<Self> {
        let opcode = extended.value.opcode().filter(|_| extended.value.is_instruction())?;
        let is_signed = matches!(opcode, LLVMSExt | LLVMAShr);
        let byte = match opcode {
            LLVMZExt | LLVMSExt if extended.operand(0).bits() == 8 => 0,
            LLVMZExt | LLVMSExt => {
                let narrow = Self::of(extended.operand(0)).filter(|narrow| is_signed || !narrow.is_signed)?;
                return Some(Self { extended, ..narrow });
            }
            LLVMAnd if extended.operand(1).constant() == Some(0xff) => 0,
            LLVMLShr | LLVMAShr => {
                extended.shift().filter(|shift| u64::from(*shift) * 8 + 8 == extended.bits().into())?
            }
            _ => return None,
        };
        let (holder, byte) = extended.operand(0).origin(byte);
        Some(Self { extended, is_signed, holder, byte })
    }

    /// The two whose exact product `term` is, if it has 32 bits.
    pub fn both_in(term: Lane) -> Option<[Self; 2]> {
        let opcode = term.value.opcode().filter(|_| term.value.is_instruction() && term.bits() == 32)?;
        let is_widened = matches!(opcode, LLVMZExt | LLVMSExt) && term.operand(0).bits() == 16;
        let product = Some(if is_widened { term.operand(0) } else { term }).filter(|it| it.value.is(LLVMMul))?;
        let factors = [Self::of(product.operand(0))?, Self::of(product.operand(1))?];
        let may_be_negative = factors.iter().any(|factor| factor.is_signed);
        (!is_widened || may_be_negative == (opcode == LLVMSExt)).then_some(factors)
    }
}
