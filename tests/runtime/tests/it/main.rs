//! The runtime's tests. They run on the device that `CHOIR_DEVICE` names. Those that need a driver to misbehave, or
//! that count its objects, run only under `tests/emulator/run`.

mod arrays;
mod buffers;
#[cfg(feature = "cudarc")]
mod cudarc;
mod devices;
mod dlpack;
mod drivers;
mod failures;
mod futures;
mod gpu_check;
mod graphs;
mod heap;
mod hip;
mod interop;
mod launches;
mod panics;
mod profile;
mod ranks;
mod recording;
mod spreading;
mod streams;
mod stress;
mod support;
mod vendors;
mod wrapping;

#[cfg(not(feature = "cudarc"))]
#[test]
#[ignore = "this needs --features cudarc"]
fn with_cudarc() {
    unreachable!("it stands for the tests that the feature brings, so that they are counted");
}

#[cfg(not(feature = "mpi"))]
#[test]
#[ignore = "this needs --features mpi"]
fn with_mpi() {
    unreachable!("it stands for the tests that the feature brings, so that they are counted");
}
