//! The stencil must give one result, however its ranks are started.

use std::process::{Child, Command, Stdio};

const HALO: &str = env!("CARGO_BIN_EXE_halo");

fn start(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"))
}

fn output(child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", output.status);
    String::from_utf8(output.stdout).unwrap()
}

fn alone() -> String {
    let line = output(start(&mut Command::new(HALO)));
    assert!(line.contains("checksum"), "{line}");
    line
}

#[test]
fn two_and_four_ranks_give_the_result_of_one() {
    for size in [2, 4] {
        let variables = |rank: u32| [("RANK", rank), ("WORLD_SIZE", size), ("CHOIR_JOB", std::process::id())];
        let rank = |rank| start(Command::new(HALO).envs(variables(rank).map(|(name, it)| (name, it.to_string()))));
        let ranks: Vec<Child> = (0..size).map(rank).collect();
        assert_eq!(ranks.into_iter().map(output).collect::<String>(), alone());
    }
}

#[cfg(feature = "mpi")]
#[test]
fn so_do_they_under_mpiexec_with_and_without_shared_memory() {
    let apart = [("MPIR_CVAR_NOLOCAL", "1"), ("UCX_TLS", "tcp,self"), ("UCX_NET_DEVICES", "lo")];
    for (size, variables) in [("2", &[][..]), ("2", &apart), ("4", &apart)] {
        let job = start(Command::new("mpiexec.mpich").args(["-n", size, HALO]).envs(variables.iter().copied()));
        assert_eq!(output(job), alone());
    }
}
