//! Makes operations. [`New`] puts any one together, and a [`Builder`] is a place at which to add them in turn.
//!
//! The builder has a method for each of upstream's operations that several passes need, in a file for its dialect.

mod arith;
mod llvm;
mod memref;
mod new;
mod scf;
mod tensor;
mod vector;

pub(crate) use arith::{FLOAT_PREDICATES, INTEGER_PREDICATES};
pub(crate) use llvm::{ATOMIC_OPERATIONS, Ordering};
pub(crate) use new::New;
pub(crate) use tensor::dynamic_sizes;

use super::{Block, Op, ToType, Type, Value, ValueLike, arguments, last_in};
use melior::ir::Location;
use std::cell::Cell;

/// All that it makes has one location, so that errors point at the line from which it came.
pub(crate) struct Builder<'c> {
    /// New operations go before this.
    place: Cell<Op<'c>>,
    location: Location<'c>,
    /// New symbols go before this.
    first_symbol: Cell<Option<Op<'c>>>,
}

impl<'c> Builder<'c> {
    /// It has the location of `place` too.
    pub fn before(place: Op<'c>) -> Self {
        Self::located(place, place.location())
    }

    pub fn located(place: Op<'c>, location: Location<'c>) -> Self {
        Self { place: Cell::new(place), location, first_symbol: Cell::new(None) }
    }

    /// What comes after the next new operation.
    pub fn place(&self) -> Op<'c> {
        self.place.get()
    }

    /// Begins any operation.
    pub fn op(&self, name: &str, operands: &[Value<'c>]) -> New<'c> {
        New::located(self.place(), self.location, name).operands(operands)
    }

    pub fn ty(&self, ty: impl ToType<'c>) -> Type<'c> {
        ty.to_type(&self.place().context())
    }

    /// Converts with the operation `name`, such as `llvm.bitcast`, unless the type is right already.
    pub fn cast(&self, name: &str, value: Value<'c>, to: impl ToType<'c>) -> Value<'c> {
        let to = self.ty(to);
        if value.r#type() == to { value } else { self.op(name, &[value]).value(to) }
    }

    /// A cast that vanishes once both types are lowered to the same one.
    pub fn pretend(&self, value: Value<'c>, to: impl ToType<'c>) -> Value<'c> {
        self.cast("builtin.unrealized_conversion_cast", value, to)
    }

    /// Builds before the terminator of `block` while `body` runs, which is given the block's arguments.
    pub fn inside<T>(&self, block: Block<'c>, body: impl FnOnce(&[Value<'c>]) -> T) -> T {
        let outer = self.place.replace(last_in(block));
        let result = body(&arguments(block));
        self.place.set(outer);
        result
    }

    /// The same, and what `body` gives becomes the terminator's operands.
    pub fn fill<T: AsRef<[Value<'c>]>>(&self, block: Block<'c>, body: impl FnOnce(&[Value<'c>]) -> T) {
        last_in(block).set_operands(self.inside(block, body).as_ref());
    }

    /// Adds the function or the global that `make` begins to the top of the module, unless that has one so named.
    /// Gives what it has added.
    pub fn declare(&self, name: &str, make: impl FnOnce() -> New<'c>) -> Option<Op<'c>> {
        let module = self.place().parent().and_then(Op::symbol_table).expect("code is in a module");
        let name = module.context().string(name);
        let mut symbols = std::iter::successors(module.first_child(), |op| op.next());
        (!symbols.any(|op| op.attribute("sym_name") == Some(name))).then(|| {
            self.first_symbol.set(self.first_symbol.get().or(module.first_child()));
            make().set("sym_name", name).before(self.first_symbol.get().expect("the code is in the module"))
        })
    }

    /// The result of an operation that takes nothing and gives an `index`, such as `gpu.lane_id`.
    pub fn ask(&self, name: &str) -> Value<'c> {
        self.op(name, &[]).value("index")
    }

    /// The same for one such as `gpu.thread_id`, along the axis `x`, `y` or `z`.
    pub fn along(&self, name: &str, axis: &str) -> Value<'c> {
        self.op(name, &[]).set("dimension", &format!("#gpu<dim {axis}>")).value("index")
    }

    pub fn assert(&self, holds: Value<'c>, message: &str) {
        self.op("cf.assert", &[holds]).string("msg", message).add();
    }
}
