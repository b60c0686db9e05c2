//! Places a call's temporaries in one buffer. Those whose launches do not interleave share its memory.

use super::{Interface, Operand};
use std::ops::Range;

/// That of a buffer of its own, which kernels may count on.
const ALIGNMENT: u64 = 256;

/// When an interface's temporaries are in use. It does not depend on the arguments.
pub struct Lifetimes {
    /// For each launch, the temporaries that it is the first to use.
    born: Vec<Vec<usize>>,
    /// For each temporary, the last launch that uses it.
    last: Vec<Option<usize>>,
}

pub struct Arena {
    /// The bytes of each temporary. One that no launch uses has none.
    pub places: Vec<Range<u64>>,
    /// It saturates, and no device has that much.
    pub bytes: u64,
}

impl Lifetimes {
    pub fn of(interface: &Interface) -> Self {
        let mut born = vec![Vec::new(); interface.launches.len()];
        let mut last = vec![None; interface.temporaries.len()];
        for (number, launch) in interface.launches.iter().enumerate() {
            for (operand, _) in &launch.arguments {
                if let Operand::Temporary(temporary) = *operand
                    && last[temporary].replace(number).is_none()
                {
                    born[number].push(temporary);
                }
            }
        }
        Self { born, last }
    }

    pub fn born_at(&self, launch: usize) -> &[usize] {
        &self.born[launch]
    }

    /// Gives each temporary, of `bytes(temporary)`, the first gap that holds it among those that are then in use.
    pub fn place(&self, bytes: impl Fn(usize) -> u64) -> Arena {
        let mut arena = Arena { places: vec![0..0; self.last.len()], bytes: 0 };
        // In the order of their places.
        let mut live: Vec<usize> = Vec::new();
        for (launch, born) in self.born.iter().enumerate() {
            live.retain(|&temporary| self.last[temporary] >= Some(launch));
            for &temporary in born {
                let size = bytes(temporary);
                let mut start: u64 = 0;
                let mut below = 0;
                while let Some(next) = live.get(below).map(|&other| &arena.places[other])
                    && next.start < start.saturating_add(size)
                {
                    start = next.end.checked_next_multiple_of(ALIGNMENT).unwrap_or(u64::MAX);
                    below += 1;
                }
                live.insert(below, temporary);
                arena.places[temporary] = start..start.saturating_add(size);
                arena.bytes = arena.bytes.max(arena.places[temporary].end);
            }
        }
        arena
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mlir::{Element, Launch, Scalar, Shape, Temporary, Type};

    /// `launches` has the temporaries that each uses.
    fn place(launches: &[Vec<usize>], bytes: &[u64]) -> Arena {
        let any = Type { text: String::new(), element: Element::Scalar(Scalar::F32), layout: None, writes: true };
        let launch = |used: &Vec<usize>| Launch {
            arguments: used.iter().map(|&temporary| (Operand::Temporary(temporary), any.clone())).collect(),
            shape: Shape::default(),
        };
        let interface = Interface {
            temporaries: vec![Temporary { element_size: 1, sizes: Vec::new(), is_zeroed: false }; bytes.len()],
            launches: launches.iter().map(launch).collect(),
            ..Interface::default()
        };
        Lifetimes::of(&interface).place(|temporary| bytes[temporary])
    }

    #[test]
    fn a_chain_takes_the_room_of_two() {
        let launches: Vec<_> = (0..99).map(|layer| vec![layer, layer + 1]).collect();
        assert_eq!(place(&launches, &[1000; 101]).bytes, 1024 + 1000);
        assert_eq!(place(&launches, &[u64::MAX / 2 + 1; 101]).bytes, u64::MAX);
    }

    #[test]
    fn temporaries_in_use_together_never_overlap() {
        let mut state = 1u64;
        let mut below = |limit: u64| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) % limit
        };
        for _ in 0..500 {
            let bytes: Vec<u64> = (0..12).map(|_| below(4) * below(400)).collect();
            let launches: Vec<Vec<usize>> = (0..10).map(|_| (0..2).map(|_| below(12) as usize).collect()).collect();
            let arena = place(&launches, &bytes);
            for now in 0..launches.len() {
                let used_in = |span: &[Vec<usize>], temporary: &usize| span.concat().contains(temporary);
                let is_live = |it: &usize| used_in(&launches[..=now], it) && used_in(&launches[now..], it);
                let mut owned = vec![false; arena.bytes as usize];
                for temporary in (0..bytes.len()).filter(is_live) {
                    let place = arena.places[temporary].clone();
                    assert_eq!((place.start % ALIGNMENT, place.end - place.start), (0, bytes[temporary]));
                    assert!(place.into_iter().all(|byte| !std::mem::replace(&mut owned[byte as usize], true)));
                }
            }
        }
    }
}
