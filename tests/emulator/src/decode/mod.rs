//! Decodes each kernel of a module once, into closures that work on a whole warp. An instruction or modifier that is
//! not understood makes the load fail.

mod access;
mod atomic;
mod bits;
mod bulk;
mod cluster;
mod compare;
mod control;
mod convert;
mod integer;
mod matrix;
mod mbarrier;
mod moves;
mod operands;
mod order;
mod print;
mod real;
mod symbols;
mod tensor_map;
mod waiting;
mod wgmma;
mod wmma;

pub use symbols::Globals;

use crate::counts::Tally;
use crate::failure::{Result, invalid};
use crate::machine::program::{FIXED_REGISTERS, Op, Program, Reg, Routine, Special, Step};
use crate::machine::{Spaces, Warp, lanes};
use crate::ptx::{Function, Instruction, Module, Operand, Type};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

const MAX_STATIC_SHARED: u64 = 48 << 10;
/// The registers of a multiprocessor.
const REGISTER_FILE: u32 = 1 << 16;

/// The state of a kernel while its functions are decoded.
struct Linker<'a> {
    module: &'a Module<'a>,
    globals: &'a Globals,
    program: Program,
    /// Functions that are called and may not have been decoded.
    wanted: Vec<usize>,
    /// Constants and special registers, which all functions share.
    constants: HashMap<u64, Reg>,
    specials: HashMap<Special, Reg>,
    /// By the address of the declaration.
    shared: HashMap<usize, u64>,
    /// The registers of `wgmma`'s sums.
    accumulators: Vec<Reg>,
    /// For each register of 32 bits, those that it is moved to or from.
    moves: HashMap<Reg, Vec<Reg>>,
}

/// Decodes one function, an instruction at a time.
struct Decoder<'a, 'l> {
    linker: &'l mut Linker<'a>,
    function: &'a Function<'a>,
    registers: HashMap<(usize, &'a str), Reg>,
    /// Offsets in the frame, by the address of the declaration.
    frame: HashMap<usize, usize>,
    frame_size: usize,

    /// Of the instruction, in the function's body.
    index: usize,
    line: u32,
    scope: usize,
    guard: Option<(Reg, bool)>,
    /// Those that nothing has asked for yet.
    modifiers: Vec<&'a str>,
    operands: &'a [Operand<'a>],
}

/// The most registers that each thread can have, if the kernel bounds that. `ptxas` gives it so many if it has a
/// `setmaxnreg`.
fn register_count(function: &Function, threads: Option<u32>) -> Option<u32> {
    let resident = |threads: u32| threads.next_multiple_of(128).saturating_mul(function.min_blocks.unwrap_or(1)).max(1);
    let share = threads.map(|threads| (REGISTER_FILE / resident(threads)).min(256));
    share.into_iter().chain(function.max_registers).min().map(|count| count / 8 * 8)
}

impl Linker<'_> {
    /// The accumulators, and all the registers that moves connect to them.
    fn accumulators_and_copies(&self) -> Vec<Reg> {
        let mut found = HashSet::new();
        let mut unseen = self.accumulators.clone();
        while let Some(register) = unseen.pop() {
            if found.insert(register) {
                unseen.extend(self.moves.get(&register).into_iter().flatten());
            }
        }
        let mut registers = Vec::from_iter(found);
        registers.sort_unstable();
        registers
    }
}

/// Decodes function number `entry`, and all that it calls.
pub fn kernel(module: &Module, source: &Arc<str>, globals: &Globals, entry: usize, target: u32) -> Result<Program> {
    let function = &module.functions[entry];
    let bound = function.required_block.or(function.max_block);
    let bound = bound.map(|block| block.into_iter().fold(1, u32::saturating_mul).min(1024));
    let mut program = Program {
        name: function.name.into(),
        source: source.clone(),
        routines: module.functions.iter().map(|_| None).collect(),
        entry,
        registers: FIXED_REGISTERS,
        constant_bank: globals.constant_bank,
        required_block: function.required_block,
        max_threads: bound.unwrap_or(1024),
        max_registers: function.max_registers,
        register_count: register_count(function, bound),
        clusters: function.clusters,
        target,
        ..Program::default()
    };
    for param in &function.params {
        let start = program.param_size().next_multiple_of(param.align as usize);
        program.params.push(start..start + param.size as usize);
    }
    let (constants, specials, shared, accumulators, moves) = Default::default();
    let mut linker =
        Linker { module, globals, program, wanted: vec![entry], constants, specials, shared, accumulators, moves };
    while let Some(index) = linker.wanted.pop() {
        if linker.program.routines[index].is_none() {
            linker.program.routines[index] = Some(Decoder::new(&mut linker, &module.functions[index]).routine()?);
        }
    }
    linker.program.accumulators = linker.accumulators_and_copies();
    let (name, mut program) = (function.name, linker.program);
    let (params, max_params) = (program.param_size(), if module.version < 81 { 4352 } else { 32764 });
    if params > max_params {
        return Err(invalid!("`{name}` has {params} bytes of parameters; the most is {max_params}"));
    }
    if program.shared_size > MAX_STATIC_SHARED {
        return Err(invalid!(
            "`{name}` has {} bytes of static shared memory; the most is {MAX_STATIC_SHARED}",
            program.shared_size
        ));
    }
    order::rank(&mut program.code);
    Ok(program)
}

