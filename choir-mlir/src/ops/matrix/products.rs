//! Adds the product of two tiles to a third, with each target's own instructions.

use super::layout::{Kind, Layout};
use crate::ir::{Builder, TypeExt, Value, ValueLike, types};
use crate::lowering::cpu;
use crate::lowering::lanes::{all_lanes, lane_id, shuffle};
use crate::ops::mma::{self, load_words};
use choir_abi::{Gfx, Target};

/// One lane's operands.
struct Product<'a, 'c> {
    s: &'a Builder<'c>,
    /// `f16`, `bf16` or `i8`.
    element: &'a str,
    a: Vec<Value<'c>>,
    b: Vec<Value<'c>>,
    /// A vector.
    sums: Value<'c>,
}

fn bits(element: &str) -> i64 {
    if element == "i8" { 8 } else { 16 }
}

fn sum_type(element: &str) -> &'static str {
    if element == "i8" { "i32" } else { "f32" }
}

/// Readies B for the products that follow. On a CPU that is the one sync point of them all.
pub(super) fn offer<'c>(s: &Builder<'c>, target: Target, element: &str, b: Value<'c>) {
    if let Target::Cpu(_) = target {
        let words = load_words(s, b, "i32", Layout::of(s, target, Kind::B { bits: bits(element) }).words());
        cpu::meet(s, all_lanes(s, target), &s.words(widen(s, element, &words)));
    }
}

pub(super) fn multiply_add<'c>(
    s: &Builder<'c>,
    target: Target,
    element: &str,
    sums: Value<'c>,
    a: Value<'c>,
    b: Value<'c>,
) {
    let words = |kind| Layout::of(s, target, kind).words();
    let product = Product {
        s,
        element,
        a: load_words(s, a, "i32", words(Kind::A { bits: bits(element) })),
        b: load_words(s, b, "i32", words(Kind::B { bits: bits(element) })),
        sums: s.load(sums, &format!("vector<{}x{}>", words(Kind::Sums), sum_type(element)), 4),
    };
    let result = match target {
        Target::Cpu(_) if cpu::lanes(s) == 64 => product.with_quarters(),
        Target::Cpu(_) => product.with_vectors(),
        Target::Nvptx(sm) if sm.number == 75 && element != "bf16" => product.with_short_mma(),
        Target::Nvptx(_) => product.with_mma(),
        Target::Amdgpu(gfx @ (Gfx::Gfx90a | Gfx::Gfx942 | Gfx::Gfx950)) => product.with_mfma(gfx),
        Target::Amdgpu(Gfx::Gfx11 | Gfx::Gfx12) => product.with_wmma(),
        Target::Amdgpu(Gfx::Gfx10_3) => product.with_lanes(target),
    };
    s.store(sums, result, 4);
}

