//! Memory that any thread may read or write, by value.

use bytemuck::Pod;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr::NonNull;

super::supplied! {
    fn __choir_racy_load(to: *mut u8, from: *const u8, size: usize, align: usize);
    fn __choir_shared_site(site: fn(), size: usize, align: usize) -> *mut u8;
}

/// A buffer that a kernel may read and write at any index. The launch argument is `&mut View<T>`.
///
/// Elements move by value, so a race gives an unspecified value and never undefined behaviour.
///
/// ```
/// # use choir_rt::prelude::*;
/// fn count(keys: &[u32], counts: Scatter<u32>) {
///     if let Some(&key) = keys.get(gpu::global_idx().x) {
///         counts.fetch_add(key as usize, 1);
///     }
/// }
/// ```
pub struct Scatter<'a, T> {
    start: *mut T,
    len: usize,
    launch: PhantomData<&'a ()>,
}

/// Memory that the threads of one block share, from [`shared!`](crate::shared) or a parameter. The launch argument
/// of a parameter is its length.
///
/// It starts with unspecified values, and has the methods of [`Scatter`].
///
/// ```
/// # use choir_rt::prelude::*;
/// fn from_next_thread(tile: Shared<f32>, value: f32) -> f32 {
///     let thread = gpu::thread_idx().x;
///     tile.store(thread, value);
///     gpu::barrier();
///     tile.load((thread + 1) % tile.len())
/// }
/// ```
pub struct Shared<'a, T> {
    start: *mut T,
    len: usize,
    launch: PhantomData<&'a ()>,
}

/// `len` elements of no size: indexing them gives the language's own bounds checks and messages.
fn indices(len: usize) -> &'static [()] {
    // SAFETY: any number of zero-sized elements lie at a dangling address.
    unsafe { core::slice::from_raw_parts(NonNull::dangling().as_ptr(), len) }
}

macro_rules! cell_methods {
    ($($cells:ident),*) => {$(
        impl<T> Clone for $cells<'_, T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $cells<'_, T> {}

        impl<'a, T: Pod> $cells<'a, T> {
            /// # Safety
            /// `start` is aligned, and `len` elements there can be read and written for `'a`, through no reference.
            pub(crate) unsafe fn from_raw_parts(start: *mut T, len: usize) -> Self {
                Self { start, len, launch: PhantomData }
            }

            /// The number of elements.
            pub fn len(self) -> usize {
                self.len
            }

            /// Whether there are no elements.
            pub fn is_empty(self) -> bool {
                self.len == 0
            }

            /// The address of the first element.
            pub fn as_ptr(self) -> *mut T {
                self.start
            }

            /// The address of an element, which must be in bounds.
            #[track_caller]
            pub(crate) fn element(self, index: usize) -> *mut T {
                let () = indices(self.len)[index];
                // SAFETY: the index was checked.
                unsafe { self.start.add(index) }
            }

            /// Reads an element. It panics if `index` is out of bounds.
            #[track_caller]
            pub fn load(self, index: usize) -> T {
                // SAFETY: `element` checks the index.
                unsafe { racy_load(self.element(index)) }
            }

            /// Writes an element. It panics if `index` is out of bounds.
            #[track_caller]
            pub fn store(self, index: usize, value: T) {
                // SAFETY: `element` checks the index, and no reference to the memory exists.
                unsafe { self.element(index).write(value) }
            }

            /// Reads an element with no bounds check.
            ///
            /// # Safety
            /// `index` is less than the length.
            pub unsafe fn load_unchecked(self, index: usize) -> T {
                // SAFETY: the caller checked the index.
                unsafe { racy_load(self.start.add(index)) }
            }

            /// Writes an element with no bounds check.
            ///
            /// # Safety
            /// `index` is less than the length.
            pub unsafe fn store_unchecked(self, index: usize, value: T) {
                // SAFETY: the caller checked the index, and no reference to the memory exists.
                unsafe { self.start.add(index).write(value) }
            }

            /// A part of the memory. It panics if `range` is out of bounds.
            #[track_caller]
            pub fn slice(self, range: Range<usize>) -> Self {
                let len = indices(self.len)[range.start..range.end].len();
                // SAFETY: the range was checked.
                unsafe { Self::from_raw_parts(self.start.add(range.start), len) }
            }

            /// The same memory as whole elements of another type, such as a [`Vector`](crate::Vector). Bytes left
            /// over are dropped. It panics if the memory is not aligned for `U`.
            #[track_caller]
            pub fn cast<U: Pod>(self) -> $cells<'a, U> {
                let start = self.start.cast::<U>();
                assert!(align_of::<U>() <= align_of::<T>() || start.is_aligned(), "the memory is not aligned for the cast");
                // SAFETY: the alignment was checked, no more bytes are covered, and any bytes are a valid `U`.
                unsafe { $cells::from_raw_parts(start, self.len * size_of::<T>() / size_of::<U>()) }
            }
        }

        impl<'a, T: Pod, const N: usize> $cells<'a, [T; N]> {
            /// One row of a two-dimensional array, in place: C's `tile[y][x] = value` is `tile.row(y).store(x, value)`.
            /// It panics if `index` is out of bounds.
            #[track_caller]
            pub fn row(self, index: usize) -> $cells<'a, T> {
                // SAFETY: `element` checks the index, and the array there is `N` elements.
                unsafe { $cells::from_raw_parts(self.element(index).cast(), N) }
            }
        }
    )*};
}
cell_methods!(Scatter, Shared);

/// # Safety
/// `from` is aligned and in bounds. The memory may be unwritten, or written by another thread meanwhile.
unsafe fn racy_load<T: Pod>(from: *const T) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: the compiler makes this a load and a `freeze`, which gives some fixed bytes; any bytes are a valid `T`.
    unsafe {
        __choir_racy_load(value.as_mut_ptr().cast(), from.cast(), size_of::<T>(), align_of::<T>());
        value.assume_init()
    }
}

/// What [`shared!`](crate::shared) expands to. The closure's type tells call sites and instances apart.
#[track_caller]
pub fn shared_site<T: Pod, Site>(len: usize, align: usize, _: Site) -> Shared<'static, T> {
    #[allow(clippy::extra_unused_type_parameters, reason = "the compiler reads `Site` in the symbol's name")]
    fn identity<Site>() {}
    // SAFETY: the compiler gives the block this many bytes for the whole launch, or refuses the kernel.
    unsafe {
        let start =
            __choir_shared_site(identity::<Site>, len.saturating_mul(size_of::<T>()), align.max(align_of::<T>()));
        Shared::from_raw_parts(start.cast(), len)
    }
}

/// Memory that the threads of a block share: `shared!([f32; 256])` gives a [`Shared<f32>`](crate::Shared).
///
/// There is one allocation for each call site and generic instance, aligned to 16 bytes unless `align = 1024` or the
/// like follows. The length is any constant expression. A kernel's allocations may total 48 KiB; take a `Shared<T>`
/// parameter for more.
///
/// ```
/// # use choir_rt::prelude::*;
/// fn tiles() -> [Shared<'static, f32>; 2] {
///     [shared!([f32; 256]), shared!([f32; 256], align = 1024)]
/// }
/// ```
#[macro_export]
macro_rules! shared {
    ([$element:ty; $len:expr] $(,)?) => {
        $crate::shared!([$element; $len], align = 16)
    };
    ([$element:ty; $len:expr], align = $align:expr $(,)?) => {
        $crate::__private::shared_site::<$element, _>(const { $len }, const { $align }, || ())
    };
}
