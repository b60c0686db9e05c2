//! Entries whose valid region is halved, with the odd row or column going to the first vector core.
//!
//! Where a half lies depends on the consumer's tile. So a push only copies it aside, and the pop lays it out.

use crate::host::backend::ascend::memory::{Area, Memories};

/// One vector core's half of an entry.
pub(super) struct Half {
    shape: [u64; 2],
    bytes: Vec<u8>,
}

/// The part of the cube core's tile that goes with a vector core.
pub(super) fn share(whole: &Area, axis: usize, sub_block: usize) -> Area {
    let (mut origin, mut most) = ([0; 2], whole.shape());
    most[axis] = most[axis].div_ceil(2);
    origin[axis] = most[axis] * sub_block as u64;
    whole.part(origin, most)
}

impl Half {
    pub fn read(memory: &mut Memories<'_>, from: &Area) -> Result<Self, String> {
        Ok(Self { shape: from.shape(), bytes: memory.read(from)? })
    }

    /// Writes as much of it as `to` has room for.
    pub fn write(&self, memory: &mut Memories<'_>, to: &Area) -> Result<(), String> {
        let to = to.part([0; 2], self.shape);
        let [pitch, kept] = [self.shape[1], to.columns].map(|columns| (columns * to.width) as usize);
        let rows = self.bytes.chunks(pitch.max(1)).flat_map(|row| &row[..kept]);
        memory.write(&to, &rows.copied().collect::<Vec<_>>())
    }

    /// Fails unless it fills a vector core's `share` of the cube core's tile. The second half starts where the first
    /// ends, so the first cannot be longer either.
    pub fn check_fills(&self, share: &Area, axis: usize, sub_block: usize) -> Result<(), String> {
        let (pushed, wanted) = (self.shape[axis], share.shape()[axis]);
        if pushed == wanted || (sub_block == 1 && pushed > wanted) {
            return Ok(());
        }
        let what = ["rows", "columns"][axis];
        Err(format!(
            "vector core {sub_block} pushed {pushed} valid {what}, and its half of this tile has {wanted}; the first \
             core has the larger half"
        ))
    }
}
