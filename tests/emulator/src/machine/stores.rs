//! One thread's bulk copies to global memory. Each holds its source until one wait, and lands at another.

use super::Spaces;
use super::spaces::{read, write};
use crate::failure::{Result, violation};
use crate::tensor_map::{PIECE, Piece};

#[derive(Default)]
pub struct Stores {
    /// The oldest first.
    pending: Vec<Store>,
    /// How many groups the thread has committed.
    committed: u64,
}

/// Makes a store combine each element with the one in global memory.
pub struct Reduction {
    /// Of an element.
    pub size: usize,
    /// Takes the old element first.
    pub combine: Box<dyn Fn(u64, u64) -> u64 + Send>,
}

struct Store {
    group: u64,
    reduction: Option<Reduction>,
    /// Empty once the thread has waited for them to be read.
    sources: Vec<u64>,
    pieces: Vec<(Piece, [u8; PIECE])>,
}

impl Stores {
    pub fn start(&mut self, spaces: &mut Spaces, pieces: Vec<Piece>, reduction: Option<Reduction>) -> Result {
        let mut store = Store { group: self.committed, reduction, sources: Vec::new(), pieces: Vec::new() };
        for piece in pieces.into_iter().filter(|piece| piece.len > 0) {
            spaces.global.bytes(piece.global, piece.len, true)?;
            let data = spaces.neighbours.own().memory.start_reading(piece.shared, spaces.warp)?;
            store.sources.push(piece.shared);
            store.pieces.push((piece, data));
        }
        self.pending.push(store);
        Ok(())
    }

    pub fn commit(&mut self) {
        self.committed += 1;
    }

    /// Waits for all groups but the latest `left_pending`.
    pub fn wait(&mut self, spaces: &mut Spaces, left_pending: u64, only_for_reads: bool) -> Result {
        let count = self.pending.partition_point(|store| store.group + left_pending < self.committed);
        for store in &mut self.pending[..count] {
            spaces.neighbours.own().memory.finish_reading(&std::mem::take(&mut store.sources));
        }
        if only_for_reads { Ok(()) } else { self.land(spaces, count) }
    }

    /// At the end of the block.
    pub(super) fn finish(&mut self, spaces: &mut Spaces) -> Result {
        if self.pending.iter().any(|store| !store.sources.is_empty()) {
            return Err(violation!(
                LAUNCH_FAILED,
                "the block ends before the wait for a bulk store that reads its memory"
            ));
        }
        self.land(spaces, self.pending.len())
    }

    fn land(&mut self, spaces: &mut Spaces, count: usize) -> Result {
        for Store { reduction, pieces, .. } in self.pending.drain(..count) {
            for (piece, data) in pieces {
                let target = spaces.global.bytes(piece.global, piece.len, true)?;
                match &reduction {
                    None => target.copy_from_slice(&data[..piece.len]),
                    Some(Reduction { size, combine }) => {
                        for (old, new) in target.chunks_mut(*size).zip(data.chunks(*size)) {
                            write(old, combine(read(old), read(new)));
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
