//! The two ways to connect ranks: mapped memory on one machine, and MPI across several.

mod local;
mod mapping;
#[cfg(feature = "mpi")]
mod mpi;
mod rendezvous;
#[cfg(feature = "mpi")]
mod watchdog;

use super::environment::Launcher;
use super::link::Joined;
use crate::host::{Device, Error, ErrorKind, Result};
use std::time::Duration;

pub(super) fn join(launcher: Launcher, device: &Device, heap_bytes: usize, timeout: Duration) -> Result<Joined> {
    match launcher {
        Launcher::Local { rank, size, job } => {
            local::join(rendezvous::Place { rank, size, job, timeout }, device, heap_bytes)
        }
        #[cfg(feature = "mpi")]
        Launcher::Mpi { size } => mpi::join(size, device, heap_bytes, timeout),
        #[cfg(not(feature = "mpi"))]
        Launcher::Mpi { size } => Err(Error::new(
            ErrorKind::Unsupported,
            format_args!("`mpiexec` or Slurm started {size} ranks, which needs a build with choir's `mpi` feature"),
        )),
    }
}

/// The error for a call of the operating system's.
fn system(what: &'static str) -> impl Fn(std::io::Error) -> Error {
    move |error| Error::new(ErrorKind::Driver, format_args!("cannot {what}: {error}"))
}
