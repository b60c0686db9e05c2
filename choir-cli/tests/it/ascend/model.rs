//! What the model does with rings, and the faults that it finds while a kernel runs.

use super::{Edits, GENERATIONS, edited, file, kernels, launch, line_of};
use crate::launch::Folder;
use crate::support::Run;

/// Runs `pair.pto`, edited. `rest` is the number of pushes, the number of pops, and any flags.
fn pair(edits: Edits<'_>, generation: &str, rest: &str) -> Run {
    let folder = Folder::new();
    folder.put("global.npy", "4100,", [0.0; 4100]);
    launch(&folder, &edited(&file("pair.pto"), edits), generation, &format!("global.npy {rest}"))
}

fn at(part: &str) -> String {
    format!("kernel.pto:{}:", line_of(&file("pair.pto"), part))
}

const WHOLE: Edits<'_> = &[("split = 1", "split = 0"), ("8x32", "16x32")];

#[test]
fn slots_come_back_four_at_a_time() {
    for generation in GENERATIONS {
        for fits in ["8 0", "12 4", "16 8", "100 100"] {
            pair(&[], generation, fits).ok();
        }
        // A model that freed slots one at a time would let the last two through.
        for (stuck, entry) in [("9 0", 8), ("9 3", 8), ("13 7", 12)] {
            let waits = format!("to push entry {entry} into the pipe `ring` (cube to vector)");
            pair(&[], generation, stuck).fails(&["deadlock", &at("pto.tpush"), &waits, "vector core 1 has finished"]);
        }
    }
}

#[test]
fn a_ring_of_any_length_comes_back_by_halves_or_whole_if_it_is_short() {
    // The slots, and how many must be released before the producer goes round.
    for (slots, batch) in [(1, 1), (2, 2), (3, 1), (5, 2), (6, 3)] {
        let keys = format!("slot_size = 2048, slot_num = {slots}");
        for generation in GENERATIONS {
            let run =
                |pushes: u32, pops: u32| pair(&[("slot_size = 2048", &keys)], generation, &format!("{pushes} {pops}"));
            run(slots + batch, batch).ok();
            run(slots + 1, batch - 1).fails(&["deadlock", &format!("come back {batch} at a time")]);
            run(31, 31).ok();
        }
    }
}

#[test]
fn a_two_way_pipe_has_four_slots_each_way() {
    let folder = Folder::new();
    folder.put("x.npy", "8192,", [0.0; 8192]);
    let edits = [
        ("    %product = pto.tpop_from_aic(%rows, %columns) {split = 1} -> !open", "%product = pto.alloc_tile : !part"),
        ("!open)", "!part)"),
        ("    pto.tfree_from_aic {split = 1}", ""),
    ];
    let never_pops = edited(&kernels::two_way(1), &edits);
    for generation in GENERATIONS {
        let run =
            |tiles: usize| launch(&folder, &never_pops, generation, &format!("x.npy x.npy x.npy x.npy {}", 16 * tiles));
        run(4).ok();
        run(5).fails(&["to push entry 4 into the pipe `back` (cube to vector)", "vector core 0 has finished"]);
        run(9)
            .fails(&["to push entry 4 into the pipe `back`", "to push entry 8 into the pipe `there` (vector to cube)"]);
    }
}

#[test]
fn a_pop_with_no_push_names_the_pipe_and_the_line() {
    let waits = "to pop entry 2 from the pipe `ring` (cube to vector)";
    pair(&[], "a3", "2 3").fails(&["block 0 is in a deadlock", &at("pto.tpop"), waits, "the cube core has finished"]);
}

#[test]
fn the_pop_releases_a_slot_on_a3_and_the_free_on_a5() {
    let no_free = [("pto.tfree_from_aic {split = 1}", "")];
    pair(&no_free, "a3", "20 20").ok();
    pair(&no_free, "a5", "20 20").fails(&["deadlock", "0 entries are released"]);
    let extra_free = [("// vector", "pto.tfree_from_aic {split = 1}")];
    pair(&extra_free, "a3", "1 1").ok();
    pair(&extra_free, "a5", "1 1").fails(&[&at("// vector"), "that it has not popped"]);
}

