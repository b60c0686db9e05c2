//! The rules for valid extents and addresses: refused in the file where constants show it, and else by the model.

use super::{ACC, GENERATIONS, NZ, ZN, compile, edited, ends_refused, kernel, launch, line_of};
use crate::launch::Folder;
use crate::support::Run;

fn run(text: &str, generation: &str, n: u32) -> Run {
    let folder = Folder::new();
    folder.put("x.npy", "256,", (0..256u16).map(f32::from));
    launch(&folder, text, generation, &format!("x.npy {n}"))
}

/// Checks that the last operation of a kernel runs with `good` for `%n`, and fails with `bad`.
#[track_caller]
fn depends_on_n(text: &str, [good, bad]: [u32; 2], message: &str) {
    run(text, "a3", good).ok();
    run(text, "a3", bad).fails(&[message, &format!("kernel.pto:{}:", line_of(text, "return") - 1)]);
}

/// Puts `%b` at `address`, which is a number or `%n`, and the other tiles at 0.
fn placed(text: &str, address: &str) -> String {
    let at = if address == "%n" { "index_cast %n : index to i64".into() } else { format!("constant {address} : i64") };
    let numbers = format!("%zero = arith.constant 0 : i64 %at = arith.{at} %a = pto.alloc_tile");
    let text = edited(text, &[("%a = pto.alloc_tile", &numbers), ("pto.alloc_tile", "pto.alloc_tile addr = %zero")]);
    edited(&text, &[("%b = pto.alloc_tile addr = %zero", "%b = pto.alloc_tile addr = %at")])
}

#[test]
fn element_wise_inputs_have_the_outputs_valid_shape() {
    for code in ["tadd a b > a", "tneg b > a", "tcvt b > a"] {
        let text = kernel(&["vec, 8x8xf32, valid=4x8", "vec, 8x8xf32"], code);
        ends_refused(&text, "a5", "an input whose valid region is 8x8, and an output of 4x8");
    }
    let open = kernel(&["vec, 8x8xf32, valid=4x8", "vec, 8x8xf32, valid=?x8"], "tadd a b > a");
    depends_on_n(&open, [4, 5], "an input's valid region is 5x8, and the output's 4x8");
    let constant = edited(&open, &[("valid_row = %n", "valid_row = %c2")]);
    ends_refused(&constant, "a3", "valid region is 2x8");

    let changed = "pto.tneg ins(%b : !b) outs(%b : !b)\npto.set_validshape %b, %c4, %c8 : !b\ntadd a b > a";
    let changed = kernel(&["vec, 8x8xf32, valid=4x8", "vec, 8x8xf32, valid=?x?"], changed);
    run(&edited(&changed, &[("= %n", "= %c1")]), "a3", 0).ok();
}

#[test]
fn a_valid_region_is_followed_through_its_changes() {
    const FOUR: &str = "pto.set_validshape %b, %c4, %c8 : !b";
    const TWO: &str = "pto.set_validshape %b, %c2, %c8 : !b";
    const LOOP: &str = "scf.for %i = %c0 to %n step %c1 {";
    let text = |code: &str| {
        let text = kernel(&["vec, 8x8xf32, valid=4x8", "vec, 8x8xf32, valid=?x?"], code);
        edited(&text, &[("= %n", "= %c8")])
    };
    ends_refused(&text(&format!("{FOUR}\ntneg b > a\n{TWO}\ntneg b > a")), "a3", "valid region is 2x8");
    compile(&text(&format!("{LOOP}\n{TWO}\ntneg b > a\n}}")), "a3").fails(&["valid region is 2x8"]);

    // Which change holds depends on the loop's trips.
    depends_on_n(&text(&format!("{LOOP}\n{FOUR}\n}}\ntneg b > a")), [1, 0], "valid region is 8x8");
    depends_on_n(&text(&format!("{FOUR}\n{LOOP}\n{TWO}\n}}\ntneg b > a")), [0, 1], "valid region is 2x8");
    let later = text(&format!("{FOUR}\n{LOOP}\ntneg b > a\n{TWO}\n}}"));
    run(&later, "a3", 1).ok();
    run(&later, "a3", 2).fails(&["valid region is 2x8"]);

    let too_large = "a tile of 8x8 cannot have the valid region 16x8";
    ends_refused(&text("pto.set_validshape %b, %c16, %c8 : !b"), "a5", too_large);
    ends_refused(&edited(&text(""), &[("valid_row = %c8", "valid_row = %c16")]), "a5", too_large);
}

