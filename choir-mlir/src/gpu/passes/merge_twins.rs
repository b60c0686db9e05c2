//! Keeps one of each set of a function's outlined kernels that have the same code, as a model's layers do.

use crate::ir::{Op, Symbols};
use choir_compiler::Result;
use melior::ir::operation::OperationPrintingFlags;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

/// Nothing else may launch the function's kernels. `symbols` is not right afterwards about those that are gone.
pub(crate) fn run<'c>(symbols: &Symbols<'c>, function: Op<'c>) -> Result<()> {
    let mut first_launches: HashMap<String, Op<'c>> = HashMap::new();
    for launch in function.find("gpu.launch_func") {
        let Some(kernel) = symbols.target(launch, "kernel") else { continue };
        // A failed assertion names its line.
        let needs_lines = !kernel.find("cf.assert").is_empty();
        let flags = OperationPrintingFlags::new().use_local_scope().enable_debug_info(needs_lines, false);
        match first_launches.entry(kernel.print(flags)?) {
            Entry::Vacant(entry) => drop(entry.insert(launch)),
            Entry::Occupied(first) => {
                first.get().attribute("kernel").into_iter().for_each(|twin| launch.set("kernel", twin));
                kernel.parent().into_iter().for_each(Op::erase);
            }
        }
    }
    Ok(())
}
