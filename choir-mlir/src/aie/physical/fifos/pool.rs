//! A pool's buffers, and the locks that pass them between its writer and its reader.

use super::plan::Wanted;
use crate::aie::design::Design;
use crate::aie::model::{Kind, MAX_LOCK_VALUE, Model, Tile};
use crate::aie::program::{Action, buffer_bytes};
use crate::aie::read::bits;
use crate::ir::{New, Op};
use choir_compiler::Result;
use std::cmp::Reverse;
use std::collections::HashMap;

pub enum Locks<'c> {
    None,
    /// For each segment, a count of the free objects and one of the full.
    Counts(Vec<[Op<'c>; 2]>),
    /// AIE1 has a lock for each object, which is 1 while that is full.
    Flags(Vec<Op<'c>>),
}

pub struct Pool<'c> {
    pub buffers: Vec<Op<'c>>,
    pub locks: Locks<'c>,
    repeats: i64,
    /// Whether some buffer is on a neighbouring memory tile.
    pub spills: bool,
}

/// A turn at one segment of one or more objects.
#[derive(Clone, Copy)]
pub struct Turn {
    pub writes: bool,
    pub object: usize,
    pub segment: usize,
    pub count: i64,
}

impl<'c> Pool<'c> {
    /// The `aie.use_lock`s that begin and end a turn. A writer leaves one count for each time that an object is read.
    pub fn guards(&self, turn: Turn, source: Op<'c>) -> Option<[New<'c>; 2]> {
        let Turn { writes, object, segment, count } = turn;
        Some(match &self.locks {
            Locks::None => return None,
            Locks::Counts(locks) => {
                let (locks, count) = (locks[segment], if writes { count * self.repeats } else { count });
                [
                    Action::AcquireAtLeast.on(locks[usize::from(!writes)], count, source),
                    Action::Release.on(locks[usize::from(writes)], count, source),
                ]
            }
            Locks::Flags(locks) => [
                Action::Acquire.on(locks[object], (!writes).into(), source),
                Action::Release.on(locks[object], writes.into(), source),
            ],
        })
    }
}

/// Makes them before `place`.
pub fn build_all<'c>(design: &mut Design<'c>, wanted: &[Wanted<'c>], place: Op<'c>) -> Result<Vec<Pool<'c>>> {
    for Wanted { fifo, tile, depth, repeats, initial, .. } in wanted {
        fifo.require(*depth > 0, || format!("needs a depth of at least 1 on {tile}"))?;
        let count = depth.saturating_mul(*repeats);
        fifo.require(count <= MAX_LOCK_VALUE, || {
            format!(
                "needs a lock on {tile} to count to {count}, its depth times its repeats; the limit is {MAX_LOCK_VALUE}"
            )
        })?;
        fifo.require(*repeats == 1 || !design.model.is_first_generation(), || "cannot repeat on AIE1".into())?;
        let given = initial.len() as i64;
        fifo.require(given <= *depth, || format!("has {given} initial objects, and room for {depth} on {tile}"))?;
    }
    let homes = homes(design, wanted)?;
    Ok(wanted.iter().zip(homes).map(|(wanted, homes)| build(design, wanted, &homes, place)).collect())
}

/// The bytes in use on each tile.
#[derive(Clone)]
struct Room {
    model: Model,
    used: HashMap<Tile, i64>,
}

/// For each pool, the tile of each object, if one has room.
type Homes = Vec<Vec<Option<Tile>>>;

impl Room {
    fn claim(&mut self, tile: Tile, pool: &Wanted<'_>) -> Option<Tile> {
        let used = self.used.entry(tile).or_default();
        let after = used.saturating_add(bits(pool.object).unwrap_or(0) / 8);
        let fits = self.model.kind(tile) != Kind::Memory || after <= self.model.memory_bytes(tile).into();
        fits.then(|| *used = after).map(|()| tile)
    }