impl<'c> Product<'_, 'c> {
    /// The same words as a vector of `element`.
    fn as_vector(&self, words: &[Value<'c>], element: &str) -> Value<'c> {
        let count = words.len() as u32 * 32 / self.s.ty(element).bits();
        self.s.bitcast(self.s.vector(words), &format!("vector<{count}x{element}>"))
    }

    /// AMD's intrinsics take `bf16` as integers.
    fn as_halves(&self, words: &[Value<'c>]) -> Value<'c> {
        self.as_vector(words, if self.element == "f16" { "f16" } else { "i16" })
    }

    fn fields(&self, structure: Value<'c>, count: usize) -> Vec<Value<'c>> {
        (0..count as i64).map(|index| self.s.field(structure, index, sum_type(self.element))).collect()
    }

    /// One `mma.sync` for each eight columns. A later pass emulates it where there is none.
    fn with_mma(&self) -> Value<'c> {
        let s = self.s;
        let kind = if self.element == "i8" { "s8" } else { self.element };
        let sums = s.elements(self.sums);
        let half = |(half, sums): (usize, &[Value<'c>])| {
            self.fields(mma::multiply_add(s, kind, &self.a, &[self.b[half], self.b[half + 2]], sums), 4)
        };
        s.vector(&sums.chunks(4).enumerate().flat_map(half).collect::<Vec<_>>())
    }

    /// The shapes of sm_75 have half the depth, and for bytes half the rows too.
    fn with_short_mma(&self) -> Value<'c> {
        let s = self.s;
        let (shape, a_words) =
            if self.element == "i8" { ("m8n8k16.row.col.s8", 1) } else { ("m16n8k8.row.col.f32.f32", 2) };
        let operand = |&word: &Value<'c>| if self.element == "i8" { word } else { s.bitcast(word, "vector<2xf16>") };
        let mut sums = s.elements(self.sums);
        for (a, b) in self.a.chunks(2).zip(self.b.chunks(2)) {
            let pairs = b.iter().flat_map(|b| a.chunks(a_words).map(move |a| (a, b)));
            for ((a, b), sums) in pairs.zip(sums.chunks_mut(2 * a_words)) {
                let operands: Vec<_> = a.iter().chain([b]).map(operand).chain(sums.iter().copied()).collect();
                let ty = format!("!llvm.struct<({})>", types(sums));
                let result = s.intrinsic(&ty, &format!("nvvm.mma.{shape}"), &operands);
                sums.copy_from_slice(&self.fields(result, sums.len()));
            }
        }
        s.vector(&sums)
    }

    fn with_mfma(&self, gfx: Gfx) -> Value<'c> {
        let s = self.s;
        let mfma = |name: &str, a, b, sums: Value<'c>| {
            let plain = s.int("i32", 0);
            s.intrinsic(sums.r#type(), &format!("amdgcn.mfma.{name}"), &[b, a, sums, plain, plain, plain])
        };
        let whole = |words: &[Value<'c>]| s.join_words(words, s.ty("i64"));
        match self.element {
            "f16" => mfma("f32.16x16x16f16", self.as_halves(&self.a), self.as_halves(&self.b), self.sums),
            "bf16" => mfma("f32.16x16x16bf16.1k", self.as_halves(&self.a), self.as_halves(&self.b), self.sums),
            _ if gfx == Gfx::Gfx90a => {
                self.a.iter().zip(&self.b).fold(self.sums, |sums, (&a, &b)| mfma("i32.16x16x16i8", a, b, sums))
            }
            _ => mfma("i32.16x16x32.i8", whole(&self.a), whole(&self.b), self.sums),
        }
    }

    fn with_wmma(&self) -> Value<'c> {
        let s = self.s;
        let ty = self.sums.r#type();
        if self.element != "i8" {
            let name = format!("amdgcn.wmma.f32.16x16x16.{}", self.element);
            return s.intrinsic(ty, &name, &[self.as_halves(&self.b), self.as_halves(&self.a), self.sums]);
        }
        let (signed, saturates) = (s.int("i1", 1), s.int("i1", 0));
        let half = self.a.len() / 2;
        self.a.chunks(half).zip(self.b.chunks(half)).fold(self.sums, |sums, (a, b)| {
            s.intrinsic(
                ty,
                "amdgcn.wmma.i32.16x16x16.iu8",
                &[signed, s.vector(b), signed, s.vector(a), sums, saturates],
            )
        })
    }

    /// Each lane has a row of A, and reads each of its eight columns of B from two of its neighbours.
    fn with_lanes(&self, target: Target) -> Value<'c> {
        let s = self.s;
        let mut sums = s.elements(self.sums);
        for (word, &a) in self.a.iter().enumerate() {
            for (column, sum) in sums.iter_mut().enumerate() {
                let holder = s.int("i32", (word / self.b.len() * 8 + column) as i64);
                let b = shuffle(s, "idx", all_lanes(s, target), self.b[word % self.b.len()], holder, 16);
                *sum = if self.element == "i8" {
                    s.intrinsic("i32", "amdgcn.sdot4", &[b, a, *sum, s.int("i1", 0)])
                } else {
                    let [a, b] = [a, b].map(|word| s.elements(widen(s, self.element, &[word])));
                    a.into_iter().zip(b).fold(*sum, |sum, (a, b)| s.intrinsic("f32", "fma", &[a, b, sum]))
                };
            }
        }
        s.vector(&sums)
    }

    /// The same as [`Self::with_vectors`] for a warp of 64, in which a lane has four sums.
    fn with_quarters(&self) -> Value<'c> {
        let s = self.s;
        let row = s.elements(widen(s, self.element, &self.a));
        let run = row.len() / 4;
        let first_column = s.arith_by("shli", s.arith_by("shrui", lane_id(s), 4), 2);
        let of_column = |(column, sum): (usize, Value<'c>)| {
            row.iter().enumerate().fold(sum, |sum, (k, &a)| {
                let holder = s.arith_by("addi", first_column, (k / run * 16 + column) as i64);
                let b = s.bitcast(cpu::peek(s, k % run, holder), a.r#type());
                match self.element {
                    "i8" => s.arith("addi", sum, s.arith("muli", a, b)),
                    _ => s.intrinsic("f32", "fmuladd", &[a, b, sum]),
                }
            })
        };
        s.vector(&Vec::from_iter(s.elements(self.sums).into_iter().enumerate().map(of_column)))
    }

    /// Each lane has a row of A, and keeps its eight sums in one vector. [`offer`] has laid out B row by row.
    fn with_vectors(&self) -> Value<'c> {
        let s = self.s;
        let ty = self.sums.r#type();
        let row = widen(s, self.element, &self.a);
        let depth = row.r#type().lanes() as usize;
        let first_column = s.arith_by("shli", s.arith_by("shrui", lane_id(s), 4), 3);
        (0..depth).fold(self.sums, |sums, k| {
            let holder = s.arith_by("addi", first_column, (k / (depth / 2) * 16) as i64);
            let b = s.bitcast(cpu::peek_eight(s, k % (depth / 2), holder), ty);
            let a = s.op("llvm.shufflevector", &[row, row]).i32s("mask", &[k as i32; 8]).value(ty);
            match self.element {
                "i8" => s.arith("addi", sums, s.arith("muli", a, b)),
                _ => s.intrinsic(ty, "fmuladd", &[a, b, sums]),
            }
        })
    }
}

/// The elements of `words`, as a vector of the sums' type.
fn widen<'c>(s: &Builder<'c>, element: &str, words: &[Value<'c>]) -> Value<'c> {
    let count = words.len() as i64 * 32 / bits(element);
    let vector_of = |ty: &str| format!("vector<{count}x{ty}>");
    let narrow = |ty: &str| s.bitcast(s.vector(words), &vector_of(ty));
    match element {
        "i8" => s.cast("arith.extsi", narrow("i8"), &vector_of("i32")),
        "f16" => s.cast("arith.extf", narrow("f16"), &vector_of("f32")),
        _ => {
            let bits = s.cast("arith.extui", narrow("i16"), &vector_of("i32"));
            s.bitcast(s.arith_by("shli", bits, 16), &vector_of("f32"))
        }
    }
}
