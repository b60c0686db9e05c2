//! What a Rust programmer would write with rayon in place of each kernel, compiled for the same instruction set.
//!
//! Where a kernel's algorithm is only there for a GPU's sake, as a tree of sums or a sorting network is, the peer has
//! the plain one.

use choir_abi::Isa;
use choir_workloads::bitonic::KEYS;
use choir_workloads::black_scholes::prices;
use choir_workloads::bvh::{Node, Sphere, pixel};
use choir_workloads::convolution::{RADIUS, TAPS};
use choir_workloads::kmeans::nearest;
use choir_workloads::lattice_boltzmann::{DX, DY, collide};
use choir_workloads::neighbours::{Atom, force_on};
use choir_workloads::rms_norm::EPSILON;
use half::bf16;
use rayon::prelude::*;

/// The elements of a task, where each is little work.
const RUN: usize = 1 << 14;
/// And where each has a loop.
const SHORT_RUN: usize = 256;

/// Runs `work` as compiled for the best instruction set that the kernels have too.
#[inline(always)]
fn with_best_isa<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,f16c,lzcnt,movbe,popcnt")]
        fn v3<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        #[target_feature(
            enable = "avx2,fma,bmi1,bmi2,f16c,lzcnt,movbe,popcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vl"
        )]
        fn v4<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        static BEST: std::sync::LazyLock<Option<Isa>> =
            std::sync::LazyLock::new(|| [Isa::X86_64V4, Isa::X86_64V3].into_iter().find(|isa| isa.is_available()));
        match *BEST {
            // SAFETY: the CPU has these features.
            Some(Isa::X86_64V4) => return unsafe { v4(work) },
            // SAFETY: the CPU has these features.
            Some(_) => return unsafe { v3(work) },
            None => {}
        }
    }
    work()
}

/// A parallel iterator's `for_each`, whose body is compiled for the best instruction set.
macro_rules! for_each {
    ($item:pat in $items:expr => $body:block) => {
        $items.for_each(|$item| {
            with_best_isa(
                #[inline(always)]
                move || $body,
            )
        })
    };
}

pub fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    for_each!((y, x) in y.par_chunks_mut(RUN).zip(x.par_chunks(RUN)) => {
        for (y, x) in y.iter_mut().zip(x) {
            *y = a.mul_add(*x, *y);
        }
    });
}

pub fn gelu(x: &[f32], y: &mut [f32]) {
    for_each!((y, x) in y.par_chunks_mut(RUN).zip(x.par_chunks(RUN)) => {
        for (y, &x) in y.iter_mut().zip(x) {
            *y = x / (1.0 + (x * (x * x).mul_add(-0.071_354_82, -1.595_769)).exp());
        }
    });
}

pub fn stencil(side: usize, input: &[f32], output: &mut [f32]) {
    for_each!((y, output) in output.par_chunks_mut(side).enumerate() => {
        let line = |y: usize| &input[y * side..][..side];
        let here = line(y);
        if y == 0 || y == side - 1 {
            return output.copy_from_slice(here);
        }
        (output[0], output[side - 1]) = (here[0], here[side - 1]);
        let neighbours = here.windows(3).zip(&line(y - 1)[1..]).zip(&line(y + 1)[1..]);
        for (output, ((row, above), below)) in output[1..].iter_mut().zip(neighbours) {
            *output = 0.2 * (row[1] + row[0] + row[2] + above + below);
        }
    });
}

pub fn mandelbrot(side: usize, step: f32, image: &mut [u32]) {
    for_each!((y, row) in image.par_chunks_mut(side).enumerate() => {
        for (x, pixel) in row.iter_mut().enumerate() {
            let (cx, cy) = ((x as f32).mul_add(step, -2.0), (y as f32).mul_add(step, -1.5));
            let (mut re, mut im, mut steps) = (0.0f32, 0.0f32, 0);
            while steps < 256 && re.mul_add(re, im * im) <= 4.0 {
                (re, im) = (re.mul_add(re, im.mul_add(-im, cx)), (re + re).mul_add(im, cy));
                steps += 1;
            }
            *pixel = steps;
        }
    });
}

/// Its loops are in the order that vectorises.
pub fn matmul(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for_each!((c, a) in c.par_chunks_mut(n).zip(a.par_chunks(n)) => {
        c.fill(0.0);
        for (a, b) in a.iter().zip(b.chunks(n)) {
            for (c, b) in c.iter_mut().zip(b) {
                *c = a.mul_add(*b, *c);
            }
        }
    });
}

