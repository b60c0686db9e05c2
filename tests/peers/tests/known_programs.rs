//! Others' kernels must give the right results. In the emulator that checks the emulator, and on a GPU these tests.

use choir_peers::{
    Cub, Cutlass, CutlassKernel, Result, Sizes, Tools, TritonAttention, TritonProduct, TritonType, triton_add_product,
};
use choir_rt::{Buffer, Device, F8E4M3, F8E5M2, View};
use half::{bf16, f16};

/// No tile divides these.
const RAGGED: Sizes = Sizes { m: 272, n: 304, k: 336 };

/// How numbers become the elements of a factor, and of the result.
type Narrowing<T, C> = (fn(f32) -> T, fn(f32) -> C);

fn setup() -> Option<(Tools, Device)> {
    let Some(tools) = Tools::find() else {
        choir_skip::skip("this needs Triton and CUTLASS, which `./x test --full` installs");
        return None;
    };
    let dev = Device::best().unwrap();
    if dev.properties().architecture != "sm_90" {
        choir_skip::skip("this needs sm_90");
        return None;
    }
    Some((tools, dev))
}

/// Whole numbers from -2 to 2, whose sums here are exact in every type.
fn small(len: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| random.i8(-2..=2).into()).collect()
}

fn upload<T: TritonType>(dev: &Device, values: &[f32], narrow: fn(f32) -> T) -> Result<Buffer<T>> {
    Ok(dev.upload(&values.iter().copied().map(narrow).collect::<Vec<_>>())?)
}

/// Has `multiply` make a product of `RAGGED`, whose factors are column-major as `by_columns` says.
fn check_product<T: TritonType, C: TritonType + PartialEq + std::fmt::Debug>(
    dev: &Device,
    by_columns: [bool; 2],
    (factor, result): Narrowing<T, C>,
    multiply: impl FnOnce([&View<T>; 2], &mut View<C>) -> Result,
) -> Result {
    let Sizes { m, n, k } = RAGGED;
    let (a, b) = (small(m * k, 1), small(k * n, 2));
    let mut c = dev.filled(m * n, result(1000.0))?;
    multiply([&*upload(dev, &a, factor)?, &*upload(dev, &b, factor)?], &mut c)?;
    for (at, found) in c.to_vec()?.into_iter().enumerate() {
        let (row, column) = (at / n, at % n);
        let mut sum = 0.0;
        for i in 0..k {
            sum += a[if by_columns[0] { i * m + row } else { row * k + i }]
                * b[if by_columns[1] { column * k + i } else { i * n + column }];
        }
        assert_eq!(found, result(sum), "row {row}, column {column}");
    }
    Ok(())
}

#[test]
fn cub() -> Result {
    let Some((tools, dev)) = setup() else { return Ok(()) };
    let mut cub = Cub::open(&tools, &dev)?;
    let (terms, mut total) = (small(50_001, 1), dev.zeros(1)?);
    cub.sum(&dev.upload(&terms)?, &mut total)?;
    assert_eq!(total.to_vec()?, [terms.iter().sum::<f32>()]);

    let mut random = fastrand::Rng::with_seed(2);
    let mut words: Vec<u32> = (0..50_001).map(|_| random.u32(..)).collect();
    let (input, mut output) = (dev.upload(&words)?, dev.zeros(words.len())?);
    cub.inclusive_scan(&input, &mut output)?;
    let sums = words.iter().scan(0u32, |sum, &word| {
        *sum = sum.wrapping_add(word);
        Some(*sum)
    });
    assert!(output.to_vec()?.into_iter().eq(sums));
    cub.sort(&input, &mut output)?;
    words.sort_unstable();
    assert!(output.to_vec()? == words);
    Ok(())
}

#[test]
fn cutlass() -> Result {
    let Some((tools, dev)) = setup() else { return Ok(()) };
    let mut cutlass = Cutlass::open(&tools, &dev)?;
    for kernel in [CutlassKernel::MmaSync, CutlassKernel::Cooperative, CutlassKernel::PingPong] {
        let by_columns = [matches!(kernel, CutlassKernel::PingPong); 2];
        check_product(&dev, by_columns, (bf16::from_f32, bf16::from_f32), |factors, c| {
            cutlass.halves(kernel, RAGGED, factors, c)
        })?;
    }
    check_product(&dev, [false; 2], (|x| x, |x| x), |factors, c| cutlass.singles(RAGGED, factors, c))
}

