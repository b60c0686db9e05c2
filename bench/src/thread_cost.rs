//! Counts the instructions that a thread runs, from a listing of any GPU's code, and compares two for equal work.

use std::cmp::Reverse;
use std::ops::Add;

/// What the source asks for, and so any compiler's code must do.
#[derive(Clone, Copy, Default)]
pub struct Work {
    /// Words of global or shared memory that are read or written. A narrower access counts as one.
    pub words: usize,
    /// Floating-point additions and multiplications. A fused one counts as two.
    pub flops: usize,
}

const MEASURES: [fn(Work) -> usize; 2] = [|work| work.words, |work| work.flops];

pub struct Instruction {
    pub work: Work,
    /// Whether the next instruction can follow it, in a thread that does not panic.
    pub falls_through: bool,
    /// The indices of the instructions that it may branch to.
    pub targets: Vec<usize>,
    /// Whether the thread may end here.
    pub exits: bool,
}

/// A way forwards through the code.
#[derive(Clone, Copy, Default)]
struct Path {
    instructions: usize,
    work: Work,
}

impl Add<Work> for Path {
    type Output = Self;

    fn add(self, more: Work) -> Self {
        let work = Work { words: self.work.words + more.words, flops: self.work.flops + more.flops };
        Self { instructions: self.instructions + 1, work }
    }
}

impl Path {
    /// The most work, and then the fewest instructions. That passes over early exits, slow paths for rare numbers, and
    /// the checked copy of a loop.
    fn rank(self) -> (usize, Reverse<usize>) {
        (self.work.words + self.work.flops, Reverse(self.instructions))
    }
}

/// The best path that ends with an instruction, and the instruction before that one.
#[derive(Clone, Copy)]
struct Arrival {
    path: Path,
    from: Option<usize>,
}

fn arrivals(code: &[Instruction], first: usize) -> Vec<Option<Arrival>> {
    let mut best = vec![None; code.len() + 1];
    best[first] = Some(Arrival { path: Path::default(), from: None });
    for (at, instruction) in code.iter().enumerate().skip(first) {
        let Some(arrival) = &mut best[at] else { continue };
        arrival.path = arrival.path + instruction.work;
        let onwards = Arrival { path: arrival.path, from: Some(at) };
        let branch = instruction.targets.iter().copied().filter(|&to| to > at);
        for next in instruction.falls_through.then_some(at + 1).into_iter().chain(branch) {
            best[next] = best[next].into_iter().chain([onwards]).max_by_key(|it| it.path.rank());
        }
    }
    best
}

pub struct ThreadCost {
    /// From the start to the end, once through each loop on the way.
    whole: Path,
    /// A trip through the innermost loop on that way that does the most.
    hot_loop: Option<Path>,
}

/// Our instructions and the peer's, for equal work.
#[derive(Clone, Copy)]
pub struct Counts {
    pub ours: f64,
    pub peer: f64,
}

impl ThreadCost {
    pub fn of(code: &[Instruction]) -> Option<Self> {
        let from_start = arrivals(code, 0);
        let ends = (0..code.len()).filter(|&at| code[at].exits).filter_map(|at| Some((at, from_start[at]?.path)));
        let (end, whole) = ends.max_by_key(|(_, path)| path.rank())?;
        let way: Vec<usize> = std::iter::successors(Some(end), |&at| from_start[at]?.from).collect();

        let back_edges =
            (0..code.len()).flat_map(|at| code[at].targets.iter().map(move |&to| (to, at))).filter(|(to, at)| to <= at);
        let trips = back_edges.filter_map(|(head, end)| Some((head..=end, arrivals(code, head)[end]?.path)));
        let loops: Vec<_> = trips.filter(|(span, trip)| way.contains(span.start()) && trip.rank().0 > 0).collect();
        let innermost = loops.iter().filter(|(outer, _)| {
            !loops.iter().any(|(inner, _)| inner.start() > outer.start() && inner.end() <= outer.end())
        });
        Some(Self { whole, hot_loop: innermost.map(|(_, trip)| *trip).max_by_key(|trip| trip.rank()) })
    }

    /// For a thread that takes a whole chunk of elements. Only the grid's last threads, which may get fewer, loop.
    pub fn of_chunk(mut code: Vec<Instruction>) -> Option<Self> {
        let looping = Self::of(&code);
        let heads: Vec<usize> =
            (0..code.len()).flat_map(|at| code[at].targets.iter().copied().filter(move |&to| to <= at)).collect();
        for head in heads {
            code[head] = Instruction { work: Work::default(), falls_through: false, targets: Vec::new(), exits: false };
        }
        Self::of(&code).filter(|cost| cost.whole.work.words > 0).or(looping)
    }

    /// Whole threads. The one that has done less work goes round its hot loop until it has done as much. Ours may
    /// stand for several of the peer's, by taking that many `elements`.
    pub fn whole_threads(&self, peer: &Self, elements: usize) -> Counts {
        let plain =
            Counts { ours: self.whole.instructions as f64 / elements as f64, peer: peer.whole.instructions as f64 };
        let by = |measure: fn(Work) -> usize| {
            let lead = measure(self.whole.work) as f64 / elements as f64 - measure(peer.whole.work) as f64;
            let behind = if lead > 0.0 { peer } else { self };
            let trip = behind.hot_loop.filter(|trip| measure(trip.work) > 0)?;
            let more = lead.abs() * trip.instructions as f64 / measure(trip.work) as f64;
            Some(if lead > 0.0 {
                Counts { peer: plain.peer + more, ..plain }
            } else {
                Counts { ours: plain.ours + more, ..plain }
            })
        };
        least_flattering(by).unwrap_or(plain)
    }

    /// A trip of the peer's hot loop, and as much of ours. Code with no loop counts whole. There are no counts if neither
    /// has one.
    pub fn hot_loops(&self, peer: &Self) -> Option<Counts> {
        self.hot_loop.or(peer.hot_loop)?;
        let [ours, peer] = [self, peer].map(|cost| cost.hot_loop.unwrap_or(cost.whole));
        least_flattering(|measure| {
            let share = measure(peer.work) as f64 / measure(ours.work) as f64;
            share
                .is_normal()
                .then_some(Counts { ours: ours.instructions as f64 * share, peer: peer.instructions as f64 })
        })
    }
}

/// Needless loads or arithmetic would pass for work by one measure, but hardly by both.
fn least_flattering(counts_by: impl Fn(fn(Work) -> usize) -> Option<Counts>) -> Option<Counts> {
    MEASURES.into_iter().filter_map(counts_by).max_by(|a, b| (a.ours / a.peer).total_cmp(&(b.ours / b.peer)))
}
