//! DMA channels: their queues of tasks, and their tokens.

use super::descriptor::BufferDescriptor;
use super::history::{Clock, Party, TaskId};
use super::tile::{ChannelId, TileId, TileKind};
use super::trace::ChannelEvent;
use super::transfers::Transfer;
use super::{Array, Outcome, STEP_WORK};
use std::collections::VecDeque;

const RESET: u32 = 2;
/// Descriptors out of order, compression, and finishing at the end of a packet.
const OTHER_MODES: u32 = 0x3_0018;
/// The tasks that can wait behind the one that runs. The hardware drops a further one, and does not hold up its sender.
const QUEUE_DEPTH: usize = 4;

#[derive(Default)]
pub struct DmaChannel {
    /// The first is the one that runs.
    tasks: VecDeque<QueuedTask>,
    /// There is one whenever there is a task.
    pub transfer: Option<Transfer>,
    /// Each with what the channel knew when it sent that.
    tokens: VecDeque<Clock>,
    /// Why its last token did not reach the firmware.
    pub lost_token: Option<String>,
}

struct QueuedTask {
    first: u32,
    repeats: u32,
    token: bool,
    instruction: Option<usize>,
    /// Its descriptors as they were when it was pushed. Of a ring it has none.
    chain: Vec<[u32; 8]>,
    /// If the sequence could wait for it.
    watched: Option<TaskId>,
}

impl DmaChannel {
    pub fn is_busy(&self) -> bool {
        !self.tasks.is_empty()
    }
}

impl ChannelId {
    pub fn control(self) -> u32 {
        let map = self.tile.map();
        map.first_channel + 8 * (u32::from(self.sends) * map.channels + self.number)
    }
}

