//! Functions with several pipes, rings of any length, and the splits that halve an odd extent.

use super::kernels::{numbers, product};
use super::stand_in::execute;
use super::{Edits, GENERATIONS, compile, edited, file, launch, line_of, refused};
use crate::launch::Folder;
use crate::support::Run;

/// `several.pto` for 16×31 in place of 15×32.
const BY_COLUMNS: Edits<'_> = &[
    ("split = 3", "split = 4"),
    ("valid=15x32", "valid=16x31"),
    ("<right, 32x32xf32,", "<right, 32x32xf32, valid=31x31,"),
    ("<vec, 8x32xf32", "<vec, 16x16xf32"),
    ("%rows = arith.subi %c8, %half", "%rows = arith.constant 16"),
    ("%columns = arith.constant 32", "%columns = arith.subi %c16, %half"),
    ("%down = arith.muli %half, %c8", "%down = arith.constant 0"),
    ("%across = arith.constant 0", "%across = arith.muli %half, %c16"),
];

fn inputs() -> [Vec<f32>; 2] {
    [numbers(16 * 32, 11), numbers(32 * 32, 12)]
}

/// What lies outside the valid region stays as it was, which is `x`.
fn expected([rows, columns]: [usize; 2]) -> Vec<f32> {
    let [x, w] = inputs();
    let is_valid = |at: usize| at / 32 < rows && at % 32 < columns;
    let valid_x: Vec<f32> = (0..512).map(|at| if is_valid(at) { x[at] } else { 0.0 }).collect();
    let sums = product(&valid_x, &w, 32);
    (0..512).map(|at| if is_valid(at) { -sums[at] } else { x[at] }).collect()
}

fn run(edits: Edits<'_>, generation: &str) -> (Run, Folder) {
    let (folder, [x, w]) = (Folder::new(), inputs());
    folder.put("x.npy", "512,", x);
    folder.put("w.npy", "1024,", w);
    folder.put("rings.npy", "4096,", [0.0; 4096]);
    (launch(&folder, &edited(&file("several.pto"), edits), generation, "x.npy w.npy x.npy rings.npy"), folder)
}

#[test]
fn three_pipes_halve_odd_rows_and_odd_columns() {
    // The halves are of the valid region, wherever the tile's own middle is.
    let five_rows: Edits<'_> = &[("valid=15x32", "valid=5x32"), ("%c8 = arith.constant 8", "%c8 = arith.constant 3")];
    for generation in GENERATIONS {
        for (edits, valid) in [(&[][..], [15, 32]), (five_rows, [5, 32]), (BY_COLUMNS, [16, 31])] {
            let (run, folder) = run(edits, generation);
            run.ok();
            assert!(folder.saved(2).1 == expected(valid) && run.errors.is_empty(), "{generation}, {valid:?}");
        }
    }
}

