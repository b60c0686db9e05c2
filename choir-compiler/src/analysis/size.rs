//! How much code there is for the optimiser to work through, now and once loops are unrolled.

use super::{Loop, closure};
use crate::ir::{Block, Module, Opcode, Predicate, Value};
use crate::optimise::math_calls;
use crate::symbols;
use std::collections::{HashMap, HashSet};

/// The weights, against an instruction of arithmetic. Each check is a way out of its function, and on the CPU each
/// barrier or warp operation becomes a loop.
const BRANCH: u64 = 8;
pub(crate) const CHECK: u64 = 48;
pub(crate) const CALL: u64 = 8;
const WARP_OPERATION: u64 = 16;
const BARRIER: u64 = 64;
const MATH_FUNCTION: u64 = 64;

/// What an instruction adds to the time that its function takes to compile. A call's callee is not counted.
pub(crate) fn weight(instruction: Value) -> u64 {
    match instruction.callee() {
        Some(callee) if !callee.is_declaration() => CALL,
        Some(callee) if callee.name() == symbols::BARRIER || callee.name().starts_with(symbols::MEET) => BARRIER,
        Some(_) if instruction.is_convergent() => WARP_OPERATION,
        _ if math_calls::is_library_call(instruction) => MATH_FUNCTION,
        // A check against a constant length mostly folds away.
        _ if check_condition(instruction).is_some_and(|it| !has_constant_bound(it)) => CHECK,
        _ if instruction.as_branch().is_some() || instruction.is(Opcode::LLVMSwitch) => BRANCH,
        _ => 1,
    }
}

/// The condition, if the instruction branches to a panic.
pub(crate) fn check_condition(instruction: Value) -> Option<Value> {
    let (condition, then, otherwise) = instruction.as_branch()?;
    let panics = |side: Block| side.terminator().is(Opcode::LLVMUnreachable) || symbols::is_failing(side);
    (panics(then) || panics(otherwise)).then_some(condition)
}

fn has_constant_bound(condition: Value) -> bool {
    condition.is(Opcode::LLVMICmp) && condition.operand(1).is_constant() && condition.operand(0).is_instruction()
}

/// The weight of the loop `this`, if the loops whose headers are in `unrolled` are unrolled wherever their rounds can be
/// counted. Past `limit` it is only known to be past it.
///
/// It follows the loop round by round, with the values that follow from constants, since LLVM's C API tells no counts.
pub(crate) fn unrolled_size(
    module: &Module<'_>,
    loops: &[Loop],
    this: &Loop,
    unrolled: &HashSet<Block>,
    limit: u64,
) -> u64 {
    Unroller::walk(module, loops, this, unrolled, limit).size
}

/// How often headers are passed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rounds {
    /// That of the outermost loop.
    pub own: u32,
    pub all: u32,
}

/// The rounds of `this` and of the loops inside it, if constants tell them all, and they weigh no more than `limit`.
pub(crate) fn constant_rounds(module: &Module<'_>, loops: &[Loop], this: &Loop, limit: u64) -> Option<Rounds> {
    let nest = loops.iter().map(|it| it.header).filter(|&header| this.contains(header)).collect();
    let walk = Unroller::walk(module, loops, this, &nest, limit);
    walk.rounds.filter(|_| walk.size <= limit)
}

/// A number or an address: so much more than `base`, or than zero.
#[derive(Clone, Copy, PartialEq)]
struct Offset {
    base: Option<Value>,
    offset: i64,
}

impl Offset {
    fn number(self) -> Option<i64> {
        self.base.is_none().then_some(self.offset)
    }

    fn plus(self, more: i64) -> Self {
        Self { offset: self.offset.wrapping_add(more), ..self }
    }
}

const ZERO: Offset = Offset { base: None, offset: 0 };
/// How far the values from before the loop are followed.
const MOST_DEPTH: u32 = 4;

struct Unroller<'a, 'c> {
    module: &'a Module<'c>,
    loops: &'a [Loop],
    unrolled: &'a HashSet<Block>,
    limit: u64,
    size: u64,
    /// The rounds so far, unless some loop stays a loop.
    rounds: Option<Rounds>,
    outermost: Block,
    /// What each instruction gave when it was last passed.
    values: HashMap<Value, Offset>,
    /// The edges that may be taken in the current round.
    taken: HashSet<(Block, Block)>,
}

