//! This is also the build script of the projects under test: `projects/forwarder` hands over to it, so that they need
//! not each link the compiler.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    match env::var_os("FORWARDED_FROM") {
        // choir runs "the build script" again to see what else it prints, and means the project's own.
        Some(script) if env::var_os("CHOIR_REPLAY").is_some() => return Err(Command::new(script).exec()),
        Some(_) => choir_build::compile(),
        None => {
            // The programs in `refused` are only type-checked.
            let out = env::var("OUT_DIR").map_err(io::Error::other)?;
            fs::write(format!("{out}/skipped"), "")?;
            println!("cargo::rustc-env=CHOIR_KERNELS={out}");
            println!("cargo::rustc-env=FORWARD_TO={}", env::current_exe()?.display());
            println!("cargo::rerun-if-changed=build.rs");
        }
    }
    Ok(())
}
