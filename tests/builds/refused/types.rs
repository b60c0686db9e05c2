use choir_rt::prelude::*;

#[derive(Clone, Copy)]
struct Underived(f32);

#[derive(Clone, Copy, DeviceCopy)]
struct Borrowing<'a>(&'a f32);

#[derive(Clone, Copy, DeviceCopy)]
struct Pointing {
    address: &'static f32,
}

#[kernel]
fn vector(_values: Vec<f32>) {}

#[kernel]
fn underived(_values: &[Underived]) {}

// A race could give a `bool` any bits.
#[kernel]
fn racy_flags(_flags: Scatter<bool>) {}

fn main() {}
