//! The ways to compute a product, and the choice among them.

use super::job::Job;
use super::operand::{Factor, Target};
use super::{cpu, plain, single, thin, warp, warpgroup, wave};
use crate::float::Kind;
use crate::method::{FASTEST_FIRST, Method};
use crate::tuner;
use choir_rt::{Backend, Buffer, Device, Error, ErrorKind, Queue, Result};
use half::{bf16, f16};

/// A kind of kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// For a few rows, which are multiplied as the other side streams past.
    Thin,
    /// By the tiles of a method.
    Tiled(Method),
    /// As [`Method::Plain`] on a GPU, with tiles four times as large.
    LargePlain,
}

/// One way to compute a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    /// The kind of kernel.
    pub family: Family,
    /// Whether it takes the product of the transposes.
    pub is_swapped: bool,
    /// On a GPU, k is split until each multiprocessor has this many blocks. With 0 it is never split.
    pub fill: usize,
}

const PLAIN: Family = Family::Tiled(Method::Plain);

impl Choice {
    /// All that the tuner may try on a kind of device.
    pub fn all(backend: Backend) -> Vec<Self> {
        let (families, fills): (Vec<Family>, &[usize]) = if backend == Backend::Cpu {
            (vec![Family::Thin, PLAIN], &[0])
        } else {
            let tiled = FASTEST_FIRST.iter().copied().map(Family::Tiled);
            (tiled.chain([Family::LargePlain, Family::Thin]).collect(), &[0, 1, 4])
        };
        let ways = |family| {
            fills.iter().flat_map(move |&fill| [false, true].map(|is_swapped| Self { family, is_swapped, fill }))
        };
        families.into_iter().flat_map(ways).collect()
    }

    /// The way in which a family is used unless the tuner knows better.
    fn usual(family: Family, device: &Device, job: &Job<'_>) -> Self {
        let is_cpu = device.backend() == Backend::Cpu;
        let is_swapped = match family {
            Family::Thin => job.n() < job.m(),
            _ if is_cpu => cpu::tiles::gains_by_swapping(job),
            // A GPU stores along rows.
            _ => !job.c.shape.is_row_major() && job.c.shape.rows.stride == 1,
        };
        let fill = match family {
            _ if is_cpu => 0,
            Family::Thin | PLAIN => 4,
            _ => 1,
        };
        Self { family, is_swapped, fill }
    }

    /// Queues the product, or gives `false` if this way does not suit it.
    pub(super) fn launch(self, on: &impl Queue, job: &mut Job<'_>) -> Result<bool> {
        let Self { family, is_swapped, fill } = self;
        let job = job.oriented(is_swapped);
        let backend = on.device().backend();
        let halves = Some(job.a.shape.kind).filter(|&kind| kind == job.b.shape.kind && kind != Kind::F32);
        match (family, backend) {
            (Family::Thin, Backend::Cpu) => cpu::thin::launch(on, job),
            (PLAIN, Backend::Cpu) => cpu::tiles::launch(on, job).map(|()| true),
            (_, Backend::Cpu) => Ok(false),
            (Family::Thin, _) => thin::launch(on, job, fill),
            (PLAIN, _) => plain::launch(on, job, fill).map(|()| true),
            (Family::LargePlain, _) => plain::launch_large(on, job, fill).map(|()| true),
            (Family::Tiled(method), _) => match (method, halves) {
                (Method::Pipelined, None) => single::launch(on, job, fill),
                (_, None) => Ok(false),
                (Method::SmallTiles, Some(Kind::F16)) if backend == Backend::Hip => wave::launch::<f16>(on, job, fill),
                (Method::SmallTiles, _) if backend == Backend::Hip => wave::launch::<bf16>(on, job, fill),
                (Method::SmallTiles, Some(Kind::F16)) => warp::launch_small::<f16>(on, job, fill),
                (Method::SmallTiles, _) => warp::launch_small::<bf16>(on, job, fill),
                (Method::Warpgroup, _) => warpgroup::launch(on, job, fill),
                _ => warp::launch_large(on, job, fill),
            },
        }
    }
}

