//! Makes tensor maps.

use super::{Array, Out};
use crate::failure::violation;
use crate::memory::Memory;
use crate::ptx::Type;
use crate::tensor_map::{ELEMENTS, SIZE, TensorMap};

const FIRST_FLOAT: usize = 6;

api! {
    fn cuTensorMapEncodeTiled(
        driver,
        map: Out<[u8; SIZE]>,
        data_type: u32,
        rank: u32,
        address: u64,
        sizes: Array<u64>,
        strides: Array<u64>,
        tile: Array<u32>,
        steps: Array<u32>,
        interleave: u32,
        swizzle: u32,
        promotion: u32,
        fill: u32,
    ) {
        let require = |holds: bool, rule: &str| if holds { Ok(()) } else { Err(violation!(INVALID_VALUE, "{rule}")) };
        let (data_type, rank, align) = (data_type as usize, rank as usize, if interleave == 2 { 32 } else { 16 });
        driver.current()?;
        require(map.0.addr().is_multiple_of(64), "the map must be aligned to 64 bytes")?;
        require(data_type < ELEMENTS.len(), "unknown element type")?;
        require(interleave <= 2 && swizzle <= 3 && promotion <= 3 && fill <= 1, "unknown mode")?;
        require((if interleave == 0 { 1 } else { 3 }..=5).contains(&rank), "the rank is 1 to 5; 3 up if interleaved")?;
        require(address.is_multiple_of(align), "the address must be aligned to 16 bytes; 32 if so interleaved")?;
        require(Memory::is_device_address(address) || driver.memory.containing(address).is_some(), "a bad address")?;
        // SAFETY: the caller passed an element for each dimension, but no stride for the first.
        let (sizes, strides, tile, steps) =
            unsafe { (sizes.slice(rank)?, strides.slice(rank - 1)?, tile.slice(rank)?, steps.slice(rank)?) };
        require(sizes.iter().all(|size| (1..=1 << 32).contains(size)), "a size is 1 to 2^32")?;
        require(strides.iter().all(|stride| stride % align == 0 && stride >> 40 == 0), "a misaligned or huge stride")?;
        require(tile.iter().all(|size| (1..=256).contains(size)), "a box size is 1 to 256")?;
        require(steps.iter().all(|step| (1..=8).contains(step)), "an element stride is 1 to 8")?;
        let row = u64::from(tile[0]) * Type::named(ELEMENTS[data_type]).expect("these are types").size() as u64;
        require(interleave != 0 || row.is_multiple_of(16), "a row of the box must be a multiple of 16 bytes")?;
        require(interleave != 0 || swizzle == 0 || row <= 16 << swizzle, "a row of the box must fit the swizzle")?;
        require(interleave != 2 || swizzle == 1, "32-byte interleaving needs the 32-byte swizzle")?;
        require(fill == 0 || data_type >= FIRST_FLOAT, "only floats can be filled with NaN")?;
        let mut described = TensorMap {
            address,
            rank,
            data_type: data_type as u8,
            swizzle: swizzle as u8,
            fills_with_nan: fill == 1,
            is_interleaved: interleave != 0,
            ..TensorMap::default()
        };
        described.strides[1..rank].copy_from_slice(strides);
        for axis in 0..rank {
            described.sizes[axis] = sizes[axis];
            described.tile[axis] = tile[axis] as u16;
            described.steps[axis] = steps[axis] as u8;
        }
        map.set(described.encode())
    }
}
