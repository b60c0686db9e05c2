//! The `scf` dialect: branches and loops, whose bodies are closures.

use super::Builder;
use crate::ir::{Block, ToType, Type, Value, ValueLike};

const YIELD: &str = "scf.yield";

impl<'c> Builder<'c> {
    pub fn when<T>(&self, condition: Value<'c>, then: impl FnOnce() -> T) -> T {
        let branch = self.op("scf.if", &[condition]).region(&[], YIELD).empty_region().add();
        self.inside(branch.blocks()[0], |_| then())
    }

    /// A branch with no results, and its two arms for [`Self::inside`].
    pub fn branch(&self, condition: Value<'c>) -> [Block<'c>; 2] {
        let arms = self.op("scf.if", &[condition]).region(&[], YIELD).region(&[], YIELD).add().blocks();
        [arms[0], arms[1]]
    }

    /// Runs one of two arms, each of which gives a `ty`.
    pub fn either(
        &self,
        condition: Value<'c>,
        ty: impl ToType<'c>,
        then: impl FnOnce() -> Value<'c>,
        or: impl FnOnce() -> Value<'c>,
    ) -> Value<'c> {
        let branch = self.op("scf.if", &[condition]).region(&[], YIELD).region(&[], YIELD).gives(ty).add();
        self.fill(branch.blocks()[0], |_| [then()]);
        self.fill(branch.blocks()[1], |_| [or()]);
        branch.output()
    }

    /// Gives what `new` does if the condition holds, and otherwise `old`.
    pub fn replace_if(
        &self,
        condition: Value<'c>,
        old: &[Value<'c>],
        new: impl FnOnce() -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let branch = self.op("scf.if", &[condition]).region(&[], YIELD).region(&[], YIELD);
        let branch = branch.gives_all(old.iter().map(ValueLike::r#type)).add();
        self.fill(branch.blocks()[0], |_| new());
        self.fill(branch.blocks()[1], |_| old);
        branch.results()
    }

    /// Runs the arm that `selector` counts to, or else the last. Each gives a `ty`, or nothing.
    pub fn switch<T>(
        &self,
        selector: Value<'c>,
        ty: Option<&str>,
        arms: &[T],
        arm: impl Fn(&T) -> Option<Value<'c>>,
    ) -> Option<Value<'c>> {
        let selector = self.cast("arith.index_castui", selector, "index");
        let cases = Vec::from_iter(0..arms.len() as i64 - 1);
        let switch = self.op("scf.index_switch", &[selector]).i64s("cases", &cases).gives_all(ty);
        let switch = arms.iter().fold(switch, |switch, _| switch.region(&[], YIELD)).add();
        // The default is the first region.
        let mut blocks = switch.blocks();
        blocks.rotate_left(1);
        for (block, case) in blocks.into_iter().zip(arms) {
            self.fill(block, |_| Vec::from_iter(arm(case)));
        }
        switch.results().pop()
    }

    /// Replaces `state` by `step(state)` for as long as `more(state)` holds.
    pub fn repeat<const N: usize>(
        &self,
        state: [Value<'c>; N],
        more: impl FnOnce([Value<'c>; N]) -> Value<'c>,
        step: impl FnOnce([Value<'c>; N]) -> [Value<'c>; N],
    ) -> [Value<'c>; N] {
        let types = state.map(|value| value.r#type());
        let repeat = self.op("scf.while", &state).region(&types, "scf.condition").region(&types, YIELD);
        let repeat = repeat.gives_all(types).add();
        let all = |values: &[Value<'c>]| std::array::from_fn(|index| values[index]);
        self.fill(repeat.blocks()[0], |state| [&[more(all(state))], state].concat());
        self.fill(repeat.blocks()[1], |state| step(all(state)));
        all(&repeat.results())
    }

    /// Runs `body` on each `index` from the first bound up to the second, in steps of the third.
    pub fn count<T>(&self, bounds: [Value<'c>; 3], body: impl FnOnce(Value<'c>) -> T) -> T {
        let repeat = self.op("scf.for", &bounds).region(&[self.ty("index")], YIELD).add();
        self.inside(repeat.blocks()[0], |index| body(index[0]))
    }

    /// The same for all points of a box, in any order.
    pub fn parallel<T>(&self, [from, to, step]: [&[Value<'c>]; 3], body: impl FnOnce(&[Value<'c>]) -> T) -> T {
        let indices: Vec<Type<'c>> = vec![self.ty("index"); from.len()];
        let repeat = self.op("scf.parallel", &[]).segments(&[from, to, step, &[]]).region(&indices, "scf.reduce").add();
        self.inside(repeat.blocks()[0], body)
    }
}
