//! DPP: an instruction's first source comes from other lanes.

use super::decoder::{Decoded, Decoder};
use crate::machine::registers::{Row, lanes};

pub struct Dpp {
    /// The lane that each one reads, if there is any.
    from: [Option<u8>; 64],
    /// The lanes of the rows and banks that are written.
    enabled: u64,
    /// A lane without a source reads zero. Otherwise it is not written.
    fills_with_zero: bool,
    reads_inactive: bool,
}

/// The lane that `lane` reads under the control `name:count`.
fn source(name: &str, count: usize, lane: usize) -> Option<usize> {
    let row = lane & !15;
    let column = lane & 15;
    match name {
        "row_shl" => (column + count < 16).then_some(lane + count),
        "row_shr" => column.checked_sub(count).map(|column| row + column),
        "row_ror" => Some(row + (column + 16 - count) % 16),
        "row_mirror" => Some(lane ^ 15),
        "row_half_mirror" => Some(lane ^ 7),
        "row_share" | "row_newbcast" => Some(row + count),
        "row_xmask" => Some(lane ^ count),
        "row_bcast" if count == 15 => row.checked_sub(1),
        "row_bcast" => (lane >= 32).then_some(31),
        "wave_shl" => (lane < 63).then_some(lane + 1),
        "wave_shr" => lane.checked_sub(1),
        "wave_rol" => Some((lane + 1) % 64),
        "wave_ror" => Some((lane + 63) % 64),
        _ => unreachable!("`CONTROLS` has only these"),
    }
}

const CONTROLS: &str = "row_shl row_shr row_ror row_mirror row_half_mirror row_share row_newbcast row_xmask row_bcast \
                        wave_shl wave_shr wave_rol wave_ror";

impl Dpp {
    /// Takes the modifiers, if the instruction has them.
    pub fn take(decoder: &mut Decoder<'_>) -> Decoded<Option<Box<Self>>> {
        if !decoder.has_modifiers() {
            return Ok(None);
        }
        let within_groups = decoder.list("quad_perm").or_else(|| decoder.list("dpp8"));
        let from = if let Some(order) = &within_groups {
            std::array::from_fn(|lane| Some(lane - lane % order.len() + order[lane % order.len()]))
        } else if let Some((name, count)) = CONTROLS.split(' ').find_map(|name| Some((name, decoder.modifier(name)?))) {
            std::array::from_fn(|lane| source(name, count.parse().unwrap_or(0), lane))
        } else {
            return Ok(None);
        };
        let rows = decoder.number("row_mask")?.unwrap_or(0xF);
        let banks = decoder.number("bank_mask")?.unwrap_or(0xF);
        let is_enabled = |lane: &u64| rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1 == 1;
        Ok(Some(Box::new(Self {
            from: from.map(|lane| lane.map(|lane| lane as u8)),
            enabled: (0..64).filter(is_enabled).map(|lane| 1 << lane).sum(),
            fills_with_zero: decoder.flag("bound_ctrl") || within_groups.is_some_and(|order| order.len() == 8),
            reads_inactive: decoder.flag("fi"),
        })))
    }

    /// Moves the lanes of a row, and gives those that the instruction still writes.
    pub fn permute(&self, row: &mut Row, exec: u64) -> u64 {
        let old = *row;
        let mut written = exec & self.enabled;
        for lane in lanes(written) {
            match self.from[lane].filter(|from| self.reads_inactive || exec >> from & 1 == 1) {
                Some(from) => row[lane] = old[usize::from(from)],
                None if self.fills_with_zero => row[lane] = 0,
                None => written &= !(1 << lane),
            }
        }
        written
    }
}
