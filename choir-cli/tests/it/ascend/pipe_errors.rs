//! Each rule for pipes and their buffers is an error at the line that breaks it.

use super::{Edits, edited, file, kernels, refused};
use crate::support::choir;

#[track_caller]
fn pair(edits: Edits<'_>, at: &str, message: &str) {
    refused(&file("pair.pto"), edits, at, message);
}

const OPERANDS: &str =
    "{dir_mask = 1, slot_size = 32} (c2v_consumer_buf = %zero : i32, v2c_consumer_buf = %zero : i32)";
const CUBE_KEYS: &str = "aic_initialize_pipe {dir_mask = 1, slot_size = 2048";
const A3: (&str, &str) = ("\"a5\"", "\"a3\"");

#[test]
fn the_generic_form_says_which_operand_is_which() {
    let read = |operands: &str, types: &str, sizes: &str| {
        let text = format!(
            "func.func @f(%p: !pto.ptr<f32>, %n: i32) {{
               \"pto.aic_initialize_pipe\"({operands}) <{{dir_mask = 2 : i8, slot_size = 32 : i32{sizes}}}> : ({types}) -> ()
               return }}"
        );
        choir("opt", text)
    };
    let sized = |sizes: &str| read("%n", "i32", &format!(", operandSegmentSizes = array<i32: {sizes}>"));
    assert!(sized("0, 0, 0, 1").ok().contains("(v2c_consumer_buf = %arg1 : i32)"));
    for run in [read("%n", "i32", ""), sized("0, 0, 1"), sized("0, 0, 1, 1"), sized("0, -1, 1, 1")] {
        run.fails(&["needs `operandSegmentSizes` of four numbers", "<stdin>:2:"]);
    }
    sized("1, 0, 0, 0").fails(&["needs a pointer or a memref as `gm_slot_buffer`"]);
    read("%p, %n", "!pto.ptr<f32>, i32", "").fails(&["needs an i32 as `c2v_consumer_buf`"]);
}

#[test]
fn attributes_and_operands_are_verified() {
    for mask in ["0", "4"] {
        pair(
            &[("aic_initialize_pipe {dir_mask = 1", &format!("aic_initialize_pipe {{dir_mask = {mask}"))],
            "pto.aic_init",
            "or 3 (both)",
        );
    }
    pair(&[(CUBE_KEYS, "aic_initialize_pipe {dir_mask = 1, slot_size = 0")], "pto.aic_init", "is positive");
    pair(&[(CUBE_KEYS, "aic_initialize_pipe {slot_size = 2048")], "pto.aic_init", "requires attribute 'dir_mask'");
    pair(&[("tfree_from_aic {split = 1}", "tfree_from_aic {split = 5}")], "tfree", "or 4 (odd columns)");
    pair(&[("tpop_from_aic", "tpop_from_aic(%c1)")], "tpop", "rows and columns come together");
    pair(&[("tpop_from_aic", "tpop_from_aic(%c1, %c1)")], "tpop", "`v_row=?, v_col=?`");
    pair(&[("// freed", "pto.set_validshape %part, %c1, %c1 : !part")], "set_valid", "`v_row=?, v_col=?`");
    pair(&[("auto = true", "auto = true, base = 0")], "pto.reserve", "`auto = true` has no `base`");
    pair(&[("auto = true", "auto = false")], "pto.reserve", "`auto = false` has one");

    let lowered = |from, to, message| refused(&file("pairing.pto"), &[(from, to)], to, message);
    lowered("8, flag_base = 2, nosplit", "0, flag_base = 2, nosplit", "is positive");
    lowered("true} (%plain : i32)", "true} (%plain : i32, %plain : i32)", "a one-way pipe has one");
    refused(
        &file("syntax.pto"),
        &[("local_slot_num = 2", "local_slot_num = 5")],
        "local_slot_num = 5",
        "at most `slot_num`",
    );
}

#[test]
fn the_lowering_needs_one_initialiser_that_serves_each_transfer() {
    let (cube, vector) = (format!("pto.aic_initialize_pipe {OPERANDS}"), format!("pto.aiv_initialize_pipe {OPERANDS}"));
    pair(&[("// cube", &cube)], OPERANDS, "more than one `pto.aic_initialize_pipe`");
    pair(&[("// vector", &vector)], OPERANDS, "more than one `pto.aiv_initialize_pipe`");
    pair(&[("// cube", &vector)], OPERANDS, "mixes `pto.aic_initialize_pipe` and `pto.aiv_initialize_pipe`");
    pair(&[A3, ("gm_slot_buffer = %here : !pto.ptr<f32>, ", "")], "pto.aiv_init", "needs `gm_slot_buffer`");
    pair(&[("pto.aiv_init", "// "), ("(gm_slot_buffer = %here", "//")], "tpop", "has no initialiser");

    let free = "pto.tfree_from_aic {split = 2}";
    pair(&[("%reserved =", &format!("{free}\n%reserved ="))], free, "does not dominate");
    let in_branch = [("pto.aiv_init", "%yes = arith.constant true\nscf.if %yes {\npto.aiv_init"), ("// before", "}")];
    pair(&in_branch, "tpop", "does not dominate");
    let jump = "%yes = arith.constant true\ncf.cond_br %yes, ^open, ^rest\n^open:\npto.aiv_init";
    pair(&[("pto.aiv_init", jump), ("// before", "cf.br ^rest\n^rest:")], "tpop", "does not dominate");

    let disabled = "a direction that `dir_mask = 1` does not enable";
    pair(&[("// freed", "pto.tpush_to_aic(%part : !part) {split = 1}")], "tpush_to_aic", disabled);
    pair(&[("// cube", "%t = pto.tpop_from_aiv {split = 1} -> !sums")], "tpop_from_aiv", disabled);
    pair(&[("// cube", "pto.tfree_from_aiv {split = 1}")], "tfree_from_aiv", disabled);
    pair(&[("dir_mask = 1", "dir_mask = 2")], "tpush_to_aiv", "a direction that `dir_mask = 2` does not enable");
    pair(&[("// cube", free)], free, "belongs in a vector function, and this is a cube one");
    pair(&[("// freed", "pto.tpush_to_aiv(%part : !part) {split = 1}")], "tpush_to_aiv", "belongs in a cube function");
}

