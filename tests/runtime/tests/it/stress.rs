//! Eight threads make 100,000 random calls on four streams and a few shared buffers, beside a model on the host.

use crate::heap::CPU_BLOCKS;
use crate::support::{StandIn, alone, is_emulated, mix_on_host};
use choir_rt::prelude::*;
use choir_rt::{Backend, Result, Stream};
use choir_runtime_tests::mix;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

const THREADS: u64 = 8;
const CALLS: u64 = 100_000;
const SLOTS: usize = 24;

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % bound
    }
}

struct Slot {
    buffer: Buffer<u32>,
    model: Vec<u32>,
}

impl Slot {
    fn new(stream: &Stream, random: &mut Random) -> Result<Self> {
        let (len, value) = (1 + random.below(200), random.below(1000) as u32);
        let (buffer, model) = match random.below(3) {
            0 => (stream.zeros(len)?, vec![0; len]),
            1 => (stream.filled(len, value)?, vec![value; len]),
            _ => (stream.upload(&vec![value; len])?, vec![value; len]),
        };
        Ok(Self { buffer, model })
    }

    fn check(&self) -> Result<()> {
        assert_eq!(self.buffer.to_vec()?, self.model);
        Ok(())
    }
}

fn step(streams: &[Stream], slots: &[Mutex<Slot>], random: &mut Random) -> Result<()> {
    let stream = &streams[random.below(streams.len())];
    let low = random.below(SLOTS - 1);
    let high = low + 1 + random.below(SLOTS - 1 - low);
    let mut pair = [low, high].map(|index| slots[index].lock().unwrap());
    pair.rotate_left(random.below(2));
    let [source, target] = &mut pair;
    let Slot { buffer, model } = &mut **target;

    let len = (1 + random.below(8)).min(source.model.len()).min(model.len());
    let [from, to] = [source.model.len(), model.len()].map(|all| random.below(all - len + 1)).map(|at| at..at + len);
    let (x, y) = (source.buffer.slice(from.clone())?, buffer.slice_mut(to.clone())?);
    let (x_model, y_model, value) = (&source.model[from], &mut model[to], random.below(1000) as u32);
    match random.below(100) {
        0..30 => {
            include_kernel!(mix).block(4).launch(stream, value, x, y).map(|()| mix_on_host(value, x_model, y_model))
        }
        30..55 => stream.copy(x, y).map(|()| y_model.copy_from_slice(x_model)),
        55..65 => stream.fill(y, value).map(|()| y_model.fill(value)),
        65..72 => stream.write(x_model, y).map(|()| y_model.copy_from_slice(x_model)),
        // The old buffer is dropped with its work in flight.
        72..92 => Slot::new(stream, random).map(|new| **target = new),
        92..99 => target.check(),
        _ if random.below(10) == 0 => stream.device().trim(),
        _ => stream.synchronize(),
    }
}

#[test]
fn random_work_from_many_threads_is_right_and_leaks_nothing() -> Result<()> {
    alone(&[], || {
        let dev = Device::best()?;
        let streams = (0..4).map(|_| dev.stream()).collect::<Result<Vec<_>>>()?;
        let slots = (0..SLOTS as u64).map(|seed| Slot::new(&streams[0], &mut Random(!seed)).map(Mutex::new));
        let slots = slots.collect::<Result<Vec<_>>>()?;
        std::thread::scope(|scope| {
            for mut random in (0..THREADS).map(|thread| Random(thread << 32)) {
                let (streams, slots) = (&streams, &slots);
                scope.spawn(move || (0..CALLS / THREADS).for_each(|_| step(streams, slots, &mut random).unwrap()));
            }
        });
        dev.synchronize()?;
        slots.into_iter().try_for_each(|slot| slot.into_inner().unwrap().check())?;
        drop((streams, dev));
        assert_eq!(CPU_BLOCKS.load(Ordering::Relaxed), 0);
        if is_emulated() {
            StandIn::open(Backend::Cuda).assert_clean();
        }
        Ok(())
    })
}
