//! Runs a function with narrow integers on every launch, before the pass and after it.

use super::super::{Check, Widths, specialise};
use crate::ProvedChecks;
use crate::analysis::Flow;
use crate::analysis::launch::Launches;
use crate::ir::interpreter::{Ending, Program};
use crate::ir::{Context, Module};
use choir_abi::{Condition, CpuDims, Param, ParamKind, Slots};

/// A function of `%a`, `%b` and `%len`, in which `%t` is the thread, `%block` its block, and `%i` their sum.
///
/// `T` is the type of an index. A line `check COMPARISON` panics unless that holds, and `guard COMPARISON` returns.
/// `load VALUE` checks an index against `%len`, and makes an address of it. `latch LABEL` jumps from a block `%latch`.
pub(super) struct Trial<'a> {
    pub body: &'a str,
    pub bits: u32,
    /// The width to narrow to, if any.
    pub narrow: Option<u32>,
    /// The type that `%b` is declared with.
    pub type_of_b: &'a str,
}

#[derive(Debug)]
pub(super) struct Outcome {
    pub checks_left: usize,
    /// The launches that meet the condition.
    pub fast: usize,
    /// Whether it computes anything in the narrow type.
    pub is_narrowed: bool,
    condition: Condition,
}

/// Blocks, and threads in each.
const SHAPES: [(u32, u32); 3] = [(1, 1), (3, 2), (2, 3)];

fn dims((blocks, threads): (u32, u32)) -> CpuDims {
    CpuDims { grid: [blocks, 1, 1], block: [threads, 1, 1] }
}

impl Outcome {
    /// Whether the launch of three blocks of two threads takes the fast entry.
    pub fn is_fast(&self, arguments: [i8; 3]) -> bool {
        self.condition.holds(&arguments.map(|it| it as u8), &dims(SHAPES[1]))
    }
}

impl Trial<'_> {
    fn source(&self) -> String {
        let branch = |(number, line): (usize, &str)| {
            let unless = |test: &str, exit| {
                format!("%c{number} = icmp {test}\nbr i1 %c{number}, label %ok{number}, label %{exit}\nok{number}:")
            };
            match line.trim().split_once(' ') {
                Some(("check", test)) => unless(test, "fail"),
                Some(("guard", test)) => unless(test, "done"),
                Some(("load", index)) => {
                    format!(
                        "{}\ngetelementptr i8, ptr null, T {index}",
                        unless(&format!("ult T {index}, %len"), "fail")
                    )
                }
                Some(("latch", to)) => format!("br label %latch\nlatch:\nbr label {to}"),
                Some(("enter", to)) => format!("br label %before\nbefore:\nbr label {to}\n{}:", &to[1..]),
                _ => line.into(),
            }
        };
        let body: Vec<String> = self.body.split(['\n', ';']).enumerate().map(branch).collect();
        let operations = ["thread_idx_x", "block_idx_x", "block_dim_x", "grid_dim_x", "lane_id", "warp_id"];
        let declarations = operations.map(|name| format!("declare T @__choir_op_pure_{name}()\n")).concat();
        let text = format!(
            "{declarations}declare void @__choir_panic(i32, i64, i64, i64, i64)
            define void @kernel(T %a, T %b, T %len) {{
              %t = call T @__choir_op_pure_thread_idx_x()
              %block = call T @__choir_op_pure_block_idx_x()
              %size = call T @__choir_op_pure_block_dim_x()
              %first = mul T %block, %size
              %i = add T %first, %t
              {}
              br label %done
            fail:
              call void @__choir_panic(i32 1, i64 0, i64 0, i64 0, i64 0)
              ret void
            done:
              ret void
            }}",
            body.join("\n")
        );
        text.replace('T', &format!("i{}", self.bits))
    }

    /// Panics unless each launch that meets the condition does what it did, in every thread.
    pub fn run(&self) -> Outcome {
        let context = Context::create();
        let module =
            Module::parse_text(&context, &self.source()).unwrap_or_else(|error| panic!("{}: {error}", self.body));
        let function = module.function("kernel").unwrap();
        let param = |type_name: &str| Param {
            name: String::new(),
            type_name: type_name.into(),
            kind: ParamKind::Value,
            size: 1,
            align: 1,
            overwrites: false,
        };
        let params = ["usize", self.type_of_b, "usize"].map(param);
        let launches = Launches {
            function,
            params: &params,
            slots: &Slots::of(&params).slots,
            bounds: &|_, axis| (1, if axis == 0 { 3 } else { 1 }),
            size_of: &|ty| module.size_of(ty),
            warp_size: 2,
            moderate: 0,
        };
        let before = Program::of(function);
        let widths = self.narrow.map_or(Widths { wide: 128, narrow: 64 }, |narrow| Widths { wide: self.bits, narrow });
        let condition = specialise(&launches, widths, ProvedChecks::Removed);
        module.verify().unwrap_or_else(|error| panic!("{}: {error}", self.body));
        let after = Program::of(function);

        let mut fast = 0;
        let values = |name: &str| 0..if self.body.contains(name) { 1u64 << self.bits } else { 1 };
        let extended = |b: u64| {
            if self.type_of_b == "isize" { ((b << (8 - self.bits)) as i8 >> (8 - self.bits)) as u8 } else { b as u8 }
        };
        for (a, b, shape) in
            values("%a").flat_map(|a| values("%b").flat_map(move |b| SHAPES.map(|shape| (a, b, shape))))
        {
            let mut lens =
                (0..1 << self.bits).filter(|&len| condition.holds(&[a as u8, extended(b), len as u8], &dims(shape)));
            // To an index the least length is the hardest, and to a narrow comparison the greatest.
            let lens: Vec<u64> = match (self.body.contains("%len"), self.narrow) {
                (true, _) => lens.collect(),
                (false, Some(_)) => lens.next().into_iter().chain(lens.next_back()).collect(),
                (false, None) => lens.take(1).collect(),
            };
            for len in lens {
                fast += 1;
                self.compare([&before, &after], [a, b, len], shape);
            }
        }
        let checks_left = Flow::of(function).order.into_iter().filter_map(Check::in_block).count();
        let is_narrowed = function.instructions().iter().any(|it| it.ty().int_bits() == Some(widths.narrow));
        Outcome { checks_left, fast, is_narrowed, condition }
    }

    fn compare(&self, programs: [&Program; 2], arguments: [u64; 3], (blocks, threads): (u32, u32)) {
        for (block, thread) in (0..blocks).flat_map(|block| (0..threads).map(move |thread| (block, thread))) {
            let place = |name: &str| match &name["__choir_op_pure_".len()..] {
                "thread_idx_x" => thread,
                "block_idx_x" => block,
                "block_dim_x" => threads,
                "grid_dim_x" => blocks,
                "lane_id" => thread % 2,
                _ => thread / 2,
            };
            let [before, after] = programs.map(|program| program.run(&arguments, &|name| place(name).into()));
            let launch = format_args!("{arguments:?}, thread {thread} of {threads}, block {block} of {blocks}");
            assert!(
                before.0 == Ending::Undefined || before == after,
                "{before:?} became {after:?} for {launch}:\n{}",
                self.body
            );
        }
    }
}