#[test]
fn a_pipe_needs_exactly_one_peer_that_agrees() {
    let no_cube = [("pto.aic_init", "// "), ("(gm_slot_buffer = %there", "//"), ("pto.tpush", "//")];
    pair(&no_cube, "pto.aiv_init", "the pipe `ring` from cube to vector has no peer");
    pair(&[("call @vector", "// ")], "pto.aic_init", "no peer in `kernel`, which does not call `vector`");
    pair(&[("\"ring\", peer", "\"rung\", peer")], "pto.import", "`@vector` reserves no buffer `rung`");
    pair(&[("= @vector", "= @nobody")], "pto.import", "there is no function `@nobody`");
    pair(&[("= %imported", "= %zero")], "pto.aic_init", "has a plain address");
    pair(
        &[(CUBE_KEYS, "aic_initialize_pipe {dir_mask = 1, slot_size = 1024")],
        "pto.aic_init",
        "`slot_size = 1024` here, and 2048",
    );
    let third =
        "%p = pto.initialize_l2l_pipe {dir_mask = 1, slot_size = 2048, slot_num = 8} (%reserved : i32) -> !pto.pipe";
    pair(&[("// vector", third)], "%p =", "more than two ends");
    pair(
        &[&no_cube[..], &[("// vector", third)]].concat(),
        "pto.aiv_init",
        "both ends of the pipe `ring` from cube to vector are in vector functions",
    );
    pair(&[(" attributes {pto.kernel_kind = #pto.kernel_kind<cube>}", "")], "pto.aic_init", "which kind of core");
    let one_way =
        [("aiv_initialize_pipe {dir_mask = 3", "aiv_initialize_pipe {dir_mask = 1"), ("pto.tpush_to_aic", "//")];
    refused(&kernels::two_way(1), &one_way, "pto.aic_init", "the pipe `there` from vector to cube has no peer");
    let in_loop = [("pto.aiv_init", "scf.for %i = %c0 to %c1 step %c1 {\npto.aiv_init"), ("// vector", "}")];
    pair(&in_loop, "pto.aiv_init", "cannot be initialised in a loop");
}

#[test]
fn the_consumer_reserves_a_ring_that_is_large_enough() {
    pair(&[("size = 16384", "size = 16383")], "pto.reserve", "write `size = 16384`");
    pair(
        &[("address_space<vec>", "address_space<mat>")],
        "pto.reserve",
        "a vector function cannot use the memory `mat`",
    );
    let in_cube = [
        ("address_space<vec>", "address_space<mat>"),
        ("%imported = ", "%swap = "),
        ("%reserved = ", "%imported = "),
        ("%swap = ", "%reserved = "),
    ];
    let text = file("pair.pto");
    let [import, reserve] =
        ["pto.import", "pto.reserve"].map(|op| text.lines().find(|line| line.contains(op)).unwrap());
    let swapped = edited(&text, &[(import, "SWAP"), (reserve, &import.replace("@vector", "@cube")), ("SWAP", reserve)]);
    refused(
        &swapped,
        &in_cube,
        "pto.reserve",
        "the consumer must reserve the ring of the pipe `ring` from cube to vector, in `vec`",
    );
    let again = "%again = pto.reserve_buffer {name = \"ring\", size = 32, location = <vec>, auto = true} -> i32";
    pair(&[("// vector", again)], "%again", "reserves `ring` twice");
}

#[test]
fn only_the_consumer_says_how_many_local_slots_it_has() {
    let lowered = choir("opt --pto-lower-frontend-pipe-ops", edited(&file("pair.pto"), &[A3])).ok();
    let (cube, vector) = lowered.split_once("func.func @vector").unwrap();
    let vector = edited(vector, &[("local_slot_num = 8", "local_slot_num = 2"), ("16384", "4096")]);
    let code = choir("translate --pto-to-cpp", format!("{cube}func.func @vector{vector}")).ok();
    assert!(code.contains("2048, 8, 2, false>"), "{code}");
}

