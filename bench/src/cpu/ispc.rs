//! Compiles the peers in ISPC into a library, and runs them on rayon's threads.

use crate::harness::{NotMeasured, Outcome};
use choir_abi::Isa;
use libloading::Library;
use rayon::prelude::*;
use std::path::{Path, PathBuf};
use std::process::Command;

const PEERS: &str = include_str!("../../peers/kernels.ispc");
const TASKS_PER_THREAD: usize = 16;
/// A task of single elements starts at a multiple of this many.
const MOST_LANES: usize = 16;

/// It does the rows `first..end`, or those elements if there is one row.
type Peer = unsafe extern "C" fn(values: *const u32, inputs: *const *const u32, output: *mut u32, first: i32, end: i32);

/// The peers, for one number of lanes.
pub struct Build(Library);

fn compiler() -> Outcome<PathBuf> {
    let missing = || NotMeasured("it needs ISPC; install micromamba, and run `./x bench`".into());
    Ok(std::env::var_os("CHOIR_ISPC").ok_or_else(missing)?.into())
}

fn output_of(command: &mut Command) -> Outcome<String> {
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

pub fn version() -> Outcome<String> {
    Ok(output_of(Command::new(compiler()?).arg("--version"))?.lines().next().unwrap_or_default().to_owned())
}

impl Build {
    /// Those for one register and for two, of the best instruction set that the kernels have too.
    pub fn all() -> Outcome<Vec<Self>> {
        let targets = match [Isa::X86_64V4, Isa::X86_64V3, Isa::X86_64].into_iter().find(|isa| isa.is_available()) {
            Some(Isa::X86_64V4) => ["avx512skx-i32x8", "avx512skx-i32x16"],
            Some(Isa::X86_64V3) => ["avx2-i32x8", "avx2-i32x16"],
            Some(_) => ["sse2-i32x4", "sse2-i32x8"],
            None => ["neon-i32x4", "neon-i32x8"],
        };
        let folder = tempfile::tempdir()?;
        targets.into_iter().map(|target| Self::new(folder.path(), target)).collect()
    }

    fn new(folder: &Path, target: &str) -> Outcome<Self> {
        let [source, object, library] =
            ["ispc", "o", "so"].map(|extension| folder.join(target).with_extension(extension));
        std::fs::write(&source, PEERS)?;
        let options = ["-O3", "--pic", "--wno-perf", &format!("--target={target}")];
        output_of(Command::new(compiler()?).args(options).arg(&source).arg("-o").arg(&object))?;
        output_of(Command::new("cc").arg("-shared").arg(&object).arg("-o").arg(&library))?;
        // SAFETY: the library has no code that runs as it is loaded.
        Ok(Self(unsafe { Library::new(&library)? }))
    }

    pub fn has(&self, name: &str) -> bool {
        // SAFETY: every function that the library exports has this signature.
        unsafe { self.0.get::<Peer>(name.as_bytes()) }.is_ok()
    }

    /// # Safety
    /// For these `threads` and `values` the peer stays within its buffers, and writes each element from one row only.
    pub unsafe fn run(
        &self,
        name: &str,
        threads: [usize; 3],
        values: &[u32],
        inputs: &[Vec<u32>],
        output: &mut [u32],
    ) -> Outcome {
        // SAFETY: as in `has`.
        let peer = *unsafe { self.0.get::<Peer>(name.as_bytes())? };
        let rows = threads[1] * threads[2];
        let (count, grain) = if rows > 1 { (rows, 1) } else { (threads[0], MOST_LANES) };
        let each = count.div_ceil(TASKS_PER_THREAD * rayon::current_num_threads()).next_multiple_of(grain);
        let inputs: Vec<usize> = inputs.iter().map(|input| input.as_ptr().expose_provenance()).collect();
        let output = output.as_mut_ptr().expose_provenance();
        (0..count).into_par_iter().step_by(each).for_each(|first| {
            let (output, end) = (std::ptr::with_exposed_provenance_mut(output), count.min(first + each));
            // SAFETY: the caller's promise.
            unsafe { peer(values.as_ptr(), inputs.as_ptr().cast(), output, first as i32, end as i32) };
        });
        Ok(())
    }
}