impl<'a, 'l> Decoder<'a, 'l> {
    fn new(linker: &'l mut Linker<'a>, function: &'a Function<'a>) -> Self {
        let (registers, frame, modifiers) = Default::default();
        Self {
            linker,
            function,
            registers,
            frame,
            frame_size: 0,
            index: 0,
            line: 1,
            scope: 0,
            guard: None,
            modifiers,
            operands: &[],
        }
    }

    fn routine(mut self) -> Result<Routine> {
        let function = self.function;
        let (start, first_register) = (self.linker.program.code.len(), self.linker.program.registers);
        let results = function.results.iter().map(|result| self.slot(result)).collect();
        let params = function.params.iter().filter(|_| !function.is_entry).map(|param| self.slot(param)).collect();
        let mut starts = Vec::new();
        for (index, instruction) in function.body.iter().enumerate() {
            self.index = index;
            starts.push(self.linker.program.code.len());
            self.instruction(instruction).map_err(|mut failure| {
                failure.message = format!("line {}: `{}`: {}", instruction.line, instruction.opcode, failure.message);
                failure
            })?;
        }
        starts.push(self.linker.program.code.len());
        self.guard = None;
        self.emit(if function.is_entry { Op::Exit } else { Op::Return });
        for step in &mut self.linker.program.code[start..] {
            match &mut step.op {
                Op::Branch(target) => *target = starts[*target],
                Op::BranchIndexed(_, targets) => targets.iter_mut().for_each(|target| *target = starts[*target]),
                _ => {}
            }
        }
        let registers = first_register..self.linker.program.registers;
        Ok(Routine { start, frame_size: self.frame_size, registers, params, results })
    }

    fn instruction(&mut self, instruction: &'a Instruction<'a>) -> Result {
        let mut parts = instruction.opcode.split('.');
        let name = parts.next().unwrap_or_default();
        (self.line, self.scope, self.operands) = (instruction.line, instruction.scope, &instruction.operands);
        self.modifiers = parts.collect();
        self.guard = match instruction.guard {
            Some((predicate, wanted)) => Some((self.declared_register(predicate, Type::PRED)?, wanted)),
            None => None,
        };
        let is_float = self.modifiers.iter().any(|name| Type::named(name).and_then(Type::format).is_some());
        let (first_step, tally) = (self.linker.program.code.len(), self.tally(name, is_float));
        match name {
            "add" | "sub" | "mul" | "mad" | "div" | "abs" | "neg" | "min" | "max" if is_float => self.real(name),
            "fma" | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" | "copysign" => self.real(name),
            "add" | "sub" | "mul" | "mad" | "div" | "abs" | "neg" | "min" | "max" | "rem" | "sad" => self.integer(name),
            "addc" | "subc" | "madc" | "mul24" | "mad24" => self.integer(name),
            "dp4a" | "dp2a" => self.dot_product(name),
            "and" | "or" | "xor" | "not" | "cnot" | "shl" | "shr" | "shf" | "lop3" | "prmt" => self.bits(name),
            "popc" | "clz" | "brev" | "bfind" | "bfe" | "bfi" | "bmsk" | "szext" | "fns" => self.bits(name),
            "setp" | "set" => self.compare(name),
            "selp" | "slct" | "testp" => self.select(name),
            "cvt" => self.convert(),
            "mov" => self.mov(),
            "cvta" | "isspacep" => self.convert_address(name),
            "mapa" | "getctarank" => self.cluster_address(name),
            "ld" | "ldu" | "st" => self.load_or_store(name),
            "cp" => self.copy_async(),
            "fence" | "membar" | "prefetch" | "prefetchu" | "nanosleep" | "griddepcontrol" => self.hint(name),
            "mbarrier" => self.mbarrier(),
            "tensormap" => self.tensor_map(),
            "createpolicy" => self.cache_policy(),
            "atom" | "red" => self.atomic(name),
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" => self.control(name),
            "bar" | "barrier" => self.barrier(name),
            "shfl" | "vote" | "match" | "redux" | "elect" | "activemask" => self.collective(name),
            "ldmatrix" | "stmatrix" => self.matrix_access(name),
            "movmatrix" => self.transpose(),
            "mma" => self.mma(),
            "wmma" => self.wmma(),
            "wgmma" => self.wgmma(),
            "setmaxnreg" => self.set_registers(),
            _ => Err(invalid!("the emulator does not know this instruction")),
        }?;
        if let Some(last) = self.linker.program.code[first_step..].last_mut() {
            last.tally = tally;
        }
        self.modifiers.first().map_or(Ok(()), |unused| Err(invalid!("the emulator does not know `.{unused}` here")))
    }

