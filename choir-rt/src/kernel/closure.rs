//! What `closure!` makes.

use super::DeviceCopy;
use core::fmt;
use core::marker::PhantomData;
use core::ops::Deref;

/// A closure that a kernel can take, as [`closure!`](crate::closure) makes it. The host can call it too.
///
/// A function that passes one on names it so:
///
/// ```
/// # use choir_rt::{Captures, Closure};
/// fn apply(f: Closure<impl Fn(f32) -> f32, impl Captures>) -> f32 {
///     f(2.0)
/// }
/// ```
pub struct Closure<F, C> {
    /// These are all the bytes of an `F`. Holding them in its place asks no bound of it.
    captures: C,
    function: Invariant<F>,
}

/// With any other variance, rustc does not infer a closure's parameters from the kernel's bound.
type Invariant<F> = PhantomData<fn(F) -> F>;

/// The values that a [`Closure`] captures, and the place where it is written.
pub trait Captures: DeviceCopy + sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

/// The numbers are a `ClosurePlace`. They are in the type so that its name tells two closures of a function apart.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Listed<T, const LINE: u32, const COLUMN: u32, const TEXT: u64>(T);

// SAFETY: it holds only a `T`.
unsafe impl<T: DeviceCopy, const LINE: u32, const COLUMN: u32, const TEXT: u64> DeviceCopy
    for Listed<T, LINE, COLUMN, TEXT>
{
    const LAYOUT: u64 = T::LAYOUT;
    const IDENTITY: u64 = T::IDENTITY;
}

impl<T: DeviceCopy, const LINE: u32, const COLUMN: u32, const TEXT: u64> sealed::Sealed
    for Listed<T, LINE, COLUMN, TEXT>
{
}
impl<T: DeviceCopy, const LINE: u32, const COLUMN: u32, const TEXT: u64> Captures for Listed<T, LINE, COLUMN, TEXT> {}

impl<F, C: Captures> Clone for Closure<F, C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F, C: Captures> Copy for Closure<F, C> {}

// SAFETY: it holds only its captures. With this, one closure can capture another.
unsafe impl<F: 'static, C: Captures> DeviceCopy for Closure<F, C> {
    const LAYOUT: u64 = C::LAYOUT;
    const IDENTITY: u64 = C::IDENTITY;
}

impl<F, C> Deref for Closure<F, C> {
    type Target = F;

    fn deref(&self) -> &F {
        // SAFETY: the only field of an `F` is the tuple in `captures`, as `Pending::with` was promised.
        unsafe { &*(&raw const self.captures).cast() }
    }
}

impl<F, C> fmt::Debug for Closure<F, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Closure").finish_non_exhaustive()
    }
}

/// The launch argument for a closure. It is a trait for the sake of its message.
#[diagnostic::on_unimplemented(
    message = "a kernel takes a closure only from `closure!`",
    label = "not made by `closure!`",
    note = "write `choir_rt::closure!([scale] |v: f32| v * scale)`, with all that it captures in the brackets"
)]
pub trait ClosureArgument<F, C> {
    fn closure(self) -> Closure<F, C>;
}

#[diagnostic::do_not_recommend]
impl<F, C> ClosureArgument<F, C> for Closure<F, C> {
    #[inline]
    fn closure(self) -> Self {
        self
    }
}

/// The value that crosses to the device.
#[inline]
pub fn captures_of<F, C>(argument: impl ClosureArgument<F, C>) -> C {
    argument.closure().captures
}

/// The closure again, on the device.
///
/// # Safety
/// `captures` came from a `Closure<F, C>`.
#[inline]
pub unsafe fn function_of<F, C>(captures: C) -> F {
    // SAFETY: they are the bytes of an `F`, which is `Copy`.
    unsafe { core::mem::transmute_copy(&captures) }
}

/// A closure that has its captures, and lacks its function.
pub struct Pending<F, C>(Closure<F, C>);

impl<F, T: Copy, const LINE: u32, const COLUMN: u32, const TEXT: u64> Pending<F, Listed<T, LINE, COLUMN, TEXT>> {
    #[inline]
    pub fn new(captures: T) -> Self {
        Self(Closure { captures: Listed(captures), function: PhantomData })
    }

    /// Shows rustc the type of the whole expression before it looks at the function.
    pub fn never(&self) -> Closure<F, Listed<T, LINE, COLUMN, TEXT>> {
        unreachable!()
    }

    /// Gives the closure that is written in the argument its expected signature.
    #[inline]
    pub fn expect(&self, function: F) -> F {
        function
    }

    /// # Safety
    /// The function has captured a copy of this one's `T`, and nothing else.
    #[inline]
    pub unsafe fn with(self, _function: F) -> Closure<F, Listed<T, LINE, COLUMN, TEXT>> {
        const { assert!(size_of::<F>() == size_of::<T>() && align_of::<F>() == align_of::<T>()) };
        self.0
    }
}

/// Refuses a capture at its place.
#[inline]
pub fn capture<T: DeviceCopy>(value: T) -> T {
    value
}

/// Gives the user's closure the types of its captures and its arguments.
#[inline]
pub fn body_for<C, A, R, B: Fn(C, A) -> R>(_captures: &C, _arguments: &A, body: B) -> B {
    body
}

// rustc shows this line if the body uses a variable that is not listed.
#[inline]
pub fn list_each_capture_in_the_brackets<C, A, R>(_: fn(C, A) -> R) {} // as in `closure!([scale] |v| v * scale)`

#[deprecated(note = "a `cfg` hides it, so a launch with it fails; kernels are compiled with `cfg(choir_device)`, and \
                     without `cfg(debug_assertions)`")]
pub fn closure_that_the_device_pass_does_not_see() {}
