//! `choir inspect`.

mod checks;
mod disassembler;
mod emit;
#[cfg(feature = "mlir")]
mod source;

use crate::failure::{Result, bail, failure, print};
use choir_abi::ascend::{MODEL, Program};
use choir_abi::{Code, CodeTarget, Kernel, MAGIC, Param, SlotKind, Slots, Target, aie};
use choir_rt::__private::{Image, info};
use choir_rt::{Backend, Device};
use memchr::memmem;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Inspect {
    /// A built program or library, a bundle, or an MLIR file
    path: PathBuf,
    /// Print the built code for this target: PTX, or assembly. For instance sm_90, gfx942 or x86-64-v3
    #[arg(long, value_name = "TARGET", conflicts_with = "device")]
    emit: Option<String>,
    /// Only the built kernels of this name, with as much of its path and generic arguments as you like
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Also load each built kernel on this GPU, and show what its driver reports
    #[arg(long)]
    device: Option<String>,
    /// Draw the tiles and routes of an MLIR file's `aie.device`s in this file, or `-` for standard output
    #[cfg(feature = "aie")]
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        #[cfg(feature = "aie")]
        if let Some(output) = &self.svg {
            return source::draw(&self.path, output);
        }
        let name = self.path.display();
        // Only a regular file is sure to end, so anything else is read as MLIR, which has a limit.
        if self.path == Path::new("-") || !self.path.is_file() {
            return self.show_mlir();
        }
        let bytes = std::fs::read(&self.path).map_err(|why| failure!("cannot read {name}: {why}"))?;
        if bytes.starts_with(&MAGIC) {
            Kernel::from_bundle(&bytes).map_err(|why| failure!("{name}: {why}"))?;
        }
        // A program also holds the magic number where it checks for it, and the checksum tells the two apart.
        let starts = memmem::find_iter(&bytes, &MAGIC);
        let mut kernels: Vec<_> = starts.filter_map(|start| Kernel::from_bundle(&bytes[start..]).ok()).collect();
        kernels.sort_by(|a, b| a.name.cmp(&b.name));
        kernels.dedup();
        if kernels.is_empty() {
            if bytes.starts_with(b"\x7fELF") || bytes.starts_with(b"!<arch>") {
                bail!("{name} holds no kernel in a format that this choir reads");
            }
            if memmem::find(&bytes, b"\n.address_size ").is_some() {
                let mend = "inspect its MLIR file, or the output of `choir compile --bundle`";
                bail!("{name} is plain PTX, which has no signatures; {mend}");
            }
            return self.show_mlir();
        }
        if let Some(wanted) = &self.kernel {
            kernels = named(kernels, wanted)?;
        }
        if let Some(target) = &self.emit {
            return print(&emit::code_of(&kernels, target, &bytes)?);
        }
        let device = self.device.as_deref().map(Device::open).transpose()?;
        let gpu = device.as_ref().filter(|device| device.backend() != Backend::Cpu);
        print(&kernels.iter().map(|kernel| describe_kernel(kernel, gpu)).collect::<Vec<_>>().join("\n"))
    }

    fn show_mlir(&self) -> Result<()> {
        if self.emit.is_some() || self.kernel.is_some() {
            let name = self.path.display();
            if self.path != *"-" {
                self.path.metadata().map_err(|why| failure!("cannot read {name}: {why}"))?;
            }
            let mend = "for an MLIR file, run `choir compile FILE --target TARGET [--kernel NAME]`";
            bail!("{name} has no built kernel, which --emit and --kernel need; {mend}");
        }
        #[cfg(feature = "mlir")]
        return source::show(&self.path);
        #[cfg(not(feature = "mlir"))]
        Err(match (self.path.display(), self.path.metadata()) {
            (name, Err(why)) if self.path != *"-" => failure!("cannot read {name}: {why}"),
            (name, _) => crate::no_mlir::needs_mlir(&format!("{name} has no built kernel, and to read it as source")),
        })
    }
}

/// The kernel whose whole name is `wanted`, or else all whose paths end so.
fn named<'a>(mut kernels: Vec<Kernel<'a>>, wanted: &str) -> Result<Vec<Kernel<'a>>> {
    let spaceless = |name: &str| name.replace(' ', "");
    let ending = format!("::{}", spaceless(wanted));
    let ends_so = |kernel: &Kernel<'_>| {
        let name = format!("::{}", spaceless(&kernel.name));
        name.ends_with(&ending) || name.split("::<").next().is_some_and(|path| path.ends_with(&ending))
    };
    if !kernels.iter().any(ends_so) {
        let names: String = kernels.iter().map(|kernel| format!("\n  {}", kernel.name)).collect();
        bail!("no kernel is named `{wanted}`; there are:{names}");
    }
    let has_exact = kernels.iter().any(|kernel| kernel.name == wanted);
    kernels.retain(|kernel| if has_exact { kernel.name == wanted } else { ends_so(kernel) });
    Ok(kernels)
}