pub fn spmv(starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: &mut [f32]) {
    for_each!((run, y) in y.par_chunks_mut(SHORT_RUN).enumerate() => {
        for (y, ends) in y.iter_mut().zip(starts[run * SHORT_RUN..].windows(2)) {
            let span = ends[0] as usize..ends[1] as usize;
            *y = 0.0;
            for (&column, value) in columns[span.clone()].iter().zip(&values[span]) {
                *y = value.mul_add(x[column as usize], *y);
            }
        }
    });
}

pub fn block_sums(x: &[f32], sums: &mut [f32]) {
    for_each!((sum, x) in sums.par_iter_mut().zip(x.par_chunks(256)) => { *sum = x.iter().sum() });
}

pub fn block_scan(x: &[f32], sums: &mut [f32]) {
    for_each!((sums, x) in sums.par_chunks_mut(256).zip(x.par_chunks(256)) => {
        let mut total = 0.0;
        for (sum, x) in sums.iter_mut().zip(x) {
            total += x;
            *sum = total;
        }
    });
}

/// In tiles, as the kernel does it.
pub fn transpose(n: usize, input: &[f32], output: &mut [f32]) {
    const TILE: usize = 32;
    for_each!((band, output) in output.par_chunks_mut(TILE * n).enumerate() => {
        for first in (0..n).step_by(TILE) {
            for (y, row) in output.chunks_mut(n).enumerate() {
                for (x, output) in row[first..][..TILE].iter_mut().enumerate() {
                    *output = input[(first + x) * n + band * TILE + y];
                }
            }
        }
    });
}

pub fn histogram(keys: &[u32], counts: &mut [u32]) {
    let count = |keys: &[u32]| {
        let mut bins = [0; 256];
        keys.iter().for_each(|&key| bins[key as usize % 256] += 1);
        bins
    };
    let all = keys.par_chunks(RUN).map(count).reduce(|| [0; 256], |a, b| std::array::from_fn(|bin| a[bin] + b[bin]));
    counts.iter_mut().zip(all).for_each(|(count, more): (_, u32)| *count = count.wrapping_add(more));
}

pub fn n_body(bodies: &[[f32; 4]], potentials: &mut [f32]) {
    for_each!((potential, own) in potentials.par_iter_mut().zip(bodies) => {
        let mut total = 0.0;
        for other in bodies {
            let (x, y, z) = (other[0] - own[0], other[1] - own[1], other[2] - own[2]);
            total += other[3] / x.mul_add(x, y.mul_add(y, z.mul_add(z, 0.01))).sqrt();
        }
        *potential = total;
    });
}

pub fn bvh(side: usize, nodes: &[Node], spheres: &[Sphere], image: &mut [f32]) {
    for_each!((y, row) in image.par_chunks_mut(side).enumerate() => {
        for (x, light) in row.iter_mut().enumerate() {
            *light = pixel(nodes, spheres, side, x, y);
        }
    });
}

pub fn cg_spmv(starts: &[u32], columns: &[u32], values: &[f64], x: &[f64], y: &mut [f64]) {
    for_each!((run, y) in y.par_chunks_mut(SHORT_RUN).enumerate() => {
        for (y, ends) in y.iter_mut().zip(starts[run * SHORT_RUN..].windows(2)) {
            let span = ends[0] as usize..ends[1] as usize;
            *y = columns[span.clone()].iter().zip(&values[span]).map(|(&column, value)| value * x[column as usize]).sum();
        }
    });
}

pub fn cg_dot(a: &[f64], b: &[f64], total: &mut [f64]) {
    total[0] += a.par_iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
}

pub fn cg_advance(step: f64, p: &[f64], ap: &[f64], both: &mut [f64]) {
    let (x, r) = both.split_at_mut(p.len());
    for_each!((x, r, p, ap) in (x.par_chunks_mut(RUN), r.par_chunks_mut(RUN), p.par_chunks(RUN), ap.par_chunks(RUN)).into_par_iter() => {
        for ((x, r), (p, ap)) in x.iter_mut().zip(r).zip(p.iter().zip(ap)) {
            *x += step * p;
            *r -= step * ap;
        }
    });
}

pub fn fft(twiddles: &[[f32; 2]], input: &[[f32; 2]], output: &mut [[f32; 2]]) {
    let n = 2 * twiddles.len();
    for_each!((row, input) in output.par_chunks_mut(n).zip(input.par_chunks(n)) => {
        for (i, &point) in input.iter().enumerate() {
            row[i.reverse_bits() >> (usize::BITS - n.ilog2())] = point;
        }
        for half in (0..n.ilog2()).map(|stage| 1 << stage) {
            let step = n / 2 / half;
            for pair in row.chunks_exact_mut(2 * half) {
                let (low, high) = pair.split_at_mut(half);
                for (k, (a, b)) in low.iter_mut().zip(high).enumerate() {
                    let w = twiddles[k * step];
                    let turned = [b[0] * w[0] - b[1] * w[1], b[0] * w[1] + b[1] * w[0]];
                    (*a, *b) = ([a[0] + turned[0], a[1] + turned[1]], [a[0] - turned[0], a[1] - turned[1]]);
                }
            }
        }
    });
}

