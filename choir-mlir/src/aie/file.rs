//! A file of designs, compiled: a kernel for each runtime sequence.

use super::configuration::{Configuration, elf};
use super::cores::host::Builds;
use super::cores::{Programs, peano};
use super::design::Design;
use super::image::{self, cdo, pdi, xclbin};
use super::model::Architecture;
use super::read::At;
use super::registers::PROGRAM_MEMORY;
use super::scalars::Signature;
use super::sequence::Encoded;
use super::translate::control_packets;
use super::write::Write;
use super::{arguments, picture, sequence};
use crate::export::{Export, Exports};
use crate::gpu::kernel::entry_name;
use crate::ir::{New, Op};
use crate::prepare::with_module;
use crate::{Options, PEANO, Pipeline, Source};
use choir_abi::aie::{ArrayImage, HOST_PROGRAM, StoredSequence};
use choir_abi::mlir::{Interface, Launch, Operand, Shape, Step, Type};
use choir_abi::{Code, CodeTarget, Site, Target};
use choir_compiler::{Emitted, Error, Result};
use std::collections::{HashMap, HashSet};

const PHYSICAL: &str =
    "aie-transform-bfp-types,aie-unroll-runtime-sequence-loops,aie-make-physical,aie-values-to-attributes";
/// A sequence's scalar arguments get their values after this, and before the rest.
const CALLS: &str = "aie-materialize-runtime-sequences";
const TASKS: &str = "aie-unroll-runtime-sequence-loops,aie-materialize-bd-chains,aie-substitute-shim-dma-allocations,\
                     aie-decompose-large-dma-bd,aie-values-to-attributes,\
                     aie-assign-runtime-sequence-bd-ids{reuse-freed-last},aie-dma-tasks-to-npu,\
                     aie-legalize-ctrl-packet";
const INSTRUCTIONS: &str =
    "aie-ctrl-packet-to-dma,aie-lower-dma-channel-reset,aie-lower-core-reset,aie-dma-to-npu,aie-lower-set-lock";

pub struct DesignFile {
    pub exports: Exports,
    pub sequences: Vec<CompiledSequence>,
    /// For the simulator.
    cores: Option<Emitted>,
}

pub struct CompiledSequence {
    /// Each error says why there is no such form.
    pub simulated: Result<ArrayImage>,
    pub hardware: Result<ArrayImage>,
    /// All but those two.
    pub rest: StoredSequence,
    /// The sequence's own place, and then those of its operations.
    sites: Vec<Site>,
}

/// A device's configuration for the simulator and for an NPU, or why it has none.
struct Forms {
    simulated: Result<Configuration>,
    hardware: Result<Configuration>,
}

impl DesignFile {
    pub(crate) fn is_in(root: Op<'_>) -> bool {
        !root.find("aie.device").is_empty()
    }

    /// Whether [`crate::load`] would take the file for a design. It builds nothing.
    pub fn is_one(source: &Source, options: &Options) -> Result<bool> {
        Ok(source.mentions("aie") && with_module(source, options, |root| Ok(Self::is_in(root)))?)
    }

    /// The tiles and routes of each device, as an SVG.
    pub fn picture(source: &Source, options: &Options) -> Result<String> {
        with_module(source, options, |root| picture::draw(&physical_designs(source, root, options)?))
    }

