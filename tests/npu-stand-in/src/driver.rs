//! The driver's requests. It reads them as plain words, and so shares no declaration with the runtime.

use choir_rt::__private::aie_sim::{HostBuffer, Job};
use std::collections::BTreeMap;

const HEAP_BYTES: u64 = 64 << 20;
/// Where the NPU sees the heap.
const HEAP_ADDRESS: u64 = 0x400_0000;
const HEAP_ALIGNMENT: u64 = 32 << 10;
const HOST: u32 = 1;
const HEAP: u32 = 2;
const CARVED: u32 = 3;
const COMMAND: u32 = 4;

type Outcome<T = ()> = Result<T, &'static str>;

#[derive(Clone, Copy)]
struct Buffer {
    kind: u32,
    bytes: u64,
    /// In the node's file, or for a carved one in the heap.
    offset: u64,
    /// In the process, once it is mapped.
    host: u64,
}

struct Context {
    tiles: u32,
    image: Option<u32>,
    /// The command that is yet to run, and the buffers that it may use.
    pending: Option<(u32, Vec<u32>)>,
}

pub struct Driver {
    buffers: BTreeMap<u32, Buffer>,
    /// A context's timeline has the same handle.
    contexts: BTreeMap<u32, Context>,
    timelines: usize,
    last_handle: u32,
    file_bytes: u64,
}

fn long(words: &[u32]) -> u64 {
    u64::from(words[1]) << 32 | u64::from(words[0])
}

fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

fn require(holds: bool, otherwise: &'static str) -> Outcome {
    holds.then_some(()).ok_or(otherwise)
}

/// # Safety
/// The caller has so many there.
unsafe fn at<'a, T>(address: u64, count: u64) -> &'a mut [T] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(address as *mut T, count as usize) }
}

impl Driver {
    pub const NEW: Self =
        Self { buffers: BTreeMap::new(), contexts: BTreeMap::new(), timelines: 0, last_handle: 0, file_bytes: 0 };

    pub fn leftovers(&self) -> String {
        let buffers = self.buffers.values().filter(|buffer| buffer.kind != HEAP).count();
        format!("{buffers} buffers, {} contexts and {} timelines are left", self.contexts.len(), self.timelines)
    }

    pub fn mapped(&mut self, offset: u64, host: u64) {
        let buffers = self.buffers.values_mut().filter(|buffer| buffer.kind != CARVED && buffer.offset == offset);
        buffers.for_each(|buffer| buffer.host = host);
    }

    fn buffer(&self, handle: u32, kind: u32) -> Outcome<Buffer> {
        self.buffers.get(&handle).copied().filter(|buffer| buffer.kind == kind).ok_or("no such buffer of that type")
    }

    fn heap(&self) -> Outcome<u64> {
        let heap = self.buffers.values().find(|buffer| buffer.kind == HEAP).map(|heap| heap.host);
        heap.filter(|host| *host != 0 && host.is_multiple_of(HEAP_BYTES))
            .ok_or("no heap is mapped at a multiple of its size")
    }

    /// # Safety
    /// Each address in `words` is valid for what the real driver does there.
    pub unsafe fn request(&mut self, file: i32, node: u8, code: u64, words: &mut [u32]) -> Outcome {
        require(node == 1 || code & 0xFF == 0, "this node is another vendor's")?;
        self.last_handle += 1;
        let handle = self.last_handle;
        // SAFETY: the caller's promise.
        unsafe {
            match code {
                0xC040_6400 => {
                    let name: &[u8] = if node == 1 { b"amdxdna_accel_driver" } else { b"intel_vpu" };
                    at::<u8>(long(&words[6..]), long(&words[4..]))
                        .iter_mut()
                        .zip(name)
                        .for_each(|(to, from)| *to = *from);
                    words[4] = name.len() as u32;
                }
                0x4008_6409 => _ = self.buffers.remove(&words[0]).ok_or("no such buffer")?,
                0xC038_6440 => {
                    require(
                        self.heap().is_ok() && long(&words[4..]) != 0,
                        "a context needs the heap, and its quality",
                    )?;
                    self.contexts.insert(handle, Context { tiles: words[9], image: None, pending: None });
                    (words[12], words[13], self.timelines) = (handle, handle, self.timelines + 1);
                }
                0xC008_6441 => _ = self.contexts.remove(&words[0]).ok_or("no such context")?,
                0xC018_6442 => {
                    let &mut [1, 0, image, 0] = at::<u32>(long(&words[2..]), (words[4] / 4).into()) else {
                        return Err("it takes one compute unit, with function 0");
                    };
                    self.buffer(image, CARVED)?;
                    self.contexts.get_mut(&words[0]).filter(|_| words[1] == 0).ok_or("no such context")?.image =
                        Some(image);
                }
                0xC020_6443 => {
                    let buffer = self.create(file, words[6], long(&words[4..]))?;
                    self.buffers.insert(handle, buffer);
                    words[7] = handle;
                }
                0xC030_6444 => {
                    let buffer = self.buffers.get(&words[4]).ok_or("no such buffer")?;
                    let (offset, address) = match buffer.kind {
                        HEAP => (buffer.offset, HEAP_ADDRESS),
                        CARVED => (u64::MAX, HEAP_ADDRESS + buffer.offset),
                        _ => (buffer.offset, u64::MAX),
                    };
                    words[6..].copy_from_slice([offset, 0, address].map(halves).as_flattened());
                }
                0xC038_6446 => {
                    require(words[5] == 0 && words[10] == 1, "it takes one command")?;
                    let buffers = at::<u32>(long(&words[8..]), words[11].into()).to_vec();
                    self.contexts.get_mut(&words[4]).ok_or("no such context")?.pending = Some((words[6], buffers));
                    words[12] = 7;
                }
                0xC010_6447 => {
                    require(words[..2] == [1, 64], "it answers only for the array's metadata")?;
                    let columns = std::env::var("STAND_IN_COLUMNS").map_or(5, |columns| columns.parse().unwrap());
                    at::<u16>(long(&words[2..]), 4)[2..].copy_from_slice(&[columns, 6]);
                }
                0xC008_64C0 => self.timelines -= 1,
                // The work is done only now, so that results read too early are wrong.
                0xC030_64CA => {
                    require(words[6] == 1 && at::<u64>(long(&words[2..]), 1) == [7], "that point was never given")?;
                    self.run(at::<u32>(long(words), 1)[0])?;
                }
                _ => return Err("no such request"),
            }
        }
        Ok(())
    }

