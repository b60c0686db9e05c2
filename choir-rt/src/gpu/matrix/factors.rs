//! The two matrices that are multiplied.

use super::elements::Element;
use super::memory::{self, Layout, Source};
use super::tile::{Kind, Place, WORDS};
use core::marker::PhantomData;

/// This lane's part of the left factor, of 16 rows and [`Element::K`] columns.
#[derive(Clone, Copy)]
pub struct A<T> {
    pub(super) words: [u32; WORDS],
    element: PhantomData<T>,
}

/// This lane's part of the right factor, of [`Element::K`] rows and 16 columns.
#[derive(Clone, Copy)]
pub struct B<T> {
    pub(super) words: [u32; WORDS],
    element: PhantomData<T>,
}

macro_rules! factor {
    ($factor:ident, $halves:ident, $bytes:ident, ($row:ident, $column:ident)) => {
        impl<T: Element> $factor<T> {
            const KIND: Kind = if size_of::<T>() == 1 { Kind::$bytes } else { Kind::$halves };

            /// All zeros.
            pub const fn zero() -> Self {
                Self { words: [0; WORDS], element: PhantomData }
            }

            /// Loads the tile whose first element is `memory[start]`. It panics if any of it is out of bounds.
            #[track_caller]
            pub fn load(memory: impl Source<T>, start: usize, layout: Layout) -> Self {
                let mut factor = Self::zero();
                // SAFETY: it is a fragment of this kind.
                unsafe { memory::load((&raw mut factor.words).cast(), memory, start, layout, Self::KIND) };
                factor
            }

            /// Asks `element(row, column)` for each of this lane's elements, as at a matrix's ragged edge. Several lanes
            /// may ask for the same one, and must get the same answer.
            pub fn from_fn(mut element: impl FnMut(usize, usize) -> T) -> Self {
                let mut factor = Self::zero();
                for_each_held!(index in Self::KIND.held() => {
                    let place: Place = Self::KIND.place(index);
                    let value = element(place.$row, place.$column);
                    // SAFETY: a lane's elements fit in its words, whose alignment is at least theirs.
                    unsafe { (&raw mut factor.words).cast::<T>().add(index).write(value) }
                });
                factor
            }
        }

        impl<T: Element> Default for $factor<T> {
            fn default() -> Self {
                Self::zero()
            }
        }
    };
}
factor!(A, HalvesOfA, BytesOfA, (line, depth));
factor!(B, HalvesOfB, BytesOfB, (depth, line));
