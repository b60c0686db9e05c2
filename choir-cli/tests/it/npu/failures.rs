//! Designs that do not fit, and designs that go wrong as they run.

use super::{Launch, choir_with, design, sample};
use crate::support::tests;

#[test]
fn what_does_not_fit_is_named_with_its_tile_need_and_limit() {
    let many =
        |count: usize, line: &dyn Fn(usize) -> String| (0..count).map(|index| line(index) + "\n").collect::<String>();
    let fifo = |name: usize, from: &str, to: &str, depth: &str| {
        format!("aie.objectfifo @f{name}(%{from}, {{%{to}}}, {depth}) : !aie.objectfifo<memref<4xi32>>")
    };
    let flows = ["%t2, DMA : 0", "%t2, DMA : 1", "%t3, DMA : 0", "%t3, DMA : 1", "%t3, Core : 0"];
    let packet = |id: usize| {
        format!(
            "aie.packet_flow({id}) {{ aie.packet_source<%t1, TileControl : 0> aie.packet_dest<%t{}> }}",
            ["2, DMA : 0", "0, DMA : 0"][id.count_ones() as usize % 2]
        )
    };
    let cases = [
        (many(3, &|_| "aie.buffer(%t2) : memref<6000xi32>".into()), "tile (0, 2) needs 72000 bytes, and has 65536"),
        (many(9, &|n| fifo(n, "t2", "t3", "1 : i32")), "tile (0, 2) needs 18 locks, and has 16"),
        (
            fifo(0, "t1", "t0", "25 : i32"),
            "MM2S channel 0 of tile (0, 1) and those that share its BDs need 25, and have 24",
        ),
        (many(3, &|n| fifo(n, "t1", "t3", "1 : i32")), "input DMA channel exceeded! tile (0, 3) needs 3, and has 2"),
        (fifo(0, "t2", "t3", "64 : i32"), "lock on tile (0, 2) to count to 64"),
        (
            many(5, &|n| format!("aie.flow({}, %t1, DMA : {n})", flows[n])),
            "5 streams must leave tile (0, 2) to the South, where it has 4",
        ),
        (
            many(2, &|n| format!("aie.flow({}, %t1, DMA : 0)", flows[n])),
            "ends at port DMA : 0 of the switch of tile (0, 1), which is in use",
        ),
        (many(8, &packet), "the switch of tile (0, 1) needs 8 rules"),
        ("aie.flow(%t0, DMA : 2, %t1, DMA : 0)".into(), "starts at DMA : 2, but tile (0, 0) has 2 such ports"),
        (
            fifo(0, "t2", "t3", "2 : i32")
                + "\naie.core(%t2) { aie.objectfifo.acquire @f0(Produce, 3) : !aie.objectfifosubview<memref<4xi32>>\naie.end }",
            "takes 3 objects at once, but the depth on tile (0, 2) is 2",
        ),
        (
            fifo(0, "t2", "t3", "2 : i32") + "\naie.core(%t2) { aie.objectfifo.release @f0(Produce, 1)\naie.end }",
            "cannot release more elements than are already acquired",
        ),
    ];
    let tiles = many(4, &|row| format!("%t{row} = aie.tile(0, {row})"));
    let text: Vec<_> = cases.iter().map(|(body, _)| format!("aie.device(npu1_1col) {{\n{tiles}{body}\n}}\n")).collect();
    let run = choir_with(&[], &tests(), "opt --split-input-file --aie-make-physical", &text.join("// -----\n"));
    run.fails(&cases.map(|(_, message)| message));
}

#[track_caller]
fn fails(name: &str, (old, new): (&str, &str), parts: &[&str]) {
    assert!(design(name).contains(old));
    Launch::simulated(&design(name).replace(old, new), "", |_, at| at).run.fails(parts);
}

#[test]
fn a_deadlock_says_what_each_party_waits_for() {
    let parts = [
        "deadlock: the sequence waits for a token from S2MM channel 0 of tile (0, 0)",
        "the core of tile (0, 2) has finished",
        "the core of tile (0, 3) waits for lock 3 of tile (0, 2) to be at least 1; it is 0",
        "MM2S channel 0 of tile (0, 3), at BD 1, waits for lock 1 of tile (0, 3)",
        "S2MM channel 0 of tile (0, 0), at BD 1, waits for its stream, and has 5 of 6 words",
    ];
    fails("window", ("0 to 16", "0 to 14"), &parts);
    let unrouted = ["the core of tile (1, 2) cannot send: input Core 0 of the switch of tile (1, 2) leads nowhere"];
    fails("streams", ("aie.flow(%east", "// "), &unrouted);
    let other_id = "aiex.npu.push_queue(0, 0, S2MM : 0) {issue_token = false, repeat_count = 0 : i32, bd_id = 5 : i32}";
    fails(
        "control",
        ("aiex.dma_await_task(%task)", other_id),
        &["S2MM channel 0 of tile (0, 0) is given BD 5, which is not marked valid"],
    );
}

#[test]
fn a_core_cannot_harm_the_process() {
    fails(
        "streams",
        (
            "%words[%i]",
            "%words[%i] : memref<16xi32>\n%far = arith.muli %i, %i : index\nmemref.store %word, %words[%far]",
        ),
        &["the core of tile (0, 2) writes out of bounds, from byte 64 of a `memref.alloca`"],
    );
    fails(
        "window",
        ("memref.load %in[%0]", "memref.load %in[%i]"),
        &["reads out of bounds, from byte 4 of @in_cons_buff_0 or @in_cons_buff_1, which has 4 bytes"],
    );
    fails(
        "streams",
        ("arith.addi %scaled, %addend", "arith.divsi %addend, %scaled"),
        &["the core of tile (1, 2) divides by zero"],
    );
    fails("streams", ("memref.alloca", "memref.alloc"), &["needs a heap", "<stdin>:30"]);
}

#[test]
fn a_core_that_spins_for_ever_is_given_up() {
    let spin = "cf.br ^spin\n^spin:\ncf.br ^spin\n^never:";
    let text = design("streams").replace("aie.put_cascade(%all : vector<16xi32>)", spin);
    Launch::simulated(&text, "", sample).run.fails(&["runs on and on", "the core of tile (0, 2) is running"]);
}

#[test]
fn a_design_is_refused_where_it_cannot_run() {
    let (text, choir) = (design("streams"), |line: &str, text: &str| choir_with(&[], &tests(), line, text));
    choir("run - --device cpu", &design("links")).fails(&["runs on npu:N or aie-sim"]);
    choir("compile - --target sm_90", &text).fails(&["for an NPU alone"]);
    choir("compile - --target npu2", &design("links")).fails(&["the design is for npu1"]);
    choir("compile - --target npu", &text).fails(&["without the Peano compiler", "PEANO_INSTALL_DIR"]);
    choir("run - --device aie-sim", "aie.device(xcve2302) {}").fails(&["only npu1 and npu2"]);
    choir("run - --device aie-sim", "func.func @main() { return }").fails(&["has no `aie.device`"]);
    let declared = "func.func private @outside(i32, memref<1xi32, 2>) -> i32\nfunc.func @scale";
    let external = text.replace("func.func @scale", declared).replace("call @scale", "call @outside");
    Launch::simulated(&external, "", sample).run.fails(&["calls `outside`, which the file does not define"]);
}