#[test]
fn a_window_with_gaps_in_its_rows_warns() {
    let text = kernel(&["vec, 16x16xf32"], &window("%c16", "%most", LOAD));
    assert_eq!(compile(&text, "a3").errors, "");
    let compiled = compile(&edited(&text, &[("[%most, %c1]", "[%most, %c2]")]), "a3");
    compiled.ok();
    assert!(compiled.errors.contains("the elements of a row are 2 apart"), "{}", compiled.errors);
}

#[test]
fn a_reduction_keeps_its_valid_rows() {
    ends_refused(&kernel(&["vec, 4x8xf32", "vec, 8x8xf32"], "trowsum a > b"), "a5", "reduces 4 valid rows into 8");
    let open = kernel(&["vec, 4x8xf32", "vec, 8x8xf32, valid=?x1"], "trowmin a > b");
    depends_on_n(&open, [4, 3], "the input has 4 valid rows, and the output 3");
}

#[test]
fn a5_expands_one_valid_column() {
    let expand = |input| kernel(&[input, "vec, 8x8xf32"], "trowexpand a > b");
    compile(&expand("vec, 8x8xf32"), "a3").ok();
    ends_refused(&expand("vec, 8x8xf32"), "a5", "an input of 8 valid columns on A5");
    compile(&expand("vec, 8x8xf32, valid=8x1"), "a5").ok();
    compile(&expand("vec, 8x8xf32, valid=8x?"), "a5").ok();
}

const LOAD: &str = "pto.tload ins(%w : <?x16xf32>) outs(%a : !a)";

fn window(rows: &str, stride: &str, transfer: &str) -> String {
    format!(
        "%most = arith.constant 65535 : index %more = arith.addi %most, %c1 : index
         %v = pto.make_tensor_view %x, shape = [%c16, %c16], strides = [{stride}, %c1] : <16x16xf32>
         %w = pto.partition_view %v, offsets = [%c0, %c0], sizes = [{rows}, %c16] : <16x16xf32> -> <?x16xf32>
         {transfer}"
    )
}

#[test]
fn a_windows_extents_are_the_valid_ones() {
    for transfer in [LOAD, "pto.tstore ins(%a : !a) outs(%w : <?x16xf32>)"] {
        let text = |rows| kernel(&["vec, 16x16xf32, valid=4x16"], &window(rows, "%c16", transfer));
        ends_refused(&text("%c8"), "a3", "a window of 8x16, and a tile whose valid region is 4x16");
        depends_on_n(&text("%n"), [4, 5], "the window has 5x16 elements, and the tile's valid region 4x16");
    }
}

#[test]
fn a3_loads_nz_from_rows_that_are_near() {
    let nz = format!("mat, 1x16xf32, {NZ}");
    let text = |stride| kernel(&[&nz], &window("%c1", stride, LOAD));
    compile(&text("%most"), "a3").ok();
    ends_refused(&text("%more"), "a3", "row stride is 65536");
    compile(&text("%more"), "a5").ok();
    compile(&kernel(&["mat, 1x16xf32"], &window("%c1", "%more", LOAD)), "a3").ok();
    depends_on_n(&text("%n"), [65535, 65536], "at most 65535");
}

#[test]
fn a_product_adds_to_its_own_output() {
    let (sums, right) = (format!("acc, 16x16xf32, {ACC}"), format!("right, 16x16xf16, {ZN}"));
    let text = |out: &str| kernel(&[&sums, out, "left, 16x16xf16, slayout=row_major", &right], "tmatmul.acc a c d > b");
    for generation in GENERATIONS {
        ends_refused(&text(&sums), generation, "its first input and its output at one address");
    }
    compile(&placed(&text(&sums), "0"), "a3").ok();
    ends_refused(&placed(&text(&format!("{sums}, pad=1")), "0"), "a3", "one type for its first input and its output");
    depends_on_n(&placed(&text(&sums), "%n"), [0, 1024], "at different addresses");
}