    pub(crate) fn new(source: &Source, root: Op<'_>, options: &Options) -> Result<Self> {
        let arch = options.host_arch.as_deref().unwrap_or(std::env::consts::ARCH);
        let mut builds = Builds::new(Target::named("cpu", arch).map_err(Error::Toolchain)?[0], options.host_system);
        let forms = configure(&physical_designs(source, root, options)?, &mut builds, options)?;

        let sequences = sequences(root)?;
        let names: Vec<_> = sequences.iter().map(|&(device, sequence)| names(&sequences, device, sequence)).collect();
        let named = |name: &str| names.iter().position(|all| all.iter().any(|its| its == name));
        // Of several, the default is the only one of the device `main`.
        let default = if names.len() == 1 { Some(0) } else { named("main") };
        let chosen = options.sequence.name.as_deref().map_or(default, named);
        Pipeline::parse(CALLS)?.apply(root)?;
        let values = |number| if chosen == Some(number) { &options.sequence.values[..] } else { &[] };
        let signatures = sequences.iter().enumerate().map(|(number, (_, op))| Signature::bind(*op, values(number)));
        let signatures = signatures.collect::<Result<Vec<_>>>()?;
        Pipeline::parse(TASKS)?.apply(root)?;
        let packets =
            sequences.iter().map(|&(device, sequence)| control_packets::encode(&Design::new(device), sequence));
        let packets = packets.collect::<Result<Vec<_>>>()?;
        Pipeline::parse(INSTRUCTIONS)?.apply(root)?;
        options.keep_module("lowered", root)?;

        let (mut all, mut compiled, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for (((&(device, op), mut signature), packets), names) in
            sequences.iter().zip(signatures).zip(packets).zip(&names)
        {
            signature.add_scratchpad(root, op)?;
            let mut design = Design::new(device);
            warnings.extend(arguments::mark(&design, op, &mut signature.params)?);
            let mut sequence = CompiledSequence::new(&mut design, op, &signature, &forms)?;
            sequence.rest.packets = image::bytes(&packets);
            sequence.rest.faults = builds.faults.clone();
            let mut export = Export::of_kernel(all.len(), names.clone(), interface(&names[0], signature.params));
            if let (Err(not_simulated), Err(not_built)) = (&sequence.simulated, &sequence.hardware) {
                export.faults = vec![not_simulated.clone()];
                export.faults.extend(signature.refusal.is_none().then(|| not_built.clone()));
            }
            all.push(export);
            compiled.push(sequence);
        }
        let default = default.ok_or("sequences");
        let exports = Exports { all, refused: Vec::new(), warnings, default };
        Ok(Self { exports, sequences: compiled, cores: builds.emit(&format!("choir_cores{}", options.cpu_suffix))? })
    }

    /// What the runtime loads for the sequence of this number.
    pub fn bundle(&self, number: usize) -> Vec<u8> {
        let sequence = &self.sequences[number];
        let stored = sequence.stored().to_bytes();
        let code = self.cores.iter().map(Emitted::code).chain([Code::for_npu(CodeTarget::Aie, &stored)]);
        self.exports.all[number].npu_bundle(sequence.sites.clone(), code.collect())
    }

    /// Why the sequence has only one of its two forms.
    pub(crate) fn left_out(&self, number: usize) -> Option<Error> {
        let CompiledSequence { simulated, hardware, .. } = &self.sequences[number];
        simulated.as_ref().err().xor(hardware.as_ref().err()).cloned()
    }
}

fn physical_designs<'c>(source: &Source, root: Op<'c>, options: &Options) -> Result<Vec<Design<'c>>> {
    if !DesignFile::is_in(root) {
        return Err(Error::kernel(format!("{} has no `aie.device`", source.name()), "", Vec::new()));
    }
    Pipeline::parse(PHYSICAL)?.apply(root)?;
    options.keep_module("physical", root)?;
    Design::all(root)
}

