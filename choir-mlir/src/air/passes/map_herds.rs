//! Sizes a block for all the herds of a launch, and gives each herd element its threads.

use crate::air::build::Number;
use crate::air::build::Number::{Fixed, Named};
use crate::air::level::{self, BLOCK, TEAM, is_level, is_transfer};
use crate::air::memory::is_private;
use crate::gpu::effects::{is_pure, roots};
use crate::ir::{Builder, Op, Symbols, Value, constant, id};
use choir_compiler::Result;
use std::collections::HashMap;

const MAX_THREADS: i64 = 1024;
/// The width of the waves that AIR programs are written for.
const WAVE: i64 = 64;
/// A herd with one of these is written for a wave for each element.
const LANE_OPERATIONS: [&str; 4] = ["gpu.lane_id", "gpu.shuffle", "gpu.rotate", "gpu.subgroup_reduce"];

pub(super) struct ThreadBlock<'c> {
    pub sizes: [Number<'c>; 3],
    /// The threads of each herd element.
    lanes: i64,
    /// Whether every herd has the block's own shape. Otherwise the block is one row, as long as the largest herd.
    is_shaped: bool,
    /// Each herd's number of elements in the order of the text, where it is static.
    counts: Vec<Option<i64>>,
}

impl<'c> ThreadBlock<'c> {
    /// `code` goes before `root`, on the host.
    pub fn plan(code: &Builder<'c>, symbols: &Symbols<'c>, root: Op<'c>, wave_size: Option<u32>) -> Result<Self> {
        let herds = root.find("air.herd");
        let has_lanes =
            herds.iter().flat_map(|herd| all_that_runs(symbols, *herd)).any(|op| LANE_OPERATIONS.contains(&op.name()));
        let lanes = wave_size.filter(|_| !herds.is_empty()).map_or(if has_lanes { WAVE } else { 1 }, i64::from);
        let (mut hoisted, mut shapes) = (HashMap::new(), Vec::new());
        for &herd in &herds {
            let on_host =
                |size| hoist(root, size, &mut hoisted).filter(|size| constant(*size).is_none_or(|size| size > 0));
            let sizes: Option<Vec<_>> = level::sizes(herd).into_iter().map(on_host).collect();
            let help = "they give the block's size, so compute them from constants and the launch's arguments alone";
            let sizes = sizes
                .ok_or_else(|| herd.error("a herd's sizes must be positive, and known before the launch", help))?;
            shapes.push(sizes.into_iter().map(|size| code.number(size)).collect::<Vec<_>>());
        }
        let fixed = |shape: &Vec<Number<'c>>| shape.iter().map(|size| size.fixed()).collect::<Option<Vec<_>>>();
        let first = shapes.first().cloned().unwrap_or_default();
        let is_shaped =
            first.len() <= 2 && shapes.iter().skip(1).all(|it| fixed(it).is_some() && fixed(it) == fixed(&first));
        let counts: Vec<Number<'c>> = shapes.iter().map(|shape| code.product(shape.iter().copied())).collect();
        let [x, y] = match is_shaped {
            true => [0, 1].map(|axis| first.get(axis).copied().unwrap_or(Fixed(1))),
            false => [counts.iter().fold(Fixed(1), |most, &count| code.max(most, count)), Fixed(1)],
        };
        let counts: Vec<_> = counts.into_iter().map(Number::fixed).collect();
        if let Some((herd, Some(count))) =
            herds.iter().zip(&counts).find(|(_, count)| **count > Some(MAX_THREADS / lanes))
        {
            let message =
                format!("this herd needs {count} times {lanes} threads, and a block has at most {MAX_THREADS}");
            return Err(herd.error(message, "use a smaller herd in a larger launch, or a smaller `wave-size`"));
        }
        Ok(Self { sizes: [code.mul(x, Fixed(lanes)), y, Fixed(1)], lanes, is_shaped, counts })
    }

    pub fn is_one_thread(&self) -> bool {
        self.sizes.iter().all(|size| size.fixed() == Some(1))
    }

    pub fn map_herds(&self, symbols: &Symbols<'c>, launch: Op<'c>) -> Result<()> {
        self.check_carried_memory(launch)?;
        let most = self.counts.iter().copied().collect::<Option<Vec<_>>>().and_then(|counts| counts.into_iter().max());
        for (herd, &count) in launch.find("air.herd").into_iter().zip(&self.counts) {
            let lanes = if needs_lanes(symbols, herd) { self.lanes } else { 1 };
            let team = if most == Some(1) && lanes > 1 { BLOCK } else { lanes };
            // Each thread of an element does the whole of a DMA, so only puts and gets are shared.
            let ends = herd.walk().into_iter().filter(|op| is_transfer(*op) && !op.is("air.dma_memcpy_nd"));
            ends.for_each(|end| end.set(TEAM, &team.to_string()));
            self.map_herd(herd, lanes, self.is_shaped || (count.is_some() && count == most))?;
        }
        Ok(())
    }

