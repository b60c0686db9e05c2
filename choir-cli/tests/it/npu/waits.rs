//! Sequences that would fail on an NPU, however the simulator happens to order events.

use super::{Launch, design, list, sample};

/// Two lanes that each pass words through a memory tile, 256 at a time. The sequence's first line is line 12.
fn relay(words: usize, sequence: &[String]) -> String {
    let lane = |n: usize| {
        format!(
            "aie.objectfifo @in{n}(%shim, {{%memory}}, 1 : i32) : !aie.objectfifo<memref<256xi32>>
             aie.objectfifo @out{n}(%memory, {{%shim}}, 1 : i32) : !aie.objectfifo<memref<256xi32>>
             aie.objectfifo.link [@in{n}] -> [@out{n}] ([] [])"
        )
    };
    format!(
        "!all = memref<{words}xi32>
         aie.device(npu2_1col) {{
         %shim = aie.tile(0, 0)
         %memory = aie.tile(0, 1)
         {}\n{}
         aie.runtime_sequence(%x: memref<{words}xi32>, %y: memref<{words}xi32>, %z: memref<{words}xi32>) {{
         {}\n}} }}",
        lane(0),
        lane(1),
        sequence.join("\n")
    )
}

fn copy(buffer: &str, start: usize, words: usize, fifo: &str, id: usize) -> String {
    let shape = format!("[0, 0, 0, {start}][1, 1, 1, {words}][0, 0, 0, 1]");
    format!("aiex.npu.dma_memcpy_nd(%{buffer}{shape}) {{metadata = @{fifo}, id = {id} : i64}} : !all")
}

fn wait(fifo: &str) -> String {
    format!("aiex.npu.dma_wait {{symbol = @{fifo}}}")
}

fn launch(words: usize, sequence: &[String]) -> Launch {
    Launch::simulated(&relay(words, sequence), "", sample)
}

#[track_caller]
fn check_copy(launch: &Launch, argument: usize, words: i32) {
    assert!(launch.output(argument) == list(words, |at| sample(0, at)));
}

#[test]
fn an_output_that_nothing_waits_for_is_an_error() {
    let (send, receive) = (copy("x", 0, 256, "in0", 0), copy("y", 0, 256, "out0", 1));
    let parts = [
        "missing wait: the sequence ends while argument 1 may still be written",
        "the transfer started at <stdin>:13:1, on S2MM channel 0 of tile (0, 0)",
        "help: add `aiex.npu.dma_wait`",
    ];
    launch(256, &[send.clone(), receive.clone()]).run.fails(&parts);
    // That the input has left says nothing of the output.
    launch(256, &[send.replace("id =", "issue_token = true, id ="), receive.clone(), wait("in0")]).run.fails(&parts);
    check_copy(&launch(256, &[send, receive, wait("out0")]), 1, 256);

    for (fifo, argument) in [("turned", "argument 1"), ("padded", "argument 2")] {
        Launch::simulated(&design("layouts").replace(&wait(fifo), ""), "", sample)
            .run
            .fails(&["missing wait", argument]);
    }
}

#[test]
fn an_output_that_comes_long_after_the_end_is_an_error_too() {
    let slow = "affine.for %j = 0 to 200000000 { affine.store %zero, %addend[0] : !one }\naffine.for %i";
    let text = design("addend").replace("affine.for %i", &format!("%zero = arith.constant 0 : i32\n{slow}"));
    Launch::simulated(&text.replace(&wait("out"), ""), "", sample).run.fails(&["missing wait", "argument 1"]);
}

#[test]
fn a_wait_covers_the_task_of_its_token_and_those_before() {
    let mut sequence = vec![copy("x", 0, 512, "in0", 0), copy("y", 0, 256, "out0", 1), copy("y", 256, 256, "out0", 2)];
    sequence.push(wait("out0"));
    launch(512, &sequence).run.fails(&["missing wait", "<stdin>:14:1", "each wait takes one token"]);

    let task = |start: usize, token: bool| {
        format!(
            "%t{start} = aiex.dma_configure_task_for @out0 {{ aie.dma_bd(%y : !all, {start}, 256)
             aie.end }} {{issue_token = {token}}}
             aiex.dma_start_task(%t{start})"
        )
    };
    let sequence = [task(0, false), task(256, true), copy("x", 0, 512, "in0", 5), "aiex.dma_await_task(%t256)".into()];
    check_copy(&launch(512, &sequence), 1, 512);
}

