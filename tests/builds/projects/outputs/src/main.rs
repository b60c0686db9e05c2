//! Kernels that the audit of outputs must accept, each with whether it overwrites each of its `Out`s.

#![allow(dead_code)]

use choir_rt::layout::{Dims, Grid, Rows};
use choir_rt::prelude::*;
use choir_rt::{Kernel, Vector};

#[derive(Clone, Copy, DeviceCopy)]
struct Padded {
    flag: u8,
    value: u64,
    shape: Shape,
}

#[derive(Clone, Copy, DeviceCopy)]
enum Shape {
    Point,
    Box(f32, f32),
}

#[derive(Clone, Copy, DeviceCopy)]
enum Either {
    Left(u32, u32),
    Right(u32, u32),
}

fn fill<T: Copy>(y: Out<T>, value: impl Fn(usize) -> T) {
    y.into_iter().for_each(|(i, y)| *y = value(i));
}

#[inline(never)]
fn fill_apart(x: &[u32], y: Out<u32>) {
    for (i, y) in y {
        *y = x[i];
    }
}

#[inline(never)]
fn checked(x: &[u32], i: usize) -> u32 {
    x[i]
}

/// Each kernel also takes `x` and `n`.
macro_rules! kernels {
    ($x:ident, $n:ident; $($expected:tt $name:ident($($y:ident: $ty:ty),*) $body:block)*) => {
        $(
            #[kernel]
            #[allow(unused_variables)]
            fn $name($x: &[u32], $n: usize, $($y: $ty),*) $body
        )*

        fn check_overwrites() {
            $(expect(include_kernel!($name), &$expected);)*
        }
    };
}

