//! Computes before a loop or a branch what does not depend on it.

use crate::gpu::effects::is_pure;
use crate::ir::{Op, Value, id};
use std::collections::{HashMap, HashSet};

pub(super) struct Outside<'c> {
    op: Op<'c>,
    inner: HashSet<usize>,
    copies: HashMap<usize, Value<'c>>,
}

impl<'c> Outside<'c> {
    pub fn of(op: Op<'c>) -> Self {
        Self { op, inner: op.walk().into_iter().flat_map(Op::values).map(id).collect(), copies: HashMap::new() }
    }

    pub fn has(&self, value: Value<'c>) -> bool {
        !self.inner.contains(&id(value))
    }

    /// The same values before the operation, if they can be had there.
    pub fn all(&mut self, values: Vec<Value<'c>>) -> Option<Vec<Value<'c>>> {
        values.into_iter().map(|value| self.one(value)).collect()
    }

    fn one(&mut self, value: Value<'c>) -> Option<Value<'c>> {
        if self.has(value) {
            return Some(value);
        }
        if !self.copies.contains_key(&id(value)) {
            let source = Op::defining(value).filter(|source| is_pure(*source))?;
            let operands = self.all(source.operands())?;
            let copy = source.clone_before(self.op);
            copy.set_operands(&operands);
            self.copies.extend(source.results().into_iter().map(id).zip(copy.results()));
        }
        Some(self.copies[&id(value)])
    }
}
