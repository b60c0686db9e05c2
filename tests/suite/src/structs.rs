//! Structs of buffers, optional buffers, and aliases.

use choir_rt::layout::{Dims, Grid, Rows};
use choir_rt::{KernelArgs, Tensor, prelude::*};

#[derive(KernelArgs)]
struct Cache<'a> {
    k: &'a [f32],
    bias: Option<&'a [f32]>,
    scale: f32,
}

#[kernel]
fn mix(cache: Cache, y: Out<f32>) {
    for (i, y) in y {
        *y = cache.k[i] * cache.scale + cache.bias.map_or(0.0, |bias| bias[i]);
    }
}

mod elsewhere {
    use super::*;

    #[derive(Clone, Copy, DeviceCopy)]
    pub struct Line<T> {
        pub slope: T,
        pub offset: T,
    }

    #[derive(KernelArgs)]
    pub struct Inputs<'a, T, const N: usize>(pub Tensor<'a, T, N>, pub &'a T, pub Line<T>);

    #[derive(KernelArgs)]
    pub struct Nothing;

    #[derive(KernelArgs)]
    pub struct Everything<'i, 'o, T> {
        pub inputs: Inputs<'i, T, 2>,
        pub nothing: Nothing,
        pub flat: Out<'o, T>,
        pub rows: Out<'o, T, Rows>,
        pub grid: Out<'o, T, Grid>,
        pub dims: Out<'o, T, Dims<2>>,
        pub count: Scatter<'o, u32>,
        pub tile: Shared<'o, u32>,
    }
}
use elsewhere::*;

#[kernel(instances(<u32>))]
fn spread<T: core::ops::Add<Output = T> + core::ops::Mul<Output = T>>(first: Line<T>, all: Everything<T>, last: T) {
    let (Inputs(x, one, line), Nothing) = (all.inputs, all.nothing);
    all.flat.into_iter().for_each(|(_, y)| *y = first.offset + last);
    all.rows.into_iter().flat_map(|(_, row)| row).for_each(|(_, y)| *y = *y + *one);
    all.grid.into_iter().for_each(|((row, column), y)| *y = x[[row, column]]);
    for (index, y) in all.dims {
        *y = x[index] * line.slope + line.offset;
        all.count.fetch_add(0, all.tile.len() as u32);
    }
}

type Real = f32;
type Input<'a> = &'a [Real];
type Image<'a> = Out<'a, Real, Dims<2>>;

#[kernel]
fn optional<'a>(
    by: Real,
    x: Input<'a>,
    bias: Option<&'a [f32]>,
    mask: Option<Tensor<bool, 2>>,
    y: Image,
    copy: Option<Out<f32>>,
) {
    for ([row, column], y) in y {
        let is_kept = mask.is_none_or(|mask| mask[[row, column]]);
        *y = if is_kept { by * x[column] } else { bias.map_or(-1.0, |bias| bias.len() as f32) };
    }
    if let Some(copy) = copy {
        copy.into_iter().for_each(|(i, copy)| *copy = x[i]);
    }
}

