//! Copies of whole tiles between a buffer and shared memory, by the tensor memory accelerator.

use super::Barrier;
use crate::{Backend, DeviceCopy, Error, ErrorKind, MemRef, Result, View};
use bytemuck::Pod;
use core::marker::PhantomData;

mod op {
    operations! {
        unsafe fn tma_acquire(map: *const u8);
        unsafe fn tma_prefetch(map: *const u8);
        unsafe fn tma_load_1(map: *const u8, to: *mut u8, barrier: *mut u64, a: i32);
        unsafe fn tma_load_2(map: *const u8, to: *mut u8, barrier: *mut u64, a: i32, b: i32);
        unsafe fn tma_load_3(map: *const u8, to: *mut u8, barrier: *mut u64, a: i32, b: i32, c: i32);
        unsafe fn tma_load_4(map: *const u8, to: *mut u8, barrier: *mut u64, a: i32, b: i32, c: i32, d: i32);
        unsafe fn tma_load_5(map: *const u8, to: *mut u8, barrier: *mut u64, a: i32, b: i32, c: i32, d: i32, e: i32);
        unsafe fn tma_load_multicast_1(map: *const u8, to: *mut u8, barrier: *mut u64, blocks: u32, a: i32);
        unsafe fn tma_load_multicast_2(map: *const u8, to: *mut u8, barrier: *mut u64, blocks: u32, a: i32, b: i32);
        unsafe fn tma_load_multicast_3(map: *const u8, to: *mut u8, barrier: *mut u64, blocks: u32, a: i32, b: i32, c: i32);
        unsafe fn tma_load_multicast_4(map: *const u8, to: *mut u8, barrier: *mut u64, blocks: u32, a: i32, b: i32, c: i32, d: i32);
        unsafe fn tma_load_multicast_5(map: *const u8, to: *mut u8, barrier: *mut u64, blocks: u32, a: i32, b: i32, c: i32, d: i32, e: i32);
        unsafe fn tma_store_1(map: *const u8, from: *const u8, a: i32);
        unsafe fn tma_store_2(map: *const u8, from: *const u8, a: i32, b: i32);
        unsafe fn tma_store_3(map: *const u8, from: *const u8, a: i32, b: i32, c: i32);
        unsafe fn tma_store_4(map: *const u8, from: *const u8, a: i32, b: i32, c: i32, d: i32);
        unsafe fn tma_store_5(map: *const u8, from: *const u8, a: i32, b: i32, c: i32, d: i32, e: i32);
        safe fn tma_commit();
        unsafe fn tma_wait(pending: u32);
        unsafe fn tma_wait_read(pending: u32);
    }
}

/// How a tile's rows are scrambled in shared memory, so that reading down a column meets no bank conflict.
///
/// Within each row of that many bytes, the number of each 16-byte piece is xor-ed with the address's bits from 7 up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Swizzle {
    /// Plain rows. The tile is aligned to 128 bytes.
    #[doc(alias = "CU_TENSOR_MAP_SWIZZLE_NONE")]
    None,
    /// Rows of 32 bytes. The tile is aligned to 256.
    #[doc(alias = "CU_TENSOR_MAP_SWIZZLE_32B")]
    Bytes32,
    /// Rows of 64 bytes. The tile is aligned to 512.
    #[doc(alias = "CU_TENSOR_MAP_SWIZZLE_64B")]
    Bytes64,
    /// Rows of 128 bytes. The tile is aligned to 1024.
    #[doc(alias = "CU_TENSOR_MAP_SWIZZLE_128B")]
    Bytes128,
}

/// Describes an array of `RANK` dimensions, and the tile that one copy moves. Sizes and coordinates are given
/// outermost first: `[row, column]`.
///
/// Make it on the host, and take it as a parameter: by value, or uploaded as a `&TensorMap`. It holds only the array's
/// address, so pass the array to the kernel as well, as a slice or a `Scatter`: that keeps it alive and orders the launch.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct TensorMap<T, const RANK: usize = 2> {
    opaque: [u64; 16],
    element: PhantomData<T>,
}

// SAFETY: the address in it is a device's, and only `unsafe` methods use it.
unsafe impl<T: DeviceCopy, const RANK: usize> DeviceCopy for TensorMap<T, RANK> {
    const IDENTITY: u64 = crate::__private::identity_of("TensorMap", &[T::IDENTITY, RANK as u64]);
}

/// `CUtensorMap`, which CUDA 13 aligns more than a device needs.
#[repr(C, align(128))]
pub struct EncodedMap(pub [u64; 16]);

