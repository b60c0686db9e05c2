//! Three kernels that read one large table, which the test writes.

use choir_rt::prelude::*;

static BY_REFERENCE: &[u8] = include_bytes!("../table.bin");
const BY_VALUE: [u8; 16 << 20] = *include_bytes!("../table.bin");

#[kernel]
fn through_static(at: &[u32], found: Out<u8>) {
    for (i, found) in found {
        *found = BY_REFERENCE[at[i] as usize];
    }
}

#[kernel]
fn through_const(at: &[u32], found: Out<u8>) {
    for (i, found) in found {
        *found = BY_VALUE[at[i] as usize];
    }
}

#[kernel]
fn from_the_end(at: &[u32], found: Out<u8>) {
    for (i, found) in found {
        *found = BY_REFERENCE.iter().rev().nth(at[i] as usize).copied().unwrap_or(0);
    }
}

fn main() -> choir_rt::Result<()> {
    let device = Device::best()?;
    let (at, mut found) = (device.upload(&[0, 1_000_000, (16 << 20) - 1])?, device.zeros(3)?);
    include_kernel!(through_static).launch(&device, &at, &mut found)?;
    println!("{:?}", found.to_vec()?);
    include_kernel!(through_const).launch(&device, &at, &mut found)?;
    println!("{:?}", found.to_vec()?);
    include_kernel!(from_the_end).launch(&device, &at, &mut found)?;
    println!("{:?}", found.to_vec()?);
    Ok(())
}
