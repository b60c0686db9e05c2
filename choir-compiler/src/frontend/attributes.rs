//! Refuses the attributes of our dialects that no pass implements. MLIR takes any attribute on any operation.
//!
//! A file that is only read and printed keeps them. The check comes before anything of ours acts on it.

use super::op::Op;
use crate::Result;
use melior::StringRef;
use melior::ir::operation::OperationLike;

pub(super) const DIALECTS: [&str; 4] = ["aie", "aiex", "air", "pto"];

/// What may be there without being declared in ODS, on an operation, or on all whose names start so.
const UNDECLARED: &[(&str, &[&str])] = &[
    ("aie.tile", &["controller_id"]),
    // These two mean nothing to mlir-aie either, whose tests have them.
    ("aiex.npu.writebd", &["ddr_id"]),
    ("aiex.npu.blockwrite", &["value"]),
    // Labels, and what our passes note for one another.
    ("air.", &["id", "sym_name", "air.team"]),
    ("air.channel.", &["air.flag_word"]),
    ("air.channel", &["channel_type"]),
    ("air.dma_memcpy_nd", &["src_rank", "dst_rank"]),
];

/// Our dialects' attributes for the operations of others.
const PREFIXED: [&str; 6] = ["aie.x", "aie.y", "air.symmetric", "pto.entry", "pto.kernel_kind", "pto.target_arch"];

/// Attributes of which one value asks for what choir does anyway, and no other is implemented.
const ONE_VALUE: [(&str, &str, i64, &str); 4] = [
    ("aie.objectfifo", "padValue", 0, "choir pads only with zeros"),
    ("aie.dma_bd", "pad_value", 0, "choir pads only with zeros"),
    ("aie.use_lock", "blocking", 1, "an acquire always waits, so leave `NonBlocking` out"),
    ("air.channel", "air.refeed_count", 1, "put the data once for each get"),
];

pub(super) fn check(root: Op<'_>) -> Result<()> {
    root.walk().into_iter().try_for_each(check_one)
}

fn check_one(op: Op<'_>) -> Result<()> {
    for (name, _) in op.0.attributes() {
        let name = name.as_string_ref();
        let name = name.as_str().unwrap_or_default();
        if let Some(help) = objection(op, name) {
            return Err(op.error(not_implemented(op.name(), name), help));
        }
    }
    Ok(())
}

pub(super) fn not_implemented(operation: &str, attribute: &str) -> String {
    format!("`{operation}` has the attribute `{attribute}`, which choir does not implement")
}

/// What to do about the attribute `name`, if `op` must not have it.
fn objection(op: Op<'_>, name: &str) -> Option<&'static str> {
    const UNKNOWN: &str = "check its spelling, or remove it if the program is right without it";
    if !DIALECTS.contains(&op.dialect()) {
        let is_ours = name.split_once('.').is_some_and(|(dialect, _)| DIALECTS.contains(&dialect));
        return (is_ours && !PREFIXED.contains(&name)).then_some(UNKNOWN);
    }
    if let Some(&(.., value, help)) = ONE_VALUE.iter().find(|row| op.name().starts_with(row.0) && row.1 == name) {
        return (op.integer(name) != Some(value)).then_some(help);
    }
    if name == "acq_en" && op.integer(name) == Some(0) && op.ancestors().any(|outer| outer.name() == "aie.core") {
        return Some("only a DMA can leave a lock unacquired; in a core, remove the `aie.use_lock`");
    }
    let fits =
        |pattern: &str| if pattern.ends_with('.') { op.name().starts_with(pattern) } else { op.name() == pattern };
    let is_listed = UNDECLARED.iter().any(|(pattern, names)| fits(pattern) && names.contains(&name));
    (!is_listed && is_undeclared(op, name)).then_some(UNKNOWN)
}

fn is_undeclared(op: Op<'_>, name: &str) -> bool {
    // SAFETY: the operation is alive, and the string is valid for the call.
    let found =
        unsafe { mlir_sys::mlirOperationGetDiscardableAttributeByName(op.0.to_raw(), StringRef::new(name).to_raw()) };
    !found.ptr.is_null()
}
