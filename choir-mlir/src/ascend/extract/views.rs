//! Global memory: views, windows, and what loads and stores them.

use super::{Extractor, unsupported};
use crate::ascend::chip::layouts;
use crate::ascend::syntax::{self, generation, scalar, shaped};
use crate::ir::{Op, Value, constant, uses};
use choir_abi::ascend::{Action, Dimension, Expression, Generation, Id, Order, Space};
use choir_compiler::Result;

/// The vendor's tensors have five dimensions.
const MAX_RANK: usize = 5;

#[derive(Clone)]
pub(super) struct Window {
    dimensions: Vec<Dimension>,
    is_column_major: bool,
}

impl<'c> Extractor<'_, 'c> {
    /// A view needs no statement of its own: each window of it repeats what it says.
    pub(super) fn view(&mut self, op: Op<'c>) -> Result<()> {
        let (result, groups) = (op.output(), op.segments());
        if op.is("pto.addptr") {
            let ids = self.ids(&op.operands())?;
            self.define_result(op, result, Expression::Offset { pointer: ids[0], elements: ids[1] });
            return Ok(());
        }
        let view = if op.is("pto.make_tensor_view") { Some(op) } else { Op::defining(groups[0][0]) };
        let view = view.ok_or_else(|| unsupported(op))?;
        let ((view_extents, element), (extents, own_element)) = (shaped(view.output()), shaped(result));
        let (rank, layout) = (view_extents.len(), syntax::case(view, "layout"));
        // A window's type may leave out leading dimensions.
        let given = groups[if view == op { 1 } else { 2 }].iter().rev().map(|extent| constant(*extent));
        let wrong = if !(1..=MAX_RANK).contains(&rank) {
            Some(format!("a view has from 1 to {MAX_RANK} dimensions"))
        } else if groups[1..].iter().any(|group| group.len() != rank) {
            Some(format!("the view has {rank} dimensions, so each list needs {rank} numbers"))
        } else if own_element != element {
            Some(format!("a window of `{own_element}` cannot show a view of `{element}`"))
        } else if layout == Some("nz") {
            Some("choir cannot read or write the layout `nz`; use `nd` or `dn`".into())
        } else {
            let differing = extents.iter().rev().zip(given).find_map(|(a, b)| a.zip(b).filter(|(a, b)| a != b));
            differing.map(|(typed, given)| format!("this gives the extent {given} where its type has {typed}"))
        };
        wrong.map_or(Ok(()), |message| Err(op.error(message, "")))?;
        if view == op {
            return Ok(());
        }

        let described = view.segments();
        let is_one =
            |from_last: usize| rank.checked_sub(from_last).and_then(|axis| constant(described[2][axis])) == Some(1);
        // With both strides 1 it is a single row or column, which either layout describes.
        let is_column_major =
            layout.map_or(is_one(2) && (!is_one(1) || meets_columns(result)), |layout| layout == "dn");
        let dimension = |axis: usize| {
            let ids = self.ids(&[described[1][axis], described[2][axis], groups[1][axis], groups[2][axis]])?;
            Ok(Dimension { extent: ids[0], stride: ids[1], offset: ids[2], size: ids[3] })
        };
        let dimensions: Vec<_> = (0..rank).map(dimension).collect::<Result<_>>()?;
        let (pointer, element) = (self.steps.of(described[0][0])?, scalar(element).ok_or_else(|| unsupported(op))?);
        let window = Window { dimensions: dimensions.clone(), is_column_major };
        let id = self.define(op, Expression::Window { pointer, element, dimensions, is_column_major });
        self.steps.bind(result, id);
        self.windows.insert(id, window);
        Ok(())
    }

    pub(super) fn read(&mut self, op: Op<'c>) -> Result<()> {
        let (ids, held) = (self.ids(&op.operands())?, shaped(op.input(0)).1);
        let Some(element) = scalar(held).filter(|element| Some(*element) == syntax::number(op.output())) else {
            return Err(op.error(format!("`{}` gives `{held}` here, as its pointer has", op.name()), ""));
        };
        let id = self.fresh();
        self.steps.bind(op.output(), id);
        self.push(op, Action::Read { id, pointer: ids[0], index: ids[1], element });
        Ok(())
    }

    pub(super) fn load(&mut self, op: Op<'c>, window: Id, tile: usize) -> Result<Action> {
        let r#type = self.function.tiles[tile];
        if !matches!(r#type.space, Space::Vec | Space::Mat) {
            return Err(op.error("`pto.tload` takes a tile in `vec` or `mat`", ""));
        }
        self.check_transfer(op, op.input(0), tile)?;
        let Window { dimensions, is_column_major } = self.windows[&window].clone();
        let is_matrix = dimensions.iter().rev().skip(2).all(|outer| self.constant(outer.size) == Some(1));
        self.note_layout(op, layouts::check_load(&r#type, is_column_major, is_matrix));
        if let [.., rows, _] = dimensions[..]
            && layouts::is_nz(&r#type)
            && generation(op) == Generation::A3
        {
            self.require_near_rows(op, rows.stride)?;
        }
        Ok(Action::Load { tile, window })
    }

    pub(super) fn store(&mut self, op: Op<'c>, tile: usize, window: Id) -> Result<Action> {
        if matches!(self.function.tiles[tile].space, Space::Left | Space::Right) {
            return Err(op.error("`pto.tstore` takes a tile in `vec`, `mat` or `acc`", ""));
        }
        self.check_transfer(op, op.input(1), tile)?;
        Ok(Action::Store { tile, window })
    }

    fn check_transfer(&mut self, op: Op<'c>, window: Value<'c>, tile: usize) -> Result<()> {
        let element = shaped(window).1;
        if scalar(element) != Some(self.function.tiles[tile].element) {
            return Err(op.error(format!("`{}` needs a tile of `{element}`, as its window has", op.name()), ""));
        }
        let id = self.steps.of(window)?;
        self.warn_of_gaps(op, id);
        let sizes: Vec<_> = self.windows[&id].dimensions.iter().map(|it| self.constant(it.size)).collect();
        let mut typed = shaped(window).0;
        let mut promised = sizes.clone();
        // A window's type may leave out leading dimensions.
        for size in promised.iter_mut().rev() {
            *size = size.or(typed.pop().flatten());
        }
        self.require_fit(op, tile, id, rows_and_columns(&promised), sizes.iter().all(Option::is_some))
    }

    /// The model follows every stride, but a chip is only known to move whole rows, or whole columns of `dn`.
    fn warn_of_gaps(&mut self, op: Op<'c>, window: Id) {
        let Window { dimensions, is_column_major } = &self.windows[&window];
        let Some(line) = dimensions.iter().rev().nth(usize::from(*is_column_major)) else { return };
        let stride = self.constant(line.stride).filter(|stride| *stride != 1 && self.constant(line.size) != Some(1));
        if let Some(stride) = stride {
            let name = if *is_column_major { "column" } else { "row" };
            let message =
                format!("the elements of a {name} are {stride} apart here, and a chip may ignore that stride");
            self.found.warnings.push(op.error(message, "use a window whose rows or columns are contiguous"));
        }
    }
}

fn rows_and_columns(sizes: &[Option<i64>]) -> [Option<i64>; 2] {
    let (columns, outer) = sizes.split_last().expect("a window has a dimension");
    [outer.iter().try_fold(1, |rows: i64, size| Some(rows.saturating_mul((*size)?))), *columns]
}

/// Whether a window is loaded into or stored from a column-major tile.
fn meets_columns(window: Value<'_>) -> bool {
    uses(window).into_iter().filter(|(user, _)| user.is("pto.tload") || user.is("pto.tstore")).any(
        |(user, position)| {
            let tile = syntax::tile(user, user.input(1 - position));
            tile.is_ok_and(|tile| tile.order == Order::ColumnMajor && tile.box_order.is_none())
        },
    )
}