impl<'a, 'c> Unroller<'a, 'c> {
    fn walk(module: &'a Module<'c>, loops: &'a [Loop], this: &Loop, unrolled: &'a HashSet<Block>, limit: u64) -> Self {
        let entries = this.header.as_value().users().into_iter().map(Value::block).filter(|&from| !this.contains(from));
        let taken = entries.map(|from| (from, this.header)).collect();
        let mut walk = Self {
            module,
            loops,
            unrolled,
            limit,
            size: 0,
            rounds: Some(Rounds::default()),
            outermost: this.header,
            values: HashMap::new(),
            taken,
        };
        walk.through(this);
        walk
    }

    fn through(&mut self, this: &Loop) {
        let (size_before, phis) = (self.size, this.header.phis());
        if self.unrolled.contains(&this.header) {
            let counters = counting_exits(this);
            loop {
                let carried: Vec<Offset> = phis.iter().map(|&phi| self.merged(phi)).collect();
                self.values.extend(phis.iter().copied().zip(carried));
                self.round(this);
                if self.size > self.limit || !this.latches.iter().any(|&from| self.taken.contains(&(from, this.header)))
                {
                    return;
                }
                if !counters.iter().any(|&exit| self.is_reached(exit) && self.choice(exit).is_some()) {
                    break;
                }
            }
        }
        self.size = size_before;
        self.rounds = None;
        self.values.extend(phis.into_iter().map(|phi| (phi, unknown(phi))));
        self.round(this);
    }

    fn round(&mut self, this: &Loop) {
        self.size += 1;
        if let Some(rounds) = &mut self.rounds {
            rounds.all += 1;
            rounds.own += u32::from(this.header == self.outermost);
        }
        self.taken.retain(|&(_, to)| !this.contains(to));
        let mut inner: Vec<&Loop> = Vec::new();
        for &block in &this.blocks {
            if inner.iter().any(|it| it.contains(block)) || (block != this.header && !self.is_reached(block)) {
                continue;
            }
            match self.loops.iter().find(|it| it.header == block && block != this.header) {
                Some(nested) => {
                    self.through(nested);
                    inner.push(nested);
                }
                None => self.pass(block, block == this.header),
            }
        }
    }

    fn is_reached(&self, block: Block) -> bool {
        block.as_value().users().into_iter().any(|edge| self.taken.contains(&(edge.block(), block)))
    }

    fn pass(&mut self, block: Block, is_header: bool) {
        let end = block.terminator();
        for instruction in block.instructions().into_iter().filter(|&it| it != end && !(is_header && it.is_phi())) {
            let known =
                if instruction.is_phi() { Some(self.merged(instruction)) } else { self.evaluate(instruction, 0) };
            self.size += if known.is_some() { 0 } else { weight(instruction) };
            self.values.insert(instruction, known.unwrap_or(unknown(instruction)));
        }
        let choice = self.choice(block);
        self.size += if choice.is_some() { 0 } else { weight(end) };
        self.taken
            .extend(choice.map_or_else(|| block.successors(), |only| vec![only]).into_iter().map(|to| (block, to)));
    }

    /// Where the block goes, if that is known.
    fn choice(&self, block: Block) -> Option<Block> {
        if let [only] = block.successors()[..] {
            return Some(only);
        }
        let (condition, then, otherwise) = block.terminator().as_branch()?;
        Some(if self.get(condition, 0).number()? != 0 { then } else { otherwise })
    }

    fn merged(&self, phi: Value) -> Offset {
        let taken = phi.incoming().into_iter().filter(|&(_, from)| self.taken.contains(&(from, phi.block())));
        let mut values = taken.map(|(value, _)| self.get(value, 0));
        values.next().filter(|&first| values.all(|other| other == first)).unwrap_or(unknown(phi))
    }

    fn get(&self, value: Value, depth: u32) -> Offset {
        let passed = value.as_int().map(|number| ZERO.plus(number)).or_else(|| self.values.get(&value).copied());
        passed.or_else(|| self.evaluate(value, depth + 1)).unwrap_or(unknown(value))
    }

