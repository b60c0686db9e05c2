//! Launches each kernel beside its twin: with views that just hold its accesses, and with each one element shorter.

use crate::device::Place;
use crate::host::{self, Array, Memory, Panic, Twin};
use crate::{kernels, twins};
use choir_rt::prelude::*;
use fastrand::Rng;

/// The sets of arguments for each kernel. One that takes the host too long does not count, up to a point.
const TRIALS: usize = 10;
const MOST_TRIES: usize = 30;
/// The length of the views by which the host finds out what a kernel needs.
const AMPLE: usize = 2000;
/// The elements on each side of a view, and what they hold. It keeps the view aligned for the fastest entry.
const MARGIN: usize = 64;
const GUARD: u32 = 0xDEAD_BEEF;

struct Subject {
    seed: u64,
    layout: Layout,
    twin: Twin,
    launch: fn(&Device, Arguments<'_>) -> choir_rt::Result<()>,
}

#[allow(dead_code, reason = "a few seeds may not use them all")]
#[derive(Clone, Copy)]
enum Layout {
    Threads([usize; 3]),
    Flat,
    Grid,
}

struct Arguments<'a> {
    extent: [usize; 2],
    numbers: [usize; 4],
    bytes: &'a View<u8>,
    table: &'a View<[u8; 16]>,
    a: &'a View<u32>,
    b: &'a View<u32>,
    marks: &'a mut View<u32>,
    sums: &'a mut View<u32>,
    results: &'a mut View<u32>,
}

#[derive(Debug)]
struct Trial {
    /// The blocks of the grid, or the columns and rows of the output.
    extent: [usize; 2],
    numbers: [usize; 4],
    bytes: Vec<u8>,
    table: [u8; 16],
}

impl Trial {
    fn new(rng: &mut Rng, layout: Layout) -> Self {
        // Small numbers, and now and then those beside one place where some type wraps.
        let edge: usize = rng.choice([0, 1 << 7, 1 << 8, 1 << 8, 1 << 16, 1 << 31, 1 << 32, 1 << 63]).unwrap();
        let numbers = [(); 4].map(|()| match rng.u8(..12) {
            0 => edge.wrapping_add_signed(rng.isize(-8..6)),
            1..=4 => rng.usize(..5),
            _ => rng.usize(..20),
        });
        let extent = match layout {
            Layout::Threads(_) => [rng.usize(1..=2), 1],
            Layout::Flat => [rng.usize(1..40), 1],
            Layout::Grid => [rng.usize(1..20), rng.usize(1..4)],
        };
        let len = if rng.u8(..3) == 0 { rng.usize(250..600) } else { rng.usize(..8) };
        Self { extent, numbers, bytes: (0..len).map(|_| rng.u8(..12)).collect(), table: [(); 16].map(|()| rng.u8(..9)) }
    }

    /// The threads of each block. An output's elements are each a block of their own.
    fn blocks(&self, layout: Layout) -> Vec<Vec<Place>> {
        let [columns, rows] = self.extent;
        let Layout::Threads(size @ [width, height, _]) = layout else {
            let element = |g| vec![Place { x: g % columns, y: g / columns, t: 0, threads: 1, g }];
            return (0..columns * rows).map(element).collect();
        };
        let threads = size.iter().product();
        let place = |block, t| Place {
            x: block * width + t % width,
            y: t / width % height,
            t,
            threads,
            g: block * threads + t,
        };
        (0..columns).map(|block| (0..threads).map(|t| place(block, t)).collect()).collect()
    }
}

/// The device, and what `a`, `b`, `marks`, `sums` and `results` start as.
struct Bench {
    dev: Device,
    contents: [Vec<u32>; 5],
}

/// What the host made of a launch.
struct Expected {
    arrays: [Array; 5],
    panics: Vec<Panic>,
}

impl Bench {
    fn on_host(&self, subject: &Subject, trial: &Trial, lengths: [usize; 5]) -> Option<Expected> {
        let arrays = std::array::from_fn(|which| Array::new(&self.contents[which][..lengths[which]]));
        let memory = Memory { numbers: trial.numbers, bytes: trial.bytes.clone(), table: trial.table, arrays };
        let warp_size = self.dev.properties().warp_size;
        let panics = host::run(subject.twin, &memory, &trial.blocks(subject.layout), warp_size)?;
        Some(Expected { arrays: memory.arrays, panics })
    }

