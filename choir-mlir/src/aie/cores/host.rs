//! Builds cores for the simulator: one object, whose one entry starts or resumes any of them.

use super::coroutine::Coroutine;
use super::{Core, Programs, checks};
use choir_abi::Target;
use choir_compiler::ir::{Builder, Context, Module, Position, Subject};
use choir_compiler::{Emitted, Error, Machine, Result, System, Tools, is_library_function};

pub struct Builds {
    target: Target,
    system: System,
    /// Each device's module.
    bitcodes: Vec<Vec<u8>>,
    numbers: Vec<u32>,
    pub faults: Vec<String>,
}

fn start_of(number: u32) -> String {
    format!("__choir_start_{number}")
}

impl Builds {
    pub fn new(target: Target, system: System) -> Self {
        Self { target, system, bitcodes: Vec::new(), numbers: Vec::new(), faults: Vec::new() }
    }

    /// Adds a device's cores, or says why the simulator cannot run them.
    pub fn add(&mut self, programs: &Programs<'_>) -> Result<()> {
        if programs.cores.is_empty() {
            return Ok(());
        }
        let (context, machine) = (Context::create(), Machine::on(self.system, self.target, 0)?);
        let module = Module::parse(&context, &programs.bitcode)?;
        machine.adopt(&module);
        for function in module.definitions() {
            function.remove_attributes(&["noinline", "optnone"]);
            function.add_flags(Position::Function, &["alwaysinline"]);
        }
        let mut starts = Vec::new();
        for core in &programs.cores {
            let start = module.add_function(&start_of(core.number), module.void().function(&[module.pointer(0)]));
            let code = Builder::at_end(start.append_block());
            code.call_named(&core.symbol(), module.void(), &[]);
            code.ret(None);
            starts.push(start);
        }
        let names: Vec<_> = starts.iter().map(|start| start.name()).collect();
        module.internalise(|name| names.iter().any(|kept| kept == name));
        let tidy = "sroa,instsimplify,early-cse,simplifycfg,scalarize-masked-mem-intrin,dce";
        machine.run(&module, &format!("always-inline,globaldce,function({tidy})"))?;
        for (core, start) in programs.cores.iter().zip(starts) {
            check_calls(core, start)?;
            let instructions = start.instructions();
            let coroutine = Coroutine::new(&module, start, core, &programs.buffers)?;
            checks::add(&module, &coroutine, core, &instructions, &mut self.faults)?;
            coroutine.finish(&module, &mut self.faults);
            self.system.probe_stack(start);
        }
        module.verify()?;
        self.bitcodes.push(module.to_bitcode());
        self.numbers.extend(programs.cores.iter().map(|core| core.number));
        Ok(())
    }

    /// The object, unless there is no core. Its entry is named `symbol`.
    pub fn emit(&self, symbol: &str) -> Result<Option<Emitted>> {
        if self.numbers.is_empty() {
            return Ok(None);
        }
        let (target, _subject) = (self.target, Subject::new("a design's cores for the simulator".into()));
        let (context, machine) = (Context::create(), Machine::on(self.system, target, 0)?);
        let module = Module::new(&context);
        machine.adopt(&module);
        self.bitcodes.iter().try_for_each(|bitcode| module.link(bitcode))?;

        let (pointer, number) = (module.pointer(0), module.int(64));
        let entry = module.add_function(symbol, module.void().function(&[pointer, pointer, number, number, pointer]));
        let (code, resume, state) = (Builder::at_end(entry.append_block()), entry.append_block(), entry.params()[0]);
        let choice = code.switch(entry.params()[2], resume);
        code.move_to(resume);
        code.intrinsic("llvm.coro.resume", &[], &[state]);
        code.ret(None);
        for &number in &self.numbers {
            code.move_to(entry.append_block());
            choice.add_case(code.i64(number.into()), code.block());
            code.call_named(&start_of(number), module.void(), &[state]);
            code.ret(None);
        }
        module.internalise(|name| name == symbol);
        machine.run(&module, "default<O1>")?;
        let bytes = machine.assemble(&module, &Tools { lld: Default::default() })?;
        Ok(Some(Emitted {
            target,
            bytes,
            entry: symbol.into(),
            fast: None,
            version: 0,
            static_shared: 0,
            scratch: 0,
            checks: None,
            check: None,
        }))
    }
}

/// What is left to call after inlining must be ours, LLVM's, or C's mathematics.
fn check_calls(core: &Core<'_>, function: choir_compiler::ir::Value) -> Result<(), Error> {
    for call in function.instructions().into_iter().filter(|instruction| instruction.is_call()) {
        let Some(name) = call.callee().filter(|callee| callee.is_declaration()).map(|callee| callee.name()) else {
            return Err(core
                .op
                .fault_with("recurses, or calls through a value", "the simulator inlines all calls; use a loop"));
        };
        let known = name.starts_with("llvm.") && !name.starts_with("llvm.aie") || name.starts_with(super::PREFIX);
        if !known && !checks::ASSERTION_CALLS.contains(&name.as_str()) && !is_library_function(&name) {
            let help = "the simulator runs no machine code; give the function a body in MLIR";
            return Err(core.op.fault_with(format!("calls `{name}`, which the file does not define"), help));
        }
    }
    Ok(())
}
