//! What the simulator's trace units send.

/// The slot of each event in the packets of one id, from the bytes of a trace buffer.
pub fn events(buffer: &[i32], id: u8) -> Vec<u8> {
    let bytes: Vec<u8> = buffer.iter().map(|byte| *byte as u8).collect();
    let packets = bytes.chunks(32).filter(|packet| packet[0] & 0x1F == id);
    // Each word has its first frame in its highest byte.
    let frames: Vec<u8> =
        packets.flat_map(|packet| packet[4..].chunks(4).flat_map(|word| word.iter().rev())).copied().collect();
    assert_eq!(frames.first(), Some(&0xF0), "a trace begins with its start");
    assert!(frames.ends_with(&[0xFE; 4]), "a trace ends with a word of filler");
    let (mut slots, mut rest) = (Vec::new(), &frames[8..]);
    while let Some(&first) = rest.first().filter(|first| **first != 0xFE) {
        let (slot, length) = match first >> 5 {
            0..4 => (first >> 4, 1),
            4 => (first >> 2 & 7, 2),
            5 => (first >> 2 & 7, 3),
            _ => panic!("{first:#x} begins no frame of one event"),
        };
        slots.push(slot);
        rest = &rest[length..];
    }
    slots
}
