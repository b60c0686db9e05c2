//! Says what each part of a stuck array waits for.

use super::Array;
use super::streams::StreamUnit;
use super::tile::ChannelId;
use super::transfers::Transfer;

impl Array<'_> {
    pub fn report(&self, title: &str, awaited: ChannelId) -> String {
        let channel = self.channels.get(&awaited);
        let reason = match channel.map(|channel| (&channel.lost_token, &channel.transfer)) {
            Some((Some(why), _)) => format!(", whose token was lost: {why}"),
            Some((_, Some(_))) => String::new(),
            _ => ", which has no task that will give one".into(),
        };
        let mut lines = vec![format!("{title}: the sequence waits for a token from {awaited}{reason}")];
        lines.push(format!("that wait is at {}", self.job.place(self.instruction)));
        for (&tile, core) in &self.cores {
            lines.extend(self.describe_core(tile, core).map(|state| format!("the core of {tile} {state}")));
        }
        for (&id, channel) in &self.channels {
            let describe = |transfer: &Transfer| format!("{id}, at BD {}, {}", transfer.id, self.stage(id, transfer));
            lines.extend(channel.transfer.as_ref().map(describe));
        }
        for (&from, outbox) in &self.streams.outboxes {
            let name = match from.unit {
                StreamUnit::Dma(number) => ChannelId { tile: from.tile, sends: true, number }.to_string(),
                _ => from.to_string(),
            };
            lines.extend(outbox.front().map(|&(first, _)| format!("{name} {}", self.describe_stall(from, first))));
        }
        for (to, inbox) in &self.streams.inboxes {
            let StreamUnit::Dma(number) = to.unit else { continue };
            let id = ChannelId { tile: to.tile, sends: false, number };
            if !inbox.is_empty() && self.channels.get(&id).is_none_or(|channel| channel.transfer.is_none()) {
                lines.push(format!("{id} is sent words, but has no task"));
            }
        }
        lines.join("\n  ")
    }

    pub fn stage(&self, id: ChannelId, transfer: &Transfer) -> String {
        let (moved, total) = (transfer.moved, transfer.total(id));
        match transfer.acquire.or(transfer.release.filter(|_| moved == total)) {
            Some(lock) => self.describe_wait(lock),
            None if id.sends => format!("has sent {moved} of {total} words"),
            None => format!("waits for its stream, and has {moved} of {total} words"),
        }
    }
}
