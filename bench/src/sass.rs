//! Reads `nvdisasm`'s listing of a kernel, and finds its hot path.

use std::collections::HashMap;

struct Instruction {
    opcode: String,
    /// Whether the next instruction can follow it.
    falls_through: bool,
    target: Option<usize>,
}

pub struct Listing(Vec<Instruction>);

/// One trip through a hot loop, or through a kernel that has none.
#[derive(Clone, Copy)]
pub struct Path {
    pub instructions: usize,
    /// Two compilers unroll differently, so their paths are compared for equal work.
    pub work: usize,
    /// The bytes of its widest load.
    pub widest_load: usize,
}

/// The bytes that an opcode such as `LDG.E.128` moves.
pub fn width(opcode: &str) -> usize {
    let sizes = [("128", 16), ("64", 8), ("U16", 2), ("S16", 2), ("U8", 1), ("S8", 1)];
    sizes.into_iter().find(|(name, _)| opcode.split('.').any(|part| part == *name)).map_or(4, |(_, bytes)| bytes)
}

impl Listing {
    pub fn parse(text: &str, kernel: &str) -> Option<Self> {
        let (_, code) = text.split_once(&format!("\n.text.{kernel}:"))?;
        let (mut labels, mut lines) = (HashMap::new(), Vec::new());
        for line in code.lines().map(str::trim).take_while(|line| !line.starts_with("//")) {
            if let Some(label) = line.strip_suffix(':') {
                labels.insert(label, lines.len());
            } else if let Some((_, rest)) = line.split_once("*/") {
                lines.push(rest.trim_end_matches(';').trim());
            }
        }
        let instructions = lines.into_iter().map(|line| {
            let mut words = line.split_whitespace().skip_while(|word| word.starts_with('@'));
            let opcode = words.next().unwrap_or_default();
            let name = opcode.split('.').next();
            // A branch may take a second condition as its first operand.
            let is_certain = !(line.starts_with('@') || (name == Some("BRA") && line.contains(',')));
            let label = line.split_once("`(").and_then(|(_, rest)| rest.split_once(')'));
            Instruction {
                opcode: opcode.to_owned(),
                falls_through: !(is_certain && matches!(name, Some("BRA" | "EXIT" | "RET"))),
                target: label.filter(|_| name == Some("BRA")).and_then(|(label, _)| labels.get(label).copied()),
            }
        });
        Some(Self(instructions.collect()))
    }

    /// Of the innermost loops that do any `work`, the trip that does the most, and then the shortest. That passes
    /// over remainder loops, and the checked copy that runs only if a bounds check would fail.
    pub fn hot_path(&self, work: fn(&str) -> usize) -> Option<Path> {
        let back_edges = self.0.iter().enumerate().filter_map(|(at, it)| Some((it.target.filter(|&to| to <= at)?, at)));
        let trips = back_edges.filter_map(|(head, end)| Some((head..=end, self.best_paths(head, work)[end]?)));
        let loops: Vec<_> = trips.filter(|(_, trip)| trip.work > 0).collect();
        let innermost = loops.iter().filter(|(outer, _)| {
            !loops.iter().any(|(inner, _)| inner.start() > outer.start() && inner.end() <= outer.end())
        });
        innermost.map(|(_, trip)| *trip).max_by_key(rank).or_else(|| {
            let ends = self.best_paths(0, work).into_iter().zip(&self.0).filter(|(_, it)| it.opcode == "EXIT");
            ends.filter_map(|(path, _)| path).max_by_key(rank).filter(|path| path.work > 0)
        })
    }

    /// The best way forwards from `first` through each instruction.
    fn best_paths(&self, first: usize, work: fn(&str) -> usize) -> Vec<Option<Path>> {
        let mut paths = vec![None; self.0.len() + 1];
        paths[first] = Some(Path { instructions: 0, work: 0, widest_load: 0 });
        for (at, Instruction { opcode, falls_through, target }) in self.0.iter().enumerate().skip(first) {
            let Some(path) = &mut paths[at] else { continue };
            path.instructions += 1;
            path.work += work(opcode);
            if opcode.starts_with("LDG") || opcode.starts_with("LDS") {
                path.widest_load = path.widest_load.max(width(opcode));
            }
            let path = *path;
            for next in falls_through.then_some(at + 1).into_iter().chain(target.filter(|&to| to > at)) {
                paths[next] = paths[next].into_iter().chain([path]).max_by_key(rank);
            }
        }
        paths
    }
}

fn rank(path: &Path) -> (usize, std::cmp::Reverse<usize>) {
    (path.work, std::cmp::Reverse(path.instructions))
}
