//! A row that a team shares.
//!
//! A thread keeps its last batch in registers, so a row of up to 16 KiB is read once. A longer one is read again,
//! from the end, where the cache is warmest.

use crate::float::Pack;
use crate::team::{self, BATCH, Team, for_items};
use bytemuck::cast_slice;
use choir_rt::Scatter;
use core::array::from_fn;

/// One thread's part of a row.
pub struct Row<'a, P> {
    team: Team,
    /// It is empty in place.
    input: &'a [P],
    /// It is empty for a team past the last row.
    output: Scatter<'a, P>,
    /// The batch that was read last.
    held: [P; BATCH],
    held_start: usize,
}

impl<'a, P: Pack> Row<'a, P> {
    pub fn new(team: Team, columns: usize, input: &'a [P::Element], output: Scatter<'a, P::Element>) -> Self {
        let (len, output) = (columns / P::LANES, output.cast::<P>());
        let start = (team.index * len).min(output.len());
        let output = output.slice(start..start + len.min(output.len() - start));
        let input = team.part(cast_slice(input), len);
        Self { team, input, output, held: [P::zeroed(); BATCH], held_start: team.first() }
    }

    /// The row's first element. The team must not have begun to rewrite it.
    pub fn first(&self) -> f32 {
        match self.input.first() {
            Some(pack) => pack.get(0),
            None if self.output.is_empty() => 0.0,
            None => self.output.load(0).get(0),
        }
    }

    fn load(&self, start: usize, padding: P) -> [P; BATCH] {
        from_fn(|step| match start + team::offset(step) {
            index if index < self.input.len() => self.input[index],
            index if index < self.output.len() => self.output.load(index),
            _ => padding,
        })
    }

    /// Shows `visit` each batch, filled up with `padding`.
    pub fn read(&mut self, padding: f32, mut visit: impl FnMut([P; BATCH])) {
        let padding = P::from_fn(|_| padding);
        let mut start = self.team.first();
        while start < self.output.len() {
            self.held = self.load(start, padding);
            self.held_start = start;
            visit(self.held);
            start += self.team.stride();
        }
    }

    /// Shows `visit` each pack that was read, and its index in the row.
    pub fn read_again(&self, mut visit: impl FnMut(P, usize)) {
        let (mut batch, mut start) = (self.held, self.held_start);
        loop {
            for_items(batch, |offset, pack| {
                if start + offset < self.output.len() {
                    visit(pack, start + offset);
                }
            });
            let Some(earlier) = start.checked_sub(self.team.stride()) else { return };
            (batch, start) = (self.load(earlier, P::zeroed()), earlier);
        }
    }

    /// Stores what `change` makes of each pack that was read, and its index in the row.
    pub fn rewrite(&self, change: impl Fn(P, usize) -> P) {
        self.read_again(|pack, index| self.output.store(index, change(pack, index)));
    }
}