fn check_triton<T: TritonType, C: TritonType + PartialEq + std::fmt::Debug>(
    [m, n, k]: [usize; 3],
    by_columns @ [is_a_by_columns, is_b_by_columns]: [bool; 2],
    types: Narrowing<T, C>,
) -> Result {
    let Some((tools, dev)) = setup() else { return Ok(()) };
    let product =
        TritonProduct { tile: Sizes { m, n, k }, warps: m as u32 / 16, stages: 3, is_a_by_columns, is_b_by_columns };
    check_product(&dev, by_columns, types, |factors, c| product.run(&tools, RAGGED, factors, c))
}

/// A tile's rows in memory decide its swizzle, so these have each one, along K and across it.
#[test]
fn triton_products_of_halves() -> Result {
    for (tile, by_columns) in [
        ([128, 256, 64], [false, false]),
        ([128, 64, 64], [true, true]),
        ([64, 32, 32], [false, false]),
        ([64, 32, 32], [true, true]),
        ([64, 16, 16], [false, false]),
        ([64, 16, 16], [true, true]),
    ] {
        check_triton(tile, by_columns, (bf16::from_f32, bf16::from_f32))?;
    }
    check_triton([64, 128, 128], [false, true], (f16::from_f32, |x| x))
}

#[test]
fn triton_products_of_tf32_and_bytes() -> Result {
    check_triton([64, 64, 32], [false, true], (|x| x, |x| x))?;
    check_triton([64, 64, 64], [false, true], (F8E4M3::from_f32, |x| x))?;
    check_triton([64, 64, 128], [false, true], (F8E5M2::from_f32, |x| x))?;
    check_triton([64, 64, 64], [false, true], (|x| x as i8, |x| x as i32))
}

#[test]
fn triton_makes_maps_and_adds_tiles() -> Result {
    let Some((tools, dev)) = setup() else { return Ok(()) };
    check_product(&dev, [false; 2], (bf16::from_f32, |x| x), |factors, c| {
        c.fill(0.0)?;
        triton_add_product(&tools, RAGGED, factors, c)
    })
}

/// Its second product has A in registers.
#[test]
fn triton_attention() -> Result {
    const LENGTH: usize = 256;
    let Some((tools, dev)) = setup() else { return Ok(()) };
    for (capability, by_maps, head_size) in [(80, false, 64), (90, false, 64), (90, true, 128)] {
        let arrays = [1, 2, 3].map(|seed| small(2 * LENGTH * head_size, seed));
        let [q, k, v] = arrays.each_ref().map(|array| upload(&dev, array, bf16::from_f32).unwrap());
        let mut out = dev.filled(q.len(), bf16::NAN)?;
        let kernel = TritonAttention { capability, by_maps, head_size, queries: 128, keys: 64, warps: 8, stages: 2 };
        kernel.run(&tools, LENGTH, [&q, &k, &v], &mut out)?;

        let [q, k, v] = arrays.each_ref().map(|array| array.chunks(head_size).collect::<Vec<_>>());
        for (row, found) in out.to_vec()?.chunks(head_size).enumerate() {
            let seen = row / LENGTH * LENGTH..(row / LENGTH + 1) * LENGTH;
            let score =
                |key: &[f32]| q[row].iter().zip(key).map(|(x, y)| x * y).sum::<f32>() / (head_size as f32).sqrt();
            let weights: Vec<f32> = k[seen.clone()].iter().map(|key| score(key).exp()).collect();
            let total: f32 = weights.iter().sum();
            for (column, found) in found.iter().enumerate() {
                let expected =
                    weights.iter().zip(&v[seen.clone()]).map(|(weight, value)| weight * value[column]).sum::<f32>()
                        / total;
                assert!((found.to_f32() - expected).abs() < 0.02, "{kernel:?}: row {row} has {found}, not {expected}");
            }
        }
    }
    Ok(())
}
