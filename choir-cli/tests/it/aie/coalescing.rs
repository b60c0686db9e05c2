//! Whatever can observe the array must find it the same after `aie-coalesce-write32s`.

use super::stream::{Event, events, translate};
use crate::support::choir;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use std::collections::BTreeMap;

/// Two shim descriptors, a memory tile's last words, a core's data, and a switch.
const STORAGE: [u32; 5] = [0x1_D000, 0x1_D020, 0x17_FFE0, 0x220_0400, 0x23_F000];
/// Queues, channel controls and locks of each kind of tile, a core's control, and the shim's multiplexer.
const ACTIVE: [u32; 11] = [
    0x1_D200, 0x1_D204, 0x1_D214, 0x1_4000, 0x1_F000, 0x1A_0604, 0x1C_0010, 0x21_DE04, 0x21_F000, 0x23_2000, 0x23_4008,
];

#[derive(Clone, Debug)]
enum Step {
    Word(u32, u32),
    Masked(u32, u32, u32),
    Block(u32, Vec<u32>),
    Sync,
}

fn step() -> impl Strategy<Value = Step> {
    let storage = |words: u32| (prop::sample::select(&STORAGE[..]), 0..words).prop_map(|(base, word)| base + 4 * word);
    let address = move || prop_oneof![12 => storage(8), 1 => prop::sample::select(&ACTIVE[..])];
    let mask = prop::sample::select(&[0, 0xFF, 0xFFFF_0000, 0xFFFF, 0xFFFF_FFFF][..]);
    prop_oneof![
        20 => (address(), any::<u32>()).prop_map(|(address, value)| Step::Word(address, value)),
        8 => (address(), mask, any::<u32>()).prop_map(|(address, mask, value)| Step::Masked(address, mask, value)),
        4 => (storage(4), prop::collection::vec(any::<u32>(), 1..5)).prop_map(|(address, words)| Step::Block(address, words)),
        1 => Just(Step::Block(0x1_D200, vec![0, 3])),
        1 => Just(Step::Sync),
    ]
}

fn design(device: &str, steps: &[Step]) -> String {
    let (mut globals, mut body) = (String::new(), String::new());
    for (index, step) in steps.iter().enumerate() {
        body += &match step {
            Step::Word(address, value) => {
                format!("aiex.npu.write32 {{address = {address} : ui32, value = {value} : ui32}}\n")
            }
            Step::Masked(address, mask, value) => {
                format!(
                    "aiex.npu.maskwrite32 {{address = {address} : ui32, mask = {mask} : ui32, value = {value} : ui32}}\n"
                )
            }
            Step::Block(address, words) => {
                let kind = format!("memref<{}xi32>", words.len());
                globals += &format!("memref.global \"private\" constant @g{index} : {kind} = dense<{words:?}>\n");
                let write = format!("aiex.npu.blockwrite(%g{index}) {{address = {address} : ui32}} : {kind}");
                format!("%g{index} = memref.get_global @g{index} : {kind}\n{write}\n")
            }
            Step::Sync => "aiex.npu.sync {column = 0 : i32, row = 0 : i32, direction = 0 : i32, channel = 0 : i32, \
                           column_num = 1 : i32, row_num = 1 : i32}\n"
                .into(),
        };
    }
    format!("aie.device({device}) {{\n{globals}aie.runtime_sequence() {{\n{body}}}\n}}")
}

/// Each event with an effect, and then the end, with the registers at that time. Unwritten bits hold a pattern.
fn observations(stream: &[u8]) -> Vec<(Option<Event>, BTreeMap<u32, u32>)> {
    let (mut registers, mut seen) = (BTreeMap::new(), Vec::new());
    for event in events(stream) {
        if let Event::Write { address, mask, value } = event {
            let register = registers.entry(address).or_insert(0xA5C3_5A3C);
            *register = *register & !mask | value & mask;
            if !ACTIVE.contains(&address) {
                continue;
            }
        }
        seen.push((Some(event), registers.clone()));
    }
    seen.push((None, registers));
    seen
}

#[test]
fn registers_and_the_order_of_effects_are_kept() {
    let mut runner = TestRunner::deterministic();
    for (device, shortest) in [("npu1", 2), ("npu2", 2), ("npu1", 1), ("npu2", 5)] {
        let before = design(device, &prop::collection::vec(step(), 1500).new_tree(&mut runner).unwrap().current());
        let after = choir(&format!("opt --aie-coalesce-write32s=min-writes-to-coalesce={shortest}"), &before).ok();
        let [before, after] = [before, after].map(|design| translate(&design));
        assert!(after.len() < before.len(), "nothing was saved on {device} with runs of {shortest}");
        let [before, after] = [before, after].map(|stream| observations(&stream));
        assert_eq!(before.len(), after.len());
        before.iter().zip(&after).for_each(|(before, after)| assert_eq!(before, after));
    }
}
