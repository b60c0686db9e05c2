//! Follows every path through a kernel, and tells how far the loops over one output have got on each.
//!
//! Paths that reach one place with the same progress and the same [`Facts`] go on as one. A branch that the facts do
//! not decide goes both ways, so no real path is missed.

use super::facts::{Facts, Known, is_followed};
use super::markers::Marker;
use crate::analysis::{Flow, uses};
use crate::ir::{Block, Module, Opcode, Value};
use crate::symbols::{OP, PANIC};
use choir_abi::{Param, ParamKind};
use std::collections::{HashMap, HashSet};
use std::hash::Hash;

/// Past this many sets of facts at one place, they are merged. That may invent paths.
const MOST_APART: usize = 8;
/// The same for a second look, which only a kernel that would be refused pays for.
const MOST_APART_CLOSELY: usize = 256;
const MOST_STRETCHES: usize = 100_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    Waiting,
    /// It has yielded an item, and has not said that there are no more.
    Running,
    Finished,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Level {
    /// The loop over the output itself.
    Whole,
    /// The loop over the current `Row`.
    Row,
}

/// Whose loops to follow.
#[derive(Clone, Copy)]
pub(super) enum Followed<'a> {
    /// The parameter with this index.
    One(usize, &'a Param),
    /// The same, but of the loops over its rows only the one that this [`Marker::Walk`] starts. That tells only
    /// whether it starts.
    Walk(usize, &'a Param, Value),
    /// All as if they were one. That tells only whether any loop starts.
    Any,
}

impl<'a> Followed<'a> {
    /// The parameter's index, and the parameter.
    pub fn param(self) -> Option<(usize, &'a Param)> {
        if let Self::One(index, param) | Self::Walk(index, param, _) = self { Some((index, param)) } else { None }
    }

    /// What the loop at `level` is over, for a message.
    pub fn name(self, level: Level) -> String {
        match (self.param(), level) {
            (Some((_, param)), Level::Whole) => format!("`{}`", param.name),
            (Some((_, param)), Level::Row) => format!("a row of `{}`", param.name),
            (None, _) => "an output".into(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Progress {
    whole: Stage,
    row: Stage,
}

impl Progress {
    pub fn at(self, level: Level) -> Stage {
        if level == Level::Whole { self.whole } else { self.row }
    }
}

/// The instructions that bear on a kernel's paths.
pub(super) struct Relevant<'a, 'c> {
    pub module: &'a Module<'c>,
    pub kernel: Value,
    pub flow: Flow,
    /// Whether a branch may depend on an iterator's state in a way that facts cannot follow.
    pub hides_state: bool,
    counts: bool,
    steps: HashMap<Block, Vec<Value>>,
    /// For each value that is followed, the blocks at whose start it is still needed.
    needed_in: HashMap<Value, HashSet<Block>>,
}

impl<'a, 'c> Relevant<'a, 'c> {
    /// A [`Watcher`] sees the instructions in `watched`. If there are any, counters are followed, for their addresses.
    pub fn of(module: &'a Module<'c>, kernel: Value, watched: &[Value]) -> Self {
        let flow = Flow::of(kernel);
        let counts = !watched.is_empty();
        let all: Vec<Value> = flow.order.iter().flat_map(|block| block.instructions()).collect();
        let is_root = |it: &Value| it.next().is_none() || Marker::of(*it).is_some() || it.callee_name() == PANIC;
        let mut relevant: HashSet<Value> = all.iter().copied().filter(is_root).chain(watched.iter().copied()).collect();
        let mut pending: Vec<Value> = relevant.iter().flat_map(|root| root.operands()).collect();
        while let Some(value) = pending.pop() {
            let needs_operands = || value.is_phi() || is_followed(value, counts) || is_vote(value);
            if value.is_instruction() && relevant.insert(value) && needs_operands() {
                pending.extend(value.operands());
            }
        }

        let is_merged_aggregate = |it: &Value| it.is(Opcode::LLVMExtractValue) && !it.operand(0).is_call();
        let hides_state = relevant.iter().any(is_merged_aggregate);
        let mut steps: HashMap<Block, Vec<Value>> = HashMap::new();
        let mut needed_in = HashMap::new();
        for &instruction in all.iter().filter(|it| relevant.contains(it)) {
            steps.entry(instruction.block()).or_default().push(instruction);
            let users = instruction.users().into_iter().filter(|user| relevant.contains(user));
            let blocks = users.flat_map(|user| uses(user, instruction)).map(|(_, at)| at.block());
            needed_in.insert(instruction, flow.reaching(blocks, |block| block == instruction.block()));
        }
        Self { module, kernel, flow, hides_state, counts, steps, needed_in }
    }

    /// The facts at the start of `to`.
    fn cross(&self, from: Block, to: Block, before: &Facts) -> Facts {
        let mut after = before.clone();
        after.retain(|value| self.needed_in.get(&value).is_some_and(|blocks| blocks.contains(&to)));
        for &phi in self.steps[&to].iter().take_while(|it| it.is_phi()) {
            after.set(phi, phi.coming_from(from).and_then(|value| before.get(value)));
        }
        after
    }
}

/// Whether it is a ballot or a reduction, which gives several threads one answer.
pub(super) fn is_vote(instruction: Value) -> bool {
    let name = instruction.callee_name();
    let operation = name.strip_prefix(OP).unwrap_or_default();
    ["ballot", "warp_reduce", "block_reduce"].iter().any(|vote| operation.starts_with(vote))
}

/// Follows more than the loops' progress.
pub(super) trait Watcher {
    type State: Clone + Default + Eq + Hash;

    /// Sees an instruction before it runs. `None` ends the whole exploration.
    fn see(&self, state: &mut Self::State, instruction: Value, facts: &Facts) -> Option<()>;
}

impl Watcher for () {
    type State = ();

    fn see(&self, (): &mut (), _: Value, _: &Facts) -> Option<()> {
        Some(())
    }
}

/// Why a stretch ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Branch,
    /// One of the output's iterators is asked for an item.
    Advance(Level),
    /// A loop over the row starts, and the one before has not finished.
    NextWalk,
    Return,
    Panic,
}

/// A piece of a path, with no choice in it.
pub(super) struct Stretch {
    pub progress: Progress,
    /// Whether it follows a merge of facts, or a vote on one, so that no run may take it.
    pub is_doubtful: bool,
    /// The stretch that first led here.
    pub previous: Option<usize>,
    pub next: Vec<usize>,
    pub last: Value,
    pub end: Ending,
}

/// Where a stretch starts, and all that tells paths apart there but their facts.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Start<S> {
    block: Block,
    step: usize,
    progress: Progress,
    is_doubtful: bool,
    state: S,
}

pub(super) struct Paths {
    pub stretches: Vec<Stretch>,
}

impl Paths {
    /// Gives `None` if it loses track of which output an iterator walks, if there are too many paths, or if the
    /// watcher gives up.
    pub fn explore<W: Watcher>(code: &Relevant<'_, '_>, output: Followed<'_>, watcher: &W) -> Option<Self> {
        Self::with_limit(code, output, watcher, MOST_APART)
    }

    /// The same, but it merges far less, and so invents fewer paths.
    pub fn explore_closely(code: &Relevant<'_, '_>, output: Followed<'_>) -> Option<Self> {
        Self::with_limit(code, output, &(), MOST_APART_CLOSELY)
    }

    fn with_limit<W: Watcher>(
        code: &Relevant<'_, '_>,
        output: Followed<'_>,
        watcher: &W,
        most_apart: usize,
    ) -> Option<Self> {
        let mut explorer = Explorer {
            code,
            output,
            watcher,
            most_apart,
            stretches: Vec::new(),
            seen: HashMap::new(),
            pending: Vec::new(),
        };
        let progress = Progress { whole: Stage::Waiting, row: Stage::Finished };
        let block = code.kernel.entry_block();
        let start = Start { block, step: 0, progress, is_doubtful: false, state: W::State::default() };
        explorer.reach(None, start, Facts::default());
        while let Some((index, start, facts)) = explorer.pending.pop() {
            explorer.run(index, start, facts).filter(|()| explorer.stretches.len() < MOST_STRETCHES)?;
        }
        Some(Self { stretches: explorer.stretches })
    }

    /// A stretch and those that led to it, latest first.
    pub fn back_from(&self, index: usize) -> impl Iterator<Item = &Stretch> {
        std::iter::successors(Some(&self.stretches[index]), |it| Some(&self.stretches[it.previous?]))
    }
}

impl Stretch {
    /// Whether the time for the loop at `level` is over when this stretch ends.
    pub fn closes(&self, level: Level) -> bool {
        self.end == Ending::Return
            || (level == Level::Row && matches!(self.end, Ending::Advance(Level::Whole) | Ending::NextWalk))
    }
}

struct Explorer<'a, 'c, W: Watcher> {
    code: &'a Relevant<'a, 'c>,
    output: Followed<'a>,
    watcher: &'a W,
    most_apart: usize,
    stretches: Vec<Stretch>,
    seen: HashMap<Start<W::State>, Vec<(Facts, usize)>>,
    pending: Vec<(usize, Start<W::State>, Facts)>,
}

impl<W: Watcher> Explorer<'_, '_, W> {
    fn reach(&mut self, previous: Option<usize>, mut start: Start<W::State>, mut facts: Facts) {
        let seen = self.seen.entry(start.clone()).or_default();
        let find = |facts: &Facts| seen.iter().find(|(known, _)| known == facts).map(|&(_, index)| index);
        let mut index = find(&facts);
        if index.is_none() && seen.len() >= self.most_apart {
            // Each merge keeps no more than the last, so they come to an end.
            facts.meet(&seen[seen.len() - 1].0);
            start.is_doubtful = true;
            index = find(&facts);
        }
        let index = index.unwrap_or_else(|| {
            let Start { progress, is_doubtful, block, .. } = start;
            let index = self.stretches.len();
            let last = block.terminator();
            self.stretches.push(Stretch {
                progress,
                is_doubtful,
                previous,
                next: Vec::new(),
                last,
                end: Ending::Branch,
            });
            seen.push((facts.clone(), index));
            self.pending.push((index, start, facts));
            index
        });
        if let Some(previous) = previous {
            self.stretches[previous].next.push(index);
        }
    }

    fn run(&mut self, index: usize, mut at: Start<W::State>, mut facts: Facts) -> Option<()> {
        let code = self.code;
        for &instruction in &code.steps[&at.block][at.step..] {
            at.step += 1;
            self.watcher.see(&mut at.state, instruction, &facts)?;
            let marker = Marker::of(instruction);
            let is_own = match (marker, self.output.param()) {
                (Some(marker), Some((index, _))) => facts.number(marker.param())? == index as u64,
                (marker, _) => marker.is_some(),
            };
            let only_walk = if let Followed::Walk(.., start) = self.output { Some(start) } else { None };
            let known = match marker {
                Some(Marker::Walk { .. }) if only_walk == Some(instruction) => {
                    self.leave_row(index, instruction, Ending::Advance(Level::Row), at, facts);
                    return Some(());
                }
                Some(Marker::Walk { .. }) if is_own && at.progress.row == Stage::Running => {
                    self.leave_row(index, instruction, Ending::NextWalk, at, facts);
                    return Some(());
                }
                Some(Marker::Walk { .. }) => None,
                Some(Marker::Advance { is_in_row, .. })
                    if is_own && (only_walk.is_none() || facts.number(is_in_row)? == 0) =>
                {
                    let level = if facts.number(is_in_row)? == 0 { Level::Whole } else { Level::Row };
                    self.advance(index, instruction, level, &at, &facts);
                    return Some(());
                }
                Some(Marker::Advance { has_item, .. }) => facts.get(has_item),
                Some(Marker::Element { .. }) if is_own => {
                    facts.leave_element();
                    Some(Known::InElement(0))
                }
                Some(Marker::Element { .. }) => Some(Known::NOT_NULL),
                None if instruction.is_phi() => continue,
                None if instruction.callee_name() == PANIC => {
                    self.stretches[index].end = Ending::Panic;
                    return Some(());
                }
                // Threads may vote on whether any still has an element, and facts cannot follow that.
                None if is_vote(instruction) => {
                    let is_fact = |&argument: &Value| !argument.is_constant() && facts.number(argument).is_some();
                    at.is_doubtful |= instruction.arguments().iter().any(is_fact);
                    None
                }
                None if is_followed(instruction, code.counts) => facts.work_out(code.module, instruction),
                None => None,
            };
            facts.set(instruction, known);
        }
        if at.block.terminator().is(Opcode::LLVMRet) {
            self.stretches[index].end = Ending::Return;
        }
        for (block, facts) in ways_out(at.block, &facts) {
            self.reach(Some(index), Start { block, step: 0, ..at.clone() }, code.cross(at.block, block, &facts));
        }
        Some(())
    }

    /// Ends a stretch at `call`, and goes on with no loop over a row running or waiting.
    fn leave_row(&mut self, index: usize, call: Value, end: Ending, at: Start<W::State>, facts: Facts) {
        self.stretches[index].last = call;
        self.stretches[index].end = end;
        let progress = Progress { row: Stage::Finished, ..at.progress };
        self.reach(Some(index), Start { progress, ..at }, facts);
    }

    fn advance(&mut self, index: usize, call: Value, level: Level, at: &Start<W::State>, facts: &Facts) {
        self.stretches[index].last = call;
        self.stretches[index].end = Ending::Advance(level);
        let Some(Marker::Advance { has_item, .. }) = Marker::of(call) else { return };
        // An output that has run out stays so. A row may be another than the one that has.
        let has_run_out = level == Level::Whole && at.progress.whole == Stage::Finished;
        let has_rows = self.output.param().is_some_and(|(_, param)| param.kind == ParamKind::OutRows);
        let decided = facts.number(has_item).or(has_run_out.then_some(0));
        for has_item in [false, true].into_iter().filter(|&it| decided.is_none_or(|known| known == u64::from(it))) {
            let stage = if has_item { Stage::Running } else { Stage::Finished };
            let progress = match level {
                Level::Row => Progress { row: stage, ..at.progress },
                Level::Whole if has_item && has_rows => Progress { whole: stage, row: Stage::Waiting },
                Level::Whole => Progress { whole: stage, row: Stage::Finished },
            };
            let mut facts = facts.clone();
            facts.set(call, Some(Known::exactly(has_item.into())));
            self.reach(Some(index), Start { progress, ..at.clone() }, facts);
        }
    }
}

/// The successors that the facts allow, each with what is known on the way there.
fn ways_out(block: Block, facts: &Facts) -> Vec<(Block, Facts)> {
    let end = block.terminator();
    if let Some((condition, then, otherwise)) = end.as_branch() {
        let is_possible = |&(_, holds): &(Block, bool)| facts.number(condition).is_none_or(|it| it == u64::from(holds));
        let take = |(block, holds)| {
            let mut facts = facts.clone();
            facts.assume(condition, holds);
            (block, facts)
        };
        return [(then, true), (otherwise, false)].into_iter().filter(is_possible).map(take).collect();
    }
    let mut successors = block.successors();
    if end.is(Opcode::LLVMSwitch)
        && let Some((least, most)) = facts.bounds(end.operand(0))
    {
        let is_possible =
            |(case, _): &(Value, Block)| facts.number(*case).is_none_or(|it| (least..=most).contains(&it));
        let otherwise = successors[0];
        successors = end.cases().into_iter().filter(is_possible).map(|(_, block)| block).collect();
        if successors.len() as u64 <= most - least {
            successors.push(otherwise);
        }
    }
    successors.into_iter().map(|block| (block, facts.clone())).collect()
}
