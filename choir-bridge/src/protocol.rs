//! What a build script and a server send each other through pipes. The server, `build.rs`, has this file too.

use choir_abi::Target;
use choir_compiler::rust::Options;
use choir_compiler::{Prepared, Tools, Unit};
use serde::{Deserialize, Serialize};
use std::io::{self, Read, Write};

/// The argument that makes the program a server.
pub const SERVE: &str = "serve";

/// A call of the compiler's function of that name. The answer is what that returns.
#[derive(Serialize, Deserialize)]
pub enum Request<'a> {
    Read {
        #[serde(borrow)]
        files: Vec<&'a serde_bytes::Bytes>,
        options: Options,
    },
    Prepare {
        unit: Unit,
        family: Vec<Target>,
    },
    Finish {
        unit: Unit,
        prepared: Box<Prepared>,
        target: Target,
        tools: Tools,
    },
}

pub fn send(mut pipe: impl Write, message: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_allocvec(message).map_err(io::Error::other)?;
    pipe.write_all(&bytes.len().to_le_bytes())?;
    pipe.write_all(&bytes)?;
    pipe.flush()
}

/// The message may borrow from `buffer`.
pub fn receive<'a, T: Deserialize<'a>>(mut pipe: impl Read, buffer: &'a mut Vec<u8>) -> io::Result<T> {
    let mut length = [0; size_of::<usize>()];
    pipe.read_exact(&mut length)?;
    *buffer = vec![0; usize::from_le_bytes(length)];
    pipe.read_exact(buffer)?;
    postcard::from_bytes(buffer).map_err(io::Error::other)
}
