//! Tiles, and the operations on them.

use super::{Extractor, unsupported};
use crate::ascend::chip::{elements, layouts};
use crate::ascend::modes;
use crate::ascend::syntax::{self, generation, is_pipe, split};
use crate::ascend::tile_ops::{self, OPERATIONS};
use crate::ir::Op;
use choir_abi::ascend::{Action, Id, Operation};
use choir_compiler::Result;

impl<'c> Extractor<'_, 'c> {
    pub(super) fn tile_operation(&mut self, op: Op<'c>) -> Result<()> {
        let ids = self.ids(&op.operands())?;
        let action = match (op.name(), &ids[..]) {
            _ if is_pipe(&op) => self.open(op)?,
            ("pto.alloc_tile" | "pto.declare_tile", _) => self.place(op)?,
            ("pto.set_validshape", &[tile, rows, columns]) => {
                self.set_valid(op, tile, [Some(rows), Some(columns)])?;
                Action::SetValid { tile, valid: [rows, columns] }
            }
            ("pto.tpush" | "pto.tpop", &[tile, pipe]) => self.transfer(op, tile, pipe),
            ("pto.tfree", &[pipe]) => Action::Free { pipe, split: split(op) },
            ("pto.tprint", &[tile]) => {
                self.note_layout(op, layouts::check_print(&self.function.tiles[tile]));
                Action::Print(tile)
            }
            ("pto.tload", &[window, tile]) => self.load(op, window, tile)?,
            ("pto.tstore", &[tile, window]) => self.store(op, tile, window)?,
            ("pto.textract", &[from, row, column, out]) => self.extract(op, from, [row, column], out)?,
            _ => self.compute(op, ids)?,
        };
        self.push(op, action);
        Ok(())
    }

    fn place(&mut self, op: Op<'c>) -> Result<Action> {
        let (value, tile) = (op.output(), self.function.tiles.len());
        let r#type = syntax::tile(op, value)?;
        r#type.space.range(generation(op), 0, r#type.bytes()).map_err(|why| op.error(why, "make the tile smaller"))?;
        let mut given = [None; 3];
        for (id, group) in given.iter_mut().zip(op.segments()) {
            *id = self.ids(&group)?.pop();
        }
        let [address, rows, columns] = given;
        if op.is("pto.alloc_tile") && [rows, columns].map(|id| id.is_some()) != r#type.valid.map(|it| it.is_none()) {
            let help = "`v_row=?` goes with `valid_row = %r`, and `v_col=?` with `valid_col = %c`";
            return Err(op.error("this tile must be given just those valid extents that its type leaves open", help));
        }
        self.note_layout(op, layouts::check_tile(&r#type));
        self.remember(op, &r#type, address);
        self.function.tiles.push(r#type);
        self.set_valid(op, tile, [rows, columns])?;
        self.steps.bind(value, tile);
        Ok(Action::Place { tile, address, valid: [rows, columns] })
    }

    fn extract(&mut self, op: Op<'c>, from: usize, origin: [Id; 2], out: usize) -> Result<Action> {
        let source = self.function.tiles[from];
        tile_ops::check_extraction(&source, origin.map(|id| self.constant(id)), &self.function.tiles[out])
            .map_err(|why| op.error(format!("`{}` {why}", op.name()), ""))?;
        self.note_layout(op, layouts::check_source(&source));
        Ok(Action::Extract { from, origin, out })
    }

    fn compute(&mut self, op: Op<'c>, mut inputs: Vec<usize>) -> Result<Action> {
        let named = OPERATIONS.iter().find(|(name, _)| op.name().strip_prefix("pto.") == Some(name));
        let (&(_, operation), out) = named.zip(inputs.pop()).ok_or_else(|| unsupported(op))?;
        let operation = match operation {
            Operation::Convert => Operation::ConvertBy(modes::conversion(op)?),
            other => other,
        };
        let scalar = op.operands().into_iter().find_map(syntax::number);
        let number = scalar.and_then(|_| inputs.pop());
        let types: Vec<_> = inputs.iter().map(|tile| self.function.tiles[*tile]).collect();
        let result = self.function.tiles[out];
        tile_ops::check(operation, &types, scalar, &result)
            .map_err(|why| op.error(format!("`{}` {why}", op.name()), ""))?;
        elements::check(operation, &types, &result, generation(op)).map_err(|refusal| refusal.at(op))?;
        self.note_layout(op, layouts::check_operation(operation, &types, &result));
        self.require_of_operands(op, operation, &inputs, out)?;

        if operation.conversion().is_some() && elements::is_scaled(types[0].element, result.element) {
            let message = "a chip scales as it converts i32 to f16, and the model does not";
            self.found.warnings.push(op.error(message, "convert to f32 first, so that the two agree"));
        }
        // The planner has given each reduction a scratch on A2/A3. A5 does not touch it, so any tile serves.
        if let (Operation::Reduce(_), &[input]) = (operation, &inputs[..]) {
            inputs.push(input);
        }
        Ok(Action::Compute { operation, inputs, number, out })
    }
}