pub fn kmeans(dims: usize, points: &[f32], centres: &[f32], labels: &mut [u32]) {
    for_each!((label, point) in labels.par_iter_mut().zip(points.par_chunks(dims)) => { *label = nearest(point, centres) });
}

pub fn kmeans_soa(dims: usize, points: &[f32], centres: &[f32], labels: &mut [u32]) {
    let n = labels.len();
    for_each!((i, label) in labels.par_iter_mut().enumerate() => {
        let mut best = f32::MAX;
        for (number, centre) in (0..).zip(centres.chunks(dims)) {
            let mut sum = 0.0;
            for (d, centre) in centre.iter().enumerate() {
                let x = points[d * n + i] - centre;
                sum += x * x;
            }
            if sum < best {
                (best, *label) = (sum, number);
            }
        }
    });
}

pub fn stencil3d(n: usize, [c0, c1]: [f32; 2], u: &[f32], out: &mut [f32]) {
    for_each!((row, out) in out.par_chunks_mut(n).enumerate() => {
        if [row % n, row / n].iter().any(|&place| place == 0 || place == n - 1) {
            return;
        }
        let line = |row: usize| &u[row * n..][..n];
        let (here, north, south, above, below) = (line(row), line(row - 1), line(row + 1), line(row - n), line(row + n));
        for x in 1..n - 1 {
            out[x] = c0 * here[x] + c1 * (here[x - 1] + here[x + 1] + north[x] + south[x] + above[x] + below[x]);
        }
    });
}

pub fn lattice_boltzmann(n: usize, omega: f32, from: &[f32], to: &mut [f32]) {
    let mut planes: Vec<_> = to.chunks_mut(n * n).map(|plane| plane.chunks_mut(n)).collect();
    let rows: Vec<Vec<&mut [f32]>> = (0..n).map(|_| planes.iter_mut().filter_map(Iterator::next).collect()).collect();
    for_each!((y, mut rows) in rows.into_par_iter().enumerate() => {
        let around = |at: usize| [if at + 1 == n { 0 } else { at + 1 }, at, if at == 0 { n - 1 } else { at - 1 }];
        for x in 0..n {
            let mut f = [0.0; 9];
            for (q, f) in f.iter_mut().enumerate() {
                *f = from[(q * n + around(y)[(DY[q] + 1) as usize]) * n + around(x)[(DX[q] + 1) as usize]];
            }
            for (row, value) in rows.iter_mut().zip(collide(f, omega)) {
                row[x] = value;
            }
        }
    });
}

pub fn sort_blocks(input: &[u32], keys: &mut [u32]) {
    keys.copy_from_slice(input);
    keys.par_chunks_mut(KEYS).for_each(<[u32]>::sort_unstable);
}

pub fn convolution(side: usize, weights: &[f32], input: &[f32], output: &mut [f32]) {
    for_each!((y, row) in output.par_chunks_mut(side).enumerate() => {
        for (x, pixel) in row.iter_mut().enumerate() {
            let mut sum = 0.0;
            for dy in 0..TAPS {
                for dx in 0..TAPS {
                    let (x, y) = ((x + dx).wrapping_sub(RADIUS), (y + dy).wrapping_sub(RADIUS));
                    if x < side && y < side {
                        sum += weights[dy * TAPS + dx] * input[y * side + x];
                    }
                }
            }
            *pixel = sum;
        }
    });
}

pub fn gemv(matrix: &[bf16], x: &[f32], y: &mut [f32]) {
    for_each!((y, row) in y.par_iter_mut().zip(matrix.par_chunks(x.len())) => {
        *y = row.iter().zip(x).map(|(weight, x)| weight.to_f32() * x).sum();
    });
}

pub fn softmax(columns: usize, x: &[f32], y: &mut [f32]) {
    for_each!((y, x) in y.par_chunks_mut(columns).zip(x.par_chunks(columns)) => {
        let greatest = x.iter().copied().fold(f32::MIN, f32::max);
        y.iter_mut().zip(x).for_each(|(y, x)| *y = (x - greatest).exp());
        let scale = 1.0 / y.iter().sum::<f32>();
        y.iter_mut().for_each(|y| *y *= scale);
    });
}