    /// Gives whether the launch rightly panicked, or else what is wrong.
    fn compare(
        &self,
        subject: &Subject,
        trial: &Trial,
        lengths: [usize; 5],
    ) -> Result<bool, Box<dyn std::error::Error>> {
        let expected = self.on_host(subject, trial, lengths).ok_or("shorter views took the host longer")?;
        let guarded =
            |which: usize| [&[GUARD; MARGIN], &self.contents[which][..lengths[which]], &[GUARD; MARGIN]].concat();
        let mut buffers = (0..5).map(|which| self.dev.upload(&guarded(which))).collect::<Result<Vec<_>, _>>()?;
        let views = buffers.iter_mut().zip(lengths).map(|(buffer, len)| buffer.slice_mut(MARGIN..MARGIN + len));
        let Ok([a, b, marks, sums, results]) = <[_; 5]>::try_from(views.collect::<Result<Vec<_>, _>>()?) else {
            unreachable!("there are five buffers")
        };
        let (bytes, table) = (&self.dev.upload(&trial.bytes)?, &self.dev.upload(&[trial.table])?);
        let Trial { extent, numbers, .. } = *trial;
        (subject.launch)(&self.dev, Arguments { extent, numbers, bytes, table, a, b, marks, sums, results })?;
        let ended = self.dev.synchronize();

        for (buffer, len) in buffers.iter().zip(lengths) {
            let margins = [buffer.slice(..MARGIN)?.to_vec()?, buffer.slice(MARGIN + len..)?.to_vec()?];
            if margins.concat() != [GUARD; 2 * MARGIN] {
                return Err("it wrote outside a view".into());
            }
        }
        match ended {
            Err(error) if expected.panics.iter().any(|panic| reports(&error.to_string(), panic)) => return Ok(true),
            Ok(()) if expected.panics.is_empty() => {}
            _ => return Err(format!("it gave {ended:?}, and the host's panics are {:?}", expected.panics).into()),
        }
        for ((buffer, len), array) in buffers.iter().zip(lengths).zip(expected.arrays) {
            let (found, wanted) = (buffer.slice(MARGIN..MARGIN + len)?.to_vec()?, array.written.into_inner());
            if found != wanted {
                return Err(format!("it wrote {found:?}, and the host {wanted:?}").into());
            }
        }
        Ok(false)
    }

    /// The lengths to try, or none if the trial takes too long.
    fn cuts(&self, subject: &Subject, trial: &Trial) -> Option<Vec<[usize; 5]>> {
        let threads = trial.blocks(subject.layout).iter().map(Vec::len).sum();
        let ample = self.on_host(subject, trial, [AMPLE, AMPLE, AMPLE, AMPLE, threads])?;
        let mut fitting = ample.arrays.map(|array| array.needed.get());
        fitting[4] = threads;
        let one_less = (0..4).filter(|&which| fitting[which] > 0).map(|which| {
            let mut lengths = fitting;
            lengths[which] -= 1;
            lengths
        });
        Some(one_less.chain([fitting]).collect())
    }
}

fn reports(error: &str, Panic { line, message }: &Panic) -> bool {
    error.contains(&format!("kernels.rs:{line}:")) && error.contains(&format!(": {message} (thread"))
}

#[test]
fn random_kernels_match_the_host() {
    let subjects = include!(concat!(env!("OUT_DIR"), "/subjects.rs"));
    let mut rng = Rng::with_seed(0);
    let contents = [true, true, false, true, false]
        .map(|is_random| (0..AMPLE).map(|_| if is_random { rng.u32(..) } else { 0 }).collect());
    let bench = Bench { dev: Device::best().unwrap(), contents };
    let (mut finished, mut panicked, mut faults) = (0, 0, Vec::new());
    for subject in &subjects {
        let mut rng = Rng::with_seed(subject.seed);
        let trials = (0..MOST_TRIES).map(|_| Trial::new(&mut rng, subject.layout));
        'kernel: for (cuts, trial) in trials.filter_map(|it| Some((bench.cuts(subject, &it)?, it))).take(TRIALS) {
            for lengths in cuts {
                match bench.compare(subject, &trial, lengths) {
                    Ok(true) => panicked += 1,
                    Ok(false) => finished += 1,
                    Err(fault) => {
                        faults.push(format!("k{}, with lengths {lengths:?} and {trial:?}: {fault}", subject.seed));
                        break 'kernel;
                    }
                }
            }
        }
    }
    println!("{} kernels: {finished} launches gave the host's results, and {panicked} its panic", subjects.len());
    assert!(faults.is_empty(), "in {}/kernels.rs:\n{}", env!("OUT_DIR"), faults.join("\n"));
    assert!(finished >= subjects.len() && panicked >= subjects.len(), "the trials show too little");
}
