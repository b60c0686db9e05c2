//! What a launch gives a sequence beside its arrays, and what the sequence can do to the array as it runs.

use super::{Launch, choir_with, design, list, sample, trace};

const COPIES: &str = "aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  %memory = aie.tile(0, 1)
  aie.objectfifo @in(%shim, {%memory}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
  aie.objectfifo @out(%memory, {%shim}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
  aie.objectfifo.link [@in] -> [@out] ([] [])
  aie.runtime_sequence @copy(%x: memref<16xi32>, %words: i32, %y: memref<16xi32>, %wanted: i1) {
    scf.if %wanted {
      %send = aiex.dma_configure_task_for @in {
        aie.dma_bd(%x : memref<16xi32> offset = 0 len = %words)
        aie.end
      }
      %receive = aiex.dma_configure_task_for @out {
        aie.dma_bd(%y : memref<16xi32> offset = 0 len = %words)
        aie.end
      } {issue_token = true}
      aiex.dma_start_task(%send)
      aiex.dma_start_task(%receive)
      aiex.dma_await_task(%receive)
    }
  }
}";

#[test]
fn a_sequence_is_compiled_for_the_values_of_its_scalars() {
    for (words, wanted, copied) in [(8, "true", 8), (12, "1", 12), (8, "false", 0)] {
        let launch = Launch::taking(COPIES, "", &format!("memref<16xi32> {words} memref<16xi32> {wanted}"), sample);
        assert_eq!(launch.output(2), list(16, |at| sample(if at < copied { 0 } else { 2 }, at)));
    }

    let folder = tempfile::tempdir().unwrap();
    let compile =
        |flags: &str| choir_with(&[], folder.path(), &format!("compile - --target npu -o out {flags}"), COPIES);
    let stream = |flags: &str| {
        compile(&format!("--instructions insts.bin {flags}")).ok();
        std::fs::read(folder.path().join("insts.bin")).unwrap()
    };
    assert_ne!(stream("--arg 8 --arg true"), stream("--arg 12 --arg true"));
    assert_eq!(stream("--arg 8 --arg false").len(), 16, "only the header");
    compile("--arg 8").fails(&["needs the value of argument 3 when it is compiled", "<stdin>:7:3", "`aiex.run`"]);
    compile("--arg 8 --arg 2").fails(&["takes i1 as argument 3, which cannot be 2"]);
    compile("--arg 8 --arg 1 --arg 1").fails(&["has 2 scalar arguments, and there are 3"]);
}

#[test]
fn another_sequence_can_give_the_scalars() {
    let caller = "aie.device(npu2_1col) {
      aie.runtime_sequence(%x: memref<16xi32>, %y: memref<16xi32>) {
        %words = arith.constant 4 : i32
        %wanted = arith.constant true
        aiex.configure @copier { aiex.run @copy(%x, %words, %y, %wanted) : (memref<16xi32>, i32, memref<16xi32>, i1) }
      }
    }\n";
    let launch = Launch::simulated(&(caller.to_owned() + &COPIES.replacen(" {", " @copier {", 1)), "", sample);
    assert_eq!(launch.output(1), list(16, |at| sample(usize::from(at >= 4), at)));
}

#[test]
fn the_scratchpad_s_parameters_follow_the_arguments() {
    let parameters =
        "aiex.scratchpad_parameter @addend_value : i32\naiex.scratchpad_parameter @skipped : i32\naie.device";
    let read = "%given = aiex.read_scratchpad_parameter @addend_value : i32
                affine.store %given, %addend[0] : !one
                affine.for";
    let text = design("addend").replace("aie.device", parameters).replace("affine.for", read);
    let text = text.replace("aiex.npu.rtp_write(@addend, 0, 5)", "").replace("%x: memref<8xi32>", "%x: memref<12xi32>");
    let text =
        text.replace("id = 0 : i64} : memref<8xi32>", "id = 0 : i64, offset_parameter = @skipped} : memref<12xi32>");
    let launch =
        |values: &str| Launch::taking(&text, "--orders 5", &format!("memref<12xi32> memref<8xi32> {values}"), sample);
    assert_eq!(launch("1000 3").output(1), list(8, |at| sample(0, at + 3) + 1000));
    launch("0 5").run.fails(&["reaches byte 51 of argument 0"]);
    launch("-1 0").run.fails(&["argument 2 is 0xffffffff, but only its low 30 bits would reach a core"]);
}

