//! Which elements of a tile each lane holds.
//!
//! A tile has 16 lines: the rows of A and of the sums, and the columns of B. A lane holds runs of elements that lie
//! together along a line.
//!
//! AMD's instructions give a lane part of a column of the product. So they are given the factors in the other order,
//! and compute the transpose. A lane then has part of a row, which is where the next product wants it.

use crate::ir::{Builder, Value};
use crate::lowering::lanes::{lane_id, warp_size};
use choir_abi::{Gfx, Target};

const LINES: i64 = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    A { bits: i64 },
    B { bits: i64 },
    Sums,
}

impl Kind {
    /// As `choir_rt::gpu::matrix` numbers them.
    pub const ALL: [Self; 5] =
        [Self::A { bits: 16 }, Self::B { bits: 16 }, Self::A { bits: 8 }, Self::B { bits: 8 }, Self::Sums];

    /// Of one element.
    pub fn bits(self) -> i64 {
        match self {
            Self::A { bits } | Self::B { bits } => bits,
            Self::Sums => 32,
        }
    }

    /// The elements in a line.
    fn depth(self) -> i64 {
        match self {
            Self::A { bits } | Self::B { bits } => 256 / bits,
            Self::Sums => 16,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Pattern {
    /// Four lanes share two lines, with two runs of each: two of PTX's m16n8 fragments, side by side.
    Quads,
    /// Lane `l` has a share of line `l % 16`. The order along k is free, as long as both factors agree.
    Shares,
    /// Lane `l` has all of line `l % 16`.
    Whole,
    /// The same, but the even lanes have the first eight lines. gfx11 deals the product's rows to the wave's two halves
    /// in turn, and this undoes that.
    WholeDealt,
    /// Each 16 lanes have the eight lines that they need, in halves, since DPP reaches no further.
    Local,
}

pub(super) struct Layout {
    pattern: Pattern,
    kind: Kind,
    /// The elements in each run.
    pub run: i64,
}

/// Where a run starts, or how far it is from another.
#[derive(Clone, Copy)]
pub(super) struct Place<T> {
    pub line: T,
    pub depth: T,
}

impl Layout {
    pub fn of(s: &Builder<'_>, target: Target, kind: Kind) -> Self {
        let pattern = match (target, kind) {
            (Target::Nvptx(_), _) => Pattern::Quads,
            (Target::Amdgpu(Gfx::Gfx90a | Gfx::Gfx942 | Gfx::Gfx950 | Gfx::Gfx12), _) => Pattern::Shares,
            (Target::Amdgpu(Gfx::Gfx10_3 | Gfx::Gfx11) | Target::Cpu(_), Kind::Sums) => Pattern::Shares,
            (Target::Amdgpu(Gfx::Gfx10_3 | Gfx::Gfx11) | Target::Cpu(_), Kind::A { .. }) => Pattern::Whole,
            (Target::Amdgpu(Gfx::Gfx11), Kind::B { .. }) => Pattern::WholeDealt,
            (Target::Amdgpu(Gfx::Gfx10_3), Kind::B { .. }) => Pattern::Local,
            (Target::Cpu(_), Kind::B { .. }) => Pattern::Shares,
        };
        let runs_in_line = match pattern {
            Pattern::Quads => 8,
            Pattern::Shares => i64::from(warp_size(s, target)) / LINES,
            Pattern::Whole | Pattern::WholeDealt => 1,
            Pattern::Local => 2,
        };
        Self { pattern, kind, run: kind.depth() / runs_in_line }
    }

    /// How far each of a lane's runs is from its first.
    pub fn runs(&self) -> Vec<Place<i64>> {
        let count = if self.pattern == Pattern::Quads { 4 } else { 1 };
        (0..count).map(|run| Place { line: run % 2 * LINES / 2, depth: run / 2 * self.kind.depth() / 2 }).collect()
    }

    /// How many a lane holds.
    pub fn elements(&self) -> i64 {
        self.run * self.runs().len() as i64
    }

    pub fn words(&self) -> i64 {
        self.elements() * self.kind.bits() / 32
    }

    /// Where this lane's first run starts.
    fn first<'c>(&self, s: &Builder<'c>) -> Place<Value<'c>> {
        let lane = lane_id(s);
        let bits = |first: i64, count: i64| s.arith_by("andi", s.arith_by("shrui", lane, first), (1 << count) - 1);
        let eights_and_ones = |eights, ones| s.arith("ori", s.arith_by("shli", eights, 3), ones);
        let (line, run) = match self.pattern {
            Pattern::Quads => (bits(2, 3), bits(0, 2)),
            Pattern::Shares => (bits(0, 4), bits(4, (self.kind.depth() / self.run).ilog2().into())),
            Pattern::Whole => (bits(0, 4), s.int("i32", 0)),
            Pattern::WholeDealt => (eights_and_ones(bits(0, 1), bits(1, 3)), s.int("i32", 0)),
            Pattern::Local => (eights_and_ones(bits(4, 1), bits(0, 3)), bits(3, 1)),
        };
        Place { line, depth: s.arith_by("muli", run, self.run) }
    }

    /// The line of one of this lane's elements, times 256, plus its place along that.
    pub fn place<'c>(&self, s: &Builder<'c>, element: Value<'c>) -> Value<'c> {
        let first = self.first(s);
        let run = s.arith_by("divui", element, self.run);
        let distance = (0..).zip(self.runs()).fold(s.int("i32", 0), |found, (index, place)| {
            s.select(s.compare_to("eq", run, index), s.int("i32", place.line * 256 + place.depth), found)
        });
        let parts = [s.arith_by("shli", first.line, 8), first.depth, s.arith_by("remui", element, self.run)];
        parts.into_iter().fold(distance, |sum, part| s.arith("addi", sum, part))
    }
}
