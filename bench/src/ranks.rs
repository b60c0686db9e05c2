//! Two ranks on the CPU: put and get beside `memcpy`, and all-reduce beside MPICH's.
//!
//! The suite starts this program again under `mpiexec`, so that both libraries run in the same processes.

use crate::harness::{Outcome, Report, race};
use choir_rt::Device;
use choir_rt::ranks::{Reduction, World};
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::CommunicatorCollectives;
use std::hint::black_box;
use std::process::Command;
use std::time::Instant;

const AS_RANK: &str = "CHOIR_BENCH_AS_RANK";
const COPIES: [usize; 3] = [64 << 10, 1 << 20, 64 << 20];
const REDUCTIONS: [usize; 4] = [8, 4 << 10, 256 << 10, 16 << 20];
const ROUNDS: usize = 15;

pub fn run(report: &mut Report) -> Outcome {
    // One thread for each rank, as `memcpy` and MPI have.
    let variables = [(AS_RANK, "1"), ("RAYON_NUM_THREADS", "1")];
    let output =
        Command::new("mpiexec.mpich").args(["-n", "2"]).arg(std::env::current_exe()?).envs(variables).output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    for line in String::from_utf8(output.stdout)?.lines() {
        if let [case, ours, peer] = line.split('\t').collect::<Vec<_>>()[..]
            && report.wants(case)
        {
            report.row(case, ours.parse()?, peer.parse()?, "us");
        }
    }
    Ok(())
}

/// Does a rank's part, if this process is one. Rank 0 prints the rows.
pub fn as_rank() -> Option<Outcome> {
    std::env::var_os(AS_RANK).map(|_| {
        let _universe = mpi::initialize_with_threading(mpi::Threading::Serialized);
        let world = World::join(&Device::open("cpu")?, 128 << 20)?;
        COPIES.into_iter().try_for_each(|bytes| copy(&world, bytes))?;
        REDUCTIONS.into_iter().try_for_each(|bytes| reduce(&world, bytes))
    })
}

fn copy(world: &World, bytes: usize) -> Outcome {
    // Some processors copy far more slowly between addresses that are a few bytes apart within their pages.
    let mut both = vec![7u8; 2 * bytes];
    let (source, target) = both.split_at_mut(bytes);
    let (heap, mut own) = (world.zeros::<u8>(bytes)?, world.device().upload(source)?);
    if world.rank() == 0 {
        let mut memcpy = || -> Outcome {
            black_box(&mut *target).copy_from_slice(black_box(source));
            Ok(())
        };
        // SAFETY: rank 1 only waits at the barrier.
        let put = race(|| Ok(unsafe { heap.put(1, 0, &own) }?), &mut memcpy)?;
        own.fill(0)?;
        let get = race(|| Ok(heap.get(1, 0, &mut own)?), &mut memcpy)?;
        assert!(own.to_vec()? == source);
        for (name, (ours, peer)) in [("put", put), ("get", get)] {
            println!("{name} {} KiB, memcpy\t{}\t{}", bytes >> 10, ours * 1e3, peer * 1e3);
        }
    }
    Ok(world.barrier()?)
}

/// `race` stops by the clock, which would let the ranks make different numbers of calls.
fn reduce(world: &World, bytes: usize) -> Outcome {
    let values: Vec<f32> = (0..bytes / 4).map(|i| (i % 1000 + world.rank()) as f32).collect();
    let (mut ours, mut theirs, all) = (world.device().upload(&values)?, values.clone(), SimpleCommunicator::world());
    world.all_reduce(Reduction::Sum, &mut ours)?;
    all.all_reduce_into(&values[..], &mut theirs[..], SystemOperation::sum());
    assert!(ours.to_vec()? == theirs);

    ours.fill(0.0)?;
    let (calls, mut best) = (((4 << 20) / bytes).clamp(1, 500), [f64::MAX; 2]);
    for _ in 0..ROUNDS {
        for (side, best) in best.iter_mut().enumerate() {
            all.barrier();
            let start = Instant::now();
            for _ in 0..calls {
                match side {
                    0 => world.all_reduce(Reduction::Sum, &mut ours)?,
                    _ => all.all_reduce_into(&values[..], &mut theirs[..], SystemOperation::sum()),
                }
            }
            *best = best.min(start.elapsed().as_secs_f64() * 1e6 / calls as f64);
        }
    }
    if world.rank() == 0 {
        println!("all-reduce {bytes} B of f32, MPICH\t{}\t{}", best[0], best[1]);
    }
    Ok(())
}
