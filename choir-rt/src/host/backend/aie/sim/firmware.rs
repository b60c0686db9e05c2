//! The NPU's firmware: it loads the PDI, and then executes the sequence's instructions while the array works.

use super::array::Array;
use super::formats::{self, Instruction, Update};
use super::history::History;
use super::order::Order;
use super::tile::ChannelId;
use super::{ARGUMENT_SPACING, Job, Outcome};
use choir_abi::aie::{HOST_APERTURE, TRANSLATED_ARGUMENTS};

/// Work is counted in rounds of a core's loops. After this much the sequence goes on, though the array is still busy.
const IDLE_WAIT_WORK: u64 = 1 << 25;
/// After this much with nothing moved to or from the host, a wait is given up.
const FUTILE_WORK: u64 = 1 << 32;

struct Firmware<'a> {
    array: Array<'a>,
    /// As much of the host's scratchpad as the sequence has fetched.
    scratchpad: &'a [u32],
}

/// # Safety
/// As for [`Job::simulate`].
pub unsafe fn run(job: &Job<'_>, order: Order) -> Outcome<History> {
    let (columns, instructions) = formats::instructions(job.instructions)?;
    let mut firmware = Firmware { array: Array::new(job, columns, order), scratchpad: &[] };
    formats::configuration(job.pdi)?.iter().try_for_each(|write| firmware.execute(write))?;
    firmware.run_until_idle()?;
    for (number, instruction) in instructions.iter().enumerate() {
        firmware.array.instruction = Some(number);
        firmware.execute(instruction)?;
        firmware.array.run_for_an_instruction()?;
    }
    firmware.finish()?;
    Ok(firmware.array.history)
}

impl Firmware<'_> {
    fn execute(&mut self, instruction: &Instruction) -> Outcome {
        let array = &mut self.array;
        match *instruction {
            Instruction::Write { address, ref words } => {
                (0..).zip(words).try_for_each(|(index, word)| array.write(address.wrapping_add(4 * index), *word))
            }
            // Real images follow a push with one of these, which must not push again.
            Instruction::Masked { mask: 0, .. } => Ok(()),
            Instruction::Masked { address, mask, value } => {
                array.write(address, array.read(address)? & !mask | value & mask)
            }
            Instruction::Patch { address, argument, offset } => {
                let count = array.job.buffers.len();
                if argument as usize >= count {
                    return Err(format!("the sequence uses argument {argument}, and it has {count}"));
                }
                let moved = if (argument as usize) < TRANSLATED_ARGUMENTS { HOST_APERTURE } else { 0 };
                let start = ARGUMENT_SPACING * u64::from(argument + 1) + u64::from(moved) + u64::from(offset);
                self.write_address(address, start)
            }
            Instruction::Wait(ref channels) => channels.iter().try_for_each(|channel| self.wait(*channel)),
            Instruction::FetchScratchpad { words } => {
                let given = array.job.scratchpad;
                self.scratchpad = given.get(..words).unwrap_or(given);
                Ok(())
            }
            Instruction::AddFromScratchpad { address, index, update } => self.add(address, index, update),
        }
    }

    /// A shim's descriptor has an address as a word and a half.
    fn write_address(&mut self, register: u32, address: u64) -> Outcome {
        self.array.write(register, address as u32)?;
        let rest = self.array.read(register + 4)? & !0xFFFF;
        self.array.write(register + 4, rest | (address >> 32) as u32 & 0xFFFF)
    }

    /// The firmware takes whatever it adds to for such an address.
    fn add(&mut self, register: u32, index: usize, update: Update) -> Outcome {
        let Some(word) = self.scratchpad.get(index).copied().map(u64::from) else {
            let (place, words) = (self.array.job.place(self.array.instruction), self.scratchpad.len());
            return Err(format!(
                "{place} reads word {index} of the scratchpad, and the sequence has fetched {words}\n  \
                 help: put an `aiex.npu.create_scratchpad` of enough bytes before it"
            ));
        };
        let addend = match update {
            Update::Times(factor) => word * u64::from(factor),
            Update::Plus(term) => word + u64::from(term),
            Update::Minus(term) => word.wrapping_sub(term.into()),
        };
        let low = self.array.read(register)? & !3;
        let high = self.array.read(register + 4)? & 0xFFFF;
        self.write_address(register, (u64::from(high) << 32 | u64::from(low)).wrapping_add(addend) & !3)
    }

    /// Runs until all are blocked, and tells whether that came about soon.
    fn run_until_idle(&mut self) -> Outcome<bool> {
        let limit = self.array.work + IDLE_WAIT_WORK;
        while self.array.round()? {
            if self.array.work > limit {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn is_futile(&self) -> bool {
        self.array.work - self.array.last_progress > FUTILE_WORK
    }

    /// The sequence has ended. Whatever reaches the host from here on comes too late, however long it takes.
    fn finish(&mut self) -> Outcome {
        self.array.last_progress = self.array.work;
        loop {
            let is_idle = self.run_until_idle()?;
            self.array.history.check_end(self.array.job)?;
            if is_idle || !self.array.expects_output() || self.is_futile() {
                return Ok(());
            }
        }
    }

    fn wait(&mut self, channel: ChannelId) -> Outcome {
        self.array.last_progress = self.array.work;
        while !self.array.take_token(channel) {
            if !self.array.round()? {
                return Err(self.array.report("deadlock", channel));
            } else if self.is_futile() {
                return Err(self
                    .array
                    .report("the array runs on and on, and moves nothing to or from the host", channel));
            }
        }
        // Words cross the array in less time than the firmware takes to answer a token.
        self.array.settle_streams()
    }
}
