//! Designs for Ryzen AI NPUs, from the physical passes to a launch. The designs of our own are under `tests/npu`.

mod behaviour;
mod corpus;
mod driver;
mod failures;
mod images;
mod launches;
mod peano;
mod races;
mod recent;
mod routes;
mod stacks;
mod trace;
mod waits;
mod xrt;

use crate::launch::Folder;
use crate::support::{Run, run, tests};
use regex_lite::Regex;
use std::path::Path;

fn design(name: &str) -> String {
    std::fs::read_to_string(tests().join("npu").join(name).with_extension("mlir")).unwrap()
}

/// Runs `choir` with these variables, and never with the user's own Peano or device. `line` is split at spaces.
fn choir_with(variables: &[String], folder: &Path, line: &str, input: &str) -> Run {
    let start = ["PEANO_INSTALL_DIR=", "CHOIR_DEVICE=", "CHOIR_AIE_ORDERS=", "CHOIR_AIE_SEED="]
        .into_iter()
        .chain(variables.iter().map(String::as_str));
    let arguments: Vec<_> = start.chain([env!("CARGO_BIN_EXE_choir")]).chain(line.split_whitespace()).collect();
    run("env", folder, &arguments, input.as_bytes())
}

/// A launch of a design whose arrays are of `bf16`, which is given as its bits, or of integers.
struct Launch {
    folder: Folder,
    /// The bytes in each argument's elements.
    widths: Vec<usize>,
    run: Run,
}

impl Launch {
    /// `arguments` has memrefs' types and numbers. `input` gives each element of each memref.
    fn new(variables: &[String], text: &str, flags: &str, arguments: &str, input: impl Fn(usize, i32) -> i32) -> Self {
        let (folder, mut widths, mut line) = (Folder::new(), Vec::new(), format!("run - --save out {flags}"));
        let memref = Regex::new(r"memref<([\dx]+)x(i|bf)(\d+)>").unwrap();
        for (index, argument) in arguments.split_whitespace().enumerate() {
            let Some(memref) = memref.captures(argument) else {
                line += &format!(" --arg {argument}");
                widths.push(0);
                continue;
            };
            let count: i32 = memref[1].split('x').map(|size| size.parse::<i32>().unwrap()).product();
            let width = memref[3].parse::<usize>().unwrap() / 8;
            let bytes: Vec<u8> =
                (0..count).flat_map(|at| input(index, at).to_le_bytes().into_iter().take(width)).collect();
            let (name, shape) = (format!("{index}.npy"), memref[1].replace('x', ", ") + ",");
            let kind = if &memref[2] == "i" { 'i' } else { 'u' };
            folder.raw(&name, &format!("<{kind}{width}"), "False", &shape, &bytes);
            line += &format!(" --arg {name}");
            widths.push(width);
        }
        Self { run: choir_with(variables, folder.0.path(), &line, text), folder, widths }
    }

    /// With the arguments of the design's first sequence.
    fn with(variables: &[String], text: &str, flags: &str, input: impl Fn(usize, i32) -> i32) -> Self {
        let signature = text.lines().find(|line| line.trim_start().starts_with("aie.runtime_sequence")).unwrap();
        let memrefs = Regex::new("memref<[^>]*>").unwrap();
        let arguments: Vec<&str> = memrefs.find_iter(signature).map(|memref| memref.as_str()).collect();
        Self::new(variables, text, flags, &arguments.join(" "), input)
    }

    fn simulated(text: &str, flags: &str, input: impl Fn(usize, i32) -> i32) -> Self {
        Self::with(&[], text, &format!("--device aie-sim {flags}"), input)
    }

    fn taking(text: &str, flags: &str, arguments: &str, input: impl Fn(usize, i32) -> i32) -> Self {
        Self::new(&[], text, &format!("--device aie-sim {flags}"), arguments, input)
    }

    #[track_caller]
    fn output(&self, argument: usize) -> Vec<i32> {
        self.run.ok();
        let file = std::fs::read(self.folder.0.path().join(format!("out/arg{argument}.npy"))).unwrap();
        let mut bytes = &file[..];
        npyz::NpyHeader::from_reader(&mut bytes).unwrap();
        let element = |bytes: &[u8]| match *bytes {
            [byte] => i32::from(byte as i8),
            [low, high] => i32::from(i16::from_le_bytes([low, high])),
            _ => i32::from_le_bytes(bytes.try_into().unwrap()),
        };
        bytes.chunks(self.widths[argument]).map(element).collect()
    }
}

/// Numbers that differ between elements and between arguments.
fn sample(argument: usize, at: i32) -> i32 {
    at * at % 97 + 3 * at + 1000 * argument as i32 + 1
}

fn list(count: i32, value: impl Fn(i32) -> i32) -> Vec<i32> {
    (0..count).map(value).collect()
}
