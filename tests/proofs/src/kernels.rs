//! The kernels. None has an index from memory, so each can lose all its checks.

#![allow(clippy::needless_range_loop, reason = "the indices are what is tested")]

use choir_rt::layout::{Grid, Rows};
use choir_rt::prelude::*;

const CX: [i32; 9] = [0, 1, 0, -1, 0, 1, -1, -1, 1];
const CY: [i32; 9] = [0, 0, 1, 0, -1, 1, 1, -1, -1];

/// Neighbours from a table, around the edges.
#[kernel(block = (32, 8))]
pub fn streamed(nx: usize, ny: usize, omega: f32, src: &[f32], dst: Scatter<f32>) {
    let g = gpu::global_idx();
    if g.x >= nx || g.y >= ny {
        return;
    }
    let mut f = [0.0f32; 9];
    for q in 0..9 {
        let x = (g.x as isize - CX[q] as isize + nx as isize) as usize % nx;
        let y = (g.y as isize - CY[q] as isize + ny as isize) as usize % ny;
        f[q] = src[q * nx * ny + y * nx + x];
    }
    let rho: f32 = f.iter().sum();
    for q in 0..9 {
        dst.store((q * ny + g.y) * nx + g.x, f[q] + omega * (rho - f[q]));
    }
}

/// A flat index that is taken apart, with guards on its parts.
#[kernel]
pub fn wrapped(nx: usize, ny: usize, u: &[f32], out: Out<f32>) {
    for (i, o) in out {
        let (x, y) = (i % nx, i / nx);
        let l = if x == 0 { nx - 1 } else { x - 1 };
        let r = if x + 1 == nx { 0 } else { x + 1 };
        let d = (y + ny - 1) % ny;
        *o = u[y * nx + l]
            + u[y * nx + r]
            + u[d * nx + x]
            + if x > 0 { u[i - 1] } else { 0.0 }
            + if x + 1 < nx { u[i + 1] } else { 0.0 }
            + if y > 0 { u[i - nx] } else { 0.0 }
            + if y + 1 < ny { u[i + nx] } else { 0.0 };
    }
}

/// Signed 32-bit arithmetic and inclusive ranges.
#[kernel]
pub fn clamped(w: i32, h: i32, r: i32, src: &[f32], dst: Scatter<f32>) {
    let (x, y) = (gpu::global_idx().x as i32, gpu::global_idx().y as i32);
    if x < w && y < h {
        let mut s = 0u32;
        for dy in -r..=r {
            for dx in -r..=r {
                let (a, b) = ((x + dx).clamp(0, w - 1), (y + dy).max(0).min(h - 1));
                s += src[(b * w + a) as usize] as u32;
            }
        }
        dst.store((y * w + x) as usize, (s / ((2 * r + 1) * (2 * r + 1)) as u32) as f32);
    }
}

/// Indices that may be negative until a guard.
#[kernel]
pub fn halo_tested(k: &[f32], src: &[f32], out: Out<f32, Grid>) {
    let (h, w) = (out.rows(), out.columns());
    for ((y, x), o) in out {
        let mut s = 0.0;
        for j in 0..5usize {
            for i in 0..5usize {
                let (a, b) = (x as isize + i as isize - 2, y as isize + j as isize - 2);
                if a >= 0 && b >= 0 && (a as usize) < w && (b as usize) < h {
                    s += k[j * 5 + i] * src[b as usize * w + a as usize];
                }
            }
        }
        *o = s;
    }
}

/// A stride of the whole grid, and a block of any size.
#[kernel]
pub fn halving(n: u32, x: &[f32], out: Scatter<f32>) {
    let (s, t) = (shared!([f32; 256]), gpu::thread_idx().x);
    let mut sum = 0.0;
    let mut i = gpu::global_idx().x;
    while i < n as usize {
        sum += x[i];
        i += gpu::grid_dim().x * gpu::block_dim().x;
    }
    s.store(t, sum);
    let mut step = gpu::block_dim().x / 2;
    while step > 0 {
        gpu::barrier();
        if t < step {
            s.store(t, s.load(t) + s.load(t + step));
        }
        step >>= 1;
    }
    if t == 0 {
        out.store(gpu::block_idx().x, s.load(0));
    }
}

