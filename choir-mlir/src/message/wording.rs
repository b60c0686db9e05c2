//! What MLIR tells only in the words of its messages. Nothing else reads those.

use super::Message;

/// Whether a note only prints the operation, of which the source line says more.
pub(super) fn is_dump(note: &str) -> bool {
    note.starts_with("see current op")
}

/// Rewords what MLIR says of an unknown dialect, which is meant for people who link it into a tool.
pub(crate) fn explain_parse_error(message: &mut Message, source: &str) {
    explain_missing_operation(message);
    let after = |text: &str, start: &str| Some(text.split_once(start)?.1.split(['\'', '"', '.']).next()?.to_owned());
    // The message for an operation in the generic form leaves out its name.
    let line = message.place.as_ref().and_then(|place| source.lines().nth((place.line as usize).checked_sub(1)?));
    let unknown = match &message.text {
        text if text.contains("unregistered dialect") => after(text, "\"").or_else(|| after(line?, "\"")),
        text if text.ends_with("-allow-unregistered-dialect with the MLIR tool used.") => after(text, "dialect '"),
        text => after(text, "Dialect `"),
    };
    let Some(dialect) = unknown else { return };
    message.text = format!("unknown dialect `{dialect}`");
    message.help = match dialect.as_str() {
        "air" => "turn on the `air` feature of choir-build".into(),
        "aievec" => "write the core's code in the `vector` dialect".into(),
        "torch" | "torch_c" => "export the model with `output_type=\"linalg-on-tensors\"`".into(),
        "stablehlo" | "chlo" | "mhlo" | "vhlo" | "sdy" => {
            "lower it to linalg first, with `iree-opt --iree-stablehlo-input-transformation-pipeline`".into()
        }
        "tm_tensor" => {
            "expand it to loops first, with `torch-mlir-opt --tm-tensor-bufferize --tm-tensor-to-loops`".into()
        }
        "iree_linalg_ext" => {
            "IREE has its own scans, sorts and scatters; write this one with `lax.scan` or a mask, or outside the model"
                .into()
        }
        "flow" | "hal" | "stream" | "util" => {
            "this is IREE's own; give choir the model as it was before that stage".into()
        }
        _ => "check the spelling, or lower it to MLIR 22's own dialects with the tool that defines it".into(),
    };
    message.notes.clear();
}

/// The beginnings of the names of mlir-aie's and PTO's operations that we lack, and what to do without them.
const MISSING: &[(&str, &str)] = &[
    ("aiex.cert.", "choir writes instruction streams for npu1 and npu2, and no programs for a shim's own processor"),
    ("aiex.dma_bd_pool_", "give choir the design from before `aie-lower-dynamic-bd-pool`"),
    ("aie.trace.config", "give choir the `aie.trace` from before `aie-trace-to-config`"),
    ("aie.trace.reg", "give choir the `aie.trace` from before `aie-trace-to-config`"),
    (
        "pto.subview",
        "use `pto.textract` for a part of a `mat`, or a second `pto.alloc_tile` with an `addr` inside the first",
    ),
    ("pto.declare_global", "a pipe carries only tiles; reach global memory with `pto.partition_view`"),
    ("pto.talloc", "a pipe carries only tiles; push one from `pto.alloc_tile`"),
    ("pto.", "check the spelling; docs/ascend.md lists the operations that it has"),
];

fn explain_missing_operation(message: &mut Message) {
    let is_unknown = message.text.contains("is unknown") || message.text.starts_with("unregistered operation");
    let Some(name) = message.text.split('\'').nth(1).filter(|_| is_unknown) else { return };
    let Some((_, help)) = MISSING.iter().find(|(start, _)| name.starts_with(start)) else { return };
    message.text = format!("choir does not implement `{name}`");
    message.help = (*help).into();
}

/// The operation that a pass runs on, if a pipeline was refused for putting it on another.
pub(crate) fn needed_anchor(refusal: &str) -> Option<&str> {
    Some(refusal.split_once("restricted to '")?.1.split_once('\'')?.0)
}

/// What is wrong with the options of a pass that was refused, unless there is no such pass.
pub(crate) fn option_fault(refusal: &str) -> Option<&str> {
    let first = refusal.lines().next().unwrap_or_default().trim_start_matches("<Pass-Options-Parser>: ");
    (!refusal.contains("does not refer to a registered pass")).then_some(first)
}
