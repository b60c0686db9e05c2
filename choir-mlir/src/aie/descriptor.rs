//! A buffer descriptor (BD): its fields, their limits, and their places in each kind of tile.

use super::model::{Kind, Model, Tile};
use crate::ir::{New, Op};

/// A word, and the highest and lowest bit in it.
type BitField = Option<(usize, u32, u32)>;

/// A field's name in `aiex.npu.writebd`, its name in messages, and its place in a shim, a memory tile and a core tile.
#[rustfmt::skip]
const FIELDS: [(&str, &str, [BitField; 3]); 31] = [
    ("packet_id", "Packet ID", [Some((2, 23, 19)), Some((0, 27, 23)), Some((1, 23, 19))]),
    ("packet_type", "Packet Type", [Some((2, 18, 16)), Some((0, 30, 28)), Some((1, 18, 16))]),
    ("enable_packet", "Packet Enable", [Some((2, 30, 30)), Some((0, 31, 31)), Some((1, 30, 30))]),
    ("out_of_order_id", "Out-of-order ID", [Some((2, 29, 24)), Some((0, 22, 17)), Some((1, 29, 24))]),
    ("buffer_length", "Length in words", [Some((0, 31, 0)), Some((0, 16, 0)), Some((0, 13, 0))]),
    ("buffer_offset", "Address", [Some((1, 31, 0)), Some((1, 18, 0)), Some((0, 27, 14))]),
    ("d0_size", "D0 Size", [Some((3, 29, 20)), Some((2, 26, 17)), Some((3, 20, 13))]),
    ("d0_stride", "D0 Stride", [Some((3, 19, 0)), Some((2, 16, 0)), Some((2, 12, 0))]),
    ("d1_size", "D1 Size", [Some((4, 29, 20)), Some((3, 26, 17)), Some((3, 28, 21))]),
    ("d1_stride", "D1 Stride", [Some((4, 19, 0)), Some((3, 16, 0)), Some((2, 25, 13))]),
    ("d2_stride", "D2 Stride", [Some((5, 19, 0)), Some((4, 16, 0)), Some((3, 12, 0))]),
    ("iteration_current", "Current Iteration", [Some((6, 31, 26)), Some((6, 28, 23)), Some((4, 24, 19))]),
    ("iteration_size", "Iteration Size", [Some((6, 25, 20)), Some((6, 22, 17)), Some((4, 18, 13))]),
    ("iteration_stride", "Iteration Stride", [Some((6, 19, 0)), Some((6, 16, 0)), Some((4, 12, 0))]),
    ("d2_size", "D2 Size", [None, Some((4, 26, 17)), None]),
    ("d0_zero_before", "D0 Padding Before", [None, Some((1, 31, 26)), None]),
    ("d1_zero_before", "D1 Padding Before", [None, Some((3, 31, 27)), None]),
    ("d2_zero_before", "D2 Padding Before", [None, Some((4, 30, 27)), None]),
    ("d0_zero_after", "D0 Padding After", [None, Some((5, 22, 17)), None]),
    ("d1_zero_after", "D1 Padding After", [None, Some((5, 27, 23)), None]),
    ("d2_zero_after", "D2 Padding After", [None, Some((5, 31, 28)), None]),
    ("next_bd", "Next BD", [Some((7, 30, 27)), Some((1, 25, 20)), Some((5, 30, 27))]),
    ("use_next_bd", "Use Next BD", [Some((7, 26, 26)), Some((1, 19, 19)), Some((5, 26, 26))]),
    ("valid_bd", "Valid BD", [Some((7, 25, 25)), Some((7, 31, 31)), Some((5, 25, 25))]),
    ("lock_rel_val", "Release Value", [Some((7, 24, 18)), Some((7, 30, 24)), Some((5, 24, 18))]),
    ("lock_rel_id", "Release Lock", [Some((7, 16, 13)), Some((7, 23, 16)), Some((5, 16, 13))]),
    ("lock_acq_enable", "Acquire Enable", [Some((7, 12, 12)), Some((7, 15, 15)), Some((5, 12, 12))]),
    ("lock_acq_val", "Acquire Value", [Some((7, 11, 5)), Some((7, 14, 8)), Some((5, 11, 5))]),
    ("lock_acq_id", "Acquire Lock", [Some((7, 3, 0)), Some((7, 7, 0)), Some((5, 3, 0))]),
    ("d3_stride", "D3 Stride", [None, Some((5, 16, 0)), None]),
    ("address_high", "High Address", [Some((2, 15, 0)), None, None]),
];

/// The last two fields are only for a device's own DMA programs.
const RUN_TIME_FIELDS: usize = FIELDS.len() - 2;

pub const WRAPS: [&str; 3] = ["d0_size", "d1_size", "d2_size"];
pub const STEPS: [&str; 4] = ["d0_stride", "d1_stride", "d2_stride", "d3_stride"];
pub const ZEROS: [[&str; 2]; 3] =
    [["d0_zero_before", "d0_zero_after"], ["d1_zero_before", "d1_zero_after"], ["d2_zero_before", "d2_zero_after"]];

/// The values are the hardware's: words, with steps stored less one.
#[derive(Clone)]
pub struct Descriptor {
    model: Model,
    pub tile: Tile,
    values: [i64; FIELDS.len()],
    /// In bytes, or 0 for the longest.
    pub burst: i64,
}

fn position(field: &str) -> usize {
    FIELDS.iter().position(|row| row.0 == field).expect("the field is in the table")
}

