//! The instructions on an `mbarrier`.

use super::Decoder;
use super::operands::Address;
use super::waiting::Limit;
use crate::failure::{Result, invalid, violation};
use crate::machine::mbarrier::Mbarrier;
use crate::machine::program::SINK;
use crate::machine::resident::Resident;
use crate::machine::spaces::classify;
use crate::machine::{Spaces, Warp, each_lane};
use crate::ptx::{Space, Type};

/// The turns after which a `try_wait` gives up.
const TRIES: u32 = 64;

/// The operand that names a barrier.
#[derive(Clone, Copy)]
struct Place {
    address: Address,
    is_generic: bool,
    may_be_remote: bool,
}

impl Place {
    /// The barrier's block, and its address there.
    fn find<'s>(self, warp: &Warp, spaces: &'s mut Spaces, lane: usize) -> Result<(&'s mut Resident, u64)> {
        let address = self.address.of(&warp.registers, lane);
        match if self.is_generic { classify(address) } else { (Space::Cluster, address) } {
            (Space::Cluster, address) => spaces.neighbours.find(address, self.may_be_remote),
            (space, _) => Err(violation!(INVALID_ADDRESS_SPACE, "an mbarrier in {space:?} memory")),
        }
    }
}

impl Decoder<'_, '_> {
    fn barrier_operand(&mut self, index: usize, may_be_remote: bool) -> Result<Place> {
        let space = self.space();
        if !(matches!(space, Space::Generic | Space::Shared) || space == Space::Cluster && may_be_remote) {
            return Err(invalid!("it cannot reach an mbarrier in the {space:?} space"));
        }
        Ok(Place {
            address: self.address(index, space)?,
            is_generic: space == Space::Generic,
            may_be_remote: may_be_remote && space != Space::Shared,
        })
    }

    pub(super) fn mbarrier(&mut self) -> Result {
        self.needs_target(80)?;
        self.required(&["b64"])?;
        self.choice(&["relaxed", "release", "acquire"]);
        self.choice(&["cta", "cluster"]);
        if let Some(form) = self.choice(&["arrive", "arrive_drop"]) {
            return self.arrive(form == "arrive_drop");
        }
        match self.required(&["init", "inval", "expect_tx", "complete_tx", "test_wait", "try_wait", "pending_count"])? {
            "init" => {
                let (place, [count]) = (self.barrier_operand(0, false)?, self.sources(1, [Type::B32])?);
                self.each_barrier(place, move |warp, lane, block, address| {
                    block.set_barrier(address, Some(Mbarrier::new(warp.registers[count][lane] as u32)?))
                });
            }
            "inval" => {
                let place = self.arity(1).and_then(|()| self.barrier_operand(0, false))?;
                self.each_barrier(place, |_, _, block, address| block.set_barrier(address, None));
            }
            "pending_count" => {
                let pending = |state| Mbarrier::decode(state).map_or(0, |barrier| barrier.pending as u64);
                self.map(Type::B32, [Type::B64], move |[state]| pending(state))?;
            }
            "test_wait" => self.barrier_wait(1)?,
            "try_wait" => self.needs_target(90).and_then(|()| self.barrier_wait(TRIES))?,
            form => {
                self.needs_target(90)?;
                let (place, [bytes]) = (self.barrier_operand(0, true)?, self.sources(1, [Type::B32])?);
                let sign = if form == "expect_tx" { 1 } else { -1 };
                self.each_barrier(place, move |warp, lane, block, address| {
                    let bytes = i64::from(warp.registers[bytes][lane] as u32);
                    block.change_barrier(address, |barrier| barrier.expect(sign * bytes)).map(drop)
                });
            }
        }
        Ok(())
    }

    /// `action` gets a lane, and its barrier's block and address.
    fn each_barrier(
        &mut self,
        place: Place,
        action: impl Fn(&mut Warp, usize, &mut Resident, u64) -> Result + Send + Sync + 'static,
    ) {
        self.effect(move |warp, spaces, mask| {
            each_lane(mask, |lane| {
                let (block, address) = place.find(warp, spaces, lane)?;
                action(warp, lane, block, address)
            })
        });
    }

    fn arrive(&mut self, drops_out: bool) -> Result {
        let expects_bytes = self.flag("expect_tx");
        let must_not_complete = self.flag("noComplete");
        if expects_bytes {
            self.needs_target(90)?;
        }
        let state = self.result(0, Type::B64)?;
        let place = self.barrier_operand(1, state == SINK)?;
        let is_counted = expects_bytes || must_not_complete || self.operands.len() > 2;
        let [amount] = if is_counted { self.sources(2, [Type::B32])? } else { [self.constant(1)] };
        self.each_barrier(place, move |warp, lane, block, address| {
            let amount = warp.registers[amount][lane] as u32;
            let (count, bytes) = if expects_bytes { (1, amount) } else { (amount, 0) };
            block.deliver(address)?;
            let before = block.change_barrier(address, |barrier| {
                barrier.expect(bytes.into())?;
                barrier.drop_out(if drops_out { count } else { 0 });
                barrier.arrive(count)
            })?;
            if must_not_complete && block.barrier(address)?.is_odd != before.is_odd {
                return Err(violation!(LAUNCH_FAILED, "an arrival with .noComplete ends the phase"));
            }
            warp.registers[state][lane] = before.encode();
            // Whoever waits for this goes first, which shows if it came too early.
            warp.yields |= !expects_bytes;
            Ok(())
        });
        Ok(())
    }

    fn barrier_wait(&mut self, tries: u32) -> Result {
        let by_parity = self.flag("parity");
        let has_time_limit = tries > 1 && self.operands.len() == 4;
        self.arity(3 + usize::from(has_time_limit))?;
        let (result, place) = (self.result(0, Type::PRED)?, self.barrier_operand(1, false)?);
        let phase = self.source(2, if by_parity { Type::B32 } else { Type::B64 })?;
        self.wait_until(Some(Limit { tries, result }), move |warp, spaces, mask| {
            let mut over = 0;
            each_lane(mask, |lane| {
                let phase = warp.registers[phase][lane];
                let is_odd = if by_parity { phase & 1 == 1 } else { Mbarrier::decode(phase)?.is_odd };
                let (block, address) = place.find(warp, spaces, lane)?;
                if block.barrier(address)?.is_odd == is_odd {
                    block.deliver(address)?;
                }
                over |= u32::from(block.barrier(address)?.is_odd != is_odd) << lane;
                Ok(())
            })?;
            Ok(over)
        });
        Ok(())
    }

    /// `cp.async.mbarrier.arrive`. The thread's copies complete at once.
    pub(super) fn arrive_after_copies(&mut self) -> Result {
        self.required(&["arrive"])?;
        self.required(&["b64"])?;
        self.arity(1)?;
        // Without `.noinc` the phase first needs one arrival more.
        let count = u32::from(self.flag("noinc"));
        let place = self.barrier_operand(0, false)?;
        self.effect(move |warp, spaces, mask| {
            each_lane(mask, |lane| {
                warp.threads[lane].deliver(spaces, u64::MAX)?;
                let (block, address) = place.find(warp, spaces, lane)?;
                block.change_barrier(address, |barrier| barrier.arrive(count)).map(drop)
            })
        });
        Ok(())
    }
}
