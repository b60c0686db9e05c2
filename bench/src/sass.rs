//! Reads `nvdisasm`'s listing of a kernel.

use crate::thread_cost::{Instruction, Work};
use std::collections::HashMap;

/// The part of a module's listing that is this kernel's.
pub fn kernel<'a>(listing: &'a str, name: &str) -> Option<&'a str> {
    let (_, code) = listing.split_once(&format!("\n.text.{name}:"))?;
    code.split("\n//").next()
}

pub fn parse(code: &str) -> Vec<Instruction> {
    let (mut labels, mut lines) = (HashMap::new(), Vec::new());
    for line in code.lines().map(str::trim) {
        if let Some(label) = line.strip_suffix(':') {
            labels.insert(label, lines.len());
        } else if let Some((_, rest)) = line.split_once("*/") {
            lines.push(rest.trim_end_matches(';').trim());
        }
    }
    let instructions = lines.into_iter().map(|line| {
        let opcode = line.split_whitespace().find(|word| !word.starts_with('@')).unwrap_or_default();
        let name = opcode.split('.').next().unwrap_or_default();
        // A branch may take a second condition as its first operand.
        let is_certain = !(line.starts_with('@') || (name == "BRA" && line.contains(',')));
        // A panic starts with a volatile look at its record.
        let panics = is_certain && opcode == "LDG.E.STRONG.SYS";
        let leaves = is_certain && matches!(name, "BRA" | "EXIT" | "RET");
        let label = line.split_once("`(").and_then(|(_, rest)| rest.split_once(')'));
        Instruction {
            work: work_of(name, opcode),
            falls_through: !leaves && !panics,
            targets: Vec::from_iter(label.filter(|_| name == "BRA").and_then(|(label, _)| labels.get(label).copied())),
            exits: name == "EXIT",
        }
    });
    instructions.collect()
}

/// For each instruction that [`parse`] gives, whether it stores.
#[cfg(feature = "mlir")]
pub fn stores(code: &str) -> Vec<bool> {
    let lines = code.lines().filter_map(|line| line.split_once("*/"));
    let opcodes = lines.map(|(_, rest)| rest.split_whitespace().find(|word| !word.starts_with('@')));
    opcodes.map(|opcode| opcode.is_some_and(|opcode| opcode.starts_with("ST"))).collect()
}

fn work_of(name: &str, opcode: &str) -> Work {
    let has = |part: &str| opcode.split('.').any(|it| it == part);
    let words = match name {
        _ if opcode == "LDG.E.STRONG.SYS" => 0,
        "LDG" | "LDS" | "LD" | "STG" | "STS" | "ST" if has("128") => 4,
        "LDG" | "LDS" | "LD" | "STG" | "STS" | "ST" if has("64") => 2,
        "LDG" | "LDS" | "LD" | "STG" | "STS" | "ST" | "ATOM" | "ATOMG" | "ATOMS" | "RED" | "REDG" => 1,
        _ => 0,
    };
    let flops = match name {
        "FADD" | "FMUL" | "DADD" | "DMUL" => 1,
        "FFMA" | "DFMA" => 2,
        _ => 0,
    };
    Work { words, flops }
}