fn signature(name: &str, params: &[Param]) -> String {
    let show = |param: &Param| {
        let access = if matches!(param.kind, choir_abi::ParamKind::MemRef { writes: true, .. }) { "mut " } else { "" };
        format!("{}: {access}{}", param.name, param.type_name)
    };
    format!("{name}({})\n", params.iter().map(show).collect::<Vec<_>>().join(", "))
}

/// The machine-level arguments, as another loader must pass them.
fn layout(params: &[Param]) -> String {
    let show = |slot: &choir_abi::Slot| match (slot.param.map(|param| &params[param].name), slot.kind) {
        (None, _) => "fault record".to_owned(),
        (Some(name), SlotKind::Bytes) => format!("{name} ({} bytes)", slot.size),
        (Some(name), SlotKind::Address) => format!("{name} address"),
        (Some(name), SlotKind::Length) => format!("{name} u64"),
    };
    format!("  arguments: {}\n", Slots::of(params).slots.iter().map(show).collect::<Vec<_>>().join(", "))
}

fn describe_kernel(kernel: &Kernel<'_>, gpu: Option<&Device>) -> String {
    if let Some(code) = kernel.code_for(CodeTarget::Aie)
        && let Some(program) = aie::StoredSequence::from_bytes(code.bytes)
    {
        return signature(&kernel.name, &kernel.params) + &describe_design(&program);
    }
    let mut text = signature(&kernel.name, &kernel.params) + &layout(&kernel.params);
    if let Some(program) = kernel.code_for(CodeTarget::Ascend).and_then(|code| Program::from_bytes(code.bytes)) {
        return text + &format!("  {:<11}a program for {MODEL}\n", program.generation.target());
    }
    text.extend(kernel.block.map(|[x, y, z]| format!("  block: {x}, {y}, {z}\n")));
    text.extend(kernel.tables.iter().map(|table| format!("  constant table: {} bytes\n", table.size)));
    for code in &kernel.code {
        let first = kernel.code.iter().find(|other| !code.bytes.is_empty() && other.bytes == code.bytes);
        let shared = first.filter(|first| first.target != code.target).map(|it| format!("the code of {}", it.target));
        text += &format!("  {:<11}{}\n", code.target, shared.unwrap_or_else(|| resources(code).join(", ")));
    }
    text += &checks::describe(kernel);
    let Some(gpu) = gpu else { return text };
    let report = info(Image::leak(kernel.to_bundle(), Vec::new()), gpu).map_or_else(
        |error| error.to_string(),
        |info| {
            let (registers, local) = (info.registers.unwrap_or(0), info.local_bytes.unwrap_or(0));
            let most = info.max_threads_per_block;
            format!("runs {}, {registers} registers, {local} local bytes, at most {most} threads", info.target)
        },
    );
    text + &format!("  {:<11}{report}\n", gpu.name())
}

fn describe_design(program: &aie::StoredSequence) -> String {
    let row = |device: &str, container: &str, form: &Result<aie::ArrayImage, String>| {
        let text = match form {
            Ok(aie::ArrayImage { container: image, instructions, .. }) => {
                format!("{container} of {} bytes, {} bytes of instructions", image.len(), instructions.len())
            }
            Err(why) => format!("not built: {}", why.lines().next().unwrap_or_default()),
        };
        format!("  {device:<11}{text}\n")
    };
    let hardware = row(&format!("npu{}", program.generation), "an xclbin", &program.hardware);
    format!("  columns: {}\n{hardware}{}", program.columns, row(aie::SIMULATOR, "a PDI", &program.simulated))
}

fn resources(code: &Code<'_>) -> Vec<String> {
    let size = format!("{} bytes", code.bytes.len());
    let CodeTarget::Llvm(target) = code.target else { return vec![size] };
    let mut parts = match target {
        Target::Cpu(_) if code.bytes.is_empty() => {
            vec!["linked in".into(), format!("{} bytes of scratch", code.scratch)]
        }
        Target::Cpu(_) => vec![size, format!("{} bytes of scratch", code.scratch)],
        Target::Nvptx(_) => vec![size, format!("PTX {}.{}", code.version / 10, code.version % 10)],
        Target::Amdgpu(_) => vec![size, format!("code object {}", code.version)],
    };
    for (key, unit) in [(".vgpr_count", "VGPRs"), (".sgpr_count", "SGPRs")] {
        parts.extend(largest_number(code.bytes, key).map(|count| format!("{count} {unit}")));
    }
    parts.push(format!("{} shared bytes", code.static_shared));
    parts
}

/// The largest value of `key` in a code object's metadata, which is MessagePack.
fn largest_number(bytes: &[u8], key: &str) -> Option<u16> {
    let number = |start: usize| match bytes[start + key.len()..] {
        [small @ ..0x80, ..] | [0xcc, small, ..] => Some(small.into()),
        [0xcd, high, low, ..] => Some(u16::from_be_bytes([high, low])),
        _ => None,
    };
    memmem::find_iter(bytes, key).filter_map(number).max()
}
