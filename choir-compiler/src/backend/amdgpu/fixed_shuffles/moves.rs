//! The instructions that move words between lanes in a fixed pattern, and which of them makes a given one.

use crate::ir::{Builder, Value};
use choir_abi::Gfx;

const ROW: u32 = 16;

#[derive(Clone, Copy)]
pub(super) enum Movement {
    Stay,
    /// Every lane reads this one.
    Broadcast(u32),
    Dpp(Dpp),
    /// `v_permlane16`, or `v_permlanex16` from the other row. Each place in a row has four bits for its source.
    Permlane {
        crosses: bool,
        places: u64,
    },
    /// `ds_swizzle`, on the bits of a lane's place among 32.
    SwizzleBits {
        and: u32,
        xor: u32,
    },
    /// `ds_swizzle`, from the lane so many higher, around 32.
    SwizzleRound(u32),
}

#[derive(Clone, Copy)]
pub(super) enum Dpp {
    /// Each place in a quad has two bits for its source.
    Quad(u32),
    HigherInRow(u32),
    LowerInRow(u32),
    LowerRoundRow(u32),
    MirrorRow,
    MirrorEight,
    PlaceInRow(u32),
    XorInRow(u32),
    NextInWave,
    NextRoundWave,
    PreviousInWave,
    PreviousRoundWave,
}

#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub movement: Movement,
    /// Whether it is wrong for some lanes, all of which are to keep their own words.
    pub needs_select: bool,
}

/// The cheapest way for each lane to read the one that `sources` gives it.
pub(super) fn choose(gfx: Gfx, sources: &[u32]) -> Option<Choice> {
    let pairs = || (0..).zip(sources.iter().copied());
    let moving: Vec<(u32, u32)> = pairs().filter(|(lane, source)| lane != source).collect();
    let fitting = candidates(gfx, &moving).into_iter().filter_map(|movement| {
        let is_right = |(lane, source): (u32, u32)| movement.source(lane) == source;
        moving.iter().copied().all(is_right).then(|| Choice { movement, needs_select: !pairs().all(is_right) })
    });
    let is_slow = |it: Movement| matches!(it, Movement::SwizzleBits { .. } | Movement::SwizzleRound(_));
    fitting.min_by_key(|choice| (is_slow(choice.movement), choice.needs_select))
}

/// Those with too many forms to list are made to fit the `moving` lanes, each of which is given with its source.
fn candidates(gfx: Gfx, moving: &[(u32, u32)]) -> Vec<Movement> {
    let Some(&(_, first_source)) = moving.first() else { return vec![Movement::Stay] };
    let table = |size: u32| -> u64 {
        let source = |place| moving.iter().find(|(lane, _)| lane % size == place).map_or(place, |it| it.1 % size);
        (0..size).map(|place| u64::from(source(place)) << (place * size.ilog2())).sum()
    };
    let is_gfx9 = match gfx {
        Gfx::Gfx90a | Gfx::Gfx942 | Gfx::Gfx950 => true,
        Gfx::Gfx10_3 | Gfx::Gfx11 | Gfx::Gfx12 => false,
    };
    let mut dpp = vec![Dpp::Quad(table(4) as u32), Dpp::MirrorRow, Dpp::MirrorEight];
    dpp.extend((1..ROW).flat_map(|by| [Dpp::HigherInRow(by), Dpp::LowerInRow(by), Dpp::LowerRoundRow(by)]));
    dpp.extend((0..ROW).map(Dpp::PlaceInRow));
    if is_gfx9 {
        dpp.extend([Dpp::NextInWave, Dpp::NextRoundWave, Dpp::PreviousInWave, Dpp::PreviousRoundWave]);
    } else {
        dpp.extend((1..ROW).map(Dpp::XorInRow));
    }
    let mut all = vec![Movement::Broadcast(first_source)];
    all.extend(dpp.into_iter().map(Movement::Dpp));
    if !is_gfx9 {
        all.extend([false, true].map(|crosses| Movement::Permlane { crosses, places: table(ROW) }));
    }
    let (first_lane, _) = moving[0];
    all.extend((0..32).map(|and| Movement::SwizzleBits { and, xor: (first_source ^ first_lane & and) % 32 }));
    all.push(Movement::SwizzleRound(first_source.wrapping_sub(first_lane) % 32));
    all
}

