//! Atomics, in every space. The lanes take their turns in order.

use super::address::Address;
use super::decoder::fallible;
use crate::alu::{Brain, Float, Half, Lane, Nans, extremum};
use crate::chip::Family;
use crate::machine::Action;
use crate::machine::registers::Row;
use crate::machine::spaces::Space;
use crate::machine::waits::Registers;
use choir_driver_core::failure::{Result, violation};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// One that PCIe can carry.
    Basic,
    AddF32,
    Other,
}

/// What an atomic does to memory.
#[derive(Clone, Copy)]
pub struct Update {
    pub bytes: usize,
    kind: Kind,
    function: Function,
}

/// From the old value and the operands to the new value.
#[derive(Clone, Copy)]
enum Function {
    Binary(fn(u64, u64) -> u64),
    Ternary(fn(u64, u64, u64) -> u64),
}

use Function::{Binary, Ternary};

fn add<F: Float>(old: u64, operand: u64) -> u64 {
    F::nearest(F::from_word(old).wide() + F::from_word(operand).wide()).word()
}

fn add_pairs<F: Float>(old: u64, operand: u64) -> u64 {
    add::<F>(old, operand) | add::<F>(old >> 16, operand >> 16) << 16
}

fn of_floats<F: Float>(stem: &str) -> Option<Function> {
    Some(match stem {
        "add" => Binary(add::<F>),
        "min" | "min_num" => {
            Binary(|old, new| extremum(F::from_word(old), F::from_word(new), false, Nans::Never).word())
        }
        "max" | "max_num" => {
            Binary(|old, new| extremum(F::from_word(old), F::from_word(new), true, Nans::Never).word())
        }
        "cmpswap" | "cmpst" | "cmpstore" => {
            Ternary(
                |old, new, expected| if F::from_word(old).wide() == F::from_word(expected).wide() { new } else { old },
            )
        }
        _ => return None,
    })
}

fn of_ordered<T: Lane + Ord>(stem: &str) -> Option<Function> {
    Some(Binary(match stem {
        "min" => |old, new| T::from_word(old).min(T::from_word(new)).word(),
        "max" => |old, new| T::from_word(old).max(T::from_word(new)).word(),
        _ => return None,
    }))
}

fn of_bits(stem: &str) -> Option<Function> {
    Some(match stem {
        "swap" | "wrxchg" | "storexchg" => Binary(|_, new| new),
        "cmpswap" | "cmpst" | "cmpstore" => Ternary(|old, new, expected| if old == expected { new } else { old }),
        "add" => Binary(u64::wrapping_add),
        "sub" => Binary(u64::wrapping_sub),
        "rsub" => Binary(|old, operand| operand.wrapping_sub(old)),
        "csub" | "sub_clamp" => Binary(u64::saturating_sub),
        "cond_sub" => Binary(|old, operand| old.checked_sub(operand).unwrap_or(old)),
        "min" => Binary(u64::min),
        "max" => Binary(u64::max),
        "and" => Binary(|old, operand| old & operand),
        "or" => Binary(|old, operand| old | operand),
        "xor" => Binary(|old, operand| old ^ operand),
        "mskor" => Ternary(|old, cleared, set| old & !cleared | set),
        "inc" => Binary(|old, limit| if old >= limit { 0 } else { old + 1 }),
        "dec" => Binary(|old, limit| if old == 0 || old > limit { limit } else { old - 1 }),
        "wrap" => Ternary(|old, less, more| old.checked_sub(less).unwrap_or(old.wrapping_add(more))),
        _ => return None,
    })
}

/// Before gfx11 most names had no type: `smin_x2` is now `min_i64`.
fn stem_and_type(name: &str) -> (&str, &str) {
    if let Some(parts) = name.rsplit_once('_').filter(|&(_, ty)| ty != "x2") {
        return parts;
    }
    let (stem, size) = name.strip_suffix("_x2").map_or((name, 0), |stem| (stem, 1));
    match stem {
        "smin" | "smax" => (&stem[1..], ["i32", "i64"][size]),
        "umin" | "umax" => (&stem[1..], ["u32", "u64"][size]),
        "fmin" | "fmax" | "fcmpswap" => (&stem[1..], ["f32", "f64"][size]),
        _ => (stem, ["u32", "u64"][size]),
    }
}