#[test]
fn an_argument_that_is_declared_too_small_takes_any_length() {
    let text = design("addend").replace("%x: memref<8xi32>", "%x: memref<2xi32>");
    let text = text.replace("id = 0 : i64} : memref<8xi32>", "id = 0 : i64} : memref<2xi32>");
    let launch = Launch::taking(&text, "", "memref<8xi32> memref<8xi32>", sample);
    assert_eq!(launch.output(1), list(8, |at| sample(0, at) + 5));
    let warning = "warning: this reaches 32 bytes into argument 0, which is declared as memref<2xi32>";
    assert!(launch.run.errors.contains(warning) && launch.run.errors.contains("<stdin>:29"), "{}", launch.run.errors);
    Launch::simulated(&text, "", sample).run.fails(&["reaches byte 11 of argument 0, and that has 8 bytes"]);
}

#[test]
fn a_trace_has_a_core_s_events_and_a_channel_s_in_their_order() {
    let traces = r#"aie.trace @of_core(%tile) {
        aie.trace.packet id=1 type=core
        aie.trace.event<"INSTR_EVENT_0">
        aie.trace.event<"INSTR_EVENT_1">
        aie.trace.event<"INSTR_LOCK_RELEASE_REQ">
        aie.trace.start broadcast=15
        aie.trace.stop broadcast=14
      }
      aie.trace @of_shim(%shim) {
        aie.trace.packet id=2 type=shimtile
        aie.trace.event<"DMA_MM2S_0_START_TASK">
        aie.trace.event<"DMA_S2MM_0_FINISHED_TASK">
        aie.trace.start broadcast=15
        aie.trace.stop broadcast=14
      }
      aie.core("#;
    let start = "aie.trace.host_config {buffer_size = 256 : i32}
                 aie.trace.start_config @of_core
                 aie.trace.start_config @of_shim
                 aiex.npu.rtp_write";
    let text = design("addend").replace("aie.core(", traces).replace("aiex.npu.rtp_write", start);
    let text = text.replace("linalg.add", "aie.event(0)\nlinalg.add");
    let text = text.replace("aie.objectfifo.release @in", "aie.event(1)\naie.objectfifo.release @in");
    // It is never waited for, and differs between orders.
    let arguments = "memref<8xi32> memref<8xi32> memref<256xi8>";
    let launch = Launch::taking(&text, "--orders 5", arguments, |argument, at| i32::from(argument == 0) * at);
    assert_eq!(launch.output(1), list(8, |at| at + 5));
    assert_eq!(trace::events(&launch.output(2), 1), [0, 1, 2, 2].repeat(8));
    assert_eq!(trace::events(&launch.output(2), 2), [0, 1]);
}

#[test]
fn a_core_that_has_ended_starts_again_only_when_it_is_reset_and_enabled() {
    let text = design("addend");
    let transfers = &text[text.find("aiex.npu.dma_memcpy_nd").unwrap()..text.rfind("  }").unwrap()];
    let twice = |between: &str| {
        let again = format!("{transfers}\n{between}\naiex.npu.rtp_write(@addend, 0, 7)\n{transfers}");
        Launch::simulated(&text.replace(transfers, &again), "", sample)
    };
    let enable = "aiex.npu.maskwrite32 {address = 0x232000 : ui32, mask = 1 : ui32, value = 1 : ui32}";
    assert_eq!(twice(&format!("aiex.core_reset(%tile)\n{enable}")).output(1), list(8, |at| sample(0, at) + 7));
    twice(enable).run.fails(&["deadlock", "the core of tile (0, 2) has finished"]);
    twice("aiex.core_reset(%tile)").run.fails(&["deadlock", "the core of tile (0, 2) is not enabled"]);
}
