//! Where the lanes of a memory instruction go.

use super::decoder::{Decoded, Decoder, Span, Uniform};
use crate::alu::Type;
use crate::assembly::Kind;
use crate::chip::Family;
use crate::machine::registers::{FLAT_SCRATCH, Row, lanes};
use crate::machine::spaces::{SCRATCH, Space, Spaces, scratch_offset};
use crate::machine::waits::{Access, Counter, Registers};
use crate::machine::{SWIZZLED, Wave};
use choir_driver_core::failure::{Result, violation};

/// The bits of a buffer's first two words that hold its address.
pub const BUFFER_ADDRESS: u64 = (1 << 48) - 1;

/// The sum of a scalar, a vector and a constant.
pub struct Address {
    pub space: Space,
    family: Family,
    scalar: Uniform,
    vector: Option<Span>,
    offset: i64,
    /// The first of the four registers that describe a buffer.
    buffer: Option<usize>,
}

/// The addresses of one execution, which are taken before any register is written.
pub struct Targets {
    space: Space,
    each: [u64; 64],
    /// A buffer has nothing from this address on: a load gives zeros there, and a store is dropped.
    end: u64,
}

/// Takes the vector part of an address, which may be `off`.
pub fn vector_part(decoder: &mut Decoder<'_>) -> Decoded<Option<Span>> {
    let kind = decoder.operand()?.kind;
    let span = Span::of_vectors(kind);
    if span.is_none() && kind != Kind::Named("off") {
        return Err("the emulator expects an address".into());
    }
    Ok(span.inspect(|span| decoder.uses.push((Registers::vectors(span.first, span.count), Access::Read))))
}

impl Address {
    pub fn in_lds(decoder: &Decoder<'_>, vector: Option<Span>, offset: i64) -> Self {
        Self {
            space: Space::Shared,
            family: decoder.site.family,
            scalar: Uniform::Constant(0),
            vector,
            offset,
            buffer: None,
        }
    }

    /// Takes the operands that follow the data. `unit` is the start of the mnemonic.
    pub fn take(decoder: &mut Decoder<'_>, unit: &str, vector: Option<Span>) -> Decoded<Self> {
        let buffer = (unit == "buffer").then(|| decoder.scalars(4, Access::Read)).transpose()?;
        if buffer.is_some() {
            decoder.flag("offen");
        }
        let (space, scalar) = match unit {
            "flat" => (Space::Flat, Uniform::Constant(0)),
            "global" => (Space::Global, decoder.uniform(Type::Unsigned(64))?),
            "scratch" => (Space::Private, decoder.uniform(Type::Unsigned(32))?),
            _ => (Space::Global, decoder.uniform(Type::Unsigned(32))?),
        };
        let offset = decoder.number("offset")?.unwrap_or(0);
        Ok(Self { space, family: decoder.site.family, scalar, vector, offset, buffer })
    }

    pub fn targets(&self, wave: &Wave) -> Result<Targets> {
        let scalar = self.scalar.get(wave);
        let (space, base, end) = match self.buffer {
            None => (self.space, scalar, u64::MAX),
            Some(first) => in_buffer(wave, first, scalar)?,
        };
        let start = base.wrapping_add_signed(self.offset);
        let mut each = [start; 64];
        if let Some(Span { first, count }) = self.vector {
            let rows = &wave.vectors[first..first + count];
            for (word, row) in rows.iter().enumerate() {
                each.iter_mut()
                    .zip(&row[..wave.size])
                    .for_each(|(sum, &part)| *sum = sum.wrapping_add(u64::from(part) << (32 * word)));
            }
        }
        let targets = Targets { space, each, end };
        let needs_flat_scratch =
            !self.family.places_scratch() && self.buffer.is_none() && targets.reach(wave, Space::Private);
        if needs_flat_scratch && wave.scalar(FLAT_SCRATCH, true) != own_scratch(wave) {
            return Err(violation!(ILLEGAL_ADDRESS, "FLAT_SCRATCH is not the address of this wave's scratch memory"));
        }
        Ok(targets)
    }

    /// The counters on which a load from here is in order.
    pub fn counters(space: Space) -> &'static [Counter] {
        match space {
            Space::Global | Space::Private => &[Counter::Vector],
            Space::Shared => &[Counter::Shared],
            Space::Flat => &[Counter::Vector, Counter::Shared],
        }
    }
}

fn own_scratch(wave: &Wave) -> u64 {
    SCRATCH + u64::from(scratch_offset(wave.index))
}

/// The space of a buffer, the address of its byte `offset`, and its end.
fn in_buffer(wave: &Wave, first: usize, offset: u64) -> Result<(Space, u64, u64)> {
    let head = wave.scalar(first, true);
    let base = head & BUFFER_ADDRESS;
    match head - base {
        0 => Ok((Space::Global, base + offset, base + u64::from(wave.scalars[first + 2]))),
        // The scalar offset counts the bytes of all lanes.
        SWIZZLED if base == own_scratch(wave) => Ok((Space::Private, offset / wave.size as u64, u64::MAX)),
        _ => Err(violation!(ILLEGAL_ADDRESS, "the buffer is neither plain bytes nor this wave's scratch memory")),
    }
}

impl Targets {
    /// Whether an active lane goes to a space.
    fn reach(&self, wave: &Wave, space: Space) -> bool {
        match self.space {
            Space::Flat => lanes(wave.exec()).any(|lane| self.space.resolve(self.each[lane]).0 == space),
            own => own == space,
        }
    }

    /// The space that a lane goes to, and its address there.
    pub fn of_lane(&self, lane: usize) -> (Space, u64) {
        self.space.resolve(self.each[lane])
    }

    /// Calls `action` with the registers, each active lane and its bytes, and blames a failure on its lane.
    #[inline(always)]
    pub fn visit(
        &self,
        wave: &mut Wave,
        spaces: &mut Spaces,
        len: usize,
        writes: bool,
        mut action: impl FnMut(&mut [Row], usize, &mut [u8]) -> Result,
    ) -> Result {
        let stack = wave.scratch.len() / wave.size;
        for lane in lanes(wave.exec()) {
            let address = self.each[lane];
            let room = self.end.saturating_sub(address);
            let len = if room >= len as u64 || self.end == u64::MAX { len } else { room as usize & !3 };
            let private = &mut wave.scratch[lane * stack..][..stack];
            let bytes =
                if len == 0 { Ok(&mut [][..]) } else { spaces.access(private, self.space, address, len, writes) };
            bytes.and_then(|bytes| action(&mut wave.vectors, lane, bytes)).map_err(|mut failure| {
                failure.lane = Some(lane);
                failure
            })?;
        }
        Ok(())
    }

    /// Counts an operation that fills some registers, or else a store.
    pub fn issue(&self, wave: &mut Wave, family: Family, filled: Option<&Registers>) {
        let nothing = Registers::default();
        // A flat access is on both counters, and its data comes with those whose memory it went to.
        for &counter in Address::counters(self.space) {
            let is_awaited = match counter {
                Counter::Shared => self.reach(wave, Space::Shared),
                _ => self.reach(wave, Space::Global) || self.reach(wave, Space::Private),
            };
            // RDNA has a counter of its own for stores, and no register depends on that.
            if filled.is_some() || counter == Counter::Shared || family.is_cdna() {
                wave.waits.issue(counter, filled.filter(|_| is_awaited).unwrap_or(&nothing));
            }
        }
    }
}