    /// L1 memory stays with a thread, and herds of different shapes may give an element different threads.
    fn check_carried_memory(&self, launch: Op<'_>) -> Result<()> {
        let mut shapes = HashMap::new();
        for herd in launch.find("air.herd").into_iter().filter(|_| !self.is_shaped) {
            let size = |size| constant(size).ok_or(id(size));
            let shape: Vec<_> = level::sizes(herd).into_iter().map(size).collect();
            let mut carried = herd.operands().into_iter().filter(|it| is_private(*it)).flat_map(roots);
            if carried.any(|memref| *shapes.entry(id(memref)).or_insert_with(|| shape.clone()) != shape) {
                let help = "give both herds one shape, or go through L2";
                return Err(herd.error("this herd takes L1 memory from a herd of another shape", help));
            }
        }
        Ok(())
    }

    /// `lanes` of each element's threads run it. `fills` is whether every thread of the block has an element.
    fn map_herd(&self, herd: Op<'c>, lanes: i64, fills: bool) -> Result<()> {
        if let Some(barrier) = herd.find("gpu.barrier").first().filter(|_| !fills) {
            let help = "end the herd here and begin another, or give all herds of the launch one size";
            return Err(barrier.error("a herd that may be smaller than its block cannot hold a barrier", help));
        }
        let code = Builder::before(herd);
        let thread = |axis| Named(code.along("gpu.thread_id", axis));
        let (element, lane) = code.divide(thread("x"), Fixed(self.lanes));
        let sizes: Vec<Number<'c>> = level::sizes(herd).into_iter().map(|size| code.number(size)).collect();
        let mut rest = element;
        let id = |(axis, &size): (usize, &Number<'c>)| match axis {
            0 if self.is_shaped => element,
            _ if self.is_shaped => thread("y"),
            _ => {
                let id;
                (rest, id) = code.divide(rest, size);
                id
            }
        };
        let numbers: Vec<Number<'c>> = [lane].into_iter().chain(sizes.iter().enumerate().map(id)).collect();
        let values: Vec<_> = numbers.into_iter().map(|number| code.index(number)).collect();
        let inline = || {
            // The element's lanes are counted so, whatever the width of the hardware's waves.
            for lane_id in herd.find("gpu.lane_id").into_iter().filter(|_| self.lanes > 1) {
                lane_id.replace(&values[..1]);
            }
            level::inline(herd, code.place(), &values[1..])
        };
        let body =
            || if lanes < self.lanes { code.when(code.compare_to("eq", values[0], 0), inline) } else { inline() };
        if fills {
            body()
        } else {
            code.when(code.compare("ult", code.index(element), code.index(code.product(sizes))), body)
        }
    }
}

fn all_that_runs<'c>(symbols: &Symbols<'c>, herd: Op<'c>) -> impl Iterator<Item = Op<'c>> {
    symbols.reachable(herd).into_iter().flat_map(Op::walk)
}

/// Whether a herd can tell its lanes apart. If not, only one runs it: lanes that are not in lockstep would each
/// repeat an update of memory.
fn needs_lanes<'c>(symbols: &Symbols<'c>, herd: Op<'c>) -> bool {
    let is_of_device = |op: Op<'_>| matches!(op.dialect(), "amdgpu" | "choir" | "gpu" | "nvgpu" | "nvvm" | "rocdl");
    herd.operands().into_iter().any(is_private)
        || all_that_runs(symbols, herd).any(|op| is_of_device(op) && !op.is("gpu.printf"))
}

/// Computes a value of the kernel before `root`, if it depends on nothing but what the host has.
fn hoist<'c>(root: Op<'c>, value: Value<'c>, done: &mut HashMap<usize, Value<'c>>) -> Option<Value<'c>> {
    if let Some(copy) = done.get(&id(value)) {
        return Some(*copy);
    }
    let source = Op::defining(value).or_else(|| level::owner(value).map(|(op, _)| op))?;
    if !source.ancestors().any(|outer| outer == root) {
        return Some(value);
    }
    let Some(op) = Op::defining(value) else {
        let (level, position) = level::owner(value).filter(|(op, _)| is_level(*op))?;
        return hoist(root, level::bound(level)[position.checked_sub(level::sizes(level).len())?], done);
    };
    let operands = is_pure(op).then(|| op.operands())?.into_iter().map(|operand| hoist(root, operand, done));
    let (operands, copy) = (operands.collect::<Option<Vec<_>>>()?, op.clone_before(root));
    operands.into_iter().enumerate().for_each(|(index, operand)| copy.set_operand(index, operand));
    done.extend(op.results().into_iter().map(id).zip(copy.results()));
    done.get(&id(value)).copied()
}