impl EncodedMap {
    /// Mends what the driver has made for an array that spans so many `bytes`.
    ///
    /// Drivers set bit 85 in the maps of some arrays below 128 KiB, and Blackwell may then fault. NVIDIA's notes on
    /// release 595.71.05 say to clear it. Drivers for CUDA 13.3 are reported to have the fault, so none is exempt.
    pub fn mend(&mut self, architecture: &str, bytes: usize) {
        let capability = architecture.strip_prefix("sm_").and_then(|number| number.parse().ok());
        if matches!(capability, Some(100u32..130)) && bytes < 128 << 10 {
            self.0[1] &= !(1 << 21);
        }
    }
}

/// The `choir` command calls it too.
#[doc(alias = "cuTensorMapEncodeTiled")]
pub type EncodeMap = unsafe extern "C" fn(
    *mut EncodedMap,
    u32,
    u32,
    u64,
    *const u64,
    *const u64,
    *const u32,
    *const u32,
    u32,
    u32,
    u32,
    u32,
) -> i32;
#[doc(alias = "CU_TENSOR_MAP_INTERLEAVE_NONE")]
const NOT_INTERLEAVED: u32 = 0;
#[doc(alias = "CU_TENSOR_MAP_L2_PROMOTION_L2_128B")]
const FETCH_128_BYTES_TO_L2: u32 = 2;
#[doc(alias = "CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE")]
const FILL_WITH_ZEROS: u32 = 0;
const MAKE: &str = "make a tensor map";
/// They serve for any element, since copies only move bytes.
#[doc(alias("CU_TENSOR_MAP_DATA_TYPE_UINT8", "CU_TENSOR_MAP_DATA_TYPE_UINT16"))]
#[doc(alias("CU_TENSOR_MAP_DATA_TYPE_UINT32", "CU_TENSOR_MAP_DATA_TYPE_UINT64"))]
const UNSIGNED_TYPES: [u32; 4] = [0, 1, 2, 4];

