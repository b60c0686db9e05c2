//! What kernels have done, in the units that a GPU's time goes by.

use crate::settings::CUDA;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};

/// The bytes that global memory moves at a time.
const SECTOR: u64 = 32;
const BANKS: usize = 32;
/// The bytes that a bank gives in one pass.
const WORD: u64 = 4;

static TOTAL: LazyLock<Mutex<Counts>> = LazyLock::new(Mutex::default);
/// Looking at addresses slows the emulator, so it starts when someone first reads a total.
static IS_WANTED: AtomicBool = AtomicBool::new(false);

/// How an instruction counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tally {
    /// `ptxas` removes nearly all of its kind.
    Free,
    Plain,
    Fma,
    TensorCore,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    /// By [`Tally`].
    executed: [u64; 4],
    sectors: u64,
    wavefronts: u64,
    conflicts: u64,
}

pub fn are_wanted() -> bool {
    CUDA.print_counts || IS_WANTED.load(Ordering::Relaxed)
}

/// The sum over all launches that have finished.
pub fn total(name: &str) -> Option<u64> {
    let (_, count) = TOTAL.lock().unwrap().named().into_iter().find(|&(known, _)| known == name)?;
    IS_WANTED.store(true, Ordering::Relaxed);
    Some(count)
}

impl Counts {
    #[inline]
    pub fn instruction(&mut self, tally: Tally) {
        self.executed[tally as usize] += 1;
    }

    /// One request to global memory, for the aligned pieces of up to 32 bytes at these addresses.
    pub fn global(&mut self, addresses: impl Iterator<Item = u64>) {
        let mut sectors: Vec<u64> = addresses.map(|address| address / SECTOR).collect();
        sectors.sort_unstable();
        sectors.dedup();
        self.sectors += sectors.len() as u64;
    }

    /// One request to shared memory, for `len` bytes at each lane's address. The banks serve as many lanes at a time as
    /// could ask for 128 bytes, and take a pass for each different word that those want of one bank.
    pub fn shared(&mut self, addresses: &[Option<u64>; 32], len: usize) {
        let words_each = (len as u64).div_ceil(WORD);
        for together in addresses.chunks(BANKS / words_each as usize) {
            let firsts = together.iter().flatten().map(|address| address / WORD);
            let mut words: Vec<u64> = firsts.flat_map(|first| first..first + words_each).collect();
            words.sort_unstable();
            words.dedup();
            let mut wanted = [0u64; BANKS];
            words.iter().for_each(|&word| wanted[word as usize % BANKS] += 1);
            let passes = wanted.into_iter().max().unwrap_or(0);
            self.wavefronts += passes;
            self.conflicts += passes.saturating_sub(1);
        }
    }

    fn named(&self) -> [(&'static str, u64); 6] {
        let [_, plain, fmas, tensor_core] = self.executed;
        [
            ("instructions", plain + fmas + tensor_core),
            ("tensor_instructions", tensor_core),
            ("fma_instructions", fmas),
            ("sectors", self.sectors),
            ("wavefronts", self.wavefronts),
            ("bank_conflicts", self.conflicts),
        ]
    }

    /// Takes the counts of a launch that has finished.
    pub fn report(&self, kernel: &str) {
        if CUDA.print_counts {
            let counts = self.named().map(|(name, count)| format!("{name}={count}"));
            eprintln!("choir-emulator: `{kernel}` {}", counts.join(" "));
        }
        let mut total = TOTAL.lock().unwrap();
        total.executed.iter_mut().zip(self.executed).for_each(|(total, count)| *total += count);
        total.sectors += self.sectors;
        total.wavefronts += self.wavefronts;
        total.conflicts += self.conflicts;
    }
}
