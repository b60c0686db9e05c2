//! The values that a thread keeps from one region to the next.

use super::region::ThreadLoop;
use super::{LINEAR_ID, ScratchMap, THREAD_ID};
use crate::analysis::{Flow, Uniformity, is_arithmetic, uses};
use crate::backend::cpu::loop_marks;
use crate::ir::{Block, Builder, Module, Type, Value};
use std::collections::HashMap;

/// Past this depth, loading a value is cheaper than computing it again.
const MOST_DEPTH: u32 = 10;

#[derive(Clone, Copy, PartialEq)]
enum Keeping {
    /// The same in all threads: one variable holds it.
    Uniform,
    /// Follows from the thread's indices, so it is computed again. An address that is then stays a stride.
    Recomputed,
    /// An array holds it.
    PerThread,
}

struct Kept {
    value: Value,
    kind: Keeping,
    /// Its users, before any of ours.
    users: Vec<Value>,
    /// The variable that stands for it inside a region, and where it lies between regions.
    places: Option<(Value, Value)>,
}

pub(super) struct Carried {
    kept: Vec<Kept>,
    positions: HashMap<Value, usize>,
    /// For each region, the values that it starts with, operands before what uses them.
    needs: Vec<Vec<usize>>,
}

impl Carried {
    /// `starts` are the regions' first blocks. Values are uniform only if the threads stay `together`.
    pub fn find(function: Value, flow: &Flow, starts: &[Block], together: bool) -> Self {
        let mut this = Self { kept: Vec::new(), positions: HashMap::new(), needs: vec![Vec::new(); starts.len()] };
        if starts.len() == 1 {
            return this;
        }
        let uniformity = Uniformity::of(function, flow);
        let is_uniform = |value: Value| together && uniformity.is_uniform(value);
        // The entry block runs before all regions.
        let is_free = |value: Value| !value.is_instruction() || value.block() == function.entry_block();
        for value in flow.order[1..].iter().flat_map(|block| block.instructions()) {
            let using = value.users().into_iter().flat_map(|user| uses(user, value)).map(|(_, at)| at.block());
            let live = flow.reaching(using, |block| block == value.block());
            for (region, _) in starts.iter().enumerate().skip(1).filter(|(_, start)| live.contains(start)) {
                this.add(region, value, &is_uniform, &is_free);
            }
        }
        this
    }

    fn add(
        &mut self,
        region: usize,
        value: Value,
        is_uniform: &impl Fn(Value) -> bool,
        is_free: &impl Fn(Value) -> bool,
    ) {
        let position = *self.positions.entry(value).or_insert_with(|| {
            let kind = if is_uniform(value) {
                Keeping::Uniform
            } else if follows_from_indices(value, &|it| is_free(it) || is_uniform(it), &mut 64, MOST_DEPTH) {
                Keeping::Recomputed
            } else {
                Keeping::PerThread
            };
            self.kept.push(Kept { value, kind, users: value.users(), places: None });
            self.kept.len() - 1
        });
        if self.needs[region].contains(&position) {
            return;
        }
        if self.kept[position].kind == Keeping::Recomputed {
            for operand in value.operands().into_iter().filter(|&operand| !is_free(operand)) {
                self.add(region, operand, is_uniform, is_free);
            }
        }
        self.needs[region].push(position);
    }

    pub fn allocate(&mut self, module: &Module<'_>, setup: &Builder, scratch: &mut ScratchMap) {
        for kept in &mut self.kept {
            let ty = kept.value.ty();
            let variable = setup.alloca(ty);
            let home = match kept.kind {
                Keeping::Uniform => setup.alloca(ty),
                Keeping::Recomputed => variable,
                Keeping::PerThread => scratch.for_each_thread(setup, module.size_of(ty), module.align_of(ty)),
            };
            kept.places = Some((variable, home));
        }
    }

    fn needed(&self, region: usize) -> impl Iterator<Item = (&Kept, Value, Value)> {
        let kept = self.needs[region].iter().map(|&position| &self.kept[position]);
        kept.filter_map(|kept| kept.places.map(|(variable, home)| (kept, variable, home)))
    }

