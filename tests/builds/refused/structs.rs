use choir_rt::{KernelArgs, prelude::*};

#[derive(KernelArgs)]
enum Either<'a> {
    Left(&'a [f32]),
}

#[derive(KernelArgs)]
struct Mutable<'a>(&'a mut [f32]);

#[derive(KernelArgs)]
struct Forever(&'static [f32]);

#[derive(KernelArgs)]
struct Owning(Vec<f32>);

struct Underived<'a>(&'a [f32]);

#[kernel]
fn underived(_cache: Underived) {}

#[kernel]
fn optional_reference(_bias: Option<&f32>) {}

#[kernel]
fn optional_tile(_tile: Option<Shared<f32>>) {}

#[derive(KernelArgs)]
struct Six<'a>(Option<&'a [f32]>, Option<&'a [f32]>, &'a [f32], f32);

#[kernel]
fn too_many(_a: Six, _b: Six, _c: Six, _d: Six, _e: Six, _f: Six) {}

mod private {
    #[derive(choir_rt::KernelArgs)]
    pub struct Step<'a> {
        pub from: &'a [f32],
        pub to: choir_rt::Out<'a, f32>,
    }

    #[derive(choir_rt::KernelArgs)]
    pub struct Sealed(u32);
}
use private::*;

#[kernel]
fn step(_step: Step) {}

fn in_place(dev: &Device, mut y: Buffer<f32>) {
    let _ = include_kernel!(step).launch(dev, StepArgs { from: &y, to: &mut y });
}

fn launches(dev: &Device, x: &Buffer<f32>, y: &mut Buffer<f32>) {
    let _ = include_kernel!(step).launch(dev, StepArgs { from: x, to: x });
    let _ = include_kernel!(step).launch(dev, (x, y));
}

fn private_field() {
    let _ = SealedArgs(1);
}

#[kernel]
fn foreign(_counters: &[std::num::Wrapping<u8>]) {}

fn main() {}
