use choir_rt::closure;
use choir_rt::prelude::*;

#[kernel]
fn map(f: impl Fn(f32) -> f32, y: Out<f32>) {
    for (_, y) in y {
        *y = f(*y);
    }
}

#[kernel]
fn borrowed(f: &impl Fn(f32) -> f32) {}

#[kernel]
fn optional(f: Option<impl Fn(f32) -> f32>) {}

#[kernel(instances(<f32>))]
fn listed<T>(f: impl Fn(T) -> T) {}

fn launches(dev: &Device, y: &mut View<f32>, scale: f32, table: &'static [f32]) {
    let _ = include_kernel!(map).launch(dev, |v: f32| v * 2.0, y);
    let _ = include_kernel!(map).launch(dev, closure!([] |v: f32| v * scale), y);
    let _ = include_kernel!(map).launch(dev, closure!([table] |v: f32| v * table[0]), y);
    let _ = include_kernel!(map).launch(dev, closure!([&scale] |v: f32| v * scale), y);
    let _ = include_kernel!(map).launch(dev, closure!(f32::sqrt), y);
}

fn main() {}
