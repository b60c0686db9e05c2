//! The parts of a matrix that one lane holds.

use super::op;
use core::marker::PhantomData;
use core::ops::{Index, IndexMut};
use half::{bf16, f16};

/// What the matrices that are multiplied can hold: `f16`, `bf16`, `i8`, `u8`, or `f32`, which is cut to tf32.
pub trait Element: sealed::Multiply {
    /// What the products are summed in: `f32` or `i32`.
    type Sum: Copy + Default;
    /// The length of the dimension that is summed over. It always makes 32 bytes.
    const K: usize = 32 / size_of::<Self>();
}

/// The 16-bit elements, which can also be loaded transposed and made from sums.
pub trait Half: Element<Sum = f32> + sealed::Round {}

pub(super) mod sealed {
    pub trait Multiply: bytemuck::Pod {
        /// # Safety
        /// The pointers are to the words of fragments, and all 32 lanes make the call together.
        unsafe fn multiply_add(sums: *mut u32, a: *const u32, b: *const u32);
    }

    pub trait Round {
        const IS_BF16: bool;
        fn round_pair(low: f32, high: f32) -> u32;
    }
}

macro_rules! elements {
    ($($ty:ty => $sum:ty, $multiply:ident $(, $round:ident $is_bf16:literal)?;)*) => {$(
        impl Element for $ty {
            type Sum = $sum;
        }

        impl sealed::Multiply for $ty {
            unsafe fn multiply_add(sums: *mut u32, a: *const u32, b: *const u32) {
                // SAFETY: the caller's promise.
                unsafe { op::$multiply(sums, a, b) }
            }
        }
        $(
            impl Half for $ty {}
            impl sealed::Round for $ty {
                const IS_BF16: bool = $is_bf16;
                fn round_pair(low: f32, high: f32) -> u32 {
                    op::$round(low, high)
                }
            }
        )?
    )*};
}
elements! {
    f16 => f32, mma_f16, pure_math_fragment_f16 false;
    bf16 => f32, mma_bf16, pure_math_fragment_bf16 true;
    f32 => f32, mma_tf32;
    i8 => i32, mma_s8;
    u8 => i32, mma_u8;
}

/// This lane's group of four, and its place there.
fn place() -> (usize, usize) {
    let lane = crate::gpu::warp::lane();
    (lane % 32 / 4, lane % 4)
}

/// Packs the elements of word `word` along k.
fn pack<T: Element>(word: usize, mut element: impl FnMut(usize) -> T) -> u32 {
    let count = T::K / 8;
    let mut packed = 0u32;
    for index in 0..count {
        // SAFETY: `count` elements fill the word, whose alignment is at least theirs.
        unsafe { (&raw mut packed).cast::<T>().add(index).write(element(word * count + index)) };
    }
    packed
}

/// This lane's part of the left factor, of 16 rows and [`Element::K`] columns.
///
/// Lane `4g + t` has word `t` of rows `g` and `g + 8`, and then word `t + 4` of each.
#[derive(Clone, Copy, Debug, Default)]
pub struct A<T> {
    pub(in crate::gpu) words: [u32; 4],
    element: PhantomData<T>,
}

/// This lane's part of the right factor, of [`Element::K`] rows and 8 columns.
///
/// Lane `4g + t` has words `t` and `t + 4` of column `g`.
#[derive(Clone, Copy, Debug, Default)]
pub struct B<T> {
    pub(super) words: [u32; 2],
    element: PhantomData<T>,
}

impl<T: Element> A<T> {
    /// Asks `element(row, k)` for each of this lane's elements.
    pub fn from_fn(mut element: impl FnMut(usize, usize) -> T) -> Self {
        let (g, t) = place();
        let mut word = |row, word| pack(word, |k| element(row, k));
        Self::from_words([word(g, t), word(g + 8, t), word(g, t + 4), word(g + 8, t + 4)])
    }

    /// Takes the registers as they are.
    pub const fn from_words(words: [u32; 4]) -> Self {
        Self { words, element: PhantomData }
    }

    /// Gives the registers as they are.
    pub const fn to_words(self) -> [u32; 4] {
        self.words
    }
}

impl<T: Half> A<T> {
    /// Rounds two accumulators that lie side by side. No value leaves its lane.
    pub fn from_sums(left: Accumulator<f32>, right: Accumulator<f32>) -> Self {
        let (Accumulator([a, b, c, d]), Accumulator([e, f, g, h])) = (left, right);
        Self::from_words([T::round_pair(a, b), T::round_pair(c, d), T::round_pair(e, f), T::round_pair(g, h)])
    }
}

impl<T: Element> B<T> {
    /// Asks `element(k, column)` for each of this lane's elements.
    pub fn from_fn(mut element: impl FnMut(usize, usize) -> T) -> Self {
        let (g, t) = place();
        let mut word = |word| pack(word, |k| element(k, g));
        Self::from_words([word(t), word(t + 4)])
    }

    /// Takes the registers as they are.
    pub const fn from_words(words: [u32; 2]) -> Self {
        Self { words, element: PhantomData }
    }

    /// Gives the registers as they are.
    pub const fn to_words(self) -> [u32; 2] {
        self.words
    }
}

/// This lane's part of a product, of 16 rows and 8 columns. Its default is zero.
///
/// Lane `4g + t` has columns `2t` and `2t + 1` of row `g`, and then of row `g + 8`. So four neighbouring lanes hold a
/// row, and `shuffle_xor` by 1 and by 2 reduces it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(transparent)]
pub struct Accumulator<S = f32>(pub [S; 4]);

/// The row and the column of each of this lane's four elements of an [`Accumulator`].
pub fn positions() -> [(usize, usize); 4] {
    let (g, t) = place();
    [(g, 2 * t), (g, 2 * t + 1), (g + 8, 2 * t), (g + 8, 2 * t + 1)]
}

impl<S: Copy> Accumulator<S> {
    /// Asks `element(row, column)` for each of this lane's elements.
    pub fn from_fn(mut element: impl FnMut(usize, usize) -> S) -> Self {
        let [a, b, c, d] = positions();
        Self([element(a.0, a.1), element(b.0, b.1), element(c.0, c.1), element(d.0, d.1)])
    }

    /// Calls `visit(row, column, value)` for each of this lane's elements.
    pub fn for_each(self, mut visit: impl FnMut(usize, usize, S)) {
        let [a, b, c, d] = positions();
        visit(a.0, a.1, self.0[0]);
        visit(b.0, b.1, self.0[1]);
        visit(c.0, c.1, self.0[2]);
        visit(d.0, d.1, self.0[3]);
    }
}

impl<S> Index<usize> for Accumulator<S> {
    type Output = S;

    #[track_caller]
    fn index(&self, index: usize) -> &S {
        &self.0[index]
    }
}

impl<S> IndexMut<usize> for Accumulator<S> {
    #[track_caller]
    fn index_mut(&mut self, index: usize) -> &mut S {
        &mut self.0[index]
    }
}
