//! Reads `llvm-objdump`'s listing of a kernel for gfx942.

use crate::thread_cost::{Instruction, Work};
use std::collections::{HashMap, VecDeque};

/// The part of a code object's listing that is this kernel's.
pub fn kernel<'a>(listing: &'a str, name: &str) -> Option<&'a str> {
    let (_, code) = listing.split_once(&format!("<{name}>:\n"))?;
    let starts_function = |line: &&str| line.ends_with(">:") && !line.contains(" <L");
    let length = code.lines().take_while(|line| !starts_function(line)).map(|line| line.len() + 1).sum::<usize>();
    Some(&code[..length.min(code.len())])
}

pub struct Line<'a> {
    pub text: &'a str,
    pub mnemonic: &'a str,
    /// The lines that can follow it, in a thread that does not panic.
    next: Vec<usize>,
}

pub fn lines(code: &str) -> Vec<Line<'_>> {
    let (mut labels, mut texts) = (HashMap::new(), Vec::new());
    for line in code.lines().map(|line| line.split("//").next().unwrap_or_default().trim()) {
        match line.strip_suffix(">:").and_then(|line| line.split_once('<')) {
            Some((_, label)) => _ = labels.insert(label, texts.len()),
            None => texts.extend(Some(line).filter(|line| !line.is_empty())),
        }
    }
    let line = |(at, &text): (usize, &&'_ str)| {
        let (mnemonic, operands) = text.split_once(' ').unwrap_or((text, ""));
        let target = labels.get(operands).copied().filter(|_| mnemonic.contains("branch"));
        let falls_through = !matches!(mnemonic, "s_branch" | "s_endpgm") && !starts_panic(text) && at + 1 < texts.len();
        (mnemonic.len(), falls_through.then_some(at + 1).into_iter().chain(target).collect())
    };
    let parts = texts.iter().enumerate().map(line);
    texts.iter().zip(parts).map(|(text, (length, next))| Line { text, mnemonic: &text[..length], next }).collect()
}

/// A panic starts with a volatile look at its record.
fn starts_panic(text: &str) -> bool {
    text.starts_with("global_load_dword ") && text.ends_with("sc0 sc1")
}

/// The fewest steps from one line to another.
fn distance(lines: &[Line<'_>], from: usize, to: usize) -> Option<usize> {
    let mut steps = HashMap::from([(from, 0)]);
    let mut pending = VecDeque::from([from]);
    while let Some(at) = pending.pop_front().filter(|_| !steps.contains_key(&to)) {
        let further = steps[&at] + 1;
        for &next in &lines[at].next {
            steps.entry(next).or_insert_with(|| {
                pending.push_back(next);
                further
            });
        }
    }
    steps.get(&to).copied()
}

pub fn is_in_loop(lines: &[Line<'_>], at: usize) -> bool {
    lines[at].next.iter().any(|&next| distance(lines, next, at).is_some())
}

/// LLVM often puts a loop's last block before its first. In this order, only a loop's back edge goes backwards, and
/// what follows a loop comes after all of it.
fn in_order_of_flow(lines: &[Line<'_>]) -> Vec<usize> {
    let successors = |at: usize| {
        let mut next = lines[at].next.clone();
        if next.len() > 1 {
            next.sort_by_cached_key(|&next| distance(lines, next, at).unwrap_or(usize::MAX));
        }
        next
    };
    let (mut finished, mut seen) = (Vec::new(), vec![false; lines.len()]);
    let mut stack = vec![(0, successors(0))];
    seen[0] = true;
    while let Some((at, unvisited)) = stack.last_mut() {
        match unvisited.pop() {
            Some(next) if !std::mem::replace(&mut seen[next], true) => stack.push((next, successors(next))),
            Some(_) => {}
            None => {
                finished.push(*at);
                stack.pop();
            }
        }
    }
    finished.reverse();
    finished
}

pub fn parse(lines: &[Line<'_>]) -> Vec<Instruction> {
    let order = in_order_of_flow(lines);
    let position: HashMap<usize, usize> = order.iter().copied().zip(0..).collect();
    let instruction = |&at: &usize| {
        let line = &lines[at];
        // Outside loops, scalar loads fetch the kernel's arguments.
        let is_overhead = starts_panic(line.text) || line.mnemonic.starts_with("s_load") && !is_in_loop(lines, at);
        Instruction {
            work: if is_overhead { Work::default() } else { work_of(line.mnemonic) },
            falls_through: false,
            targets: line.next.iter().map(|next| position[next]).collect(),
            exits: line.mnemonic == "s_endpgm",
        }
    };
    order.iter().map(instruction).collect()
}

fn work_of(mnemonic: &str) -> Work {
    let parts: Vec<&str> = mnemonic.split('_').collect();
    let width = |ty: &str| match ty {
        "dwordx2" | "b64" => 2,
        "dwordx3" | "b96" => 3,
        "dwordx4" | "b128" => 4,
        "dwordx8" => 8,
        "dwordx16" => 16,
        _ => 1,
    };
    let words = match parts[..] {
        ["global" | "flat" | "s", "load" | "store", ty, ..] | ["ds", "read" | "write", ty, ..] => width(ty),
        ["ds", "read2" | "write2" | "read2st64" | "write2st64", ty] => 2 * width(ty),
        ["global" | "flat", "atomic", ..] | ["ds", "add" | "sub" | "min" | "max" | "inc", ..] => 1,
        _ => 0,
    };
    let of = |operation: &str| match operation {
        "add" | "sub" | "subrev" | "mul" => 1,
        "fma" | "fmac" | "fmaak" | "fmamk" => 2,
        _ => 0,
    };
    let flops = match parts[..] {
        ["v", "mfma", _, "16x16x16", _] => 2 * 16 * 16 * 16 / 64,
        ["v", "pk", operation, "f32"] => 2 * of(operation),
        ["v", operation, "f32" | "f64", ..] => of(operation),
        _ => 0,
    };
    Work { words, flops }
}

/// Whether it moves values between lanes.
pub fn permutes(line: &Line<'_>) -> bool {
    ["permute", "swizzle", "permlane", "_dpp", "readlane", "writelane"].iter().any(|part| line.mnemonic.contains(part))
}
