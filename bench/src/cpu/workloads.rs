//! The cases of the workloads' kernels.

use super::case::{Case, Maker, Results, doubles, floats, sizes, words};
use super::plain_rust as peer;
use crate::harness::random;
use bytemuck::{cast_slice, cast_slice_mut};
use choir_rt::Result;
use choir_rt::prelude::*;
use choir_workloads as ours;
use choir_workloads::bitonic::KEYS;
use choir_workloads::convolution::{TAPS, TILE};
use choir_workloads::neighbours::Atom;
use half::bf16;
use std::rc::Rc;

const PICTURE: usize = 48;
const LEN: usize = 1 << 18;
const DOT_BLOCKS: usize = 32;
const SIDE: usize = 500;
const CUBE: usize = 100;
const POINTS: usize = 8000;
const DIMS: usize = 34;
const CENTRES: usize = 16;
const LATTICE: usize = 300;
const ROWS: usize = 1000;
const COLUMNS: usize = 1000;
const SOFTMAX_ROWS: usize = 200;
const ATOMS: usize = 8000;
const MOST_NEIGHBOURS: usize = 48;
const TRANSFORMS: usize = 128;
const POINTS_OF_TRANSFORM: usize = 512;
const SORTS: usize = 32;
const OPTIONS: usize = 100_000;
const GREY_PICTURE: usize = 1000;
const TOKENS: usize = 128;
const FEATURES: usize = 4096;
const TABLE: usize = 100_000;
const SEARCHES: usize = 40_000;

pub const CASES: &[(&str, Maker)] = &[
    ("bvh", bvh),
    ("cg_spmv", cg_spmv),
    ("cg_dot", cg_dot),
    ("cg_advance", cg_advance),
    ("fft", fft),
    ("kmeans", kmeans),
    ("kmeans_soa", kmeans_soa),
    ("stencil3d", stencil3d),
    ("stencil3d_idx", stencil3d_idx),
    ("lattice_boltzmann", lattice_boltzmann),
    ("bitonic", bitonic),
    ("convolution", convolution),
    ("gemv", gemv),
    ("softmax", softmax),
    ("neighbours", neighbours),
    ("black_scholes", black_scholes),
    ("sobel", sobel),
    ("pathfinder", pathfinder),
    ("wave", wave),
    ("rms_norm", rms_norm),
    ("binary_search", binary_search),
];

fn bvh(dev: &Device) -> Result<Case> {
    let (nodes, spheres) = ours::bvh::scene(&random(3 * 2000, 1).into_iter().map(f32::abs).collect::<Vec<_>>());
    let node = |it: &ours::bvh::Node| {
        [words(&it.low.to_array()), vec![it.first], words(&it.high.to_array()), vec![it.count]].concat()
    };
    let sphere = |it: &ours::bvh::Sphere| words(&it.centre.extend(it.radius).to_array());
    let on_device = (dev.upload(&nodes)?, dev.upload(&spheres)?);
    Ok(Case {
        values: sizes(&[PICTURE]),
        inputs: vec![nodes.iter().flat_map(node).collect(), spheres.iter().flat_map(sphere).collect()],
        output: vec![0; PICTURE * PICTURE],
        threads: [PICTURE, PICTURE, 1],
        block: None,
        results: Results::Chaotic,
        ours: Box::new(move |dev, _, out| {
            include_kernel!(ours::bvh::bvh).launch(
                dev,
                &on_device.0,
                &on_device.1,
                out.cast_mut()?.shaped_mut(PICTURE, PICTURE)?,
            )
        }),
        rayon: Rc::new(move |_, out| peer::bvh(PICTURE, &nodes, &spheres, cast_slice_mut(out))),
    })
}

fn cg_spmv(_: &Device) -> Result<Case> {
    const N: usize = SIDE * SIDE / 2;
    let row = |i: usize| [i.wrapping_sub(SIDE), i.wrapping_sub(1), i, i + 1, i + SIDE].into_iter().filter(|&j| j < N);
    let mut starts = vec![0];
    (0..N).for_each(|i| starts.push(starts[i] + row(i).count() as u32));
    let columns: Vec<u32> = (0..N).flat_map(row).map(|j| j as u32).collect();
    let values = doubles(columns.len(), 1);
    Ok(Case {
        values: sizes(&[N]),
        inputs: vec![starts, columns, values, doubles(N, 2)],
        output: vec![0; 2 * N],
        threads: [N, 1, 1],
        block: None,
        results: Results::Doubles,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::cg::spmv).launch(dev, &it[0], &it[1], it[2].cast()?, it[3].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(|it, out| {
            peer::cg_spmv(&it[0], &it[1], cast_slice(&it[2]), cast_slice(&it[3]), cast_slice_mut(out))
        }),
    })
}

