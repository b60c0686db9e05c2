//! What designs in mlir-aie's newer spelling compute on the simulator.

use super::{Launch, design, list, sample};

/// A task that moves `count` elements to or from the start of an argument.
fn transfer(name: &str, argument: &str, count: i32) -> String {
    format!(
        "%{name} = aiex.dma_configure_task_for @{name} {{
           aie.dma_bd({argument} : memref<{count}xi32> offset = 0 len = {count})
           aie.end
         }} {{issue_token = true}}
         aiex.dma_start_task(%{name})"
    )
}

/// A design that sends what `send` reads of `%x` through a memory tile to `%y`.
fn relay(inputs: i32, outputs: i32, send: &str) -> String {
    let receive = transfer("out", "%y", outputs);
    format!(
        "aie.device(npu2) {{
           %shim = aie.logical_tile<ShimNOCTile>(?, ?)
           %memory = aie.logical_tile<MemTile>(?, ?)
           aie.objectfifo @in(%shim, {{%memory}}, 2 : i32) : !aie.objectfifo<memref<2xi32>>
           aie.objectfifo @out(%memory, {{%shim}}, 2 : i32) : !aie.objectfifo<memref<2xi32>>
           aie.objectfifo.link [@in] -> [@out] ([] [])
           aie.runtime_sequence(%x: memref<{inputs}xi32>, %y: memref<{outputs}xi32>) {{
             {receive}
             {send}
             aiex.dma_await_task(%out)
           }}
         }}"
    )
}

#[test]
fn logical_tiles_are_placed_and_a_sequence_s_loop_is_unrolled() {
    let expected = |at: i32| sample(0, at / 8 * 8 + at % 4 * 2 + at % 8 / 4) * (2 + at % 16 / 8);
    assert_eq!(Launch::simulated(&design("placed"), "", sample).output(1), list(320, expected));
}

#[test]
fn a_transfer_that_no_descriptor_holds_visits_the_same_elements() {
    let start = 3;
    // One run; a long row; many rows; a fourth dimension that is too long, or is needed; and a prime number of rows.
    for (sizes, strides, copies_too) in [
        ([1, 1, 2, 1100], [0, 0, 1100, 1], true),
        ([1, 1, 2, 1100], [0, 0, 1200, 1], true),
        ([1, 1, 1100, 2], [0, 0, 3, 1], true),
        ([70, 1, 3, 2], [20, 0, 5, 1], true),
        ([1, 2, 2, 1100], [0, 7, 1200, 1], true),
        ([1, 1, 1031, 2], [0, 0, 3, 1], false),
    ] {
        let count: i32 = sizes.iter().product();
        let element = |at: i32| {
            let index = |axis: usize| at / sizes[axis + 1..].iter().product::<i32>() % sizes[axis];
            start + (0..4).map(|axis| index(axis) * strides[axis]).sum::<i32>()
        };
        let inputs = (0..count).map(element).max().unwrap() + 1;
        let length = count / sizes[0];
        let repeats = sizes[0] - 1;
        let task = format!(
            "%in = aiex.dma_configure_task_for @in {{
               aie.dma_bd(%x : memref<{inputs}xi32> offset = {start} len = {length} sizes = {sizes:?} strides = {strides:?})
               aie.end
             }} {{repeat_count = {repeats} : i32}}
             aiex.dma_start_task(%in)"
        );
        let copy = format!(
            "aiex.npu.dma_memcpy_nd(%x[0, 0, 0, {start}]{sizes:?}{strides:?}) {{id = 1 : i64, metadata = @in}}
               : memref<{inputs}xi32>"
        );
        for send in [Some(task), copies_too.then_some(copy)].into_iter().flatten() {
            let launch = Launch::simulated(&relay(inputs, count, &send), "", |_, at| at);
            assert!(launch.output(1) == list(count, element), "{send}");
        }
    }
}

#[test]
fn a_view_of_bytes_starts_where_it_says() {
    let send = "%c8 = arith.constant 8 : index
        %words = memref.view %x[%c8][] : memref<16xi8> to memref<2xi32>
        aiex.npu.dma_memcpy_nd(%words[0, 0, 0, 0][1, 1, 1, 2][0, 0, 0, 1]) {id = 1 : i64, metadata = @in} : memref<2xi32>";
    let text = relay(16, 2, send).replace("memref<16xi32>", "memref<16xi8>");
    assert_eq!(Launch::simulated(&text, "", |_, at| at).output(1), [0x0B0A_0908, 0x0F0E_0D0C]);
}

/// A design whose memory tile, set up by `body`, sends `count` elements to the host as `@out`.
fn source(body: &str, count: i32) -> Vec<i32> {
    let receive = transfer("out", "%y", count);
    let text = format!(
        "aie.device(npu2) {{
           %shim = aie.tile(0, 0)
           %memory = aie.tile(0, 1)
           {body}
           aie.runtime_sequence(%y: memref<{count}xi32>) {{
             {receive}
             aiex.dma_await_task(%out)
           }}
         }}"
    );
    Launch::simulated(&text, "", sample).output(0)
}

