//! Writes down what one kind of core does in a lowered kernel.
//!
//! Every core runs the entry. It steps into the call of its own kind's function, and over the other.

mod control;
mod numbers;
mod pipes;
mod requirements;
mod tiles;
mod views;

use super::chip::Refusal;
use super::signature::parameter;
use super::syntax::{core_of, generation, kind};
use crate::gpu::passes::lower_asserts::site;
use crate::gpu::steps::Steps;
use crate::ir::{Block, Op, Symbols, Value, ops_in};
use choir_abi::Site;
use choir_abi::ascend::{Action, Core, Expression, Function, Id, Parameter, Query, Statement};
use choir_abi::mlir::{Binary, Scalar, Step};
use choir_compiler::{Error, Result};
use requirements::Known;
use std::collections::HashMap;
use views::Window;

/// What a kernel has besides its statements.
#[derive(Default)]
pub(super) struct Findings {
    pub sites: Vec<Site>,
    /// Layouts that a chip refuses.
    pub misfits: Vec<Error>,
    pub warnings: Vec<Error>,
    pub sets_signals: bool,
}

struct Extractor<'a, 'c> {
    symbols: &'a Symbols<'c>,
    kernel: Op<'c>,
    core: Core,
    /// It numbers every value, and knows a tile or a pipe by its position.
    steps: Steps<'c>,
    /// How many steps are written as statements.
    written: usize,
    /// Its body is that of the innermost open region.
    function: Function,
    found: &'a mut Findings,
    constants: HashMap<Id, i64>,
    windows: HashMap<Id, Window>,
    /// For each tile.
    known: Vec<Known<'c>>,
    called: Vec<Core>,
    /// A push or a pop that both vector cores take part in.
    split_transfer: Option<Op<'c>>,
    asks_for_sub_block: bool,
}

pub(super) fn run<'c>(symbols: &Symbols<'c>, kernel: Op<'c>, core: Core, found: &mut Findings) -> Result<Function> {
    if kind(kernel).is_some_and(|kind| kind != core) {
        return Ok(Function::default());
    }
    let mut this = Extractor {
        symbols,
        kernel,
        core,
        steps: Steps::new(kernel),
        written: 0,
        function: Function::default(),
        found,
        constants: HashMap::new(),
        windows: HashMap::new(),
        known: Vec::new(),
        called: Vec::new(),
        split_transfer: None,
        asks_for_sub_block: false,
    };
    for (index, value) in kernel.arguments().into_iter().enumerate() {
        if parameter(kernel, index, value)? == Parameter::Value(Scalar::Bool) {
            this.integer(kernel, value)?;
        } else {
            this.define_result(kernel, value, Expression::Parameter(index));
        }
    }
    this.function_body(kernel)?;
    let leaves_one_out = this.function.pipes.iter().any(|pipe| pipe.leaves_one_out(generation(kernel)));
    if core == Core::Vector && leaves_one_out && !this.asks_for_sub_block {
        this.keep_to_first_sub_block()?;
    }
    Ok(Function { values: this.written, ..this.function })
}