    fn tally(&self, name: &str, is_float: bool) -> Tally {
        let has = |start: &str| self.modifiers.iter().any(|modifier| modifier.starts_with(start));
        match name {
            "mov" | "cvta" => Tally::Free,
            "ld" if has("param") => Tally::Free,
            "fma" | "mad" if is_float => Tally::Fma,
            "mma" => Tally::TensorCore,
            "wmma" | "wgmma" if has("mma") => Tally::TensorCore,
            _ => Tally::Plain,
        }
    }

    fn flag(&mut self, name: &'static str) -> bool {
        self.choice(&[name]).is_some()
    }

    /// Takes the first modifier that `read` understands.
    fn modifier<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, value) = self.modifiers.iter().enumerate().find_map(|(index, name)| Some((index, read(name)?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    fn choice(&mut self, names: &[&'static str]) -> Option<&'static str> {
        self.modifier(|modifier| names.iter().copied().find(|name| *name == modifier))
    }

    fn required(&mut self, names: &[&'static str]) -> Result<&'static str> {
        self.choice(names).ok_or_else(|| invalid!("expected one of .{}", names.join(" .")))
    }

    fn ty(&mut self) -> Result<Type> {
        self.modifier(Type::named).ok_or_else(|| invalid!("expected a type that the emulator knows"))
    }

    fn needs_target(&self, lowest: u32) -> Result {
        if self.linker.program.target < lowest {
            Err(invalid!("it needs .target sm_{lowest} or later"))
        } else {
            Ok(())
        }
    }

    fn emit(&mut self, op: Op) {
        self.linker.program.code.push(Step {
            op,
            guard: self.guard,
            line: self.line,
            tally: Tally::Free,
            rank: 0,
            is_join: false,
        });
    }

    fn effect(&mut self, effect: impl Fn(&mut Warp, &mut Spaces, u32) -> Result + Send + Sync + 'static) {
        self.emit(Op::Effect(Box::new(effect)));
    }

    /// Sets `results` to a function of `sources` in each lane.
    fn compute<const I: usize, const O: usize>(
        &mut self,
        results: [Reg; O],
        sources: [Reg; I],
        function: impl Fn([u64; I]) -> [u64; O] + Send + Sync + 'static,
    ) {
        self.emit(Op::Compute(Box::new(move |registers, mask| {
            for lane in lanes(mask) {
                let values = function(std::array::from_fn(|index| registers[sources[index]][lane]));
                for index in 0..O {
                    registers[results[index]][lane] = values[index];
                }
            }
        })));
    }

    /// The usual shape of an instruction: one result, then sources of these types.
    fn map<const I: usize>(
        &mut self,
        result: Type,
        sources: [Type; I],
        function: impl Fn([u64; I]) -> u64 + Send + Sync + 'static,
    ) -> Result {
        let (result, sources) = (self.result(0, result)?, self.sources(1, sources)?);
        self.compute([result], sources, move |values| [function(values)]);
        Ok(())
    }

    /// As [`Self::map`] for one type, which may be a packed pair. The function gets extended elements.
    fn map_elements<const I: usize>(
        &mut self,
        ty: Type,
        function: impl Fn([u64; I]) -> u64 + Send + Sync + 'static,
    ) -> Result {
        if ty.packed {
            return self.map_pairs(ty, Box::new(function));
        }
        self.map(ty, [ty; I], move |values| function(std::array::from_fn(|index| ty.extend(values[index]))))
    }

    fn map_pairs<const I: usize>(&mut self, ty: Type, function: Box<dyn Fn([u64; I]) -> u64 + Send + Sync>) -> Result {
        self.map(ty, [ty; I], move |values| {
            let half = |shift: u32| (function(values.map(|value| ty.extend(value >> shift))) & ty.mask()) << shift;
            half(0) | half(ty.bits)
        })
    }
}