#[test]
fn initial_objects_are_sent_once_for_each_iteration() {
    let fifo = "aie.objectfifo @out(%memory, {%shim}, 2 : i32) {iter_count = 3 : i32} : !aie.objectfifo<memref<1xi32>>
        = [dense<4> : memref<1xi32>, dense<5> : memref<1xi32>]";
    assert_eq!(source(fifo, 6), [4, 5, 4, 5, 4, 5]);
}

#[test]
fn a_descriptor_iterates_and_its_channel_pads_with_a_value() {
    let program = "%data = aie.buffer(%memory) : memref<6xi32> = dense<[1, 2, 3, 4, 5, 6]>
        aie.flow(%memory, DMA : 2, %shim, DMA : 0)
        aie.shim_dma_allocation @out(%shim, S2MM, 0)
        aie.memtile_dma(%memory) {
          aie.dma_start(MM2S, 2, ^send, ^end, repeat_count = 2) {pad_value = -7 : i32}
        ^send:
          aie.dma_bd(%data : memref<6xi32> len = 3 sizes = [2] strides = [1] pad [<const_pad_before = 1, const_pad_after = 0>])
            {iteration = #aie.bd_iteration<size = 3, stride = 2, current = 1>}
          aie.next_bd ^end
        ^end:
          aie.end
        }";
    assert_eq!(source(program, 9), [-7, 3, 4, -7, 5, 6, -7, 1, 2]);
}

#[test]
fn a_fifo_that_has_run_out_runs_again_after_its_reset() {
    let receive = transfer("out", "%y", 2);
    let again = transfer("out", "%z", 2).replace("%out", "%again");
    let text = format!(
        "aie.device(npu2) {{
           %shim = aie.tile(0, 0)
           %memory = aie.tile(0, 1)
           aie.objectfifo @out(%memory, {{%shim}}, 1 : i32) : !aie.objectfifo<memref<2xi32>> = [dense<[8, 9]> : memref<2xi32>]
           aie.runtime_sequence(%y: memref<2xi32>, %z: memref<2xi32>) {{
             {receive}
             aiex.dma_await_task(%out)
             aiex.dma_channel_reset_for(@out)
             {again}
             aiex.dma_await_task(%again)
           }}
         }}"
    );
    assert_eq!(Launch::simulated(&text, "", sample).output(1), [8, 9]);
    Launch::simulated(&text.replace("aiex.dma_channel_reset_for(@out)", ""), "", sample).run.fails(&["deadlock"]);
}

#[test]
fn a_run_that_is_too_long_for_a_descriptor_s_sizes_is_sent_by_its_length() {
    let program = format!(
        "%data = aie.buffer(%memory) : memref<2200xi32> = dense<{:?}>
         aie.flow(%memory, DMA : 0, %shim, DMA : 0)
         aie.shim_dma_allocation @out(%shim, S2MM, 0)
         aie.memtile_dma(%memory) {{
           aie.dma(MM2S, 0) {{loop = false}} [{{
             aie.dma_bd(%data : memref<2200xi32> len = 2200 sizes = [2, 1100] strides = [1100, 1])
           }}]
           aie.end
         }}",
        list(2200, |at| at)
    );
    assert!(source(&program, 2200) == list(2200, |at| at));
}

#[test]
fn a_lock_in_a_block_with_no_descriptor_is_not_dropped() {
    let text = "aie.device(npu2) {
        %tile = aie.tile(0, 2)
        %lock = aie.lock(%tile)
        aie.mem(%tile) {
          aie.dma_start(MM2S, 0, ^only, ^end)
        ^only:
          aie.use_lock(%lock, Release, 1)
          aie.next_bd ^end
        ^end:
          aie.end
        }
        aie.runtime_sequence() {}}";
    Launch::simulated(text, "", sample).run.fails(&["no `aie.dma_bd`", "<stdin>:7:"]);
}

#[test]
fn a_module_may_have_a_data_layout() {
    let start = "module attributes {dlti.dl_spec = #dlti.dl_spec<index = 32>} { aie.device(";
    let text = design("addend").replace("aie.device(", start) + "}";
    assert_eq!(Launch::simulated(&text, "", sample).output(1), list(8, |at| sample(0, at) + 5));
}

#[test]
fn what_a_sequence_cannot_work_out_is_named() {
    let write = "scf.forall (%i) in (2) {
        %word = arith.index_cast %i : index to i32
        aiex.npu.rtp_write(@addend, 0, %word) : i32 }";
    let text = design("addend").replace("aiex.npu.rtp_write(@addend, 0, 5)", write);
    Launch::simulated(&text, "", sample).run.fails(&["not a constant", "it comes from `scf.forall`"]);
}
