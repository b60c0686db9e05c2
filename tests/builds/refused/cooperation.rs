use choir_rt::prelude::*;

#[kernel(cooperative = true)]
fn with_a_value() {}

#[kernel(cluster)]
fn without_a_size() {}

#[kernel(cluster = (1, 1, 1, 2))]
fn four_axes() {}

#[kernel(cooperative, cluster = 2)]
fn both() {}

fn main() {}
