use choir_rt::Result;
use choir_rt::prelude::*;
use half::f16;

#[test]
fn dynamic_sizes_come_before_a_scalar() -> Result<()> {
    let dev = Device::best()?;
    let (matrix, mut out) = (dev.zeros::<f32>(15)?, dev.zeros::<f32>(3)?);
    let describe = include_kernel!("kernels/signatures.mlir", kernels::describe);
    // SAFETY: it touches only the three elements of `out`.
    unsafe {
        describe.launch(&dev, matrix.shaped(3, 5)?, 2.5, &mut out)?;
        assert_eq!(out.to_vec()?, [3.0, 5.0, 2.5]);
        let error = describe.launch(&dev, matrix.memref([5, 3])?, 0.0, out.slice_mut(1..)?).unwrap_err();
        assert!(error.to_string().contains("argument 2 is no `memref<3xf32>`: its shape is [2]"), "{error}");
    }
    assert!(matrix.memref([4, 4]).is_err() && matrix.strided([3, 5], [6, 1]).is_err());
    Ok(())
}

#[test]
fn scalars_arrive_and_assertions_are_reported() -> Result<()> {
    let dev = Device::best()?;
    let mut out = dev.zeros::<f32>(1)?;
    let scalars = include_kernel!("kernels/signatures.mlir", scalars);
    // SAFETY: one thread writes one element, and the index is within the pair.
    unsafe {
        let error = scalars.launch(&dev, true, 0, f16::ONE, 0, [0.0; 2], &mut out).unwrap_err();
        assert!(error.to_string().contains("`.grid(..)`"), "{error}");
        scalars.grid(1).block(1).launch(&dev, true, -3, f16::ONE, 1, [10.0, 20.0], &mut out)?;
        assert_eq!(out.to_vec()?, [17.0]);
        let launched = scalars.grid(1).block(1).launch(&dev, false, 0, f16::ONE, 0, [0.0; 2], &mut out);
        let error = launched.and_then(|()| dev.synchronize()).unwrap_err().to_string();
        assert!(error.contains("kernels/signatures.mlir:20:5") && error.contains("the flag must be set"), "{error}");
    }
    Ok(())
}

#[test]
fn a_function_takes_strided_views_and_can_be_recorded() -> Result<()> {
    let dev = Device::best()?;
    let (from, mut to) = (dev.upload(&[1, 2, 3, 4])?, dev.zeros::<i32>(7)?);
    let gather = include_kernel!("kernels/signatures.mlir", gather);
    let columns = from.strided([2, 1, 2], [1, 0, 2])?;
    // SAFETY: linalg ops stay within their operands.
    unsafe {
        let graph = dev.record(|on| gather.launch(on, columns, to.strided_mut([2, 1, 2], [4, 4, 1])?))?;
        graph.replay(&dev)?;
        assert_eq!(to.to_vec()?, [0, 1, 3, 0, 0, 2, 4]);
        let wrong_stride = gather.launch(&dev, columns, to.strided_mut([2, 1, 2], [3, 3, 1])?).unwrap_err();
        assert!(wrong_stride.to_string().contains("its strides are [3, 3, 1]"), "{wrong_stride}");
        let fewer_rows = gather.launch(&dev, columns, to.strided_mut([1, 1, 2], [4, 4, 1])?).unwrap_err();
        assert!(fewer_rows.to_string().contains("must have the size of dimension 0"), "{fewer_rows}");
    }
    Ok(())
}

#[test]
fn a_failed_assertion_spreads_through_memrefs() -> Result<()> {
    let dev = Device::best()?;
    let (mut from, mut to) = (dev.zeros::<i32>(4)?, dev.zeros::<i32>(7)?);
    let scalars = include_kernel!("kernels/signatures.mlir", scalars).grid(1).block(1);
    // SAFETY: one thread writes at most one element, and linalg ops stay within their operands.
    unsafe {
        scalars.launch(&dev, false, 0, f16::ONE, 0, [0.0; 2], from.slice_mut(3..)?.cast_mut::<f32>()?)?;
        // A kernel may leave any element of a memref as it was, so good inputs do not heal one.
        for from in [from, dev.zeros(4)?] {
            let (from, target) = (from.strided([2, 1, 2], [1, 0, 2])?, to.strided_mut([2, 1, 2], [4, 4, 1])?);
            include_kernel!("kernels/signatures.mlir", gather).launch(&dev, from, target)?;
            assert!(to.to_vec().is_err_and(|error| error.to_string().contains("the flag must be set")));
        }
    }
    Ok(())
}

#[test]
fn the_build_scripts_passes_run_and_stages_are_kept() -> Result<()> {
    let dev = Device::best()?;
    let mut out = dev.zeros::<i32>(1)?;
    // SAFETY: one thread writes one element.
    unsafe { include_kernel!("./kernels/signatures.mlir", "marked").grid(1).block(1).launch(&dev, &mut out) }?;
    assert_eq!(out.to_vec()?, [7]);
    assert!(include_str!(concat!(env!("OUT_DIR"), "/stages/kernels/signatures/pass1.mlir")).contains("12345"));
    assert!(
        include_str!(concat!(env!("OUT_DIR"), "/stages/kernels/signatures/outlined.mlir")).contains("gpu.launch_func")
    );
    Ok(())
}

#[test]
fn a_dependency_has_kernels_of_its_own() -> Result<()> {
    let dev = Device::best()?;
    let mut values = dev.zeros::<i32>(300)?;
    choir_mlir_dependency::fill(&dev, 21, &mut values)?;
    include_kernel!(crate::double).launch(&dev, &mut values)?;
    assert_eq!(values.to_vec()?, [42; 300]);
    Ok(())
}

#[test]
fn an_air_function_is_launched_like_any_other() -> Result<()> {
    let dev = Device::best()?;
    let (rows, mut mirrored) = (dev.upload(&[0.0f32, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0])?, dev.zeros::<f32>(8)?);
    let mirror = include_kernel!("kernels/herds.mlir", mirror);
    // SAFETY: both matrices have the launch's number of rows.
    unsafe { mirror.launch(&dev, rows.memref([2, 4])?, mirrored.memref_mut([2, 4])?) }?;
    assert_eq!(mirrored.to_vec()?, [3.0, 2.0, 1.0, 0.0, 7.0, 6.0, 5.0, 4.0]);
    Ok(())
}

#[test]
fn an_air_function_takes_symmetric_buffers_and_the_heaps_bases() -> Result<()> {
    let dev = Device::best()?;
    let world = choir_rt::ranks::World::join(&dev, 1024)?;
    let (mut row, mut copy) = (world.zeros::<f32>(4)?, dev.zeros::<f32>(4)?);
    row.copy_from(&[1.0, 2.0, 3.0, 4.0])?;
    let fetch = include_kernel!("kernels/herds.mlir", fetch);
    // SAFETY: the world has a rank 0, and the row is in its heap.
    unsafe { fetch.launch(&dev, &mut row, 0, 0, &world.heap_bases()?, &mut copy) }?;
    assert_eq!(copy.to_vec()?, [1.0, 2.0, 3.0, 4.0]);
    Ok(())
}
