//! Chooses how the lanes do each instruction.

use super::fields::{self, Field};
use super::nest::{Nest, address};
use super::strides::{Stride, Strides};
use crate::analysis::{is_arithmetic, kept};
use crate::backend::cpu::buffers::{Buffer, Buffers};
use crate::backend::cpu::stride;
use crate::ir::{Module, Opcode::*, Type, Value};
use crate::symbols::{RECORD, SETTLE};
use std::collections::HashMap;

/// The intrinsics that work lane by lane, and are named after the type of their first operand.
const BY_OPERAND: &str = "abs bitreverse bswap ceil copysign ctlz ctpop cttz fabs floor fma fmuladd fshl fshr \
    is.fpclass maximum maximumnum maxnum minimum minimumnum minnum nearbyint rint round roundeven sadd.sat \
    sadd.with.overflow smax smin smul.with.overflow sqrt ssub.sat ssub.with.overflow trunc uadd.sat uadd.with.overflow \
    umax umin umul.with.overflow usub.sat usub.with.overflow";
/// Those that are named after their result as well.
pub(super) const BY_RESULT: &str = "fptosi.sat fptoui.sat scmp ucmp";
/// A load that moves on by more bytes than this in each round would use too little of a tile.
const LONGEST_TILED_STEP: i64 = 16;
/// Rows that lie closer than this many bytes are too short for one.
const SHORTEST_TILED_ROW: i64 = 32;

#[derive(Clone, Copy)]
pub(super) enum Form {
    /// A phi, a branch or a hint.
    Nothing,
    /// Once for all lanes.
    Uniform,
    /// Once, for the first lane. The others follow by their stride.
    Strided,
    /// The same, after a test that they do.
    Hoped,
    /// A load that gives all lanes the same, after a test that it does.
    Alike,
    /// For each lane in turn.
    Atomic,
    /// The test in front of a loop's two copies.
    Unanimous,
    Vector,
    Intrinsic,
    /// Of integers, which must not trap in idle lanes.
    Division,
    /// A load or a store of neighbouring elements, which the lanes may take from the last to the first.
    Consecutive {
        is_reversed: bool,
    },
    /// A load by which each lane walks along its own row of a slice.
    Tiled(Buffer),
    /// A load from a slice that gives each lane the same in every round of its loop.
    Repeated,
    Field(Field),
    Scattered,
    /// A call on a rare path, for each lane in turn.
    Call,
}

/// A nest, and how it would run in lanes.
pub(super) struct Plan<'a> {
    pub nest: &'a Nest<'a>,
    pub strides: Strides,
    pub forms: HashMap<Value, Form>,
    /// Whether the CPU has masked loads and stores of words.
    pub has_masks: bool,
}

impl<'a> Plan<'a> {
    /// `None` if lanes cannot do all of it together.
    pub fn of(
        module: &Module<'_>,
        nest: &'a Nest<'a>,
        strides: Strides,
        buffers: &Buffers,
        has_masks: bool,
    ) -> Option<Self> {
        let of_one = |it: Value| Some((it, form(module, &strides, it)?));
        let mut forms: HashMap<Value, Form> = nest.instructions().map(of_one).collect::<Option<_>>()?;
        let mut gathers: Vec<Value> =
            nest.instructions().filter(|it| it.is(LLVMLoad) && matches!(forms[it], Form::Scattered)).collect();
        gathers.retain(|&load| {
            let is_in_loop = |value: Value| nest.inner.iter().any(|it| it.defines(value));
            let repeats = is_in_loop(load) && !is_in_loop(address(load)) && buffers.slice_at(address(load)).is_some();
            let better = if repeats {
                Some(Form::Repeated)
            } else {
                tiled_slice(module, nest, &strides, buffers, load).map(Form::Tiled)
            };
            forms.extend(better.map(|form| (load, form)));
            better.is_none()
        });
        forms.extend(
            fields::find(module, nest, buffers, &gathers).into_iter().map(|(load, it)| (load, Form::Field(it))),
        );
        Some(Self { nest, strides, forms, has_masks })
    }

    /// Whether the CPU needs a branch for each lane to do a consecutive access under its mask.
    pub fn lacks_mask(&self, access: Value) -> bool {
        let is_narrow = accessed_type(access).int_bits().is_some_and(|bits| bits < 32);
        !self.strides.is_full(access.block()) && (is_narrow || !self.has_masks)
    }

    /// How many operations have code for each lane.
    pub fn piecemeal(&self) -> usize {
        let is_piecemeal = |&(&instruction, form): &(&Value, &Form)| match form {
            Form::Consecutive { .. } => self.lacks_mask(instruction),
            Form::Scattered | Form::Tiled(_) | Form::Repeated | Form::Atomic | Form::Division => true,
            Form::Field(field) => field.leader == instruction,
            _ => false,
        };
        self.forms.iter().filter(is_piecemeal).count()
    }
}

