use choir_rt::prelude::*;

#[kernel]
fn gather(at: &[u32], from: &[f32], to: Out<f32>) {
    for (i, to) in to {
        let key = at.get(i).copied().unwrap_or(0);
        *to = from[key as usize] * [0.5, 2.0][i % 2];
    }
}

#[kernel(instances(<1>, <2>))]
fn add_up<const STEP: usize>(ends: &[u32], from: &[f32], to: Out<f32>) {
    for (i, to) in to {
        let end = ends.get(i).copied().unwrap_or(0) as usize;
        *to = (0..end).map(|j| from[j * STEP]).sum();
    }
}

#[kernel]
fn clear(to: Out<f32>) {
    for (_, to) in to {
        *to = 0.0;
    }
}

fn main() {
    let sums = [include_kernel!(add_up::<1>).targets(), include_kernel!(add_up::<2>).targets()];
    println!("{:?}", (include_kernel!(gather).targets(), sums, include_kernel!(clear).targets()));
}