pub fn neighbours(atoms: &[Atom], counts: &[u32], lists: &[u32], depths: &[f32], forces: &mut [[f32; 3]]) {
    for_each!((i, force) in forces.par_iter_mut().enumerate() => { *force = force_on(i, atoms, counts, lists, depths) });
}

/// The output is the calls, and then the puts.
pub fn black_scholes(rate: f32, volatility: f32, spots: &[f32], strikes: &[f32], years: &[f32], out: &mut [f32]) {
    let (calls, puts) = out.split_at_mut(spots.len());
    let options = (calls, puts, spots, strikes, years).into_par_iter();
    for_each!((call, put, &spot, &strike, &years) in options => {
        (*call, *put) = prices(spot, strike, years, rate, volatility);
    });
}

#[inline(always)]
fn edge_of(pixels: [[u8; 3]; 3]) -> u8 {
    let column = |x: usize| i32::from(pixels[0][x]) + 2 * i32::from(pixels[1][x]) + i32::from(pixels[2][x]);
    let row = |y: usize| i32::from(pixels[y][0]) + 2 * i32::from(pixels[y][1]) + i32::from(pixels[y][2]);
    ((column(2) - column(0)).abs() + (row(2) - row(0)).abs()).min(255) as u8
}

pub fn sobel(side: usize, picture: &[u8], edges: &mut [u8]) {
    for_each!((y, edges) in edges.par_chunks_mut(side).enumerate() => {
        let line = |y: usize| &picture[y * side..][..side];
        let (above, here, below) = (line(y.saturating_sub(1)), line(y), line((y + 1).min(side - 1)));
        let last = side - 1;
        let pick = |columns: [usize; 3]| [above, here, below].map(|line| columns.map(|x| line[x]));
        edges[0] = edge_of(pick([0, 0, 1]));
        edges[last] = edge_of(pick([last - 1, last, last]));
        let windows = above.windows(3).zip(here.windows(3)).zip(below.windows(3));
        for (edge, ((a, b), c)) in edges[1..].iter_mut().zip(windows) {
            *edge = edge_of([[a[0], a[1], a[2]], [b[0], b[1], b[2]], [c[0], c[1], c[2]]]);
        }
    });
}

pub fn pathfinder(costs: &[i32], previous: &[i32], next: &mut [i32]) {
    let last = previous.len() - 1;
    next[0] = previous[0].min(previous[1]) + costs[0];
    next[last] = previous[last - 1].min(previous[last]) + costs[last];
    for_each!((run, next) in next[1..last].par_chunks_mut(RUN).enumerate() => {
        let first = run * RUN;
        for ((next, above), cost) in next.iter_mut().zip(previous[first..].windows(3)).zip(&costs[first + 1..]) {
            *next = above[0].min(above[1]).min(above[2]) + cost;
        }
    });
}

pub fn wave(n: usize, scale: f32, speed: &[f32], before: &[f32], now: &[f32], next: &mut [f32]) {
    for_each!((y, next) in next.par_chunks_mut(n).enumerate() => {
        if y < 2 || y >= n - 2 {
            return;
        }
        let line = |y: usize| &now[y * n..][..n];
        let (far_north, north, here, south, far_south) = (line(y - 2), line(y - 1), line(y), line(y + 1), line(y + 2));
        let (speed, before) = (&speed[y * n..][..n], &before[y * n..][..n]);
        for x in 2..n - 2 {
            let near = here[x - 1] + here[x + 1] + north[x] + south[x];
            let far = here[x - 2] + here[x + 2] + far_north[x] + far_south[x];
            let laplacian = 4.0 / 3.0 * near - 1.0 / 12.0 * far - 5.0 * here[x];
            next[x] = 2.0 * here[x] - before[x] + scale * speed[x] * speed[x] * laplacian;
        }
    });
}

pub fn rms_norm(x: &[f32], weights: &[f32], y: &mut [f32]) {
    for_each!((y, x) in y.par_chunks_mut(weights.len()).zip(x.par_chunks(weights.len())) => {
        let scale = 1.0 / (x.iter().map(|x| x * x).sum::<f32>() / x.len() as f32 + EPSILON).sqrt();
        for ((y, x), weight) in y.iter_mut().zip(x).zip(weights) {
            *y = x * scale * weight;
        }
    });
}

pub fn binary_search(table: &[u32], keys: &[u32], places: &mut [u32]) {
    for_each!((place, key) in places.par_iter_mut().zip(keys) => {
        *place = table.partition_point(|entry| entry < key) as u32;
    });
}
