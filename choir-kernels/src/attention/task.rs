//! An attention whose arguments have been checked, and the division of its work among blocks.

use super::problem::{Problem, SPLIT_STEP, Strides};
use super::results::{Quad, merge, partials_len};
use crate::float::Kind;
use crate::tile::Chunk;
use bytemuck::Pod;
use choir_rt::{Backend, Device, DeviceCopy, Queue, Result, View};

/// The merge goes through a row's splits one by one.
const MOST_SPLITS: usize = 64;

/// Among how many blocks a row's keys are divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Splits {
    Exactly(usize),
    /// Enough to give each multiprocessor this many blocks, if the cache can hold enough keys for that.
    Fill(usize),
}

/// The views are of the problem's types, hold all that its strides reach, and are not empty.
pub struct Task<'a> {
    pub problem: Problem,
    pub q: &'a View<u16>,
    pub k: &'a View<u16>,
    pub v: &'a View<u16>,
    pub out: &'a mut View<u16>,
    pub lengths: Option<&'a View<u32>>,
    pub splits: Splits,
}

/// A kernel's grid and arguments.
pub struct Launch<'a> {
    pub blocks: usize,
    pub problem: Problem,
    pub q: &'a View<u16>,
    pub k: &'a View<u16>,
    pub v: &'a View<u16>,
    pub lengths: &'a View<u32>,
    pub out: &'a mut View<u16>,
    pub partials: &'a mut View<Quad>,
}

impl Task<'_> {
    /// Whether matrix instructions can take the queries and the cache as they are.
    pub fn is_in_halves(&self) -> bool {
        self.problem.kind == self.problem.cache_kind && self.problem.kind != Kind::F32
    }

    /// Whether each key and value is whole, aligned chunks.
    pub fn is_cache_chunked(&self) -> bool {
        let Problem { k, v, cache_kind, .. } = self.problem;
        self.has_chunks(self.k, k, cache_kind) && self.has_chunks(self.v, v, cache_kind)
    }

    /// Whether each query and result is too.
    pub fn is_chunked(&self) -> bool {
        let Problem { q, out, kind, .. } = self.problem;
        self.is_cache_chunked() && self.has_chunks(self.q, q, kind) && self.has_chunks(self.out, out, kind)
    }

    fn has_chunks(&self, view: &View<u16>, strides: Strides, kind: Kind) -> bool {
        let elements = strides.sequence | strides.token | strides.head | self.problem.head_size as usize;
        (view.addr() as usize | (elements * kind.bytes())).is_multiple_of(size_of::<Chunk>())
    }

    /// Starts a kernel whose blocks take `height` rows each, and then the merge if their keys are split.
    pub fn launch(
        &mut self,
        on: impl Queue,
        height: usize,
        start: impl FnOnce(Launch<'_>) -> Result<()>,
    ) -> Result<()> {
        let tiles = self.problem.all_heads() * (self.problem.rows() as usize).div_ceil(height);
        let splits = self.splits_for(on.device(), tiles).clamp(1, MOST_SPLITS);
        let problem = Problem { splits: splits as u32, ..self.problem };
        let mut partials = on.zeros(partials_len(problem))?;
        let no_lengths;
        let lengths = match self.lengths {
            Some(lengths) => lengths,
            None => {
                no_lengths = on.zeros(0)?;
                &no_lengths
            }
        };
        let Self { q, k, v, .. } = *self;
        start(Launch { blocks: tiles * splits, problem, q, k, v, lengths, out: self.out, partials: &mut partials })?;
        if splits > 1 { merge(on, problem, &partials, self.out) } else { Ok(()) }
    }

    /// The most keys that a sequence's queries can see between them.
    pub fn most_keys(&self) -> usize {
        let Problem { capacity, before, queries, .. } = self.problem;
        capacity.min(before + queries) as usize
    }

    /// It follows from the capacity and not from the lengths, so that a graph suits them all.
    fn splits_for(&self, device: &Device, tiles: usize) -> usize {
        let workers = device.properties().multiprocessors;
        match self.splits {
            Splits::Exactly(splits) => splits,
            Splits::Fill(_) if device.backend() == Backend::Cpu && workers == 1 => 1,
            Splits::Fill(blocks) => (blocks * workers / tiles).min(self.most_keys() / (2 * SPLIT_STEP as usize)),
        }
    }
}

/// The whole `U`s of a view, which may go on past its last head by less than one.
pub fn whole<U: Pod + DeviceCopy>(view: &View<u16>) -> Result<&View<U>> {
    view.slice(..view.len() - view.len() % (size_of::<U>() / 2))?.cast()
}
