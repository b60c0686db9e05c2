//! The parameters that the macro does not know by their spelling: structs of buffers, options, tensors and aliases.

use super::description::{describe, describe_shared, describe_tensor, group};
use super::frame::Frame;
use super::layout::{Dims, Flat, Grid, Rows};
use super::{DeviceCopy, Out, Scatter, Shared, Tensor};
use crate::host::{Arg, ArgList, MemRef, MemRefMut, ShapedMut, View};
use bytemuck::Pod;
use choir_abi::{Description, Member, ParamKind};

/// What a kernel can take. `#[derive(KernelArgs)]` implements it.
///
/// # Safety
/// `list` gives the leaves that `DESCRIPTION` has, in order, and `take` reads the same.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    label = "not a kernel's parameter",
    note = "a value or an element needs `#[derive(Clone, Copy, DeviceCopy)]`, and a struct of buffers `#[derive(KernelArgs)]`",
    note = "pass a collection in a buffer: `&[T]` or `Tensor<T, N>` to read it, `Out<T>` or `Scatter<T>` to write it",
    note = "wrap another crate's `Pod` type in `choir_rt::Plain`; choir-rt's features `num-complex` and `glam` add those crates' types"
)]
pub unsafe trait Parameter: Sized {
    /// What a launch takes for it.
    type Argument;

    const DESCRIPTION: Description;

    fn list<'a>(argument: &'a mut Self::Argument, list: &mut ArgList<'a>);

    /// # Safety
    /// The leaves from `index` on are this type's, and are taken once. The result does not outlast the launch.
    unsafe fn take(frame: &Frame, index: usize) -> Self;
}

macro_rules! leaves {
    ($(
        impl[$($generics:tt)*] $parameter:ty: $argument:ty = $description:expr;
        |$given:ident| $erased:expr, $method:ident;
    )*) => {$(
        // SAFETY: all three are of one leaf, of one kind.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> Parameter for $parameter {
            type Argument = $argument;

            const DESCRIPTION: Description = $description;

            #[inline]
            fn list<'l>($given: &'l mut Self::Argument, list: &mut ArgList<'l>) {
                list.push($erased);
            }

            unsafe fn take(frame: &Frame, index: usize) -> Self {
                // SAFETY: the caller's promise.
                unsafe { frame.for_launch().$method(index) }
            }
        }
    )*};
}

leaves! {
    impl[T: DeviceCopy] T: T = describe::<T>(ParamKind::Value);
    |value| Arg::value(&*value), value;

    impl['a, T: DeviceCopy] &'a [T]: &'a View<T> = describe::<T>(ParamKind::Slice);
    |view| Arg::read(view), slice;

    impl['a, T: DeviceCopy, const N: usize] Tensor<'a, T, N>: MemRef<'a, T, N> = describe_tensor::<T, N>(false);
    |memref| Arg::tensor(memref), tensor;

    impl['a, T: DeviceCopy] Out<'a, T, Flat>: &'a mut View<T> = describe::<T>(ParamKind::Out);
    |view| Arg::write(view), out;

    impl['a, T: DeviceCopy] Out<'a, T, Rows>: ShapedMut<'a, T> = describe::<T>(ParamKind::OutRows);
    |matrix| Arg::shaped(matrix.reborrow()), rows_out;

    impl['a, T: DeviceCopy] Out<'a, T, Grid>: ShapedMut<'a, T> = describe::<T>(ParamKind::OutGrid);
    |matrix| Arg::shaped(matrix.reborrow()), grid_out;

    impl['a, T: DeviceCopy, const N: usize] Out<'a, T, Dims<N>>: MemRefMut<'a, T, N> = describe_tensor::<T, N>(true);
    |memref| Arg::tensor_mut(memref), dims_out;

    impl['a, T: DeviceCopy + Pod] Scatter<'a, T>: &'a mut View<T> = describe::<T>(ParamKind::Scatter);
    |view| Arg::write(view), scatter;

    impl['a, T: Pod] Shared<'a, T>: usize = describe_shared::<T>();
    |len| Arg::shared(*len), shared;
}

/// Whether it is there travels as a value, and not in its address, so that a launch's condition can test it.
macro_rules! optional {
    ($([$($generics:tt)*] $buffer:ty;)*) => {$(
        // SAFETY: all three are of the flag, and then the buffer's one leaf.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> Parameter for Option<$buffer> {
            type Argument = Option<<$buffer as Parameter>::Argument>;

            const DESCRIPTION: Description = group(&[
                Member { suffix: ".is_some()", type_name: "bool", description: <bool as Parameter>::DESCRIPTION },
                Member { suffix: "", type_name: "", description: <$buffer as Parameter>::DESCRIPTION },
            ]);

            #[inline]
            fn list<'l>(argument: &'l mut Self::Argument, list: &mut ArgList<'l>) {
                list.push(Arg::value(if argument.is_some() { &true } else { &false }));
                match argument {
                    Some(buffer) => <$buffer as Parameter>::list(buffer, list),
                    None => list.push(Arg::ABSENT),
                }
            }

            unsafe fn take(frame: &Frame, index: usize) -> Self {
                // SAFETY: the caller's promise. An absent buffer is not taken.
                unsafe { if frame.value(index) { Some(Parameter::take(frame, index + 1)) } else { None } }
            }
        }
    )*};
}

optional! {
    ['a, T: DeviceCopy] &'a [T];
    ['a, T: DeviceCopy, const N: usize] Tensor<'a, T, N>;
    ['a, T: DeviceCopy + Pod] Scatter<'a, T>;
    ['a, T: DeviceCopy] Out<'a, T, Flat>;
    ['a, T: DeviceCopy] Out<'a, T, Rows>;
    ['a, T: DeviceCopy] Out<'a, T, Grid>;
    ['a, T: DeviceCopy, const N: usize] Out<'a, T, Dims<N>>;
}
