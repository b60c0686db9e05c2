//! Decoded code, and the loop that runs it.

use super::spaces::Spaces;
use super::waits::Uses;
use super::wave::Wave;
use crate::chip::Family;
use crate::code_object::Kernel;
use choir_driver_core::failure::{Result, violation};
use std::sync::Arc;

pub type Action = Box<dyn Fn(&mut Wave, &mut Spaces) -> Result + Send + Sync>;

pub struct Instruction {
    pub action: Action,
    pub uses: Uses,
}

/// All the instructions of a module.
pub struct Code {
    pub instructions: Vec<Instruction>,
    /// The device's address of each.
    pub addresses: Arc<[u64]>,
    /// What they were decoded from.
    pub listing: String,
}

pub struct Program {
    pub kernel: Kernel,
    pub family: Family,
    pub code: Arc<Code>,
    /// The index of the first instruction.
    pub entry: usize,
}

impl Code {
    pub fn index_of(&self, address: u64) -> Option<usize> {
        self.addresses.binary_search(&address).ok()
    }

    /// Runs a wave for one turn.
    pub fn run(&self, wave: &mut Wave, spaces: &mut Spaces) -> Result {
        wave.begin_turn();
        while wave.fuel > 0 {
            let instruction =
                self.instructions.get(wave.next).ok_or_else(|| violation!(LAUNCH_FAILED, "the code ends here"))?;
            wave.current = wave.next;
            wave.next += 1;
            wave.fuel -= 1;
            wave.waits.check(&instruction.uses)?;
            (instruction.action)(wave, spaces)?;
        }
        Ok(())
    }
}
