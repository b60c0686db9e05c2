//! Where tiles are loaded from and stored to.

use super::tile::{Kind, expect_whole_warp};
use super::{SIZE, op};
use crate::gpu::target;
use crate::{Scatter, Shared};
use bytemuck::Pod;

/// How a matrix lies in memory. Any stride and any alignment will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// The elements of a row lie together, and each row starts this many elements after the last.
    RowMajor(usize),
    /// The same for columns.
    ColumnMajor(usize),
}

/// What a tile can be loaded from: `&[T]`, [`Scatter<T>`] or [`Shared<T>`].
pub trait Source<T>: sealed::Memory<T> {}

/// What sums can be stored to: [`Scatter<T>`] or [`Shared<T>`].
pub trait Destination<T>: Source<T> {}

mod sealed {
    pub trait Memory<T>: Copy {
        const IS_SHARED: bool = false;
        fn base(self) -> *mut T;
        /// The address of an element. It panics if that is out of bounds.
        #[track_caller]
        fn address(self, index: usize) -> *mut T;
    }
}

impl<T: Pod> sealed::Memory<T> for &[T] {
    fn base(self) -> *mut T {
        self.as_ptr().cast_mut()
    }

    fn address(self, index: usize) -> *mut T {
        let _ = &self[index];
        // SAFETY: the index was checked. A reference to the element would not reach the rest of the tile.
        unsafe { self.base().add(index) }
    }
}

impl<T: Pod> sealed::Memory<T> for Scatter<'_, T> {
    fn base(self) -> *mut T {
        self.as_ptr()
    }

    fn address(self, index: usize) -> *mut T {
        self.element(index)
    }
}

impl<T: Pod> sealed::Memory<T> for Shared<'_, T> {
    const IS_SHARED: bool = true;

    fn base(self) -> *mut T {
        self.as_ptr()
    }

    fn address(self, index: usize) -> *mut T {
        self.element(index)
    }
}

impl<T: Pod> Source<T> for &[T] {}
impl<T: Pod> Source<T> for Scatter<'_, T> {}
impl<T: Pod> Source<T> for Shared<'_, T> {}
impl<T: Pod> Destination<T> for Scatter<'_, T> {}
impl<T: Pod> Destination<T> for Shared<'_, T> {}

/// A tile that is wholly in bounds.
struct Tile {
    corner: *mut u8,
    /// This lane's first element.
    start: *mut u8,
    stride: usize,
    /// Whether the stride parts the elements of a line, and not the lines.
    across: bool,
}

impl Tile {
    #[track_caller]
    fn within<T>(memory: impl Source<T>, start: usize, layout: Layout, kind: Kind) -> Self {
        let lines_are_columns = matches!(kind, Kind::HalvesOfB | Kind::BytesOfB);
        let (stride, across) = match layout {
            Layout::RowMajor(stride) => (stride, lines_are_columns),
            Layout::ColumnMajor(stride) => (stride, !lines_are_columns),
        };
        let (strides, together) = if across { (kind.depth(), SIZE) } else { (SIZE, kind.depth()) };
        memory.address(start.wrapping_add(stride.wrapping_mul(strides - 1)).wrapping_add(together - 1));
        // That sum has not wrapped if its terms are in bounds too, since no memory has 2⁵⁸ elements.
        memory.address(stride);
        let corner = memory.address(start);
        let own = kind.place(0);
        let (strides, ones) = if across { (own.depth, own.line) } else { (own.line, own.depth) };
        // SAFETY: the element is in the tile.
        let start = unsafe { memory.base().add(start + strides * stride + ones) };
        Self { corner: corner.cast(), start: start.cast(), stride, across }
    }
}

/// # Safety
/// `words` is a fragment of this `kind`, whose elements are `T`s.
#[track_caller]
pub(super) unsafe fn load<T, M: Source<T>>(words: *mut u32, memory: M, start: usize, layout: Layout, kind: Kind) {
    let tile = Tile::within(memory, start, layout, kind);
    if M::IS_SHARED && target::sm() >= 75 && !matches!(kind, Kind::Sums) {
        expect_whole_warp();
        // SAFETY: the tile is in bounds and in shared memory, and all the lanes are here.
        unsafe { op::matrix_load_shared(words, tile.start, tile.stride, kind as u32, tile.across as u32, tile.corner) }
    } else {
        // SAFETY: the tile is in bounds.
        unsafe { op::matrix_load(words, tile.start, tile.stride, kind as u32, tile.across as u32) }
    }
}

/// # Safety
/// `words` is a fragment of sums, which are `T`s.
#[track_caller]
pub(super) unsafe fn store<T>(words: *const u32, memory: impl Destination<T>, start: usize, layout: Layout) {
    let tile = Tile::within(memory, start, layout, Kind::Sums);
    // SAFETY: the tile is in bounds, and no reference to the memory exists.
    unsafe { op::matrix_store(words, tile.start, tile.stride, tile.across as u32) }
}
