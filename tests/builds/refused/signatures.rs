use choir_rt::prelude::*;

#[kernel]
fn mutable(values: &mut [f32]) {}

#[kernel]
fn text(name: &str) {}

#[kernel]
fn pointer(address: *const f32) {}

#[kernel]
fn nested(rows: &[&[f32]]) {}

#[kernel]
fn callback(function: &dyn Fn(f32) -> f32) {}

#[kernel]
fn forever(values: &'static [f32]) {}

#[kernel]
fn returns(value: f32) -> f32 {
    value
}

#[kernel]
async fn asynchronous() {}

#[kernel(instances(<f32>))]
fn not_generic() {}

#[kernel(threads = 256)]
fn unknown_option() {}

#[kernel(block = 2048)]
fn large_block() {}

#[kernel]
fn unknown_layout(values: Out<f32, u8>) {}

fn main() {
    let _ = Device::best();
}
