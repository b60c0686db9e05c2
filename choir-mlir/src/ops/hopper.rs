//! Hopper's asynchronous units: `mbarrier`, tensor-map copies and `wgmma`; and its clusters.
//!
//! These are PTX, because `nvvm` takes as attributes what our callers pass as constants, and its `wgmma` has neither
//! an A in registers nor a run-time choice of whether to accumulate.

use super::mma::{load_words, store_fields};
use super::{Function, Group};
use crate::ir::{Builder, New, Value, join};
use choir_compiler::operations::Requirement;

/// An operation's symbol, its name for users, what it needs, its operands, and its PTX.
///
/// Operands are LLVM's constraints, with `s` for a pointer to shared memory and `p` for any other pointer. `=` first
/// is an `i32` result. Every number is passed as an `i32`.
type Row = (&'static str, &'static str, Requirement, &'static str, &'static str);

const HOPPER: Requirement = Requirement::HOPPER;
const CLUSTERS: Requirement = Requirement::Since(90, 78);

#[rustfmt::skip]
const ROWS: &[Row] = &[
    ("named_barrier_sync", "hopper::named_barrier", Requirement::NVIDIA, "rr", "bar.sync $0, $1;"),
    ("named_barrier_arrive", "hopper::named_barrier_arrive", Requirement::NVIDIA, "rr", "bar.arrive $0, $1;"),
    ("elect", "hopper::elect", HOPPER, "=", "{ .reg .pred p; elect.sync _|p, -1; selp.u32 $0, 1, 0, p; }"),
    ("registers_grow", "hopper::grow_registers", Requirement::SETMAXNREG, "n", "setmaxnreg.inc.sync.aligned.u32 $0;"),
    ("registers_shrink", "hopper::shrink_registers", Requirement::SETMAXNREG, "n", "setmaxnreg.dec.sync.aligned.u32 $0;"),
    ("fence_async", "hopper::fence_async", HOPPER, "", "fence.proxy.async.shared::cta;"),
    ("stmatrix", "hopper::store_fragment", HOPPER, "srrrr", "stmatrix.sync.aligned.m8n8.x4.shared.b16 [$0], {$1, $2, $3, $4};"),
    ("mbarrier_init", "hopper::Barrier::init", HOPPER, "sr", "mbarrier.init.shared::cta.b64 [$0], $1;"),
    ("mbarrier_arrive", "hopper::Barrier::arrive", HOPPER, "s", "mbarrier.arrive.shared::cta.b64 _, [$0];"),
    ("mbarrier_arrive_at", "hopper::Barrier::arrive_at", HOPPER, "sr",
     "{ .reg .b32 r; mapa.shared::cluster.u32 r, $0, $1; mbarrier.arrive.shared::cluster.b64 _, [r]; }"),
    ("mbarrier_fence", "hopper::fence_barrier_init", HOPPER, "", "fence.mbarrier_init.release.cluster;"),
    ("cluster_arrive", "cluster::arrive", CLUSTERS, "", "barrier.cluster.arrive;"),
    ("cluster_wait", "cluster::wait", CLUSTERS, "", "barrier.cluster.wait;"),
    ("mbarrier_expect", "hopper::Barrier::arrive_expecting", HOPPER, "sr", "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;"),
    ("mbarrier_try_wait", "hopper::Barrier::wait", HOPPER, "=sr",
     "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [$1], $2; selp.u32 $0, 1, 0, p; }"),
    ("tma_acquire", "hopper::TensorMap::prepare", Requirement::Since(90, 83), "p",
     "fence.proxy.tensormap::generic.acquire.sys [$0], 128;"),
    ("tma_prefetch", "hopper::TensorMap::prepare", HOPPER, "p", "prefetch.tensormap [$0];"),
    ("tma_commit", "hopper::commit_stores", HOPPER, "", "cp.async.bulk.commit_group;"),
    ("tma_wait", "hopper::wait_for_stores", HOPPER, "n", "cp.async.bulk.wait_group $0;"),
    ("tma_wait_read", "hopper::wait_for_store_sources", HOPPER, "n", "cp.async.bulk.wait_group.read $0;"),
    ("wgmma_fence", "hopper::wgmma::fence", Requirement::WGMMA, "", "wgmma.fence.sync.aligned;"),
    ("wgmma_commit", "hopper::wgmma::commit", Requirement::WGMMA, "", "wgmma.commit_group.sync.aligned;"),
    ("wgmma_wait", "hopper::wgmma::wait", Requirement::WGMMA, "n", "wgmma.wait_group.sync.aligned $0;"),
];

