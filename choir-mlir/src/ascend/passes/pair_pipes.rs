//! Matches the two ends of each pipe, checks that they agree, and gives both the same flags.

use super::check_transfers;
use crate::ascend::buffers::{self, Buffers};
use crate::ascend::syntax::{
    BUFFER_NAMES, LOCAL_PIPE, addresses, callers, core_of, count, function_of, generation, is_pipe, local_slots, mask,
    ring_bytes,
};
use crate::ir::Op;
use choir_abi::ascend::{Core, Direction, FLAGS, Generation};
use choir_compiler::{Error, Result};
use std::collections::HashMap;

/// What the two ends of a ring have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Buffer(usize),
    /// With plain addresses: the entry that calls the function, and `flag_base`.
    Flags(Option<usize>, i64),
}

struct PipeEnd<'c> {
    op: Op<'c>,
    function: Op<'c>,
    core: Core,
    /// The entries that call its function.
    callers: Vec<Op<'c>>,
    rings: Vec<Ring<'c>>,
}

struct Ring<'c> {
    direction: Direction,
    key: Key,
    buffer: Option<Op<'c>>,
}

/// Gives the pushes whose layouts a chip refuses.
pub(super) fn run(root: Op<'_>) -> Result<Vec<Error>> {
    let ends = find_ends(root)?;
    let mut sharing: HashMap<_, Vec<usize>> = HashMap::new();
    for (index, end) in ends.iter().enumerate() {
        end.rings.iter().for_each(|ring| sharing.entry((ring.key, ring.direction)).or_default().push(index));
    }
    let mut pairs = Vec::new();
    for (index, end) in ends.iter().enumerate() {
        let peers = end.rings.iter().map(|ring| peer(&ends, index, ring, &sharing[&(ring.key, ring.direction)]));
        let peers = peers.collect::<Result<Vec<_>>>()?;
        if peers.iter().any(|peer| *peer != peers[0]) {
            let help = "both ends of a two-way pipe have `dir_mask = 3`";
            return Err(end.op.error("the two directions of this pipe end at different initialisers", help));
        }
        end.rings.iter().try_for_each(|ring| check_ring(end, ring))?;
        check_peer(end, &ends[peers[0]])?;
        pairs.extend((peers[0] < index).then(|| [&ends[peers[0]], end]));
    }

    // Flags that the file chooses are taken first.
    pairs.sort_by_key(|pair| pair.iter().all(|end| end.op.attribute("flag_base").is_none()));
    let mut taken = HashMap::new();
    let mut misfits = Vec::new();
    for pair in pairs {
        let base = choose_flags(pair, &mut taken)?;
        let nosplit = check_transfers::run(pair.map(|end| end.op), &mut misfits)?;
        for end in pair {
            end.op.set_i32("flag_base", base as i64);
            end.op.set("nosplit", &nosplit.to_string());
            for (direction, buffer) in end.rings.iter().filter_map(|ring| Some((ring.direction, ring.buffer?))) {
                end.op.set_string(BUFFER_NAMES[direction as usize], &buffers::name(buffer));
            }
        }
    }
    Ok(misfits)
}

/// Fails if a lowered pipe is the other generation's.
pub(super) fn check_route(pipe: Op<'_>) -> Result<()> {
    let generation = generation(pipe);
    if (pipe.is(LOCAL_PIPE)) == (generation == Generation::A5) {
        return Ok(());
    }
    let help =
        "choose the generation before pipes are lowered, with `pto.target_arch` or by putting `--pto-arch` first";
    Err(pipe.error(format!("{} has no `{}`", generation.name(), pipe.name()), help))
}

fn find_ends<'c>(root: Op<'c>) -> Result<Vec<PipeEnd<'c>>> {
    let (buffers, callers) = (Buffers::new(root)?, callers(root));
    let end = |op: Op<'c>| {
        check_route(op)?;
        let function = function_of(op)?;
        let callers = callers.get(&function.id()).cloned().unwrap_or_default();
        let by_flags = op.integer("flag_base").map(|base| Key::Flags(callers.first().map(|entry| entry.id()), base));
        let ring = |(direction, address): (Direction, _)| {
            let buffer = Op::defining(address).map(|op| buffers.behind(op)).transpose()?.flatten();
            let key = buffer.map(|buffer| Key::Buffer(buffer.id())).or(by_flags).ok_or_else(|| {
                let message =
                    format!("the ring from {} has a plain address, so its peer cannot be found", direction.name());
                op.error(
                    message,
                    "take it from `pto.reserve_buffer` or `pto.import_reserved_buffer`, or give `flag_base`",
                )
            })?;
            Ok(Ring { direction, key, buffer })
        };
        let rings = addresses(op).into_iter().map(ring).collect::<Result<_>>()?;
        Ok(PipeEnd { op, function, core: core_of(op)?, callers, rings })
    };
    root.walk().into_iter().filter(is_pipe).map(end).collect()
}

