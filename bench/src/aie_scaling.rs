//! Whether a runtime sequence lowers in linear time: the cost of a step in a long one, beside that in a short one.

use crate::harness::{NotMeasured, Outcome, Report, race};
use std::path::Path;
use std::process::Command;

const LOWER: &str = "--aie-substitute-shim-dma-allocations --aie-assign-runtime-sequence-bd-ids \
    --aie-dma-tasks-to-npu --aie-dma-to-npu --aie-lower-set-lock --aie-coalesce-write32s";

/// The operations of one step, given its number.
type Step = fn(usize) -> String;

pub fn run(report: &mut Report) -> Outcome {
    let choir = std::env::current_exe()?.with_file_name("choir");
    if !choir.exists() {
        return Err(NotMeasured("it needs the choir command; run `cargo build -p choir-cli`".into()).into());
    }
    let folder = tempfile::tempdir()?;
    for (name, step, short) in [("writes", write as Step, 10_000), ("tasks", task, 500)] {
        let long = 10 * short;
        let case = format!("{long} {name}, vs {short}");
        if !report.wants(&case) {
            continue;
        }
        for count in [long, short] {
            std::fs::write(folder.path().join(format!("{count}.mlir")), design(step, count))?;
        }
        let (slow, quick) = race(|| lower(&choir, folder.path(), long), || lower(&choir, folder.path(), short))?;
        report.row(&case, slow * 1e3 / long as f64, quick * 1e3 / short as f64, "us a step");
    }
    Ok(())
}

/// Runs of seven words in a memory tile, each ended by a write to a lock.
fn write(index: usize) -> String {
    let address = if index % 8 == 7 { 0x1C_0000 } else { 0x10_0000 + 4 * index };
    format!("aiex.npu.write32 {{address = {address} : ui32, value = {index} : ui32}}\n")
}

fn task(index: usize) -> String {
    let transfer = format!("aie.dma_bd(%host : memref<?xi32>, 0, {})", index + 1);
    format!(
        "%t{index} = aiex.dma_configure_task_for @in {{ {transfer} aie.end }} {{issue_token = true}}
         aiex.dma_start_task(%t{index})  aiex.dma_await_task(%t{index})\n"
    )
}

fn design(step: Step, count: usize) -> String {
    let body: String = (0..count).map(step).collect();
    format!(
        "aie.device(npu2) {{
           %shim = aie.tile(0, 0)
           aie.shim_dma_allocation @in(%shim, MM2S, 0)
           aie.runtime_sequence(%host: memref<?xi32>) {{\n{body}}}
         }}"
    )
}

/// From the text to the instruction stream.
fn lower(choir: &Path, folder: &Path, count: usize) -> Outcome {
    let translate = "translate --aie-npu-to-binary lowered.mlir -o insts.bin";
    for line in [&format!("opt {count}.mlir {LOWER} -o lowered.mlir"), translate] {
        let output = Command::new(choir).args(line.split_whitespace()).current_dir(folder).output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
    }
    Ok(())
}
