//! Follows shuffled values to the stores that they reach, as what is stored or as its index.
//!
//! A shuffle may read a lane that is not there, as long as nothing comes of it: the upper lanes of a reduction always do.
//! So each value that depends on a shuffle gets a second one, its origin, which is zero unless such a read went into it.

use super::hook;
use crate::analysis::{Flow, closure, is_arithmetic};
use crate::backend::cpu::block_function;
use crate::check::marks::Access;
use crate::ir::{Builder, Opcode, Value};
use crate::operations;
use crate::symbols::{OP, PURE_OP};
use std::collections::HashMap;

const SHUFFLE: &str = "__choir_op_shuffle_";
/// As the support library numbers them.
const MODES: [&str; 4] = ["idx_", "up_", "down_", "xor_"];

pub(in crate::backend::cpu) fn run(function: Value) {
    let instructions = Vec::from_iter(Flow::of(function).order.into_iter().flat_map(|block| block.instructions()));
    let shuffles = instructions.iter().copied().filter(|&it| mode_of(it).is_some());
    let shuffled = closure(shuffles, |value| value.users().into_iter().filter(move |&it| sources(it).contains(&value)));
    let accesses: Vec<(Value, Access)> = instructions.iter().filter_map(|&it| Some((it, Access::of(it)?))).collect();
    let shuffled_parts = |access: &Access| {
        let parts = [Some(access.value), Some(access.address).filter(|_| access.may_write())];
        Vec::from_iter(parts.into_iter().flatten().filter(|it| shuffled.contains(it)))
    };
    let shuffled_sources = |value| sources(value).into_iter().filter(|it| shuffled.contains(it));
    let followed = closure(accesses.iter().flat_map(|(_, access)| shuffled_parts(access)), shuffled_sources);

    let header = block_function::scratch(function);
    let mut origins: HashMap<Value, Value> = HashMap::new();
    for &value in instructions.iter().filter(|it| followed.contains(it)) {
        let b = Builder::before(value);
        let int = b.int_type(32);
        let origin_of = |source: Value| origins.get(&source).copied().unwrap_or(int.zero());
        let origin = if let Some(mode) = mode_of(value) {
            let thread = block_function::linear_id(&b);
            hook(&b, "offer", b.void(), &[header, thread, origin_of(value.operand(1))]);
            let after = Builder::before(value.next().expect("a call does not end its block"));
            let site = b.i32(operations::site_of(value).unwrap_or(0));
            hook(&after, "receive", int, &[header, thread, site, b.i32(mode), value.operand(2), value.operand(3)])
        } else if value.is_phi() {
            b.phi(int)
        } else if value.is(Opcode::LLVMSelect) {
            b.select(value.operand(0), origin_of(value.operand(1)), origin_of(value.operand(2)))
        } else {
            let known = sources(value).into_iter().filter_map(|source| origins.get(&source).copied());
            known.reduce(|one, other| b.intrinsic("llvm.umax", &[int], &[one, other])).unwrap_or(int.zero())
        };
        origins.insert(value, origin);
    }
    for phi in instructions.iter().filter(|it| it.is_phi() && followed.contains(it)) {
        for (incoming, from) in phi.incoming() {
            origins[phi].add_incoming(origins.get(&incoming).copied().unwrap_or(origins[phi].ty().zero()), from);
        }
    }
    for (mark, access) in accesses {
        let b = Builder::before(mark);
        for part in shuffled_parts(&access) {
            hook(&b, "stored", b.void(), &[header, access.thread, access.site, origins[&part]]);
        }
    }
}

fn mode_of(instruction: Value) -> Option<u32> {
    let name = instruction.callee_name();
    let rest = name.strip_prefix(SHUFFLE)?;
    MODES.iter().position(|mode| rest.starts_with(mode)).map(|mode| mode as u32)
}

/// The operands whose bits go into a number or an address. A choice or a comparison may well be how the kernel ignores a value.
fn sources(instruction: Value) -> Vec<Value> {
    let ty = instruction.ty();
    let is_number = ty.int_bits().or(ty.float_bits()).is_some_and(|bits| bits > 1) || ty.address_space().is_some();
    // Arithmetic that is tested for overflow gives its result in a pair.
    let is_pair = ty.is_struct() && instruction.is_call() && is_arithmetic(instruction);
    if !instruction.is_instruction() || ty.lanes().is_some() || !(is_number || is_pair) {
        Vec::new()
    } else if mode_of(instruction).is_some() {
        vec![instruction.operand(1)]
    } else if instruction.is(Opcode::LLVMSelect) {
        instruction.operands().split_off(1)
    } else if instruction.is_call() {
        // A function such as `exp` computes from its arguments, whereas an atomic or a vote gives what others had.
        let name = instruction.callee_name();
        if name.starts_with(OP) && !name.starts_with(PURE_OP) { Vec::new() } else { instruction.arguments() }
    } else if instruction.is_phi() || is_arithmetic(instruction) {
        instruction.operands()
    } else {
        Vec::new()
    }
}