#[test]
fn two_pops_can_be_outstanding() {
    let second = "%next = pto.tpop_from_aic {split = 1} -> !part
                  pto.tadd ins(%part, %next : !part, !part) outs(%next : !part)
                  pto.tfree_from_aic {split = 1}
                  pto.tfree_from_aic";
    GENERATIONS
        .into_iter()
        .for_each(|generation| drop(pair(&[("pto.tfree_from_aic", second)], generation, "20 10").ok()));
}

#[test]
fn a_tile_whose_slot_was_taken_over_cannot_be_used() {
    let after_free = [("// freed", "pto.tneg ins(%part : !part) outs(%part : !part)")];
    pair(&after_free, "a3", "20 20").ok();
    pair(&after_free, "a5", "8 8").ok();
    pair(&after_free, "a5", "20 20").fails(&[
        &at("// freed"),
        "entry 3 of the pipe `ring`",
        "entry 11 has overwritten",
    ]);
    let held = [
        ("// before", "%first = pto.tpop_from_aic {split = 1} -> !part"),
        ("// vector", "pto.tprint ins(%first : !part)"),
    ];
    pair(&held, "a3", "8 7").ok();
    pair(&held, "a3", "9 8").fails(&[&at("// vector"), "entry 8 has overwritten"]);
}

#[test]
fn an_unsplit_pipe_takes_both_vector_cores_on_a3_and_the_first_on_a5() {
    let printing = [WHOLE, &[("// freed", "pto.tprint ins(%part : !part)")]].concat();
    assert_eq!(pair(&printing, "a3", "1 1").ok().matches("tile on").count(), 2);
    assert_eq!(pair(&printing, "a5", "1 1").ok().matches("tile on").count(), 1);

    let asks = [WHOLE, &[("// before", "%index = pto.get_subblock_idx")]].concat();
    pair(&asks, "a5", "1 1").fails(&[&at("pto.tpop"), "only vector core 0", "vector core 1 of block 0"]);
    let skip = "%index = pto.get_subblock_idx\n%half = arith.index_cast %index : i64 to index\n%from = arith.muli %half, %pops : index";
    let only_first = [WHOLE, &[("// before", skip), ("%c0 to %pops", "%from to %pops")]].concat();
    pair(&only_first, "a5", "9 9").ok();
    pair(&only_first, "a3", "9 9").fails(&["deadlock", "to push entry 8"]);
}

#[test]
fn a_ring_in_global_memory_is_checked() {
    pair(&[], "a5", "1 1 --grid=2").ok();
    pair(&[], "a3", "1 1 --grid=2").fails(&["block 0 uses the same global memory", "`pto.addptr`"]);
    let moved = [
        ("    pto.aiv_init", "%moved = pto.addptr %here, %c1 : <f32> -> <f32>\npto.aiv_init"),
        ("= %here", "= %moved"),
    ];
    pair(&moved, "a3", "1 1").fails(&["the same `gm_slot_buffer`"]);
    let larger = [("2048", "4096"), ("16384", "32768")];
    pair(&larger, "a3", "8 8").fails(&["of argument 0, which has 16400", "needs 32768 bytes"]);
}

#[test]
fn a_pop_must_match_its_entry() {
    let second = "%small = pto.alloc_tile : <acc, 8x32xf32>\npto.tpush_to_aiv(%small : <acc, 8x32xf32>) {split = 1}";
    pair(&[("// cube", second)], "a3", "1 2").fails(&["entry 1 of the pipe `ring`", "8x32 elements"]);
    let by_columns = [("(%sums : !sums) {split = 1}", "(%sums : !sums) {split = 2}")];
    pair(&by_columns, "a5", "1 1").fails(&[&at("pto.tpop"), "`split = 2`"]);
}

