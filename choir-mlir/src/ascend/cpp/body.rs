//! The statements of one kind of core.

use super::names;
use super::units::{self, Unit, WAIT_FOR_ALL};
use crate::ir::join;
use choir_abi::Site;
use choir_abi::ascend::{Action, Core, Function, Id, Program, Statement};
use std::collections::{HashMap, HashSet};

pub(super) struct Writer<'a> {
    pub program: &'a Program,
    function: &'a Function,
    sites: &'a [Site],
    pub constants: HashMap<Id, i64>,
    pub reals: HashSet<Id>,
    /// The unit whose last operation nothing has waited for. All earlier ones end before it starts.
    busy: Option<Unit>,
    depth: usize,
    text: String,
}

impl<'a> Writer<'a> {
    pub fn write(program: &'a Program, core: Core, sites: &'a [Site]) -> String {
        let (constants, reals, text) = Default::default();
        let function = program.function(core);
        let mut writer = Self { program, function, sites, constants, reals, busy: None, depth: 1, text };
        // An earlier kernel may have left some of the vector unit's lanes switched off.
        let masks = "{\n    set_mask_norm();\n    set_vector_mask(-1, -1);";
        writer.block(if core == Core::Vector { masks } else { "{" }.into(), &function.body);
        writer.line("}");
        writer.text
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text += &format!("{}{}\n", "  ".repeat(self.depth), line.as_ref());
    }

    /// Every unit is idle where control enters and leaves a block, so the order holds along every path.
    fn block(&mut self, opening: String, body: &[Statement]) {
        self.wait_for(None);
        self.line(opening);
        self.depth += 1;
        body.iter().for_each(|statement| self.statement(statement));
        self.wait_for(None);
        self.depth -= 1;
    }

    fn wait_for(&mut self, next: Option<Unit>) {
        let lines = std::mem::replace(&mut self.busy, next).map(|busy| units::wait(busy, next));
        lines.into_iter().flatten().for_each(|line| self.line(line));
    }

    fn statement(&mut self, Statement { site, action }: &Statement) {
        let call = match *action {
            Action::Define(id, ref expression) => return self.define(id, expression),
            Action::Declare { id, is_real } => {
                self.reals.extend(is_real.then_some(id));
                return self.line(format!("{} v{id} = 0;", if is_real { "float" } else { "int64_t" }));
            }
            Action::Assign { to, from } => return self.line(format!("v{to} = {};", self.value(from))),
            Action::If { condition, ref then, ref otherwise } => {
                self.block(format!("if ({}) {{", self.value(condition)), then);
                if !otherwise.is_empty() {
                    self.block("} else {".into(), otherwise);
                }
                return self.line("}");
            }
            Action::For { counter, start, end, step, ref body } => {
                let [counter, start, end, step] = [counter, start, end, step].map(|id| self.value(id));
                self.block(
                    format!("for (int64_t {counter} = {start}; {counter} < {end}; {counter} += {step}) {{"),
                    body,
                );
                return self.line("}");
            }
            Action::Place { tile, address, valid } => return self.place(tile, address, valid),
            Action::SetValid { tile, valid } => {
                return self.line(format!("tile{tile}.SetValidShape({});", join(valid.map(|id| self.value(id)))));
            }
            Action::Open { pipe, global, local } => {
                let global = global.map_or("nullptr".into(), |id| format!("(__gm__ void *){}", self.value(id)));
                let local = join(local.map(|id| id.map_or("0".into(), |id| self.value(id))));
                let r#type = names::pipe(&self.function.pipes[pipe], self.program.generation);
                self.line(format!("using Pipe{pipe} = {type};"));
                return self.line(format!("Pipe{pipe} pipe{pipe}({global}, {local});"));
            }
            Action::Push { pipe, tile, split } | Action::Pop { pipe, tile, split } => {
                let name = if matches!(action, Action::Push { .. }) { "TPUSH" } else { "TPOP" };
                format!("{name}<Pipe{pipe}, Tile{tile}, {}>(pipe{pipe}, tile{tile})", names::split(split))
            }
            Action::Free { pipe, split } => format!("TFREE<Pipe{pipe}, {}>(pipe{pipe})", names::split(split)),
            Action::Load { tile, window } => format!("TLOAD(tile{tile}, v{window})"),
            Action::Store { tile, window } => format!("TSTORE(v{window}, tile{tile})"),
            Action::Print(tile) => format!("TPRINT(tile{tile})"),
            Action::Require(_) => return,
            Action::Extract { from, origin, out } => {
                format!("TEXTRACT(tile{out}, tile{from}, {})", join(origin.map(|id| self.value(id))))
            }
            Action::Read { id, pointer, index, element } => {
                // A store may still be on its way there.
                self.wait_for(None);
                self.reals.extend(element.is_real().then_some(id));
                let r#type = if element.is_real() { "float" } else { "int64_t" };
                return self.line(format!(
                    "const {type} v{id} = {type}({}[{}]);",
                    self.value(pointer),
                    self.value(index)
                ));
            }
            Action::SetSignals(address) => {
                return self.line(format!("set_ffts_base_addr((uint64_t){});", self.value(address)));
            }
            Action::Compute { operation, ref inputs, number, out } => {
                let element = self.function.tiles[out].element;
                let tiles = [out].into_iter().chain(inputs.iter().copied()).map(|tile| format!("tile{tile}"));
                let number = number.map(|id| format!("{}({})", names::element(element), self.value(id)));
                let modes = operation.conversion().map(|conversion| names::modes(conversion, element));
                format!("{}({})", names::operation(operation), join(tiles.chain(number).chain(modes)))
            }
        };
        let unit = units::of(action, self.function);
        self.wait_for(unit);
        let is_for_debugging = matches!(action, Action::Print(_));
        self.text += if is_for_debugging { "#ifdef _DEBUG\n" } else { "" };
        self.line(format!("{call}; // line {}", self.sites[*site].line));
        self.text += if is_for_debugging { "#endif\n" } else { "" };
        if unit.is_none() {
            self.line(WAIT_FOR_ALL);
        }
    }

    fn place(&mut self, tile: usize, address: Option<Id>, valid: [Option<Id>; 2]) {
        let r#type = &self.function.tiles[tile];
        let open = (0..2).filter(|axis| r#type.valid[*axis].is_none());
        let extents = join(open.map(|axis| valid[axis].map_or(r#type.shape[axis].to_string(), |id| self.value(id))));
        self.line(format!("using Tile{tile} = {};", names::tile(r#type)));
        self.line(format!(
            "Tile{tile} tile{tile}{};",
            if extents.is_empty() { extents } else { format!("({extents})") }
        ));
        if let Some(address) = address {
            self.line(format!("TASSIGN(tile{tile}, {});", self.value(address)));
        }
    }
}
