//! Keeps a loop's partial sums in whole vectors, where they are combined after it.
//!
//! Floats may not be reordered, so a kernel that wants vectors keeps an array of sums and adds those up at the end.
//! LLVM grows its vectors backwards from that last addition, which has two operands, and so gives the whole loop two
//! lanes. Here the sums leave the loop as one vector, through a fence that LLVM cannot see past and that takes no code.

use crate::analysis::{Flow, Loop, closure};
use crate::ir::{Block, Builder, Opcode::*, Value};
use std::collections::{BTreeSet, HashMap};

/// Fewer gain little, and more do not fit the registers.
const COUNTS: [usize; 4] = [8, 16, 32, 64];

/// A loop's number, and the place in it of the instruction that updates a sum.
type Update = (usize, usize);

pub(super) fn run(function: Value) {
    let loops = Flow::of(function).loops();
    let updates = updates(&loops);
    if updates.is_empty() {
        return;
    }
    for block in function.blocks() {
        for sums in combined_in(block, &loops, &updates) {
            fence(block, &sums);
        }
    }
}

fn is_float(value: Value) -> bool {
    value.ty().float_bits().is_some()
}

/// The floats that go round each loop that has many.
fn updates(loops: &[Loop]) -> HashMap<Value, Update> {
    let mut updates = HashMap::new();
    for (number, this) in loops.iter().enumerate() {
        let sums: Vec<Value> = this.header.phis().into_iter().filter(|&phi| is_float(phi)).collect();
        if sums.len() < COUNTS[0] {
            continue;
        }
        let places: HashMap<Value, usize> = this.instructions().filter(|it| !it.is_phi()).zip(0..).collect();
        for sum in sums {
            let update = sum.incoming().into_iter().find_map(|(value, _)| Some((value, *places.get(&value)?)));
            if let Some((value, place)) = update {
                updates.extend([value, sum].map(|it| (it, (number, place))));
            }
        }
    }
    updates
}

/// The sets of finished sums from each of which `block` computes one number, in the order of their updates.
fn combined_in(block: Block, loops: &[Loop], updates: &HashMap<Value, Update>) -> Vec<Vec<Value>> {
    let update_of = |value: Value| {
        let merged = |it: Value| if it.is_phi() && !updates.contains_key(&it) { it.operands() } else { Vec::new() };
        let found = closure([value], merged).into_iter().filter_map(|it| updates.get(&it).copied());
        found.filter(|&(number, _)| !loops[number].contains(block)).min()
    };
    let is_arithmetic = |it: &Value| it.is(LLVMFCmp) || is_float(*it) && !it.is_phi();
    let steps: Vec<Value> = block.instructions().into_iter().filter(is_arithmetic).collect();
    let mut sums: HashMap<Update, Value> = HashMap::new();
    let mut sources: HashMap<Value, BTreeSet<Update>> = HashMap::new();
    for &step in &steps {
        let mut own = BTreeSet::new();
        for operand in step.operands() {
            if let Some(earlier) = sources.get(&operand) {
                own.extend(earlier);
            } else if let Some(update) = Some(operand).filter(|&it| is_float(it)).and_then(update_of)
                && *sums.entry(update).or_insert(operand) == operand
            {
                own.insert(update);
            }
        }
        sources.insert(step, own);
    }
    let mut sets = Vec::new();
    for step in steps.iter().rev() {
        let set: Option<Vec<Value>> = sources[step].iter().map(|update| sums.get(update).copied()).collect();
        if let Some(set) = set.filter(|set| COUNTS.contains(&set.len()) && set.iter().all(|it| it.ty() == set[0].ty()))
        {
            sums.retain(|update, _| !sources[step].contains(update));
            sets.push(set);
        }
    }
    sets
}

/// Each of `sums` is a phi of `block`, or comes before it.
fn fence(block: Block, sums: &[Value]) {
    let users: Vec<Value> = block.instructions().into_iter().filter(|it| !it.is_phi()).collect();
    let b = Builder::before(users[0]);
    let ty = sums[0].ty().vector(sums.len() as u32);
    let vector = (0..).zip(sums).fold(ty.poison(), |vector, (lane, &sum)| b.insert_lane(vector, sum, b.i32(lane)));
    let fenced = b.intrinsic("llvm.arithmetic.fence", &[ty], &[vector]);
    let lanes: HashMap<Value, Value> =
        (0..).zip(sums).map(|(lane, &sum)| (sum, b.extract_lane(fenced, b.i32(lane)))).collect();
    for user in users {
        for (index, operand) in user.operands().iter().enumerate() {
            if let Some(&lane) = lanes.get(operand) {
                user.set_operand(index, lane);
            }
        }
    }
}