/// What one of the hardware's address is in the `buffer_offset` of an `aiex.npu.writebd`. For a core tile mlir-aie
/// counts bytes where the hardware counts words.
fn address_unit(kind: Kind) -> i64 {
    if kind == Kind::Core { 4 } else { 1 }
}

impl Descriptor {
    pub fn new(model: Model, tile: Tile) -> Self {
        let mut descriptor = Self { model, tile, values: [0; _], burst: 0 };
        descriptor.set("valid_bd", 1);
        descriptor
    }

    /// Reads an `aiex.npu.writebd`, and gives its id too.
    pub fn from_op(model: Model, op: Op<'_>) -> Result<(Self, u32), String> {
        let (tile, id) = (model.tile(op.int("column"), op.int("row"))?, op.int("bd_id"));
        if !(0..model.descriptors(tile).into()).contains(&id) {
            return Err(format!("BD ID exceeds the maximum ID. {tile} has BDs 0 to {}", model.descriptors(tile) - 1));
        }
        let offset = i64::from(op.int("buffer_offset") as u32);
        let unit = address_unit(model.kind(tile));
        if offset % unit != 0 {
            return Err(format!("Offset must be 4-byte-aligned. It is {offset}"));
        }
        let values = FIELDS.map(|(field, ..)| match field {
            "buffer_offset" => offset / unit,
            "buffer_length" => (op.int(field) as u32).into(),
            _ => op.int(field),
        });
        Ok((Self { model, tile, values, burst: op.int("burst_length") }, id as u32))
    }

    /// The `aiex.npu.writebd` that stores it as BD `id`.
    pub fn to_op<'c>(&self, source: Op<'c>, id: u32) -> New<'c> {
        let new = New::like(source, "aiex.npu.writebd").at(self.tile).i32("bd_id", id).i32("burst_length", self.burst);
        let mut values = self.values;
        values[position("buffer_offset")] *= address_unit(self.kind());
        FIELDS[..RUN_TIME_FIELDS].iter().zip(values).fold(new, |new, (field, value)| new.i32(field.0, value))
    }

    pub fn kind(&self) -> Kind {
        self.model.kind(self.tile)
    }

    pub fn set(&mut self, field: &str, value: impl Into<i64>) {
        self.values[position(field)] = value.into();
    }

    pub fn set_packet(&mut self, packet: Option<[i64; 2]>) {
        if let Some([kind, id]) = packet {
            self.set("enable_packet", 1);
            self.set("packet_type", kind);
            self.set("packet_id", id);
        }
    }

    /// The largest value of a field, which is 0 if this tile lacks it.
    pub fn limit(&self, field: &str) -> i64 {
        FIELDS[position(field)].2[self.kind() as usize].map_or(0, |(_, high, low)| (1 << (high - low + 1)) - 1)
    }

    /// Its words, or why the hardware cannot hold it. `cache` is a shim's AXI cache setting.
    pub fn encode(&self, cache: u32) -> Result<Vec<u32>, String> {
        let kind = self.kind();
        if self.model.is_first_generation() || !self.model.has_dma(self.tile) {
            return Err(format!("needs an AIE2 DMA, which {} of {} lacks", self.tile, self.model.name));
        }
        let mut words = vec![0; if kind == Kind::Core { 6 } else { 8 }];
        for (&(field, label, places), value) in FIELDS.iter().zip(self.values).filter(|(_, value)| *value != 0) {
            let Some((word, high, low)) = places[kind as usize] else { return Err(lacking(kind, field, label)) };
            let (bits, signed) = (high - low + 1, field.ends_with("_val"));
            let (least, most) = (if signed { -(1 << (bits - 1)) } else { 0 }, (1 << bits) - 1);
            if field.starts_with("packet_") && !(least..=most).contains(&value) {
                return Err(format!("{label} exceeds the maximum supported by {bits} bits."));
            } else if !(least..=most).contains(&value) {
                let most = if bits == 20 { "1M-1".into() } else { most.to_string() };
                return Err(format!("{label} exceeds the [{least}:{most}] range. It is {value}"));
            }
            words[word] |= ((value & most) << low) as u32;
        }
        if self.values[position("next_bd")] >= self.model.descriptors(self.tile).into() {
            return Err(format!("Next BD exceeds the [0:{}] range.", self.model.descriptors(self.tile) - 1));
        }
        if kind == Kind::Shim {
            if words[1] % 4 != 0 {
                return Err(format!("Offset must be 4-byte-aligned. It is {}", words[1]));
            }
            words[4] |= burst_code(self.model, self.burst)? << 30;
            words[5] |= cache << 24;
        } else if self.burst != 0 {
            return Err("Only ShimTiles support burst length.".into());
        }
        Ok(words)
    }
}

fn lacking(kind: Kind, field: &str, label: &str) -> String {
    let tile = ["ShimTile", "MemTile", "CoreTile"][kind as usize];
    match field {
        "d2_size" | "d3_stride" => format!("{tile} only supports 3 dimensions of sizes."),
        _ if field.contains("zero") => format!("{tile} doesn't support zero padding."),
        _ => format!("{tile} has no {label}"),
    }
}

pub fn burst_code(model: Model, bytes: i64) -> Result<u32, String> {
    let lengths = model.bursts();
    let code = if bytes == 0 { Some(lengths.len() - 1) } else { lengths.iter().position(|length| *length == bytes) };
    code.map(|code| code as u32).ok_or_else(|| {
        let lengths: Vec<_> = lengths.iter().map(i64::to_string).collect();
        format!("Requested burst length is not supported by the target. Supported burst lengths: {}", lengths.join(" "))
    })
}
