//! Computes indices in 32 bits, where the launch's condition shows that they fit. A GPU has no wider registers.
//!
//! Each value that is rewritten fits as a signed number, and so is the extension of its low half. Extending keeps both
//! the signed and the unsigned order.

use crate::analysis::Flow;
use crate::analysis::launch::{LaunchProver, Launches, Needs};
use crate::ir::{Block, Builder, Opcode, Predicate, Type, Value, Wrapping};
use Opcode::*;
use choir_abi::condition::Input;
use std::collections::{HashMap, HashSet};

#[derive(Clone, Copy)]
pub(super) struct Widths {
    pub wide: u32,
    pub narrow: u32,
}

/// What an instruction needs of its operands, for the low half of its result to follow from theirs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Operands {
    Any,
    Fit,
    FitWithoutSign,
}

/// The instructions to rewrite.
pub(super) struct Narrowing {
    widths: Widths,
    /// With the ways in which each is known not to wrap.
    chosen: HashMap<Value, Wrapping>,
    pub needs: Needs,
}

struct Planner<'p, 'a> {
    prover: &'p mut LaunchProver<'a>,
    launches: &'p Launches<'p>,
    /// The inputs that a proof of a check has bounded by a length.
    bounded: Vec<Input>,
    plan: Narrowing,
}

/// A value to look at, and whether an address is a sum of it.
type Wanted = (Value, bool);

impl Narrowing {
    /// `proved` is what the launch must meet already, and `gone` has the branches that this decides.
    pub fn plan<'a>(
        prover: &mut LaunchProver<'a>,
        launches: &Launches<'_>,
        flow: &Flow,
        widths: Widths,
        proved: &Needs,
        gone: &HashSet<Value>,
    ) -> Self {
        let plan = Self { widths, chosen: HashMap::new(), needs: Needs::default() };
        let mut planner = Planner { bounded: prover.inputs(proved), prover, launches, plan };
        let (mut addresses, mut others) = (Vec::new(), Vec::new());
        for instruction in flow.order.iter().flat_map(|block| block.instructions()) {
            match instruction.opcode() {
                Some(LLVMGetElementPtr) => addresses.extend(instruction.operands().into_iter().map(|it| (it, true))),
                Some(LLVMICmp) if instruction.users().iter().all(|user| gone.contains(user)) => {}
                Some(LLVMICmp | LLVMUDiv | LLVMURem | LLVMSDiv | LLVMSRem) => others.push((instruction, false)),
                Some(LLVMUIToFP | LLVMSIToFP) => others.push((instruction, false)),
                _ => {}
            }
        }
        let mut seen = HashSet::new();
        for mut pending in [addresses, others] {
            while let Some((value, is_address)) = pending.pop() {
                if value.is_instruction() && seen.insert(value) {
                    pending.extend(planner.consider(value, is_address));
                }
            }
        }
        planner.plan
    }

    pub fn apply(&self, flow: &Flow) {
        let instructions = flow.order.iter().flat_map(|block| block.instructions());
        let chosen: Vec<Value> = instructions.filter(|it| self.chosen.contains_key(it)).collect();
        let mut edges = Vec::new();
        for &wide in &chosen {
            let b = Builder::before(wide);
            let ty = b.int_type(self.widths.narrow);
            let low = |operand: Value| self.low_half(&b, operand, ty);
            let narrow = match wide.opcode() {
                Some(LLVMPHI) => b.phi(ty),
                Some(LLVMCall) => {
                    b.intrinsic(&family(wide), &[ty], &Vec::from_iter(wide.arguments().into_iter().map(low)))
                }
                Some(LLVMOr) if wide.is_disjoint() => b.add(low(wide.operand(0)), low(wide.operand(1))),
                _ => b.redo(wide, &Vec::from_iter(wide.operands().into_iter().map(low))),
            };
            narrow.promise(self.chosen[&wide]);
            let extended = match wide.opcode() {
                _ if narrow.ty() == wide.ty() => narrow,
                Some(LLVMPHI) => Builder::before(wide.block().start()).resize(narrow, wide.ty(), true),
                _ => b.resize(narrow, wide.ty(), true),
            };
            wide.replace_uses(extended);
            edges.extend(wide.is_phi().then_some((wide, narrow)));
        }
        for (wide, narrow) in edges {
            // A block that is there twice must give the same value.
            let mut halves: HashMap<Block, Value> = HashMap::new();
            for (value, from) in wide.incoming() {
                let half = || self.low_half(&Builder::before(from.terminator()), value, narrow.ty());
                narrow.add_incoming(*halves.entry(from).or_insert_with(half), from);
            }
        }
        chosen.into_iter().for_each(Value::erase);
    }

    fn low_half(&self, builder: &Builder, value: Value, ty: Type) -> Value {
        match value.opcode() {
            _ if value.ty().int_bits() != Some(self.widths.wide) => value,
            Some(cast @ (LLVMSExt | LLVMZExt)) => builder.resize(value.operand(0), ty, cast == LLVMSExt),
            _ => builder.resize(value, ty, false),
        }
    }
}

impl Planner<'_, '_> {
    fn is_wide(&self, value: Value) -> bool {
        value.ty().int_bits() == Some(self.plan.widths.wide)
    }

