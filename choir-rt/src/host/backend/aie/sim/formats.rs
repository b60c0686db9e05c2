//! Reads a PDI and an instruction stream.

use super::Outcome;
use super::tile::{ChannelId, ROWS, TileId};

const MAX_COLUMNS: u32 = 8;

pub enum Instruction {
    Write {
        address: u32,
        words: Vec<u32>,
    },
    Masked {
        address: u32,
        mask: u32,
        value: u32,
    },
    /// Puts the address of a byte of an argument in a shim's descriptor.
    Patch {
        address: u32,
        argument: u32,
        offset: u32,
    },
    /// For a token from each.
    Wait(Vec<ChannelId>),
    FetchScratchpad {
        words: usize,
    },
    AddFromScratchpad {
        address: u32,
        index: usize,
        update: Update,
    },
}

/// What is done to a word of the scratchpad before it is added.
#[derive(Clone, Copy)]
pub enum Update {
    Times(u32),
    Plus(u32),
    Minus(u32),
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

/// The header of `length` words at `start`, whose last word is its checksum.
fn header<'a>(image: &'a [u32], start: u32, length: usize, name: &str) -> Outcome<&'a [u32]> {
    let header = image.get(start as usize..start as usize + length);
    let sound = header.filter(|header| header.iter().copied().fold(0, u32::wrapping_add) == u32::MAX);
    sound.ok_or_else(|| format!("the PDI's {name} is damaged"))
}

/// The writes of a PDI.
pub fn configuration(pdi: &[u8]) -> Outcome<Vec<Instruction>> {
    let image = words(pdi);
    let table = header(&image, 4, 32, "table")?;
    let first = header(&image, table[2], 16, "image header")?[0];
    let start = header(&image, first, 32, "partition header")?[8];
    let length = header(&image, start, 5, "CDO header")?[3];
    let short = || "the PDI is cut short".to_owned();
    let (mut rest, mut records) = (image[start as usize + 5..].get(..length as usize).ok_or_else(short)?, Vec::new());
    while let [command, after @ ..] = rest {
        let (length, after) = match (command >> 16 & 0xFF, after) {
            (0xFF, [length, after @ ..]) => (*length, after),
            short => short,
        };
        let payload;
        (payload, rest) = after.split_at_checked(length as usize).ok_or_else(short)?;
        records.push(match (command & 0xFFFF, payload) {
            (0x102, &[address, mask, value]) => Instruction::Masked { address, mask, value },
            (0x103, &[address, ref words @ ..]) | (0x105, &[0, address, ref words @ ..]) => {
                Instruction::Write { address, words: words.into() }
            }
            (0x111, _) => continue,
            (code, _) => return Err(format!("the PDI has the command {code:#x}, which the simulator lacks")),
        });
    }
    Ok(records)
}

/// The number of columns, and the records.
pub fn instructions(stream: &[u8]) -> Outcome<(u32, Vec<Instruction>)> {
    let damaged = || "the instruction stream is damaged".to_owned();
    let stream = words(stream);
    let [device, columns, count, bytes, ref rest @ ..] = stream[..] else { return Err(damaged()) };
    let (mut rest, mut records, columns) = (rest, Vec::new(), columns & 0xFF);
    if bytes as usize != 4 * stream.len() || device >> 24 != ROWS || columns > MAX_COLUMNS {
        return Err(damaged());
    }
    for _ in 0..count {
        let (record, bytes) = match *rest {
            [0, _, address, _, value, bytes, ..] => (Instruction::Write { address, words: vec![value] }, bytes),
            [1, _, address, bytes, ..] => (
                Instruction::Write { address, words: rest.get(4..bytes as usize / 4).ok_or_else(damaged)?.into() },
                bytes,
            ),
            [3, _, address, _, value, mask, bytes, ..] => (Instruction::Masked { address, mask, value }, bytes),
            // Nothing else wants the array, so a chance to preempt is let pass.
            [code, ..] if code & 0xFF == 6 => (Instruction::Wait(Vec::new()), 4),
            [10, bytes, ..] => (Instruction::FetchScratchpad { words: bytes as usize / 4 }, 16),
            [code, operand, address, ..] if code & 0xFF == 12 => {
                let [_, index, function, _] = code.to_le_bytes().map(usize::from);
                let update = [Update::Times, Update::Plus, Update::Minus].get(function).ok_or_else(damaged)?(operand);
                (Instruction::AddFromScratchpad { address, index, update }, 12)
            }
            [0x80, bytes, first, extent, ..] => (Instruction::Wait(channels(first, extent)), bytes),
            [0x81, bytes, _, _, _, _, address, _, argument, _, offset, ..] => {
                (Instruction::Patch { address, argument, offset }, bytes)
            }
            [code, ..] => return Err(format!("the simulator lacks instruction {:#x}", code & 0xFF)),
            [] => return Err(damaged()),
        };
        rest = rest.get(bytes as usize / 4..).filter(|_| bytes > 0).ok_or_else(damaged)?;
        records.push(record);
    }
    Ok((columns, records))
}

fn channels(first: u32, extent: u32) -> Vec<ChannelId> {
    let [direction, row, column, _] = first.to_le_bytes().map(u32::from);
    let [_, rows, columns, number] = extent.to_le_bytes().map(u32::from);
    let tiles = (column..column + columns).flat_map(|column| (row..row + rows).map(move |row| TileId { column, row }));
    tiles.map(|tile| ChannelId { tile, sends: direction != 0, number }).collect()
}
