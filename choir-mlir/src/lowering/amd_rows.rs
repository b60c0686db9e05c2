//! Reductions and scans of a whole AMD wave, with DPP: operands that come from another lane of the same row of 16.

use super::lanes::{Combiner, lane_id};
use crate::ir::{Builder, Value, ValueLike};
use choir_abi::Gfx;

/// The controls of DPP.
const SWAP_NEIGHBOURS: i64 = 0b10_11_00_01;
const SWAP_PAIRS: i64 = 0b01_00_11_10;
const MIRROR_EIGHT: i64 = 0x141;
const MIRROR_ROW: i64 = 0x140;
/// Plus the distance.
const FROM_LOWER_IN_ROW: i64 = 0x110;
/// Only gfx9 has these two.
const FROM_END_OF_LAST_ROW: i64 = 0x142;
const FROM_LANE_31: i64 = 0x143;

const ALL_ROWS: i64 = 0b1111;
const ODD_ROWS: i64 = 0b1010;
const UPPER_ROWS: i64 = 0b1100;

/// The total ends up in a scalar register.
pub(super) fn reduce<'c>(s: &Builder<'c>, gfx: Gfx, combiner: &Combiner, value: Value<'c>) -> Value<'c> {
    let step = |total, control| combiner.apply(s, fetch(s, total, control, ALL_ROWS, None), total);
    let rows = [SWAP_NEIGHBOURS, SWAP_PAIRS, MIRROR_EIGHT, MIRROR_ROW].into_iter().fold(value, step);
    if gfx.wave_size() == 64 {
        return read_lane(s, [FROM_END_OF_LAST_ROW, FROM_LANE_31].into_iter().fold(rows, step), 63);
    }
    read_lane(s, combiner.apply(s, read_lane(s, rows, 0), rows), 31)
}

/// The inclusive running total.
pub(super) fn scan<'c>(s: &Builder<'c>, gfx: Gfx, combiner: &Combiner, value: Value<'c>) -> Value<'c> {
    let neutral = combiner.neutral(s, value.r#type()).expect("a scan's combiner is a named one");
    let step = |total, (control, rows)| combiner.apply(s, fetch(s, total, control, rows, Some(neutral)), total);
    let rows = [1, 2, 4, 8].map(|distance| (FROM_LOWER_IN_ROW + distance, ALL_ROWS)).into_iter().fold(value, step);
    if gfx.wave_size() == 64 {
        return [(FROM_END_OF_LAST_ROW, ODD_ROWS), (FROM_LANE_31, UPPER_ROWS)].into_iter().fold(rows, step);
    }
    let earlier = s.select(s.compare_to("uge", lane_id(s), 16), read_lane(s, rows, 15), neutral);
    combiner.apply(s, earlier, rows)
}

/// A lane that is not in `rows`, or that has no source, gets `otherwise`, or zero.
fn fetch<'c>(s: &Builder<'c>, value: Value<'c>, control: i64, rows: i64, otherwise: Option<Value<'c>>) -> Value<'c> {
    let words = s.words(value);
    let kept = otherwise.map_or_else(|| vec![s.int("i32", 0); words.len()], |otherwise| s.words(otherwise));
    let [control, rows, banks] = [control, rows, 0b1111].map(|field| s.int("i32", field));
    let gives_zero = s.int("i1", otherwise.is_none().into());
    let one = |(word, kept)| s.intrinsic("i32", "amdgcn.update.dpp", &[kept, word, control, rows, banks, gives_zero]);
    s.join_words(&words.into_iter().zip(kept).map(one).collect::<Vec<_>>(), value.r#type())
}

fn read_lane<'c>(s: &Builder<'c>, value: Value<'c>, lane: i64) -> Value<'c> {
    let one = |word| s.intrinsic("i32", "amdgcn.readlane", &[word, s.int("i32", lane)]);
    s.join_words(&s.words(value).into_iter().map(one).collect::<Vec<_>>(), value.r#type())
}
