//! Prints kernels as C++ for the vendor's compiler, each with a wrapper that launches it.

mod body;
mod names;
mod units;
mod values;

use super::AscendKernel;
use crate::gpu::kernel::entry_name;
use crate::ir::join;
use body::Writer;
use choir_abi::ascend::{Core, Generation, Parameter, Program};
use std::collections::HashSet;

const PRELUDE: &str = r#"#include <cstdint>
#include <pto/pto-inst.hpp>

using namespace pto;

// Define this to launch in another way.
#ifndef CHOIR_LAUNCH
#define CHOIR_LAUNCH(kernel, blocks, stream) kernel<<<blocks, nullptr, stream>>>
#endif
"#;

const SIGNAL_ADDRESS: &str = r#"
// Pipes signal through FFTS. Define CHOIR_NO_FFTS to launch without setting its address.
#ifdef CHOIR_NO_FFTS
static uint64_t ffts_address() { return 0; }
#else
extern "C" int32_t rtGetC2cCtrlAddr(uint64_t *address, uint32_t *length);
static uint64_t ffts_address() {
  uint64_t address = 0;
  uint32_t length = 0;
  rtGetC2cCtrlAddr(&address, &length);
  return address;
}
#endif
"#;

/// `kernels` is not empty.
pub(super) fn write(kernels: &[AscendKernel]) -> String {
    let generation = kernels[0].program.generation;
    let (arch, base) = match generation {
        Generation::A3 => ("dav-c220", "MEMORY_BASE"),
        Generation::A5 => ("dav-c310", "REGISTER_BASE"),
    };
    let is_used = |core| kernels.iter().any(|kernel| has_work(&kernel.program, core));
    let suffix = match [Core::Cube, Core::Vector].map(is_used) {
        [true, false] => "-cube",
        [false, true] => "-vec",
        _ => "",
    };
    let mut text = format!(
        "// Written by choir for Ascend {}, to be compiled with\n\
         // `bisheng -xcce --cce-aicore-arch={arch}{suffix} -std=c++17 -D{base}`.\n\
         // choir's output has never been tested with that compiler or on hardware.\n\n\
         #ifndef {base}\n#define {base}\n#endif\n\n{PRELUDE}",
        generation.name()
    );
    if kernels.iter().any(needs_signal_address) {
        text += SIGNAL_ADDRESS;
    }
    let mut taken = HashSet::new();
    text.extend(kernels.iter().map(|kernel| write_kernel(kernel, &entry_name(&kernel.interface.name, &mut taken))));
    text
}

/// A core with no tile and no pipe only computes numbers, which nothing sees.
fn has_work(program: &Program, core: Core) -> bool {
    let function = program.function(core);
    !function.tiles.is_empty() || !function.pipes.is_empty()
}

fn needs_signal_address(kernel: &AscendKernel) -> bool {
    let Program { generation, cube, vector, .. } = &kernel.program;
    *generation == Generation::A3 && !kernel.sets_signals && !(cube.pipes.is_empty() && vector.pipes.is_empty())
}

fn write_kernel(kernel: &AscendKernel, name: &str) -> String {
    let program = &kernel.program;
    // The host has no types for device memory or for 16-bit floats.
    let types = program.params.iter().map(|param| match *param {
        Parameter::Pointer { element, .. } => (format!("__gm__ {} *", names::element(element)), "void *".into()),
        Parameter::Value(scalar) => (format!("{} ", names::argument(scalar)), format!("{} ", names::argument(scalar))),
    });
    let types: Vec<(String, String)> = types.collect();
    let mut params: Vec<_> =
        types.iter().enumerate().map(|(index, (device, _))| format!("{device}arg{index}")).collect();
    let host: String = types.iter().enumerate().map(|(index, (_, host))| format!(", {host}arg{index}")).collect();
    let mut arguments: Vec<_> =
        types.iter().enumerate().map(|(index, (device, _))| format!("({})arg{index}", device.trim_end())).collect();
    let mut sections = String::new();
    if needs_signal_address(kernel) {
        params.push("uint64_t ffts".into());
        arguments.push("ffts_address()".into());
        sections += "  if (ffts != 0)\n    set_ffts_base_addr(ffts);\n";
    }
    for (guard, core) in [("__DAV_CUBE__", Core::Cube), ("__DAV_VEC__", Core::Vector)] {
        if has_work(program, core) {
            sections += &format!("#if defined({guard})\n{}#endif\n", Writer::write(program, core, &kernel.sites));
        }
    }
    let (params, arguments) = (join(params), join(arguments));
    format!(
        "\nextern \"C\" __global__ AICORE void kernel_{name}({params}) {{\n{sections}}}\n\
         \nextern \"C\" void launch_{name}(uint32_t blocks, void *stream{host}) {{\n  \
         CHOIR_LAUNCH(kernel_{name}, blocks, stream)({arguments});\n}}\n"
    )
}