impl<T: DeviceCopy + Pod, const RANK: usize> TensorMap<T, RANK> {
    /// Describes `view` as an array of that `shape`.
    ///
    /// The view starts on a multiple of 16 bytes, and its rows and the tile's are multiples of 16 bytes. Each of the
    /// tile's sizes is 256 at most, and its rows are no longer than the swizzle's.
    pub fn new(view: &View<T>, shape: [usize; RANK], tile: [usize; RANK], swizzle: Swizzle) -> Result<Self> {
        if shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size)) != Some(view.len()) {
            let error =
                Error::invalid(format_args!("the shape {shape:?} does not match the view's {} elements", view.len()));
            return Err(error.during(MAKE, view.device().name()));
        }
        Self::strided(view.memref(shape)?, tile, swizzle)
    }

    /// As [`Self::new`], for an array with gaps, or with its outer axes in any order. Its last stride is 1, and the others
    /// are positive multiples of 16 bytes.
    pub fn strided(array: MemRef<'_, T, RANK>, tile: [usize; RANK], swizzle: Swizzle) -> Result<Self> {
        let data_type = const {
            assert!(matches!(RANK, 1..=5), "a tensor map has from 1 to 5 dimensions");
            assert!(matches!(size_of::<T>(), 1 | 2 | 4 | 8), "a tensor map's elements have 1, 2, 4 or 8 bytes");
            UNSIGNED_TYPES[size_of::<T>().ilog2() as usize]
        };
        let (view, device) = (array.view(), array.view().device());
        let failure = |error: Error| error.during(MAKE, device.name());
        Self::check(array, tile, swizzle).map_err(|reason| failure(Error::invalid(reason)))?;
        let encode = device.driver_symbol("cuTensorMapEncodeTiled").filter(|_| device.backend() == Backend::Cuda);
        let encode = encode.ok_or_else(|| {
            failure(Error::new(
                ErrorKind::Unsupported,
                "tensor maps need an NVIDIA GPU, and a driver for CUDA 12 or later",
            ))
        })?;
        device.make_current()?;

        // The driver lists the axes from the last, and leaves out that one's stride.
        let (mut sizes, mut tile) = (array.shape().map(|size| size as u64), tile.map(|size| size as u32));
        sizes.reverse();
        tile.reverse();
        let (mut strides, mut reach) = ([0; RANK], sizes[0] * size_of::<T>() as u64);
        for ((slot, &size), stride) in
            strides.iter_mut().zip(&sizes[1..]).zip(array.strides().into_iter().rev().skip(1))
        {
            // It checks even a stride that is never used.
            *slot = if size == 1 { reach.next_multiple_of(16) } else { (stride * size_of::<T>()) as u64 };
            reach = reach.max(*slot * size);
        }
        let mut map = EncodedMap([0; 16]);
        // SAFETY: the type is the declaration in `cuda.h`. Each array has `RANK` elements.
        let code = unsafe {
            core::mem::transmute::<*mut core::ffi::c_void, EncodeMap>(encode.as_ptr())(
                &mut map,
                data_type,
                RANK as u32,
                view.as_raw(),
                sizes.as_ptr(),
                strides.as_ptr(),
                tile.as_ptr(),
                [1; RANK].as_ptr(),
                NOT_INTERLEAVED,
                swizzle as u32,
                FETCH_128_BYTES_TO_L2,
                FILL_WITH_ZEROS,
            )
        };
        if code != 0 {
            return Err(failure(Error::new(ErrorKind::Driver, format_args!("cuTensorMapEncodeTiled gave {code}"))));
        }
        let span =
            1 + array.shape().iter().zip(array.strides()).map(|(size, stride)| (size - 1) * stride).sum::<usize>();
        map.mend(&device.properties().architecture, span * size_of::<T>());
        Ok(Self { opaque: map.0, element: PhantomData })
    }

    /// The driver would say only that some value is invalid.
    fn check(array: MemRef<'_, T, RANK>, tile: [usize; RANK], swizzle: Swizzle) -> Result<(), String> {
        let row_bytes = |sizes: [usize; RANK]| sizes[RANK - 1].saturating_mul(size_of::<T>());
        let widest = if swizzle == Swizzle::None { usize::MAX } else { 16 << swizzle as u32 };
        let (view, shape, strides) = (array.view(), array.shape(), array.strides());
        let outer_axes = shape.into_iter().zip(strides).take(RANK - 1).rev().filter(|&(size, _)| size > 1);
        let odd_stride = outer_axes
            .map(|(_, stride)| stride * size_of::<T>())
            .find(|&bytes| bytes == 0 || !bytes.is_multiple_of(16));
        if !shape.iter().all(|size| (1..=1 << 31).contains(size)) {
            Err(format!("each size in the shape {shape:?} must be from 1 to 2^31"))
        } else if !tile.iter().all(|size| (1..=256).contains(size)) {
            Err(format!("each size in the tile {tile:?} must be from 1 to 256"))
        } else if !view.as_raw().is_multiple_of(16) {
            Err("the view must start on a multiple of 16 bytes".into())
        } else if shape[RANK - 1] > 1 && strides[RANK - 1] != 1 {
            Err(format!("the last of the strides {strides:?} must be 1"))
        } else if odd_stride == Some(0) {
            Err(format!("the strides {strides:?} repeat elements; give such an axis the size 1"))
        } else if let Some(bytes) = odd_stride {
            Err(format!("the array's rows have {bytes} bytes; pad them to a multiple of 16"))
        } else if !row_bytes(tile).is_multiple_of(16) {
            Err(format!("the tile's rows have {} bytes, and must have a multiple of 16", row_bytes(tile)))
        } else if row_bytes(tile) > widest {
            Err(format!("the tile's rows have {} bytes, and the swizzle allows {widest}", row_bytes(tile)))
        } else {
            Ok(())
        }
    }

    /// Makes the accelerator see the map as it was uploaded, and starts fetching it. A thread calls this before its
    /// first copy with a map in a buffer. A parameter by value needs none.
    ///
    /// # Safety
    /// `self` is in a buffer, and is no copy on the kernel's stack.
    pub unsafe fn prepare(&self) {
        // SAFETY: the caller's promise.
        unsafe {
            op::tma_acquire((&raw const *self).cast());
            op::tma_prefetch((&raw const *self).cast());
        }
    }

    /// Starts copying the tile whose first element is `at` to shared memory, with zeros for what lies outside the
    /// array. One thread calls it. The whole tile's bytes count towards `barrier`.
    ///
    /// # Safety
    /// The map is a parameter by value or is [prepared](Self::prepare), and its array is alive. `to` has room for the
    /// tile in shared memory, aligned as the [`Swizzle`] says, and nothing uses it until the barrier's phase ends. The
    /// last coordinate is a multiple of 16 bytes.
    pub unsafe fn load(&self, to: *mut T, at: [i32; RANK], barrier: Barrier<'_>) {
        let (map, to, barrier) = ((&raw const *self).cast(), to.cast(), barrier.at);
        // SAFETY: the caller's promise.
        unsafe {
            match at[..] {
                [a] => op::tma_load_1(map, to, barrier, a),
                [b, a] => op::tma_load_2(map, to, barrier, a, b),
                [c, b, a] => op::tma_load_3(map, to, barrier, a, b, c),
                [d, c, b, a] => op::tma_load_4(map, to, barrier, a, b, c, d),
                [e, d, c, b, a] => op::tma_load_5(map, to, barrier, a, b, c, d, e),
                _ => unreachable!(),
            }
        }
    }

    /// As [`Self::load`], to the same place in each block of the cluster whose rank's bit is set in `blocks`. The tile's
    /// bytes count towards the same barrier in each.
    ///
    /// # Safety
    /// As for [`Self::load`], in each of those blocks. A [cluster barrier](crate::gpu::cluster::barrier) has followed the
    /// start of their barriers, and none of them ends before its copy is in.
    pub unsafe fn load_multicast(&self, to: *mut T, at: [i32; RANK], barrier: Barrier<'_>, blocks: u16) {
        let (map, to, barrier, blocks) = ((&raw const *self).cast(), to.cast(), barrier.at, blocks.into());
        // SAFETY: the caller's promise.
        unsafe {
            match at[..] {
                [a] => op::tma_load_multicast_1(map, to, barrier, blocks, a),
                [b, a] => op::tma_load_multicast_2(map, to, barrier, blocks, a, b),
                [c, b, a] => op::tma_load_multicast_3(map, to, barrier, blocks, a, b, c),
                [d, c, b, a] => op::tma_load_multicast_4(map, to, barrier, blocks, a, b, c, d),
                [e, d, c, b, a] => op::tma_load_multicast_5(map, to, barrier, blocks, a, b, c, d, e),
                _ => unreachable!(),
            }
        }
    }

    /// Starts copying a tile from shared memory to the array, leaving out what lies past its ends. One thread calls
    /// it, and then [`commit_stores`].
    ///
    /// # Safety
    /// As for [`Self::load`]. The launch may write the array, and no coordinate is negative. Those who wrote the tile
    /// have called [`fence_async`](super::fence_async) and passed a barrier, and it stays as it is, and the block
    /// alive, until [`wait_for_store_sources`].
    pub unsafe fn store(&self, from: *const T, at: [i32; RANK]) {
        let (map, from) = ((&raw const *self).cast(), from.cast());
        // SAFETY: the caller's promise.
        unsafe {
            match at[..] {
                [a] => op::tma_store_1(map, from, a),
                [b, a] => op::tma_store_2(map, from, a, b),
                [c, b, a] => op::tma_store_3(map, from, a, b, c),
                [d, c, b, a] => op::tma_store_4(map, from, a, b, c, d),
                [e, d, c, b, a] => op::tma_store_5(map, from, a, b, c, d, e),
                _ => unreachable!(),
            }
        }
    }
}

