//! Places each tile's buffers, largest first, above its core's stack.

use crate::aie::design::Design;
use crate::aie::model::{Architecture, Kind, Model, Tile};
use crate::aie::ports::Bundle;
use crate::aie::program::{buffer_bytes, extent};
use crate::aie::read::At;
use crate::ir::Op;
use choir_compiler::Result;
use std::collections::BTreeMap;
use std::ops::Range;
use std::str::FromStr;

const DEFAULT_STACK_BYTES: i64 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    /// Each buffer goes to the next bank with room, so that a DMA and a core seldom wait for the same one.
    Banks,
    Sequential,
}

impl FromStr for Scheme {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        match word {
            "bank-aware" => Ok(Self::Banks),
            "basic-sequential" => Ok(Self::Sequential),
            _ => Err("the schemes are `bank-aware` and `basic-sequential`".into()),
        }
    }
}

/// The parts of a tile's memory that are free, in order.
#[derive(Clone)]
struct Gaps(Vec<Range<i64>>);

impl Gaps {
    /// All but the stack and the buffers that have addresses.
    fn of<'c>(design: &Design<'c>, tile: Tile, buffers: &[Op<'c>]) -> Result<Self> {
        let stack = stack_bytes(design, tile);
        let mut gaps = Self(Vec::from_iter(Some(stack..design.model.memory_bytes(tile).into())));
        for &buffer in buffers.iter().filter(|buffer| buffer.number("address").is_some()) {
            let (start, size) = extent(buffer, buffer)?;
            buffer.require(start >= stack, || format!("starts at {start}, inside the stack of {stack} bytes"))?;
            // Two buffers may be placed over each other on purpose.
            gaps.remove(start..start + size);
        }
        Ok(gaps)
    }

    fn remove(&mut self, used: Range<i64>) {
        let parts =
            self.0.iter().flat_map(|gap| [gap.start..gap.end.min(used.start), gap.start.max(used.end)..gap.end]);
        self.0 = parts.filter(|part| !part.is_empty()).collect();
    }

    /// Takes the first fit that starts inside `within`. Unless it `spills`, it must end there too.
    fn take(&mut self, size: i64, align: i64, within: Range<i64>, spills: bool) -> Option<i64> {
        let start = self.0.iter().find_map(|gap| {
            let start = (gap.start.max(within.start) + align - 1) / align * align;
            let end = if spills { gap.end } else { gap.end.min(within.end) };
            (start < within.end && size <= end - start).then_some(start)
        })?;
        self.remove(start..start + size);
        Some(start)
    }
}

fn stack_bytes(design: &Design<'_>, tile: Tile) -> i64 {
    let core = design.op.children_named("aie.core").into_iter().find(|core| core.tile().is_ok_and(|its| its == tile));
    core.map_or(0, stack_size)
}

pub fn stack_size(core: Op<'_>) -> i64 {
    core.number("stack_size").unwrap_or(DEFAULT_STACK_BYTES)
}

/// The most of a tile's memory that is free in one piece.
pub fn largest_gap(design: &Design<'_>, tile: Tile) -> Result<Range<i64>> {
    let mut buffers = design.op.find("aie.buffer");
    buffers.retain(|buffer| buffer.tile().is_ok_and(|its| its == tile));
    Ok(Gaps::of(design, tile, &buffers)?.0.into_iter().max_by_key(|gap| gap.end - gap.start).unwrap_or(0..0))
}

pub fn run(design: &mut Design<'_>, scheme: Option<Scheme>) -> Result<()> {
    let mut tiles: BTreeMap<Tile, Vec<Op<'_>>> = BTreeMap::new();
    for (number, buffer) in design.op.find("aie.buffer").into_iter().enumerate() {
        buffer
            .require(buffer.inside("aie.core").is_none(), || "must be directly in its device, not in a core".into())?;
        if buffer.symbol().is_none() {
            buffer.set_string("sym_name", &design.names.unique(&format!("_anonymous{number}")));
        }
        tiles.entry(buffer.tile()?).or_default().push(buffer);
    }
    let mut controlled = design.op.find("aie.packet_dest");
    controlled.retain(|end| end.port("bundle", "channel").bundle == Bundle::Control);
    for (tile, buffers) in tiles {
        let declared = buffers[0].made_by(0, "aie.tile")?;
        let own = declared.string("allocation_scheme").map(|word| word.parse::<Scheme>().at(declared)).transpose()?;
        // Whoever writes control packets must be able to tell where a buffer is.
        let addressed = controlled.iter().any(|end| end.tile().is_ok_and(|its| its == tile));
        place(design, declared, tile, &buffers, own.or(scheme).or(addressed.then_some(Scheme::Sequential)))?;
    }
    Ok(())
}

