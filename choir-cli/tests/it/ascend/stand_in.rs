//! The stand-in header, which refuses what choir does. `elements.rs` has its element types.

use super::GENERATIONS;
use crate::support::{Run, run, tests};
use std::collections::BTreeSet;
use std::path::Path;

pub const BOTH_CORES: [&str; 2] = ["-D__DAV_CUBE__", "-D__DAV_VEC__"];

pub fn gxx(folder: &Path, flags: &[&str], input: &str) -> Run {
    let include = format!("-I{}", tests().join("pto/include").display());
    let start = ["-std=c++17", "-pthread", "-Wall", "-Wno-unused", "-Werror", &include, "-I.", "-xc++", "-"];
    run("g++", folder, &[&start, flags].concat(), input.as_bytes())
}

/// Builds `host` around choir's `code`, and gives the numbers that it prints.
pub fn execute(code: &str, host: &str, input: &str) -> Vec<f32> {
    let folder = tempfile::tempdir().unwrap();
    let code = code.replace("(__DAV_CUBE__)\n", "(__DAV_CUBE__)\nif (host::is_cube)\n");
    let code = code.replace("(__DAV_VEC__)\n", "(__DAV_VEC__)\nif (!host::is_cube)\n");
    std::fs::write(folder.path().join("kernel.cpp"), code).unwrap();
    gxx(folder.path(), &BOTH_CORES, host).ok();
    let printed = run(folder.path().join("a.out"), folder.path(), &[], input.as_bytes()).ok();
    printed.split_whitespace().map(|number| number.parse().unwrap()).collect()
}

/// Short names for tests that are written in C++.
fn prelude(generation: &str) -> String {
    let base = if generation == "a5" { "REGISTER_BASE" } else { "MEMORY_BASE" };
    format!("#define {base}\n#include <short_names.hpp>\n")
}

/// Which of the statements do not compile, and what the compiler says.
pub fn failing(statements: &[String], generation: &str) -> (BTreeSet<usize>, String) {
    let lines: String =
        statements.iter().enumerate().map(|(at, code)| format!("void f{at}() {{ {code}; }}\n")).collect();
    let text = format!("{}#line 1 \"cases\"\n{lines}", prelude(generation));
    let errors = gxx(&tests(), &["-fsyntax-only", "-fno-diagnostics-show-caret"], &text).errors;
    let numbers = errors.lines().filter_map(|line| line.strip_prefix("cases:")?.split(':').next()?.parse().ok());
    (numbers.map(|line: usize| line - 1).collect(), errors)
}

#[test]
fn a_rule_for_types_fails_the_build() {
    const BOTH: &str = "a3 a5";
    let cases = [
        ("", "", "TLOAD(any<Nz<Mat>>(), any<Window<ND>>()); TLOAD(any<Zn<Mat>>(), any<Window<DN>>())"),
        ("", "", "Nz<Vec, float, 3, 8> odd; Nz<Mat, half, 1, 16> row; Zn<Right, float, 8, 16> turned"),
        ("a3", "the layout of left", "Nz<Left> tile"),
        ("a5", "the layout of left", "Of<Left, float, 16, 16, BLayout::RowMajor, SLayout::RowMajor> tile"),
        (BOTH, "the layout of right", "Nz<Right> tile"),
        (BOTH, "the layout of acc", "Nz<Acc> tile"),
        (BOTH, "lines of 32 bytes", "Rows<float, 8, 4> tile"),
        (BOTH, "lines of 32 bytes", "Columns<float, 4, 8> tile"),
        (BOTH, "whole boxes", "Nz<Mat, float, 8, 8> tile"),
        (BOTH, "whole boxes", "Nz<Vec, half, 16, 8> tile"),
        (BOTH, "the size of a box", "Nz<Mat, float, 16, 16, 32> tile"),
        (BOTH, "where nd loads", "TLOAD(any<Columns<>>(), any<Window<ND>>())"),
        (BOTH, "where dn loads", "TLOAD(any<Rows<>>(), any<Window<DN>>())"),
        (BOTH, "one matrix into NZ", "TLOAD(any<Nz<Mat>>(), any<Window<ND, -1>>())"),
        (BOTH, "element-wise work", "TNEG(any<Rows<>>(), any<Columns<>>())"),
        (BOTH, "what feeds left and right", "TMOV(any<Zn<Right>>(), any<Of<Mat, float, 16, 16>>())"),
        (BOTH, "equal shapes", "TMOV(any<Zn<Right>>(), any<Nz<Mat, float, 32>>())"),
        ("a3", "the elements out of acc", "TMOV(any<Nz<Mat>>(), any<Sums>())"),
        (BOTH, "acc goes into NZ", "TMOV(any<Zn<Mat, half>>(), any<Sums>())"),
        (
            BOTH,
            "TMATMUL_ACC",
            "TMATMUL_ACC(any<Sums>(), any<Nz<Acc, float, 32, 16, 1024>>(), any<Sums>(), any<Sums>())",
        ),
        ("a5", "one valid column", "TROWEXPAND(any<Rows<>>(), any<Rows<>>())"),
        (BOTH, "the layout of a reduction", "TROWSUM(any<Columns<>>(), any<Rows<>>(), any<Rows<>>())"),
        (BOTH, "TROWMAX", "TROWMAX(any<Rows<>>(), any<Rows<>>())"),
        (BOTH, "TPRINT", "TPRINT(any<Rows<>>())"),
        ("a5", "ambiguous", "Stride<1, 1, 1, 1, 1> strides"),
        (BOTH, "the number of slots", "TPipe<0, Direction::DIR_C2V, 32, 0, 1, false> pipe(nullptr, 0, 0)"),
    ];
    for generation in GENERATIONS {
        let (found, errors) = failing(&cases.map(|case| case.2.into()), generation);
        let refused = || cases.iter().enumerate().filter(|(_, case)| case.0.contains(generation));
        assert_eq!(found, refused().map(|(at, _)| at).collect(), "{generation}: {errors}");
        refused().for_each(|(_, (_, message, _))| assert!(errors.contains(message), "no `{message}` in {errors}"));
    }
    let no_generation = gxx(&tests(), &["-E"], "#include <pto/pto-inst.hpp>");
    no_generation.fails(&["define MEMORY_BASE for A2/A3, or REGISTER_BASE for A5"]);
}

