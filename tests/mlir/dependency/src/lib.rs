use choir_rt::prelude::*;

pub fn fill(device: &Device, value: i32, out: &mut View<i32>) -> choir_rt::Result<()> {
    // SAFETY: a linalg op stays within its operands.
    unsafe { include_kernel!("kernels/fill.mlir", fill).launch(device, value, out) }
}

pub fn fill_on_ascend(device: &Device, value: i32, out: &mut View<i32>) -> choir_rt::Result<()> {
    // SAFETY: the model checks every access.
    unsafe { include_kernel!("kernels/fill.pto", fill).launch(device, value, out) }
}
