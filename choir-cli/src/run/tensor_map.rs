//! `nvgpu.tma.create.descriptor`.

use super::descriptor::Descriptor;
use super::session::or_exit;
use crate::failure::{bail, failure};
use choir_rt::__private::{EncodeMap, EncodedMap, raw};
use std::ffi::c_void;

/// The bytes in an element of each `CUtensorMapDataType`.
const ELEMENT_BYTES: [u64; 13] = [1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4];

/// Gives the device's address of a new tensor map.
///
/// # Safety
/// `descriptor` is that of a memref of this rank, and `box_sizes` has as many numbers.
pub unsafe extern "C" fn encode_tensor_map(
    rank: usize,
    descriptor: *const u64,
    data_type: u32,
    interleave: u32,
    swizzle: u32,
    l2_promotion: u32,
    fill: u32,
    box_sizes: *const u64,
) -> u64 {
    or_exit(|session| {
        let missing =
            || failure!("`nvgpu.tma.create.descriptor` needs CUDA 12, and the device is {}", session.device.name());
        let encode = session.device.driver_symbol("cuTensorMapEncodeTiled").ok_or_else(missing)?;
        // SAFETY: the caller's promise.
        let (memref, box_sizes) =
            unsafe { (Descriptor::read(descriptor, rank), std::slice::from_raw_parts(box_sizes, rank)) };
        // The driver counts dimensions from the innermost, and takes no stride for that one.
        let bytes = ELEMENT_BYTES.get(data_type as usize).copied().unwrap_or_default();
        let sizes: Vec<u64> = memref.sizes.iter().rev().copied().collect();
        let strides: Vec<u64> = memref.strides.iter().rev().skip(1).map(|stride| stride * bytes).collect();
        let box_sizes: Vec<u32> = box_sizes.iter().rev().map(|size| *size as u32).collect();
        let (mut map, steps) = (EncodedMap([0; 16]), vec![1; rank]);
        let address = session.on_device(memref.aligned + memref.offset * bytes);
        session.device.make_current()?;
        // SAFETY: this is the driver's signature, and each array has the length that it reads.
        let code = unsafe {
            let encode = std::mem::transmute::<*mut c_void, EncodeMap>(encode.as_ptr());
            let (sizes, strides, box_sizes, steps) =
                (sizes.as_ptr(), strides.as_ptr(), box_sizes.as_ptr(), steps.as_ptr());
            encode(
                &mut map,
                data_type,
                rank as u32,
                address,
                sizes,
                strides,
                box_sizes,
                steps,
                interleave,
                swizzle,
                l2_promotion,
                fill,
            )
        };
        if code != 0 {
            bail!("the driver refused `nvgpu.tma.create.descriptor` with error {code}");
        }
        let last: u64 = memref.sizes.iter().zip(memref.strides).map(|(size, stride)| (size - 1) * stride).sum();
        map.mend(&session.device.properties().architecture, ((last + 1) * bytes) as usize);
        let copy = session.allocate(size_of::<EncodedMap>(), false)?;
        // SAFETY: both ranges hold a map, and the copy ends before this one goes.
        unsafe { raw::copy(&session.device, copy, map.0.as_ptr() as u64, size_of::<EncodedMap>()) }?;
        session.device.synchronize()?;
        Ok(copy)
    })
}
