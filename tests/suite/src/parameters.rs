//! Every kind of parameter arrives whole, whatever its size and alignment.

use choir_rt::Vector;
use choir_rt::prelude::*;
use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
struct Nothing;

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
#[repr(align(64))]
struct Aligned(u16);

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
enum Choice<T> {
    Neither,
    Narrow(u8),
    Wide { value: T, flag: bool },
}

type Scalars = (bool, i8, i16, char, f16, bf16, f32, f64, u128, isize);
type Compounds = ([u8; 3], (u8, u64, u16), Option<bool>, Choice<f64>, Aligned, Vector<f32, 4>, Choice<u8>);

#[kernel]
#[allow(clippy::too_many_arguments)]
fn echo_values(
    a: bool,
    _: (),
    b: i8,
    c: i16,
    odd: [u8; 3],
    d: char,
    (e, f): (f16, bf16),
    _nothing: Nothing,
    padded: (u8, u64, u16),
    g: f32,
    niche: Option<bool>,
    h: f64,
    choice: Choice<f64>,
    _empty: [u64; 0],
    i: u128,
    aligned: Aligned,
    mut j: isize,
    vector: Vector<f32, 4>,
    referred: &Choice<u8>,
    echo: Out<Option<(Scalars, Compounds)>>,
) {
    j -= 1;
    for (_, echo) in echo {
        *echo = Some(((a, b, c, d, e, f, g, h, i, j), (odd, padded, niche, choice, aligned, vector, *referred)));
    }
}

#[test]
fn values_of_every_size_and_alignment() {
    let dev = crate::device();
    let (a, b, c, d, e, f) = (true, -3, -300, 'ß', f16::from_f32(1.5), bf16::from_f32(-2.0));
    let (g, h, i, j) = (0.1, -1e300, u128::MAX / 7, -5);
    let (odd, padded, aligned, vector) = ([1, 2, 3], (4, u64::MAX - 5, 6), Aligned(7), Vector::new([1., 2., 3., 4.]));
    let choices = [Choice::Wide { value: 9, flag: true }, Choice::Neither, Choice::Narrow(8)];
    let referred = dev.upload(&choices).unwrap();
    let cases = [(None, Choice::Neither), (Some(false), Choice::Wide { value: 2.5, flag: false })];
    for (at, (niche, choice)) in cases.into_iter().enumerate() {
        let (mut echo, one) = (dev.filled(70, None).unwrap(), referred.slice(2 * at..=2 * at).unwrap());
        let launched = include_kernel!(echo_values).launch(
            &dev,
            a,
            (),
            b,
            c,
            odd,
            d,
            (e, f),
            Nothing,
            padded,
            g,
            niche,
            h,
            choice,
            [],
            i,
            aligned,
            j,
            vector,
            one,
            &mut echo,
        );
        launched.unwrap();
        let expected =
            ((a, b, c, d, e, f, g, h, i, j - 1), (odd, padded, niche, choice, aligned, vector, choices[2 * at]));
        assert_eq!(echo.to_vec().unwrap(), [Some(expected); 70]);
    }
}

/// Each thread may change its own copy of `scratch`.
#[kernel]
fn look_up(table: [u32; 990], mut scratch: [u8; 16], nothing: &[Nothing], found: Out<u32>, none: Out<()>) {
    let mut own = 0;
    for (i, found) in found {
        scratch[i % 16] += 1;
        own += 1;
        let total: u32 = scratch.iter().map(|&count| u32::from(count)).sum();
        *found = table[i * 7 % 990] + total - own + nothing.len() as u32 + none.len() as u32;
    }
}

#[test]
fn a_large_value_a_changed_one_and_elements_of_no_size() {
    let dev = crate::device();
    let table = core::array::from_fn(|at| at as u32 * 1000);
    let (nothing, mut none) = (dev.filled(300, Nothing).unwrap(), dev.filled(50, ()).unwrap());
    let mut found = dev.zeros(1500).unwrap();
    include_kernel!(look_up).launch(&dev, table, [1; 16], &nothing, &mut found, &mut none).unwrap();
    assert_eq!(found.to_vec().unwrap(), (0..1500).map(|i| table[i * 7 % 990] + 16 + 350).collect::<Vec<_>>());
}

/// Three allocations must not overlap, and `wide` must be aligned although it follows an odd number of bytes.
#[kernel]
fn histogram(values: &[u8], bytes: Shared<u8>, wide: Shared<u64>, counts: Scatter<u64>) {
    let (t, threads, fixed) = (gpu::thread_idx().x, gpu::block_dim().x, shared!([u16; 5]));
    (t..wide.len()).step_by(threads).for_each(|bin| wide.store(bin, 0));
    (t..bytes.len()).step_by(threads).for_each(|at| bytes.store(at, 1));
    (t..fixed.len()).step_by(threads).for_each(|at| fixed.store(at, 1));
    gpu::barrier();
    if let Some(&value) = values.get(gpu::global_idx().x) {
        let one = u64::from(bytes.load(t % bytes.len())) * u64::from(fixed.load(t % 5));
        wide.fetch_add(usize::from(value) % wide.len(), one);
    }
    gpu::barrier();
    (t..wide.len()).step_by(threads).for_each(|bin| _ = counts.fetch_add(bin, wide.load(bin)));
}

#[test]
fn two_shared_parameters_and_a_scatter() {
    let dev = crate::device();
    let values: Vec<u8> = (0..1000u32).map(|i| (i * i / 7) as u8).collect();
    let mut counts = dev.zeros(41).unwrap();
    include_kernel!(histogram)
        .grid(28)
        .block(37)
        .launch(&dev, &dev.upload(&values).unwrap(), 19, 41, &mut counts)
        .unwrap();
    let expected = (0..41).map(|bin| values.iter().filter(|&&value| value % 41 == bin).count() as u64);
    assert_eq!(counts.to_vec().unwrap(), expected.collect::<Vec<_>>());
}