fn place<'c>(
    design: &Design<'c>,
    declared: Op<'c>,
    tile: Tile,
    buffers: &[Op<'c>],
    scheme: Option<Scheme>,
) -> Result<()> {
    let (model, gaps) = (design.model, Gaps::of(design, tile, buffers)?);
    let bank_bytes = i64::from(model.memory_bytes(tile)) / banks(model, tile);
    let mut sized = Vec::new();
    for &buffer in buffers {
        buffer.at_most("mem_bank", banks(model, tile) - 1)?;
        match (buffer.number("address"), buffer.number("mem_bank")) {
            (Some(address), Some(bank)) => buffer
                .require(address / bank_bytes == bank, || format!("has address {address}, outside bank {bank}"))?,
            (Some(_), None) => {}
            (None, _) => sized.push((buffer, buffer_bytes(buffer)?)),
        }
    }
    sized.sort_by_key(|(buffer, size)| (buffer.number("mem_bank").is_none(), -size));
    let vector = if model.architecture == Architecture::Aie2p { 64 } else { 32 };
    let attempts = [(Scheme::Banks, vector), (Scheme::Sequential, vector), (Scheme::Sequential, 4)];
    let allowed = attempts.into_iter().filter(|(other, _)| scheme.is_none_or(|scheme| scheme == *other));
    let found =
        allowed.map(|attempt| fit(gaps.clone(), &sized, attempt, bank_bytes, banks(model, tile))).find_map(|it| it);
    let Some(addresses) = found else {
        let (stack, limit) = (stack_bytes(design, tile), i64::from(model.memory_bytes(tile)));
        let sizes = buffers.iter().map(|buffer| buffer_bytes(*buffer)).collect::<Result<Vec<_>>>()?;
        let need = sizes.iter().copied().fold(stack, i64::saturating_add);
        let message =
            format!("allocated buffers exceeded available memory: {tile} needs {need} bytes, and has {limit}");
        let parts = buffers.iter().zip(sizes).map(|(op, size)| format!("{} {size}", op.symbol().unwrap_or_default()));
        let parts: Vec<_> = (stack > 0).then(|| format!("the stack {stack}")).into_iter().chain(parts).collect();
        let banked = if need <= limit { format!("; they do not fit its banks of {bank_bytes}") } else { String::new() };
        return Err(declared.fault_with(message, format!("in bytes: {}{banked}", parts.join(", "))));
    };
    for ((buffer, _), address) in sized.into_iter().zip(addresses) {
        buffer.set_i32("address", address);
        buffer.set_i32("mem_bank", address / bank_bytes);
    }
    Ok(())
}

fn banks(model: Model, tile: Tile) -> i64 {
    if model.kind(tile) == Kind::Memory { 8 } else { 4 }
}

/// Each buffer's address, if all fit.
fn fit(
    mut gaps: Gaps,
    buffers: &[(Op<'_>, i64)],
    (scheme, most_align): (Scheme, u64),
    bank_bytes: i64,
    banks: i64,
) -> Option<Vec<i64>> {
    let (bank, mut next) = (|number: i64| number * bank_bytes..(number + 1) * bank_bytes, 0);
    let place = |&(buffer, size): &(Op<'_>, i64)| {
        // No access to a small buffer is as wide as a vector.
        let most_align = if buffer.number("aligned") == Some(0) { 4 } else { most_align };
        let align = (size as u64).next_power_of_two().clamp(4, most_align) as i64;
        let start = match (buffer.number("mem_bank"), scheme) {
            (Some(number), _) => gaps.take(size, align, bank(number), scheme == Scheme::Sequential),
            (None, Scheme::Sequential) => gaps.take(size, align, 0..banks * bank_bytes, false),
            (None, Scheme::Banks) => {
                (next..next + banks).find_map(|at| gaps.take(size, align, bank(at % banks), false))
            }
        }?;
        next = start / bank_bytes + 1;
        Some(start)
    };
    buffers.iter().map(place).collect()
}
