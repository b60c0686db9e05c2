use choir_rt::Result;
use choir_rt::prelude::*;

#[test]
fn results_are_the_last_arguments_and_must_have_their_shapes() -> Result<()> {
    let dev = Device::best()?;
    let tokens = dev.upload(&[2i64, 0])?;
    let (mut rows, mut sums) = (dev.zeros::<i32>(4)?, dev.zeros::<i32>(2)?);
    let embed = include_kernel!("kernels/models.mlir", main);
    // SAFETY: the model checks its tokens.
    unsafe {
        embed.launch(&dev, &tokens, rows.memref_mut([2, 2])?, &mut sums)?;
        assert_eq!((rows.to_vec()?, sums.to_vec()?), (vec![-5, 60, 17, -2], vec![3625, 293]));
        let error = embed.launch(&dev, &tokens, rows.memref_mut([2, 2])?, sums.slice_mut(1..)?).unwrap_err();
        assert!(error.to_string().contains("these inputs give result 1 the shape [2], not [1]"), "{error}");
        let error = embed.launch(&dev, &tokens, rows.memref_mut([1, 4])?, &mut sums).unwrap_err();
        assert!(error.to_string().contains("argument 1 is no `tensor<?x2xi32>`"), "{error}");
    }
    Ok(())
}

#[test]
fn a_good_call_heals_the_results_of_a_failed_one() -> Result<()> {
    let dev = Device::best()?;
    let (mut rows, mut sums) = (dev.zeros::<i32>(2)?, dev.zeros::<i32>(1)?);
    let mut sum_for = |token: i64| {
        let (tokens, embed) = (dev.upload(&[token])?, include_kernel!("kernels/models.mlir", main));
        // SAFETY: the model checks its tokens.
        unsafe { embed.launch(&dev, &tokens, rows.memref_mut([1, 2])?, &mut sums) }?;
        sums.to_vec()
    };
    assert!(sum_for(3).is_err_and(|error| error.to_string().contains("the token is unknown")));
    assert_eq!(sum_for(1)?, [925]);
    Ok(())
}

#[test]
fn a_model_with_weights_and_temporaries_can_be_recorded() -> Result<()> {
    let dev = Device::best()?;
    let (mut x, mut y) = (dev.zeros::<i32>(2)?, dev.zeros::<i32>(2)?);
    let project = include_kernel!("kernels/models.mlir", project);
    // SAFETY: linalg ops stay within their operands.
    let graph = dev.record(|on| unsafe { project.launch(on, &x, &mut y) })?;
    for (input, expected) in [([1, 0], [1214, -184]), ([0, 1], [-184, 3629])] {
        x.copy_from(&input)?;
        graph.replay(&dev)?;
        assert_eq!(y.to_vec()?, expected);
    }
    Ok(())
}

#[test]
fn calls_on_several_streams_share_the_weights_and_nothing_else() -> Result<()> {
    let dev = Device::best()?;
    let project = include_kernel!("kernels/models.mlir", project);
    let call_often = |scale: i32| -> Result<()> {
        let stream = dev.stream()?;
        let x = dev.upload(&[scale, 0])?;
        let mut results = (0..20).map(|_| dev.zeros::<i32>(2)).collect::<Result<Vec<_>>>()?;
        for y in &mut results {
            // SAFETY: linalg ops stay within their operands.
            unsafe { project.launch(&stream, &x, y) }?;
        }
        for y in results {
            assert_eq!(y.to_vec()?, [1214 * scale, -184 * scale]);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let callers = [1, 2, 3, 4].map(|scale| scope.spawn(move || call_often(scale)));
        callers.into_iter().try_for_each(|caller| caller.join().unwrap())
    })
}

#[test]
fn the_program_holds_the_weights_once() {
    let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    let table: Vec<u8> = std::hint::black_box([17i8, -2, 30, 5, -5, 60])
        .into_iter()
        .flat_map(|it| i32::from(it).to_le_bytes())
        .collect();
    assert_eq!(program.windows(table.len()).filter(|bytes| *bytes == table).count(), 1);
}
