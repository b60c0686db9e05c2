//! A core's stack.

use super::{Launch, choir_with, design, list, sample};

/// Each call of `@add` passes its sum through 600 bytes of the stack.
fn with_calls(body: &str, attributes: &str) -> String {
    let function = "func.func @add(%a: !one, %b: !one, %sum: !one) {
        %all = memref.alloca() : memref<150xi32>
        %last = memref.subview %all[149] [1] [1] : memref<150xi32> to memref<1xi32, strided<[1], offset: 149>>
        linalg.add ins(%a, %b : !one, !one) outs(%last : memref<1xi32, strided<[1], offset: 149>>)
        linalg.copy ins(%last : memref<1xi32, strided<[1], offset: 149>>) outs(%sum : !one)
        return }
      aie.core(";
    let text = design("addend").replace("linalg.add ins(%in, %addend : !one, !one) outs(%out : !one)", body);
    text.replace("aie.core(", function).replace("aie.end\n  }", &format!("aie.end\n  }} {attributes}"))
}

const TWICE: &str = "func.call @add(%in, %addend, %out) : (!one, !one, !one) -> ()
                     func.call @add(%out, %addend, %out) : (!one, !one, !one) -> ()";

#[test]
fn frames_add_up_along_a_chain_of_calls() {
    let nested = format!(
        "%own = memref.alloca() : memref<64xi64>\n%zero = arith.constant 0 : i64
                          affine.store %zero, %own[%i] : memref<64xi64>\n{TWICE}"
    );
    let parts = [
        "needs at least 1112 bytes of stack on tile (0, 2), and its `stack_size` is 1024",
        "set `stack_size` above 1112",
        "this takes 600 of them",
        "<stdin>:14",
    ];
    Launch::simulated(&with_calls(&nested, ""), "", sample).run.fails(&parts);
    let roomy = with_calls(&nested, "{stack_size = 2048 : i32}");
    assert_eq!(Launch::simulated(&roomy, "", sample).output(1), list(8, |at| sample(0, at) + 10));
    Launch::simulated(&with_calls(TWICE, "{stack_size = 512 : i32}"), "", sample).run.fails(&["at least 600 bytes"]);
}

#[test]
fn calls_and_rounds_of_a_loop_take_turns_in_one_space() {
    let body = format!("%own = memref.alloca() : !one\nmemref.copy %in, %own : !one to !one\n{TWICE}");
    let text = with_calls(&body.replace("@add(%in", "@add(%own"), "");
    assert_eq!(Launch::simulated(&text, "", sample).output(1), list(8, |at| sample(0, at) + 10));

    // Peano is handed the frames that were counted.
    let folder = tempfile::tempdir().unwrap();
    choir_with(&[], folder.path(), "compile - --target npu --bundle --keep-ir . -o out", &text).ok();
    let code = std::fs::read_to_string(folder.path().join("main_core_0_2.ll")).unwrap();
    let core = code.split("define ").find(|function| function.contains("@core_0_2")).unwrap();
    let (entry, rest) = core.split_once("br label").unwrap();
    assert_eq!([entry, rest].map(|part| part.contains("alloca")), [true, false], "{code}");
    assert_eq!(rest.matches("call void @add").count(), 2, "{code}");
}

#[test]
fn a_size_that_is_a_value_counts_too() {
    let function = "func.func @keep(%count: index, %word: i32) -> i32 {
        %all = memref.alloca(%count) : memref<?xi32>
        affine.store %word, %all[0] : memref<?xi32>
        %kept = affine.load %all[0] : memref<?xi32>
        return %kept : i32 }
      aie.core(";
    let launch = |half: i32| {
        let body = format!(
            "%half = arith.constant {half} : index
             %count = arith.addi %half, %half : index
             %word = affine.load %in[0] : !one
             %kept = func.call @keep(%count, %word) : (index, i32) -> i32
             affine.store %kept, %out[0] : !one"
        );
        let text = design("addend").replace("linalg.add ins(%in, %addend : !one, !one) outs(%out : !one)", &body);
        Launch::simulated(&text.replace("aie.core(", function), "", sample)
    };
    assert_eq!(launch(100).output(1), list(8, |at| sample(0, at)));
    launch(200).run.fails(&["at least 1600 bytes"]);
}
