//! One warp's `wgmma`s, between their start and the wait for them.
//!
//! A product is computed at once, and its sums are hidden until the wait. A register has 64 bits here, so a sum goes in
//! the upper half, and the lower holds a NaN that names the group. Arithmetic sees the NaN. A `mov` carries both halves,
//! which is right because `ptxas` takes it as another name for the same register.
//!
//! A fence or a wait leaves a seal in the upper half, which any other instruction that writes the register breaks.

use super::program::{Lanes, Reg};
use crate::failure::{Result, violation};

/// With the low byte of a group's number, a NaN in every format.
const IN_FLIGHT: u32 = 0x7FCD_7F00;
const SEAL: u64 = 0x5EA1_ED00 << 32;
const LOW: u64 = u32::MAX as u64;

#[derive(Default)]
pub struct Products {
    /// The accumulators, and all that they are moved to or from.
    registers: Vec<Reg>,
    /// The oldest first.
    pending: Vec<Product>,
    /// How many groups the warp has committed.
    committed: u64,
    /// There has been a fence since the latest wait.
    is_fenced: bool,
    has_ever_fenced: bool,
}

struct Product {
    group: u64,
    /// A factor in registers, and what they held.
    factor: Vec<(Reg, Lanes)>,
}

/// The low byte of the group's number.
fn group_in_flight(value: u64) -> Option<u8> {
    (value as u32 & !0xFF == IN_FLIGHT).then_some(value as u8)
}

impl Products {
    pub(super) fn new(registers: Vec<Reg>) -> Self {
        Self { registers, ..Self::default() }
    }

    pub(super) fn restart(&mut self) {
        *self = Self::new(std::mem::take(&mut self.registers));
    }

    pub fn fence(&mut self, registers: &mut [Lanes]) {
        self.is_fenced = true;
        self.has_ever_fenced = true;
        for &register in &self.registers {
            let at_rest = registers[register].iter_mut().filter(|value| group_in_flight(**value).is_none());
            at_rest.for_each(|value| *value = SEAL | *value & LOW);
        }
    }

    /// Checks that a product may start, and uncovers the sums that it adds to.
    pub fn prepare(&self, registers: &mut [Lanes], sums: &[Reg], has_factor_in_registers: bool) -> Result {
        let mut is_ordered = if has_factor_in_registers { self.is_fenced } else { self.has_ever_fenced };
        for &register in sums {
            for value in &mut registers[register] {
                if group_in_flight(*value).is_some() {
                    *value >>= 32;
                } else {
                    // Compilers put the move of a first zero after the fence, and `ptxas` mends that.
                    is_ordered &= *value & !LOW == SEAL || *value & LOW == 0 && self.is_fenced;
                }
            }
        }
        if is_ordered {
            Ok(())
        } else {
            Err(violation!(LAUNCH_FAILED, "no `wgmma.fence` follows the writes to its registers"))
        }
    }

    /// Hides the sums of a product that has been computed.
    pub fn start(&mut self, registers: &mut [Lanes], sums: &[Reg], factor: &[Reg]) {
        let cover = u64::from(IN_FLIGHT | u32::from(self.committed as u8));
        for &register in sums {
            registers[register] = registers[register].map(|sum| sum << 32 | cover);
        }
        let factor = factor.iter().map(|&register| (register, registers[register])).collect();
        self.pending.push(Product { group: self.committed, factor });
    }

    pub fn commit(&mut self) {
        self.committed += 1;
    }

    /// How many products a wait that leaves so many groups pending would not cover.
    pub fn left_by(&self, groups: u64) -> usize {
        self.pending.iter().filter(|product| product.group + groups >= self.committed).count()
    }

    /// Completes all but the latest `left` products.
    pub fn complete(&mut self, registers: &mut [Lanes], left: usize) -> Result {
        let mut is_done = [false; 256];
        for product in self.pending.drain(..self.pending.len() - left) {
            self.is_fenced = false;
            is_done[usize::from(product.group as u8)] = true;
            let is_changed =
                |&(register, held): &(Reg, Lanes)| registers[register].map(|x| x & LOW) != held.map(|x| x & LOW);
            if product.factor.iter().any(is_changed) {
                return Err(violation!(
                    LAUNCH_FAILED,
                    "the registers of a `wgmma`'s factor were written before this wait"
                ));
            }
        }
        for &register in &self.registers {
            for value in &mut registers[register] {
                if group_in_flight(*value).is_some_and(|group| is_done[usize::from(group)]) {
                    *value = SEAL | *value >> 32;
                }
            }
        }
        Ok(())
    }
}
