//! A chip's rules for valid extents, strides and addresses. What constants do not settle is left to the model.

use super::Extractor;
use crate::ascend::syntax::generation;
use crate::ir::{Op, uses};
use choir_abi::ascend::{Action, Generation, Id, LARGEST_ROW_STRIDE, Operation, Requirement, Tile, Unary};
use choir_compiler::Result;
use std::ops::Range;

/// Rows and columns, where they are constants.
type Extents = [Option<i64>; 2];

/// What is constant of a tile.
pub(super) struct Known<'c> {
    /// As `setter` left it.
    valid: Extents,
    /// What last set the valid region, in the order of the text.
    setter: Op<'c>,
    /// Each `pto.set_validshape` of it.
    changes: Vec<Op<'c>>,
    bytes: Option<Range<i64>>,
}

enum Verdict {
    Holds,
    Open,
    /// With what was found, as it would follow the operation's name.
    Broken(String),
}

impl Verdict {
    fn of(holds: Option<bool>, found: impl Into<String>) -> Self {
        match holds {
            Some(true) => Self::Holds,
            Some(false) => Self::Broken(found.into()),
            None => Self::Open,
        }
    }
}

impl<'c> Extractor<'_, 'c> {
    /// Notes what is known of the tile that `op` starts.
    pub(super) fn remember(&mut self, op: Op<'c>, tile: &Tile, address: Option<Id>) {
        let users = uses(op.output()).into_iter().map(|(user, _)| user);
        let changes = users.filter(|user| user.is("pto.set_validshape")).collect();
        let start = address.and_then(|id| self.constant(id));
        let bytes = start.map(|start| start..start.saturating_add(tile.bytes() as i64));
        self.known.push(Known { valid: [None; 2], setter: op, changes, bytes });
    }

    pub(super) fn set_valid(&mut self, op: Op<'c>, tile: usize, given: [Option<Id>; 2]) -> Result<()> {
        let valid = given.map(|id| self.constant(id?));
        let most @ [rows, columns] = self.function.tiles[tile].shape;
        if valid.into_iter().zip(most).any(|(extent, most)| extent.is_some_and(|extent| extent as u64 > most)) {
            let message = format!("a tile of {rows}x{columns} cannot have the valid region {}", shape(valid));
            return Err(op.error(message, "each valid extent is from 0 to the tile's own"));
        }
        self.known[tile].valid = valid;
        self.known[tile].setter = op;
        Ok(())
    }

    /// What was last set holds unless `op` can be reached without that, or by way of a later change in a loop.
    fn valid_at(&self, op: Op<'c>, tile: usize) -> Extents {
        let Known { valid, setter, ref changes, .. } = self.known[tile];
        let beside_setter = op.ancestors().find(|outer| outer.parent().is_some() && outer.block() == setter.block());
        let holds = beside_setter.is_some_and(|outer| {
            outer == op || !changes.iter().flat_map(|change| change.ancestors()).any(|around| around == outer)
        });
        let fixed = self.function.tiles[tile].valid;
        [0, 1].map(|axis| fixed[axis].map(u64::cast_signed).or(valid[axis].filter(|_| holds)))
    }

    pub(super) fn require_of_operands(
        &mut self,
        op: Op<'c>,
        operation: Operation,
        inputs: &[usize],
        out: usize,
    ) -> Result<()> {
        let Some(&first) = inputs.first() else { return Ok(()) };
        let valid = self.valid_at(op, out);
        let ranges = self.known[first].bytes.clone().zip(self.known[out].bytes.clone());
        match operation {
            Operation::Product { adds: true } => {
                let holds = if first == out { Some(true) } else { ranges.map(|(a, b)| a == b) };
                let verdict = Verdict::of(holds, "needs its first input and its output at one address");
                return self.require(op, Requirement::SameAddress { sum: first, out }, verdict);
            }
            Operation::Reduce(_) => {
                let own = self.valid_at(op, first);
                let found = format!("reduces {} valid rows into {}", show(own[0]), show(valid[0]));
                let verdict = Verdict::of(agree(&own[..1], &valid[..1]), found);
                return self.require(op, Requirement::SameValidRows { input: first, out }, verdict);
            }
            Operation::Unary(Unary::Recip) if generation(op) == Generation::A3 => {
                let holds =
                    if first == out { Some(false) } else { ranges.map(|(a, b)| a.end <= b.start || b.end <= a.start) };
                let verdict = Verdict::of(holds, "cannot have an output that overlaps its input on A2/A3");
                self.require(op, Requirement::Apart { input: first, out }, verdict)?;
            }
            Operation::Unary(_) | Operation::Binary(_) | Operation::WithNumber(_) => {}
            Operation::Convert | Operation::ConvertBy(_) => {}
            Operation::Move | Operation::Fill | Operation::RepeatRow | Operation::RepeatColumn => return Ok(()),
            Operation::Product { adds: false } => return Ok(()),
        }
        inputs.iter().filter(|input| **input != out).try_for_each(|&input| {
            let own = self.valid_at(op, input);
            let found = format!("has an input whose valid region is {}, and an output of {}", shape(own), shape(valid));
            self.require(op, Requirement::SameValidShape { input, out }, Verdict::of(agree(&own, &valid), found))
        })
    }

    /// `extents` are the window's. Unless they are `certain`, some come only from its type.
    pub(super) fn require_fit(
        &mut self,
        op: Op<'c>,
        tile: usize,
        window: Id,
        extents: Extents,
        certain: bool,
    ) -> Result<()> {
        let valid = self.valid_at(op, tile);
        let holds = agree(&extents, &valid).filter(|holds| certain || !holds);
        let found = format!("has a window of {}, and a tile whose valid region is {}", shape(extents), shape(valid));
        self.require(op, Requirement::FitsWindow { tile, window }, Verdict::of(holds, found))
    }

    pub(super) fn require_near_rows(&mut self, op: Op<'c>, stride: Id) -> Result<()> {
        let known = self.constant(stride);
        let found = format!("has a window whose row stride is {}", show(known));
        let verdict = Verdict::of(known.map(|stride| stride <= LARGEST_ROW_STRIDE), found);
        self.require(op, Requirement::NearRows { stride }, verdict)
    }

    fn require(&mut self, op: Op<'c>, requirement: Requirement, verdict: Verdict) -> Result<()> {
        match verdict {
            Verdict::Holds => {}
            Verdict::Open => self.push(op, Action::Require(requirement)),
            Verdict::Broken(found) => return Err(op.error(format!("`{}` {found}", op.name()), requirement.rule())),
        }
        Ok(())
    }
}

/// Whether two lists are equal, if what is known of them tells.
fn agree(a: &[Option<i64>], b: &[Option<i64>]) -> Option<bool> {
    let pairs = || a.iter().zip(b).map(|(a, b)| a.zip(*b));
    if pairs().flatten().any(|(a, b)| a != b) {
        Some(false)
    } else {
        pairs().all(|pair| pair.is_some()).then_some(true)
    }
}

fn show(extent: Option<i64>) -> String {
    extent.map_or("?".into(), |extent| extent.to_string())
}

fn shape(extents: Extents) -> String {
    extents.map(show).join("x")
}
