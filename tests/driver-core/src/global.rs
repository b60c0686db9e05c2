//! Global memory as a running kernel sees it, with every access checked.

use crate::failure::{Result, violation};
use crate::memory::{Kind, Memory, Owner, Window};

pub struct Global<'a> {
    /// It has been written.
    pub changed: bool,
    memory: &'a mut Memory,
    owner: Owner,
    /// The other contexts whose memory the kernel may touch.
    peers: &'a [u64],
    /// The windows used so far, the latest first.
    windows: Vec<Window>,
}

impl<'a> Global<'a> {
    pub(crate) fn new(memory: &'a mut Memory, owner: Owner, peers: &'a [u64]) -> Self {
        Self { changed: false, memory, owner, peers, windows: Vec::new() }
    }

    /// Whether the latest access went to the host's memory.
    pub fn was_on_host(&self) -> bool {
        self.windows.first().is_some_and(|window| window.kind.is_host())
    }

    /// The bytes of one access.
    #[inline]
    pub fn bytes(&mut self, address: u64, len: usize, writes: bool) -> Result<&mut [u8]> {
        let covers = |window: &Window| {
            let offset = address.wrapping_sub(window.start);
            offset < window.len && len as u64 <= window.len - offset
        };
        if !self.windows.first().is_some_and(covers) {
            let index = match self.windows.iter().position(covers) {
                Some(index) => index,
                None => self.open_window(address, len)?,
            };
            self.windows.swap(0, index);
        }
        self.changed |= writes;
        let window = &self.windows[0];
        if writes && window.kind == Kind::Constants {
            return Err(violation!(ILLEGAL_ADDRESS, "a write to constant memory"));
        }
        // SAFETY: the window covers the range, and nothing is freed while `self` borrows the memory.
        Ok(unsafe { std::slice::from_raw_parts_mut(window.host.add((address - window.start) as usize), len) })
    }

    #[cold]
    fn open_window(&mut self, address: u64, len: usize) -> Result<usize> {
        let window = self.memory.window(address, len as u64)?;
        // Enabling peer access does not open a pool.
        let is_peer = window.kind != Kind::Pooled && self.peers.contains(&window.owner.context);
        if window.owner.device != self.owner.device && !window.kind.is_host() && !is_peer {
            let device = window.owner.device;
            return Err(violation!(ILLEGAL_ADDRESS, "{address:#x} is on device {device}, without peer access"));
        }
        self.windows.truncate(15);
        self.windows.push(window);
        Ok(self.windows.len() - 1)
    }
}
