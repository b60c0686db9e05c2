//! The choice of a kernel.

use super::problem::Problem;
use super::task::{Splits, Task};
use super::{cpu, plain, warp, warpgroup, wave};
use crate::method::Method;
use crate::tuner;
use choir_rt::{Backend, Buffer, Device, Error, ErrorKind, Queue, Result};

/// With no more rows than this, a matrix instruction's tile would be mostly padding.
const FEW_ROWS: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Choice {
    method: Method,
    splits: Splits,
}

impl Choice {
    /// Queues the task, or gives `false` if this way does not suit the device or the views.
    fn launch(self, on: &impl Queue, task: &mut Task<'_>) -> Result<bool> {
        task.splits = self.splits;
        match (self.method, on.device().backend()) {
            (Method::Plain, Backend::Cpu) => cpu::launch(on, task).map(|()| true),
            (Method::Plain, _) => plain::launch(on, task).map(|()| true),
            (Method::SmallTiles, Backend::Hip) => wave::launch(on, task),
            (Method::Pipelined, Backend::Cuda) => warp::launch(on, task),
            (Method::Warpgroup, Backend::Cuda) => warpgroup::launch(on, task),
            _ => Ok(false),
        }
    }
}

/// Runs the task by the first of `methods` that suits it. If there are several, the tuner may know better.
pub fn run(methods: &[Method], splits: Option<usize>, on: impl Queue, task: &mut Task<'_>) -> Result<()> {
    let usual = |&method: &Method| {
        // The plain kernels' blocks are small. Four each hide the latency of memory, or let a CPU's threads end together.
        let fill = if method == Method::Plain { 4 } else { 2 };
        Choice { method, splits: splits.map_or(Splits::Fill(fill), Splits::Exactly) }
    };
    let prefers_plain = task.problem.rows() <= FEW_ROWS && methods.contains(&Method::Plain);
    let defaults = if prefers_plain { &[Method::Plain] } else { methods }.iter();
    let is_apt =
        |&&method: &&Method| method != Method::Warpgroup || methods.len() == 1 || warpgroup::gains(on.device(), task);
    let defaults: Vec<Choice> = defaults.filter(is_apt).map(usual).collect();
    let is_free = methods.len() > 1 && splits.is_none();
    let tuned = if is_free && tuner::is_on() { tune(&on, task, methods, defaults.clone())? } else { None };
    for choice in tuned.into_iter().chain(defaults) {
        if choice.launch(&on, task)? {
            return Ok(());
        }
    }
    let reason = format_args!("attention: none of {methods:?} runs on {} for these views", on.device().name());
    Err(Error::new(ErrorKind::Unsupported, reason))
}

/// The trials take the cache as full, since a choice serves every length. They write to a buffer of their own.
fn tune(on: &impl Queue, task: &Task<'_>, methods: &[Method], mut candidates: Vec<Choice>) -> Result<Option<Choice>> {
    for &method in methods {
        let others = [0, 1, 2, 4, 8].map(|fill| Choice { method, splits: Splits::Fill(fill) });
        candidates.extend(others.into_iter().filter(|other| !candidates.contains(other)).collect::<Vec<_>>());
    }
    let offset = task.out.addr() as usize % 16 / 2;
    let mut scratch: Option<Buffer<u16>> = None;
    let trial = |device: &Device, choice: Choice| {
        let scratch = match &mut scratch {
            Some(scratch) => scratch,
            None => scratch.insert(device.zeros(offset + task.out.len())?),
        };
        let Task { problem, q, k, v, splits, .. } = *task;
        choice.launch(device, &mut Task { problem, q, k, v, out: scratch.slice_mut(offset..)?, lengths: None, splits })
    };
    let Problem { kind, cache_kind, head_size, after, .. } = task.problem;
    let sizes = [task.problem.all_heads(), task.problem.rows() as usize, task.most_keys()];
    let [heads, rows, keys] = sizes.map(tuner::size_class);
    let mask = if after == 0 { ",causal" } else { "" };
    let alignment = if task.is_chunked() { ",aligned" } else { "" };
    let class = format_args!("{heads}x{rows}x{keys}x{head_size} {kind:?},{cache_kind:?}{mask}{alignment}");
    tuner::choose(on, "attention", class, &candidates, trial)
}
