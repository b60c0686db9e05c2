//! The build script of the `build` suite's peer. It makes PTX of each file that has changed, for all targets at once.
//! The suite fills in the two constants.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const NVCC: &str = "NVCC_PATH";
const TARGETS: &str = "NVCC_TARGETS";

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=cuda");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    let (mut outputs, mut running) = (Vec::new(), Vec::new());
    for entry in fs::read_dir("cuda")? {
        let entry = entry?;
        for target in TARGETS.split(',') {
            let output = out.join(entry.file_name()).with_extension(target);
            if modified(&output) < modified(&entry.path()) {
                let mut nvcc = Command::new(NVCC);
                nvcc.args(["-ptx", "-DWARP=32", "-arch", target, "-o"]).arg(&output).arg(entry.path());
                running.push(nvcc.spawn()?);
            }
            outputs.push(output);
        }
    }
    for mut nvcc in running {
        assert!(nvcc.wait()?.success(), "nvcc failed");
    }
    let texts = outputs.iter().map(fs::read_to_string).collect::<Result<String, _>>()?;
    fs::write(out.join("all.ptx"), texts)
}
