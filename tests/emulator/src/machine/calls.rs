//! Calls and returns. Parameters travel through the frames in local memory.

use super::Warp;
use super::program::{Call, FRAME, FUNCTION_BASE, Op, Program};
use super::spaces::LOCAL_START;
use crate::failure::{Result, violation};
use crate::memory::POISON;
use std::ops::Range;

const MAX_DEPTH: usize = 1024;

pub struct Frame {
    /// The calling instruction.
    pub call: usize,
    function: usize,
    caller_frame: usize,
    caller_end: usize,
    /// The callee's registers, if an outer call of it still needs them.
    saved: Vec<u64>,
}

fn same_sizes(a: &[Range<usize>], b: &[Range<usize>]) -> bool {
    a.iter().map(Range::len).eq(b.iter().map(Range::len))
}

fn pass(local: &mut [u8], from_frame: usize, from: &[Range<usize>], to_frame: usize, to: &[Range<usize>]) {
    for (from, to) in from.iter().zip(to) {
        local.copy_within(from_frame + from.start..from_frame + from.end, to_frame + to.start);
    }
}

impl Warp {
    pub(super) fn call(&mut self, program: &Program, call: &Call, lane: usize) -> Result {
        let address = self.registers[call.target][lane];
        let function = address.wrapping_sub(FUNCTION_BASE) as usize;
        let Some(Some(routine)) = program.routines.get(function).filter(|_| function != program.entry) else {
            return Err(violation!(INVALID_PC, "{address:#x} is no function"));
        };
        if !same_sizes(&call.arguments, &routine.params) || !same_sizes(&call.results, &routine.results) {
            return Err(violation!(ILLEGAL_INSTRUCTION, "the arguments do not match the function's parameters"));
        }
        let thread = &mut self.threads[lane];
        if thread.frames.len() == MAX_DEPTH {
            return Err(violation!(HARDWARE_STACK_ERROR, "more than {MAX_DEPTH} nested calls"));
        }
        let recursive = thread.frames.iter().any(|frame| frame.function == function);
        let saved = self.registers[routine.registers.clone()].iter().take_while(|_| recursive);
        let saved = saved.map(|register| register[lane]).collect();
        let (caller_frame, caller_end) = (self.registers[FRAME][lane] as usize, thread.local.len());
        let frame = caller_end.max(LOCAL_START).next_multiple_of(LOCAL_START);
        thread.local.resize(frame + routine.frame_size, POISON);
        pass(&mut thread.local, caller_frame, &call.arguments, frame, &routine.params);
        thread.frames.push(Frame { call: self.pc[lane], function, caller_frame, caller_end, saved });
        self.registers[FRAME][lane] = frame as u64;
        self.pc[lane] = routine.start;
        Ok(())
    }

    pub(super) fn return_from_call(&mut self, program: &Program, lane: usize) {
        let thread = &mut self.threads[lane];
        let frame = thread.frames.pop().expect("an entry's `ret` is decoded as `exit`");
        let (Op::Call(call), Some(routine)) = (&program.code[frame.call].op, &program.routines[frame.function]) else {
            unreachable!("only a call of a routine makes a frame")
        };
        let own_frame = self.registers[FRAME][lane] as usize;
        pass(&mut thread.local, own_frame, &routine.results, frame.caller_frame, &call.results);
        thread.local.truncate(frame.caller_end);
        for (register, value) in routine.registers.clone().zip(frame.saved) {
            self.registers[register][lane] = value;
        }
        self.registers[FRAME][lane] = frame.caller_frame as u64;
        self.pc[lane] = frame.call + 1;
    }
}
