//! Tells the checker of each meeting of lanes, once the warp operations are inlined.

use super::hook;
use crate::backend::cpu::block_function;
use crate::check::marks::{PASSED, STOP};
use crate::ir::{Builder, Module, Value};
use crate::symbols::CPU_WARP_SYNC;

pub(in crate::backend::cpu) fn run(module: &Module<'_>, function: Value, warp_size: u32) {
    let header = block_function::scratch(function);
    let setup = Builder::before(function.entry_block().start());
    // What the last mark said. One operation may hold several meetings.
    let said = [32, 64, 32].map(|bits| (module.int(bits), setup.alloca(module.int(bits))));
    said.iter().for_each(|&(ty, variable)| _ = setup.store(ty.zero(), variable));
    drop(setup);
    for mark in module.calls_in(function, STOP) {
        let b = Builder::before(mark);
        mark.arguments().into_iter().zip(said).for_each(|(value, (_, variable))| _ = b.store(value, variable));
        mark.erase();
    }
    for meeting in module.calls_in(function, CPU_WARP_SYNC) {
        let Some(next) = meeting.next() else { continue };
        let b = Builder::before(next);
        let thread = block_function::linear_id(&b);
        let lanes = [b.and(thread, b.i32(warp_size - 1)), b.widen(meeting.operand(0)), b.widen(meeting)];
        let said = said.map(|(ty, variable)| b.load(ty, variable));
        hook(&b, "met", b.void(), &[&[header, thread][..], &lanes, &said].concat());
    }
    for mark in module.calls_in(function, PASSED) {
        let b = Builder::before(mark);
        hook(&b, "passed", b.void(), &[vec![header, block_function::linear_id(&b)], mark.arguments()].concat());
        mark.erase();
    }
}
