//! The loads from slices that use what the group has read before.

use super::accesses;
use super::fields;
use super::forms::{Form, Plan};
use super::nest::address;
use super::row_tiles::Tile;
use super::widener::Widener;
use crate::ir::{Builder, Module, Value};
use std::collections::HashMap;

/// The variables of a load that gives each lane the same in every round.
#[derive(Clone, Copy)]
struct Remembered {
    values: Value,
    /// The lanes that have yet to make it.
    missing: Value,
}

pub(super) struct Loads<'a, 'c> {
    module: &'a Module<'c>,
    plan: &'a Plan<'a>,
    tiles: HashMap<Value, Tile>,
    remembered: HashMap<Value, Remembered>,
    /// What each leader among [`fields`] has got.
    words: HashMap<Value, Vec<Value>>,
}

impl<'a, 'c> Loads<'a, 'c> {
    /// `setup` is in the function's entry block, and `b` at the start of a group, which has read nothing.
    pub fn new(module: &'a Module<'c>, plan: &'a Plan<'a>, setup: &Builder, b: &Builder) -> Self {
        let (mut tiles, mut remembered, lanes) = (HashMap::new(), HashMap::new(), plan.strides.lanes);
        for load in plan.nest.instructions() {
            match plan.forms[&load] {
                Form::Tiled(_) => tiles.entry(load).or_insert(Tile::new(module, setup, load, lanes)).empty(b),
                Form::Repeated => {
                    let [values, missing] = [load.ty(), module.int(1)].map(|ty| setup.alloca(ty.vector(lanes)));
                    b.store(values.allocated_type().zero(), values);
                    b.store(b.splat(b.bool(true), lanes), missing);
                    remembered.insert(load, Remembered { values, missing });
                }
                _ => {}
            }
        }
        Self { module, plan, tiles, remembered, words: HashMap::new() }
    }

    /// `None` if the instruction is no such load.
    pub fn make(&mut self, lanes: &Widener<'_>, load: Value, mask: Value) -> Option<Value> {
        let b = &lanes.b;
        match self.plan.forms[&load] {
            Form::Tiled(slice) => {
                Some(self.tiles[&load].load(self.module, lanes, load, slice, lanes.strides.of_value(address(load))?))
            }
            Form::Field(field) => {
                let mask = (!lanes.strides.is_full(load.block())).then_some(mask);
                let words = self.words.entry(field.leader).or_insert_with(|| fields::load(lanes, field, mask));
                Some(b.bitcast(words[field.word], load.ty().vector(lanes.strides.lanes)))
            }
            Form::Repeated => {
                let Remembered { values, missing } = self.remembered[&load];
                let read = |variable: Value| b.load(variable.allocated_type(), variable);
                let gathering = lanes.new_block();
                lanes.expect(b.not(lanes.any(b.and(mask, read(missing)))), gathering);
                let onwards = b.block();
                b.move_to(gathering);
                b.store(b.select(mask, accesses::scattered(lanes, load, mask), read(values)), values);
                b.store(b.and(read(missing), b.not(mask)), missing);
                b.jump(onwards);
                b.move_to(onwards);
                Some(read(values))
            }
            _ => None,
        }
    }
}