/// A range with a step that only the launch knows.
#[kernel]
pub fn by_rows(x: &[f32], y: Out<f32, Rows>) {
    let n = y.columns();
    for (r, row) in y {
        let x = &x[r * n..(r + 1) * n];
        let m = (gpu::thread_idx().x..n).step_by(gpu::block_dim().x).map(|i| x[i]).fold(f32::MIN, f32::max);
        let m = gpu::block::max(m);
        for (c, y) in row {
            *y = x[c] - m;
        }
    }
}

/// A guard on a quotient.
#[kernel(block = 128)]
pub fn by_warps(rows: usize, cols: usize, w: &[f32], x: &[f32], y: Scatter<f32>) {
    let row = gpu::global_idx().x / 32;
    if row >= rows {
        return;
    }
    let lane = gpu::thread_idx().x % 32;
    let mut s = 0.0;
    for c in (lane..cols).step_by(32) {
        s += w[row * cols + c] * x[c];
    }
    y.fetch_add(row, s);
}

#[derive(Clone, Copy, choir_rt::DeviceCopy)]
#[repr(C)]
pub struct Picture {
    pub w: u32,
    pub h: u32,
    pub s: f32,
    pub c: usize,
}

/// Sizes among the fields of a value.
#[kernel]
pub fn from_a_struct(p: Picture, a: &[f32], o: Out<f32>) {
    for (i, o) in o {
        let (x, y) = (i as u32 % p.w, i as u32 / p.w);
        let up = y.saturating_sub(1);
        let dn = (y + 1).min(p.h - 1);
        let mut s = 0.0;
        for c in 0..p.c {
            s += a[(up * p.w + x) as usize * p.c + c] - a[(dn * p.w + x) as usize * p.c + c];
        }
        *o = s * p.s;
    }
}

/// A range that runs backwards, and a count beside a slice.
#[kernel]
pub fn triangular(n: usize, a: &[f32], o: Out<f32>) {
    for (i, o) in o {
        let mut s = 0.0;
        for j in (0..=i).rev() {
            s += a[i * n + j];
        }
        for (j, v) in a[i * n..][..n].iter().enumerate() {
            s += v * a[j];
        }
        *o = s;
    }
}

/// An index that is put together in another order.
#[kernel]
pub fn permuted(c: usize, h: usize, w: usize, src: &[f32], o: Out<f32>) {
    for (i, o) in o {
        let (ch, x, y, n) = (i % c, i / c % w, i / (c * w) % h, i / (c * w * h));
        *o = src[((n * c + ch) * h + y) * w + x];
    }
}

/// Two quotients in one index.
#[kernel]
pub fn halved(src: &[f32], o: Out<f32, Grid>) {
    let w = o.columns().div_ceil(2);
    for ((y, x), o) in o {
        let at = ((y / 2) * w + x / 2) * 3;
        *o = src[at] + 2.0 * src[at + 1] + 3.0 * src[at + 2];
    }
}

/// A mask that is a power of two, less one.
#[kernel]
pub fn butterflies(half: usize, n: usize, d: Scatter<f32>) {
    let t = gpu::global_idx().x;
    if t < n / 2 {
        let k = t & (half - 1);
        let i = 2 * (t - k) + k;
        let (a, b) = (d.load(i), d.load(i + half));
        d.store(i, a + b);
        d.store(i + half, a - b);
    }
}

/// A bit that is flipped.
#[kernel]
pub fn partners(j: u32, k: u32, d: Scatter<f32>) {
    let i = gpu::global_idx().x as u32;
    let p = i ^ j;
    if p > i {
        let (a, b) = (d.load(i as usize), d.load(p as usize));
        if (a > b) == (i & k == 0) {
            d.store(i as usize, b);
            d.store(p as usize, a);
        }
    }
}