/// The ways to try, in order. The last suits every product.
fn defaults(device: &Device, job: &Job<'_>) -> [Option<Choice>; 6] {
    let (narrow, wide) = (job.m().min(job.n()), job.m().max(job.n()));
    let usual = |family, is_apt: bool| is_apt.then(|| Choice::usual(family, device, job));
    if device.backend() == Backend::Cpu {
        let thin = Choice::usual(Family::Thin, device, job);
        return [
            Some(thin),
            Some(Choice { is_swapped: !thin.is_swapped, ..thin }),
            usual(PLAIN, true),
            None,
            None,
            None,
        ];
    }
    let has_tensor_cores = job.a.shape.kind == job.b.shape.kind && job.a.shape.kind != Kind::F32;
    // Tensor cores have arithmetic to spare for a tile that is mostly padding.
    let fills_large_tiles = if has_tensor_cores { wide > 64 || job.k() > 128 } else { narrow > 64 };
    let large_tiles = job.batches() * job.m().div_ceil(128) * job.n().div_ceil(128);
    let fills_device = large_tiles >= device.properties().multiprocessors;
    let has_wgmma = FASTEST_FIRST.contains(&Method::Warpgroup);
    [
        usual(Family::Thin, narrow <= if has_tensor_cores { 4 } else { 16 }),
        usual(Family::Tiled(Method::Warpgroup), has_wgmma && fills_large_tiles),
        usual(Family::Tiled(Method::Pipelined), fills_large_tiles),
        usual(Family::Tiled(Method::SmallTiles), true),
        usual(Family::LargePlain, narrow > 64 && fills_device),
        usual(PLAIN, true),
    ]
}

pub fn launch_best(on: &impl Queue, job: &mut Job<'_>) -> Result<()> {
    let defaults = defaults(on.device(), job).into_iter().flatten();
    let tuned = if tuner::is_on() { tune(on, job, defaults.clone().collect())? } else { None };
    launch_first(tuned.into_iter().chain(defaults), on, job)
}

/// It never splits k, so that one kernel does all.
pub fn launch_by(methods: &[Method], on: &impl Queue, job: &mut Job<'_>) -> Result<()> {
    let whole = |&method| Choice { fill: 0, ..Choice::usual(Family::Tiled(method), on.device(), job) };
    launch_first(methods.iter().map(whole).collect::<Vec<_>>().into_iter(), on, job)
}

fn launch_first(choices: impl Iterator<Item = Choice> + Clone, on: &impl Queue, job: &mut Job<'_>) -> Result<()> {
    for choice in choices.clone() {
        if choice.launch(on, job)? {
            return Ok(());
        }
    }
    let tried: Vec<Family> = choices.map(|choice| choice.family).collect();
    let reason = format_args!("matmul: none of {tried:?} runs on {} for these matrices", on.device().name());
    Err(Error::new(ErrorKind::Unsupported, reason))
}

/// The trials write to a buffer of their own, which has the strides and the alignment of `c`.
fn tune(on: &impl Queue, job: &Job<'_>, mut candidates: Vec<Choice>) -> Result<Option<Choice>> {
    let others = Choice::all(on.device().backend());
    candidates.extend(others.into_iter().filter(|other| !candidates.contains(other)).collect::<Vec<_>>());
    let offset = job.c.halfwords.addr() as usize % 16 / 2;
    let mut scratch: Option<Buffer<u16>> = None;
    let trial = |device: &Device, choice: Choice| {
        let scratch = match &mut scratch {
            Some(scratch) => scratch,
            None => scratch.insert(device.zeros(offset + job.c.halfwords.len())?),
        };
        let c = Target { halfwords: scratch.slice_mut(offset..)?, shape: job.c.shape };
        choice.launch(device, &mut Job { c, a: job.a, b: job.b, bias: job.bias, scaling: job.scaling })
    };
    let [batches, m, n, k] = [job.batches(), job.m(), job.n(), job.k()].map(tuner::size_class);
    let c = Factor { halfwords: &*job.c.halfwords, shape: job.c.shape };
    let [a, b, c] = [job.a, job.b.transposed(), c].map(layout_class);
    tuner::choose(on, "matmul", format_args!("{batches}x{m}x{n}x{k} {a} {b} {c}"), &candidates, trial)
}

fn layout_class(Factor { halfwords, shape }: Factor<'_>) -> String {
    let order = match (shape.columns.stride, shape.rows.stride) {
        (1, _) => "rows",
        (_, 1) => "columns",
        _ => "scattered",
    };
    let is_aligned = shape.is_in_runs(16 / shape.kind.bytes(), halfwords.addr());
    format!("{:?},{order}{}", shape.kind, if is_aligned { ",aligned" } else { "" })
}