kernels! { x, n;
    [true] plain(y: Out<f32>) { for (i, y) in y { *y = (x[i] as f32).sqrt() } }
    [true] both_arms(y: Out<u32>) { for (i, y) in y { if x[i] > 1 { *y = x[n] } else { *y = x[i + 1] } } }
    [true] write_and_continue(y: Out<u32>) { for (i, y) in y { if i > n { *y = 0; continue } *y = x[i] } }
    [true] sum_in_place(y: Out<u32>) { for (i, y) in y { *y = 0; for k in 0..n { *y += x[i + k] } } }
    [true] inner_break(y: Out<u32>) { for (i, y) in y { *y = 0; for k in x { if *k == 0 { break } *y += k } } }
    [true] panics(y: Out<u32>) { assert!(n > gpu::thread_idx().x); for (i, y) in y { assert!(i < n); *y = 1 } }
    [true] array(y: Out<[u32; 300]>) { for (i, y) in y { *y = [x[i]; 300] } }
    [true] by_index(y: Out<[u32; 5]>) { for (i, y) in y { for k in 0..5 { y[k] = x[..n].iter().sum() } } }
    [true] by_iterator(y: Out<[u16; 6]>) { for (i, y) in y { for (k, y) in y.iter_mut().enumerate() { *y = x[k] as u16 } } }
    [true] copied(y: Out<[u32; 4]>) { for (i, y) in y { y.copy_from_slice(&x[4 * i..][..4]) } }
    [true] vector(y: Out<Vector<u32, 4>>) { for (i, y) in y { for k in 0..4 { y[k] = x[i] } } }
    [true] tuple(y: Out<(u8, u32)>) { for (i, y) in y { *y = (1, x[i]) } }
    [true] option(y: Out<Option<u32>>) { for (i, y) in y { if i < n { *y = Some(x[i]) } else { *y = None } } }
    [true] padded(y: Out<[Padded; 2]>) {
        for (i, y) in y {
            let shape = if i < n { Shape::Point } else { Shape::Box(1.0, x[i] as f32) };
            *y = [Padded { flag: 1, value: 2, shape }, Padded { flag: 1, value: 2, shape: Shape::Point }];
        }
    }
    [true, false] zipped(y: Out<u32>, z: Out<u32>) { for (i, (y, z)) in y.zip(z) { *y = *z; *z += 1 } }
    [true, true] zipped_late(y: Out<u32>, z: Out<u32>) { for ((_, y), (_, z)) in y.into_iter().zip(z) { (*y, *z) = (1, 2) } }
    [true, true] chained(y: Out<u32>, z: Out<u32>) { for (i, y) in y.into_iter().chain(z) { *y = x[i] } }
    [true; 3] chained_grids(a: Out<u32, Grid>, b: Out<u32, Grid>, c: Out<u32, Grid>) {
        for (_, y) in a.into_iter().chain(b).chain(c).peekable() { *y = 1 }
    }
    [true] grid(y: Out<u32, Grid>) { for ((row, column), y) in y { *y = x[row * n + column] } }
    [true] rows(y: Out<u32, Rows>) { for (row, cells) in y { let sum = gpu::block::sum(x[row]); for (_, y) in cells { *y = sum } } }
    [true] flat_rows(y: Out<u32, Rows>) { for (column, y) in y.into_iter().flat_map(|(_, cells)| cells) { *y = x[column] } }
    [true] generic_helper(y: Out<u64>) { fill(y, |i| x[i].into()) }
    [true] helper_apart(y: Out<u32>) { fill_apart(x, y) }
    [true] panic_apart(y: Out<u32>) { for (i, y) in y { *y = checked(x, i) + checked(x, n) } }
    [true] loop_in_each_arm(y: Out<u32>) { if gpu::thread_idx().x < n { fill(y, |_| 1) } else { fill(y, |i| x[i]) } }
    [true] while_let(y: Out<u32>) { let mut all = y.into_iter().fuse(); while let Some((i, y)) = all.next() { *y = x[i] } }
    [true] peeked(y: Out<u32>) { let mut all = y.into_iter().peekable(); while all.peek().is_some() { *all.next().unwrap().1 = 1 } }
    [true] flagged(y: Out<u32>) {
        let mut all = y.into_iter();
        let mut is_done = false;
        while !is_done { match all.next() { Some((i, y)) => *y = x[i], None => is_done = true } }
    }
    [true] dead_break(y: Out<u32>) { for (i, y) in y { if size_of::<u32>() > 4 { break } *y = 1 } }
    [true] with_repeat(y: Out<u32>) { for (value, (_, y)) in std::iter::repeat(7).zip(y) { *y = value } }
    [true] counted_inside(y: Out<u32>) { y.into_iter().for_each(|(i, y)| *y = x.iter().skip(i).step_by(2).take(n).sum()) }

    [false] adds(y: Out<u32>) { for (_, y) in y { *y += 1 } }
    [false] reads_first(y: Out<u32>, sum: Scatter<u32>) { for (_, y) in y { sum.store(0, *y); *y = 0 } }
    [false] conditional(y: Out<u32>) { for (i, y) in y { if x[i] > 0 { *y = 1 } } }
    [false] continues(y: Out<u32>) { for (i, y) in y { if i >= n { continue } *y = 1 } }
    [false] filtered(y: Out<u32>) { y.into_iter().filter(|(i, _)| i % 2 == 0).for_each(|(_, y)| *y = 1) }
    [false] one_field(y: Out<Padded>) { for (_, y) in y { y.value = 1; y.shape = Shape::Point } }
    [false] payload(y: Out<Option<u32>>) { for (_, y) in y { if let Some(y) = y { *y = 1 } else { *y = None } } }
    [false] any_variant(y: Out<Either>) { for (_, Either::Left(first, _) | Either::Right(first, _)) in y { *first = 1 } }
    [false] all_but_one(y: Out<[u32; 5]>) { for (i, y) in y { for k in 0..4 { y[k] = x[i] } } }
    [false] as_many_as_asked(y: Out<[u32; 5]>) { for (i, y) in y { for k in 0..n { y[k] = x[i] } } }
    [false] any_index(y: Out<[u32; 2]>) { for (i, y) in y { y[0] = 1; y[1] = y[n] } }
    [false, false] one_or_the_other(y: Out<u32>, z: Out<u32>) { for (i, (y, z)) in y.zip(z) { *(if i < n { y } else { z }) = 1 } }
    [false] returns_alike(y: Out<u32>) { if x[n] == 0 { return } fill(y, |_| 1) }
    [false] returns_after_a_sum(y: Out<u32>) { if gpu::block::sum(x[gpu::thread_idx().x]) == 0 { return } fill(y, |_| 1) }
    [false] returns_after_a_guard(y: Out<u32>) {
        let own = x.get(gpu::thread_idx().x).copied().unwrap_or(0);
        if x.is_empty() { return }
        fill(y, |_| own)
    }
    [false] returns_after_an_assert(y: Out<u32>) { if gpu::thread_idx().x == 0 { assert!(n > 0) } if n > 0 { fill(y, |_| 1) } }
    [false] skips_rows_after_shuffles(y: Out<u32, Rows>) {
        for (row, cells) in y {
            let mut sum = gpu::warp::sum(x[row + gpu::thread_idx().x]) + x[gpu::warp::lane()];
            for bits in [16, 8, 4, 2, 1] { sum += gpu::warp::shuffle_xor(sum, bits) }
            if sum > 0 { for (_, y) in cells { *y = sum } }
        }
    }
    [false] until_a_vote(y: Out<u32>) {
        let mut all = y.into_iter();
        loop {
            let element = all.next();
            if !gpu::warp::any(element.is_some()) { break }
            if let Some((_, y)) = element { *y = 1 }
        }
    }
    [false] returns_at_a_flag(y: Out<u32>, done: Scatter<u32>) { if done.load(0) > 0 { return } fill(y, |_| 1) }
    [true, false] skipped_after_another(y: Out<u32>, z: Out<u32>) { fill(y, |i| x[i]); if n > 0 { fill(z, |_| 1) } }
    [false] skips_rows(y: Out<u32, Rows>) { for (row, cells) in y { if x[row] > 0 { for (_, y) in cells { *y = 1 } } } }
    [false] optional(y: Out<u32>) { for (_, y) in (n > 0).then_some(y).into_iter().flatten() { *y = 1 } }
    [false; 2] skips_zipped_rows(y: Out<u32, Rows>, z: Out<u32, Rows>) {
        for (row, cells) in y.zip(z) { if x[row] > 0 { for (_, (y, z)) in cells { *y = *z } } }
    }
    [true] in_four_axes(y: Out<u32, Dims<4>>) { for ([a, .., b], y) in y { *y = x[a + b] } }
    [true] writes_rows_twice(y: Out<u32, Rows>) {
        for (_, mut row) in y { for (_, y) in &mut row { *y = 1 } if n > 0 { for (_, y) in row { *y = 2 } } }
    }
    [false] reads_rows_first(y: Out<u32, Rows>) {
        for (_, row) in y { let sum = row.iter().map(|(_, y)| y).sum(); for (_, y) in row { *y = sum } }
    }
    [false] may_walk_rows_twice(y: Out<u32, Rows>) {
        for (at, mut row) in y { for _ in 0..x[at] { for (_, y) in &mut row { *y = 1 } } }
    }
    [false] optional_output(y: Option<Out<u32>>) { if let Some(y) = y { fill(y, |i| x[i]) } }
    [false] never_iterated(y: Out<u32>) {}
    [false] only_indices(y: Out<u32>, z: Scatter<u32>) { for (i, _) in y { z.store(i, 1) } }
    [false] reduced(y: Out<u32>, most: Scatter<u32>) { y.into_iter().map(|(_, y)| *y).max().inspect(|it| most.store(0, *it)); }
}