    /// Chooses the instruction if it can, and gives what to look at next.
    fn consider(&mut self, instruction: Value, is_address: bool) -> Vec<Wanted> {
        let mut operands = if instruction.is_call() { instruction.arguments() } else { instruction.operands() };
        operands.retain(|&operand| self.is_wide(operand));
        let Some(demand) = self.demand(instruction).filter(|_| !operands.is_empty()) else { return Vec::new() };
        let is_sum = is_sum(instruction);
        let is_chosen = self.choose(instruction, &operands, demand, is_address && is_sum).is_some();
        // The parts of a hash, or of anything else that is huge, may be huge too.
        let goes_on = is_chosen || is_address && is_sum;
        operands.into_iter().filter(|_| goes_on).map(|operand| (operand, is_address && is_sum)).collect()
    }

    fn demand(&self, instruction: Value) -> Option<Operands> {
        let shifts_little =
            || instruction.operand(1).as_int().is_some_and(|by| (0..self.plan.widths.narrow.into()).contains(&by));
        Some(match instruction.opcode()? {
            LLVMAdd | LLVMSub | LLVMMul | LLVMAnd | LLVMOr | LLVMXor | LLVMSelect | LLVMPHI => Operands::Any,
            LLVMShl if shifts_little() => Operands::Any,
            LLVMICmp | LLVMSDiv | LLVMSIToFP => Operands::Fit,
            LLVMAShr if shifts_little() => Operands::Fit,
            // The least number's remainder by -1 is undefined.
            LLVMUDiv | LLVMURem | LLVMSRem | LLVMUIToFP => Operands::FitWithoutSign,
            // A shift by what all threads share has a term only if it is short, but maybe not this short.
            LLVMLShr if shifts_little() => Operands::FitWithoutSign,
            LLVMCall if EXTREMES.contains(&&*family(instruction)) => Operands::Fit,
            _ => return None,
        })
    }

    fn choose(&mut self, instruction: Value, operands: &[Value], demand: Operands, is_address: bool) -> Option<()> {
        let block = instruction.block();
        let mut needs = Needs::default();
        if self.is_wide(instruction) {
            needs = self.fits(block, instruction, Operands::Fit, is_address)?;
        }
        let mut wrapping = Wrapping::default();
        if demand != Operands::Any {
            let fitting = self.all_fit(block, operands, demand, is_address);
            needs = needs.and(&fitting.or_else(|| self.compares_unsigned_halves(instruction))?);
        } else if let Some(fitting) =
            can_wrap(instruction).then(|| self.all_fit(block, operands, Operands::Fit, is_address)).flatten()
        {
            needs = needs.and(&fitting);
            let has_no_signs = operands.iter().chain([&instruction]).all(|&it| self.prover.has_no_sign(it));
            wrapping =
                Wrapping { never_signed: true, never_unsigned: has_no_signs || instruction.wrapping().never_unsigned };
        }
        self.plan.needs = self.plan.needs.and(&needs);
        self.plan.chosen.insert(instruction, wrapping);
        Some(())
    }

    /// A check of an index from memory needs only that the length fits.
    fn compares_unsigned_halves(&mut self, instruction: Value) -> Option<Needs> {
        use Predicate::*;
        let narrow = self.plan.widths.narrow;
        let is_extended =
            |it: Value| it.is(LLVMZExt) && it.operand(0).ty().int_bits().is_some_and(|bits| bits <= narrow);
        if !instruction.is(LLVMICmp)
            || matches!(instruction.predicate(), LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE)
        {
            return None;
        }
        let others: Vec<Value> = instruction.operands().into_iter().filter(|&it| !is_extended(it)).collect();
        self.all_fit(instruction.block(), &others, Operands::FitWithoutSign, false)
    }

    fn all_fit(&mut self, block: Block, values: &[Value], demand: Operands, is_address: bool) -> Option<Needs> {
        values
            .iter()
            .try_fold(Needs::default(), |all, &value| Some(all.and(&self.fits(block, value, demand, is_address)?)))
    }

    /// Nothing is asked of an argument that may well be huge, such as a seed.
    fn fits(&mut self, block: Block, value: Value, demand: Operands, is_address: bool) -> Option<Needs> {
        let bits = self.plan.widths.narrow;
        let needs = match demand {
            Operands::FitWithoutSign => self.prover.fits_without_sign(block, value, bits),
            Operands::Fit | Operands::Any => self.prover.fits(block, value, bits),
        }?;
        let inputs = self.prover.inputs(&needs);
        if is_address {
            self.bounded.extend(inputs.into_iter().filter(|it| !self.bounded.contains(it)).collect::<Vec<_>>());
            return Some(needs);
        }
        inputs.into_iter().all(|input| self.bounded.contains(&input) || self.launches.is_size(input)).then_some(needs)
    }
}

const EXTREMES: [&str; 5] = ["llvm.umin", "llvm.umax", "llvm.smin", "llvm.smax", "llvm.usub.sat"];

/// The name of the intrinsic that is called, without its type.
fn family(call: Value) -> String {
    call.callee_name().rsplit_once('.').map_or(String::new(), |name| name.0.into())
}

fn can_wrap(instruction: Value) -> bool {
    let opcode = instruction.opcode();
    matches!(opcode, Some(LLVMAdd | LLVMSub | LLVMMul | LLVMShl)) || opcode == Some(LLVMOr) && instruction.is_disjoint()
}

/// Whether the result is about as large as the operands.
fn is_sum(instruction: Value) -> bool {
    can_wrap(instruction) || instruction.is_phi() || instruction.is(LLVMSelect)
}
