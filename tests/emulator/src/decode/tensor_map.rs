//! `tensormap`: making a tensor map on the device.

use super::Decoder;
use crate::failure::{Result, invalid, violation};
use crate::machine::each_lane;
use crate::ptx::{Space, Type};
use crate::tensor_map::{self, MAX_RANK, TensorMap};

const FIELDS: &[&str] = &["global_address", "rank", "elemtype", "interleave_layout", "swizzle_mode", "fill_mode"];
const FIELDS_OF_AN_AXIS: &[&str] = &["box_dim", "global_dim", "global_stride", "element_stride"];

fn replace(map: &mut TensorMap, field: &str, axis: usize, value: u64) -> Result {
    match (field, value) {
        ("global_address", _) if value.is_multiple_of(16) => map.address = value,
        ("rank", 0..5) => map.rank = value as usize + 1,
        // PTX has the flushing `f32` before `f64` and `bf16`, and the driver has it after them.
        ("elemtype", 8..=10) => map.data_type = [10, 8, 9][value as usize - 8],
        ("elemtype", 0..=12) => map.data_type = value as u8,
        ("interleave_layout", 0..=2) => map.is_interleaved = value != 0,
        ("swizzle_mode", 0..=3) => map.swizzle = value as u8,
        ("fill_mode", 0..=1) => map.fills_with_nan = value != 0,
        ("box_dim", 1..=256) => map.tile[axis] = value as u16,
        ("global_dim", _) => map.sizes[axis] = value,
        ("global_stride", _) if axis + 1 < MAX_RANK && value.is_multiple_of(16) => map.strides[axis + 1] = value,
        ("element_stride", 1..=8) => map.steps[axis] = value as u8,
        _ => return Err(violation!(ILLEGAL_INSTRUCTION, "a tensor map's {field} cannot be {value}")),
    }
    Ok(())
}

impl Decoder<'_, '_> {
    pub(super) fn tensor_map(&mut self) -> Result {
        self.needs_target(90)?;
        if self.required(&["replace", "cp_fenceproxy"])? == "cp_fenceproxy" {
            return self.publish_tensor_map();
        }
        self.required(&["tile"])?;
        self.required(&["b1024"])?;
        let of_an_axis = self.choice(FIELDS_OF_AN_AXIS);
        let field = of_an_axis.map_or_else(|| self.required(FIELDS), Ok)?;
        let axis = if of_an_axis.is_some() { self.immediate(1)? as usize } else { 0 };
        if axis >= MAX_RANK {
            return Err(invalid!("a tensor map has {MAX_RANK} dimensions at most"));
        }
        let (space, ty) = (self.space(), self.ty()?);
        let (address, [value]) = (self.address(0, space)?, self.sources(1 + usize::from(of_an_axis.is_some()), [ty])?);
        self.effect(move |warp, spaces, mask| {
            each_lane(mask, |lane| {
                let bytes = spaces.access(&mut [], space, address.of(&warp.registers, lane), tensor_map::SIZE, true)?;
                // Triton starts from zeros.
                let mut map = TensorMap::decode(bytes).unwrap_or_default();
                replace(&mut map, field, axis, ty.extend(warp.registers[value][lane]))?;
                bytes.copy_from_slice(&map.encode());
                Ok(())
            })
        });
        Ok(())
    }

    fn publish_tensor_map(&mut self) -> Result {
        ["global", "shared::cta", "tensormap::generic", "release"]
            .into_iter()
            .try_for_each(|name| self.required(&[name]).map(drop))?;
        self.required(super::access::SCOPES)?;
        let (to, from) = (self.address(0, Space::Global)?, self.address(1, Space::Shared)?);
        self.sources(2, [Type::B32])?;
        self.whole_warp(move |warp, spaces| {
            let map =
                spaces.access(&mut [], Space::Shared, from.of(&warp.registers, 0), tensor_map::SIZE, false)?.to_vec();
            spaces.access(&mut [], Space::Global, to.of(&warp.registers, 0), map.len(), true)?.copy_from_slice(&map);
            Ok(())
        })
    }
}
