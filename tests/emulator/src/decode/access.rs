//! Loads, stores and asynchronous copies. Memory is sequentially consistent here, so orderings change nothing.

use super::Decoder;
use crate::failure::{Result, invalid, violation};
use crate::machine::spaces::{read, write};
use crate::machine::{PendingCopy, Warp, each_lane, lanes};
use crate::memory::POISON;
use crate::ptx::{Operand, Space, Type};

pub const SCOPES: &[&str] = &["cta", "cluster", "gpu", "sys"];

impl Decoder<'_, '_> {
    /// Drops cache hints, and tells whether there is a cache-policy operand.
    pub(super) fn cache_hints(&mut self) -> bool {
        let has_policy = self.flag("L2::cache_hint");
        self.modifiers.retain(|name| !name.starts_with("L1::") && !name.starts_with("L2::"));
        has_policy
    }

    /// `createpolicy`. There is no cache, so any number will do.
    pub(super) fn cache_policy(&mut self) -> Result {
        self.required(&["fractional"])?;
        self.required(&["b64"])?;
        self.cache_hints();
        let result = self.result(0, Type::B64)?;
        self.compute([result], [], |[]| [0]);
        Ok(())
    }

    pub(super) fn vector_len(&mut self) -> usize {
        self.modifier(|name| name.strip_prefix('v')?.parse().ok().filter(|len| [2, 4, 8].contains(len))).unwrap_or(1)
    }

    pub(super) fn load_or_store(&mut self, name: &str) -> Result {
        let (stores, space, count, ty) = (name == "st", self.space(), self.vector_len(), self.ty()?);
        let ordering = self.choice(&["volatile", "relaxed", if stores { "release" } else { "acquire" }]);
        if ordering.is_some_and(|ordering| ordering != "volatile") {
            self.required(SCOPES)?;
            self.flag("mmio");
        }
        self.choice(if stores { &["wb", "cg", "cs", "wt"] } else { &["ca", "cg", "cs", "lu", "cv"] });
        self.flag("weak");
        if !stores && space == Space::Global {
            self.flag("nc");
        }
        let has_policy = self.cache_hints();
        self.arity(2 + usize::from(has_policy))?;
        let address = self.address(usize::from(!stores), space)?;
        let registers = self.vector(usize::from(stores), ty, count, !stores)?;
        let (size, len, polls) = (ty.size(), ty.size() * count, ordering.is_some());
        if stores {
            self.effect(move |warp, spaces, mask| {
                spaces.count(space, len, mask, |lane| address.of(&warp.registers, lane));
                each_lane(mask, |lane| {
                    let address = address.of(&warp.registers, lane);
                    let bytes = spaces.access(&mut warp.threads[lane].local, space, address, len, true)?;
                    for (index, &register) in registers.iter().enumerate() {
                        write(&mut bytes[index * size..][..size], warp.registers[register][lane]);
                    }
                    Ok(())
                })
            });
        } else {
            self.effect(move |warp, spaces, mask| {
                warp.polled |= polls;
                spaces.count(space, len, mask, |lane| address.of(&warp.registers, lane));
                each_lane(mask, |lane| {
                    let address = address.of(&warp.registers, lane);
                    let bytes = spaces.access(&mut warp.threads[lane].local, space, address, len, false)?;
                    for (index, &register) in registers.iter().enumerate() {
                        warp.registers[register][lane] = ty.extend(read(&bytes[index * size..][..size]));
                    }
                    Ok(())
                })
            });
        }
        Ok(())
    }

