//! Tensors, and outputs of any rank.

use choir_rt::{Tensor, layout::Dims, prelude::*};

#[kernel]
fn reverse_axes(x: Tensor<u32, 3>, y: Out<u32, Dims<3>>) {
    for ([a, b, c], y) in y {
        *y = x[[c, b, a]]
    }
}

#[kernel(instances(<0>, <1>, <2>, <5>, <9>))]
fn increment<const N: usize>(x: Tensor<u32, N>, y: Out<u32, Dims<N>>) {
    for (index, y) in y {
        *y += x[index] + 1;
    }
}

#[kernel]
fn split(x: Tensor<u32, 3>, low: Out<u8, Dims<3>>, high: Out<u32, Dims<3>>) {
    assert_eq!(x.shape(), low.shape());
    for (index, (low, high)) in low.zip(high) {
        (*low, *high) = (x[index] as u8, x[index] >> 8);
    }
}

/// Each case is one way to view `x`. The host runs the same code.
fn look(case: usize, at: usize, x: Tensor<u32, 3>) -> u32 {
    let digest = |all: &mut u32, value: &u32| *all = all.wrapping_mul(31).wrapping_add(*value);
    let mut all = 0;
    match case {
        0 => x.row(1).row(at).iter().for_each(|it| digest(&mut all, it)),
        1 => x.index_axis(2, at).column(1).iter().step_by(2).for_each(|it| digest(&mut all, it)),
        2 => x.slice([1..3, 0..at, 2..5]).transpose().iter().for_each(|it| digest(&mut all, it)),
        3 => all = x.permute([2, 0, 1]).swap_axes(1, 2).slice_axis(0, at..)[[1, 3, 2]],
        4 => all = x.get([at, at, at]).map_or(x.len() as u32, |it| it + x.along(1, [at, 99, 0])[3]),
        _ => all = x.row(0).row(at).as_slice().map_or(1, |row| Tensor::new(&row[1..], [2, 2])[[1, 0]]),
    }
    all
}

#[kernel]
fn views(at: usize, x: Tensor<u32, 3>, y: Out<u32>) {
    for (case, y) in y {
        *y = look(case, at, x);
    }
}

