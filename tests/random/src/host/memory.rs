//! A launch's arguments, on the host.

use std::cell::{Cell, RefCell};
use std::ops::{Index, Range};

pub struct Memory {
    pub numbers: [usize; 4],
    pub bytes: Vec<u8>,
    pub table: [u8; 16],
    /// `a`, `b`, `marks`, `sums` and `results`.
    pub arrays: [Array; 5],
}

/// Stands for a slice or a `Scatter`, and notes how much of it is used.
pub struct Array {
    initial: Vec<u32>,
    pub written: RefCell<Vec<u32>>,
    /// The least length that holds each access that did not fail.
    pub needed: Cell<usize>,
}

impl Array {
    pub fn new(initial: &[u32]) -> Self {
        Self { initial: initial.to_vec(), written: RefCell::new(initial.to_vec()), needed: Cell::new(0) }
    }

    fn needs(&self, len: usize) {
        self.needed.set(self.needed.get().max(len));
    }

    #[track_caller]
    pub fn store(&self, index: usize, value: u32) {
        self.written.borrow_mut().as_mut_slice()[index] = value;
        self.needs(index + 1);
    }

    #[allow(dead_code, reason = "a few seeds may not use it")]
    #[track_caller]
    pub fn fetch_add(&self, index: usize, value: u32) {
        let old = self.written.borrow().as_slice()[index];
        self.store(index, old.wrapping_add(value));
    }
}

impl Index<usize> for Array {
    type Output = u32;

    fn index(&self, index: usize) -> &u32 {
        let element = &self.initial.as_slice()[index];
        self.needs(index + 1);
        element
    }
}

impl Index<Range<usize>> for Array {
    type Output = [u32];

    fn index(&self, range: Range<usize>) -> &[u32] {
        let elements = &self.initial.as_slice()[range.clone()];
        self.needs(range.end);
        elements
    }
}