    /// What `region` starts with that lies on the stack, and so would not outlast a return.
    pub fn uniform_variables(&self, region: usize) -> impl Iterator<Item = (Value, Type)> {
        let uniform = self.needed(region).filter(|(kept, ..)| kept.kind == Keeping::Uniform);
        uniform.map(|(kept, _, home)| (home, kept.value.ty()))
    }

    /// Sets the variables at the start of a thread's turn in `region`, which has `blocks`.
    pub fn restore(&self, region: usize, each: &ThreadLoop, blocks: &[Block]) {
        let (once, builder) = (Builder::before(each.before.terminator()), Builder::at_end(each.body));
        let mut restored = HashMap::new();
        for (&Kept { value, kind, .. }, variable, home) in self.needed(region) {
            let ty = value.ty();
            let now = match kind {
                // It is read before the loop, because the first thread may already write its next value.
                Keeping::Uniform => once.load(ty, home),
                Keeping::PerThread if ty.int_bits() == Some(1) => {
                    builder.resize(builder.load(builder.int_type(8), builder.element(ty, home, each.linear)), ty, false)
                }
                Keeping::PerThread => {
                    let load = builder.load(ty, builder.element(ty, home, each.linear));
                    loop_marks::set_kept(load);
                    load
                }
                Keeping::Recomputed => each.index(value).unwrap_or_else(|| {
                    let copy = builder.copy(value);
                    for (index, operand) in value.operands().into_iter().enumerate() {
                        copy.set_operand(index, restored.get(&operand).copied().unwrap_or(operand));
                    }
                    copy
                }),
            };
            restored.insert(value, now);
            builder.store(now, variable);
        }
        // Only some paths may save a uniform value. It must not seem to pass from thread to thread along the others.
        for kept in
            self.kept.iter().filter(|kept| kept.kind == Keeping::Uniform && blocks.contains(&kept.value.block()))
        {
            let old = restored.get(&kept.value).copied().unwrap_or(kept.value.ty().undef());
            kept.places.inspect(|&(_, home)| _ = builder.store(old, home));
        }
    }

    /// Makes the original code write each kept value to its variable, and read it from there in other blocks.
    pub fn demote(&self) {
        for kept in &self.kept {
            let (value, Some((variable, _))) = (kept.value, kept.places) else { continue };
            let after = value.next().filter(|_| !value.is_phi()).unwrap_or_else(|| value.block().start());
            Builder::before(after).store(value, variable);
            // A phi may name one block twice, and must then name one value.
            let mut loads = HashMap::new();
            for &user in &kept.users {
                for (index, at) in uses(user, value).into_iter().filter(|(_, at)| at.block() != value.block()) {
                    user.set_operand(
                        index,
                        *loads.entry(at).or_insert_with(|| Builder::before(at).load(value.ty(), variable)),
                    );
                }
            }
        }
    }

    /// Puts away what region `next` needs and `blocks` may have changed, at the end of a thread's turn in them.
    pub fn save(&self, next: usize, builder: &Builder, each: &ThreadLoop, blocks: &[Block]) {
        for (kept, variable, home) in self.needed(next).filter(|(kept, ..)| blocks.contains(&kept.value.block())) {
            let ty = kept.value.ty();
            let now = || builder.load(ty, variable);
            match kept.kind {
                Keeping::Uniform => builder.store(now(), home),
                // An array of single bits does not vectorise.
                Keeping::PerThread if ty.int_bits() == Some(1) => builder
                    .store(builder.resize(now(), builder.int_type(8), false), builder.element(ty, home, each.linear)),
                Keeping::PerThread => builder.store(now(), builder.element(ty, home, each.linear)),
                Keeping::Recomputed => continue,
            };
        }
    }
}

fn follows_from_indices(value: Value, is_given: &dyn Fn(Value) -> bool, budget: &mut u32, depth: u32) -> bool {
    if is_given(value) || [THREAD_ID, LINEAR_ID].contains(&&*value.callee_name()) {
        return true;
    }
    *budget = budget.saturating_sub(1);
    let is_cheap = is_arithmetic(value) && value.ty().element().float_bits().is_none();
    is_cheap
        && *budget > 0
        && depth > 0
        && value.operands().into_iter().all(|it| follows_from_indices(it, is_given, budget, depth - 1))
}
