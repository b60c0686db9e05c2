//! Matrix products on tensor cores: 16×K by K×8, held in the registers of 32 lanes.
//!
//! Each run of 32 threads in a block works on matrices of its own, on every target: a warp of 64 lanes has two runs.
//! Fragments have the same layout everywhere, which is that of PTX's `mma.sync`. That makes it slow on other
//! vendors' devices, where [`matrix`](super::matrix) is not.
//!
//! ```no_run
//! # use choir_rt::{Scatter, Shared, gpu::mma::{Accumulator, Unit}};
//! # use half::bf16;
//! // Multiplies two row-major 16×16 tiles.
//! # fn example(a: Shared<bf16>, b: Shared<bf16>, c: Scatter<f32>) {
//! let unit = Unit::new();
//! let a = unit.load_a(a, |row, k| row * 16 + k);
//! let b = unit.load_b_transposed(b, |k, column| k * 16 + column);
//! for half in 0..2 {
//!     let product = unit.multiply_add(a, b[half], Accumulator::default());
//!     product.for_each(|row, column, sum| c.store(row * 16 + half * 8 + column, sum));
//! }
//! # }
//! ```

mod fragments;

pub use fragments::{A, Accumulator, B, Element, Half, positions};

use crate::Shared;

mod op {
    operations! {
        safe fn whole_warp() -> u32;
        unsafe fn ldmatrix_row(words: *mut u32, row: *const u8);
        unsafe fn ldmatrix_col(words: *mut u32, row: *const u8);
        unsafe fn mma_f16(sums: *mut u32, a: *const u32, b: *const u32);
        unsafe fn mma_bf16(sums: *mut u32, a: *const u32, b: *const u32);
        unsafe fn mma_tf32(sums: *mut u32, a: *const u32, b: *const u32);
        unsafe fn mma_s8(sums: *mut u32, a: *const u32, b: *const u32);
        unsafe fn mma_u8(sums: *mut u32, a: *const u32, b: *const u32);
        safe fn pure_math_fragment_f16(low: f32, high: f32) -> u32;
        safe fn pure_math_fragment_bf16(low: f32, high: f32) -> u32;
    }
}

/// The operations that 32 lanes do together.
///
/// A load takes a function that gives the index in the tile of a matrix's element, so that any padding or swizzle will
/// do. It is asked only for the first of 16 bytes that lie together, which must be aligned to 16.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Unit {
    checked: bool,
}

impl Default for Unit {
    fn default() -> Self {
        Self::new()
    }
}

impl Unit {
    /// Each operation panics unless all 32 lanes are there, and each load checks bounds and alignment.
    pub const fn new() -> Self {
        Self { checked: true }
    }

    /// Each operation is the bare instruction.
    ///
    /// # Safety
    /// All 32 lanes make each call on it together, none having finished or panicked. Each load is in bounds and aligned.
    pub const unsafe fn unchecked() -> Self {
        Self { checked: false }
    }

    #[track_caller]
    fn gather(self) {
        assert!(!self.checked || op::whole_warp() != 0, "a matrix operation needs all 32 lanes, and some are missing");
    }

    /// `a × b + sums`.
    #[track_caller]
    pub fn multiply_add<T: Element>(self, a: A<T>, b: B<T>, mut sums: Accumulator<T::Sum>) -> Accumulator<T::Sum> {
        self.gather();
        // SAFETY: these are fragments, and all the lanes are here.
        unsafe { T::multiply_add((&raw mut sums).cast(), (&raw const a.words).cast(), (&raw const b.words).cast()) };
        sums
    }

    /// Adds `a[i] × b[j]` to each `sums[i][j]`, with one check for them all.
    #[track_caller]
    pub fn multiply_tiles<T: Element, const M: usize, const N: usize>(
        self,
        a: &[A<T>; M],
        b: &[B<T>; N],
        sums: &mut [[Accumulator<T::Sum>; N]; M],
    ) {
        self.gather();
        for i in 0..M {
            for j in 0..N {
                sums[i][j] = Self { checked: false }.multiply_add(a[i], b[j], sums[i][j]);
            }
        }
    }

    /// Loads 16×K from a tile whose elements lie together along k. `index` takes the row and k.
    #[track_caller]
    pub fn load_a<T: Element>(self, tile: Shared<'_, T>, index: impl FnOnce(usize, usize) -> usize) -> A<T> {
        let (row, first, second) = address_bits();
        A::from_words(self.load(tile, index(row + 8 * first, second * T::K / 2), false))
    }

    /// Loads 16×16 from a tile whose elements lie together along A's rows. `index` takes k and the row.
    #[track_caller]
    pub fn load_a_transposed<T: Half>(self, tile: Shared<'_, T>, index: impl FnOnce(usize, usize) -> usize) -> A<T> {
        let (k, first, second) = address_bits();
        A::from_words(self.load(tile, index(k + 8 * second, 8 * first), true))
    }

    /// Loads K×16, as its left and right halves, from a tile whose elements lie together along k. `index` takes the
    /// column and k.
    #[track_caller]
    pub fn load_b<T: Element>(self, tile: Shared<'_, T>, index: impl FnOnce(usize, usize) -> usize) -> [B<T>; 2] {
        let (column, first, second) = address_bits();
        halves(self.load(tile, index(column + 8 * second, first * T::K / 2), false))
    }

    /// Loads 16×16, as its left and right halves, from a row-major tile. `index` takes k and the column.
    #[track_caller]
    pub fn load_b_transposed<T: Half>(
        self,
        tile: Shared<'_, T>,
        index: impl FnOnce(usize, usize) -> usize,
    ) -> [B<T>; 2] {
        let (k, first, second) = address_bits();
        halves(self.load(tile, index(k + 8 * first, 8 * second), true))
    }

    #[track_caller]
    fn load<T: Element>(self, tile: Shared<'_, T>, index: usize, transposed: bool) -> [u32; 4] {
        if self.checked {
            let row = tile.slice(index..index.wrapping_add(T::K / 2)).as_ptr();
            assert!(row.addr().is_multiple_of(16), "each 16 bytes of a matrix must be aligned to 16");
        }
        self.gather();
        let mut words = [0; 4];
        // SAFETY: the row is in bounds and aligned, and all the lanes are here.
        unsafe {
            let (to, row) = ((&raw mut words).cast(), tile.as_ptr().add(index).cast_const().cast());
            if transposed { op::ldmatrix_col(to, row) } else { op::ldmatrix_row(to, row) }
        }
        words
    }
}

/// Each lane gives the address of one row of one of four 8×8 blocks. This is the row, and the block's two bits.
pub(super) fn address_bits() -> (usize, usize, usize) {
    let lane = super::warp::lane();
    (lane % 8, lane / 8 % 2, lane / 16 % 2)
}

fn halves<T: Element>([a, b, c, d]: [u32; 4]) -> [B<T>; 2] {
    [B::from_words([a, b]), B::from_words([c, d])]
}
