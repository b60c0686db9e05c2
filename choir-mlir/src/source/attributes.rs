//! Refuses the attributes of our dialects that no pass implements. MLIR takes any attribute on any operation.
//!
//! A file that is only read and printed keeps them. The check comes before anything of ours acts on it.

use crate::ir::Op;
use choir_compiler::Result;

pub(crate) const DIALECTS: [&str; 4] = ["aie", "aiex", "air", "pto"];

/// What may be there without being declared in ODS, on an operation, or on all whose names start so.
const UNDECLARED: &[(&str, &[&str])] = &[
    ("aie.tile", &["controller_id"]),
    ("aie.logical_tile", &["controller_id"]),
    ("air.channel", &["channel_type"]),
    ("air.dma_memcpy_nd", &["src_rank", "dst_rank"]),
    // These two mean nothing to mlir-aie either, whose tests have them.
    ("aiex.npu.writebd", &["ddr_id"]),
    ("aiex.npu.blockwrite", &["value"]),
    // Labels, and what our passes note for one another.
    ("air.", &["id", "sym_name", "air.team"]),
    ("pto.", &["pto.c2v_name", "pto.v2c_name"]),
    ("air.channel.", &["air.flag_word"]),
];

/// Our dialects' attributes for the operations of others.
const PREFIXED: [&str; 6] = ["aie.x", "aie.y", "air.symmetric", "pto.entry", "pto.kernel_kind", "pto.target_arch"];

/// Attributes of which one value asks for what choir does anyway, and no other is implemented.
const ONE_VALUE: &[(&str, &str, i64, &str)] = &[
    ("aie.dma_bd", "pad_value", 0, "a pad value is the channel's: put it on the `aie.dma_start` or the `aie.dma`"),
    ("aie.use_lock", "blocking", 1, "an acquire always waits, so leave `NonBlocking` out"),
    ("air.channel", "air.refeed_count", 1, "put the data once for each get"),
    ("pto.a", "acc_push_epilogue", 0, "a push carries its tile unchanged, so do that work after the pop"),
];

pub(crate) fn check(root: Op<'_>) -> Result<()> {
    for op in root.walk() {
        for (name, _) in op.attributes() {
            check_one(op, name)?;
        }
    }
    Ok(())
}

pub(crate) fn unknown(operation: &str, attribute: &str) -> String {
    format!("`{operation}` has no attribute `{attribute}` that choir implements")
}

fn check_one(op: Op<'_>, name: &str) -> Result<()> {
    let refuse_value =
        |help| Err(op.error(format!("choir does not implement this value of `{name}` for `{}`", op.name()), help));
    match ONE_VALUE.iter().find(|row| op.name().starts_with(row.0) && row.1 == name) {
        Some(&(.., value, _)) if op.integer(name) == Some(value) => Ok(()),
        Some(&(.., help)) => refuse_value(help),
        None if name == "acq_en" && op.is("aie.use_lock") && op.integer(name) == Some(0) && is_in_core(op) => {
            refuse_value("only a DMA can leave a lock unacquired; in a core, remove the `aie.use_lock`")
        }
        None if is_known(op, name) => Ok(()),
        None => {
            Err(op
                .error(unknown(op.name(), name), "check its spelling, or remove it if the program is right without it"))
        }
    }
}

fn is_in_core(op: Op<'_>) -> bool {
    op.ancestors().any(|outer| outer.is("aie.core"))
}

fn is_known(op: Op<'_>, name: &str) -> bool {
    if !DIALECTS.contains(&op.dialect()) {
        let is_ours = name.split_once('.').is_some_and(|(dialect, _)| DIALECTS.contains(&dialect));
        return !is_ours || PREFIXED.contains(&name);
    }
    let fits =
        |pattern: &str| if pattern.ends_with('.') { op.name().starts_with(pattern) } else { op.name() == pattern };
    !op.has_undeclared(name) || UNDECLARED.iter().any(|(pattern, names)| fits(pattern) && names.contains(&name))
}
