//! The modes of `tcvt`, in the model and in the C++.

use super::stand_in::execute;
use super::{compile, ends_refused, kernel, launch};
use crate::launch::Folder;

const INPUT: [f32; 8] = [0.5, 1.5, -2.5, -0.25, 2049.0, -2051.0, 300.75, 40000.0];

/// The elements that f32 goes through and then back, the attributes of the last step there, and the result.
const CASES: [(&str, &str, [f32; 8]); 15] = [
    ("i16", "", [0.0, 2.0, -2.0, 0.0, 2049.0, -2051.0, 301.0, 32767.0]),
    ("i16", "sat_mode = #pto.saturation_mode<OFF>", [0.0, 2.0, -2.0, 0.0, 2049.0, -2051.0, 301.0, -25536.0]),
    ("i16", "sat_mode = true, rmode = \"round\"", [1.0, 2.0, -3.0, 0.0, 2049.0, -2051.0, 301.0, 32767.0]),
    ("i32", "rmode = #pto.round_mode<FLOOR>", [0.0, 1.0, -3.0, -1.0, 2049.0, -2051.0, 300.0, 40000.0]),
    ("i32", "rmode = #pto<round_mode CAST_CEIL>", [1.0, 2.0, -2.0, 0.0, 2049.0, -2051.0, 301.0, 40000.0]),
    ("i32", "rmode = #pto.round_mode<TRUNC>", [0.0, 1.0, -2.0, 0.0, 2049.0, -2051.0, 300.0, 40000.0]),
    ("i32 i16", "sat_mode = false", [0.0, 2.0, -2.0, 0.0, 2049.0, -2051.0, 301.0, -25536.0]),
    ("f16 i16", "sat_mode = false", [0.0, 2.0, -2.0, 0.0, 2048.0, -2052.0, 301.0, -25536.0]),
    ("f16 i8", "sat_mode = false", [0.0, 2.0, -2.0, 0.0, 0.0, -4.0, 45.0, 64.0]),
    ("f16 ui8", "sat_mode = false", [0.0, 2.0, 254.0, 0.0, 0.0, 252.0, 45.0, 64.0]),
    ("f16 ui8", "sat_mode = #pto.saturation_mode<ON>", [0.0, 2.0, 0.0, 0.0, 255.0, 0.0, 255.0, 255.0]),
    ("f16", "rmode = #pto.round_mode<RINT>", [0.5, 1.5, -2.5, -0.25, 2048.0, -2052.0, 300.75, 40000.0]),
    ("f16", "rmode = #pto.round_mode<ODD>", [0.5, 1.5, -2.5, -0.25, 2050.0, -2050.0, 300.75, 40000.0]),
    ("bf16", "rmode = #pto.round_mode<CEIL>", [0.5, 1.5, -2.5, -0.25, 2064.0, -2048.0, 302.0, 40192.0]),
    ("bf16", "rmode = #pto.round_mode<TRUNC>", [0.5, 1.5, -2.5, -0.25, 2048.0, -2048.0, 300.0, 39936.0]),
];

