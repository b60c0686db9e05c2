//! Looks for a race, by running a launch in several orders of events and comparing what it writes.

use super::history::History;
use super::order::Order;
use super::{HostBuffer, Job, Outcome, firmware};
use std::sync::OnceLock;

const SEED: &str = "CHOIR_AIE_SEED";
const TRIES: &str = "CHOIR_AIE_ORDERS";

static CHOSEN: OnceLock<Orders> = OnceLock::new();

/// The orders of events in which each launch runs.
#[derive(Clone, Copy, Default)]
pub struct Orders {
    /// Of the order whose results the launch gives, if that is not the usual one.
    pub seed: Option<u64>,
    /// The orders with the seeds from 1 to this must give the same.
    pub tries: u64,
}

impl Orders {
    /// Makes these the process's, whatever its variables say. Only the first call counts.
    pub fn choose(self) {
        CHOSEN.get_or_init(|| self);
    }

    pub(super) fn chosen() -> Outcome<Self> {
        let number = |name: &str| {
            let text = std::env::var_os(name).filter(|text| !text.is_empty());
            let text = text.map(|text| text.to_string_lossy().into_owned());
            text.map(|text| text.parse().map_err(|_| format!("{name} is `{text}`; make it a whole number"))).transpose()
        };
        match CHOSEN.get() {
            Some(orders) => Ok(*orders),
            None => Ok(Self { seed: number(SEED)?, tries: number(TRIES)?.unwrap_or(0) }),
        }
    }
}

/// What a run left in copies of the buffers that it may write. Any other has no bytes here.
struct Results {
    buffers: Vec<Vec<u8>>,
    history: History,
}

/// It leaves the job's buffers as they are.
///
/// # Safety
/// As for [`Job::simulate`].
pub unsafe fn search(job: &Job<'_>, first: Order, tries: u64) -> Outcome {
    if tries == 0 {
        return Ok(());
    }
    // SAFETY: the caller's promise.
    let run = |order| unsafe { Results::of(job, order) };
    let expected = run(first)?;
    for seed in 1..=tries {
        let again = format!("`choir run --seed {seed}`, or {SEED}={seed}, repeats that order");
        let found = run(Order::Seeded(seed));
        let found = found.map_err(|why| format!("race: in the order of seed {seed}, {why}\n  {again}"))?;
        let Some(difference) = expected.difference(&found, job) else { continue };

        // One change of speed alone that also does it points at the parties to the race.
        let differs = |order: &Order| run(*order).is_ok_and(|other| expected.difference(&other, job).is_some());
        let slowed = expected.history.runners.iter().copied().map(Order::Slow);
        let cause = match [Order::FastSequence].into_iter().chain(slowed).find(differs) {
            Some(Order::FastSequence) => "\n  the results also change if the sequence runs ahead of the array".into(),
            Some(Order::Slow(runner)) => format!("\n  the results also change if only {runner} is slow"),
            _ => String::new(),
        };
        return Err(format!(
            "race: in the order of seed {seed}, {difference}{cause}\n  {again}\n  \
             help: hold a lock from before the first use of a shared buffer until after the last, and have the \
             sequence wait before it changes what the array still uses"
        ));
    }
    Ok(())
}

impl Results {
    /// # Safety
    /// As for [`Job::simulate`].
    unsafe fn of(job: &Job<'_>, order: Order) -> Outcome<Self> {
        let copy = |buffer: &HostBuffer| match buffer.writes && buffer.bytes > 0 {
            // SAFETY: the caller's promise.
            true => unsafe { std::slice::from_raw_parts(buffer.start, buffer.bytes) }.to_vec(),
            false => Vec::new(),
        };
        let mut copies: Vec<Vec<u8>> = job.buffers.iter().map(copy).collect();
        let stand_in = |(buffer, copy): (&HostBuffer, &mut Vec<u8>)| match buffer.writes {
            true => HostBuffer { start: copy.as_mut_ptr(), ..*buffer },
            false => *buffer,
        };
        let buffers: Vec<HostBuffer> = job.buffers.iter().zip(&mut copies).map(stand_in).collect();
        // SAFETY: the caller's promise, and each copy is as long as its buffer and outlives the run.
        let history = unsafe { firmware::run(&Job { buffers: &buffers, ..*job }, order) }?;
        Ok(Self { buffers: copies, history })
    }

    /// Describes the first word that differs. A trace tells of the order, so it is left out.
    fn difference(&self, other: &Self, job: &Job<'_>) -> Option<String> {
        self.buffers.iter().zip(&other.buffers).enumerate().find_map(|(argument, (ours, theirs))| {
            let writers = |word| [self, other].into_iter().filter_map(move |run| run.history.writer(argument, word));
            let mut pairs = ours.as_chunks().0.iter().zip(theirs.as_chunks().0).enumerate();
            let (word, (ours, theirs)) =
                pairs.find(|(word, (ours, theirs))| ours != theirs && !writers(*word).any(|task| task.takes_trace))?;
            let [ours, theirs] = [*ours, *theirs].map(u32::from_le_bytes);
            let writer = writers(word).next().map(|task| format!("\n  that is written by {}", task.describe(job)));
            Some(format!(
                "the word at byte {} of argument {argument} is {theirs:#x} and not {ours:#x}{}",
                4 * word,
                writer.unwrap_or_default()
            ))
        })
    }
}
