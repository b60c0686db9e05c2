//! Decodes a buffer descriptor, and walks the words that it names.

use super::tile::TileKind;

#[derive(Clone, Copy, Default)]
struct Stride {
    /// With 0 it takes all that is left.
    wrap: u64,
    step: u64,
    zeros_before: u64,
    zeros_after: u64,
}

/// A word of the descriptor, and the highest and lowest bit in it.
type BitField = (usize, u32, u32);

/// Where each kind of tile counts a descriptor's runs.
const COUNTERS: [BitField; 3] = [(6, 31, 26), (6, 28, 23), (4, 24, 19)];

#[derive(Clone, Default)]
pub struct BufferDescriptor {
    pub valid: bool,
    pub compressed: bool,
    /// In words, as all that follows.
    pub length: u64,
    address: u64,
    dimensions: [Stride; 4],
    /// The header's type and id.
    pub packet: Option<[u32; 2]>,
    pub ends_packet: bool,
    pub next: Option<u32>,
    /// Each a lock's number and a value.
    pub acquire: Option<(u32, i64)>,
    pub release: Option<(u32, i64)>,
}

impl BufferDescriptor {
    /// The words, but for the one field that the hardware changes.
    pub fn without_count(kind: TileKind, mut words: [u32; 8]) -> [u32; 8] {
        let (word, _, low) = COUNTERS[kind as usize];
        words[word] &= !(0x3F << low);
        words
    }

    /// Reads it for one run, and counts that run in `words`.
    pub fn take(kind: TileKind, words: &mut [u32; 8]) -> Self {
        let stored = *words;
        let field = |(word, high, low): BitField| u64::from(stored[word] >> low) & ((1 << (high - low + 1)) - 1);
        let pick = |places: [BitField; 3]| field(places[kind as usize]);
        let signed = |places| (pick(places) as i64) << 57 >> 57;
        let bit = |places: [(usize, u32); 3]| pick(places.map(|(word, bit)| (word, bit, bit))) != 0;
        let of_memory = |place| if kind == TileKind::Memory { field(place) } else { 0 };
        let dimension = |wrap, step: u64, before, after| Stride {
            wrap,
            step: step + 1,
            zeros_before: of_memory(before),
            zeros_after: of_memory(after),
        };

        let counter @ (word, _, low) = COUNTERS[kind as usize];
        let (iteration, wrap) = (field(counter), pick([(6, 25, 20), (6, 22, 17), (4, 18, 13)]) + 1);
        words[word] = words[word] & !(0x3F << low) | (((iteration + 1) % wrap) as u32) << low;
        let start = match kind {
            TileKind::Shim => (field((2, 15, 0)) << 32 | field((1, 31, 0))) / 4,
            TileKind::Memory => field((1, 18, 0)),
            TileKind::Core => field((0, 27, 14)),
        };
        let header = [[(2, 18, 16), (0, 30, 28), (1, 18, 16)], [(2, 23, 19), (0, 27, 23), (1, 23, 19)]];
        let acquire = (pick([(7, 3, 0), (7, 7, 0), (5, 3, 0)]) as u32, signed([(7, 11, 5), (7, 14, 8), (5, 11, 5)]));
        let release = pick([(7, 16, 13), (7, 23, 16), (5, 16, 13)]) as u32;
        let release = (release, signed([(7, 24, 18), (7, 30, 24), (5, 24, 18)]));
        let wraps = [[(3, 29, 20), (2, 26, 17), (3, 20, 13)], [(4, 29, 20), (3, 26, 17), (3, 28, 21)]].map(pick);
        Self {
            valid: bit([(7, 25), (7, 31), (5, 25)]),
            compressed: kind != TileKind::Shim && bit([(0, 0), (4, 31), (1, 31)]),
            length: pick([(0, 31, 0), (0, 16, 0), (0, 13, 0)]),
            address: start + iteration * (pick([(6, 19, 0), (6, 16, 0), (4, 12, 0)]) + 1),
            dimensions: [
                dimension(wraps[0], pick([(3, 19, 0), (2, 16, 0), (2, 12, 0)]), (1, 31, 26), (5, 22, 17)),
                dimension(wraps[1], pick([(4, 19, 0), (3, 16, 0), (2, 25, 13)]), (3, 31, 27), (5, 27, 23)),
                dimension(of_memory((4, 26, 17)), pick([(5, 19, 0), (4, 16, 0), (3, 12, 0)]), (4, 30, 27), (5, 31, 28)),
                Stride { step: of_memory((5, 16, 0)) + 1, ..Stride::default() },
            ],
            packet: bit([(2, 30), (0, 31), (1, 30)]).then(|| header.map(|places| pick(places) as u32)),
            ends_packet: !bit([(7, 31), (2, 31), (5, 31)]),
            next: bit([(7, 26), (1, 19), (5, 26)]).then(|| pick([(7, 30, 27), (1, 25, 20), (5, 30, 27)]) as u32),
            acquire: bit([(7, 12), (7, 15), (5, 12)]).then_some(acquire),
            release: (release.1 != 0).then_some(release),
        }
    }

    /// The address of the transfer's word `index`. If it `pads`, that may be padding, which has none.
    pub fn word(&self, mut index: u64, pads: bool) -> Option<u64> {
        let mut address = self.address;
        for &Stride { wrap, step, zeros_before, zeros_after } in &self.dimensions {
            let (before, after) = if pads { (zeros_before, zeros_after) } else { (0, 0) };
            if wrap == 0 {
                return Some(address + index.checked_sub(before)? * step);
            }
            let size = before + wrap + after;
            address += (index % size).checked_sub(before).filter(|digit| *digit < wrap)? * step;
            index /= size;
        }
        Some(address)
    }
}
