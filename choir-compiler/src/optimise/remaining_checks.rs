//! Lists the panics that an entry can still reach, for `choir inspect`.

use crate::analysis::closure;
use crate::ir::{Attribute, Block, Module, Opcode, Position, Value};
use crate::symbols::{RECORD, SETTLE};
use choir_abi::RemainingCheck;
use std::collections::{BTreeSet, HashMap, HashSet};

/// On a call of [`RECORD`]: the sites that it may record, with spaces between.
const SITES: &str = "choir-sites";

/// Once [`RECORD`] has a body, the optimiser may move a call's site into that.
pub(crate) fn note(module: &Module<'_>) {
    for call in module.calls(RECORD) {
        let sites: Vec<String> = sites_of(call, &|_| true).iter().map(u32::to_string).collect();
        call.add_attribute(Position::Function, Attribute::Text(SITES, &sites.join(" ")));
    }
}

/// The kernel has `site_count` sites. Any other number says that all went well, or that the compiler was wrong.
/// A check that was only in a slow copy in an `earlier` list still is.
pub(crate) fn list(entry: Value, site_count: usize, earlier: &[RemainingCheck]) -> Vec<RemainingCheck> {
    let anywhere = sites_in(&reachable(entry, |_| None));
    let mut known = HashMap::new();
    let usually = sites_in(&reachable(entry, |condition| if_tests_pass(condition, &mut known)));
    let sites = anywhere.into_iter().filter(|&site| (1..=site_count).contains(&(site as usize)));
    let was_slow_only = |site: u32| earlier.contains(&RemainingCheck { site, is_slow_only: true });
    sites.map(|site| RemainingCheck { site, is_slow_only: !usually.contains(&site) || was_slow_only(site) }).collect()
}

/// The blocks that can run, in any function, given the conditions that `decide` knows.
fn reachable(entry: Value, mut decide: impl FnMut(Value) -> Option<bool>) -> HashSet<Block> {
    let (mut pending, mut seen) = (vec![entry.entry_block()], HashSet::new());
    while let Some(block) = pending.pop() {
        if seen.insert(block) {
            let callees = block.instructions().into_iter().filter_map(Value::callee);
            pending.extend(callees.filter(|callee| !callee.is_declaration()).map(Value::entry_block));
            let taken = |(condition, then, otherwise)| Some(vec![if decide(condition)? { then } else { otherwise }]);
            pending.extend(block.terminator().as_branch().and_then(taken).unwrap_or_else(|| block.successors()));
        }
    }
    seen
}

/// What a condition is if the test in front of each loop passes, if that settles it.
fn if_tests_pass(condition: Value, known: &mut HashMap<Value, Option<bool>>) -> Option<bool> {
    if let Some(&answer) = known.get(&condition) {
        return answer;
    }
    let mut operand = |index: usize| if_tests_pass(condition.operand(index), known);
    let choose = |test: Option<bool>, then: Option<bool>, otherwise: Option<bool>| match test {
        Some(true) => then,
        Some(false) => otherwise,
        None => then.filter(|_| then == otherwise),
    };
    let answer = match condition.opcode() {
        Some(Opcode::LLVMCall) => (condition.callee_name() == SETTLE).then_some(true),
        Some(Opcode::LLVMFreeze) => operand(0),
        Some(Opcode::LLVMAnd) => choose(operand(0), operand(1), Some(false)),
        Some(Opcode::LLVMOr) => choose(operand(0), Some(true), operand(1)),
        Some(Opcode::LLVMXor) => operand(0).zip(operand(1)).map(|(left, right)| left != right),
        Some(Opcode::LLVMSelect) => choose(operand(0), operand(1), operand(2)),
        _ => condition.as_int().map(|number| number != 0),
    };
    known.insert(condition, answer);
    answer
}

fn sites_in(blocks: &HashSet<Block>) -> BTreeSet<u32> {
    let calls = blocks.iter().flat_map(|block| block.instructions()).filter(|it| it.is_call());
    let sites = |call: Value| match call.text_attribute(SITES) {
        Some(noted) => noted.split(' ').flat_map(str::parse).collect(),
        None if call.callee_name() == RECORD => sites_of(call, &|block| blocks.contains(&block)),
        None => BTreeSet::new(),
    };
    calls.flat_map(sites).collect()
}

/// The constants that can become the site of a call of [`RECORD`]. A function that stays a call returns its site.
fn sites_of(call: Value, can_run: &dyn Fn(Block) -> bool) -> BTreeSet<u32> {
    let sources = |value: Value| -> Vec<Value> {
        match value.opcode() {
            Some(Opcode::LLVMPHI) => value.incoming().into_iter().filter(|it| can_run(it.1)).map(|it| it.0).collect(),
            Some(Opcode::LLVMSelect) => value.operands().split_off(1),
            Some(Opcode::LLVMFreeze) => value.operands(),
            Some(Opcode::LLVMExtractValue) if value.is_of_first_field() => value.operands(),
            Some(Opcode::LLVMInsertValue) => vec![value.operand(value.is_of_first_field().into())],
            Some(Opcode::LLVMCall) => {
                let ends = value.callee().into_iter().flat_map(Value::blocks).filter(|&block| can_run(block));
                ends.map(Block::terminator).filter(|end| end.is(Opcode::LLVMRet)).flat_map(Value::operands).collect()
            }
            None if value.is_constant() && value.ty().is_struct() => value.operands().into_iter().take(1).collect(),
            _ => Vec::new(),
        }
    };
    closure([call.operand(1)], sources).into_iter().filter_map(Value::as_int).map(|site| site as u32).collect()
}
