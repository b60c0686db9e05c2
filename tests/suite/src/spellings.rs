//! The many ways to write a parameter. The macro knows some by their spelling, and leaves the others to rustc.

#![forbid(unsafe_code)]

use choir_rt::{KernelArgs, layout::Dims, prelude::*};
use core::marker::PhantomData;

/// The name is no keyword.
#[derive(Clone, Copy, DeviceCopy)]
struct Tensor<T, const N: usize>([T; N]);

#[derive(KernelArgs)]
struct Inner<'a, T = u32> {
    r#in: &'a [T],
    maybe: Option<Tensor<T, 2>>,
}

macro_rules! declare {
    ($name:ident, $field:ty, $parameter:ty) => {
        #[derive(KernelArgs)]
        struct $name<'a, T, const N: usize>
        where
            T: Copy,
        {
            inner: Inner<'a, T>,
            cube: Option<choir_rt::Tensor<'a, T, N>>,
            list: $field,
            #[cfg(any())]
            hidden: String,
        }

        #[kernel]
        fn spelled<T: Into<u32>, const N: usize>(
            $name { inner, cube, list }: $name<T, N>,
            own: Tensor<T, N>,
            mut frame: $parameter,
            _: PhantomData<T>,
            on: Out<u32, Dims<N>>,
        ) {
            let (first, again) = (own, own);
            frame.0 += first.0[0].into() + again.0[0].into() + inner.maybe.map_or(0, |it| it.0[1].into());
            for (index, y) in on {
                *y = frame.0 + list + inner.r#in[index[0]].into() + cube.map_or(0, |cube| cube[index].into());
            }
        }
    };
}
declare!(Outer, u32, (u32, bool));

#[test]
fn each_reaches_the_kernel() -> choir_rt::Result<()> {
    let dev = crate::device();
    let (x, mut y) = (dev.upload(&[1, 2])?, dev.zeros(2)?);
    let inner = InnerArgs { r#in: &x, maybe: Some(Tensor([0, 10])) };
    let outer = OuterArgs { inner, cube: Some(x.memref([2])?), list: 100 };
    let mut output = y.memref_mut([2])?;
    for _ in 0..2 {
        let kernel = include_kernel!(spelled::<u32, 1>);
        kernel.launch(&dev, outer, Tensor([1000]), (10_000, true), PhantomData, output.reborrow())?;
    }
    assert_eq!(y.to_vec()?, [12_112, 12_114]);
    Ok(())
}
