//! The cases of the workloads' kernels.

use super::case::{Case, Maker, Results, Size, doubles, floats, sizes, words};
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

const PICTURE: Size = Size { cpu: 48, gpu: 1024 };
const LEN: Size = Size { cpu: 1 << 18, gpu: 1 << 24 };
const DOT_BLOCKS: Size = Size { cpu: 32, gpu: 1024 };
const SIDE: Size = Size { cpu: 500, gpu: 4000 };
const CUBE: Size = Size { cpu: 100, gpu: 300 };
const POINTS: Size = Size { cpu: 8000, gpu: 500_000 };
const DIMS: usize = 34;
const CENTRES: usize = 16;
const LATTICE: Size = Size { cpu: 300, gpu: 2000 };
const ROWS: Size = Size { cpu: 1000, gpu: 100_000 };
const COLUMNS: usize = 1000;
const SOFTMAX_ROWS: Size = Size { cpu: 200, gpu: 40_000 };
const ATOMS: Size = Size { cpu: 8000, gpu: 500_000 };
const MOST_NEIGHBOURS: usize = 48;
const TRANSFORMS: Size = Size { cpu: 128, gpu: 1 << 15 };
const POINTS_OF_TRANSFORM: usize = 512;
const SORTS: Size = Size { cpu: 32, gpu: 1 << 14 };
const OPTIONS: Size = Size { cpu: 100_000, gpu: 8_000_000 };
const GREY_PICTURE: Size = Size { cpu: 1000, gpu: 8000 };
const TOKENS: Size = Size { cpu: 128, gpu: 8192 };
const FEATURES: usize = 4096;
const TABLE: Size = Size { cpu: 100_000, gpu: 1_000_000 };
const SEARCHES: Size = Size { cpu: 40_000, gpu: 8_000_000 };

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
    let side = PICTURE.on(dev);
    let (nodes, spheres) = ours::bvh::scene(&random(3 * 2000, 1).into_iter().map(f32::abs).collect::<Vec<_>>());
    let node = |it: &ours::bvh::Node| {
        [words(&it.low.to_array()), vec![it.first], words(&it.high.to_array()), vec![it.count]].concat()
    };
    let sphere = |it: &ours::bvh::Sphere| words(&it.centre.extend(it.radius).to_array());
    let on_device = (dev.upload(&nodes)?, dev.upload(&spheres)?);
    Ok(Case {
        values: sizes(&[side]),
        inputs: vec![nodes.iter().flat_map(node).collect(), spheres.iter().flat_map(sphere).collect()],
        output: vec![0; side * side],
        threads: [side, side, 1],
        block: None,
        results: Results::Chaotic,
        ours: Box::new(move |dev, _, out| {
            include_kernel!(ours::bvh::bvh).launch(
                dev,
                &on_device.0,
                &on_device.1,
                out.cast_mut()?.shaped_mut(side, side)?,
            )
        }),
        rayon: Rc::new(move |_, out| peer::bvh(side, &nodes, &spheres, cast_slice_mut(out))),
    })
}

fn cg_spmv(dev: &Device) -> Result<Case> {
    let side = SIDE.on(dev);
    let n = side * side / 2;
    let row =
        |i: usize| [i.wrapping_sub(side), i.wrapping_sub(1), i, i + 1, i + side].into_iter().filter(move |&j| j < n);
    let mut starts = vec![0];
    (0..n).for_each(|i| starts.push(starts[i] + row(i).count() as u32));
    let columns: Vec<u32> = (0..n).flat_map(row).map(|j| j as u32).collect();
    let values = doubles(columns.len(), 1);
    Ok(Case {
        values: sizes(&[n]),
        inputs: vec![starts, columns, values, doubles(n, 2)],
        output: vec![0; 2 * n],
        threads: [n, 1, 1],
        block: None,
        results: Results::Doubles,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::cg::spmv).launch(dev, &it[0], &it[1], it[2].cast()?, it[3].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(move |it, out| {
            peer::cg_spmv(&it[0], &it[1], cast_slice(&it[2]), cast_slice(&it[3]), cast_slice_mut(out))
        }),
    })
}