/// The forms of each design, by its operation's id.
fn configure(designs: &[Design<'_>], builds: &mut Builds, options: &Options) -> Result<HashMap<usize, Forms>> {
    let (mut forms, mut stems, mut cores) = (HashMap::new(), HashSet::new(), 0);
    for design in designs {
        let name = design.model.name;
        if !name.starts_with("npu") {
            return Err(design.op.fault_with(format!("is for {name}"), "only npu1 and npu2 designs can be launched"));
        }
        let stem = entry_name(&design.op.symbol().unwrap_or_default(), &mut stems);
        let programs = Programs::of(design, cores)?;
        cores += programs.cores.len() as u32;
        let simulated = simulated(design, &programs, builds)?;
        let hardware = hardware(design, &programs, options, &stem, simulated.is_ok())?;
        if let Ok(configuration) = &hardware {
            let bodies = cdo::bodies(configuration);
            for (name, body) in cdo::NAMES.iter().zip(&bodies) {
                options.keep(&format!("{stem}_{name}.cdo"), || Ok(image::bytes(&cdo::file(body))))?;
            }
            options.keep(&format!("{stem}.pdi"), || Ok(pdi::write(&bodies)))?;
        }
        forms.insert(design.op.id(), Forms { simulated, hardware });
    }
    Ok(forms)
}

fn simulated(design: &Design<'_>, programs: &Programs<'_>, builds: &mut Builds) -> Result<Result<Configuration>> {
    let configuration = Configuration::with_programs(design, &|op| {
        let core = programs.cores.iter().find(|core| core.op.id() == op.id());
        let mark = |core: &super::cores::Core<'_>| Write::Block {
            address: core.tile.address(PROGRAM_MEMORY),
            words: vec![HOST_PROGRAM, core.number],
        };
        Ok(core.map(mark).into_iter().collect())
    })?;
    if let Some(core) = design.op.children_named("aie.core").into_iter().find(|core| core.has("elf_file")) {
        return Ok(Err(core.fault_with("is machine code, which the simulator cannot run", "give it a body in MLIR")));
    }
    match builds.add(programs) {
        Err(refusal @ Error::Kernel(_)) => Ok(Err(refusal)),
        built => built.map(|()| Ok(configuration)),
    }
}

fn hardware(
    design: &Design<'_>,
    programs: &Programs<'_>,
    options: &Options,
    stem: &str,
    is_simulated: bool,
) -> Result<Result<Configuration>> {
    let compile = |core| peano::compile(design, programs, core, options.peano.as_deref(), (options, stem));
    let files = programs.cores.iter().map(compile).collect::<Result<Vec<_>>>()?;
    let Some(files) = files.into_iter().collect::<Option<Vec<_>>>() else {
        let help = format!("install AMD's llvm-aie, and name its folder in {PEANO}");
        let runs = if is_simulated { "only on aie-sim" } else { "nowhere" };
        return Ok(Err(programs.cores[0]
            .op
            .error(format!("without the Peano compiler this design runs {runs}"), help)));
    };
    let program = |op: Op<'_>| match programs.cores.iter().zip(&files).find(|(core, _)| core.op.id() == op.id()) {
        Some((core, file)) => elf::segments(design.model, core.tile, file)
            .map_err(|why| format!("cannot load what Peano made: {why}"))
            .at(op),
        None => elf::load(design.model, op),
    };
    Configuration::with_programs(design, &program).map(Ok)
}

/// Each sequence after its device. If the file has none, each device gets an empty one, which only configures it.
fn sequences(root: Op<'_>) -> Result<Vec<(Op<'_>, Op<'_>)>> {
    let designs = Design::all(root)?;
    if root.find("aie.runtime_sequence").is_empty() {
        for design in &designs {
            let sequence = New::like(design.op, "aie.runtime_sequence").string("sym_name", "sequence");
            sequence.body().into_body(design.op).children()[0].erase();
        }
    }
    Ok(designs.iter().flat_map(|design| design.sequences().into_iter().map(|sequence| (design.op, sequence))).collect())
}

/// The shortest comes first.
fn names<'c>(all: &[(Op<'c>, Op<'c>)], device: Op<'c>, sequence: Op<'c>) -> Vec<String> {
    let is_unique = |name: &String| {
        all.iter()
            .filter(|(device, sequence)| [device, sequence].iter().any(|op| op.symbol().as_ref() == Some(name)))
            .count()
            == 1
    };
    let [device, sequence] = [device, sequence].map(|op| op.symbol().unwrap_or_default());
    let path = format!("{device}::{sequence}");
    [sequence, device].into_iter().filter(is_unique).chain([path]).collect()
}