/// Converts row 0 of `%x` as each case says, into the rows after it.
fn all_cases() -> String {
    let row = |at: usize| {
        format!(
            "%at{at} = arith.constant {at} : index
             %row{at} = pto.partition_view %v, offsets = [%at{at}, %c0], sizes = [%c1, %c8] : <16x8xf32> -> <1x8xf32>\n"
        )
    };
    let mut code = "%v = pto.make_tensor_view %x, shape = [%c16, %c8], strides = [%c8, %c1] : <16x8xf32>\n".to_owned();
    code += &(row(0) + "pto.tload ins(%row0 : <1x8xf32>) outs(%a : !a)\n");
    for (at, (there, attributes, _)) in (1..).zip(CASES) {
        let steps = there.split(' ').count();
        let back = if there.ends_with('8') { "f16 f32" } else { "f32" };
        let mut last = "%a : !a".to_owned();
        for (step, element) in (1..).zip(there.split(' ').chain(back.split(' '))) {
            let (name, r#type) = (format!("%t{at}_{step}"), format!("<vec, 1x32x{element}, valid=1x8>"));
            let attributes = if step == steps { attributes } else { "" };
            code += &format!(
                "{name} = pto.alloc_tile : {type}\npto.tcvt ins({last}) outs({name} : {type}) {{{attributes}}}\n"
            );
            last = format!("{name} : {type}");
        }
        code += &format!("{}pto.tstore ins({last}) outs(%row{at} : <1x8xf32>)\n", row(at));
    }
    kernel(&["vec, 1x8xf32"], &code)
}

#[test]
fn the_model_and_the_cpp_round_and_saturate_as_the_file_says() {
    let (text, expected) = (all_cases(), CASES.map(|case| case.2).concat());
    let folder = Folder::new();
    folder.put("x.npy", "128,", INPUT.repeat(16));
    launch(&folder, &text, "a3", "x.npy 0").ok();
    assert_eq!(folder.saved(0).1[8..], expected);

    let host = format!(
        "#include \"kernel.cpp\"
         int main() {{
           float x[128] = {{{}}};
           launch_k(1, nullptr, x, 0);
           for (int at = 8; at < 128; at++) std::printf(\"%f \", x[at]);
         }}",
        INPUT.map(|value| value.to_string()).join(", ")
    );
    assert_eq!(execute(&compile(&text, "a3").ok(), &host, ""), expected);
}

fn convert(from: &str, to: &str, attributes: &str) -> String {
    let code = format!("pto.tcvt ins(%a : !a) outs(%b : !b) {{{attributes}}}");
    kernel(&[&format!("vec, 1x32x{from}"), &format!("vec, 1x32x{to}")], &code)
}

#[test]
fn a_float_that_is_too_large_overflows_only_in_the_direction_of_rounding() {
    let folder = Folder::new();
    folder.put("x.npy", "2,", [1e6, 1e-9]);
    for (mode, at, expected) in [("RINT", 0, " inf"), ("FLOOR", 0, " 65504"), ("CEIL", 1, " 0.000000059604645")] {
        let code = format!(
            "%s = pto.load_scalar %x[%n] : <f32> -> f32
             pto.texpands ins(%s : f32) outs(%a : !a)
             pto.tcvt ins(%a : !a) outs(%b : !b) {{rmode = #pto.round_mode<{mode}>}}
             pto.tprint ins(%b : !b)"
        );
        let text = kernel(&["vec, 1x16xf32", "vec, 1x16xf16"], &code);
        let printed = launch(&folder, &text, "a3", &format!("x.npy {at}")).ok();
        assert!(printed.contains(expected), "{mode}: {printed}");
    }
}

#[test]
fn saturation_is_asked_for_unless_the_file_turns_it_off() {
    let call = |attributes| compile(&convert("f32", "i16", attributes), "a3").ok();
    assert!(call("").contains("TCVT(tile1, tile0, RoundMode::CAST_RINT, SaturationMode::ON);"));
    assert!(call("sat_mode = \"off\"").contains("TCVT(tile1, tile0, RoundMode::CAST_RINT);"));
}

#[test]
fn a_mode_that_choir_lacks_is_refused_by_name() {
    ends_refused(&convert("f32", "i16", "rmode = 1"), "a3", "this value of `rmode`");
    ends_refused(&convert("f32", "i16", "rmode = #pto.round_mode<HYBRID>"), "a3", "this value of `rmode`");
    ends_refused(&convert("f32", "i16", "sat_mode = \"maybe\""), "a3", "this value of `sat_mode`");
    ends_refused(&convert("f32", "i16", "rmode = \"odd\""), "a3", "rounds only floats to odd");
}

#[test]
fn the_scaled_conversion_warns() {
    let run = compile(&convert("i32", "f16", ""), "a3");
    assert!(run.ok().contains("TCVT(") && run.errors.contains("a chip scales as it converts"), "{}", run.errors);
}