fn cg_dot(dev: &Device) -> Result<Case> {
    let len = LEN.on(dev);
    let dot_blocks = DOT_BLOCKS.on(dev);
    Ok(Case {
        values: sizes(&[len]),
        inputs: vec![doubles(len, 1), doubles(len, 2)],
        output: vec![0; 2],
        threads: [dot_blocks * 256, 1, 1],
        block: Some([256, 1, 1]),
        results: Results::Doubles,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::cg::dot).grid(dot_blocks).launch(dev, it[0].cast()?, it[1].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(move |it, out| peer::cg_dot(cast_slice(&it[0]), cast_slice(&it[1]), cast_slice_mut(out))),
    })
}

fn cg_advance(dev: &Device) -> Result<Case> {
    let len = LEN.on(dev);
    // The output is `x`, and then `r`.
    Ok(Case {
        values: sizes(&[len]),
        inputs: vec![words(&[3.0f64]), words(&[7.0f64]), doubles(len, 1), doubles(len, 2)],
        output: doubles(2 * len, 3),
        threads: [len, 1, 1],
        block: None,
        results: Results::Doubles,
        ours: Box::new(move |dev, it, out| {
            let (x, r) = out.cast_mut()?.split_at_mut(len)?;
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
        rayon: Rc::new(move |it, out| {
            peer::cg_advance(3.0 / 7.0, cast_slice(&it[2]), cast_slice(&it[3]), cast_slice_mut(out))
        }),
    })
}

fn fft(dev: &Device) -> Result<Case> {
    let transforms = TRANSFORMS.on(dev);
    const N: usize = POINTS_OF_TRANSFORM;
    let twiddle = |k: usize| {
        let (sine, cosine) = (-std::f32::consts::TAU * k as f32 / N as f32).sin_cos();
        [cosine, sine]
    };
    Ok(Case {
        values: vec![],
        inputs: vec![words(&(0..N / 2).map(twiddle).collect::<Vec<_>>()), floats(2 * N * transforms, 1)],
        output: vec![0; 2 * N * transforms],
        threads: [N / 2 * transforms, 1, 1],
        block: Some([N / 2, 1, 1]),
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            out.copy_from_view(&it[1])?;
            include_kernel!(ours::fft::fft).grid(transforms).launch(dev, it[0].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(move |it, out| peer::fft(cast_slice(&it[0]), cast_slice(&it[1]), cast_slice_mut(out))),
    })
}

fn kmeans(dev: &Device) -> Result<Case> {
    let points = POINTS.on(dev);
    Ok(Case {
        values: sizes(&[points, DIMS, CENTRES]),
        inputs: vec![floats(points * DIMS, 1), floats(CENTRES * DIMS, 2)],
        output: vec![0; points],
        threads: [points, 1, 1],
        block: None,
        results: Results::Chaotic,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::kmeans::kmeans).launch(dev, DIMS, it[0].cast()?, it[1].cast()?, out)
        }),
        rayon: Rc::new(move |it, out| peer::kmeans(DIMS, cast_slice(&it[0]), cast_slice(&it[1]), out)),
    })
}

fn kmeans_soa(dev: &Device) -> Result<Case> {
    let points = POINTS.on(dev);
    Ok(Case {
        values: sizes(&[points, DIMS, CENTRES]),
        inputs: vec![floats(points * DIMS, 1), floats(CENTRES * DIMS, 2)],
        output: vec![0; points],
        threads: [points, 1, 1],
        block: None,
        results: Results::Chaotic,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::kmeans::kmeans_soa).launch(dev, DIMS, CENTRES, it[0].cast()?, it[1].cast()?, out)
        }),
        rayon: Rc::new(move |it, out| peer::kmeans_soa(DIMS, cast_slice(&it[0]), cast_slice(&it[1]), out)),
    })
}

