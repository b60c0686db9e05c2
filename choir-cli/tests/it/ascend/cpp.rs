//! The C++, against a header of our own. It has never met the vendor's compiler.

use super::kernels::{self, DENSE};
use super::stand_in::{BOTH_CORES, execute, gxx};
use super::{GENERATIONS, edited, file, kernel};
use crate::support::tests;

fn compile(text: &str, generation: &str) -> String {
    super::compile(text, generation).ok()
}

#[track_caller]
fn has(text: &str, generation: &str, parts: &[&str]) {
    let code = compile(text, generation);
    parts.iter().for_each(|part| assert!(code.contains(part), "no `{part}` in:\n{code}"));
}

#[test]
fn every_kernel_is_valid_cpp_for_each_kind_of_core() {
    let rest = "%all = pto.get_block_num\n%both = pto.get_subblock_num\n%low = arith.constant 0xFF800000 : f32
                %odd = pto.alloc_tile : <vec, 4x16xbf16, pad=1, compact=1>\npto.tprint ins(%odd : <vec, 4x16xbf16, pad=1, compact=1>)";
    let cases = kernels::vector_cases().into_iter().map(|(code, _)| code).chain([rest.into()]);
    let all: String = cases.map(|code| format!("scf.for %once = %c0 to %c1 step %c1 {{\n{code}\n}}\n")).collect();
    let mut texts = vec![edited(&file("vector.pto"), &[("// here", &all)]), file("cube.pto")];
    texts.extend((0..3).flat_map(|split| [kernels::dense(split), kernels::two_way(split)]));
    let rename = |(number, code): (usize, String)| {
        code.replace(" kernel_", &format!(" k{number}_"))
            .replace("(kernel_", &format!("(k{number}_"))
            .replace(" launch_", &format!(" l{number}_"))
            .replace("ffts_address", &format!("ffts_address{number}"))
    };
    for generation in GENERATIONS {
        let joined: String = texts.iter().map(|text| compile(text, generation)).enumerate().map(rename).collect();
        let [cube, vector] = BOTH_CORES;
        gxx(&tests(), &["-fsyntax-only", cube, "-DCHOIR_NO_FFTS"], &joined).ok();
        gxx(&tests(), &["-fsyntax-only", vector, if generation == "a5" { "-D_DEBUG" } else { "-DNDEBUG" }], &joined)
            .ok();
    }
}

#[test]
fn the_file_says_how_to_build_it() {
    has(&file("two_way.pto"), "a3", &["arch=dav-c220 -std=c++17 -DMEMORY_BASE`", "#define MEMORY_BASE"]);
    has(&file("two_way.pto"), "a5", &["arch=dav-c310 -std=c++17 -DREGISTER_BASE`", "#define REGISTER_BASE"]);
    has(&file("cube.pto"), "a5", &["arch=dav-c310-cube "]);
    has(&file("vector.pto"), "a3", &["arch=dav-c220-vec "]);
    let entry = "func.func @entry(%x: !pto.ptr<f32>, %n: index) attributes {pto.entry} {
                   call @k(%x, %n) : (!pto.ptr<f32>, index) -> ()
                   return
                 }";
    has(&(kernel(&["vec, 1x8xf32"], "") + entry), "a3", &["arch=dav-c220-vec "]);
}

#[test]
fn a_vector_part_sets_its_mask_names_its_namespace_and_prints_only_to_debug() {
    let text = edited(&file("vector.pto"), &[("// here", "pto.tprint ins(%a : !tile)")]);
    let masks = "(__DAV_VEC__)\n  {\n    set_mask_norm();\n    set_vector_mask(-1, -1);\n";
    has(&text, "a5", &[masks, "pto::Shape<", "pto::Stride<", "#ifdef _DEBUG\n    TPRINT(tile0);"]);
}

#[test]
fn pipes_on_a3_get_the_address_that_they_signal_through() {
    let text = file("pair.pto");
    has(&text, "a3", &["rtGetC2cCtrlAddr(&address, &length)", "uint64_t ffts) {", "set_ffts_base_addr(ffts);"]);
    assert!(!compile(&text, "a5").contains("ffts") && !compile(&file("vector.pto"), "a3").contains("ffts"));

    let own = [
        ("@kernel(", "@kernel(%ffts: memref<256xi64>, "),
        ("    call @cube", "pto.set_ffts %ffts : memref<256xi64>\ncall @cube"),
    ];
    let code = compile(&edited(&text, &own), "a3");
    assert!(code.matches("set_ffts_base_addr((uint64_t)v0);").count() == 2 && !code.contains("rtGet"), "{code}");
    assert!(!compile(&edited(&text, &own), "a5").contains("ffts"));
}

#[test]
fn pipes_are_spelt_for_their_generation() {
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
        ["TPipe<0, Direction::DIR_BOTH, 2048, 4, 2, false>", "pipe0(nullptr, 3072, 4096);", ".SetValidShape(16, 16);"];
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
