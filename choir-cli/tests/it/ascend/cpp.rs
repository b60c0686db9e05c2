//! The C++, against a header of our own. It has never met the vendor's compiler.

use super::kernels::{self, DENSE};
use super::{GENERATIONS, edited, file};
use crate::support::{choir, run, tests};
use std::path::Path;

const BOTH_CORES: [&str; 2] = ["-D__DAV_CUBE__", "-D__DAV_VEC__"];

fn compile(text: &str, generation: &str) -> String {
    choir(&format!("compile - --target ascend-{generation}"), text).ok()
}

fn gxx(folder: &Path, flags: &[&str], input: &str) {
    let include = format!("-I{}", tests().join("pto/include").display());
    let start = ["-std=c++17", "-Wall", "-Wno-unused", "-Werror", &include, "-I.", "-xc++", "-"];
    run("g++", folder, &[&start, flags].concat(), input.as_bytes()).ok();
}

/// Builds `host` around `code`, and gives the numbers that it prints.
fn execute(code: &str, host: &str, input: &str) -> Vec<f32> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel.cpp"), code).unwrap();
    gxx(folder.path(), &BOTH_CORES, host);
    let printed = run(folder.path().join("a.out"), folder.path(), &[], input.as_bytes()).ok();
    printed.split_whitespace().map(|number| number.parse().unwrap()).collect()
}

#[test]
fn every_kernel_is_valid_cpp_for_each_kind_of_core() {
    let rest = "%all = pto.get_block_num\n%both = pto.get_subblock_num\n%low = arith.constant 0xFF800000 : f32
                %odd = pto.alloc_tile : <vec, 4x8xbf16, pad=1, compact=1>\npto.tprint ins(%odd : <vec, 4x8xbf16, pad=1, compact=1>)";
    let cases = kernels::vector_cases().into_iter().map(|(code, _)| code).chain([rest.into()]);
    let all: String = cases.map(|code| format!("scf.for %once = %c0 to %c1 step %c1 {{\n{code}\n}}\n")).collect();
    let mut texts = vec![edited(&file("vector.pto"), &[("// here", &all)]), file("cube.pto")];
    texts.extend((0..3).flat_map(|split| [kernels::dense(split), kernels::two_way(split)]));
    let codes = texts.iter().flat_map(|text| GENERATIONS.map(|generation| compile(text, generation)));
    let rename = |(number, code): (usize, String)| {
        code.replace(" kernel_", &format!(" k{number}_"))
            .replace("(kernel_", &format!("(k{number}_"))
            .replace(" launch_", &format!(" l{number}_"))
    };
    let joined: String = codes.enumerate().map(rename).collect();
    BOTH_CORES.into_iter().for_each(|core| gxx(&tests(), &["-fsyntax-only", core], &joined));
}

#[test]
fn pipes_are_spelt_for_their_generation() {
    let has = |text: &str, generation, parts: &[&str]| {
        let code = compile(text, generation);
        parts.iter().for_each(|part| assert!(code.contains(part), "no `{part}` in:\n{code}"));
    };
    let launch = "kernel<<<blocks, nullptr, stream>>>";
    let to_vector = ["TPipe<0, Direction::DIR_C2V, 2048, 8, 8, false>", "pipe0((__gm__ void *)v", "TILE_UP_DOWN"];
    has(
        &kernels::dense(1),
        "a3",
        &[&to_vector[..], &["dav-c220", launch, "set_flag(PIPE_V, PIPE_MTE3, EVENT_ID0);"]].concat(),
    );
    let unsplit = ["TPipe<0, Direction::DIR_C2V, 2048, 8, 2, true>", "TILE_NO_SPLIT", "get_subblockid()", "dav-c310"];
    has(&kernels::dense(0), "a5", &unsplit);
    let both =
        ["TPipe<0, Direction::DIR_BOTH, 2048, 4, 2, false>", "pipe0(nullptr, 2048, 4096);", ".SetValidShape(16, 16);"];
    has(&kernels::two_way(2), "a5", &[&both[..], &["TFREE<Pipe0, TileSplitAxis::TILE_LEFT_RIGHT>(pipe0);"]].concat());
    has(&file("pairing.pto"), "a5", &["TPipe<2, Direction::DIR_V2C, 32, 8, 2, true>", "pipe2(nullptr, 0, v0);"]);
}

#[test]
fn the_dense_layer_computes_the_same_and_no_two_units_overlap() {
    let ([m, k, n], (inputs, expected)) = (DENSE, kernels::dense_data());
    let input = format!("{m} {k} {n}") + &inputs.concat().iter().map(|value| format!(" {value}")).collect::<String>();
    for (split, generation) in [(1, "a3"), (2, "a5")] {
        assert!(execute(&compile(&kernels::dense(split), generation), &file("dense_host.cpp"), &input) == expected);
    }
}

#[test]
fn scalar_arithmetic_is_the_same_and_a_name_stays_a_name() {
    let code = format!("{}pto.texpands ins(%chosen : f32) outs(%result : !tile)", kernels::SCALARS);
    let text = edited(&file("vector.pto"), &[("// here", &code), ("@kernel", "@\"9 */\\0A#error\"")]);
    let host = "#include \"kernel.cpp\"
                int main() {
                  for (float x[32] = {}, rows = 1; rows < 4; rows++)
                    launch_k9_____error(1, nullptr, x, x, x, rows, 2.5f), std::printf(\"%f \", x[0]);
                }";
    assert_eq!(execute(&compile(&text, "a3"), host, ""), [1, 2, 3].map(|rows| kernels::scalars(rows, 2.5)));
}