#[test]
fn their_cpp_computes_the_same() {
    let host = "#include \"kernel.cpp\"
                int main() {
                  static float x[512 + 1024], rings[4096];
                  for (float &value : x) host::require(std::scanf(\"%f\", &value) == 1, \"no input\");
                  launch_several(1, nullptr, x, x + 512, x, rings);
                  for (int at = 0; at < 512; at++) std::printf(\"%f \", x[at]);
                }";
    let input: String = inputs().concat().iter().map(|value| format!("{value} ")).collect();
    for (generation, edits, valid) in [("a3", &[][..], [15, 32]), ("a5", BY_COLUMNS, [16, 31])] {
        let code = compile(&edited(&file("several.pto"), edits), generation).ok();
        assert!(execute(&code, host, &input) == expected(valid), "{generation}");
    }
}

#[test]
fn each_pipe_has_its_own_flags_and_slots() {
    let code = compile(&file("several.pto"), "a3").ok();
    let pipes = [
        "<2, Direction::DIR_V2C, 2048, 1, 1,",
        "<0, Direction::DIR_C2V, 2048, 2, 1,",
        "<4, Direction::DIR_C2V, 2048, 3, 3,",
    ];
    pipes.iter().for_each(|pipe| assert!(code.contains(pipe), "no `{pipe}` in:\n{code}"));
}

#[test]
fn the_model_finds_halves_and_rings_that_do_not_fit_together() {
    let short = [("%rows = arith.subi %c8, %half", "%rows = arith.constant 7")];
    let at = format!("kernel.pto:{}:", line_of(&file("several.pto"), "tpop_from_aiv"));
    run(&short, "a5").0.fails(&["vector core 0 pushed 7 valid rows, and its half of this tile has 8", &at]);
    let shared = [("%rings, %c2048", "%rings, %c512")];
    run(&shared, "a3").0.fails(&["overwrites another pipe's entry"]);
    run(&shared, "a5").0.ok();
    run(&[("constant 2048 : index", "constant 4000 : index")], "a3").0.fails(&["needs 4096 bytes there"]);
}

#[test]
fn ids_and_keys_are_checked() {
    let several = |edits: Edits<'_>, at, message| refused(&file("several.pto"), edits, at, message);
    several(&[("tfree_from_aic {id = 2", "tfree_from_aic {id = 3")], "id = 3", "has no initialiser with `id = 3`");
    several(
        &[("aiv_initialize_pipe {id = 5", "aiv_initialize_pipe {id = 0")],
        "{id = 0, dir_mask = 1",
        "more than one",
    );
    several(&[("!sums) {id = 5", "!sums) {id = 0")], "!sums) {id = 0", "`dir_mask = 2` does not enable");
    several(&[("!sums) {id = 5", "!sums) {id = -1")], "id = -1", "non-negative");
    several(&[("!sums) {id = 5", "!sums) {id = \"five\"")], "five", "`id` is an integer");
    several(&[("!sums) {id = 5, split = 3", "!sums) {id = 5, split = 259")], "259", "does not fit in 8 bits");
    several(&[("!sums) {id = 5, split = 3", "!sums) {id = 5, split = 1")], "%single =", "a split that suits");
    several(&[("nosplit = false", "nosplit = 0")], "nosplit", "`nosplit` is `true` or `false`");
    several(&[("false, slot_num = 3", "false, slot_num = 0")], "nosplit", "is positive");
    several(&[("false, slot_num = 3", "false, slot_num = 2")], "nosplit", "`slot_num = 2` here, and 3");
    several(&[("local_slot_num = 1", "local_slot_num = 3")], "local_slot_num", "at most `slot_num`, which is 2");
    several(&[(" slot_num = 1}", " slot_num = 999}")], "aic_initialize_pipe {dir_mask", "do not fit in `mat`");
    several(&[("(gm_slot_tensor", "(gm_slot_view")], "gm_slot_view", "has no operand `gm_slot_view`");
    several(&[("%once : i32)", "%once : i32, c2v_consumer_buf = %once : i32)")], "%once : i32)", "twice");
    let renumbered =
        [("aic_initialize_pipe {id = 2", "aic_initialize_pipe {id = 9"), ("!sums) {id = 2", "!sums) {id = 9")];
    several(&renumbered, "{id = 9, dir_mask", "no one pipe with `id = 9` at the other end");
}

#[test]
fn what_choir_lacks_is_refused_by_name() {
    let several = |edits: Edits<'_>, at, message| refused(&file("several.pto"), edits, at, message);
    let epilogue = [("nosplit = false", "nosplit = false, acc_push_epilogue = #pto.anything<relu>")];
    several(&epilogue, "nosplit", "does not implement this value of `acc_push_epilogue`");
    several(&[("nosplit = false", "nosplit = false, newer = 1")], "nosplit", "no attribute `newer`");
    for op in ["pto.subview", "pto.declare_global", "pto.talloc_to_aiv", "pto.tgather"] {
        let message = format!("choir does not implement `{op}`");
        refused(&file("pair.pto"), &[("// cube", &format!("%t = {op} %sums"))], op, &message);
    }
}

#[test]
fn a5_cannot_keep_a_function_with_a_split_pipe_to_one_core() {
    let whole = "pto.aiv_initialize_pipe {id = 1, dir_mask = 1, slot_size = 32, nosplit = true}";
    let text = edited(&file("pair.pto"), &[("// vector", whole), ("// cube", &whole.replace("aiv", "aic"))]);
    refused(&text, &[], "tpop", "this needs both vector cores");
    compile(&edited(&text, &[("// before", "%index = pto.get_subblock_idx")]), "a5").ok();
}
