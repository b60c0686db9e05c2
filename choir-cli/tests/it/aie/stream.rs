//! Reads an instruction stream back, knowing nothing of how it was written.

use crate::support::choir;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Write {
        address: u32,
        mask: u32,
        value: u32,
    },
    /// The words of any other record.
    Other(Vec<u32>),
}

pub fn translate(design: &str) -> Vec<u8> {
    let run = choir("translate --aie-npu-to-binary", design);
    run.ok();
    run.bytes
}

pub fn events(stream: &[u8]) -> Vec<Event> {
    let words: Vec<_> = stream.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    assert_eq!(words[3] as usize, stream.len());
    let (mut rest, mut events) = (&words[4..], Vec::new());
    for _ in 0..words[2] {
        let bytes = match rest[0] & 0xFF {
            0 => rest[5],
            1 => rest[3],
            3 => rest[6],
            6 => 4,
            8 => 16,
            _ => rest[1],
        };
        let record = rest.split_off(..bytes as usize / 4).unwrap();
        let write = |offset: u32, mask, value| Event::Write { address: record[2] + offset, mask, value };
        match record[0] {
            0 => events.push(write(0, !0, record[4])),
            1 => events.extend((0..).zip(&record[4..]).map(|(index, value)| write(4 * index, !0, *value))),
            3 => events.push(write(0, record[5], record[4])),
            _ => events.push(Event::Other(record.into())),
        }
    }
    assert!(rest.is_empty());
    events
}