#[test]
fn a_reciprocal_is_apart_from_its_input_on_a3() {
    let in_place = kernel(&["vec, 2x8xf32"], "trecip a > a");
    ends_refused(&in_place, "a3", "overlaps its input on A2/A3");
    compile(&in_place, "a5").ok();
    let two = kernel(&["vec, 2x8xf32"; 2], "trecip a > b");
    ends_refused(&placed(&two, "32"), "a3", "overlaps its input on A2/A3");
    compile(&placed(&two, "64"), "a3").ok();
    depends_on_n(&placed(&two, "%n"), [64, 32], "the input and the output overlap");
}

#[test]
fn a_reduction_gets_a_scratch_that_only_a3_writes() {
    let text = kernel(&["vec, 2x8xf32"; 2], "trowsum a > b");
    for text in [&text, &placed(&text, "64")] {
        let code = compile(text, "a3").ok();
        assert!(code.contains("TASSIGN(tile2, 128);") && code.contains("TROWSUM(tile1, tile0, tile2)"), "{code}");
        assert!(compile(text, "a5").ok().contains("TROWSUM(tile1, tile0, tile0)"));
    }
    ends_refused(&placed(&text, "%n"), "a3", "give it a second input");
    let full = kernel(&["vec, 128x256xf32", "vec, 128x8xf32"], "trowsum a > b");
    ends_refused(&full, "a3", "this reduction's scratch of 131072 bytes does not fit");

    let code = "%one = arith.constant 1.0 : f32
                pto.texpands ins(%one : f32) outs(%b : !b)
                trowsum a b > c
                pto.tprint ins(%b : !b)";
    let given = kernel(&["vec, 1x8xf32"; 3], code);
    assert!(run(&given, "a3", 0).ok().contains("NaN NaN"));
    assert!(run(&given, "a5", 0).ok().contains("1 1 1 1 1 1 1 1"));
}

#[test]
fn a_part_of_a_tile_is_extracted_from_within_it() {
    let tiles = [format!("mat, 16x16xf32, {NZ}"), format!("right, 8x16xf32, valid=1x2, {ZN}")];
    let extract = |row: &str| {
        let code = window("%c16", "%c16", LOAD);
        let code = format!("{code}\npto.textract ins(%a, {row}, %c4 : !a, index, index) outs(%b : !b)");
        kernel(&[&tiles[0], &tiles[1]], &code)
    };
    assert!(compile(&extract("%c8"), "a3").ok().contains("TEXTRACT(tile1, tile0, 8, 4);"));
    ends_refused(&extract("%c16"), "a3", "needs 17x6 elements of a tile that has 16x16");
    depends_on_n(&extract("%n"), [15, 16], "at row 16 and column 4 are not within a tile of 16x16");
    let printed = edited(&extract("%n"), &[("return", "pto.tprint ins(%b : !b) return")]);
    assert!(run(&printed, "a5", 3).ok().contains(" 52 53\n"));
}

#[test]
fn a_number_is_read_from_within_its_buffer() {
    let read = "%s = pto.load_scalar %x[%n] : <f32> -> f32";
    depends_on_n(&kernel(&[], read), [255, 256], "bytes 1024..1028 of argument 0");
    ends_refused(&kernel(&[], &read.replace("-> f32", "-> i32")), "a3", "gives `f32` here");
}

#[test]
fn a5_divides_integers_toward_zero() {
    let code = "%whole = arith.index_cast %n : index to i32 %dividend = arith.constant -7 : i32
                pto.texpands ins(%dividend : i32) outs(%a : !a)
                pto.texpands ins(%whole : i32) outs(%b : !b)
                tdiv a b > a
                pto.tprint ins(%a : !a)";
    let text = kernel(&["vec, 1x8xi32"; 2], code);
    assert!(run(&text, "a5", 2).ok().contains("-3 -3"));
    run(&text, "a5", 0).fails(&["divides an integer by 0"]);
}