impl Ring<'_> {
    fn describe(&self) -> String {
        let name = self.buffer.map(|buffer| format!(" `{}`", buffers::name(buffer))).unwrap_or_default();
        format!("the pipe{name} from {}", self.direction.name())
    }
}

/// The other one of the ends that share a ring.
fn peer(ends: &[PipeEnd<'_>], index: usize, ring: &Ring<'_>, sharing: &[usize]) -> Result<usize> {
    let help = "a pipe has one initialiser in a cube function and one in a vector function, with the same buffer and \
                `dir_mask`";
    match *sharing {
        [first, second] => Ok(first + second - index),
        [_, _, third, ..] => Err(ends[third].op.error(format!("{} has more than two ends", ring.describe()), help)),
        _ => Err(ends[index].op.error(format!("{} has no peer", ring.describe()), help)),
    }
}

fn check_ring(end: &PipeEnd<'_>, ring: &Ring<'_>) -> Result<()> {
    let alignment = ring.direction.ring().alignment();
    if !count(end.op, "slot_size").is_multiple_of(alignment) {
        return Err(end
            .op
            .error(format!("`slot_size` must be a multiple of {alignment}, as tiles are aligned so"), ""));
    }
    let Some(buffer) = ring.buffer else { return Ok(()) };
    let (wanted, pipe) = (ring.direction.ring(), ring.describe());
    let (slots, slot_size, size) = (local_slots(end.op), count(end.op, "slot_size"), count(buffer, "size"));
    let is_consumer = end.core.receives() == ring.direction;
    if buffers::location(buffer)? != wanted || (is_consumer && function_of(buffer)? != end.function) {
        let help = format!("reserve it in the {} function, and import it in the other", wanted.core().name());
        Err(buffer.error(format!("the consumer must reserve the ring of {pipe}, in `{}`", wanted.name()), help))
    } else if is_consumer && size < ring_bytes(end.op) {
        let message = format!("{size} bytes cannot hold the ring of {pipe}, which has {slots} slots of {slot_size}");
        Err(buffer.error(message, format!("write `size = {}`", ring_bytes(end.op))))
    } else {
        Ok(())
    }
}

fn check_peer<'c>(end: &PipeEnd<'c>, peer: &PipeEnd<'c>) -> Result<()> {
    let (op, pipe) = (end.op, end.rings[0].describe());
    let line = || peer.op.frames().pop().map(|at| format!("the other end is at line {}", at.line));
    let wrong = |message: String| Err(op.error(message, line().unwrap_or_default()));
    if end.core == peer.core {
        return wrong(format!("both ends of {pipe} are in {} functions", end.core.name()));
    }
    if let Some(entry) = end.callers.iter().find(|entry| !peer.callers.contains(entry)) {
        let [entry, function] = [*entry, peer.function].map(|op| op.symbol().unwrap_or_default());
        return wrong(format!("{pipe} has no peer in `{entry}`, which does not call `{function}`"));
    }
    for key in ["dir_mask", "slot_size", "slot_num", "flag_base"] {
        if let Some((here, there)) = op.integer(key).zip(peer.op.integer(key)).filter(|(here, there)| here != there) {
            return wrong(format!("{pipe} has `{key} = {here}` here, and {there} at its other end"));
        }
    }
    Ok(())
}

/// The first flag of a pair. `taken` has a bit for each flag that a function already uses.
fn choose_flags(pair: [&PipeEnd<'_>; 2], taken: &mut HashMap<usize, u32>) -> Result<u64> {
    let needed = 2 * mask(pair[0].op).count_ones();
    let used = pair.iter().fold(0, |used, end| used | taken.get(&end.function.id()).unwrap_or(&0));
    let bits = |base: u64| ((1u32 << needed) - 1) << base;
    let is_free = |base: &u64| base + u64::from(needed) <= FLAGS && used & bits(*base) == 0;
    let given = pair.iter().find_map(|end| Some((end.op, end.op.integer("flag_base")? as u64)));
    let base = match given {
        Some((op, base)) => Some(base).filter(is_free).ok_or_else(|| {
            let message = format!("this pipe cannot have the flags {base} to {}", base + u64::from(needed) - 1);
            op.error(message, format!("flags are below {FLAGS}, and the pipes of a function do not share them"))
        }),
        None => (0..FLAGS).find(is_free).ok_or_else(|| {
            pair[0]
                .op
                .error("no flags are left for this pipe", format!("there are {FLAGS}, and each direction takes 2"))
        }),
    }?;
    pair.iter().for_each(|end| *taken.entry(end.function.id()).or_default() |= bits(base));
    Ok(base)
}
