//! More kernels that can lose all their checks, by the control flow and the types that their users first write.

#![allow(clippy::needless_range_loop, reason = "the indices are what is tested")]

use choir_rt::layout::Grid;
use choir_rt::prelude::*;

/// Sizes that are cast down, and a flat index that is cast up.
#[kernel]
pub fn life(cells: &[f32], o: Out<f32, Grid>) {
    let (h, w) = (o.rows() as i32, o.columns() as i32);
    for ((y, x), o) in o {
        let mut s = 0.0;
        for dy in -1..=1 {
            for dx in -1..=1 {
                let (yy, xx) = (y as i32 + dy, x as i32 + dx);
                if (dx != 0 || dy != 0) && yy >= 0 && yy < h && xx >= 0 && xx < w {
                    s += cells[(yy * w + xx) as usize];
                }
            }
        }
        *o = s;
    }
}

#[derive(Clone, Copy, choir_rt::DeviceCopy)]
#[repr(C)]
pub struct Filter {
    pub channels: i32,
    pub h: i32,
    pub w: i32,
    pub k: i32,
    pub stride: i32,
    pub pad: i32,
    pub oh: i32,
    pub ow: i32,
}

/// A convolution whose sizes, with signs, are fields.
#[kernel]
pub fn padded(p: Filter, x: &[f32], taps: &[f32], o: Out<f32>) {
    for (i, o) in o {
        let i = i as i32;
        let (ox, oy, f) = (i % p.ow, i / p.ow % p.oh, i / (p.ow * p.oh));
        let mut s = 0.0;
        for c in 0..p.channels {
            for ky in 0..p.k {
                let iy = oy * p.stride - p.pad + ky;
                if iy < 0 || iy >= p.h {
                    continue;
                }
                for kx in 0..p.k {
                    let ix = ox * p.stride - p.pad + kx;
                    if ix >= 0 && ix < p.w {
                        s += x[((c * p.h + iy) * p.w + ix) as usize]
                            * taps[(((f * p.channels + c) * p.k + ky) * p.k + kx) as usize];
                    }
                }
            }
        }
        *o = s;
    }
}

/// Iterators over parts of slices.
#[kernel]
pub fn iterated(d: usize, points: &[f32], centres: &[f32], o: Out<f32>) {
    for (i, o) in o {
        let point = &points[i * d..(i + 1) * d];
        let distance = |centre: &[f32]| point.iter().zip(centre).map(|(a, b)| (a - b) * (a - b)).sum::<f32>();
        let nearest = centres.chunks_exact(d).map(distance).fold(f32::MAX, f32::min);
        let rises = point.windows(2).filter(|pair| pair[1] > pair[0]).count();
        *o = nearest + rises as f32 + point.chunks(4).map(|chunk| chunk[0]).sum::<f32>();
    }
}

/// One diagonal of a table.
#[kernel(block = 64)]
pub fn wavefront(diagonal: usize, a: &[f32], b: &[f32], table: Scatter<f32>) {
    let (n, m) = (a.len(), b.len());
    let i = gpu::global_idx().x + 1;
    if i > n || i >= diagonal {
        return;
    }
    let j = diagonal - i;
    if j > m {
        return;
    }
    let at = |i: usize, j: usize| i * (m + 1) + j;
    let same = table.load(at(i - 1, j - 1)) + if a[i - 1] == b[j - 1] { 1.0 } else { -1.0 };
    table.store(at(i, j), same.max(table.load(at(i - 1, j)) - 1.0).max(table.load(at(i, j - 1)) - 1.0));
}

/// A scan by doubling, in shared memory that the launch sizes.
#[kernel]
pub fn doubling(x: &[f32], s: Shared<f32>, y: Scatter<f32>) {
    let (t, i, n) = (gpu::thread_idx().x, gpu::global_idx().x, gpu::block_dim().x);
    s.store(t, if i < x.len() { x[i] } else { 0.0 });
    let mut offset = 1;
    while offset < n {
        gpu::barrier();
        let left = if t >= offset { s.load(t - offset) } else { 0.0 };
        gpu::barrier();
        s.store(t, s.load(t) + left);
        offset *= 2;
    }
    if i < x.len() {
        y.store(i, s.load(t));
    }
}