pub(super) const GROUP: Group = Group {
    define,
    names: &[
        "named_barrier_sync|arrive",
        "elect|stmatrix",
        "registers_grow|shrink",
        "fence_async",
        "mbarrier_init|arrive|expect|fence",
        "mbarrier_arrive_at",
        "cluster_arrive|wait",
        "pure_cluster_map",
        "mbarrier_try_wait",
        "tma_acquire|prefetch|commit|wait",
        "tma_wait_read",
        "tma_load|store_1|2|3|4|5",
        "tma_load_multicast_1|2|3|4|5",
        "pure_target_shared_address",
        "wgmma_fence|commit|wait",
        "wgmma_pin_f32_16|32|48|64|96|128",
        "wgmma_pin_i32_4",
        "wgmma_shared|registers_f16|bf16_32|64|96|128|192|256",
    ],
};

fn define(f: &mut Function<'_>, name: &[&str]) -> Option<()> {
    if let Some(&(_, known_as, requirement, operands, ptx)) = ROWS.iter().find(|row| row.0 == name.join("_")) {
        f.requirement = Some((requirement, known_as));
        instruction(f, operands, ptx);
        return Some(());
    }
    match *name {
        ["tma", direction @ ("load" | "store"), rank @ ("1" | "2" | "3" | "4" | "5")] => {
            let (known_as, fixed) = if direction == "load" {
                ("hopper::TensorMap::load", "pss")
            } else {
                ("hopper::TensorMap::store", "ps")
            };
            let count: usize = rank.parse().ok()?;
            let tile = format!("[$0, {{{}}}]", placeholders(fixed.len(), count));
            let rest = match direction {
                "load" => format!("shared::cluster.global.mbarrier::complete_tx::bytes [$1], {tile}, [$2]"),
                _ => format!("global.shared::cta.bulk_group {tile}, [$1]"),
            };
            f.requirement = Some((HOPPER, known_as));
            instruction(f, &(fixed.to_owned() + &"r".repeat(count)), &format!("cp.async.bulk.tensor.{rank}d.{rest};"));
        }
        ["tma", "load", "multicast", rank] => {
            let count: usize = rank.parse().ok()?;
            let ptx = format!(
                "cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster \
                 [$1], [$0, {{{}}}], [$2], $3;",
                placeholders(4, count)
            );
            f.requirement = Some((HOPPER, "hopper::TensorMap::load_multicast"));
            instruction(f, &format!("pssh{}", "r".repeat(count)), &ptx);
        }
        // LLVM takes it that its own intrinsic's result never points at the argument.
        ["pure", "cluster", "map"] => {
            f.requirement = Some((CLUSTERS, "cluster::shared"));
            let operands = f.takes(["!llvm.ptr", "i32"]);
            f.result = Some(f.code.begin_assembly("mapa.u64 $0, $1, $2;", "=l,l,r", &operands).value("!llvm.ptr"));
        }
        ["pure", "target", "shared", "address"] => {
            f.requirement = Some((Requirement::WGMMA, "hopper::wgmma::Descriptor::new"));
            let [pointer] = f.takes(["!llvm.ptr"]);
            f.result = Some(shared_address(&f.code, pointer));
        }
        ["wgmma", "pin", ty @ ("f32" | "i32"), count] => {
            f.requirement = Some((Requirement::WGMMA, "hopper::wgmma::pin"));
            let [registers] = f.takes(["!llvm.ptr"]);
            update(&f.code, registers, ty, count.parse().ok()?, "", &[]);
        }
        ["wgmma", source @ ("shared" | "registers"), kind @ ("f16" | "bf16"), columns] => {
            f.requirement = Some((Requirement::WGMMA, "hopper::wgmma::multiply"));
            wgmma(f, source == "shared", kind, columns.parse().ok()?);
        }
        _ => return None,
    }
    Some(())
}

