//! Layouts and whole shapes: no C++ is written for those that a chip refuses, and the model warns of them.

use super::{ACC, GENERATIONS, NZ, ZN, compile, edited, ends_refused, file, kernel, launch, line_of};
use crate::launch::Folder;

#[track_caller]
fn refused(tiles: &[&str], code: &str, message: &str) {
    GENERATIONS.into_iter().for_each(|generation| ends_refused(&kernel(tiles, code), generation, message));
}

#[track_caller]
fn taken(tiles: &[&str], code: &str) {
    GENERATIONS.into_iter().for_each(|generation| drop(compile(&kernel(tiles, code), generation).ok()));
}

#[test]
fn the_generation_sets_the_order_of_left() {
    for written in ["row_major", "col_major"] {
        let text = kernel(&[&format!("left, 16x16xf16, blayout={written}, slayout=row_major")], "");
        assert!(compile(&text, "a3").ok().contains("Left, half, 16, 16, BLayout::RowMajor, 16, 16, SLayout::RowMajor"));
        assert!(compile(&text, "a5").ok().contains("Left, half, 16, 16, BLayout::ColMajor, 16, 16, SLayout::RowMajor"));
    }
}

#[test]
fn the_memories_of_a_product_have_one_layout_each() {
    refused(&["left, 16x16xf16"], "", "write `slayout=row_major`");
    refused(&[&format!("left, 16x16xf16, {ZN}")], "", "no chip takes in `left`");
    refused(&["right, 16x16xf16"], "", "no chip takes in `right`");
    refused(&[&format!("right, 16x16xf16, {NZ}")], "", "no chip takes in `right`");
    refused(&[&format!("acc, 16x16xf32, {NZ}")], "", "fractal=1024");
    refused(&["acc, 16x16xf32, fractal=1024"], "", "no chip takes in `acc`");
}

#[test]
fn a_line_with_no_boxes_is_a_multiple_of_32_bytes() {
    taken(&["vec, 3x8xf32, valid=3x5", "vec, 1x32xi8", "vec, 16x3xf16, blayout=col_major"], "");
    refused(&["vec, 8x12xf32"], "", "rows of 48 bytes");
    refused(&["mat, 16x8xf16"], "", "give a row 16 elements");
    refused(&["vec, 4x8xf32, blayout=col_major"], "", "columns of 16 bytes");
}

#[test]
fn a_shape_is_whole_boxes() {
    let [f32, i8, row] = ["mat, 16x8xf32", "mat, 16x32xi8", "mat, 1x16xf16"].map(|tile| format!("{tile}, {NZ}"));
    taken(&[&f32, &i8, &row, &format!("right, 8x16xf32, {ZN}"), &format!("acc, 1x16xf32, {ACC}")], "");
    taken(&[&format!("vec, 5x16xf16, {NZ}")], "");
    refused(&[&format!("mat, 8x16xf16, {NZ}")], "", "make it 16x16, with `valid=8x16`");
    refused(&[&format!("mat, 16x16xi8, {NZ}")], "", "not whole boxes of 16x32");
    refused(&[&format!("right, 16x8xf32, {ZN}")], "", "not whole boxes of 8x16");
    refused(&[&format!("acc, 16x8xf32, {ACC}")], "", "not whole boxes of 16x16");
    refused(&[&format!("vec, 5x8xf16, {NZ}")], "", "make it 5x16");
    refused(&[&format!("mat, 16x16xf16, {NZ}, fractal=256")], "", "`fractal=256`");
}

#[test]
fn moves_on_the_cube_core_take_boxes() {
    let right = format!("right, 16x16xf16, {ZN}");
    [NZ, ZN].into_iter().for_each(|layout| taken(&[&format!("mat, 16x16xf16, {layout}"), &right], "tmov a > b"));
    refused(&["mat, 16x16xf16", &right], "tmov a > b", "only from an NZ or a ZN tile");
    let extract = "pto.textract ins(%a, %c0, %c0 : !a, index, index) outs(%b : !b)";
    refused(&["mat, 16x16xf16", &right], extract, "only from an NZ or a ZN tile");
    refused(&[&format!("mat, 32x16xf16, valid=16x16, {NZ}"), &right], "tmov a > b", "these are 32x16 and 16x16");
    refused(
        &[&format!("acc, 16x16xf32, {ACC}"), &format!("mat, 16x16xf16, {ZN}")],
        "tmov a > b",
        "only into an NZ tile",
    );
}