fn cg_dot(_: &Device) -> Result<Case> {
    Ok(Case {
        values: sizes(&[LEN]),
        inputs: vec![doubles(LEN, 1), doubles(LEN, 2)],
        output: vec![0; 2],
        threads: [DOT_BLOCKS * 256, 1, 1],
        block: Some([256, 1, 1]),
        results: Results::Doubles,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::cg::dot).grid(DOT_BLOCKS).launch(dev, it[0].cast()?, it[1].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(|it, out| peer::cg_dot(cast_slice(&it[0]), cast_slice(&it[1]), cast_slice_mut(out))),
    })
}

fn cg_advance(_: &Device) -> Result<Case> {
    // The output is `x`, and then `r`.
    Ok(Case {
        values: sizes(&[LEN]),
        inputs: vec![words(&[3.0f64]), words(&[7.0f64]), doubles(LEN, 1), doubles(LEN, 2)],
        output: doubles(2 * LEN, 3),
        threads: [LEN, 1, 1],
        block: None,
        results: Results::Doubles,
        ours: Box::new(|dev, it, out| {
            let (x, r) = out.cast_mut()?.split_at_mut(LEN)?;
            include_kernel!(ours::cg::advance).launch(
                dev,
                it[0].cast()?,
                it[1].cast()?,
                it[2].cast()?,
                it[3].cast()?,
                x,
                r,
            )
        }),
        rayon: Rc::new(|it, out| {
            peer::cg_advance(3.0 / 7.0, cast_slice(&it[2]), cast_slice(&it[3]), cast_slice_mut(out))
        }),
    })
}

fn fft(_: &Device) -> Result<Case> {
    const N: usize = POINTS_OF_TRANSFORM;
    let twiddle = |k: usize| {
        let (sine, cosine) = (-std::f32::consts::TAU * k as f32 / N as f32).sin_cos();
        [cosine, sine]
    };
    Ok(Case {
        values: vec![],
        inputs: vec![words(&(0..N / 2).map(twiddle).collect::<Vec<_>>()), floats(2 * N * TRANSFORMS, 1)],
        output: vec![0; 2 * N * TRANSFORMS],
        threads: [N / 2 * TRANSFORMS, 1, 1],
        block: Some([N / 2, 1, 1]),
        results: Results::Floats,
        ours: Box::new(|dev, it, out| {
            out.copy_from_view(&it[1])?;
            include_kernel!(ours::fft::fft).grid(TRANSFORMS).launch(dev, it[0].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(|it, out| peer::fft(cast_slice(&it[0]), cast_slice(&it[1]), cast_slice_mut(out))),
    })
}

fn kmeans(_: &Device) -> Result<Case> {
    Ok(Case {
        values: sizes(&[POINTS, DIMS, CENTRES]),
        inputs: vec![floats(POINTS * DIMS, 1), floats(CENTRES * DIMS, 2)],
        output: vec![0; POINTS],
        threads: [POINTS, 1, 1],
        block: None,
        results: Results::Chaotic,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::kmeans::kmeans).launch(dev, DIMS, it[0].cast()?, it[1].cast()?, out)
        }),
        rayon: Rc::new(|it, out| peer::kmeans(DIMS, cast_slice(&it[0]), cast_slice(&it[1]), out)),
    })
}

fn kmeans_soa(_: &Device) -> Result<Case> {
    Ok(Case {
        values: sizes(&[POINTS, DIMS, CENTRES]),
        inputs: vec![floats(POINTS * DIMS, 1), floats(CENTRES * DIMS, 2)],
        output: vec![0; POINTS],
        threads: [POINTS, 1, 1],
        block: None,
        results: Results::Chaotic,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::kmeans::kmeans_soa).launch(dev, DIMS, CENTRES, it[0].cast()?, it[1].cast()?, out)
        }),
        rayon: Rc::new(|it, out| peer::kmeans_soa(DIMS, cast_slice(&it[0]), cast_slice(&it[1]), out)),
    })
}

