//! Kernels whose result would depend on which thread gets which element. `//~` marks each error, as in `forbidden`.

use choir_rt::layout::{Grid, Rows};
use choir_rt::prelude::*;

#[kernel]
fn returns(x: &[f32], y: Out<f32>) {
    for (i, y) in y {
        if x[i] < 0.0 { //~ the loop over `y` at line 8 can end early | `continue`
            return;
        }
        *y = x[i].sqrt();
    }
}

#[kernel]
fn breaks(n: usize, y: Out<u32, Grid>) {
    for ((row, column), y) in y {
        *y = (0..n).fold(1, |product, k| product * (k + column) as u32);
        if row == n { //~ can end early
            break;
        }
    }
}

#[kernel]
fn always_breaks(y: Out<u32>) {
    for (_, y) in y { //~ can end early
        *y = 1;
        break;
    }
}

#[kernel]
fn breaks_from_an_inner_loop(x: &[u32], y: Out<u32>) {
    'elements: for (i, y) in y {
        for k in 0..4096 {
            if x[k] == i as u32 { //~ can end early
                break 'elements;
            }
            *y += 1;
        }
    }
}

#[kernel]
fn leaves_a_row(x: &[u32], y: Out<u32, Rows>) {
    'rows: for (_, cells) in y {
        for (column, cell) in cells {
            if x[column] == 0 { //~ a row of `y` | can end early
                continue 'rows;
            }
            *cell = 1;
        }
    }
}

#[kernel]
fn leaves_the_rows(n: usize, y: Out<u32, Rows>) {
    for (row, cells) in y {
        cells.into_iter().for_each(|(_, cell)| *cell = 1);
        if row == n { //~ the loop over `y` | can end early
            break;
        }
    }
}

#[kernel]
fn let_else(x: &[u32], a: Out<u32>, b: Out<u32>) {
    for (i, (a, b)) in a.zip(b) {
        let Some(&value) = x.get(i) else { return }; //~ can end early
        (*a, *b) = (value, value);
    }
}

#[inline(never)]
fn copy(x: &[u32], y: Out<u32>) -> Option<()> {
    for (i, y) in y {
        *y = *x.get(i)?;
    }
    Some(())
}

#[kernel]
fn question_mark_in_a_helper(x: &[u32], y: Out<u32>) {
    copy(x, y); //~ can end early | in `early_ends::copy`
}

macro_rules! stop_if {
    ($condition:expr) => {
        if $condition {
            return;
        }
    };
}

#[kernel]
fn in_a_macro(x: &[u32], y: Out<u32>) {
    for (i, y) in y {
        stop_if!(x[i] == 0); //~ can end early
        *y = 1;
    }
}

#[kernel]
fn take(y: Out<u32>) {
    y.into_iter().take(3).for_each(|(_, y)| *y = 1); //~ `take` | `continue`
}

#[kernel]
fn take_while(x: &[u32], y: Out<u32>) {
    y.into_iter().take_while(|(i, _)| x[*i] > 0).for_each(|(_, y)| *y = 1); //~ can end early
}

#[kernel]
fn find(y: Out<u32>) {
    if let Some((_, y)) = y.into_iter().find(|(_, y)| **y == 0) { //~ can end early
        *y = 1;
    }
}

#[kernel]
fn any(y: Out<u32>, found: Scatter<u32>) {
    found.store(0, y.into_iter().any(|(_, y)| *y == 0).into()); //~ can end early
}

#[kernel]
fn try_for_each(x: &[u32], y: Out<u32, Grid>) {
    y.into_iter().try_for_each(|((row, _), y)| x.get(row).map(|x| *y = *x)); //~ can end early
}

#[kernel]
fn lone_next(y: Out<u32>) {
    if let Some((_, y)) = y.into_iter().next() { //~ can end early
        *y = 1;
    }
}

#[kernel]
fn next_before_the_loop(y: Out<u32>) {
    let mut elements = y.into_iter();
    elements.next(); //~ drops one element
    elements.for_each(|(_, y)| *y = 1);
}

#[kernel]
fn while_let(y: Out<u32>) {
    let mut elements = y.into_iter();
    while let Some((_, y @ 1..)) = elements.next() { //~ can end early
        *y -= 1;
    }
}

#[kernel]
fn forgotten(y: Out<u32>) {
    let mut elements = std::mem::ManuallyDrop::new(y.into_iter());
    elements.next().into_iter().for_each(|(_, y)| *y = 1); //~ can end early
}

#[kernel]
fn chained(x: &[u32], a: Out<u32>, b: Out<u32>) {
    for (i, y) in a.into_iter().chain(b) {
        if x[i] == 0 { //~ can end early
            break;
        }
        *y = 1;
    }
}

#[kernel]
fn in_step_with_another(a: Out<u32>, b: Out<u32>) {
    let mut others = b.into_iter();
    for (_, a) in a { //~ the loop over `b` | can end early
        if let Some((_, b)) = others.next() {
            *b = *a;
        }
    }
}

#[kernel]
fn zip_with_a_slice(x: &[u32], y: Out<u32>) {
    for (x, (_, y)) in x.iter().zip(y) { //~ `zip` | x[i]
        *y = *x;
    }
}