#[test]
fn a_rule_for_values_stops_the_program() {
    let cases = [
        ("a3", "the vector mask is not set", "host::mask_calls = 0; TNEG(rows, rows)"),
        ("a3", "does not wait for the one before", "TNEG(rows, rows); TNEG(rows, rows)"),
        ("a3", "the valid shapes differ", "TNEG(rows, short_rows)"),
        ("a3", "the valid rows differ", "TROWSUM(short_rows, rows, rows)"),
        ("a3", "the window's extents differ", "TLOAD(short_rows, window)"),
        ("a3", "the row stride is too large", "window.strides.at[3] = 65536; TLOAD(boxes, window)"),
        ("a3", "the reciprocal overlaps its input", "Rows<> other; TASSIGN(other, 992); TRECIP(other, rows)"),
        ("a3", "the sum is not the output", "Sums out, sum; TASSIGN(sum, 0); TMATMUL_ACC(out, sum, left, right)"),
        ("a3", "global memory and FFTS", "Pipe pipe(&rows, 0, 0)"),
        (
            "a5",
            "a push keeps its layout",
            "Pipe pipe(nullptr, 0, 0); TPUSH<Pipe, Rows<>, TileSplitAxis(0)>(pipe, rows); pipe_barrier(PIPE_ALL);
             host::is_cube = true; TPOP<Pipe, Nz<Mat>, TileSplitAxis(0)>(pipe, boxes)",
        ),
    ];
    for generation in GENERATIONS {
        let own = || cases.iter().enumerate().filter(|(_, case)| case.0 == generation);
        let chosen: String =
            own().map(|(at, case)| format!("if (atoi(words[1]) == {at}) {{ {}; }}\n", case.2)).collect();
        let main = format!(
            "int main(int, char **words) {{
               using Pipe = TPipe<0, Direction::DIR_V2C, 1024, 2, 2, true>;
               Rows<> rows; Rows<float, 8> short_rows; Nz<Mat> boxes; Zn<Right> right; Window<ND> window(nullptr, {{}}, 16);
               Of<Left, float, 16, 16, BLayout(host::is_a5), SLayout::RowMajor> left;
               TASSIGN(rows, 0); set_mask_norm(); set_vector_mask(-1, -1);
               {chosen}
             }}"
        );
        let folder = tempfile::tempdir().unwrap();
        gxx(folder.path(), &[], &(prelude(generation) + &main)).ok();
        for (at, (_, message, _)) in own() {
            run(folder.path().join("a.out"), folder.path(), &[&at.to_string()], b"").fails(&[message]);
        }
    }
}
