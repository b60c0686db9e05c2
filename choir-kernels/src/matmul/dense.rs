//! The simplest kind of product, for the kernel that takes no other.

use super::job::Job;
use crate::float::Float;
use crate::tile::{MOST_ROWS, is_chunked};
use choir_rt::{Result, View};

/// `c = a × b`, for row-major matrices of one type with no gaps, whose product is not empty.
pub struct Product<'a, T> {
    pub a: &'a View<T>,
    pub b: &'a View<T>,
    pub c: &'a mut View<T>,
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl<'a, T: Float> Product<'a, T> {
    pub fn of(job: Job<'a>) -> Result<Option<Self>> {
        let shapes = [job.a.shape, job.b.shape.transposed(), job.c.shape];
        if !job.is_bare() || !shapes.iter().all(|shape| shape.is_dense() && shape.kind == T::KIND) {
            return Ok(None);
        }
        let [m, n, k] = [job.m(), job.n(), job.k()];
        Ok(Some(Self {
            a: job.a.halfwords.cast()?,
            b: job.b.halfwords.cast()?,
            c: job.c.halfwords.cast_mut()?,
            m,
            n,
            k,
        }))
    }
}

impl<T> Product<'_, T> {
    /// m, n and k, if they can be counted in 32 bits and every row is whole chunks.
    pub fn chunked_sizes(&self) -> Option<[u32; 3]> {
        let sizes = [self.m, self.n, self.k];
        let is_short = sizes.iter().all(|size| (1..=MOST_ROWS).contains(size));
        let is_whole = is_chunked(self.a, self.k) && is_chunked(self.b, self.n) && is_chunked(self.c, self.n);
        (is_short && is_whole).then(|| sizes.map(|size| size as u32))
    }

    pub fn tiles(&self, rows: usize, columns: usize) -> usize {
        self.m.div_ceil(rows) * self.n.div_ceil(columns)
    }
}
