//! Moves a lane's part of a tile between memory and its fragment.

use super::layout::{Kind, Layout};
use crate::ir::{Builder, Value};
use crate::lowering::lanes::lane_id;
use crate::ops::mma::store_fields;
use choir_abi::Target;

pub(super) struct Tile<'c> {
    pub target: Target,
    pub kind: Kind,
    /// This lane's first element, whose index the kernel has computed, perhaps in 32 bits.
    pub start: Value<'c>,
    /// In elements.
    pub stride: Value<'c>,
    /// Whether the stride parts the elements of a line, and not the lines.
    pub across: bool,
}

/// Elements that lie together both in memory and in the fragment.
struct Piece<'c> {
    in_memory: Value<'c>,
    in_fragment: Value<'c>,
    ty: String,
    align: u32,
}

impl<'c> Tile<'c> {
    pub fn load(&self, s: &Builder<'c>, fragment: Value<'c>) {
        self.for_each_piece(s, fragment, |piece| {
            // Another thread may be writing the memory, or none may have yet.
            let value = s.op("llvm.freeze", &[s.load(piece.in_memory, &piece.ty, piece.align)]).value(&piece.ty);
            s.store(piece.in_fragment, value, 1);
        });
    }

    /// On NVIDIA, by the whole warp: with `ldmatrix` if that suits the tile, whose first element is at `corner`.
    pub fn load_shared(&self, s: &Builder<'c>, fragment: Value<'c>, corner: Value<'c>) {
        let bits = self.kind.bits();
        if bits != 16 && (bits != 8 || self.across) {
            return self.load(s, fragment);
        }
        let start = s.cast("llvm.addrspacecast", corner, "!llvm.ptr<3>");
        let pitch = s.arith_by("muli", s.resize(self.stride, "i32"), bits / 8);
        let low_bits = s.arith_by("andi", s.arith("ori", s.cast("llvm.ptrtoint", start, "i32"), pitch), 15);
        let here = s.compare_to("ne", low_bits, 0);
        // The lanes must all go one way, even if a kernel gives them different addresses.
        let anywhere = || s.compare_to("ne", s.op("choir.ballot", &[s.int("i64", -1), here]).value("i64"), 0);
        let is_known = s.op("llvm.intr.is.constant", &[here]).value("i1");
        let [misaligned, aligned] = s.branch(s.either(is_known, "i1", || here, anywhere));
        s.inside(misaligned, |_| self.load(s, fragment));
        s.inside(aligned, |_| ldmatrix(s, fragment, start, pitch, self.across));
    }

    pub fn store(&self, s: &Builder<'c>, fragment: Value<'c>) {
        self.for_each_piece(s, fragment, |piece| {
            s.store(piece.in_memory, s.load(piece.in_fragment, &piece.ty, 4), piece.align);
        });
    }

    fn for_each_piece(&self, s: &Builder<'c>, fragment: Value<'c>, visit: impl Fn(Piece<'c>)) {
        let layout = Layout::of(s, self.target, self.kind);
        let size = self.kind.bits() / 8;
        let element = format!("i{}", self.kind.bits());
        let address = |line: i64, depth: i64| {
            let (strides, ones) = if self.across { (depth, line) } else { (line, depth) };
            s.offset(self.start, &element, s.arith_by("addi", s.arith_by("muli", self.stride, strides), ones))
        };
        let in_pieces_of = |length: i64, align: i64| {
            let ty = if length == 1 { element.clone() } else { format!("vector<{}xi32>", length * size / 4) };
            for (index, run) in (0..).zip(layout.runs()) {
                for along in (0..layout.run).step_by(length as usize) {
                    let in_memory = address(run.line, run.depth + along);
                    let in_fragment = s.offset(fragment, &element, s.int("i64", index * layout.run + along));
                    visit(Piece { in_memory, in_fragment, ty: ty.clone(), align: align as u32 });
                }
            }
        };
        match self.target {
            _ if self.across => in_pieces_of(1, size),
            // These take a vector at any address.
            Target::Amdgpu(_) | Target::Cpu(_) => in_pieces_of(layout.run, size),
            Target::Nvptx(_) => {
                let bytes = layout.run * size;
                let address = s.cast("llvm.ptrtoint", self.start, "i64");
                let low_bits = s.arith("ori", address, s.arith_by("muli", self.stride, size));
                let [aligned, misaligned] = s.branch(s.compare_to("eq", s.arith_by("andi", low_bits, bytes - 1), 0));
                s.inside(aligned, |_| in_pieces_of(layout.run, bytes));
                s.inside(misaligned, |_| in_pieces_of(1, size));
            }
        }
    }
}

/// `pitch` is the stride in bytes.
fn ldmatrix<'c>(s: &Builder<'c>, fragment: Value<'c>, start: Value<'c>, pitch: Value<'c>, across: bool) {
    // Each eight lanes give the addresses of the 16 bytes that make one run of every lane.
    let lane = lane_id(s);
    let bit = |place: i64| s.arith_by("andi", s.arith_by("shrui", lane, place), 1);
    let (later_lines, deeper) = (bit(3), bit(4));
    let (lower, right) = if across { (deeper, later_lines) } else { (later_lines, deeper) };
    let row = s.arith("ori", s.arith_by("shli", lower, 3), s.arith_by("andi", lane, 7));
    let offset = s.arith("addi", s.arith("muli", row, pitch), s.arith_by("shli", right, 4));
    let address = s.offset(start, "i8", offset);
    let name = format!("nvvm.ldmatrix.sync.aligned.m8n8.x4{}.b16", if across { ".trans" } else { "" });
    store_fields(s, fragment, s.intrinsic("!llvm.struct<(i32, i32, i32, i32)>", &name, &[address]), "i32", 4);
}
