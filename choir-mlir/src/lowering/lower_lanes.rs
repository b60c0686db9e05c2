//! Lowers shuffles and votes, on which every other warp operation is built.

use super::cpu;
use super::lanes::{lane_id, warp_size};
use crate::ir::{Builder, Op, Value, ValueLike, rewrite};
use choir_abi::Target;
use choir_compiler::Result;

pub(super) fn lower_lanes(module: Op<'_>, target: Target) -> Result<()> {
    rewrite(module, &["choir.active_mask", "choir.ballot", "choir.shuffle"], |s, op, operands| {
        Ok(Some(vec![match *operands {
            [mask, predicate] => ballot(s, target, mask, predicate),
            [mask, value, offset, width] => {
                let mode = op.word("mode").unwrap_or_default();
                s.join_words(&shuffle(s, target, &mode, mask, &s.words(value), offset, width), value.r#type())
            }
            _ => active_mask(s, target),
        }]))
    })
}

fn active_mask<'c>(s: &Builder<'c>, target: Target) -> Value<'c> {
    match target {
        Target::Cpu(_) => s.resize(cpu::meet(s, s.int("i32", 0), &[]), "i64"),
        Target::Nvptx(_) => s.resize(s.intrinsic("i32", "nvvm.activemask", &[]), "i64"),
        Target::Amdgpu(_) => ballot(s, target, s.int("i64", -1), s.int("i1", 1)),
    }
}

fn ballot<'c>(s: &Builder<'c>, target: Target, mask: Value<'c>, predicate: Value<'c>) -> Value<'c> {
    let votes = match target {
        Target::Cpu(_) => {
            let came = cpu::meet(s, mask, &[s.resize(predicate, "i32")]);
            let words: Vec<_> = (0..cpu::lanes(s)).map(|lane| cpu::peek(s, 0, s.int("i32", lane.into()))).collect();
            let flags = s.cast("arith.trunci", s.vector(&words), &format!("vector<{}xi1>", words.len()));
            s.arith("andi", s.bitcast(flags, cpu::set_type(s)), came)
        }
        Target::Nvptx(_) => {
            let vote = s.op("nvvm.vote.sync", &[s.resize(mask, "i32"), predicate]);
            vote.set("kind", "#nvvm<vote_sync_kind ballot>").value("i32")
        }
        Target::Amdgpu(gfx) => {
            let ty = format!("i{}", gfx.wave_size());
            s.arith("andi", s.op("rocdl.ballot", &[predicate]).value(&ty), s.resize(mask, &ty))
        }
    };
    s.resize(votes, "i64")
}

fn shuffle<'c>(
    s: &Builder<'c>,
    target: Target,
    mode: &str,
    mask: Value<'c>,
    words: &[Value<'c>],
    offset: Value<'c>,
    width: Value<'c>,
) -> Vec<Value<'c>> {
    match target {
        Target::Nvptx(_) => {
            // Bits 8 to 12 pick out the segment, and the low bits are the lane at which reading stops.
            let segment = s.arith_by("shli", s.arith("subi", s.int("i32", 32), width), 8);
            let clamp = s.arith_by("ori", segment, if mode == "up" { 0 } else { 31 });
            let kind = format!("#nvvm<shfl_kind {}>", if mode == "xor" { "bfly" } else { mode });
            let mask = s.resize(mask, "i32");
            let one = |&word| s.op("nvvm.shfl.sync", &[mask, word, offset, clamp]).set("kind", &kind).value("i32");
            words.iter().map(one).collect()
        }
        Target::Amdgpu(_) => {
            let address = s.arith_by("shli", source_lane(s, target, mode, offset, width), 2);
            let one = |&word| s.op("rocdl.ds_bpermute", &[address, word]).value("i32");
            words.iter().map(one).collect()
        }
        Target::Cpu(_) if cpu::is_checked(s.place()) => {
            let name = format!("shuffle_{mode}_i32");
            words
                .iter()
                .map(|&word| cpu::operation(s, &name, &[mask, word, offset, width], Some("i32")).output())
                .collect()
        }
        Target::Cpu(_) => {
            let mut read = Vec::new();
            for part in words.chunks(cpu::SLOTS) {
                cpu::meet(s, mask, part);
                let source = source_lane(s, target, mode, offset, width);
                read.extend((0..part.len()).map(|slot| cpu::peek(s, slot, source)));
            }
            read
        }
    }
}

/// The lane that PTX's `shfl` would read.
fn source_lane<'c>(s: &Builder<'c>, target: Target, mode: &str, offset: Value<'c>, width: Value<'c>) -> Value<'c> {
    let (lane, last) = (lane_id(s), s.arith_by("subi", width, 1));
    let offset = s.arith_by("andi", offset, i64::from(warp_size(s, target)) - 1);
    let end = s.arith("ori", lane, last);
    let start = s.arith("xori", end, last);
    let (source, predicate, bound) = match mode {
        "up" => (s.arith("subi", lane, offset), "sge", start),
        "down" => (s.arith("addi", lane, offset), "sle", end),
        "xor" => (s.arith("xori", lane, offset), "sle", end),
        _ => return s.arith("ori", start, s.arith("andi", offset, last)),
    };
    s.select(s.compare(predicate, source, bound), source, lane)
}