    fn claim_near(&mut self, pool: &Wanted<'_>) -> Option<Tile> {
        let near = self.model.windows(pool.tile).into_iter().flatten();
        [pool.tile].into_iter().chain(near).find_map(|tile| self.claim(tile, pool))
    }

    /// What a memory tile cannot hold goes to a neighbour that has room after its own.
    fn own_first(mut self, wanted: &[Wanted<'_>]) -> Homes {
        let own = |pool: &Wanted<'_>| (0..pool.depth).map(|_| self.claim(pool.tile, pool)).collect();
        let mut homes: Homes = wanted.iter().map(own).collect();
        for (pool, homes) in wanted.iter().zip(&mut homes) {
            homes.iter_mut().filter(|home| home.is_none()).for_each(|home| *home = self.claim_near(pool));
        }
        homes
    }

    /// A large object may push a neighbour's smaller ones on to the next tile.
    fn largest_first(mut self, wanted: &[Wanted<'_>]) -> Homes {
        let mut order: Vec<_> = (0..wanted.len()).collect();
        order.sort_by_key(|index| Reverse(bits(wanted[*index].object)));
        let mut homes = vec![Vec::new(); wanted.len()];
        for index in order {
            homes[index] = (0..wanted[index].depth).map(|_| self.claim_near(&wanted[index])).collect();
        }
        homes
    }
}

/// The tile of each object.
fn homes<'c>(design: &Design<'c>, wanted: &[Wanted<'c>]) -> Result<Vec<Vec<Tile>>> {
    let mut room = Room { model: design.model, used: HashMap::new() };
    for buffer in design.op.find("aie.buffer") {
        let used = room.used.entry(buffer.tile()?).or_default();
        *used = used.saturating_add(buffer_bytes(buffer)?);
    }
    let attempts = [room.clone().own_first(wanted), room.largest_first(wanted)];
    let homes = attempts.iter().find(|homes| homes.iter().flatten().all(Option::is_some)).unwrap_or(&attempts[0]);
    // With no room anywhere an object stays, and placing the tile's buffers says what they need.
    let settle =
        |(pool, homes): (&Wanted<'c>, &Vec<Option<Tile>>)| homes.iter().map(|home| home.unwrap_or(pool.tile)).collect();
    Ok(wanted.iter().zip(homes).map(settle).collect())
}

fn build<'c>(design: &mut Design<'c>, wanted: &Wanted<'c>, homes: &[Tile], place: Op<'c>) -> Pool<'c> {
    let &Wanted { fifo, depth, repeats, tile, .. } = wanted;
    let first_generation = design.model.is_first_generation();
    let mut declare = |new: New<'c>, tile: Tile, name: String| {
        let name = design.names.unique(&format!("{}_{name}", wanted.stem));
        let op = new.operands(&[design.tile(tile, fifo).output()]).string("sym_name", &name).before(place);
        design.names.insert(op)
    };
    let mut buffers = wanted.external.clone();
    for (index, home) in homes.iter().enumerate().skip(buffers.len()) {
        let new = New::like(fifo, "aie.buffer").set_some("initial_value", wanted.initial.get(index).copied());
        buffers.push(declare(new.gives(wanted.object), *home, format!("buff_{index}")));
    }
    let mut lock =
        |name, value: i64| declare(New::like(fifo, "aie.lock").i32("init", value).gives_handle(), tile, name);
    let full = wanted.initial.len() as i64;
    let locks = if !wanted.has_locks {
        Locks::None
    } else if first_generation {
        Locks::Flags((0..depth).map(|index| lock(format!("lock_{index}"), (index < full).into())).collect())
    } else {
        let pair = |index: usize| {
            [("prod", depth - full), ("cons", full)]
                .map(|(who, count)| lock(format!("{who}_lock_{index}"), count * repeats))
        };
        Locks::Counts((0..wanted.segments.len()).map(pair).collect())
    };
    Pool { buffers, locks, repeats, spills: homes.iter().any(|home| *home != tile) }
}