#[kernel]
fn count_each(first: Option<Out<u32>>, second: Out<u32>, third: Option<Out<u32>>) {
    if let Some(first) = first {
        for (_, count) in first {
            *count += 1;
        }
    }
    for (_, count) in second {
        *count += 2;
    }
    if let Some(third) = third {
        for (_, count) in third {
            *count += 3;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use choir_rt::__private::Compiled;
    use choir_rt::Result;

    #[test]
    fn a_struct_of_buffers() -> Result<()> {
        let dev = crate::device();
        let (k, bias, mut y) = (dev.upload(&[1.0, 2.0, 3.0])?, dev.upload(&[0.5; 3])?, dev.zeros(3)?);
        let scale = 2.0;
        include_kernel!(mix).launch(&dev, CacheArgs { k: &k, bias: None, scale }, &mut y)?;
        assert_eq!(y.to_vec()?, [2.0, 4.0, 6.0]);
        let biased = CacheArgs { k: &k, bias: Some(&bias), scale };
        include_kernel!(mix).launch(&dev, biased, &mut y)?;
        assert_eq!(y.to_vec()?, [2.5, 4.5, 6.5]);

        include_kernel!(mix).launch(&dev, CacheArgs { bias: Some(bias.slice(..0)?), ..biased }, &mut y)?;
        assert!(y.to_vec().unwrap_err().to_string().contains("the len is 0"));
        Ok(())
    }

    #[test]
    fn optional_outputs_on_both_sides_of_a_loop() -> Result<()> {
        let dev = crate::device();
        let (mut first, mut second, mut third) = (dev.zeros(2)?, dev.zeros(3)?, dev.zeros(4)?);
        include_kernel!(count_each).launch(&dev, Some(&mut first), &mut second, None)?;
        include_kernel!(count_each).launch(&dev, None, &mut second, Some(&mut third))?;
        assert_eq!([first.to_vec()?, second.to_vec()?, third.to_vec()?], [vec![1; 2], vec![4; 3], vec![3; 4]]);
        Ok(())
    }

    #[test]
    fn fields_are_parameters_with_their_own_names() -> Result<()> {
        let kernel = mix::__image().kernel()?;
        let names = Vec::from_iter(kernel.params.iter().map(|param| &param.name));
        assert_eq!(names, ["cache.k", "cache.bias.is_some()", "cache.bias", "cache.scale", "y"]);
        for code in kernel.code.iter().filter(|code| !code.target.is_cpu()) {
            assert_eq!(code.checks.as_deref(), Some(&[][..]), "{}", code.target);
            // A launch with no bias must take that entry too.
            let objection = |has_bias: u8| {
                let slots = choir_abi::Slots::of(&kernel.params);
                let mut arguments = vec![0; slots.size];
                for slot in slots.slots {
                    arguments[slot.offset] = match (slot.param.map(|index| &**names[index]), slot.kind) {
                        (Some("cache.bias.is_some()"), _) => has_bias,
                        (Some("cache.k" | "y"), choir_abi::SlotKind::Length) => 4,
                        _ => 0,
                    };
                }
                let dims = choir_abi::CpuDims { grid: [1; 3], block: [128, 1, 1] };
                code.fast.as_ref().unwrap().condition.objection(&kernel.params, &arguments, &dims)
            };
            assert_eq!(objection(0), None);
            assert!(objection(1).is_some_and(|test| test.contains("cache.bias.len()")));
        }

        let outputs = spread::<u32>::__image().kernel()?.params.iter().filter(|param| param.kind.is_out());
        let overwrites = Vec::from_iter(outputs.map(|param| (&*param.name, param.overwrites)));
        assert_eq!(overwrites, [("all.flat", true), ("all.rows", false), ("all.grid", true), ("all.dims", true)]);
        Ok(())
    }

    #[test]
    fn nested_and_generic_structs_with_every_kind_of_field() -> Result<()> {
        let dev = crate::device();
        let x = dev.upload(&[1, 2, 3, 4, 5, 6])?;
        let [mut flat, mut rows, mut grid, mut dims] = [(); 4].map(|()| dev.upload(&[10; 6]).unwrap());
        let mut count = dev.zeros(1)?;
        let mut run = |one: &View<u32>| {
            let all = EverythingArgs {
                inputs: InputsArgs(x.memref([2, 3])?, one, Line { slope: 2, offset: 1 }),
                nothing: NothingArgs,
                flat: &mut flat,
                rows: rows.shaped_mut(3, 2)?,
                grid: grid.shaped_mut(2, 3)?,
                dims: dims.memref_mut([3, 2])?.transpose(),
                count: &mut count,
                tile: 7,
            };
            include_kernel!(spread::<u32>).launch(&dev, Line { slope: 0, offset: 40 }, all, 2)
        };
        run(x.slice(4..5)?)?;
        let error = run(&x).unwrap_err().to_string();
        assert!(error.contains("`all.inputs.1: &'a T` was given 6 elements"), "{error}");
        assert_eq!([flat.to_vec()?, rows.to_vec()?, grid.to_vec()?], [vec![42; 6], vec![15; 6], x.to_vec()?]);
        assert_eq!((dims.to_vec()?, count.to_vec()?), (vec![3, 9, 5, 11, 7, 13], vec![42]));
        Ok(())
    }

    #[test]
    fn optional_parameters_and_aliases() -> Result<()> {
        let dev = crate::device();
        let (x, mask) = (dev.upload(&[1.0, 2.0])?, dev.upload(&[true, false])?);
        let (mut y, mut copy) = (dev.zeros(4)?, dev.zeros(2)?);
        let kernel = include_kernel!(optional);
        kernel.launch(&dev, 3.0, &x, None, None, y.memref_mut([2, 2])?, None)?;
        assert_eq!(y.to_vec()?, [3.0, 6.0, 3.0, 6.0]);
        let mask = Some(mask.memref([2, 1])?.broadcast([2, 2])?);
        kernel.launch(&dev, 3.0, &x, None, mask, y.memref_mut([2, 2])?, Some(&mut copy))?;
        assert_eq!((y.to_vec()?, copy.to_vec()?), (vec![3.0, 6.0, -1.0, -1.0], vec![1.0, 2.0]));
        kernel.launch(&dev, 3.0, &x, Some(x.slice(..0)?), mask, y.memref_mut([2, 2])?, None)?;
        assert_eq!(y.to_vec()?, [3.0, 6.0, 0.0, 0.0]);
        Ok(())
    }

    #[test]
    fn fields_order_the_work_of_two_streams() -> Result<()> {
        let dev = crate::device();
        let (first, second) = (dev.stream()?, dev.stream()?);
        let (k, mut bias, mut y) = (dev.upload(&[1.0; 3000])?, dev.zeros(3000)?, dev.zeros(3000)?);
        include_kernel!(mix).launch(&first, CacheArgs { k: &k, bias: None, scale: 5.0 }, &mut bias)?;
        include_kernel!(mix).launch(&second, CacheArgs { k: &k, bias: Some(&bias), scale: 2.0 }, &mut y)?;
        assert_eq!(y.to_vec()?, [7.0; 3000]);
        Ok(())
    }
}