    fn create(&mut self, file: i32, kind: u32, bytes: u64) -> Outcome<Buffer> {
        require(bytes > 0 && (kind != HEAP || bytes == HEAP_BYTES), "the size is wrong")?;
        if kind == CARVED {
            let ends = self.buffers.values().filter(|buffer| buffer.kind == CARVED).map(|it| it.offset + it.bytes);
            let offset = ends.max().unwrap_or(1).next_multiple_of(HEAP_ALIGNMENT);
            return Ok(Buffer { kind, bytes, offset, host: self.heap()? + offset });
        }
        let offset = self.file_bytes;
        self.file_bytes += bytes.next_multiple_of(HEAP_ALIGNMENT);
        // SAFETY: the call takes no address.
        require(unsafe { libc::ftruncate(file, self.file_bytes as i64) } == 0, "there is no memory")?;
        Ok(Buffer { kind, bytes, offset, host: 0 })
    }

    /// # Safety
    /// The command's buffers are still mapped.
    unsafe fn run(&mut self, context: u32) -> Outcome {
        let context = self.contexts.get_mut(&context).ok_or("no such timeline")?;
        let (tiles, image) = (context.tiles, context.image.ok_or("the context has no image")?);
        let (command, listed) = context.pending.take().ok_or("nothing was submitted")?;
        let (image, command) = (self.buffer(image, CARVED)?, self.buffer(command, COMMAND)?);
        let listed = |kind| listed.iter().filter_map(|handle| self.buffer(*handle, kind).ok()).collect::<Vec<_>>();
        // SAFETY: the caller's promise, and no range goes beyond its buffer.
        unsafe {
            let words = at::<u32>(command.host, command.bytes / 4);
            let length = (words[0] >> 12 & 0x7FF) as usize;
            require(
                words[0] & !0x7F_F000 == 0x3000_0001 && words[1..4] == [1, 3, 0] && length >= 16,
                "the command is malformed",
            )?;
            let stream = listed(CARVED).into_iter().find(|it| HEAP_ADDRESS + it.offset == long(&words[4..]));
            let stream = stream.filter(|it| 4 * u64::from(words[6]) <= it.bytes).ok_or("the stream is not listed")?;
            let instructions = at::<u8>(stream.host, 4 * u64::from(words[6]));
            require(tiles == 4 * u32::from(instructions[4]), "the context is not as wide as the design")?;
            let find = |address| {
                let buffer =
                    listed(HOST).into_iter().find(|it| it.host == address).ok_or("an argument is not listed")?;
                Ok(HostBuffer { start: address as *mut u8, bytes: buffer.bytes as usize, writes: true })
            };
            let addresses = words[7..=length].chunks(2).map(long).take_while(|address| *address != 0);
            let buffers = addresses.map(find).collect::<Outcome<Vec<_>>>()?;
            let job = Job { pdi: at::<u8>(image.host, image.bytes), instructions, buffers: &buffers, ..Job::default() };
            let (completed, timed_out) = (4, 8);
            words[0] = words[0] & !0xF | if job.simulate().is_ok() { completed } else { timed_out };
        }
        Ok(())
    }
}
