//! Code as the text that `llvm-objdump` prints.

mod operand;
mod statement;

pub use operand::{Kind, Operand, number};
pub use statement::Statement;

use crate::settings::HIP;
use choir_driver_core::failure::{Result, violation};
use std::io::{self, Write};
use std::process::{Command, Stdio};

/// One instruction.
pub struct Line<'a> {
    /// The symbol that it comes under.
    pub function: &'a str,
    pub text: &'a str,
    pub address: u64,
    /// Its first word, from which some fields are easier to take than from their names in the text.
    pub encoding: u32,
}

pub fn disassemble(file: &[u8]) -> Result<String> {
    run_objdump(file).map_err(|error| {
        let program = HIP.objdump.display();
        violation!(
            NOT_SUPPORTED,
            "cannot disassemble with `{program}`: {error}; set CHOIR_EMULATOR_OBJDUMP to LLVM 22's"
        )
    })
}

fn run_objdump(file: &[u8]) -> io::Result<String> {
    let mut command = Command::new(&HIP.objdump);
    command.args(["--disassemble", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    // It reads all its input before it writes. If it ends early, its status says why.
    let _ = child.stdin.take().map(|mut input| input.write_all(file));
    let output = child.wait_with_output()?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr)));
    }
    String::from_utf8(output.stdout).map_err(io::Error::other)
}

pub fn lines(listing: &str) -> impl Iterator<Item = Line<'_>> {
    let mut function = "";
    listing.lines().filter_map(move |line| {
        if let Some((_, name)) = line.strip_suffix(">:").and_then(|label| label.split_once('<')) {
            function = name;
        }
        let (text, comment) = line.strip_prefix('\t')?.split_once("// ")?;
        let (address, words) = comment.split_once(": ")?;
        let encoding = u32::from_str_radix(words.split(' ').next()?, 16).ok()?;
        Some(Line { function, text: text.trim_end(), address: u64::from_str_radix(address, 16).ok()?, encoding })
    })
}
