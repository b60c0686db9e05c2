//! One block: its three cores take turns until all have finished, or none can go on.

mod odd_split;
mod pipe;
mod requirements;
mod tiles;

use super::Run;
use super::arithmetic::word;
use super::core::{HeldTile, Repeat, RunningCore};
use super::memory::{Address, Area, Bank, Memories};
use choir_abi::ascend::{self, Action, FLAGS, Statement};
use pipe::Channel;
use std::collections::HashMap;

pub(super) struct RunningBlock<'a> {
    pub launch: &'a Run<'a>,
    pub index: u32,
    pub memory: Memories<'a>,
    /// Each pipe, at its first flag.
    channels: [Channel; FLAGS as usize],
    /// The block of this launch that has written each slot in global memory.
    pub slot_owners: &'a mut HashMap<Address, u32>,
}

/// Why a statement did not run.
pub(super) enum Halt {
    /// It may run later. This is what it waits to do.
    Wait(String),
    Fail(String),
}

impl From<String> for Halt {
    fn from(why: String) -> Self {
        Self::Fail(why)
    }
}

/// A site, and what went wrong there.
type FailureAt = (usize, String);

/// How a core's turn ended.
#[derive(Default)]
struct Progress {
    moved: bool,
    waits: Option<(usize, String)>,
}

impl<'a> RunningBlock<'a> {
    pub fn new(launch: &'a Run<'a>, index: u32, slot_owners: &'a mut HashMap<Address, u32>) -> Self {
        let memory = Memories::new(launch.program.generation, &launch.buffers);
        Self { launch, index, memory, channels: Default::default(), slot_owners }
    }

    pub fn run(mut self) -> Result<(), FailureAt> {
        let program = self.launch.program;
        let vector = |sub_block| RunningCore::new(ascend::Core::Vector, sub_block, &program.vector);
        let mut cores = [RunningCore::new(ascend::Core::Cube, 0, &program.cube), vector(0), vector(1)];
        loop {
            let turns = cores.iter_mut().map(|core| self.turn(core)).collect::<Result<Vec<_>, _>>()?;
            if !turns.iter().any(|turn| turn.moved) {
                let Some((site, _)) = turns.iter().find_map(|turn| turn.waits.as_ref()) else { return Ok(()) };
                let state = |(core, turn): (&RunningCore<'_>, &Progress)| match &turn.waits {
                    Some((site, what)) => format!("\n  {core} waits at {} {what}", self.launch.sites[*site].place()),
                    None => format!("\n  {core} has finished"),
                };
                let states: String = cores.iter().zip(&turns).map(state).collect();
                return Err((*site, format!("block {} is in a deadlock:{states}", self.index)));
            }
        }
    }

    /// Runs a core until it waits or frees. So a producer runs as far ahead as the ring lets it, and gets the chance
    /// to overwrite a tile that is still used after its free.
    fn turn(&mut self, core: &mut RunningCore<'a>) -> Result<Progress, FailureAt> {
        let mut turn = Progress::default();
        while let Some(Statement { site, action }) = core.current() {
            match self.execute(core, action) {
                Ok(()) => turn.moved = true,
                Err(Halt::Wait(what)) => return Ok(Progress { waits: Some((*site, what)), ..turn }),
                Err(Halt::Fail(why)) => return Err((*site, format!("{why} ({core} of block {})", self.index))),
            }
            if matches!(action, Action::Free { .. }) {
                break;
            }
        }
        Ok(turn)
    }

    fn execute(&mut self, core: &mut RunningCore<'a>, action: &'a Action) -> Result<(), Halt> {
        let (mut inner, mut repeat): (&[Statement], _) = (&[], None);
        match *action {
            Action::Define(id, ref expression) => core.define(id, expression, self.launch, self.index)?,
            Action::Declare { .. } => {}
            Action::Assign { to, from } => core.numbers[to] = core.numbers[from],
            Action::If { condition, ref then, ref otherwise } => {
                inner = if core.numbers[condition] != 0 { then } else { otherwise };
            }
            Action::For { counter, start, end, step, ref body } => {
                let [start, end, step] = [start, end, step].map(|id| core.numbers[id]);
                if start < end && step <= 0 {
                    return Err(format!("this loop's step is {step}, so it would never end").into());
                } else if start < end {
                    core.numbers[counter] = start;
                    (inner, repeat) = (body, Some(Repeat { counter, end, step }));
                }
            }
            Action::Place { tile, address, valid } => {
                let (r#type, generation) = (core.tile(tile), self.launch.program.generation);
                let range = address.map(|id| r#type.space.range(generation, core.numbers[id], r#type.bytes()));
                let bank = Bank::Local(r#type.space, core.sub_block);
                let address = range.transpose()?.map(|range| Address { bank, byte: range.start as i64 });
                core.tiles[tile] = HeldTile { address, ..HeldTile::default() };
                core.set_valid(tile, valid)?;
            }
            Action::SetValid { tile, valid } => core.set_valid(tile, valid.map(Some))?,
            Action::Open { pipe, global, local } => self.open(core, pipe, global, local)?,
            Action::Push { pipe, tile, split } => self.push(core, pipe, tile, split)?,
            Action::Pop { pipe, tile, split } => self.pop(core, pipe, tile, split)?,
            Action::Free { pipe, .. } => self.free(core, pipe)?,
            Action::Load { tile, window } => {
                let valid = core.tiles[tile].valid;
                self.memory.copy(&core.window(window, valid)?, &self.area(core, tile, valid)?)?;
            }
            Action::Store { tile, window } => {
                let valid = core.tiles[tile].valid;
                self.memory.copy(&self.area(core, tile, valid)?, &core.window(window, valid)?)?;
            }
            Action::Compute { operation, ref inputs, number, out } => {
                self.compute(core, operation, inputs, number, out)?
            }
            Action::Print(tile) => self.print(core, tile)?,
            Action::Require(requirement) => requirements::check(core, requirement)?,
            Action::Extract { from, origin, out } => self.extract(core, from, origin, out)?,
            Action::Read { id, pointer, index, element } => {
                let width = element.size();
                let address = core.pointer(pointer).plus(core.numbers[index].saturating_mul(width as i64));
                let bytes = self.memory.read(&Area::dense(address, 1, [1, 1], width))?;
                core.set_number(id, element, word(&bytes));
            }
            Action::SetSignals(_) => {}
        }
        core.advance(inner, repeat);
        Ok(())
    }

    /// The first rows and columns of a tile.
    pub fn area(&self, core: &RunningCore<'_>, tile: usize, shape: [u64; 2]) -> Result<Area, String> {
        let (held, r#type) = (core.tiles[tile], core.tile(tile));
        let address = held.address.ok_or("this tile is declared, and no pop has given it memory")?;
        if let Some((pipe, entry)) = held.entry {
            self.check_not_overwritten(core, pipe, entry)?;
        }
        Ok(Area::dense(address, r#type.shape[1], shape, r#type.element.size()))
    }
}