fn expect<K: Kernel>(_: K, expected: &[bool]) {
    let kernel = K::__image().kernel().unwrap();
    let outputs = kernel.params.iter().filter(|param| param.kind.is_out());
    let found: Vec<bool> = outputs.map(|param| param.overwrites).collect();
    if found != expected {
        println!("{} overwrites {found:?}", kernel.name);
    }
}

/// In an array that is indexed at run time, the audit loses track of the outputs.
#[kernel]
fn undecided(stop: usize, a: Out<u32>, b: Out<u32>) {
    for output in std::hint::black_box([a, b]) {
        for (i, y) in output {
            if i == stop {
                break;
            }
            *y = 1;
        }
    }
}

fn main() -> choir_rt::Result<()> {
    check_overwrites();

    let dev = Device::best()?;
    let (mut a, mut b) = (dev.zeros(1000)?, dev.zeros(500)?);
    include_kernel!(undecided).launch(&dev, 1000, &mut a, &mut b)?;
    assert_eq!([a.to_vec()?, b.to_vec()?].concat(), [1; 1500]);
    include_kernel!(undecided).launch(&dev, 999, &mut a, &mut b)?;
    let error = a.to_vec().unwrap_err().to_string();
    assert!(error.contains("ended early") && error.contains("src/main.rs:"), "{error}");
    dev.synchronize().ok();
    println!("all is in order");
    Ok(())
}