#[test]
fn element_wise_work_is_row_major() {
    let (plain, boxed) = ("vec, 8x8xf32", format!("vec, 8x8xf32, {NZ}"));
    taken(&[plain, &boxed], "tmov a > b");
    for other in [&boxed, "vec, 8x8xf32, blayout=col_major"] {
        for code in ["tadd a b > a", "tneg a > b", "tcvt b > a", "trowsum b > a"] {
            refused(&[plain, other], code, "`row_major` and `none_box`");
        }
    }
}

#[test]
fn a_reduction_gives_rows_or_one_column() {
    taken(&["vec, 8x8xf32", "vec, 8x1xf32, blayout=col_major"], "trowsum a > b\ntrowexpand b > a");
    refused(&["vec, 8x8xf32", "vec, 8x2xf32, blayout=col_major"], "trowmax a > b", "column-major with one column");
}

#[test]
fn a_window_loads_into_its_own_order() {
    let load = |layout: &str| {
        format!(
            "%v = pto.make_tensor_view %x, shape = [%c16, %c16], strides = {layout} : <16x16xf32>
             %w = pto.partition_view %v, offsets = [%c0, %c0], sizes = [%c16, %c16] : <16x16xf32> -> <16x16xf32>
             pto.tload ins(%w : <16x16xf32>) outs(%a : !a)"
        )
    };
    let (nd, dn) = (load("[%c16, %c1]"), load("[%c1, %n] {layout = #pto.layout<dn>}"));
    let [nz, zn] = [NZ, ZN].map(|layout| format!("mat, 16x16xf32, {layout}"));
    for (rows, columns) in [("vec, 16x16xf32", "vec, 16x16xf32, blayout=col_major"), (&nz, &zn)] {
        taken(&[rows], &nd);
        taken(&[columns], &dn);
        refused(&[columns], &nd, "an `nd` window only into");
        refused(&[rows], &dn, "a `dn` window only into");
    }
    refused(&[&format!("vec, 16x16xf32, {NZ}")], &nd, "an `nd` window only into");

    let column = "%v = pto.make_tensor_view %x, shape = [%c8, %c1], strides = [%c1, %c1] : <8x1xf32>
                  %w = pto.partition_view %v, offsets = [%c0, %c0], sizes = [%c8, %c1] : <8x1xf32> -> <8x1xf32>
                  pto.tload ins(%w : <8x1xf32>) outs(%a : !a)";
    taken(&["vec, 8x1xf32, blayout=col_major"], column);
    taken(&["vec, 8x8xf32, valid=8x1"], column);
}

#[test]
fn nz_is_loaded_from_one_matrix() {
    let load = |sizes: &str| {
        format!(
            "%v = pto.make_tensor_view %x, shape = [%n, %c16, %c16], strides = [%n, %c16, %c1] : <?x16x16xf32>
             %w = pto.partition_view %v, offsets = [%n, %c0, %c0], sizes = [{sizes}, %c16] : <?x16x16xf32> -> <?x16xf32>
             pto.tload ins(%w : <?x16xf32>) outs(%a : !a)"
        )
    };
    let nz = format!("mat, 16x16xf32, {NZ}");
    taken(&[&nz], &load("%c1, %c16"));
    taken(&["mat, 16x16xf32"], &load("%c2, %c8"));
    refused(&[&nz], &load("%c2, %c8"), "a window of one matrix");
    refused(&[&nz], &load("%n, %c16"), "a window of one matrix");
}

#[test]
fn a_push_to_the_cube_core_keeps_its_layout_on_a5() {
    let text = edited(&file("two_way.pto"), &[("aic(%boxed : !boxed)", "aic(%negated : !part)")]);
    compile(&text, "a3").ok();
    let at = format!("<stdin>:{}:", line_of(&text, "tpush_to_aic"));
    compile(&text, "a5").fails(&["does not change the layout on A5", "first `pto.tmov` it", &at]);
}

#[test]
fn a_chip_prints_only_from_vec() {
    refused(&["mat, 16x16xf32"], "pto.tprint ins(%a : !a)", "prints only tiles in `vec`");
}

#[test]
fn the_model_runs_a_layout_that_a_chip_refuses_and_warns() {
    let folder = Folder::new();
    folder.put("x.npy", "1,", [0.0]);
    let text = kernel(&["acc, 1x2xf32"], "pto.tprint ins(%a : !a)");
    let run = launch(&folder, &text, "a3", "x.npy 0");
    assert!(run.ok().contains("1x2 tile on the cube core"));
    let at = format!("kernel.pto:{}:", line_of(&text, "alloc_tile"));
    for part in ["warning", "no chip takes in `acc`", "no C++ is written", &at] {
        assert!(run.errors.contains(part), "no `{part}` in:\n{}", run.errors);
    }
}