impl Movement {
    fn source(self, lane: u32) -> u32 {
        let among_32 = |place: u32| lane / 32 * 32 + place % 32;
        match self {
            Self::Stay => lane,
            Self::Broadcast(source) => source,
            Self::Dpp(dpp) => dpp.source(lane),
            Self::Permlane { crosses, places } => {
                let row = (lane / ROW) ^ u32::from(crosses);
                row * ROW + (places >> (lane % ROW * 4)) as u32 % ROW
            }
            Self::SwizzleBits { and, xor } => among_32(lane & and ^ xor),
            Self::SwizzleRound(by) => among_32(lane + by),
        }
    }

    /// A lane whose source is not there gets some number: nothing here gives poison.
    pub fn emit(self, code: &Builder, word: Value) -> Value {
        let int = [word.ty()];
        let swizzle = |pattern: u32| code.intrinsic("llvm.amdgcn.ds.swizzle", &[], &[word, code.i32(pattern)]);
        match self {
            Self::Stay => word,
            Self::Broadcast(lane) => code.intrinsic("llvm.amdgcn.readlane", &int, &[word, code.i32(lane)]),
            Self::Dpp(dpp) => {
                // With zero for a missing source, the move can become part of the instruction that uses it.
                let has_edge =
                    matches!(dpp, Dpp::HigherInRow(_) | Dpp::LowerInRow(_) | Dpp::NextInWave | Dpp::PreviousInWave);
                let at_edge = if has_edge { word } else { code.i32(0) };
                let all = code.i32(0b1111);
                let operands = [at_edge, word, code.i32(dpp.control()), all, all, code.bool(!has_edge)];
                code.intrinsic("llvm.amdgcn.update.dpp", &int, &operands)
            }
            Self::Permlane { crosses, places } => {
                let name = if crosses { "llvm.amdgcn.permlanex16" } else { "llvm.amdgcn.permlane16" };
                let [low, high] = [places as u32, (places >> 32) as u32].map(|half| code.i32(half));
                let (reads_absent, gives_zero) = (code.bool(false), code.bool(true));
                code.intrinsic(name, &int, &[word, word, low, high, reads_absent, gives_zero])
            }
            Self::SwizzleBits { and, xor } => swizzle(xor << 10 | and),
            Self::SwizzleRound(by) => swizzle(0xc000 | by << 5),
        }
    }
}

impl Dpp {
    /// A lane at an edge keeps its own word.
    fn source(self, lane: u32) -> u32 {
        let place = lane % ROW;
        let in_row = |source: Option<u32>| source.filter(|&it| it < ROW).map_or(lane, |it| lane - place + it);
        match self {
            Self::Quad(places) => lane / 4 * 4 + (places >> (lane % 4 * 2)) % 4,
            Self::HigherInRow(by) => in_row(Some(place + by)),
            Self::LowerInRow(by) => in_row(place.checked_sub(by)),
            Self::LowerRoundRow(by) => in_row(Some((place + ROW - by) % ROW)),
            Self::MirrorRow => lane ^ 15,
            Self::MirrorEight => lane ^ 7,
            Self::PlaceInRow(source) => in_row(Some(source)),
            Self::XorInRow(bits) => lane ^ bits,
            Self::NextInWave => (lane + 1).min(63),
            Self::NextRoundWave => (lane + 1) % 64,
            Self::PreviousInWave => lane.saturating_sub(1),
            Self::PreviousRoundWave => (lane + 63) % 64,
        }
    }

    fn control(self) -> u32 {
        match self {
            Self::Quad(places) => places,
            Self::HigherInRow(by) => 0x100 + by,
            Self::LowerInRow(by) => 0x110 + by,
            Self::LowerRoundRow(by) => 0x120 + by,
            Self::NextInWave => 0x130,
            Self::NextRoundWave => 0x134,
            Self::PreviousInWave => 0x138,
            Self::PreviousRoundWave => 0x13c,
            Self::MirrorRow => 0x140,
            Self::MirrorEight => 0x141,
            Self::PlaceInRow(source) => 0x150 + source,
            Self::XorInRow(bits) => 0x160 + bits,
        }
    }
}
