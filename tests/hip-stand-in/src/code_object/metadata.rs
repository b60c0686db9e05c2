//! What a code object's note says of each kernel.

use rmpv::Value;
use std::ops::Range;

pub struct Metadata {
    pub name: String,
    /// That of the descriptor.
    pub symbol: String,
    pub arguments: Vec<Argument>,
    /// The bytes of all arguments, hidden ones too.
    pub segment_size: usize,
    pub max_threads: u32,
    pub required_block: Option<[u32; 3]>,
    pub registers: u32,
}

pub struct Argument {
    pub bytes: Range<usize>,
    /// Such as `by_value`, or `hidden_grid_dims` for one that the runtime fills.
    pub kind: String,
}

fn number(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

impl Metadata {
    pub fn read(map: &Value) -> Option<Self> {
        let segment_size = number(&map[".kernarg_segment_size"])? as usize;
        let argument = |map: &Value| {
            let offset = number(&map[".offset"])? as usize;
            let end = offset + number(&map[".size"])? as usize;
            (end <= segment_size).then_some(Argument { bytes: offset..end, kind: map[".value_kind"].as_str()?.into() })
        };
        let sizes = |sizes: &Vec<Value>| sizes.iter().map(number).collect::<Option<Vec<_>>>()?.try_into().ok();
        Some(Self {
            name: map[".name"].as_str()?.into(),
            symbol: map[".symbol"].as_str()?.into(),
            arguments: map[".args"].as_array().into_iter().flatten().map(argument).collect::<Option<_>>()?,
            segment_size,
            max_threads: number(&map[".max_flat_workgroup_size"])?,
            required_block: map[".reqd_workgroup_size"].as_array().and_then(sizes),
            registers: number(&map[".vgpr_count"])?,
        })
    }
}