/// Tiles that the matrices do not fill.
#[kernel(block = (16, 16))]
pub fn ragged_tiles(m: usize, n: usize, k: usize, a: &[f32], b: &[f32], c: Scatter<f32>) {
    let (l, r, t, g) = (shared!([f32; 256]), shared!([f32; 256]), gpu::thread_idx(), gpu::global_idx());
    let mut s = 0.0;
    for k0 in (0..k).step_by(16) {
        l.store(t.y * 16 + t.x, if g.y < m && k0 + t.x < k { a[g.y * k + k0 + t.x] } else { 0.0 });
        r.store(t.y * 16 + t.x, if g.x < n && k0 + t.y < k { b[(k0 + t.y) * n + g.x] } else { 0.0 });
        gpu::barrier();
        for q in 0..16.min(k - k0) {
            s += l.load(t.y * 16 + q) * r.load(q * 16 + t.x);
        }
        gpu::barrier();
    }
    if g.y < m && g.x < n {
        c.store(g.y * n + g.x, s);
    }
}

/// Arithmetic that wraps on purpose, and an optional buffer.
#[kernel]
pub fn hashed(seed: u64, steps: u32, table: &[f32], bias: &[f32], o: Out<f32>) {
    for (i, o) in o {
        let mut h = seed ^ (i as u64).wrapping_mul(0x9E3779B97F4A7C15);
        let mut s = 0.0;
        for _ in 0..steps {
            h = h.wrapping_mul(6364136223846793005).wrapping_add(1);
            s += table[(h >> 33) as usize % table.len()];
        }
        if !bias.is_empty() {
            s += bias[i];
        }
        *o = s;
    }
}

/// A shared array that only the arguments keep in bounds.
#[kernel(block = 128)]
pub fn staged(n: usize, taps: &[f32], x: &[f32], y: Scatter<f32>) {
    let (s, t, base) = (shared!([f32; 128 + 32]), gpu::thread_idx().x, gpu::block_idx().x * 128);
    let mut i = t;
    while i < 128 + taps.len() - 1 {
        s.store(i, if base + i < n { x[base + i] } else { 0.0 });
        i += 128;
    }
    gpu::barrier();
    if base + t < y.len() {
        y.store(base + t, taps.iter().enumerate().map(|(k, w)| w * s.load(t + k)).sum());
    }
}

/// Slices with a stride.
#[kernel]
pub fn pooled(w: usize, k: usize, stride: usize, src: &[f32], o: Out<f32, Grid>) {
    for ((y, x), o) in o {
        let mut m = f32::MIN;
        for j in 0..k {
            for v in &src[(y * stride + j) * w + x * stride..][..k] {
                m = m.max(*v);
            }
        }
        *o = m;
    }
}

/// Guards that only say which values an index does not have.
#[kernel]
pub fn inside(src: &[f32], o: Out<f32, Grid>) {
    let (h, w) = (o.rows(), o.columns());
    for ((y, x), o) in o {
        if x == 0 || y == 0 || x == w - 1 || y == h - 1 {
            *o = 0.0;
            continue;
        }
        let mut s = 0.0;
        for dy in -1i32..=1 {
            for dx in -1i32..=1 {
                s += src[(y as i32 + dy) as usize * w + (x as i32 + dx) as usize];
            }
        }
        *o = s;
    }
}

/// Sizes and places that are cast to `i32` and back.
#[kernel]
pub fn signed(cells: &[f32], next: Out<f32, Grid>) {
    let (h, w) = (next.rows() as i32, next.columns() as i32);
    for ((y, x), next) in next {
        let mut sum = cells[y * w as usize + x];
        for dy in -1..=1 {
            for dx in -1..=1 {
                let (yy, xx) = (y as i32 + dy, x as i32 + dx);
                if (dy != 0 || dx != 0) && yy >= 0 && yy < h && xx >= 0 && xx < w {
                    sum += cells[(yy * w + xx) as usize];
                }
            }
        }
        *next = sum;
    }
}
