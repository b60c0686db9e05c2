//! No two threads can get one element of an `Out` (oxide#34).

use choir_rt::layout::{Grid, Rows};
use choir_rt::prelude::*;

#[kernel]
fn by_index(mut values: Out<f32>) {
    values[gpu::thread_idx().x / 2] = 1.0;
}

#[kernel]
fn twice(values: Out<f32>) {
    let _ = (values.into_iter(), values.into_iter());
}

#[kernel]
fn own_width(mut values: Out<f32, Rows>) {
    values.columns = 2 + gpu::thread_idx().x % 2;
}

#[kernel]
fn two_layouts(rows: Out<f32, Rows>, grid: Out<f32, Grid>) {
    let _ = rows.zip(grid);
}

fn main() {}