impl Update {
    /// From the end of a mnemonic.
    pub fn named(name: &str) -> Option<Self> {
        let (stem, ty) = stem_and_type(name);
        let function = match (stem, ty) {
            ("pk_add", "f16") => Binary(add_pairs::<Half>),
            ("pk_add", "bf16") => Binary(add_pairs::<Brain>),
            (_, "f32") => of_floats::<f32>(stem)?,
            (_, "f64") => of_floats::<f64>(stem)?,
            (_, "i32") => of_ordered::<i32>(stem)?,
            (_, "i64") => of_ordered::<i64>(stem)?,
            (_, "u32" | "u64" | "b32" | "b64") => of_bits(stem)?,
            _ => return None,
        };
        let kind = match stem {
            "add" if ty == "f32" => Kind::AddF32,
            "add" | "sub" | "swap" | "cmpswap" if !ty.starts_with('f') => Kind::Basic,
            _ => Kind::Other,
        };
        Some(Self { bytes: if ty.ends_with("64") { 8 } else { 4 }, kind, function })
    }

    pub fn operands(self) -> usize {
        match self.function {
            Binary(_) => 1,
            Ternary(_) => 2,
        }
    }
}

/// Changes 4 or 8 bytes in one step, since the host and other processes may share them. Gives the old value, and
/// whether the new one differs.
fn exchange(bytes: &mut [u8], change: impl Fn(u64) -> u64) -> Result<(u64, bool)> {
    let start = bytes.as_mut_ptr();
    let outcome = match bytes.len() {
        // A buffer has nothing there.
        0 => Err(0),
        len if !start.addr().is_multiple_of(len) => return Err(violation!(ILLEGAL_ADDRESS, "a misaligned atomic")),
        4 => {
            // SAFETY: the bytes are aligned, and nothing else in this thread refers to them.
            let cell = unsafe { AtomicU32::from_ptr(start.cast()) };
            let changed = |old: u32| Some(change(old.into()) as u32).filter(|&new| new != old);
            cell.fetch_update(SeqCst, SeqCst, changed).map(u64::from).map_err(u64::from)
        }
        _ => {
            // SAFETY: as above, and there are eight.
            let cell = unsafe { AtomicU64::from_ptr(start.cast()) };
            cell.fetch_update(SeqCst, SeqCst, |old| Some(change(old)).filter(|&new| new != old))
        }
    };
    Ok((outcome.unwrap_or_else(|old| old), outcome.is_ok()))
}

pub struct Atomic {
    pub update: Update,
    pub address: Address,
    /// The first register of each.
    pub operands: [usize; 2],
    /// Where the old value goes.
    pub result: Option<usize>,
    pub filled: Option<Registers>,
    pub family: Family,
}

impl Atomic {
    /// Does one lane's update, and tells whether it changed memory.
    fn apply(&self, vectors: &mut [Row], lane: usize, space: Space, bytes: &mut [u8]) -> Result<bool> {
        if space == Space::Private {
            return Err(violation!(ILLEGAL_ADDRESS, "an atomic on scratch memory"));
        }
        let words = self.update.bytes / 4;
        let read = |first: usize| (0..words).map(|word| u64::from(vectors[first + word][lane]) << (32 * word)).sum();
        let [operand, second]: [u64; 2] = self.operands.map(read);
        // gfx90a's adder in the cache knows no denormals.
        let flushes = self.update.kind == Kind::AddF32 && self.family == Family::Cdna2 && space == Space::Global;
        let flush = |word: u64| if flushes { f32::from_word(word).flushed().word() } else { word };
        let (old, changed) = exchange(bytes, |old| match self.update.function {
            Binary(function) => flush(function(flush(old), flush(operand))),
            Ternary(function) => function(old, operand, second),
        })?;
        if let Some(first) = self.result {
            (0..words).for_each(|word| vectors[first + word][lane] = (old >> (32 * word)) as u32);
        }
        Ok(changed)
    }

    pub fn action(self) -> Action {
        let needs_device_memory = self.update.kind != Kind::Basic && !self.family.has_all_host_atomics();
        fallible(move |wave, spaces| {
            let targets = self.address.targets(wave)?;
            // An update that changes nothing, as when a lock is taken, is no progress.
            let mut changed = spaces.global.changed;
            let mut is_global = false;
            targets.visit(wave, spaces, self.update.bytes, true, |vectors, lane, bytes| {
                let (space, _) = targets.of_lane(lane);
                is_global |= space == Space::Global;
                changed |= self.apply(vectors, lane, space, bytes)? && space == Space::Global;
                Ok(())
            })?;
            spaces.global.changed = changed;
            if needs_device_memory && is_global && spaces.global.was_on_host() {
                return Err(violation!(LAUNCH_FAILED, "on this chip the atomic does not work on the host's memory"));
            }
            targets.issue(wave, self.family, self.filled.as_ref());
            if self.result.is_some() {
                wave.poll();
            }
            Ok(())
        })
    }
}