/// A flag that chooses the layout, and one that says whether a buffer is used.
#[kernel]
pub fn flagged(transposed: bool, has_bias: u32, k: usize, a: &[f32], x: &[f32], bias: &[f32], o: Out<f32>) {
    let n = o.len();
    for (i, o) in o {
        let mut s = if has_bias != 0 { bias[i] } else { 0.0 };
        for j in 0..k {
            s += a[if transposed { j * n + i } else { i * k + j }] * x[j];
        }
        *o = s;
    }
}

/// A bisection.
#[kernel]
pub fn bisecting(keys: &[f32], o: Out<f32>) {
    for (i, o) in o {
        let (mut low, mut high) = (0, keys.len());
        while low < high {
            let middle = (low + high) / 2;
            if keys[middle] < i as f32 { low = middle + 1 } else { high = middle }
        }
        *o = low as f32;
    }
}

/// A warp to a row, and a stride of all the warps.
#[kernel(block = 128)]
pub fn warp_rows(rows: u32, cols: u32, x: &[f32], y: Scatter<f32>) {
    let size = gpu::warp::size() as u32;
    let warps = (gpu::grid_dim().x * gpu::block_dim().x) as u32 / size;
    let mut row = gpu::global_idx().x as u32 / size;
    while row < rows {
        let mut s = 0.0;
        let mut c = gpu::warp::lane() as u32;
        while c < cols {
            s += x[(row * cols + c) as usize];
            c += size;
        }
        y.fetch_add(row as usize, s);
        row += warps;
    }
}

/// A triangle that is stored without its zeros.
#[kernel]
pub fn packed(l: &[f32], x: &[f32], o: Out<f32>) {
    for (i, o) in o {
        let start = i * (i + 1) / 2;
        *o = (0..=i).map(|j| l[start + j] * x[j]).sum();
    }
}

/// A window that the ends cut short.
#[kernel]
pub fn windowed(r: usize, x: &[f32], o: Out<f32>) {
    let n = o.len();
    for (i, o) in o {
        let (low, high) = (i.saturating_sub(r), (i + r + 1).min(n));
        *o = x[low..high].iter().sum::<f32>() + x[n - 1 - i];
    }
}

/// Heads, positions and pairs, under a causal mask.
#[kernel]
pub fn causal(seq: usize, heads: usize, group: usize, d: usize, q: &[f32], k: &[f32], o: Out<f32>) {
    for (i, o) in o {
        let (key, query, head) = (i % seq, i / seq % seq, i / (seq * seq));
        if key > query {
            *o = 0.0;
            continue;
        }
        let q = &q[(query * heads + head) * d..][..d];
        let k = &k[(key * (heads / group) + head / group) * d..][..d];
        *o = (0..d / 2).map(|j| q[2 * j] * k[2 * j + 1] - q[2 * j + 1] * k[2 * j]).sum();
    }
}

/// Patches as columns, with a subtraction that wraps in place of a sign.
#[kernel]
pub fn unfolded(h: u32, w: u32, k: u8, x: &[f32], o: Out<f32>) {
    let k = u32::from(k);
    for (i, o) in o {
        let (pixel, tap) = (i as u32 % (h * w), i as u32 / (h * w));
        let y = (pixel / w + tap / k % k).wrapping_sub(k / 2);
        let x0 = (pixel % w + tap % k).wrapping_sub(k / 2);
        if y >= h || x0 >= w {
            *o = 0.0;
            continue;
        }
        *o = x[((tap / (k * k) * h + y) * w + x0) as usize];
    }
}

/// Positions that go backwards from an end, by a step.
#[kernel]
pub fn dilated(t: usize, dilation: usize, taps: &[f32], x: &[f32], o: Out<f32, Grid>) {
    for ((c, i), o) in o {
        let mut s = 0.0;
        for (k, tap) in taps.iter().rev().enumerate() {
            let Some(j) = i.checked_sub(k * dilation) else { break };
            s += tap * x[c * t + j];
        }
        *o = s;
    }
}

/// Strides from the host, of which one is zero.
#[kernel]
pub fn broadcast(shape: [usize; 3], strides: [usize; 3], x: &[f32], o: Out<f32>) {
    for (i, o) in o {
        let (mut rest, mut at) = (i, 0);
        for axis in (0..3).rev() {
            at += rest % shape[axis] * strides[axis];
            rest /= shape[axis];
        }
        *o = x[at];
    }
}

/// All but one of the elements, on a grid that just covers them.
#[kernel(block = 32)]
pub fn but_one(pivot: usize, x: &[f32], y: Scatter<f32>) {
    let i = gpu::global_idx().x;
    if i != pivot {
        y.store(i, x[i] - x[pivot]);
    }
}