#[kernel(unsafe(no_bounds_checks))]
fn unchecked(x: Tensor<u32, 2>, y: Out<u32>) {
    for (i, y) in y {
        *y = x.slice_axis(1, 1..).row(i)[i];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use choir_rt::__private::Compiled;
    use choir_rt::Result;

    fn counting(dev: &Device, len: usize) -> Result<Buffer<u32>> {
        dev.upload(&Vec::from_iter(0..len as u32))
    }

    fn reversed([p, q, r]: [usize; 3]) -> Vec<u32> {
        Vec::from_iter((0..p * q * r).map(|at| ((at % p * q + at / p % q) * r + at / p / q) as u32))
    }

    #[test]
    fn axes_are_reversed_on_any_grid() -> Result<()> {
        let dev = crate::device();
        let (x, mut y) = (counting(&dev, 24)?, dev.zeros(24)?);
        include_kernel!(reverse_axes).launch(&dev, x.memref([2, 3, 4])?, y.memref_mut([4, 3, 2])?)?;
        assert_eq!(y.to_vec()?[..7], [0, 12, 4, 16, 8, 20, 1]);

        let usual = include_kernel!(reverse_axes);
        let others =
            [usual.grid(1).block(1), usual.grid((2, 3, 2)).block((4, 2, 2)), usual.block(96), usual.grid((3, 3, 9))];
        for [p, q, r] in [[37, 9, 3], [1, 1, 1], [1, 70, 2], [0, 3, 4], [3, 0, 4], [3, 4, 0]] {
            for kernel in others.into_iter().chain([usual]) {
                let (x, mut y) = (counting(&dev, p * q * r)?, dev.zeros(p * q * r)?);
                kernel.launch(&dev, x.memref([p, q, r])?, y.memref_mut([r, q, p])?)?;
                assert_eq!(y.to_vec()?, reversed([p, q, r]), "{kernel:?} on {:?}", [p, q, r]);
            }
        }
        Ok(())
    }

    #[test]
    fn a_large_output_of_short_rows_and_many_planes_is_covered() -> Result<()> {
        let dev = crate::device();
        let (x, mut y) = (counting(&dev, 66_000)?, dev.zeros(66_000)?);
        include_kernel!(reverse_axes).launch(&dev, x.memref([3, 2, 11_000])?, y.memref_mut([11_000, 2, 3])?)?;
        assert!(y.to_vec()? == reversed([3, 2, 11_000]));
        Ok(())
    }

    #[test]
    fn short_rows_in_runs_that_do_not_divide_the_planes() -> Result<()> {
        let dev = crate::device();
        for shape in [[2, 1031, 3], [5, 17, 67]] {
            let len = shape.iter().product();
            let (x, mut y) = (counting(&dev, len)?, dev.zeros(len)?);
            include_kernel!(reverse_axes).launch(
                &dev,
                x.memref(shape)?,
                y.memref_mut([shape[2], shape[1], shape[0]])?,
            )?;
            assert!(y.to_vec()? == reversed(shape), "{shape:?}");
        }
        Ok(())
    }

    #[test]
    fn every_rank_gives_each_element_to_one_thread() -> Result<()> {
        let dev = crate::device();
        macro_rules! check {
            ($($rank:literal $shape:expr),*) => {$(
                let usual = include_kernel!(increment::<$rank>);
                for kernel in [usual, usual.grid((2, 2, 3)).block((3, 2, 2))] {
                    let shape: [usize; $rank] = $shape;
                    let len = shape.iter().product();
                    let (x, mut y) = (counting(&dev, len)?, counting(&dev, len)?);
                    kernel.launch(&dev, x.memref(shape)?, y.memref_mut(shape)?)?;
                    // With their axes reversed, no last stride is 1.
                    kernel.launch(&dev, x.memref(shape)?.transpose(), y.memref_mut(shape)?.transpose())?;
                    assert_eq!(y.to_vec()?, Vec::from_iter((0..len as u32).map(|at| 3 * at + 2)), "{shape:?}");
                }
            )*};
        }
        check!(0 [], 1 [300], 2 [19, 35], 5 [2, 3, 2, 3, 5], 5 [2, 0, 2, 3, 5], 9 [2, 1, 2, 1, 3, 1, 2, 2, 3]);
        Ok(())
    }

    #[test]
    fn parts_and_broadcasts_made_on_the_host() -> Result<()> {
        let dev = crate::device();
        let (x, mut y) = (counting(&dev, 12)?, dev.zeros(20)?);
        let repeated = x.memref([3, 4])?.column(2)?.slice_axis(0, 1..)?.broadcast([3, 2])?;
        include_kernel!(increment::<2>).launch(&dev, repeated, y.memref_mut([4, 5])?.slice([1..4, 2..4])?)?;
        let corner = x.memref([2, 2, 3])?.permute([2, 0, 1])?.row(1)?.swap_axes(0, 1)?.index_axis(1, 1)?;
        include_kernel!(increment::<1>).launch(&dev, corner, y.strided_mut([2], [5])?)?;
        assert_eq!(y.to_vec()?, [8, 0, 0, 0, 0, 11, 0, 7, 11, 0, 0, 0, 7, 11, 0, 0, 0, 7, 11, 0]);

        let matrix = x.memref([3, 4])?;
        assert_eq!(matrix.slice([3..3, 4..4])?.shape(), [0, 0]);
        let refusals = [
            (matrix.broadcast([3, 5]), "the shape [3, 4] cannot be broadcast to [3, 5]"),
            (matrix.slice([0..3, 2..5]), "range 2..5 is out of bounds for axis 1 of the shape [3, 4]"),
            (matrix.permute([1, 1]), "does not name each axis"),
            (matrix.swap_axes(0, 2), "has no axis 2"),
        ];
        for (result, phrase) in refusals {
            let error = result.unwrap_err().to_string();
            assert!(error.contains(phrase), "{error}");
        }
        Ok(())
    }

    #[test]
    fn views_made_on_the_device_are_the_hosts() -> Result<()> {
        let dev = crate::device();
        let values = Vec::from_iter(100..160);
        let on_host = Tensor::new(&values, [3, 4, 5]);
        assert_eq!([3, 4, 5].map(|case| look(case, 2, on_host)), [158, 152 + 155, 113]);
        let (x, mut y) = (dev.upload(&values)?, dev.zeros(6)?);
        for at in 0..4 {
            include_kernel!(views).launch(&dev, at, x.memref([3, 4, 5])?, &mut y)?;
            assert_eq!(y.to_vec()?, Vec::from_iter((0..6).map(|case| look(case, at, on_host))));
        }
        Ok(())
    }

    #[test]
    fn each_axis_is_checked_against_its_own_size() -> Result<()> {
        let dev = crate::device();
        let (x, mut y) = (counting(&dev, 24)?, dev.zeros(16)?);
        // No index passes the end of the buffer.
        include_kernel!(reverse_axes).launch(&dev, x.memref([2, 3, 4])?, y.memref_mut([4, 4, 1])?)?;
        let error = y.to_vec().unwrap_err().to_string();
        assert!(
            error.contains("tensors.rs:8") && error.contains("index 3 is out of bounds for axis 1 of size 3"),
            "{error}"
        );

        include_kernel!(views).launch(&dev, 1, x.memref([2, 3, 4])?, y.slice_mut(..3)?)?;
        let error = y.slice(..3)?.to_vec().unwrap_err().to_string();
        assert!(error.contains("range 1..3 is out of bounds for axis 0 of size 2"), "{error}");
        Ok(())
    }

    #[test]
    fn shapes_that_do_not_fit_are_both_shown() -> Result<()> {
        let dev = crate::device();
        let (x, mut low, mut high) = (dev.upload(&[0x1234; 24])?, dev.zeros(24)?, dev.zeros(24)?);
        let mut run = |input, second| {
            let high_view = high.memref_mut(second)?.transpose();
            include_kernel!(split).launch(&dev, x.memref(input)?, low.memref_mut([2, 3, 4])?, high_view)?;
            Result::Ok((low.to_vec()?, high.to_vec()?))
        };
        assert_eq!(run([2, 3, 4], [4, 3, 2])?, (vec![0x34; 24], vec![0x12; 24]));
        let error = run([2, 3, 4], [4, 2, 3]).unwrap_err().to_string();
        assert!(error.contains("must have one shape, but they have [2, 3, 4] and [3, 2, 4]"), "{error}");
        let error = run([24, 1, 1], [4, 3, 2]).unwrap_err().to_string();
        assert!(error.contains("left: [24, 1, 1]") && error.contains("right: [2, 3, 4]"), "{error}");
        Ok(())
    }

    #[test]
    fn an_output_cannot_overlap_itself() -> Result<()> {
        let dev = crate::device();
        let (x, mut y) = (counting(&dev, 12)?, dev.zeros(12)?);
        for strides in [[0, 1], [3, 1], [1, 2], [4, 0]] {
            let launched =
                include_kernel!(increment::<2>).launch(&dev, x.memref([3, 4])?, y.strided_mut([3, 4], strides)?);
            let error = launched.unwrap_err().to_string();
            assert!(error.contains("`y: Out<u32, Dims<N>>`") && error.contains("overlap"), "{error}");
        }
        let launched = include_kernel!(increment::<0>).launch(&dev, x.slice(..0)?.into(), y.slice_mut(..1)?.into());
        assert!(launched.unwrap_err().to_string().contains("a view that has 0"));
        Ok(())
    }

    #[test]
    fn only_an_output_without_gaps_heals_its_view() -> Result<()> {
        let dev = crate::device();
        let (x, mut y) = (counting(&dev, 8)?, dev.zeros(8)?);
        let kernel = include_kernel!(reverse_axes);
        kernel.launch(&dev, x.memref([1, 1, 8])?, y.memref_mut([2, 2, 2])?)?;
        assert!(y.to_vec().is_err());
        kernel.launch(&dev, x.memref([2, 2, 2])?, y.strided_mut([1, 1, 2], [0, 0, 7])?)?;
        assert!(y.to_vec().is_err());
        kernel.launch(&dev, x.memref([2, 2, 2])?, y.memref_mut([2, 2, 2])?.transpose())?;
        assert_eq!(y.to_vec()?, Vec::from_iter(0..8));
        Ok(())
    }

    #[test]
    fn a_graph_keeps_the_shapes() -> Result<()> {
        let dev = crate::device();
        let (x, mut y) = (counting(&dev, 6)?, dev.zeros(6)?);
        let step = dev.record(|graph| {
            include_kernel!(increment::<2>).launch(graph, x.memref([2, 3])?.transpose(), y.memref_mut([3, 2])?)
        })?;
        step.replay(&dev)?;
        step.replay(&dev)?;
        assert_eq!(y.to_vec()?, [2, 8, 4, 10, 6, 12]);
        Ok(())
    }

    #[test]
    fn the_option_removes_a_tensors_checks() -> Result<()> {
        if crate::skips_if_checked(include_kernel!(unchecked)) {
            return Ok(());
        }
        let dev = crate::device();
        let (x, mut y) = (counting(&dev, 12)?, dev.zeros(3)?);
        include_kernel!(unchecked).launch(&dev, x.memref([3, 4])?, &mut y)?;
        assert_eq!(y.to_vec()?, [1, 6, 11]);
        assert_eq!(unchecked::__image().kernel()?.sites, []);
        Ok(())
    }

    #[test]
    fn a_gpus_usual_launch_has_no_checks_left() -> Result<()> {
        for image in
            [reverse_axes::__image(), increment::<1>::__image(), increment::<2>::__image(), increment::<5>::__image()]
        {
            let kernel = image.kernel()?;
            for code in kernel.code.iter().filter(|code| !code.target.is_cpu()) {
                assert_eq!(code.checks.as_deref(), Some(&[][..]), "{} for {}", kernel.name, code.target);
            }
        }
        Ok(())
    }
}
