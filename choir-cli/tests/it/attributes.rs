//! An attribute that choir does not implement is an error.

use crate::support::choir;

fn design(body: &str) -> String {
    format!("aie.device(npu2) {{\n%a = aie.tile(0, 2)\n%b = aie.tile(0, 3)\n%lock = aie.lock(%a, 0)\n{body}\n}}")
}

fn fifo(attributes: &str) -> String {
    design(&format!("aie.objectfifo @f(%a, {{%b}}, 1 : i32) {{{attributes}}} : !aie.objectfifo<memref<4xi32>>"))
}

fn core(body: &str) -> String {
    design(&format!("aie.core(%a) {{ {body}\naie.end }}"))
}

#[test]
fn nothing_acts_on_a_file_that_has_one() {
    let function = |body: &str| format!("func.func @f() {{\n{body}\nreturn }}");
    for (text, attribute) in [
        (
            design(
                "aie.bd_chain @c(%x: memref<4xi32>) { aie.dma_bd(%x : memref<4xi32>, 0, 4, pad_value = 9)\naie.end }",
            ),
            "`pad_value`",
        ),
        (fifo("via_dma = true"), "`via_dma`"),
        (core("aie.use_lock(%lock, Acquire, 1, NonBlocking)"), "`blocking`"),
        (core("aie.use_lock(%lock, Acquire, 1) {acq_en = false}"), "`acq_en`"),
        (
            design("aie.runtime_sequence() { aiex.npu.write32 {address = 0 : ui32, value = 0 : ui32, mask = 1} }"),
            "`mask`",
        ),
        ("air.channel @c [1] {broadcast_shape = [4]}".into(), "`broadcast_shape`"),
        ("air.channel @c [1] {air.refeed_count = 2}".into(), "`air.refeed_count`"),
        (function("air.segment attributes {x_loc = 1} {}"), "`x_loc`"),
        (function("%m = memref.alloc() {air.symetric} : memref<4xi32>"), "`air.symetric`"),
        (function("%n = pto.get_block_idx {axis = 1}"), "`axis`"),
    ] {
        let compile = if text.contains("pto.") { "compile - --target ascend-a5" } else { "compile - --target sm_80" };
        for command in [compile, "opt --aie-lower-multicast", "translate --aie-npu-to-binary"] {
            choir(command, &text).fails(&[attribute, "implement", "<stdin>:"]);
        }
        assert!(choir("opt", &text).ok().contains(if attribute == "`blocking`" {
            "NonBlocking"
        } else {
            attribute.trim_matches('`')
        }));
    }
}

#[test]
fn a_value_that_asks_for_the_usual_is_taken() {
    for text in [fifo("padValue = 0 : i32"), core("aie.use_lock(%lock, Acquire, 1, Blocking)")] {
        choir("opt --aie-lower-multicast", text).ok();
    }
}

#[test]
fn an_unknown_property_in_the_generic_form_is_not_dropped() {
    let generic = choir("opt --mlir-print-op-generic", fifo("via_DMA = true")).ok();
    choir("opt", format!("// \"aie.tile\"() <{{in_a_comment}}>\n{generic}")).ok();
    choir("opt", generic.replace("via_DMA = true", "via_DMA = true, padding = 9")).fails(&["`padding`", "<stdin>:6:"]);
}

#[test]
fn neighbours_do_not_drop_padding() {
    let padded = fifo("padDimensions = #aie<bd_pad_layout_array[<const_pad_before = 1, const_pad_after = 1>]>");
    choir("opt --aie-objectFifo-stateful-transform", padded).fails(&["pads", "only a memory tile can"]);
}

#[test]
fn an_operation_that_choir_lacks_is_named() {
    for name in ["aiex.cert.job", "aiex.dma_bd_pool_pop", "aie.trace.config"] {
        for text in [design(name), design(&format!("\"{name}\"() : () -> ()"))] {
            choir("opt", text).fails(&[&format!("choir does not implement `{name}`"), "<stdin>:5:"]);
        }
    }
}