#[test]
fn a_ring_at_a_plain_address_fits_and_is_kept_clear() {
    let (text, ring) = (file("pairing.pto"), "flag_base = 2} (%plain");
    let computed = "nothing can be placed in `mat` beside a ring whose address is computed";
    refused(&text, &[("auto = false, base = 0", "auto = true")], ring, computed);
    refused(&text, &[("pto.tfree", "%t = pto.alloc_tile : <mat, 1x8xf32>\npto.tfree")], ring, computed);
    let late = [("(%plain: i32)", "()"), ("%a = ", "%plain = arith.constant 524064 : i32\n%a = ")];
    refused(&text, &late, ring, "256 bytes at the address 524064 do not fit in `mat`");
}

#[test]
fn flags_stay_below_sixteen_and_apart() {
    let text = file("pairing.pto");
    refused(&text, &[("flag_base = 2", "flag_base = 15")], "flag_base = 15} (%plain", "cannot have the flags 15 to 16");
    let overlapping = [("8} (%c : i32) -> !pto.pipe\n    %2", "8, flag_base = 3} (%c : i32) -> !pto.pipe\n    %2")];
    refused(&text, &overlapping, "flag_base = 3", "cannot have the flags 3 to 4");
    let more = |base| {
        format!(
            "%p{base} = pto.initialize_l2l_pipe {{dir_mask = 2, slot_size = 32, slot_num = 8, flag_base = {base}}} (%plain : i32) -> !pto.pipe\n"
        )
    };
    let crowded: String = [6, 10, 14].map(more).concat() + "    return";
    refused(
        &text,
        &[("    return", &crowded), ("%b : i32) -> !pto.pipe\n    %1", "%b : i32) -> !pto.pipe // wide\n    %1")],
        "// wide",
        "no flags are left",
    );
    refused(&text, &[("pto.tfree(%0", "pto.tfree(%1")], "pto.tfree", "a direction that its pipe does not enable");
}

#[test]
fn splits_agree_across_a_pipe() {
    let mixes = "mixes `split = 0` with other splits";
    pair(&[("tfree_from_aic {split = 1}", "tfree_from_aic {split = 0}")], "tfree", mixes);
    pair(&[("!sums) {split = 1}", "!sums) {split = 0}")], "tpop", mixes);
    pair(
        &[(CUBE_KEYS, &format!("{CUBE_KEYS}, nosplit = true"))],
        "pto.aic_init",
        "`nosplit = true` contradicts the splits",
    );
    let whole = [("split = 1", "split = 0"), (CUBE_KEYS, &format!("{CUBE_KEYS}, nosplit = false"))];
    pair(&whole, "pto.aic_init", "`nosplit = false` contradicts the splits");
    let differing = [("flag_base = 2} (%plain", "flag_base = 2, nosplit = false} (%plain")];
    refused(&file("pairing.pto"), &differing, "nosplit = true} (%plain", "`nosplit = true` contradicts the other end");
}

#[test]
fn entries_fit_their_slots_and_their_splits() {
    pair(&[("<acc,", "<mat,")], "tpush", "carries `acc` to `vec`, and this tile is in `mat`");
    refused(
        &kernels::two_way(1),
        &[("!whole = !pto.tile_buf<mat", "!whole = !pto.tile_buf<acc")],
        "tpop_from_aiv",
        "carries `vec` to `mat`",
    );
    pair(&[("slot_size = 2048", "slot_size = 1024")], "tpush", "takes 2048 bytes, and `slot_size` is 1024");
    pair(&[("8x32", "4x32")], "tpop", "an entry of 8x32, and nothing pushes that shape");
    pair(&[("8x32xf32", "8x32xi32")], "tpop", "nothing pushes that shape and element type");
    pair(&[("16x32", "15x32")], "tpush", "`split = 1` cannot halve a tile of 15x32");

    let narrow: Edits<'_> = &[("x32xf32", "x32xf16")];
    let by_columns: Edits<'_> = &[("split = 1", "split = 2"), ("16x32", "16x16"), ("8x32", "16x8")];
    for (edits, message) in [(narrow, "A5 splits only 32-bit elements"), (by_columns, "A5 cannot split 16 columns")] {
        pair(edits, "tpush", message);
        choir("compile - --target ascend-a3", edited(&file("pair.pto"), edits)).ok();
    }
}

#[test]
fn what_a_chip_would_get_wrong_is_refused() {
    pair(&[("slot_size = 2048", "slot_size = 2052")], "pto.aic_init", "a multiple of 32");
    pair(&[("tfree_from_aic {split = 1}", "tfree_from_aic {split = 1} {lane = 3}")], "tfree", "no attribute `lane`");
    pair(
        &[("tpush_to_aiv(%sums : !sums) {split = 1}", "tpush_to_aiv(%sums : !sums) {split = 2}")],
        "tpop",
        "a split that suits",
    );
    let on_the_ring = "%at = arith.constant 2048 : i64 %0 = pto.alloc_tile addr = %at : !part";
    pair(
        &[("auto = true", "auto = false, base = 0"), ("// before", on_the_ring)],
        "%at =",
        "overlaps a reserved buffer",
    );
}
