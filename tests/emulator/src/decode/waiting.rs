//! Instructions that wait for another warp or block. Each is a loop that gives up the warp's turn.

use super::Decoder;
use crate::failure::Result;
use crate::machine::program::{Op, Reg, SINK};
use crate::machine::{Spaces, Warp, lanes};

/// A wait that may end in vain.
#[derive(Clone, Copy)]
pub struct Limit {
    pub tries: u32,
    /// Is told whether the wait was over.
    pub result: Reg,
}

impl Decoder<'_, '_> {
    /// Repeats the instruction in each lane until `test`, which takes and gives a mask, says that its wait is over.
    pub(super) fn wait_until(
        &mut self,
        limit: Option<Limit>,
        test: impl Fn(&mut Warp, &mut Spaces, u32) -> Result<u32> + Send + Sync + 'static,
    ) {
        let again = self.temporary();
        let guard = self.guard.take();
        self.compute([again], [], |[]| [0]);
        self.guard = guard;
        self.effect(move |warp, spaces, mask| {
            let over = test(warp, spaces, mask)?;
            spaces.neighbours.has_progressed |= over != 0;
            warp.waiting = mask & !over;
            warp.yields = over != mask;
            warp.vain_tries = if over == mask { 0 } else { warp.vain_tries.wrapping_add(1) };
            let gives_up = limit.is_some_and(|limit| warp.vain_tries.is_multiple_of(limit.tries));
            for lane in lanes(mask) {
                let is_over = over >> lane & 1 == 1;
                warp.registers[again][lane] = (!is_over && !gives_up).into();
                warp.registers[limit.map_or(SINK, |limit| limit.result)][lane] = is_over.into();
            }
            Ok(())
        });
        self.guard = Some((again, true));
        self.emit(Op::Branch(self.index));
        // An instruction is counted at its last step, and a wait counts once.
        self.guard = guard;
        self.compute([], [], |[]| []);
    }
}
