//! The instruction stream: a header, then a record for each operation.

use crate::aie::design::Design;
use crate::aie::host::is_view;
use crate::aie::model::Architecture;
use crate::aie::spelling;
use crate::aie::write::{Write, full_address, named_tile};
use crate::ir::Op;
use choir_abi::aie::{HOST_APERTURE, TRANSLATED_ARGUMENTS};
use choir_compiler::Result;
use std::collections::HashMap;

/// Devices are numbered from 1 in the order of their module.
type DeviceIds = HashMap<String, usize>;

const VERSION: [u32; 2] = [0, 1];

const WRITE: u32 = 0;
const BLOCK_WRITE: u32 = 1;
const MASKED_WRITE: u32 = 3;
const PREEMPT: u32 = 6;
const LOAD_PDI: u32 = 8;
const CREATE_SCRATCHPAD: u32 = 10;
const UPDATE_FROM_SCRATCHPAD: u32 = 12;
const WAIT_FOR_TOKEN: u32 = 0x80;
const ADDRESS_PATCH: u32 = 0x81;

/// What an update from the scratchpad does unless it says otherwise.
const INCREMENT: u32 = 1;

fn pack(bytes: [u32; 4]) -> u32 {
    u32::from_le_bytes(bytes.map(|byte| byte as u8))
}

pub fn encode<'c>(design: &Design<'c>, sequence: Op<'c>) -> Result<Vec<u32>> {
    let model = design.model;
    let generation = if model.architecture == Architecture::Aie2p { 4 } else { 3 };
    let mut words = vec![
        pack([VERSION[0], VERSION[1], generation, model.rows]),
        pack([model.columns, model.memory_rows, 0, 0]),
        0,
        0,
    ];
    let does_nothing =
        |op: &Op<'_>| is_view(*op) || matches!(op.name(), "arith.constant" | "memref.get_global" | "aie.end");
    let devices = design.op.parent().map(|module| module.children_named("aie.device")).unwrap_or_default();
    let ids = devices.into_iter().map(|device| device.symbol().unwrap_or_default()).zip(1..).collect();
    for op in sequence.children().into_iter().filter(|op| !does_nothing(op)) {
        words.extend(record(design, &ids, op)?);
        words[2] += 1;
        sequence.require(u32::try_from(4 * words.len()).is_ok(), || "is longer than the limit of 4 GiB".into())?;
    }
    words[3] = 4 * words.len() as u32;
    Ok(words)
}

fn record<'c>(design: &Design<'c>, ids: &DeviceIds, op: Op<'c>) -> Result<Vec<u32>> {
    op.require_settled()?;
    let word = |name| op.int(name) as u32;
    Ok(match op.name() {
        _ if Write::is_op(op) => match Write::from_op(design, op)? {
            Write::Word { address, value } => vec![WRITE, 0, address, 0, value, 24],
            Write::Masked { address, mask, value } => vec![MASKED_WRITE, 0, address, 0, value, mask, 28],
            Write::Block { address, words } => {
                let tile = named_tile(design, op)?.map_or(0, |tile| pack([tile.column, tile.row, 0, 0]));
                [vec![BLOCK_WRITE, tile, address, 16 + 4 * words.len() as u32], words].concat()
            }
        },
        "aiex.npu.sync" => {
            let first = pack([word("direction"), word("row"), word("column"), 0]);
            vec![WAIT_FOR_TOKEN, 16, first, pack([0, word("row_num"), word("column_num"), word("channel")])]
        }
        "aiex.npu.address_patch" => {
            vec![ADDRESS_PATCH, 48, 0, 0, 0, 0, word("addr"), 0, word("arg_idx"), 0, word("arg_plus"), 0]
        }
        // The loader fills in the scratchpad's address.
        "aiex.npu.create_scratchpad" => vec![pack([CREATE_SCRATCHPAD, word("usage_type"), 0, 0]), word("size"), 0, 0],
        "aiex.npu.update_from_scratchpad" => {
            let function = op.number("func").map_or(INCREMENT, |function| function as u32);
            let head = pack([UPDATE_FROM_SCRATCHPAD, word("state_table_idx"), function, 0]);
            vec![head, word("func_arg"), full_address(design, op, 2)?]
        }
        "aiex.npu.preempt" => vec![pack([PREEMPT, word("level"), 0, 0])],
        "aiex.npu.load_pdi" => {
            vec![LOAD_PDI | image_id(ids, op)? << 16, word("size"), word("address"), (op.int("address") >> 32) as u32]
        }
        name => return Err(op.fault_with("has no instruction", how_to_lower(name))),
    })
}

/// Does for an `aiex.npu.address_patch` what the firmware does only for the first arguments of an xclbin's kernel.
pub fn add_aperture(patch: Op<'_>) -> Result<()> {
    if patch.int("arg_idx") < TRANSLATED_ARGUMENTS as i64 {
        return Ok(());
    }
    patch.require_settled()?;
    spelling::fold(patch);
    let offset = (patch.int("arg_plus") as u32).checked_add(HOST_APERTURE);
    let far = || patch.fault(format!("starts beyond 2 GiB, which only the first {TRANSLATED_ARGUMENTS} arguments can"));
    patch.set_i32("arg_plus", offset.ok_or_else(far)? as i32);
    Ok(())
}

/// An id that the load gives comes before its device's.
fn image_id(ids: &DeviceIds, load: Op<'_>) -> Result<u32> {
    let Some(name) = load.reference("device_ref").filter(|_| !load.flag("id")) else {
        return Ok(load.int("id") as u32);
    };
    let id = *ids.get(&name).ok_or_else(|| load.fault(format!("names @{name}, which is no device")))?;
    u16::try_from(id)
        .map(u32::from)
        .map_err(|_| load.fault(format!("names device {id}, and the limit is {}", u16::MAX)))
}

fn how_to_lower(name: &str) -> String {
    let pass = match name {
        "aiex.configure" => "aie-materialize-runtime-sequences",
        "aiex.dma_start_bd_chain" | "aiex.dma_start_bd_chain_for" => "aie-materialize-bd-chains",
        "aiex.dma_configure_task_for" => "aie-substitute-shim-dma-allocations",
        "aiex.control_packet" => "aie-ctrl-packet-to-dma",
        "aiex.set_lock" => "aie-lower-set-lock",
        "aiex.core_reset" => "aie-lower-core-reset",
        "aiex.dma_channel_reset" | "aiex.dma_channel_reset_for" => "aie-lower-dma-channel-reset",
        "aiex.sync_scratchpad_parameters_from_host" => "aie-lower-scratchpad-parameters",
        _ if name.starts_with("aie.trace.") => "aie-insert-trace-flows",
        _ if name.starts_with("aiex.npu.assert_") => "aie-unroll-runtime-sequence-loops",
        _ if name.starts_with("aiex.dma_") => "aie-dma-tasks-to-npu",
        _ if name.starts_with("aiex.npu.") => "aie-dma-to-npu",
        _ => {
            return "an instruction stream is a straight line of `aiex.npu` operations, and \
                    `aie-unroll-runtime-sequence-loops` removes only the `scf` and `arith` that depend on constants"
                .into();
        }
    };
    format!("run `{pass}` first")
}