/// Makes a group of the tensor stores that this thread has started since its last group.
pub fn commit_stores() {
    op::tma_commit();
}

/// Waits until all but the latest `PENDING` of this thread's groups of stores are done.
pub fn wait_for_stores<const PENDING: u32>() {
    // SAFETY: the argument is a constant.
    unsafe { op::tma_wait(PENDING) }
}

/// Waits until all but the latest `PENDING` of this thread's groups of stores have read their shared memory.
pub fn wait_for_store_sources<const PENDING: u32>() {
    // SAFETY: the argument is a constant.
    unsafe { op::tma_wait_read(PENDING) }
}

#[cfg(test)]
mod tests {
    use super::EncodedMap;

    #[test]
    fn only_small_maps_on_blackwell_lose_bit_85() {
        for (architecture, bytes, lost) in [
            ("sm_100", 16, &[85][..]),
            ("sm_121", (128 << 10) - 1, &[85]),
            ("sm_100", 128 << 10, &[]),
            ("sm_90", 16, &[]),
            ("sm_130", 16, &[]),
        ] {
            let mut map = EncodedMap([u64::MAX; 16]);
            map.mend(architecture, bytes);
            let cleared: Vec<usize> = (0..1024).filter(|bit| map.0[bit / 64] >> (bit % 64) & 1 == 0).collect();
            assert_eq!(cleared, lost, "{bytes} bytes on {architecture}");
        }
    }
}