fn stencil3d(dev: &Device) -> Result<Case> {
    let cube = CUBE.on(dev);
    Ok(Case {
        values: vec![cube as u32, cube as u32, cube as u32, 0.4f32.to_bits(), 0.1f32.to_bits()],
        inputs: vec![floats(cube.pow(3), 1)],
        output: vec![0; cube.pow(3)],
        threads: [cube, cube * cube, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::stencil3d::stencil3d).launch(
                dev,
                cube,
                cube,
                0.4,
                0.1,
                it[0].cast()?,
                out.cast_mut()?.shaped_mut(cube * cube, cube)?,
            )
        }),
        rayon: Rc::new(move |it, out| peer::stencil3d(cube, [0.4, 0.1], cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn stencil3d_idx(dev: &Device) -> Result<Case> {
    let cube = CUBE.on(dev);
    let grid = (cube.div_ceil(32), cube.div_ceil(4), cube.div_ceil(2));
    Ok(Case {
        values: vec![cube as u32, cube as u32, cube as u32, 0.4f32.to_bits(), 0.1f32.to_bits()],
        inputs: vec![floats(cube.pow(3), 1)],
        output: vec![0; cube.pow(3)],
        threads: [cube, cube, cube],
        block: None,
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::stencil3d::stencil3d_idx).grid(grid).launch(
                dev,
                cube,
                cube,
                cube,
                0.4,
                0.1,
                it[0].cast()?,
                out.cast_mut()?,
            )
        }),
        rayon: Rc::new(move |it, out| peer::stencil3d(cube, [0.4, 0.1], cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn lattice_boltzmann(dev: &Device) -> Result<Case> {
    let lattice = LATTICE.on(dev);
    let grid = (lattice.div_ceil(32), lattice.div_ceil(8));
    let shares: Vec<f32> = random(9 * lattice * lattice, 1).into_iter().map(|it| 0.11 + 0.01 * it).collect();
    Ok(Case {
        values: vec![lattice as u32, lattice as u32, 1.2f32.to_bits()],
        inputs: vec![words(&shares)],
        output: vec![0; shares.len()],
        threads: [lattice, lattice, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::lattice_boltzmann::lattice_boltzmann).grid(grid).launch(
                dev,
                lattice,
                lattice,
                1.2,
                it[0].cast()?,
                out.cast_mut()?,
            )
        }),
        rayon: Rc::new(move |it, out| peer::lattice_boltzmann(lattice, 1.2, cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn bitonic(dev: &Device) -> Result<Case> {
    let sorts = SORTS.on(dev);
    Ok(Case {
        values: vec![],
        inputs: vec![floats(sorts * KEYS, 1)],
        output: vec![0; sorts * KEYS],
        threads: [sorts * KEYS, 1, 1],
        block: Some([KEYS, 1, 1]),
        results: Results::Integers,
        ours: Box::new(move |dev, it, out| {
            out.copy_from_view(&it[0])?;
            include_kernel!(ours::bitonic::bitonic).grid(sorts).launch(dev, out)
        }),
        rayon: Rc::new(move |it, out| peer::sort_blocks(&it[0], out)),
    })
}

fn convolution(dev: &Device) -> Result<Case> {
    let side = SIDE.on(dev);
    let tiles = side.div_ceil(TILE);
    Ok(Case {
        values: sizes(&[side, side]),
        inputs: vec![floats(TAPS * TAPS, 1), floats(side * side, 2)],
        output: vec![0; side * side],
        threads: [tiles * TILE, tiles * TILE, 1],
        block: Some([TILE, TILE, 1]),
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::convolution::convolution).grid((tiles, tiles)).launch(
                dev,
                side,
                side,
                it[0].cast()?,
                it[1].cast()?,
                out.cast_mut()?,
            )
        }),
        rayon: Rc::new(move |it, out| {
            peer::convolution(side, cast_slice(&it[0]), cast_slice(&it[1]), cast_slice_mut(out))
        }),
    })
}

fn gemv(dev: &Device) -> Result<Case> {
    let rows = ROWS.on(dev);
    let matrix: Vec<bf16> = random(rows * COLUMNS, 1).into_iter().map(bf16::from_f32).collect();
    Ok(Case {
        values: sizes(&[rows, COLUMNS]),
        inputs: vec![words(&matrix), floats(COLUMNS, 2)],
        output: vec![0; rows],
        threads: [rows, 1, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::gemv::gemv).launch(dev, it[0].cast()?, it[1].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(move |it, out| peer::gemv(cast_slice(&it[0]), cast_slice(&it[1]), cast_slice_mut(out))),
    })
}

fn softmax(dev: &Device) -> Result<Case> {
    let softmax_rows = SOFTMAX_ROWS.on(dev);
    Ok(Case {
        values: sizes(&[softmax_rows, COLUMNS]),
        inputs: vec![floats(softmax_rows * COLUMNS, 1)],
        output: vec![0; softmax_rows * COLUMNS],
        threads: [softmax_rows * 32, 1, 1],
        block: Some([32, 1, 1]),
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::softmax::softmax).grid(softmax_rows / 4).launch(
                dev,
                softmax_rows,
                COLUMNS,
                it[0].cast()?,
                out.cast_mut()?,
            )
        }),
        rayon: Rc::new(move |it, out| peer::softmax(COLUMNS, cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn neighbours(dev: &Device) -> Result<Case> {
    let len = ATOMS.on(dev);
    const DEPTHS: [f32; 3] = [1.0, 0.5, 2.0];
    let mut rng = fastrand::Rng::with_seed(1);
    // No two atoms are so near that one force would swamp the others.
    let mut atom = |i: usize| {
        let [x, y, z] = [i % 20, i / 20 % 20, i / 400].map(|cell| 1.2 * cell as f32 + 0.2 * rng.f32());
        Atom { x, y, z, kind: rng.u32(..3) }
    };
    let atoms: Vec<Atom> = (0..len).map(&mut atom).collect();
    let counts = (0..len).map(|_| rng.u32(32..=MOST_NEIGHBOURS as u32)).collect();
    let lists = (0..len * MOST_NEIGHBOURS).map(|at| ((at + rng.usize(1..1000)) % len) as u32).collect();
    let bits = atoms.iter().flat_map(|it| [it.x.to_bits(), it.y.to_bits(), it.z.to_bits(), it.kind]).collect();
    let on_device = dev.upload(&atoms)?;
    Ok(Case {
        values: sizes(&[len]),
        inputs: vec![bits, counts, lists, words(&DEPTHS)],
        output: vec![0; 3 * len],
        threads: [len, 1, 1],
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

fn black_scholes(dev: &Device) -> Result<Case> {
    let options = OPTIONS.on(dev);
    const RATE: f32 = 0.02;
    const VOLATILITY: f32 = 0.3;
    let between = |low: f32, high: f32, seed| {
        words(&random(options, seed).into_iter().map(|it| low + (high - low) * it.abs()).collect::<Vec<_>>())
    };
    // The output is the calls, and then the puts.
    Ok(Case {
        values: vec![options as u32, RATE.to_bits(), VOLATILITY.to_bits()],
        inputs: vec![between(5.0, 30.0, 1), between(1.0, 50.0, 2), between(0.25, 10.0, 3)],
        output: vec![0; 2 * options],
        threads: [options, 1, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            let (spots, strikes, years) = (it[0].cast()?, it[1].cast()?, it[2].cast()?);
            let (calls, puts) = out.cast_mut()?.split_at_mut(options)?;
            include_kernel!(ours::black_scholes::black_scholes)
                .launch(dev, RATE, VOLATILITY, spots, strikes, years, calls, puts)
        }),
        rayon: Rc::new(move |it, out| {
            let (spots, strikes, years) = (cast_slice(&it[0]), cast_slice(&it[1]), cast_slice(&it[2]));
            peer::black_scholes(RATE, VOLATILITY, spots, strikes, years, cast_slice_mut(out))
        }),
    })
}

fn sobel(dev: &Device) -> Result<Case> {
    let n = GREY_PICTURE.on(dev);
    let tiles = n.div_ceil(16);
    let picture: Vec<u8> = random(n * n, 1).into_iter().map(|it| (128.0 + 50.0 * it) as u8).collect();
    Ok(Case {
        values: sizes(&[n, n]),
        inputs: vec![words(&picture)],
        output: vec![0; n * n / 4],
        threads: [n, n, 1],
        block: None,
        results: Results::Integers,
        ours: Box::new(move |dev, it, out| {
            let kernel = include_kernel!(ours::sobel::sobel).grid((tiles, tiles));
            kernel.launch(dev, n as i32, n as i32, it[0].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(move |it, out| peer::sobel(n, cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn pathfinder(dev: &Device) -> Result<Case> {
    let len = LEN.on(dev);
    const ROW: usize = 1;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut costs = |count: usize| (0..count).map(|_| rng.u32(..100)).collect();
    Ok(Case {
        values: sizes(&[len, ROW]),
        inputs: vec![costs((ROW + 1) * len), costs(len)],
        output: vec![0; len],
        threads: [len, 1, 1],
        block: None,
        results: Results::Integers,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::pathfinder::pathfinder).launch(
                dev,
                ROW,
                it[0].cast()?,
                it[1].cast()?,
                out.cast_mut()?,
            )
        }),
        rayon: Rc::new(move |it, out| {
            peer::pathfinder(cast_slice(&it[0][ROW * len..]), cast_slice(&it[1]), cast_slice_mut(out))
        }),
    })
}

fn wave(dev: &Device) -> Result<Case> {
    let side = SIDE.on(dev);
    let grid = (side.div_ceil(32), side.div_ceil(8));
    const SCALE: f32 = 0.25;
    Ok(Case {
        values: vec![side as u32, side as u32, SCALE.to_bits()],
        inputs: (1..=3).map(|seed| floats(side * side, seed)).collect(),
        output: vec![0; side * side],
        threads: [side, side, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            let (speed, before, now) = (it[0].cast()?, it[1].cast()?, it[2].cast()?);
            let kernel = include_kernel!(ours::wave::wave).grid(grid);
            kernel.launch(dev, side as u32, side as u32, SCALE, speed, before, now, out.cast_mut()?)
        }),
        rayon: Rc::new(move |it, out| {
            peer::wave(side, SCALE, cast_slice(&it[0]), cast_slice(&it[1]), cast_slice(&it[2]), cast_slice_mut(out))
        }),
    })
}

fn rms_norm(dev: &Device) -> Result<Case> {
    let tokens = TOKENS.on(dev);
    Ok(Case {
        values: sizes(&[FEATURES]),
        inputs: vec![floats(tokens * FEATURES, 1), floats(FEATURES, 2)],
        output: vec![0; tokens * FEATURES],
        // ISPC's peer takes the rows along y.
        threads: [256, tokens, 1],
        block: Some([256, 1, 1]),
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            let rows = out.cast_mut()?.shaped_mut(tokens, FEATURES)?;
            include_kernel!(ours::rms_norm::rms_norm).launch(dev, it[0].cast()?, it[1].cast()?, rows)
        }),
        rayon: Rc::new(move |it, out| peer::rms_norm(cast_slice(&it[0]), cast_slice(&it[1]), cast_slice_mut(out))),
    })
}

fn binary_search(dev: &Device) -> Result<Case> {
    let entries = TABLE.on(dev);
    let searches = SEARCHES.on(dev);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut numbers = |len: usize| (0..len).map(|_| rng.u32(..)).collect::<Vec<_>>();
    let mut table = numbers(entries);
    table.sort_unstable();
    Ok(Case {
        values: sizes(&[entries]),
        inputs: vec![table, numbers(searches)],
        output: vec![0; searches],
        threads: [searches, 1, 1],
        block: None,
        results: Results::Integers,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::binary_search::binary_search).launch(dev, &it[0], &it[1], out)
        }),
        rayon: Rc::new(move |it, out| peer::binary_search(&it[0], &it[1], out)),
    })
}