impl<'c> Extractor<'_, 'c> {
    fn push(&mut self, op: Op<'c>, action: Action) {
        let site = site(op.frames(), Vec::new());
        let sites = &mut self.found.sites;
        if sites.last() != Some(&site) {
            sites.push(site);
        }
        if let Action::Define(id, ref expression) = action {
            let constant = |id| self.constants.get(&id).copied();
            let value = match *expression {
                Expression::Integer(value) => Some(value),
                Expression::Binary(how, a, b) => constant(a).zip(constant(b)).and_then(|(a, b)| how.apply(a, b)),
                _ => None,
            };
            self.constants.extend(value.map(|value| (id, value)));
        }
        self.function.body.push(Statement { site: sites.len() - 1, action });
    }

    fn constant(&self, id: Id) -> Option<i64> {
        self.constants.get(&id).copied()
    }

    fn note_layout(&mut self, op: Op<'c>, checked: Result<(), Refusal>) {
        self.found.misfits.extend(checked.err().map(|refusal| refusal.at(op)));
    }

    /// A number for a value that is not integer arithmetic.
    fn fresh(&mut self) -> Id {
        self.written += 1;
        self.steps.push(Step::Constant(0))
    }

    fn define(&mut self, op: Op<'c>, expression: Expression) -> Id {
        let id = self.fresh();
        self.push(op, Action::Define(id, expression));
        id
    }

    fn define_result(&mut self, op: Op<'c>, value: Value<'c>, expression: Expression) {
        let id = self.define(op, expression);
        self.steps.bind(value, id);
    }

    fn ids(&mut self, values: &[Value<'c>]) -> Result<Vec<Id>> {
        values.iter().map(|value| self.steps.of(*value)).collect()
    }

    fn function_body(&mut self, function: Op<'c>) -> Result<()> {
        let [block] = function.blocks()[..] else {
            return Err(
                function.error("a function for Ascend has one block", "use `scf.for` and `scf.if` in place of `cf`")
            );
        };
        match self.block(block)? {
            Some(end) if !end.operands().is_empty() => {
                Err(end.error("a function for Ascend returns nothing", "store its results in global memory"))
            }
            _ => Ok(()),
        }
    }

    /// Writes all of a block but its last operation, which it gives.
    fn block(&mut self, block: Block<'c>) -> Result<Option<Op<'c>>> {
        for op in ops_in(block) {
            if matches!(op.name(), "func.return" | "scf.yield") {
                return Ok(Some(op));
            }
            self.operation(op)?;
        }
        Ok(None)
    }

    fn operation(&mut self, op: Op<'c>) -> Result<()> {
        let query = match op.name() {
            "pto.get_block_idx" => Query::Block,
            "pto.get_block_num" => Query::Blocks,
            "pto.get_subblock_idx" => Query::SubBlock,
            "pto.get_subblock_num" => Query::SubBlocks,
            "func.call" => return self.call(op),
            "scf.for" => return self.for_loop(op),
            "scf.if" => return self.branch(op),
            "pto.addptr" | "pto.make_tensor_view" | "pto.partition_view" => return self.view(op),
            "pto.load_scalar" => return self.read(op),
            "pto.set_ffts" => return self.set_signals(op),
            _ if op.dialect() == "pto" => return core_of(op).and_then(|_| self.tile_operation(op)),
            _ if op.dialect() == "arith" => return self.arithmetic(op),
            _ => return Err(unsupported(op)),
        };
        self.asks_for_sub_block |= query == Query::SubBlock;
        self.define_result(op, op.output(), Expression::Query(query));
        Ok(())
    }

    fn call(&mut self, op: Op<'c>) -> Result<()> {
        let help = "the `pto.entry` function has no kind; it calls one cube function and one vector function, outside \
                    any loop or branch, and they call nothing";
        let is_placed = op.parent() == Some(self.kernel) && kind(self.kernel).is_none();
        let callee = self.symbols.target(op, "callee").filter(|callee| is_placed && !callee.blocks().is_empty());
        let Some((callee, core)) = callee.and_then(|callee| Some((callee, kind(callee)?))) else {
            return Err(op.error("this call cannot run on Ascend", help));
        };
        if self.called.contains(&core) {
            return Err(op.error(format!("this is the kernel's second call of a {} function", core.name()), help));
        }
        self.called.push(core);
        for (index, (param, argument)) in callee.arguments().into_iter().zip(op.operands()).enumerate() {
            parameter(callee, index, param)?;
            let id = self.steps.of(argument)?;
            self.steps.bind(param, id);
        }
        if !op.results().is_empty() {
            return Err(op.error("a function for Ascend returns nothing", "store its results in global memory"));
        }
        if core == self.core { self.function_body(callee) } else { Ok(()) }
    }

    /// On A5 the second vector core has no part in a pipe that is not split.
    fn keep_to_first_sub_block(&mut self) -> Result<()> {
        if let Some(op) = self.split_transfer {
            let message =
                "this needs both vector cores, and on A5 a pipe with `split = 0` keeps the function to the first";
            return Err(op.error(message, "use that other pipe only under an `scf.if` on `pto.get_subblock_idx`"));
        }
        let (op, then) = (self.kernel, std::mem::take(&mut self.function.body));
        let (sub_block, zero) =
            (self.define(op, Expression::Query(Query::SubBlock)), self.define(op, Expression::Integer(0)));
        let condition = self.define(op, Expression::Binary(Binary::Eq, sub_block, zero));
        self.push(op, Action::If { condition, then, otherwise: Vec::new() });
        Ok(())
    }
}

fn unsupported(op: Op<'_>) -> Error {
    let help = "a kernel can use `pto`, `scf.for`, `scf.if`, `arith` on integers of up to 64 bits, and the four \
                operations of arithmetic on f32";
    op.error(format!("this `{}` cannot run on Ascend", op.name()), help)
}