fn placeholders(first: usize, count: usize) -> String {
    join((first..first + count).map(|index| format!("${index}")))
}

fn shared_address<'c>(s: &Builder<'c>, pointer: Value<'c>) -> Value<'c> {
    s.cast("llvm.ptrtoint", s.cast("llvm.addrspacecast", pointer, "!llvm.ptr<3>"), "i32")
}

fn assembly<'c>(s: &Builder<'c>, ptx: &str, constraints: &[&str], operands: &[Value<'c>]) -> New<'c> {
    let constraints = [constraints, &["~{memory}"]].concat().join(",");
    s.begin_assembly(ptx, &constraints, operands).set("has_side_effects", "unit")
}

fn instruction(f: &mut Function<'_>, operands: &str, ptx: &str) {
    let mut constraints = Vec::new();
    let mut values = Vec::new();
    for operand in operands.chars() {
        let (constraint, ty) = match operand {
            '=' => ("=r", None),
            's' => ("r", Some("!llvm.ptr")),
            'p' => ("l", Some("!llvm.ptr")),
            'h' => ("h", Some("i32")),
            'n' => ("n", Some("i32")),
            _ => ("r", Some("i32")),
        };
        constraints.push(constraint);
        if let Some(ty) = ty {
            let [value] = f.takes([ty]);
            values.push(match operand {
                's' => shared_address(&f.code, value),
                'h' => f.code.resize(value, "i16"),
                _ => value,
            });
        }
    }
    let result = operands.starts_with('=').then_some("i32");
    f.result = assembly(&f.code, ptx, &constraints, &values).gives_all(result).add().results().pop();
}

/// Runs `ptx` on the `count` registers at `start`, which are its first operands. `inputs` follow, from `2 * count`.
fn update<'c>(s: &Builder<'c>, start: Value<'c>, ty: &str, count: usize, ptx: &str, inputs: &[(&str, Value<'c>)]) {
    let ties: Vec<String> = (0..count).map(|index| index.to_string()).collect();
    let mut constraints = vec![if ty == "f32" { "=f" } else { "=r" }; count];
    constraints.extend(ties.iter().map(String::as_str).chain(inputs.iter().map(|input| input.0)));
    let mut operands = load_words(s, start, ty, count as i64);
    operands.extend(inputs.iter().map(|input| input.1));
    let results = format!("!llvm.struct<({})>", join(vec![ty; count]));
    store_fields(s, start, assembly(s, ptx, &constraints, &operands).value(&results), ty, count as i64);
}

fn wgmma(f: &mut Function<'_>, a_is_shared: bool, kind: &str, columns: usize) {
    let [sums, a, b, accumulate, transpose_b] =
        f.takes(["!llvm.ptr", if a_is_shared { "i64" } else { "!llvm.ptr" }, "i64", "i32", "i32"]);
    let count = columns / 2;
    let [b_at, accumulate_at, transpose_b_at, rest] = [0, 1, 2, 3].map(|index| 2 * count + index);
    let mut inputs = vec![("l", b), ("r", accumulate), ("n", transpose_b)];
    let (a_text, transpose_a) = if a_is_shared {
        inputs.extend([("l", a), ("n", f.takes(["i32"])[0])]);
        (format!("${rest}"), format!("${}, ", rest + 1))
    } else {
        inputs.extend(load_words(&f.code, a, "i32", 4).into_iter().map(|word| ("r", word)));
        (format!("{{{}}}", placeholders(rest, 4)), String::new())
    };
    let ptx = format!(
        "{{ .reg .pred p; setp.ne.b32 p, ${accumulate_at}, 0; \
         wgmma.mma_async.sync.aligned.m64n{columns}k16.f32.{kind}.{kind} \
         {{{}}}, {a_text}, ${b_at}, p, 1, 1, {transpose_a}${transpose_b_at}; }}",
        placeholders(0, count)
    );
    update(&f.code, sums, "f32", count, &ptx, &inputs);
}