#[test]
fn faults_of_one_core_name_their_line() {
    let folder = Folder::new();
    folder.put("x.npy", "32,", [0.0; 32]);
    folder.put("short.npy", "31,", [0.0; 31]);
    let fails = |edits: Edits<'_>, arguments: &str, at: &str, message: &str| {
        let text = edited(&file("vector.pto"), edits);
        launch(&folder, &text, "a3", arguments).fails(&[message, &format!("kernel.pto:{}:", line_of(&text, at))]);
    };
    let all = "x.npy x.npy x.npy 4 0";
    fails(&[], "x.npy x.npy short.npy 4 0", "pto.tstore", "bytes 96..128 of argument 2, which has 124");
    fails(&[], "x.npy x.npy x.npy 5 0", "%a = ", "cannot have the valid region 5x8");
    fails(&[], "x.npy x.npy x.npy -1 0", "%a = ", "cannot have the valid region -1x8");
    fails(&[("%all_y, offsets = [%c0", "%all_y, offsets = [%c1")], all, "ins(%some_y", "index 4 in dimension 0");
    fails(
        &[("%all_y, offsets = [%c0, %c0]", "%all_y, offsets = [%c0, %c1]")],
        all,
        "ins(%some_y",
        "index 8 in dimension 1",
    );
    fails(&[("sizes = [%rows", "sizes = [%c1")], all, "ins(%some_x", "the window has 1x8 elements");
    let code = |code: &str, message| fails(&[("// here", code)], all, code.lines().last().unwrap(), message);
    code("%bad = arith.divsi %c8, %c0 : index", "8 cannot be divided by 0");
    code("%none = arith.subi %rows, %c4 : index\nscf.for %i = %c0 to %c8 step %none {}", "would never end");
    code("%t = pto.declare_tile -> !tile\npto.tprint ins(%t : !tile)", "no pop has given it memory");
    let computed = [
        ("%a = pto.alloc_tile", "%at = arith.index_cast %rows : index to i64\n%a = pto.alloc_tile"),
        ("alloc_tile", "alloc_tile addr = %at"),
    ];
    fails(&computed, all, "%a = ", "the address 4 in `vec` is not a multiple of 32");

    let product = "%l = pto.alloc_tile valid_row = %pushes : <left, 16x8xf32, valid=?x8>
                   %r = pto.alloc_tile : <right, 8x32xf32>
                   pto.tmatmul ins(%l, %r : <left, 16x8xf32, valid=?x8>, <right, 8x32xf32>) outs(%sums : !sums)";
    pair(&[("// cube", product)], "a3", "0 0").fails(&["0x8 and 8x32 cannot be multiplied"]);
    let open_depth = edited(product, &[("valid_row", "valid_col"), ("16x8xf32, valid=?x8", "16x16xf32, valid=16x?")]);
    pair(&[("// cube", &open_depth)], "a3", "8 8").ok();
    pair(&[("// cube", &open_depth)], "a3", "9 9").fails(&["16x9 and 8x32 cannot be multiplied"]);
    pair(&[("// cube", &open_depth)], "a3", "7 7").fails(&["16x7 and 8x32 cannot be multiplied"]);
    pair(&[], "a3", "0 0 --grid=1,2").fails(&["past the device's limit"]);
}

#[test]
fn an_unsigned_tile_takes_a_signless_number_as_unsigned() {
    let code = "%small = arith.constant 3 : i8 %large = arith.constant 200 : i8
        %bytes = pto.alloc_tile : <vec, 1x32xui8>
        pto.texpands ins(%small : i8) outs(%bytes : <vec, 1x32xui8>)
        pto.tmaxs ins(%bytes, %large : <vec, 1x32xui8>, i8) outs(%bytes : <vec, 1x32xui8>)
        pto.tprint ins(%bytes : <vec, 1x32xui8>)"
        .replace("<vec", "!pto.tile_buf<vec");
    assert!(pair(&[("// vector", &code)], "a5", "0 0").ok().contains("200"));
}

#[test]
fn memory_that_nothing_wrote_is_nan() {
    let code = "%blank = pto.alloc_tile : !part pto.tprint ins(%blank : !part)";
    assert!(pair(&[("// vector", code)], "a3", "0 0").ok().contains("NaN NaN"));
}
