//! How registers are numbered here. The scalar ones have their numbers in the encodings, as far as those agree.

/// One vector register. A wave of 32 uses the first half.
pub type Row = [u32; 64];

/// The rows of the AGPRs follow those of the VGPRs.
pub const ACCUMULATORS: usize = 256;
pub const ROWS: usize = 512;

pub const VCC: usize = 106;
pub const TEMPORARIES: usize = 108;
pub const M0: usize = 124;
pub const EXEC: usize = 126;
pub const FLAT_SCRATCH: usize = 128;
/// Two registers that take what is written to `null`.
pub const DISCARDED: usize = 130;
/// It holds 0 or 1.
pub const SCC: usize = 132;
pub const SCALARS: usize = 134;

/// What a register holds before anything writes it.
pub const POISON: u32 = u32::from_le_bytes([choir_driver_core::memory::POISON; 4]);

/// Each lane's bit in its half of a mask. With a table the loops over masks become vector code.
const BITS: [u32; 32] = {
    let mut bits = [0; 32];
    let mut lane = 0;
    while lane < 32 {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

/// The numbers of the set bits.
#[inline]
pub fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % 64)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// Copies the lanes of a mask.
#[inline]
pub fn blend(to: &mut Row, from: &Row, mask: u64) {
    for (half, (to, from)) in to.as_chunks_mut::<32>().0.iter_mut().zip(from.as_chunks::<32>().0).enumerate() {
        match (mask >> (32 * half)) as u32 {
            0 => {}
            u32::MAX => *to = *from,
            word => (0..32).for_each(|lane| to[lane] = if word & BITS[lane] == 0 { to[lane] } else { from[lane] }),
        }
    }
}

/// Makes each lane nonzero if it is in the mask.
#[inline]
pub fn spread(to: &mut Row, mask: u64) {
    for (half, to) in to.as_chunks_mut::<32>().0.iter_mut().enumerate() {
        *to = BITS.map(|bit| bit & (mask >> (32 * half)) as u32);
    }
}

/// The mask of the lanes that are all ones. The others must be zero.
#[inline]
pub fn gather(from: &Row) -> u64 {
    let word = |half: &[u32]| u64::from(half.iter().zip(BITS).fold(0, |word, (lane, bit)| word | lane & bit));
    word(&from[..32]) | word(&from[32..]) << 32
}
