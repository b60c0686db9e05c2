//! Gives every variable and function an address.

use super::Decoder;
use crate::failure::{Result, invalid};
use crate::machine::program::{FRAME, FUNCTION_BASE, Reg, Special};
use crate::machine::spaces::{self, LOCAL_WINDOW, PARAM_WINDOW, SHARED_GAP, SHARED_START, SHARED_WINDOW};
use crate::memory::{Kind, Memory, Owner};
use crate::ptx::{Declared, Function, Initial, Module, Space, Variable};
use std::collections::HashMap;
use std::ops::Range;

/// Where static shared variables must end, with their gaps.
const SHARED_END: u64 = 1 << 17;
const MAX_CONSTANTS: u64 = 64 << 10;
const MAX_FRAME: usize = 512 << 10;

/// A module's `.global` and `.const` variables.
#[derive(Default)]
pub struct Globals {
    /// The space of each, its address there, and its size.
    variables: HashMap<String, (Space, u64, u64)>,
    pub constant_bank: u64,
    /// To be released with the module, or when its load fails.
    pub allocations: Vec<u64>,
}

fn function_index(module: &Module, name: &str) -> Result<usize> {
    let callable = |function: &Function| function.name == name && function.is_defined && !function.is_entry;
    module.functions.iter().position(callable).ok_or_else(|| invalid!("unresolved symbol `{name}`"))
}

impl Globals {
    pub fn place(&mut self, module: &Module, memory: &mut Memory, owner: Owner) -> Result {
        let variables =
            || module.variables.iter().filter(|v| !v.external && matches!(v.space, Space::Global | Space::Const));
        let mut allocate = |kind, size| {
            let address = memory.allocate(kind, owner, size)?;
            self.allocations.push(address);
            memory.fill(address, size, [0; 4]).map(|()| address)
        };
        let mut constants = 0u64;
        for variable in variables() {
            let address = if variable.space == Space::Const {
                constants = constants.next_multiple_of(variable.align) + variable.size;
                constants - variable.size
            } else {
                allocate(Kind::Variable, variable.size)?
            };
            self.variables.insert(variable.name.into(), (variable.space, address, variable.size));
        }
        if constants > MAX_CONSTANTS {
            return Err(invalid!("{constants} bytes of constants; the most is {MAX_CONSTANTS}"));
        }
        if constants > 0 {
            self.constant_bank = allocate(Kind::Constants, constants)?;
        }
        variables().try_for_each(|variable| self.initialise(module, memory, variable))
    }

    fn initialise(&self, module: &Module, memory: &mut Memory, variable: &Variable) -> Result {
        let (address, _) = self.find(variable.name).expect("it was just placed");
        let size = variable.element.size();
        let bytes = memory.bytes(address, (variable.initial.len() * size) as u64)?;
        for (element, initial) in bytes.chunks_mut(size).zip(&variable.initial) {
            let value = match *initial {
                Initial::Literal(literal) => variable.element.encode(literal),
                Initial::Address { name, generic, offset, shift } => {
                    let address = match self.variables.get(name) {
                        Some(&(space, address, _)) => address + if generic { self.window(space) } else { 0 },
                        None => FUNCTION_BASE + function_index(module, name)? as u64,
                    };
                    address.wrapping_add(offset) >> shift
                }
            };
            spaces::write(element, value);
        }
        Ok(())
    }

    /// A variable's generic address and size.
    pub fn find(&self, name: &str) -> Option<(u64, u64)> {
        self.variables.get(name).map(|&(space, address, size)| (self.window(space) + address, size))
    }

    /// What to add to an address in `space` to make it generic.
    pub(super) fn window(&self, space: Space) -> u64 {
        match space {
            Space::Shared | Space::Cluster => SHARED_WINDOW,
            Space::Local => LOCAL_WINDOW,
            Space::Const => self.constant_bank,
            Space::Generic | Space::Global | Space::Param => 0,
        }
    }
}

fn identity(variable: &Variable) -> usize {
    std::ptr::from_ref(variable).addr()
}

impl<'a> Decoder<'a, '_> {
    /// The variable's place in the frame.
    pub(super) fn slot(&mut self, variable: &Variable) -> Range<usize> {
        let start = *self.frame.entry(identity(variable)).or_insert_with(|| {
            let start = self.frame_size.next_multiple_of(variable.align as usize);
            self.frame_size = start + variable.size as usize;
            start
        });
        start..start + variable.size as usize
    }

    fn shared_address(&mut self, variable: &Variable) -> Result<(Reg, u64)> {
        let program = &mut self.linker.program;
        if variable.external {
            program.dynamic_align = program.dynamic_align.max(variable.align);
            return Ok((self.special(Special::DynamicBase), 0));
        }
        let start = *self.linker.shared.entry(identity(variable)).or_insert_with(|| {
            let start = program.shared.last().map_or(SHARED_START, |last| last.end + SHARED_GAP);
            let start = start.next_multiple_of(variable.align);
            program.shared.push(start..start + variable.size);
            program.shared_size = program.shared_size.next_multiple_of(variable.align) + variable.size;
            start
        });
        if start + variable.size > SHARED_END {
            return Err(invalid!("too much static shared memory"));
        }
        Ok((self.special(Special::SharedBase), start))
    }

    pub(super) fn variable(&self, name: &'a str) -> Option<&'a Variable<'a>> {
        if let Some((_, Declared::Variable(variable))) = self.lookup(name) {
            return Some(variable);
        }
        let (function, module) = (self.function, self.linker.module);
        function.params.iter().chain(&function.results).chain(&module.variables).find(|variable| variable.name == name)
    }

    /// A symbol's space, and its address there as a register plus an offset.
    pub(super) fn symbol(&mut self, name: &'a str) -> Result<(Space, Reg, u64)> {
        let zero = self.constant(0);
        let Some(variable) = self.variable(name) else {
            let index = function_index(self.linker.module, name)?;
            self.linker.wanted.push(index);
            return Ok((Space::Generic, zero, FUNCTION_BASE + index as u64));
        };
        let param = self.function.params.iter().position(|param| std::ptr::eq(param, variable));
        let (base, offset) = match (variable.space, param) {
            (_, Some(index)) if self.function.is_entry => {
                (zero, PARAM_WINDOW + self.linker.program.params[index].start as u64)
            }
            (Space::Local | Space::Param, _) => (FRAME, self.slot(variable).start as u64),
            (Space::Shared, _) => self.shared_address(variable)?,
            _ => {
                (zero, self.linker.globals.variables.get(name).ok_or_else(|| invalid!("unresolved symbol `{name}`"))?.1)
            }
        };
        if self.frame_size > MAX_FRAME {
            return Err(invalid!("more than {MAX_FRAME} bytes of local memory"));
        }
        Ok((variable.space, base, offset))
    }
}
