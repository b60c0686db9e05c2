//! A runtime sequence as the words that the NPU reads.

pub mod control_packets;
pub mod instructions;

use super::design::Design;
use super::spelling;
use crate::Translation;
use crate::ir::Op;
use crate::opt::pass::PassOptions;
use choir_compiler::{Error, Result};

const OPTIONS: &[&str] = &["aie-output-binary", "aie-device-name", "aie-sequence-name"];
const APERTURE: &str = "aie-npu-fold-ddr-addr-offset";

pub(crate) const TRANSLATIONS: &[Translation] = &[
    Translation {
        name: "aie-npu-to-binary",
        summary: "A lowered runtime sequence, as an NPU's instruction stream",
        options: &[OPTIONS[0], OPTIONS[1], OPTIONS[2], APERTURE],
        run: |root, options| {
            // mlir-aie has done so only since it has had the newer spelling.
            if options.get(APERTURE)?.unwrap_or_else(|| spelling::is_newer(root)) {
                root.find("aiex.npu.address_patch").into_iter().try_for_each(instructions::add_aperture)?;
            }
            translate(root, options, instructions::encode)
        },
    },
    Translation {
        name: "aie-ctrlpkt-to-bin",
        summary: "A runtime sequence's control packets, as the words to send",
        options: OPTIONS,
        run: |root, options| translate(root, options, control_packets::encode),
    },
];

fn translate<'c>(
    root: Op<'c>,
    options: &PassOptions,
    encode: fn(&Design<'c>, Op<'c>) -> Result<Vec<u32>>,
) -> Result<Vec<u8>> {
    let devices: Vec<_> = Design::all(root)?.iter().map(|design| design.op).collect();
    let design = Design::new(choose(&devices, "device", "main", options)?);
    let sequence = choose(&design.sequences(), "sequence", "sequence", options)?;
    design.require_registers(sequence)?;
    let words = encode(&design, sequence)?;
    Ok(if options.get("aie-output-binary")?.unwrap_or(true) {
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    } else {
        words.iter().flat_map(|word| format!("{word:08X}\n").into_bytes()).collect()
    })
}

/// The one that the option names, or else the one that was given no name, or else the only one.
fn choose<'c>(ops: &[Op<'c>], kind: &str, unnamed: &str, options: &PassOptions) -> Result<Op<'c>> {
    let wanted: Option<String> = options.get(&format!("aie-{kind}-name"))?.filter(|name: &String| !name.is_empty());
    let named = ops.iter().find(|op| op.symbol().as_deref() == Some(wanted.as_deref().unwrap_or(unnamed)));
    let only = ops.first().filter(|_| ops.len() == 1 && wanted.is_none());
    named.or(only).copied().ok_or_else(|| {
        let names: Vec<_> = ops.iter().filter_map(|op| op.symbol()).collect();
        let help = format!("pick one of {} with `--aie-{kind}-name`", names.join(", "));
        match wanted {
            _ if ops.is_empty() => Error::kernel(format!("there is no {kind} to translate"), "", Vec::new()),
            Some(name) => Error::kernel(format!("there is no {kind} named `{name}`"), help, Vec::new()),
            None => Error::kernel(format!("there is more than one {kind}"), help, Vec::new()),
        }
    })
}