fn stencil3d(_: &Device) -> Result<Case> {
    Ok(Case {
        values: vec![CUBE as u32, CUBE as u32, CUBE as u32, 0.4f32.to_bits(), 0.1f32.to_bits()],
        inputs: vec![floats(CUBE.pow(3), 1)],
        output: vec![0; CUBE.pow(3)],
        threads: [CUBE, CUBE * CUBE, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::stencil3d::stencil3d).launch(
                dev,
                CUBE,
                CUBE,
                0.4,
                0.1,
                it[0].cast()?,
                out.cast_mut()?.shaped_mut(CUBE * CUBE, CUBE)?,
            )
        }),
        rayon: Rc::new(|it, out| peer::stencil3d(CUBE, [0.4, 0.1], cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn stencil3d_idx(_: &Device) -> Result<Case> {
    const GRID: (usize, usize, usize) = (CUBE.div_ceil(32), CUBE.div_ceil(4), CUBE.div_ceil(2));
    Ok(Case {
        values: vec![CUBE as u32, CUBE as u32, CUBE as u32, 0.4f32.to_bits(), 0.1f32.to_bits()],
        inputs: vec![floats(CUBE.pow(3), 1)],
        output: vec![0; CUBE.pow(3)],
        threads: [CUBE, CUBE, CUBE],
        block: None,
        results: Results::Floats,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::stencil3d::stencil3d_idx).grid(GRID).launch(
                dev,
                CUBE,
                CUBE,
                CUBE,
                0.4,
                0.1,
                it[0].cast()?,
                out.cast_mut()?,
            )
        }),
        rayon: Rc::new(|it, out| peer::stencil3d(CUBE, [0.4, 0.1], cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn lattice_boltzmann(_: &Device) -> Result<Case> {
    const GRID: (usize, usize) = (LATTICE.div_ceil(32), LATTICE.div_ceil(8));
    let shares: Vec<f32> = random(9 * LATTICE * LATTICE, 1).into_iter().map(|it| 0.11 + 0.01 * it).collect();
    Ok(Case {
        values: vec![LATTICE as u32, LATTICE as u32, 1.2f32.to_bits()],
        inputs: vec![words(&shares)],
        output: vec![0; shares.len()],
        threads: [LATTICE, LATTICE, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::lattice_boltzmann::lattice_boltzmann).grid(GRID).launch(
                dev,
                LATTICE,
                LATTICE,
                1.2,
                it[0].cast()?,
                out.cast_mut()?,
            )
        }),
        rayon: Rc::new(|it, out| peer::lattice_boltzmann(LATTICE, 1.2, cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn bitonic(_: &Device) -> Result<Case> {
    Ok(Case {
        values: vec![],
        inputs: vec![floats(SORTS * KEYS, 1)],
        output: vec![0; SORTS * KEYS],
        threads: [SORTS * KEYS, 1, 1],
        block: Some([KEYS, 1, 1]),
        results: Results::Integers,
        ours: Box::new(|dev, it, out| {
            out.copy_from_view(&it[0])?;
            include_kernel!(ours::bitonic::bitonic).grid(SORTS).launch(dev, out)
        }),
        rayon: Rc::new(|it, out| peer::sort_blocks(&it[0], out)),
    })
}

fn convolution(_: &Device) -> Result<Case> {
    const TILES: usize = SIDE.div_ceil(TILE);
    Ok(Case {
        values: sizes(&[SIDE, SIDE]),
        inputs: vec![floats(TAPS * TAPS, 1), floats(SIDE * SIDE, 2)],
        output: vec![0; SIDE * SIDE],
        threads: [TILES * TILE, TILES * TILE, 1],
        block: Some([TILE, TILE, 1]),
        results: Results::Floats,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::convolution::convolution).grid((TILES, TILES)).launch(
                dev,
                SIDE,
                SIDE,
                it[0].cast()?,
                it[1].cast()?,
                out.cast_mut()?,
            )
        }),
        rayon: Rc::new(|it, out| peer::convolution(SIDE, cast_slice(&it[0]), cast_slice(&it[1]), cast_slice_mut(out))),
    })
}

fn gemv(_: &Device) -> Result<Case> {
    let matrix: Vec<bf16> = random(ROWS * COLUMNS, 1).into_iter().map(bf16::from_f32).collect();
    Ok(Case {
        values: sizes(&[ROWS, COLUMNS]),
        inputs: vec![words(&matrix), floats(COLUMNS, 2)],
        output: vec![0; ROWS],
        threads: [ROWS, 1, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::gemv::gemv).launch(dev, it[0].cast()?, it[1].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(|it, out| peer::gemv(cast_slice(&it[0]), cast_slice(&it[1]), cast_slice_mut(out))),
    })
}

fn softmax(_: &Device) -> Result<Case> {
    Ok(Case {
        values: sizes(&[SOFTMAX_ROWS, COLUMNS]),
        inputs: vec![floats(SOFTMAX_ROWS * COLUMNS, 1)],
        output: vec![0; SOFTMAX_ROWS * COLUMNS],
        threads: [SOFTMAX_ROWS * 32, 1, 1],
        block: Some([32, 1, 1]),
        results: Results::Floats,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::softmax::softmax).grid(SOFTMAX_ROWS / 4).launch(
                dev,
                SOFTMAX_ROWS,
                COLUMNS,
                it[0].cast()?,
                out.cast_mut()?,
            )
        }),
        rayon: Rc::new(|it, out| peer::softmax(COLUMNS, cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn neighbours(dev: &Device) -> Result<Case> {
    const DEPTHS: [f32; 3] = [1.0, 0.5, 2.0];
    let mut rng = fastrand::Rng::with_seed(1);
    // No two atoms are so near that one force would swamp the others.
    let mut atom = |i: usize| {
        let [x, y, z] = [i % 20, i / 20 % 20, i / 400].map(|cell| 1.2 * cell as f32 + 0.2 * rng.f32());
        Atom { x, y, z, kind: rng.u32(..3) }
    };
    let atoms: Vec<Atom> = (0..ATOMS).map(&mut atom).collect();
    let counts = (0..ATOMS).map(|_| rng.u32(32..=MOST_NEIGHBOURS as u32)).collect();
    let lists = (0..ATOMS * MOST_NEIGHBOURS).map(|at| ((at + rng.usize(1..1000)) % ATOMS) as u32).collect();
    let bits = atoms.iter().flat_map(|it| [it.x.to_bits(), it.y.to_bits(), it.z.to_bits(), it.kind]).collect();
    let on_device = dev.upload(&atoms)?;
    Ok(Case {
        values: sizes(&[ATOMS]),
        inputs: vec![bits, counts, lists, words(&DEPTHS)],
        output: vec![0; 3 * ATOMS],
        threads: [ATOMS, 1, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::neighbours::neighbours).launch(
                dev,
                &on_device,
                &it[1],
                &it[2],
                it[3].cast()?,
                out.cast_mut()?,
            )
        }),
        rayon: Rc::new(move |it, out| {
            peer::neighbours(&atoms, &it[1], &it[2], cast_slice(&it[3]), cast_slice_mut(out))
        }),
    })
}

fn black_scholes(_: &Device) -> Result<Case> {
    const RATE: f32 = 0.02;
    const VOLATILITY: f32 = 0.3;
    let between = |low: f32, high: f32, seed| {
        words(&random(OPTIONS, seed).into_iter().map(|it| low + (high - low) * it.abs()).collect::<Vec<_>>())
    };
    // The output is the calls, and then the puts.
    Ok(Case {
        values: vec![OPTIONS as u32, RATE.to_bits(), VOLATILITY.to_bits()],
        inputs: vec![between(5.0, 30.0, 1), between(1.0, 50.0, 2), between(0.25, 10.0, 3)],
        output: vec![0; 2 * OPTIONS],
        threads: [OPTIONS, 1, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(|dev, it, out| {
            let (spots, strikes, years) = (it[0].cast()?, it[1].cast()?, it[2].cast()?);
            let (calls, puts) = out.cast_mut()?.split_at_mut(OPTIONS)?;
            include_kernel!(ours::black_scholes::black_scholes)
                .launch(dev, RATE, VOLATILITY, spots, strikes, years, calls, puts)
        }),
        rayon: Rc::new(|it, out| {
            let (spots, strikes, years) = (cast_slice(&it[0]), cast_slice(&it[1]), cast_slice(&it[2]));
            peer::black_scholes(RATE, VOLATILITY, spots, strikes, years, cast_slice_mut(out))
        }),
    })
}

fn sobel(_: &Device) -> Result<Case> {
    const N: usize = GREY_PICTURE;
    const TILES: usize = N.div_ceil(16);
    let picture: Vec<u8> = random(N * N, 1).into_iter().map(|it| (128.0 + 50.0 * it) as u8).collect();
    Ok(Case {
        values: sizes(&[N, N]),
        inputs: vec![words(&picture)],
        output: vec![0; N * N / 4],
        threads: [N, N, 1],
        block: None,
        results: Results::Integers,
        ours: Box::new(|dev, it, out| {
            let kernel = include_kernel!(ours::sobel::sobel).grid((TILES, TILES));
            kernel.launch(dev, N as i32, N as i32, it[0].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(|it, out| peer::sobel(N, cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn pathfinder(_: &Device) -> Result<Case> {
    const ROW: usize = 1;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut costs = |len: usize| (0..len).map(|_| rng.u32(..100)).collect();
    Ok(Case {
        values: sizes(&[LEN, ROW]),
        inputs: vec![costs((ROW + 1) * LEN), costs(LEN)],
        output: vec![0; LEN],
        threads: [LEN, 1, 1],
        block: None,
        results: Results::Integers,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::pathfinder::pathfinder).launch(
                dev,
                ROW,
                it[0].cast()?,
                it[1].cast()?,
                out.cast_mut()?,
            )
        }),
        rayon: Rc::new(|it, out| {
            peer::pathfinder(cast_slice(&it[0][ROW * LEN..]), cast_slice(&it[1]), cast_slice_mut(out))
        }),
    })
}

fn wave(_: &Device) -> Result<Case> {
    const GRID: (usize, usize) = (SIDE.div_ceil(32), SIDE.div_ceil(8));
    const SCALE: f32 = 0.25;
    Ok(Case {
        values: vec![SIDE as u32, SIDE as u32, SCALE.to_bits()],
        inputs: (1..=3).map(|seed| floats(SIDE * SIDE, seed)).collect(),
        output: vec![0; SIDE * SIDE],
        threads: [SIDE, SIDE, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(|dev, it, out| {
            let (speed, before, now) = (it[0].cast()?, it[1].cast()?, it[2].cast()?);
            let kernel = include_kernel!(ours::wave::wave).grid(GRID);
            kernel.launch(dev, SIDE as u32, SIDE as u32, SCALE, speed, before, now, out.cast_mut()?)
        }),
        rayon: Rc::new(|it, out| {
            peer::wave(SIDE, SCALE, cast_slice(&it[0]), cast_slice(&it[1]), cast_slice(&it[2]), cast_slice_mut(out))
        }),
    })
}

fn rms_norm(_: &Device) -> Result<Case> {
    Ok(Case {
        values: sizes(&[FEATURES]),
        inputs: vec![floats(TOKENS * FEATURES, 1), floats(FEATURES, 2)],
        output: vec![0; TOKENS * FEATURES],
        // ISPC's peer takes the rows along y.
        threads: [256, TOKENS, 1],
        block: Some([256, 1, 1]),
        results: Results::Floats,
        ours: Box::new(|dev, it, out| {
            let rows = out.cast_mut()?.shaped_mut(TOKENS, FEATURES)?;
            include_kernel!(ours::rms_norm::rms_norm).launch(dev, it[0].cast()?, it[1].cast()?, rows)
        }),
        rayon: Rc::new(|it, out| peer::rms_norm(cast_slice(&it[0]), cast_slice(&it[1]), cast_slice_mut(out))),
    })
}

fn binary_search(_: &Device) -> Result<Case> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut numbers = |len: usize| (0..len).map(|_| rng.u32(..)).collect::<Vec<_>>();
    let mut table = numbers(TABLE);
    table.sort_unstable();
    Ok(Case {
        values: sizes(&[TABLE]),
        inputs: vec![table, numbers(SEARCHES)],
        output: vec![0; SEARCHES],
        threads: [SEARCHES, 1, 1],
        block: None,
        results: Results::Integers,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::binary_search::binary_search).launch(dev, &it[0], &it[1], out)
        }),
        rayon: Rc::new(|it, out| peer::binary_search(&it[0], &it[1], out)),
    })
}
