//! Which buffer or shared array an address is derived from.
//!
//! An access is held against that object, so one that lands in another is still out of bounds.

use crate::analysis::{base_object, closure, pointer_roots};
use crate::ir::{Block, Builder, Module, Opcode, Value};
use crate::optimise::shared_memory;
use crate::symbols::SHARED;
use choir_abi::check::SharedArray;
use choir_abi::{Param, SlotKind, Slots};
use std::collections::{BTreeSet, HashMap};

/// What each array is aligned to at least, and the gap after it.
const SPACING: u64 = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    Object(usize),
    /// A local variable or a constant.
    Private,
    Unknown,
}

pub(super) struct Objects {
    numbers: HashMap<Value, usize>,
    entry: Value,
    /// The functions that stay calls.
    others: Vec<Value>,
    variables: Vec<(Value, u64)>,
    pub shared: Vec<SharedArray>,
    pub shared_alignment: u64,
}

impl Objects {
    pub fn find(module: &Module<'_>, entry: Value, others: Vec<Value>, params: &[Param]) -> Self {
        let slots = entry.params().into_iter().zip(Slots::of(params).slots);
        let buffers =
            slots.filter_map(|(value, slot)| Some((value, slot.param.filter(|_| slot.kind == SlotKind::Address)?)));
        let (numbers, variables, shared) = (buffers.collect(), Vec::new(), Vec::new());
        let mut this = Self { numbers, entry, others, variables, shared, shared_alignment: 128 };
        let mut end = 0u64;
        let fixed = shared_memory::variables(module, true).into_iter().map(|variable| vec![variable]);
        for names in fixed.chain([shared_memory::variables(module, false)]) {
            let Some(align) = names.iter().map(|&it| shared_memory::alignment(module, it)).max() else { continue };
            let offset = end.next_multiple_of(align.max(SPACING));
            let bytes = (!names[0].is_declaration()).then(|| module.size_of(names[0].content_type()));
            this.numbers.extend(names.iter().map(|&name| (name, params.len() + this.shared.len())));
            this.variables.extend(names.iter().map(|&name| (name, offset)));
            this.shared.push(SharedArray { offset, bytes, site: 0 });
            this.shared_alignment = this.shared_alignment.max(align);
            end = offset + bytes.unwrap_or(0) + SPACING;
        }
        this
    }

    pub fn origins(&self, address: Value) -> BTreeSet<Origin> {
        let passed = |root: Value| self.arguments_for(root).unwrap_or_default().into_iter().flat_map(pointer_roots);
        let origin = |root: Value| match self.numbers.get(&root) {
            Some(&number) => Some(Origin::Object(number)),
            None if root.is(Opcode::LLVMAlloca) || root.is_variable() => Some(Origin::Private),
            None if self.entry.position_of(root).is_some() => Some(Origin::Private),
            // Null or dangling, where there is no buffer.
            None if root.is_constant() && !root.is_expression() => None,
            None => self.arguments_for(root).is_none().then_some(Origin::Unknown),
        };
        closure(pointer_roots(address), passed).into_iter().filter_map(origin).collect()
    }

    /// What the callers pass, if `value` is a parameter of a function that stays a call.
    fn arguments_for(&self, value: Value) -> Option<Vec<Value>> {
        let mut functions = self.others.iter().filter(|_| !value.is_instruction() && !value.is_constant());
        functions.find_map(|function| {
            let index = function.params().iter().position(|&param| param == value)?;
            Some(function.calls().into_iter().map(|call| call.operand(index)).collect())
        })
    }

    /// Makes all shared arrays parts of one that is sized at launch, which the runtime provides.
    pub fn gather_shared(self, module: &Module<'_>) {
        if !self.variables.is_empty() {
            let all =
                module.add_variable("choir_checked_shared", module.bytes(0), SHARED).aligned(self.shared_alignment);
            for (variable, offset) in self.variables {
                variable.replace_uses(all.constant_offset(offset));
                variable.delete();
            }
        }
    }
}

/// Computes, as a number, the pointer that an address is an offset from.
#[derive(Default)]
pub(super) struct Roots {
    chosen: HashMap<Value, Value>,
    /// A phi may name a block twice, and must then name one value.
    on_edges: HashMap<(Value, Block), Value>,
}

impl Roots {
    pub fn of(&mut self, b: &Builder, address: Value) -> Value {
        let (base, long) = (base_object(address), b.int_type(64));
        if let Some(&root) = self.chosen.get(&base) {
            root
        } else if base.is_phi() {
            let root = Builder::before(base).phi(long);
            self.chosen.insert(base, root);
            for (incoming, from) in base.incoming() {
                let known = self.on_edges.get(&(incoming, from)).copied();
                let value = known.unwrap_or_else(|| self.of(&Builder::before(from.terminator()), incoming));
                root.add_incoming(*self.on_edges.entry((incoming, from)).or_insert(value), from);
            }
            root
        } else if base.is_instruction() && base.is(Opcode::LLVMSelect) {
            let here = Builder::before(base);
            let [then, otherwise] = [1, 2].map(|arm| self.of(&here, base.operand(arm)));
            *self.chosen.entry(base).or_insert(here.select(base.operand(0), then, otherwise))
        } else {
            b.to_integer(base, long)
        }
    }
}
