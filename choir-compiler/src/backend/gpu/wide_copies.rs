//! Writes out large copies and fills, and those of a run-time length, in pieces as wide as their alignment allows.
//! LLVM's code generators would go byte by byte.

use crate::analysis::base_object;
use crate::ir::{Builder, Module, Opcode, Predicate, Type, Value};

/// The code generators do well by a smaller constant length.
const LEAST_BYTES: i64 = 128;
const WIDEST: u64 = 16;
/// Past this many pieces, it is a loop.
const MOST_PIECES: i64 = 64;
/// So many loads are in flight together.
const BATCH: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Copy,
    /// A copy whose sides may overlap.
    Move,
    Fill,
}

/// Gives whether there were any.
pub(crate) fn expand_all(module: &Module<'_>) -> bool {
    expand(module, &[("llvm.memcpy.", Kind::Copy), ("llvm.memmove.", Kind::Move), ("llvm.memset.", Kind::Fill)])
}

/// For a code generator that makes wide copies by itself.
pub(crate) fn expand_fills(module: &Module<'_>) -> bool {
    expand(module, &[("llvm.memset.", Kind::Fill)])
}

fn expand(module: &Module<'_>, kinds: &[(&str, Kind)]) -> bool {
    let mut changed = false;
    for function in module.declarations() {
        let Some(&(_, kind)) = kinds.iter().find(|(start, _)| function.name().starts_with(start)) else { continue };
        for call in function.calls() {
            let is_volatile = call.operand(3).as_int() != Some(0);
            if !is_volatile && call.operand(2).as_int().is_none_or(|bytes| bytes >= LEAST_BYTES) {
                Transfer { module, call, kind }.expand();
                changed = true;
            }
        }
    }
    changed
}

/// The pieces `start..end`, of `width` bytes each.
#[derive(Clone, Copy)]
struct Span {
    width: u64,
    start: Value,
    end: Value,
}

struct Transfer<'a, 'c> {
    module: &'a Module<'c>,
    call: Value,
    kind: Kind,
}

impl Transfer<'_, '_> {
    fn expand(&self) {
        let builder = Builder::before(self.call);
        let (to, from, length) = (self.call.operand(0), self.call.operand(1), self.call.operand(2));
        let widest = if self.kind == Kind::Fill { self.alignment(0) } else { self.alignment(0).min(self.alignment(1)) };
        let pieces_of = |width: u64, bytes: Value| builder.udiv(bytes, length.ty().constant(width as i64));
        let (mut spans, mut done) = (Vec::new(), length.ty().zero());
        for width in [16, 8, 4, 2, 1].into_iter().filter(|&it| it == widest || (it < widest && [4, 1].contains(&it))) {
            let end = pieces_of(width, length);
            spans.push(Span { width, start: pieces_of(width, done), end });
            done = builder.mul(end, length.ty().constant(width as i64));
        }
        if self.kind == Kind::Move {
            let generic = |pointer| builder.pointer_cast(pointer, self.module.pointer(0));
            let is_backwards = builder.compare(Predicate::LLVMIntUGT, generic(to), generic(from));
            let is_forwards = builder.not(is_backwards);
            let only_if = |wanted, span: Span| Span { end: builder.select(wanted, span.end, span.start), ..span };
            let forwards: Vec<Span> = spans.iter().map(|&span| only_if(is_forwards, span)).collect();
            let backwards: Vec<Span> = spans.iter().rev().map(|&span| only_if(is_backwards, span)).collect();
            forwards.into_iter().for_each(|span| self.in_loop(span, false));
            backwards.into_iter().for_each(|span| self.in_loop(span, true));
        } else {
            spans.into_iter().for_each(|span| self.forwards(span));
        }
        self.call.erase();
    }

    /// That of one side. A local array gets all that helps.
    fn alignment(&self, side: usize) -> u64 {
        let pointer = self.call.operand(side);
        let object = base_object(pointer);
        let is_whole = pointer == object || (pointer.is(Opcode::LLVMAddrSpaceCast) && pointer.operand(0) == object);
        if is_whole && object.is(Opcode::LLVMAlloca) {
            object.aligned(WIDEST.max(object.alignment().into()));
            return WIDEST;
        }
        self.call.argument_alignment(side).min(WIDEST)
    }

    fn forwards(&self, span: Span) {
        match (span.start.as_int(), span.end.as_int()) {
            (Some(start), Some(end)) if end - start <= MOST_PIECES => {
                let indices: Vec<Value> = (start..end).map(|index| span.end.ty().constant(index)).collect();
                indices.chunks(BATCH).for_each(|batch| self.pieces(&Builder::before(self.call), span.width, batch));
            }
            _ => self.in_loop(span, false),
        }
    }

    fn in_loop(&self, Span { width, start, end }: Span, is_backwards: bool) {
        let after = self.call.block();
        let (before, each) = (after.split_off_head(self.call), after.function().append_block());
        before.terminator().erase();
        let builder = Builder::at_end(before);
        builder.branch(builder.compare(Predicate::LLVMIntNE, start, end), each, after);
        builder.move_to(each);
        let (first, last) = if is_backwards { (end, start) } else { (start, end) };
        let index = builder.phi(start.ty());
        let next = if is_backwards {
            builder.add(index, start.ty().constant(-1))
        } else {
            builder.add_exact(index, start.ty().constant(1))
        };
        self.pieces(&builder, width, &[if is_backwards { next } else { index }]);
        index.add_incoming(first, before);
        index.add_incoming(next, each);
        builder.branch(builder.compare(Predicate::LLVMIntNE, next, last), each, after);
    }

    fn pieces(&self, builder: &Builder, width: u64, indices: &[Value]) {
        let ty = self.piece_type(width);
        let (to, from) = (self.call.operand(0), self.call.operand(1));
        let read = |&index: &Value| match self.kind {
            Kind::Fill => spread(builder, from, ty),
            Kind::Copy | Kind::Move => builder.load(ty, builder.element(ty, from, index)).aligned(width),
        };
        let values: Vec<Value> = indices.iter().map(read).collect();
        for (value, &index) in values.into_iter().zip(indices) {
            builder.store(value, builder.element(ty, to, index)).aligned(width);
        }
    }

    fn piece_type(&self, width: u64) -> Type {
        if width > 4 { self.module.int(32).vector(width as u32 / 4) } else { self.module.int(width as u32 * 8) }
    }
}

/// A piece that has `byte` in each of its bytes.
fn spread(builder: &Builder, byte: Value, ty: Type) -> Value {
    let word = builder.mul(builder.resize(byte, builder.int_type(32), false), builder.i32(0x0101_0101));
    match ty.lanes() {
        Some(lanes) => (0..lanes).fold(ty.undef(), |vector, lane| builder.insert_lane(vector, word, builder.i32(lane))),
        None => builder.resize(word, ty, false),
    }
}