    /// Instructions that only affect timing or ordering.
    pub(super) fn hint(&mut self, name: &str) -> Result {
        match name {
            "membar" => _ = self.required(&["cta", "gl", "sys"])?,
            "griddepcontrol" => _ = self.required(&["launch_dependents", "wait"])?,
            "fence" if self.flag("proxy") => self.proxy_fence()?,
            "fence" => {
                self.choice(&["mbarrier_init", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"]);
                self.choice(&["sc", "acq_rel", "acquire", "release"]);
                self.required(SCOPES)?;
            }
            "nanosleep" => {
                self.required(&["u32"])?;
                self.sources(0, [Type::B32])?;
                self.effect(|warp, _, _| {
                    warp.polled = true;
                    Ok(())
                });
            }
            _ => {
                let space = self.space();
                self.choice(&["L1", "L2", "tensormap"]);
                self.cache_hints();
                self.address(0, space)?;
            }
        }
        Ok(())
    }

    fn proxy_fence(&mut self) -> Result {
        match self.required(&["async", "alias", "tensormap::generic"])? {
            "async" if self.space() != Space::Global => self.effect(|warp, spaces, _| {
                spaces.neighbours.own().memory.fence(warp.index);
                Ok(())
            }),
            "tensormap::generic" => {
                self.required(&["acquire", "release"])?;
                self.required(SCOPES)?;
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn copy_async(&mut self) -> Result {
        self.required(&["async"])?;
        self.needs_target(80)?;
        if self.flag("bulk") {
            return self.bulk_copy();
        }
        if self.flag("mbarrier") {
            return self.arrive_after_copies();
        }
        let form = self.required(&["ca", "cg", "commit_group", "wait_group", "wait_all"])?;
        if matches!(form, "ca" | "cg") {
            return self.start_copy(form);
        }
        if form != "wait_group" {
            self.effect(|warp, _, mask| {
                lanes(mask).for_each(|lane| warp.threads[lane].committed += 1);
                Ok(())
            });
        }
        if form != "commit_group" {
            let left_pending = if form == "wait_group" { self.immediate(0)? } else { 0 };
            self.effect(move |warp, spaces, mask| {
                each_lane(mask, |lane| {
                    let thread = &mut warp.threads[lane];
                    thread.deliver(spaces, thread.committed.saturating_sub(left_pending))
                })
            });
        }
        Ok(())
    }

    /// The target holds poison from now until the thread waits for the copy.
    fn start_copy(&mut self, form: &str) -> Result {
        let (has_policy, len) = (self.cache_hints(), self.immediate(2)? as usize);
        if (self.space(), self.space()) != (Space::Shared, Space::Global)
            || !(len == 16 || form == "ca" && [4, 8].contains(&len))
        {
            return Err(invalid!("it copies 4, 8 or 16 bytes (16 with .cg) from global to shared memory"));
        }
        let (to, from) = (self.address(0, Space::Shared)?, self.address(1, Space::Global)?);
        let source_len = match self.operands.get(3).filter(|_| self.operands.len() > 3 + usize::from(has_policy)) {
            None => self.constant(len as u64),
            Some(&Operand::Name(name, 0)) if self.register(name).is_some_and(|(_, width)| width == 1) => {
                let (size, ignores) = (self.temporary(), self.source(3, Type::PRED)?);
                self.compute([size], [ignores], move |[ignores]| [if ignores & 1 == 1 { 0 } else { len as u64 }]);
                size
            }
            Some(size) => self.value(size, Type::B32)?,
        };
        self.effect(move |warp, spaces, mask| {
            let reading = Warp::select(mask, |lane| warp.registers[source_len][lane] as u32 != 0);
            spaces.count(Space::Global, len, reading, |lane| from.of(&warp.registers, lane));
            spaces.count(Space::Shared, len, mask, |lane| to.of(&warp.registers, lane));
            each_lane(mask, |lane| {
                let (to, from) = (to.of(&warp.registers, lane), from.of(&warp.registers, lane));
                let (source_len, mut data) = (warp.registers[source_len][lane] as u32 as usize, [0; 16]);
                if source_len > len {
                    return Err(violation!(ILLEGAL_INSTRUCTION, "a source of {source_len} bytes for a copy of {len}"));
                }
                if source_len > 0 && !from.is_multiple_of(len as u64) {
                    return Err(violation!(MISALIGNED_ADDRESS, "misaligned: {len} bytes at {from:#x}"));
                }
                let piece = if source_len == len { len } else { 1 };
                for (bytes, address) in data[..source_len].chunks_mut(piece).zip(from..) {
                    bytes.copy_from_slice(spaces.access(&mut [], Space::Global, address, piece, false)?);
                }
                spaces.access(&mut [], Space::Shared, to, len, true)?.fill(POISON);
                let thread = &mut warp.threads[lane];
                thread.copies.push(PendingCopy { group: thread.committed, to, len, data });
                Ok(())
            })
        });
        Ok(())
    }
}
