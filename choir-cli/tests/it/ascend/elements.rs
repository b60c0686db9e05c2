//! The element types of each generation. choir and the stand-in header are both held to the tables here.

use super::stand_in::failing;
use super::{ACC, GENERATIONS, NZ, compile, ends_refused, kernel};
use std::collections::BTreeSet;

/// In a file, and in C++.
const ELEMENTS: [(&str, &str); 9] = [
    ("f32", "float"),
    ("f16", "half"),
    ("bf16", "bfloat16_t"),
    ("i32", "int32_t"),
    ("i16", "int16_t"),
    ("i8", "int8_t"),
    ("ui32", "uint32_t"),
    ("ui16", "uint16_t"),
    ("ui8", "uint8_t"),
];

/// Operations, what they take on A2/A3, and what else on A5.
const TAKEN: [(&str, &str, &str); 9] = [
    ("tadd tmax tadds", "f32 f16 i32 i16", "bf16 i8 ui8 ui16 ui32"),
    ("tmul", "f32 f16 i32 i16", "bf16 ui16 ui32"),
    ("tsub tsubs tmuls tmaxs tmins", "f32 f16 i32 i16", "bf16 i8 ui8 ui16 ui32"),
    ("tdiv", "f32 f16", "i32 i16 ui32 ui16"),
    ("texp tlog tsqrt trsqrt", "f32 f16", ""),
    ("trelu", "f32 f16 i32", ""),
    ("trowsum trowmax trowmin", "f32 f16 i32 i16", "bf16 i8 ui8 ui16 ui32"),
    ("tdivs trecip", "f32 f16", "bf16"),
    ("tmin tneg tabs", "f32 f16 i32 i16 i8 ui8 ui16 ui32", "bf16"),
];

/// What each element converts to on both generations, only on A2/A3, and only on A5.
const CONVERSIONS: [(&str, [&str; 3]); 9] = [
    ("f32", ["f32 f16 bf16 i16 i32", "", ""]),
    ("f16", ["f32 i32 i16 i8 ui8", "", ""]),
    ("bf16", ["f32 i32", "", "f16"]),
    ("i32", ["f32 i16", "f16", "ui16 ui8"]),
    ("i16", ["f16 f32", "", "ui8 i32 ui32"]),
    ("i8", ["f16", "", "i16 i32"]),
    ("ui8", ["f16", "", "ui16"]),
    ("ui16", ["", "", ""]),
    ("ui32", ["", "", "ui8 ui16 i16"]),
];

struct Case {
    pto: String,
    cpp: String,
    /// What choir says, if it is refused.
    refusal: Option<String>,
}

fn has(list: &str, element: &str) -> bool {
    list.split(' ').any(|word| word == element)
}

fn name_of(generation: &str) -> &'static str {
    if generation == "a5" { "A5" } else { "A2/A3" }
}

/// Each case's operation has the input `%i` and the output `%o`, which it allocates in a region of its own.
fn check(cases: &[Case], generation: &str) {
    let region = |case: &Case| format!("scf.for %once = %c0 to %c1 step %c1 {{ {} }}\n", case.pto);
    let taken: String = cases.iter().filter(|case| case.refusal.is_none()).map(region).collect();
    compile(&kernel(&[], &taken), generation).ok();
    for case in cases {
        case.refusal.iter().for_each(|message| ends_refused(&kernel(&[], &case.pto), generation, message));
    }
    let refused: BTreeSet<usize> = (0..cases.len()).filter(|at| cases[*at].refusal.is_some()).collect();
    let (found, errors) = failing(&Vec::from_iter(cases.iter().map(|case| case.cpp.clone())), generation);
    assert_eq!(found, refused, "{generation}: {errors}");
}

/// A tile's type in a file, and such a tile in C++.
fn tile((element, cpp): (&str, &str)) -> (String, String) {
    (format!("<vec, 1x32x{element}>"), format!("any<Rows<{cpp}, 1, 32>>()"))
}

fn operation(op: &str, element: (&str, &str), refusal: Option<String>) -> Case {
    let (r#type, value) = tile(element);
    let number = element.0.trim_start_matches('u');
    let one = if number.starts_with('i') { "1" } else { "1.0" };
    let (inputs, last) = match op {
        "tadds" | "tsubs" | "tmuls" | "tdivs" | "tmaxs" | "tmins" => {
            (format!("%i, %s : {type}, {number}"), ", 1".into())
        }
        "tadd" | "tsub" | "tmul" | "tdiv" | "tmax" | "tmin" => {
            (format!("%i, %i : {type}, {type}"), format!(", {value}"))
        }
        "trowsum" | "trowmax" | "trowmin" => (format!("%i : {type}"), format!(", {value}")),
        _ => (format!("%i : {type}"), String::new()),
    };
    let pto = format!(
        "%i = pto.alloc_tile : {type} %o = pto.alloc_tile : {type} %s = arith.constant {one} : {number}
         pto.{op} ins({inputs}) outs(%o : {type})"
    );
    Case { pto, cpp: format!("{}({value}, {value}{last})", op.to_uppercase()), refusal }
}

#[test]
fn each_operation_takes_its_generations_elements() {
    for generation in GENERATIONS {
        let mut cases = Vec::new();
        for (ops, on_both, on_a5) in TAKEN {
            for (op, element) in ops.split(' ').flat_map(|op| ELEMENTS.map(|element| (op, element))) {
                let is_taken = has(on_both, element.0) || (generation == "a5" && has(on_a5, element.0));
                let refusal = format!("`pto.{op}` cannot take {} on {}", element.0, name_of(generation));
                cases.push(operation(op, element, (!is_taken).then_some(refusal)));
            }
        }
        check(&cases, generation);
    }
}

#[test]
fn each_generation_has_its_conversions() {
    for generation in GENERATIONS {
        let mut cases = Vec::new();
        for (from, to) in ELEMENTS.into_iter().flat_map(|from| ELEMENTS.map(|to| (from, to))) {
            let (_, [on_both, on_a3, on_a5]) = CONVERSIONS.into_iter().find(|row| row.0 == from.0).unwrap();
            let is_taken = has(on_both, to.0) || has(if generation == "a5" { on_a5 } else { on_a3 }, to.0);
            let refusal = format!("cannot convert {} to {} on {}", from.0, to.0, name_of(generation));
            let ((input, input_value), (out, out_value)) = (tile(from), tile(to));
            cases.push(Case {
                pto: format!(
                    "%i = pto.alloc_tile : {input} %o = pto.alloc_tile : {out}
                     pto.tcvt ins(%i : {input}) outs(%o : {out})"
                ),
                cpp: format!("TCVT({out_value}, {input_value}, RoundMode::CAST_RINT)"),
                refusal: (!is_taken).then_some(refusal),
            });
        }
        check(&cases, generation);
    }
}

#[test]
fn a_move_out_of_acc_narrows_on_a3() {
    let moved = |from: &str, to: &str| {
        kernel(&[&format!("acc, 16x16x{from}, {ACC}"), &format!("mat, 16x16x{to}, {NZ}")], "tmov a > b")
    };
    for generation in GENERATIONS {
        ["f16", "bf16"].into_iter().for_each(|to| drop(compile(&moved("f32", to), generation).ok()));
        ends_refused(&moved("i32", "f16"), generation, "cannot move i32 in `acc` to f16 in `mat`");
    }
    for kept in ["f32", "i32"] {
        ends_refused(&moved(kept, kept), "a3", &format!("cannot move {kept} in `acc` to {kept} in `mat` on A2/A3"));
        compile(&moved(kept, kept), "a5").ok();
    }
}
