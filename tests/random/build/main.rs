//! Writes the random kernels whose seeds `CHOIR_RANDOM_SEEDS` gives, as in `500..750`, and compiles them.

mod expressions;
mod kernel;
mod statements;

use kernel::Kernel;
use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

const SEEDS: &str = "CHOIR_RANDOM_SEEDS";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed={SEEDS}");
    let range = env::var(SEEDS).unwrap_or_else(|_| "0..80".into());
    let (first, end) = range.split_once("..").ok_or(format!("{SEEDS} is `{range}`, and no range such as `0..80`"))?;
    let kernels: Vec<Kernel> = (first.parse()?..end.parse()?).map(Kernel::generate).collect();
    let all = |text: fn(&Kernel) -> String| kernels.iter().map(text).collect::<String>();
    let files = [
        ("kernels.rs", all(Kernel::for_device)),
        ("twins.rs", all(Kernel::for_host)),
        ("subjects.rs", format!("[\n{}]", all(Kernel::subject))),
    ];
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for (name, text) in files {
        // The device pass runs this script again, and a file that it touched would be built again for ever.
        if fs::read_to_string(out.join(name)).ok().as_ref() != Some(&text) {
            fs::write(out.join(name), text)?;
        }
    }
    let amd = ["gfx90a", "gfx942", "gfx950", "gfx10-3", "gfx11", "gfx12"];
    choir_build::Build::new().targets(["cpu", "sm_75", "sm_90"]).targets(amd).compile();
    Ok(())
}
