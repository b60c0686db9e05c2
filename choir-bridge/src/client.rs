//! Calls the compiler in servers. There is one for each call that runs at a time, and each ends with this process.

use crate::protocol::{Request, SERVE, receive, send};
use choir_abi::Target;
use choir_compiler::rust::{CrateKernels, Options};
use choir_compiler::{Emitted, Error, Prepared, Result, Tools, Unit};
use serde::de::DeserializeOwned;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::{env, io, iter};

const PROGRAM: &str = concat!(env!("OUT_DIR"), "/server");
const LIBRARY_PATH: &str = if cfg!(target_os = "macos") { "DYLD_FALLBACK_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };

static IDLE: Mutex<Vec<Child>> = Mutex::new(Vec::new());

/// As [`choir_compiler::rust::read`].
pub fn read(files: &[&[u8]], options: &Options) -> Result<CrateKernels> {
    let files = files.iter().map(|file| serde_bytes::Bytes::new(file)).collect();
    call(&Request::Read { files, options: options.clone() }, &format!("the kernels of `{}`", options.crate_name))
}

/// As [`choir_compiler::prepare`].
pub fn prepare(unit: &Unit, family: &[Target]) -> Result<Prepared> {
    let target = family.first().map(Target::to_string).unwrap_or_default();
    call(&Request::Prepare { unit: unit.clone(), family: family.to_vec() }, &format!("`{}` for {target}", unit.name))
}

/// As [`choir_compiler::finish`].
pub fn finish(unit: &Unit, prepared: &Prepared, target: Target, tools: &Tools) -> Result<Emitted> {
    let prepared = Box::new(prepared.clone());
    let request = Request::Finish { unit: unit.clone(), prepared, target, tools: tools.clone() };
    call(&request, &format!("`{}` for {target}", unit.name))
}

fn call<T: DeserializeOwned>(request: &Request<'_>, subject: &str) -> Result<T> {
    let idle = || IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    let waiting = idle().pop();
    let server = waiting.map_or_else(start, Ok);
    let mut server = server.map_err(|error| Error::Toolchain(format!("cannot start `{PROGRAM}`: {error}")))?;
    match exchange(&mut server, request) {
        Ok(answer) => {
            idle().push(server);
            answer
        }
        Err(error) => {
            // With both pipes closed it ends, if it has not already.
            let ending = server.wait_with_output().map_or(error.to_string(), |output| output.status.to_string());
            Err(Error::Toolchain(format!("LLVM stopped while it compiled {subject} ({ending}); its words are below")))
        }
    }
}

fn start() -> io::Result<Child> {
    let inherited = env::var_os(LIBRARY_PATH);
    let folders = iter::once(choir_llvm::FOLDER.into()).chain(inherited.iter().flat_map(env::split_paths));
    let mut server = Command::new(PROGRAM);
    server.arg(SERVE).env(LIBRARY_PATH, env::join_paths(folders).map_err(io::Error::other)?);
    server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
}

fn exchange<T: DeserializeOwned>(server: &mut Child, request: &Request<'_>) -> io::Result<T> {
    send(server.stdin.as_mut().expect("it was piped"), request)?;
    receive(server.stdout.as_mut().expect("it was piped"), &mut Vec::new())
}
