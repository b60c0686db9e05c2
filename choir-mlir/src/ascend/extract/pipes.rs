//! Pipes, and the signals that they need.

use super::Extractor;
use crate::ascend::syntax::{self, BUFFER_NAMES, GLOBAL_PIPE, count, generation, split};
use crate::ir::Op;
use choir_abi::ascend::{Action, Direction, Generation, Pipe, Split};
use choir_abi::mlir::Scalar;
use choir_compiler::Result;

impl<'c> Extractor<'_, 'c> {
    pub(super) fn open(&mut self, op: Op<'c>) -> Result<Action> {
        if op.ancestors().any(|op| op.is("scf.for")) {
            return Err(op.error("a pipe cannot be initialised in a loop", "move this before the loop"));
        }
        let mut local = [None; 2];
        for (direction, address) in syntax::addresses(op) {
            if syntax::number(address).is_none_or(|scalar| scalar.is_real() || scalar == Scalar::Bool) {
                return Err(op.error("a ring's local address must be an integer", "take it from `pto.reserve_buffer`"));
            }
            local[direction as usize] = Some(self.steps.of(address)?);
        }
        let global = (op.is(GLOBAL_PIPE)).then(|| self.steps.of(op.input(0))).transpose()?;
        let (flag_base, pipe) = (count(op, "flag_base"), self.function.pipes.len());
        let name = |direction: Direction| match op.string(BUFFER_NAMES[direction as usize]) {
            Some(name) => format!("`{name}` ({})", direction.name()),
            None => format!("at flag {flag_base} ({})", direction.name()),
        };
        self.function.pipes.push(Pipe {
            names: [Direction::ToVector, Direction::ToCube].map(name),
            mask: syntax::mask(op),
            slot_size: count(op, "slot_size"),
            slots: count(op, "slot_num"),
            local_slots: syntax::local_slots(op),
            flag_base,
            nosplit: syntax::flag(op, "nosplit") == Some(true),
        });
        self.steps.bind(op.output(), pipe);
        Ok(Action::Open { pipe, global, local })
    }

    /// A push or a pop.
    pub(super) fn transfer(&mut self, op: Op<'c>, tile: usize, pipe: usize) -> Action {
        let split = split(op);
        self.split_transfer = self.split_transfer.or((split != Split::Whole).then_some(op));
        if op.is("pto.tpush") { Action::Push { pipe, tile, split } } else { Action::Pop { pipe, tile, split } }
    }

    /// A5's pipes signal within the block, and need no address.
    pub(super) fn set_signals(&mut self, op: Op<'c>) -> Result<()> {
        if generation(op) == Generation::A3 {
            let address = self.steps.of(op.input(0))?;
            self.push(op, Action::SetSignals(address));
            self.found.sets_signals = true;
        }
        Ok(())
    }
}
