use choir_rt::prelude::*;

pub fn values() -> [u32; 3] {
    [renamed::value(), renamed::FEATURE, choir_patched::VALUE]
}

#[kernel(block = 1)]
pub fn report(out: Scatter<[u32; 3]>) {
    let tile = shared!([[u32; 3]; 1]);
    tile.store(0, values());
    gpu::barrier();
    out.store(0, tile.load(0));
}

#[kernel(instances(<f32>, <u8>))]
pub fn double<T: Copy + std::ops::Add<Output = T>>(values: Out<T>) {
    for (_, value) in values {
        *value = *value + *value;
    }
}

#[derive(choir_rt::KernelArgs)]
pub struct Spring<'a> {
    pub lengths: &'a [f32],
    pub stiffness: f32,
}