    /// Numbers are kept sign-extended, as constants are.
    fn evaluate(&self, instruction: Value, depth: u32) -> Option<Offset> {
        use Opcode::*;
        let opcode = instruction.opcode().filter(|_| depth < MOST_DEPTH && instruction.is_instruction())?;
        let known = |index: usize| self.get(instruction.operand(index), depth);
        let signed = |index: usize| known(index).number();
        let unsigned = |index: usize| Some(zero_extended(signed(index)?, instruction.operand(index).ty().int_bits()?));
        let number = match opcode {
            LLVMFreeze | LLVMAddrSpaceCast => return Some(known(0)),
            LLVMSelect => return Some(known(if signed(0)? != 0 { 1 } else { 2 })),
            LLVMGetElementPtr => {
                let (mut address, mut ty) = (known(0), instruction.stepped_type());
                for index in 1..instruction.operands().len() {
                    address = address.plus(signed(index)?.wrapping_mul(self.module.size_of(ty) as i64));
                    ty = ty.element();
                }
                return Some(address);
            }
            LLVMAdd if signed(0).is_none() => return Some(known(0).plus(signed(1)?)),
            LLVMAdd if signed(1).is_none() => return Some(known(1).plus(signed(0)?)),
            LLVMAdd => signed(0)?.wrapping_add(signed(1)?),
            LLVMSub if known(0).base == known(1).base => known(0).offset.wrapping_sub(known(1).offset),
            LLVMMul => signed(0)?.wrapping_mul(signed(1)?),
            LLVMAnd => signed(0)? & signed(1)?,
            LLVMOr => signed(0)? | signed(1)?,
            LLVMXor => signed(0)? ^ signed(1)?,
            LLVMShl => signed(0)?.wrapping_shl(signed(1)? as u32),
            LLVMAShr => signed(0)?.wrapping_shr(signed(1)? as u32),
            LLVMLShr => unsigned(0)?.wrapping_shr(signed(1)? as u32) as i64,
            LLVMUDiv => unsigned(0)?.checked_div(unsigned(1)?)? as i64,
            LLVMURem => unsigned(0)?.checked_rem(unsigned(1)?)? as i64,
            LLVMSDiv => signed(0)?.checked_div(signed(1)?)?,
            LLVMSRem => signed(0)?.checked_rem(signed(1)?)?,
            LLVMTrunc | LLVMSExt => signed(0)?,
            LLVMZExt => unsigned(0)? as i64,
            LLVMICmp => {
                let (left, right) = (known(0), known(1));
                // Sign extension keeps the unsigned order, and offsets from one base are taken not to wrap.
                let by_sign = left.offset.cmp(&right.offset);
                let by_bits =
                    if left.base.is_some() { by_sign } else { (left.offset as u64).cmp(&(right.offset as u64)) };
                (left.base == right.base).then(|| holds(instruction.predicate(), by_sign, by_bits))?.into()
            }
            LLVMCall => match instruction.callee_name().strip_prefix("llvm.")?.rsplit_once('.')?.0 {
                "umin" => unsigned(0)?.min(unsigned(1)?) as i64,
                "umax" => unsigned(0)?.max(unsigned(1)?) as i64,
                "smin" => signed(0)?.min(signed(1)?),
                "smax" => signed(0)?.max(signed(1)?),
                "usub.sat" => unsigned(0)?.saturating_sub(unsigned(1)?) as i64,
                "uadd.with.overflow" | "sadd.with.overflow" => return Some(known(0).plus(signed(1)?)),
                _ => return None,
            },
            // Of one of those sums: its value, or that it did not overflow.
            LLVMExtractValue if known(0) == unknown(instruction.operand(0)) => return None,
            LLVMExtractValue => return Some(if instruction.ty().int_bits() == Some(1) { ZERO } else { known(0) }),
            _ => return None,
        };
        let unused = 64u32.checked_sub(instruction.ty().int_bits()?)?;
        Some(ZERO.plus(number << unused >> unused))
    }
}

fn unknown(value: Value) -> Offset {
    Offset { base: Some(value), offset: 0 }
}

fn zero_extended(number: i64, bits: u32) -> u64 {
    number as u64 & (u64::MAX >> 64u32.saturating_sub(bits))
}

fn holds(predicate: Predicate, by_sign: std::cmp::Ordering, by_bits: std::cmp::Ordering) -> bool {
    use Predicate::*;
    match predicate {
        LLVMIntEQ => by_sign.is_eq(),
        LLVMIntNE => by_sign.is_ne(),
        LLVMIntSLT => by_sign.is_lt(),
        LLVMIntSLE => by_sign.is_le(),
        LLVMIntSGT => by_sign.is_gt(),
        LLVMIntSGE => by_sign.is_ge(),
        LLVMIntULT => by_bits.is_lt(),
        LLVMIntULE => by_bits.is_le(),
        LLVMIntUGT => by_bits.is_gt(),
        LLVMIntUGE => by_bits.is_ge(),
    }
}

/// The blocks that leave the loop on a test of something that it carries from round to round.
fn counting_exits(this: &Loop) -> Vec<Block> {
    let users = |value: Value| value.users().into_iter().filter(|&user| this.defines(user));
    let carried = closure(this.header.phis().into_iter().flat_map(users), users);
    let leaves = |block: &Block| block.successors().into_iter().any(|to| !this.contains(to));
    this.blocks.iter().copied().filter(|block| leaves(block) && carried.contains(&block.terminator())).collect()
}
