//! The cluster's barrier, and addresses in its other blocks.

use super::Decoder;
use crate::failure::{Result, invalid, violation};
use crate::machine::each_lane;
use crate::machine::neighbours::{RANK_SHIFT, offset};
use crate::machine::program::{Collective, Meeting, Op, SINK};
use crate::machine::spaces::SHARED_WINDOW;
use crate::ptx::{Space, Type};

impl Decoder<'_, '_> {
    pub(super) fn cluster_barrier(&mut self) -> Result {
        self.needs_target(90)?;
        self.arity(0)?;
        let waits = self.required(&["arrive", "wait"])? == "wait";
        self.choice(if waits { &["acquire"] } else { &["release", "relaxed"] });
        if self.flag("aligned") {
            let mask = self.constant(u32::MAX.into());
            self.emit(Op::Collective(Collective { kind: Meeting::Sync, mask, results: [SINK; 2], sources: [SINK; 3] }));
        }
        if waits {
            self.wait_until(None, |warp, spaces, mask| {
                let mut over = 0;
                each_lane(mask, |lane| {
                    over |= u32::from(spaces.neighbours.barrier.wait(&mut warp.threads[lane].ticket)?) << lane;
                    Ok(())
                })?;
                Ok(over)
            });
        } else {
            self.effect(|warp, spaces, mask| {
                each_lane(mask, |lane| spaces.neighbours.barrier.arrive(&mut warp.threads[lane].ticket))
            });
        }
        Ok(())
    }

    /// `mapa` and `getctarank`.
    pub(super) fn cluster_address(&mut self, name: &str) -> Result {
        self.needs_target(90)?;
        let (space, ty) = (self.space(), self.ty()?);
        let window = match space {
            Space::Generic if ty.bits == 64 => SHARED_WINDOW,
            Space::Cluster => 0,
            _ => return Err(invalid!("it takes a generic address of 64 bits, or one in .shared::cluster")),
        };
        if name == "getctarank" {
            return self.map(Type::B32, [ty], move |[address]| ty.extend(address).wrapping_sub(window) >> RANK_SHIFT);
        }
        let (result, [address, rank]) = (self.result(0, ty)?, self.sources(1, [ty, Type::B32])?);
        self.effect(move |warp, spaces, mask| {
            each_lane(mask, |lane| {
                let address = ty.extend(warp.registers[address][lane]);
                if address.wrapping_sub(window) >> 32 != 0 {
                    return Err(violation!(INVALID_ADDRESS_SPACE, "{address:#x} is not in shared memory"));
                }
                // Programs map ranks that they never use, so one that is too large faults only at an access.
                let rank = Type::B32.extend(warp.registers[rank][lane]).min(spaces.neighbours.blocks.len() as u64);
                warp.registers[result][lane] = window + (rank << RANK_SHIFT) + offset(address);
                Ok(())
            })
        });
        Ok(())
    }
}
