//! Worlds of several ranks. Each test runs itself again in a process for each.

use crate::panics::look_up;
use crate::support::{StandIn, fails, is_emulated, skip};
use choir_rt::ErrorKind::{InvalidArgument, OutOfMemory, Panic, Rank, Unsupported};
use choir_rt::prelude::*;
use choir_rt::ranks::{self, Reduction, World};
use choir_rt::{Backend, Result};
use choir_runtime_tests::saxpy;
use std::process::{Child, Command, Stdio};

const CHILD: &str = "CHOIR_TEST_RANK";
const HEAP: usize = 1 << 20;

/// The command that runs the calling test again, after the words of `launcher`.
fn again(launcher: &[&str]) -> Command {
    let (mut command, thread) = (Command::new("env"), std::thread::current());
    let test = thread.name().expect("the harness names a test's thread");
    command.args(launcher).arg(std::env::current_exe().unwrap()).args(["--exact", test, "--nocapture"]);
    command.env(CHILD, "1").env("CHOIR_JOB", format!("{}-{test}", std::process::id()));
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn expect_passes(child: Child, count: usize) {
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(
        output.status.success() && stdout.matches("1 passed").count() == count,
        "{}\n{stdout}\n{stderr}",
        output.status
    );
}

/// Calls `body` in a process for each entry, which is the variables to set there.
fn in_processes(each: &[String], body: impl FnOnce() -> Result<()>) -> Result<()> {
    if std::env::var_os(CHILD).is_some() {
        return body();
    }
    let start = |variables: &String| again(&variables.split_whitespace().collect::<Vec<_>>()).spawn().unwrap();
    each.iter().map(start).collect::<Vec<_>>().into_iter().for_each(|child| expect_passes(child, 1));
    Ok(())
}

fn on_ranks(size: usize, variables: &str, body: impl FnOnce(World) -> Result<()>) -> Result<()> {
    let each: Vec<_> = (0..size).map(|rank| format!("RANK={rank} WORLD_SIZE={size} {variables}")).collect();
    in_processes(&each, || body(join(HEAP)?))
}

fn join(heap_bytes: usize) -> Result<World> {
    World::join(&ranks::device()?, heap_bytes)
}

fn own_rank() -> usize {
    std::env::var("RANK").unwrap().parse().unwrap()
}

/// Puts, gets and collectives, at lengths on both sides of each size at which they change their way.
fn move_data(world: &World) -> Result<()> {
    let (dev, rank, size) = (world.device(), world.rank(), world.size());
    let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
    let of = |rank: usize, len: usize| (0..len).map(|i| (i * 7 + rank * 1000) as u32).collect::<Vec<_>>();
    for len in [0, 1, 1024, 1025, 70_001] {
        let (inbox, own, mut back) = (world.zeros::<u32>(len + 1)?, dev.upload(&of(rank, len))?, dev.zeros(len)?);
        // SAFETY: each rank's copy has one writer, and is read only after the barrier.
        unsafe { inbox.put(next, 1, &own) }?;
        world.barrier()?;
        assert_eq!(inbox.to_vec()?, [vec![0], of(previous, len)].concat());
        inbox.get(next, 1, &mut back)?;
        assert_eq!(back.to_vec()?, of(rank, len));

        let mut all = dev.zeros(size * len)?;
        world.all_gather(&own, &mut all)?;
        assert_eq!(all.to_vec()?, (0..size).flat_map(|rank| of(rank, len)).collect::<Vec<_>>());
        world.all_reduce(Reduction::Sum, &mut back)?;
        let sums = (0..len).map(|i| (0..size).map(|rank| (i * 7 + rank * 1000) as u32).sum());
        assert_eq!(back.to_vec()?, sums.collect::<Vec<u32>>());
    }
    let factorial = (1..=size).product::<usize>() as f64;
    for (reduction, wanted) in [(Reduction::Product, factorial), (Reduction::Min, 1.0), (Reduction::Max, size as f64)] {
        let mut value = dev.upload(&[rank as f64 + 1.0])?;
        world.all_reduce(reduction, &mut value)?;
        assert_eq!(value.to_vec()?, [wanted]);
    }
    // Each pair is in the other order if its sign is mistaken.
    extremes(world, [1, u32::MAX]).and(extremes(world, [1, u64::MAX]))?;
    extremes(world, [-1i32, 1]).and(extremes(world, [-1i64, 1]))
}

/// Rank 0 has the lower number, and the others have the higher.
fn extremes<T: ranks::Number + std::fmt::Debug>(world: &World, pair: [T; 2]) -> Result<()> {
    for (reduction, wanted) in [(Reduction::Min, pair[0]), (Reduction::Max, pair[1.min(world.size() - 1)])] {
        let mut value = world.device().upload(&[pair[world.rank().min(1)]])?;
        world.all_reduce(reduction, &mut value)?;
        assert_eq!(value.to_vec()?, [wanted]);
    }
    Ok(())
}

#[test]
fn a_process_that_nothing_launched_is_a_world_of_one() -> Result<()> {
    let world = join(HEAP)?;
    assert_eq!((world.rank(), world.size()), (0, 1));
    move_data(&world)
}

#[test]
fn three_ranks_move_data_and_can_join_again() -> Result<()> {
    on_ranks(3, "", |world| move_data(&world).and_then(|()| join(1)?.barrier()))
}

#[test]
fn kernels_read_and_write_peers_in_place() -> Result<()> {
    on_ranks(2, "", |world| {
        let (dev, rank) = (world.device(), world.rank());
        let (mut x, mut y) = (world.zeros::<f32>(100)?, world.zeros::<f32>(100)?);
        x.fill(rank as f32 + 1.0)?;
        world.barrier()?;
        // SAFETY: until the next barrier nobody writes `x`, and each copy of `y` has one user.
        unsafe { include_kernel!(saxpy).launch(dev, 10.0 + rank as f32, x.peer(1 - rank)?, y.peer_mut(1 - rank)?) }?;
        world.barrier()?;
        assert_eq!(y.to_vec()?, [[11.0, 20.0][rank]; 100]);
        let bases = world.heap_bases()?.to_vec()?;
        // SAFETY: the view is not used.
        assert_eq!(unsafe { y.peer(1 - rank) }?.as_raw() - bases[1 - rank] as u64, y.as_raw() - bases[rank] as u64);
        Ok(())
    })
}

/// Rank 1 has the panics, and every rank keeps in step.
fn spread_failures(world: &World) -> Result<()> {
    let (dev, rank, size) = (world.device(), world.rank(), world.size());
    let (mut values, mut all, mut shared) = (dev.zeros::<u32>(1)?, dev.zeros(size)?, world.zeros::<u32>(2)?);
    let index = if rank == 1 { 9 } else { 0 };
    let words = [if rank == 1 { "index is 9" } else { "rank 1" }];
    look_up(dev, index, &mut values)?;
    fails(world.all_gather(&values, &mut all), Panic, &words);
    fails(all.slice(..1)?.to_vec(), Panic, &words);
    fails(world.all_reduce(Reduction::Sum, &mut values), Panic, &words);
    fails(values.to_vec(), Panic, &words);
    values.fill(7)?;
    world.all_gather(&values, &mut all)?;
    assert_eq!(all.to_vec()?, vec![7; size]);

    look_up(dev, index, shared.slice_mut(1..)?)?;
    fails(world.barrier(), Panic, &words);
    world.barrier()?;
    let mut get = |start| shared.get(1, start, &mut values).and_then(|()| values.to_vec());
    fails(get(1), Panic, &words);
    assert_eq!(get(0)?, [0]);
    world.barrier()?;
    if rank == 0 {
        // SAFETY: nothing else uses the element until the barrier.
        unsafe { shared.put(1, 1, &dev.upload(&[5])?) }?;
    }
    world.barrier()?;
    assert_eq!(get(1)?, [5]);
    fails(dev.record(|_| world.barrier()), InvalidArgument, &["collective"]);
    world.barrier()
}

#[test]
fn a_failure_spreads_to_the_other_ranks() -> Result<()> {
    on_ranks(3, "", |world| {
        spread_failures(&world)?;
        let (dev, inbox) = (world.device(), world.zeros::<u32>(2)?);
        if world.rank() == 1 {
            let mut bad = dev.zeros(1)?;
            look_up(dev, 9, &mut bad)?;
            fails(dev.synchronize(), Panic, &[]);
            // SAFETY: nothing else uses the element until the barrier.
            unsafe { inbox.put(2, 1, &bad) }?;
        }
        world.barrier()?;
        assert_eq!((inbox.slice(..1)?.to_vec()?, inbox.to_vec().is_err()), (vec![0], world.rank() == 2));
        drop(inbox);
        assert_eq!(world.zeros::<u32>(2)?.to_vec()?, [0; 2]);
        Ok(())
    })
}

#[test]
fn misuse_fails_on_every_rank_and_the_world_goes_on() -> Result<()> {
    on_ranks(2, "", |world| {
        let (dev, rank) = (world.device(), world.rank());
        fails(world.zeros::<u8>(HEAP + 1), OutOfMemory, &["heap is full", "1048576"]);
        fails(world.zeros::<u32>(5 + rank), InvalidArgument, &["allocations differ", "rank 1 allocates 6 elements"]);
        let mut value = dev.zeros::<u32>(1)?;
        let reduction = [Reduction::Min, Reduction::Max][rank];
        fails(world.all_reduce(reduction, &mut value), InvalidArgument, &["another operation"]);
        fails(world.all_gather(&value, &mut *dev.zeros(3)?), InvalidArgument, &["has 3 elements", "2 times 1"]);

        let mut whole = world.zeros::<u32>(HEAP / 4)?;
        whole.fill(7)?;
        fails(whole.get(2, 0, &mut value), InvalidArgument, &["no rank 2 in a world of 2"]);
        fails(whole.get(0, HEAP / 4, &mut value), InvalidArgument, &["out of range"]);
        let kept = (rank == 0).then_some(whole);
        fails(world.zeros::<u32>(1), InvalidArgument, &["other buffers alive"]);
        drop(kept);
        assert_eq!(world.zeros::<u32>(HEAP / 4)?.slice(..2)?.to_vec()?, [0, 0]);
        Ok(())
    })
}

#[test]
fn a_rank_that_leaves_is_named_and_its_heap_stays_readable() -> Result<()> {
    on_ranks(3, "", |world| {
        let (mut own, mut seen) = (world.zeros::<u32>(1)?, world.device().zeros(1)?);
        own.fill(world.rank() as u32)?;
        world.barrier()?;
        if world.rank() != 2 {
            fails(world.barrier(), Rank, &["rank 2 died or left"]);
            fails(world.zeros::<u8>(1), Rank, &["rank 2"]);
            own.get(2, 0, &mut seen)?;
            assert_eq!(seen.to_vec()?, [2]);
        }
        Ok(())
    })
}

#[test]
fn ranks_of_different_jobs_do_not_meet() -> Result<()> {
    let job = std::process::id();
    let each = [0, 1].map(|rank| format!("RANK={rank} WORLD_SIZE=2 CHOIR_JOB={job}-{rank} CHOIR_RANK_TIMEOUT=0.3"));
    in_processes(&each, || {
        fails(join(HEAP), Rank, &[&format!("rank {} did not arrive within 0.3 s", 1 - own_rank()), "CHOIR_JOB"]);
        Ok(())
    })
}

#[test]
fn ranks_must_agree_on_the_heap() -> Result<()> {
    in_processes(&[0, 1].map(|rank| format!("RANK={rank} WORLD_SIZE=2")), || {
        fails(join(1000 + own_rank()), InvalidArgument, &["another size of heap", "1000", "1001"]);
        Ok(())
    })
}

#[test]
fn a_wrong_environment_is_an_error() -> Result<()> {
    let cases = [
        ("RANK=0", InvalidArgument, "both RANK and WORLD_SIZE"),
        ("RANK=2 WORLD_SIZE=2", InvalidArgument, "below WORLD_SIZE"),
        ("RANK=0 WORLD_SIZE=two", InvalidArgument, "`two`"),
        ("RANK=0 WORLD_SIZE=99999999999", InvalidArgument, "limit on one machine is 256"),
        ("RANK=0 WORLD_SIZE=4 LOCAL_WORLD_SIZE=2", Unsupported, "spans machines"),
        ("CHOIR_RANK_TIMEOUT=-1", InvalidArgument, "number of seconds"),
    ];
    let each: Vec<_> =
        cases.iter().enumerate().map(|(case, (variables, ..))| format!("CASE={case} {variables}")).collect();
    in_processes(&each, || {
        let (_, kind, words) = cases[std::env::var("CASE").unwrap().parse::<usize>().unwrap()];
        fails(join(HEAP), kind, &[words]);
        Ok(())
    })
}

#[test]
fn each_rank_maps_its_peers_on_a_gpu_of_its_own_and_leaves_nothing() -> Result<()> {
    if !is_emulated() {
        return skip("this needs tests/emulator/run");
    }
    let ranks = ["cuda", "hip"].into_iter().flat_map(|vendor| [(vendor, 0), (vendor, 1)]);
    let variables = |(vendor, rank)| {
        format!(
            "CHOIR_DEVICE={vendor} AIRGPU_JOB_ID={vendor} RANK={rank} WORLD_SIZE=2 CHOIR_EMULATOR_HIP=gfx942,gfx942"
        )
    };
    in_processes(&ranks.map(variables).collect::<Vec<_>>(), || {
        let world = join(HEAP)?;
        assert!(world.device().name().ends_with(&format!(":{}", world.rank())));
        let (backend, driver) = (world.device().backend(), StandIn::open(world.device().backend()));
        move_data(&world)?;
        drop(world);
        let prefix = if backend == Backend::Hip { "hip" } else { "cu" };
        let calls = ["MemMap", "MemUnmap", "MemRelease", "MemAddressFree"];
        assert_eq!(calls.map(|call| driver.count(&format!("{prefix}{call}"))), [2; 4]);
        driver.assert_clean();
        Ok(())
    })
}

/// Ranks that MPICH takes to be on different machines.
#[cfg(feature = "mpi")]
mod across_machines {
    use super::*;
    use std::time::Duration;

    /// Starts the calling test's ranks, unless this process is one of them.
    fn start(size: &str, timeout: &str) -> Option<Child> {
        let apart = ["MPIR_CVAR_NOLOCAL=1", "UCX_TLS=tcp,self", "UCX_NET_DEVICES=lo", "mpiexec.mpich", "-n", size];
        let start = || again(&apart).env("CHOIR_RANK_TIMEOUT", timeout).spawn().unwrap();
        std::env::var_os(CHILD).is_none().then(start)
    }

    fn expect_failure(job: Child, words: &str) -> Result<()> {
        let output = job.wait_with_output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && errors.contains(words), "{}\n{errors}", output.status);
        Ok(())
    }

    /// It is killed with its job.
    fn stall() -> Result<()> {
        std::thread::sleep(Duration::from_secs(60));
        Ok(())
    }

    #[test]
    fn data_moves_and_peer_views_are_refused() -> Result<()> {
        if let Some(job) = start("3", "60") {
            expect_passes(job, 3);
            return Ok(());
        }
        let world = join(HEAP)?;
        move_data(&world)?;
        spread_failures(&world)?;
        fails(world.zeros::<u8>(world.rank()), InvalidArgument, &["allocations differ"]);
        let buffer = world.zeros::<u32>(1)?;
        // SAFETY: no view is given.
        fails(unsafe { buffer.peer((world.rank() + 1) % 3) }, Unsupported, &["cannot cross machines"]);
        Ok(())
    }

    #[test]
    fn a_rank_that_never_comes_ends_the_job() -> Result<()> {
        match start("2", "0.2") {
            Some(job) => expect_failure(job, "some rank did not arrive within 0.2 s"),
            None if std::env::var("PMI_RANK").unwrap() == "1" => stall(),
            None => join(HEAP).map(drop),
        }
    }

    #[test]
    fn a_rank_that_does_not_answer_a_get_is_named() -> Result<()> {
        if let Some(job) = start("2", "3") {
            return expect_failure(job, "rank 1 did not answer a put or a get within 3 s");
        }
        let world = join(HEAP)?;
        let (buffer, mut seen) = (world.zeros::<u32>(1)?, world.device().zeros(1)?);
        if world.rank() == 1 {
            return stall();
        }
        // Rank 1 may serve the first ones on its way out of the allocation.
        (0..1000).try_for_each(|_| buffer.get(1, 0, &mut seen))
    }
}