/// A sequence is one launch, with a grid and a block of one.
fn interface(name: &str, params: Vec<Type>) -> Interface {
    let arguments = params.iter().cloned().enumerate().map(|(index, param)| (Operand::Param(index), param)).collect();
    let shape = Shape { grid: Some([0; 3]), block: Some([0; 3]), shared_bytes: None };
    let launches = vec![Launch { arguments, shape }];
    Interface { name: name.into(), params, steps: vec![Step::Constant(1)], launches, ..Interface::default() }
}

impl CompiledSequence {
    pub fn stored(&self) -> StoredSequence {
        let stored = |form: &Result<ArrayImage>| form.clone().map_err(|why| why.to_string());
        StoredSequence { simulated: stored(&self.simulated), hardware: stored(&self.hardware), ..self.rest.clone() }
    }

    fn new<'c>(
        design: &mut Design<'c>,
        sequence: Op<'c>,
        signature: &Signature,
        forms: &HashMap<usize, Forms>,
    ) -> Result<Self> {
        let model = design.model;
        let devices = sequence::devices(design, sequence)?;
        let mut array_image =
            |form: fn(&Forms) -> &Result<Configuration>| -> Result<Result<(ArrayImage, Vec<Op<'c>>)>> {
                if let Some(refusal) = &signature.refusal {
                    return Ok(Err(refusal.clone()));
                }
                let all = devices.iter().map(|device| form(&forms[&device.id()]).as_ref());
                let configurations = match all.collect::<Result<Vec<_>, _>>() {
                    Ok(configurations) => configurations,
                    Err(why) => return Ok(Err(why.clone())),
                };
                let Encoded { words, origins } = sequence::encode(design, sequence, &configurations)?;
                let container = pdi::write(&cdo::bodies(configurations[0]));
                Ok(Ok((ArrayImage { pdi: 0..container.len(), container, instructions: image::bytes(&words) }, origins)))
            };
        let simulated = array_image(|forms| &forms.simulated)?;
        let (sites, origins) = number_sites(sequence, simulated.as_ref().map_or(&[], |(_, origins)| origins));
        let simulated = simulated.map(|(image, _)| image);
        let hardware = array_image(|forms| &forms.hardware)?.map(|(bare, _)| {
            let (container, pdi) = xclbin::write(model, &bare.container, sequence.arguments().len());
            ArrayImage { container, pdi, ..bare }
        });

        let rest = StoredSequence {
            generation: if model.architecture == Architecture::Aie2p { 2 } else { 1 },
            columns: model.columns,
            param_bytes: signature.params.iter().map(arguments::fixed_bytes).collect(),
            packets: Vec::new(),
            faults: Vec::new(),
            simulated: Err(String::new()),
            hardware: Err(String::new()),
            origins,
            scalars: signature.scalars.clone(),
        };
        Ok(Self { simulated, hardware, rest, sites })
    }
}

/// The places of the sequence and of `ops`, each once, and for each of `ops` the index of its own.
fn number_sites<'c>(sequence: Op<'c>, ops: &[Op<'c>]) -> (Vec<Site>, Vec<u32>) {
    let (mut sites, mut numbers) = (Vec::new(), HashMap::new());
    let mut number = |op: Op<'c>| {
        let place = op.frames().pop().map(|frame| (frame.file, frame.line, frame.column)).unwrap_or_default();
        *numbers.entry(place).or_insert_with_key(|(file, line, column)| {
            sites.push(Site { file: file.clone(), line: *line, column: *column, message: Vec::new() });
            sites.len() as u32 - 1
        })
    };
    number(sequence);
    let origins = ops.iter().copied().map(number).collect();
    (sites, origins)
}