pub(super) fn accessed_type(access: Value) -> Type {
    if access.is(LLVMLoad) { access.ty() } else { access.operand(0).ty() }
}

fn is_lane(ty: Type) -> bool {
    ty.int_bits().is_some_and(|bits| bits <= 64) || ty.float_bits().is_some() || ty.address_space().is_some()
}

/// An intrinsic's name without `llvm.` and its types, if it works lane by lane.
pub(super) fn family(call: Value) -> Option<&'static str> {
    let name = call.callee_name();
    let is_called = |family: &&str| name.strip_prefix(&format!("llvm.{family}.")).is_some();
    BY_OPERAND.split_whitespace().chain(BY_RESULT.split(' ')).find(is_called)
}

fn form(module: &Module<'_>, strides: &Strides, instruction: Value) -> Option<Form> {
    let (ty, is_uniform) = (instruction.ty(), strides.is_uniform(instruction));
    let takes_lanes = || instruction.operands().into_iter().all(|operand| is_lane(operand.ty()));
    let takes_uniforms = || instruction.operands().into_iter().all(|operand| strides.is_uniform(operand));
    let is_hint = || ["llvm.assume", "llvm.experimental.noalias.scope.decl"].contains(&&*instruction.callee_name());
    match instruction.opcode()? {
        _ if strides.hope(instruction).is_some() => Some(Form::Hoped),
        LLVMBr | LLVMRet | LLVMUnreachable => Some(Form::Nothing),
        LLVMSwitch => is_lane(instruction.operand(0).ty()).then_some(Form::Nothing),
        LLVMPHI => (strides.is_scalar(instruction) || is_lane(ty)).then_some(Form::Nothing),
        LLVMCall if is_hint() => Some(Form::Nothing),
        LLVMCall if instruction.callee_name() == SETTLE && !takes_uniforms() => Some(Form::Unanimous),
        LLVMLoad | LLVMStore if !instruction.is_plain_access() => None,
        LLVMLoad if strides.is_alike(instruction) => {
            let size = Stride::constant(module.size_of(ty) as i64);
            (strides.of_value(address(instruction)) == Some(size)).then_some(Form::Alike)
        }
        LLVMAtomicRMW => takes_lanes().then_some(Form::Atomic),
        LLVMLoad | LLVMStore if is_uniform => Some(Form::Uniform),
        LLVMLoad | LLVMStore => {
            let element = accessed_type(instruction);
            let bits = element.int_bits().or(element.float_bits().filter(|&bits| bits > 16));
            let is_whole = matches!(bits, Some(8 | 16 | 32 | 64)) || element.address_space().is_some();
            let size = module.size_of(element) as i64;
            is_whole.then_some(match strides.of_value(address(instruction)) {
                Some(Stride { factor, scale: None }) if factor.abs() == size => {
                    Form::Consecutive { is_reversed: factor < 0 }
                }
                _ => Form::Scattered,
            })
        }
        LLVMCall => {
            let callee = instruction.callee()?;
            let form = if family(instruction).is_some() || callee.name() == SETTLE {
                Form::Intrinsic
            } else {
                // A function that gets no address, not even as a number, can have no effect.
                let is_pure = !callee.is_declaration()
                    && is_lane(ty)
                    && instruction.arguments().iter().all(|it| it.ty().address_space().is_none())
                    && !kept::may_write(callee);
                (is_pure || callee.name() == RECORD).then_some(Form::Call)?
            };
            if is_uniform { Some(Form::Uniform) } else { takes_lanes().then_some(form) }
        }
        _ if !is_arithmetic(instruction) => None,
        _ if takes_uniforms() && is_uniform => Some(Form::Uniform),
        _ if strides.is_scalar(instruction) => Some(Form::Strided),
        LLVMExtractValue => family(instruction.operand(0)).map(|_| Form::Vector),
        _ if !is_lane(ty) || !takes_lanes() => None,
        LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem if instruction.operand(1).as_int().is_none_or(|it| it <= 0) => {
            Some(Form::Division)
        }
        _ => Some(Form::Vector),
    }
}

fn tiled_slice(
    module: &Module<'_>,
    nest: &Nest<'_>,
    strides: &Strides,
    buffers: &Buffers,
    load: Value,
) -> Option<Buffer> {
    let own_loop = nest.inner.iter().rfind(|it| it.defines(load)).filter(|_| load.is(LLVMLoad))?;
    let across = strides.of_value(address(load))?;
    let along = stride::guess_per_round(module, own_loop, address(load))?;
    let suits = strides.is_full(load.block())
        && (1..=LONGEST_TILED_STEP).contains(&along)
        && across.factor >= if across.scale.is_some() { 1 } else { SHORTEST_TILED_ROW }
        && load.ty().address_space().is_none()
        && u64::from(load.alignment()) >= module.size_of(load.ty());
    buffers.slice_at(address(load)).filter(|_| suits)
}