#[kernel]
fn skip(y: Out<u32>) {
    y.into_iter().skip(1).for_each(|(_, y)| *y = 1); //~ `skip`
}

#[kernel]
fn step_by(y: Out<u32, Rows>) {
    for (_, cells) in y {
        for (_, cell) in cells.into_iter().step_by(2) { //~ `step_by`
            *cell = 1;
        }
    }
}

#[kernel]
fn enumerate(y: Out<u32>) {
    for (count, y) in y.into_iter().map(|(_, y)| y).enumerate() { //~ `enumerate` | use the index
        *y = count as u32;
    }
}

#[kernel]
fn last(y: Out<u32>) {
    y.into_iter().last().into_iter().for_each(|(_, y)| *y = 1); //~ `last`
}

#[kernel]
fn some_threads_return(x: &[u32], y: Out<u32>) {
    if x[gpu::global_idx().x] == 0 { //~ only some threads | `continue`
        return;
    }
    y.into_iter().for_each(|(_, y)| *y = 1);
}

#[kernel]
fn some_threads_return_at_a_flag(x: &[u32], y: Out<u32>) {
    if gpu::thread_idx().x > 0 && x[0] == 0 { //~ only some threads
        return;
    }
    y.into_iter().for_each(|(i, y)| *y = x[i]);
}

#[kernel]
fn one_lane_takes_a_row(x: &[u32], y: Out<u32, Rows>) {
    for (row, cells) in y {
        let next = gpu::warp::shuffle_xor(x[row], 1);
        if gpu::warp::lane() == 0 && next > 0 { //~ only some threads
            cells.into_iter().for_each(|(_, cell)| *cell = 1);
        }
    }
}

#[kernel]
fn some_blocks_return(x: &[u32], y: Out<u32, Rows>) {
    if gpu::block::sum(x[gpu::global_idx().x]) == 0 { //~ only some threads
        return;
    }
    y.into_iter().flat_map(|(_, cells)| cells).for_each(|(_, y)| *y = 1);
}

#[kernel]
fn one_thread_takes_a_row(y: Out<u32, Rows>) {
    for (_, cells) in y {
        if gpu::thread_idx().x == 0 { //~ only some threads | a row of `y`
            cells.into_iter().for_each(|(_, cell)| *cell = 1);
        }
    }
}

#[kernel]
fn one_output_decides_for_another(a: Out<u32>, b: Out<u32>) {
    let mut sum = 0;
    for (_, a) in a {
        sum += *a;
    }
    if sum > 0 { //~ only some threads | `b`
        b.into_iter().for_each(|(_, b)| *b = 1);
    }
}

#[kernel]
fn drops_a_row(y: Out<u32, Rows>) {
    let mut rows = y.into_iter();
    rows.next(); //~ drops one element
    rows.flat_map(|(_, cells)| cells).for_each(|(_, y)| *y = 1);
}

#[kernel]
fn some_threads_return_before_an_array(a: Out<u32>, b: Out<u32>) {
    if gpu::warp::lane() > 3 { //~ only some threads | an output
        return;
    }
    std::hint::black_box([a, b]).into_iter().flatten().for_each(|(_, y)| *y = 1);
}

#[inline(never)]
fn is_leader() -> bool {
    gpu::thread_idx().x == 0
}

#[kernel]
fn a_helper_decides(y: Out<u32>) {
    if is_leader() { //~ only some threads
        y.into_iter().for_each(|(_, y)| *y = 1);
    }
}

#[kernel]
fn leaves_the_first_walk(y: Out<u32, Rows>) {
    for (_, mut row) in y {
        for (column, y) in &mut row { //~ can end early | a row of `y`
            if column == 40 {
                break;
            }
            *y = 1;
        }
        row.into_iter().for_each(|(_, y)| *y += 1);
    }
}

#[kernel]
fn one_thread_walks_again(y: Out<u32, Rows>) {
    for (_, mut row) in y {
        row.iter_mut().for_each(|(_, y)| *y = 1);
        if gpu::thread_idx().x == 0 { //~ only some threads | a row of `y`
            row.iter_mut().for_each(|(_, y)| *y += 1);
        }
    }
}

#[kernel]
fn counts_a_borrowed_row(y: Out<u32, Rows>, z: Scatter<u32>) {
    for (_, row) in y {
        for (position, (_, y)) in row.iter().enumerate() { //~ `enumerate`
            z.store(position, *y);
        }
    }
}

#[derive(choir_rt::KernelArgs)]
struct Volume<'a> {
    cells: Out<'a, u32, choir_rt::layout::Dims<3>>,
}

#[kernel]
fn leaves_a_field(volume: Volume) {
    for ([plane, _, _], y) in volume.cells {
        if plane == 2 { //~ can end early | `volume.cells`
            return;
        }
        *y = 1;
    }
}

#[kernel]
fn counts_a_field(volume: Volume) {
    for (position, (_, y)) in volume.cells.into_iter().enumerate() { //~ `enumerate`
        *y = position as u32;
    }
}

fn main() {}