impl Array<'_> {
    /// `old` is what the register held.
    pub fn control_channel(&mut self, id: ChannelId, old: u32, value: u32) -> Outcome {
        if value & OTHER_MODES != 0 {
            return Err(format!("{id} is set to the mode {:#x}, which the simulator lacks", value & OTHER_MODES));
        } else if (old | value) & RESET != 0 && id.tile.kind() != TileKind::Shim {
            self.channels.remove(&id);
            self.streams.clear(id.end(), id.sends);
            self.history.tell(id.into(), Party::Sequence);
        }
        Ok(())
    }

    pub fn push_task(&mut self, id: ChannelId, value: u32) -> Outcome {
        let first = value & (id.tile.map().descriptors.next_power_of_two() - 1);
        let (instruction, chain) = (self.instruction, self.chain(id.tile, first));
        let is_watched = id.tile.kind() == TileKind::Shim || instruction.is_some() && !chain.is_empty();
        let watched = is_watched.then(|| self.history.add_task(id, instruction));
        let task =
            QueuedTask { first, repeats: value >> 16 & 0xFF, token: value >> 31 != 0, instruction, chain, watched };

        let mut channel = self.channels.remove(&id).unwrap_or_default();
        if channel.tasks.len() > QUEUE_DEPTH {
            return Err(self.describe_overflow(id, &channel));
        }
        channel.tasks.push_back(task);
        // An idle channel has read the descriptor before the next instruction can change it.
        if channel.transfer.is_none() {
            self.start_task(id, &mut channel)?;
        }
        self.channels.insert(id, channel);
        Ok(())
    }

    fn describe_overflow(&self, id: ChannelId, channel: &DmaChannel) -> String {
        let (place, oldest) = (self.job.place(self.instruction), self.job.place(channel.tasks[0].instruction));
        let stage = channel.transfer.as_ref().map(|transfer| self.stage(id, transfer)).unwrap_or_default();
        format!(
            "task queue overflow: {place} gives {id} a task, which an NPU would drop\n  \
             its queue is full with {QUEUE_DEPTH}, behind the task from {oldest}, which {stage}\n  \
             help: wait for an earlier task of this channel first, or join transfers in one task, as a chain of \
             descriptors or with a `repeat_count`"
        )
    }

    pub fn descriptor_words(&self, tile: TileId, id: u32) -> [u32; 8] {
        std::array::from_fn(|word| self.register(tile, tile.map().first_descriptor + 32 * id + 4 * word as u32))
    }

    fn chain(&self, tile: TileId, first: u32) -> Vec<[u32; 8]> {
        let (mut chain, mut next) = (Vec::new(), Some(first));
        while let Some(id) = next {
            if chain.len() == tile.map().descriptors as usize {
                return Vec::new();
            }
            let mut words = self.descriptor_words(tile, id);
            chain.push(BufferDescriptor::without_count(tile.kind(), words));
            next = BufferDescriptor::take(tile.kind(), &mut words).next;
        }
        chain
    }

    pub fn take_token(&mut self, id: ChannelId) -> bool {
        let token = self.channels.get_mut(&id).and_then(|channel| channel.tokens.pop_front());
        token.map(|news| self.history.learn(Party::Sequence, &news)).is_some()
    }

    /// Whether a shim has a task that would write more than a trace to the host.
    pub fn expects_output(&self) -> bool {
        let is_output =
            |id: ChannelId| id.tile.kind() == TileKind::Shim && !id.sends && !self.streams.takes_trace(id.end());
        self.channels.iter().any(|(id, channel)| channel.is_busy() && is_output(*id))
    }

    pub fn run_channel(&mut self, id: ChannelId) -> Outcome {
        let Some(mut channel) = self.channels.get_mut(&id).map(std::mem::take) else { return Ok(()) };
        let outcome = self.advance(id, &mut channel);
        self.channels.insert(id, channel);
        outcome
    }

    /// Takes the channel at most to the end of its descriptor.
    fn advance(&mut self, id: ChannelId, channel: &mut DmaChannel) -> Outcome {
        let (Some(transfer), Some(task)) = (&mut channel.transfer, channel.tasks.front_mut()) else { return Ok(()) };
        if let Some(lock) = transfer.acquire {
            if !self.use_lock(lock, id.into()) {
                return Ok(());
            }
            (transfer.acquire, self.work) = (None, self.work + STEP_WORK);
        }
        let accesses = self.move_words(id, transfer);
        let accesses =
            accesses.map_err(|why| self.blame(id, task, &format!("runs BD {}, which {why}", transfer.id)))?;
        if let Some(watched) = task.watched.filter(|_| !accesses.is_empty()) {
            if !id.sends && self.streams.takes_trace(id.end()) {
                self.history.mark_as_trace(watched);
            }
            self.history.step(self.job, watched, &accesses)?;
        }
        if transfer.moved < transfer.total(id) || !transfer.release.is_none_or(|lock| self.use_lock(lock, id.into())) {
            return Ok(());
        }
        self.work += STEP_WORK;
        self.channel_event(id, ChannelEvent::FinishedDescriptor);
        if let Some(next) = transfer.descriptor.next {
            *transfer = self.fetch(id, task, next, transfer.position + 1)?;
            return Ok(());
        } else if task.repeats > 0 {
            task.repeats -= 1;
            *transfer = self.fetch(id, task, task.first, 0)?;
            return Ok(());
        }
        self.channel_event(id, ChannelEvent::FinishedTask);
        if task.token {
            channel.lost_token = self.send_token(id.tile, self.register(id.tile, id.control()) >> 8 & 0x1F).err();
            channel.tokens.extend(channel.lost_token.is_none().then(|| self.history.clock(id.into())));
        }
        channel.tasks.pop_front();
        self.start_task(id, channel)
    }

    fn start_task(&mut self, id: ChannelId, channel: &mut DmaChannel) -> Outcome {
        channel.transfer = channel.tasks.front().map(|task| self.fetch(id, task, task.first, 0)).transpose()?;
        if channel.is_busy() {
            self.channel_event(id, ChannelEvent::StartTask);
        }
        Ok(())
    }

    /// A queue holds only a descriptor's number, so the channel finds whatever is there by now.
    fn fetch(&mut self, id: ChannelId, task: &QueuedTask, descriptor: u32, position: usize) -> Outcome<Transfer> {
        let found = BufferDescriptor::without_count(id.tile.kind(), self.descriptor_words(id.tile, descriptor));
        if task.instruction.is_some() && task.chain.get(position).is_some_and(|pushed| *pushed != found) {
            let rewriter = self.job.place(self.descriptor_writers.get(&(id.tile, descriptor)).copied());
            return Err(format!(
                "missing wait: {rewriter} rewrites BD {descriptor} of {} before {id} has read it\n  \
                 the task started at {} still needs that BD\n  \
                 help: wait for that task before it is freed or its id is used again, or give the two other ids",
                id.tile,
                self.job.place(task.instruction)
            ));
        }
        self.begin(id, descriptor, position).map_err(|why| self.blame(id, task, &why))
    }

    fn blame(&self, id: ChannelId, task: &QueuedTask, why: &str) -> String {
        format!("{id} {why}\n  its task is from {}", self.job.place(task.instruction))
    }
}