#[test]
fn an_output_that_gets_no_words_needs_no_wait() {
    let sequence =
        [copy("z", 0, 256, "out1", 2), copy("x", 0, 256, "in0", 0), copy("y", 0, 256, "out0", 1), wait("out0")];
    check_copy(&launch(256, &sequence), 1, 256);
}

#[test]
fn a_result_is_not_sent_back_before_it_is_waited_for() {
    let first = [copy("x", 0, 256, "in0", 0), copy("y", 0, 256, "out0", 1)];
    let second = [copy("z", 0, 256, "out1", 3), copy("y", 0, 256, "in1", 2)];
    let sequence = [&first[..], &[wait("out0")], &second, &[wait("out1")]].concat();
    check_copy(&launch(256, &sequence), 2, 256);
    let parts = [
        "missing wait: the transfer started at <stdin>:15:1, on MM2S channel 1 of tile (0, 0), reads byte 0 of argument 1",
        "the transfer started at <stdin>:13:1, on S2MM channel 0 of tile (0, 0), may still be writing it",
    ];
    launch(256, &[&first[..], &second, &[wait("out1"), wait("out0")]].concat()).run.fails(&parts);
}

#[test]
fn a_result_may_replace_the_words_that_it_comes_from() {
    check_copy(&launch(1024, &[copy("x", 0, 1024, "in0", 0), copy("x", 0, 1024, "out0", 1), wait("out0")]), 0, 1024);
}

#[test]
fn tasks_on_one_buffer_of_a_tile_need_a_wait_between_them() {
    let text = design("staged");
    check_copy(&Launch::simulated(&text, "--orders 10", sample), 1, 8);
    let parts = ["missing wait", "MM2S channel 0 of tile (0, 1), reads a word of a tile's memory", "<stdin>:16:5"];
    Launch::simulated(&text.replace("aiex.dma_await_task(%fill)", ""), "", sample).run.fails(&parts);
}

#[test]
fn a_descriptor_is_not_rewritten_while_its_task_is_queued() {
    let receive = |part: usize, id| copy("y", 256 * part, 256, "out0", id);
    let rest = [copy("x", 0, 768, "in0", 0), wait("out0"), wait("out0"), wait("out0")];
    let parts = ["missing wait: <stdin>:14:1 rewrites BD 2 of tile (0, 0)", "started at <stdin>:13:1", "help: wait"];
    launch(768, &[&[receive(0, 1), receive(1, 2), receive(2, 2)], &rest[..]].concat()).run.fails(&parts);
    // The channel was idle, so it has read the first at once.
    check_copy(&launch(768, &[&[receive(0, 1), receive(1, 1), receive(2, 2)], &rest[..]].concat()), 1, 768);
}

#[test]
fn a_queue_holds_four_tasks_behind_the_one_that_runs() {
    let queued = |count: usize| {
        let receives = (0..count).map(|part| copy("y", 256 * part, 256, "out0", 1 + part));
        let sequence = receives.chain([copy("x", 0, 256 * count, "in0", 0)]).chain(vec![wait("out0"); count]);
        launch(256 * count, &sequence.collect::<Vec<_>>())
    };
    check_copy(&queued(5), 1, 5 * 256);
    queued(6).run.fails(&[
        "task queue overflow: <stdin>:17:1 gives S2MM channel 0 of tile (0, 0) a task",
        "behind the task from <stdin>:12:10, which waits for its stream",
        "help: wait for an earlier task",
    ]);
}

/// These are the two cases that mlir-aie has seen on an NPU.
#[test]
fn short_tasks_drain_as_the_sequence_pushes_them_and_long_ones_do_not() {
    let burst = |count: usize, words: usize| {
        let sends = (0..count).map(|part| copy("x", words * part, words, "in0", 1 + part));
        let sequence = [copy("y", 0, words * count, "out0", 0)].into_iter().chain(sends).chain([wait("out0")]);
        relay(words * count, &sequence.collect::<Vec<_>>())
    };
    check_copy(&Launch::simulated(&burst(8, 256), "", sample), 1, 8 * 256);
    Launch::simulated(&burst(14, 2048), "", sample).run.fails(&["task queue overflow"]);
    Launch::simulated(&burst(8, 256), "--orders 20", sample).run.fails(&["race: in the order of seed", "overflow"]);
}
