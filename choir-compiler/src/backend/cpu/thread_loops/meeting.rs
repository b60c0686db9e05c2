//! Leaves a block's function at the barrier of its grid or cluster, and comes back to the region that follows.

use super::carried::Carried;
use super::region::ThreadLoop;
use super::{MEET, ScratchMap, SyncPoint, TurnRef};
use crate::ir::{Block, Builder, Module, Value};
use choir_abi::CpuTurn;
use std::mem::offset_of;

pub(super) struct Meetings {
    /// For each region, where the block goes once that is chosen.
    pub ways_in: Vec<Block>,
    /// The number of each region that follows a meeting, and where the block comes back to it.
    ways_back: Vec<(u32, Block)>,
    /// In the scratch space: the number of the region that the block waits in front of, or zero.
    place: Option<Value>,
}

impl Meetings {
    pub fn add(
        module: &Module<'_>,
        setup: &Builder,
        scratch: &mut ScratchMap,
        carried: &Carried,
        stops: &[SyncPoint],
        loops: &[ThreadLoop],
    ) -> Self {
        let mut this = Self { ways_in: loops.iter().map(|it| it.before).collect(), ways_back: Vec::new(), place: None };
        for (region, _) in (1..).zip(stops).filter(|(_, stop)| stop.call.callee_name() == MEET) {
            let place = *this.place.get_or_insert_with(|| {
                let place = scratch.take(setup, 4, 4);
                let start = Builder::before(loops[0].before.terminator());
                start.store(start.i32(0), place);
                place
            });
            let [leave, back] = [(); 2].map(|()| Builder::at_end(setup.block().function().append_block()));
            for (variable, ty) in carried.uniform_variables(region) {
                let kept = scratch.take(setup, module.size_of(ty), module.align_of(ty));
                leave.store(leave.load(ty, variable), kept);
                back.store(back.load(ty, kept), variable);
            }
            leave.store(leave.i32(region as u32), place);
            let turn = TurnRef::at(&leave, scratch.base);
            for flag in [offset_of!(CpuTurn, has_paused), offset_of!(CpuTurn, is_at_meeting)] {
                turn.raise(flag, leave.bool(true));
            }
            leave.ret(None);
            back.store(back.i32(0), place);
            back.jump(loops[region].before);
            this.ways_in[region] = leave.block();
            this.ways_back.push((region as u32, back.block()));
        }
        this
    }

    /// Where a block goes when it resumes, if it ever does. `after_pause` is for one that was at no meeting.
    pub fn resumption(&self, after_pause: Option<Block>) -> Option<Block> {
        let (Some(place), Some(&(_, first))) = (self.place, self.ways_back.first()) else { return after_pause };
        let b = Builder::at_end(first.function().append_block());
        let switch = b.switch(b.load(b.int_type(32), place), after_pause.unwrap_or(first));
        self.ways_back.iter().for_each(|&(region, back)| switch.add_case(b.i32(region), back));
        Some(b.block())
    }
}
