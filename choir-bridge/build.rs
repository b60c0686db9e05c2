//! With MLIR, this script is also the server: it is the one program that cargo builds for a library. When cargo runs
//! it, it only keeps a copy of itself.

#[cfg(feature = "mlir")]
#[path = "src/protocol.rs"]
mod protocol;

#[cfg(feature = "mlir")]
choir_llvm::link!();

#[cfg(not(feature = "mlir"))]
fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}

#[cfg(feature = "mlir")]
fn main() -> std::io::Result<()> {
    use std::{env, fs, path::Path, thread};

    if env::args_os().nth(1).is_some_and(|argument| argument == protocol::SERVE) {
        // LLVM recurses deeply, whatever the user's limit on the main thread's stack.
        let server = thread::Builder::new().stack_size(choir_compiler::STACK_BYTES).spawn(serve)?;
        return server.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
    // The library holds the copy's whole path, so it must be built again when the target folder has moved.
    let script = env::current_exe()?;
    println!("cargo::rerun-if-changed={}", script.display());
    let copy = Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("server");
    // An earlier copy cannot be written to while it runs.
    let _ = fs::remove_file(&copy);
    fs::copy(script, copy).map(drop)
}

#[cfg(feature = "mlir")]
fn serve() -> std::io::Result<()> {
    use protocol::{Request, receive, send};
    use std::io::{ErrorKind, stdin, stdout};

    loop {
        match receive(stdin(), &mut Vec::new()) {
            Ok(Request::Read { files, options }) => {
                let files: Vec<&[u8]> = files.iter().map(|file| &file[..]).collect();
                send(stdout(), &choir_compiler::rust::read(&files, &options))?;
            }
            Ok(Request::Prepare { unit, family }) => send(stdout(), &choir_compiler::prepare(&unit, &family))?,
            Ok(Request::Finish { unit, prepared, target, tools }) => {
                send(stdout(), &choir_compiler::finish(&unit, &prepared, target, &tools))?;
            }
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            Err(error) => return Err(error),
        }
    }
}
