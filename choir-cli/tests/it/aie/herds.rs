//! Follows the streams through the switches that `aie-herd-routing` sets.

use crate::support::choir;
use regex_lite::Regex;
use std::collections::{BTreeMap, BTreeSet};

/// A tile relative to the first herd, a bundle and a channel.
type Port = (i32, i32, String, u32);

/// The input of each output.
fn route(body: &str) -> BTreeMap<Port, Port> {
    let text = choir("opt --aie-herd-routing", format!("aie.device(xcvc1902) {{\n{body}\n}}")).ok();
    assert!(!text.contains("aiex.route") && !text.contains("aiex.place"));
    let line = Regex::new(r"aiex\.iter\((-?\d+)|aie\.connect<(\w+) : (\d+), (\w+) : (\d+)>").unwrap();
    let (mut at, mut inputs) = ([0, 0], BTreeMap::new());
    for parts in line.captures_iter(&text) {
        let port = |index: usize| (at[0], at[1], parts[index].to_owned(), parts[index + 1].parse().unwrap());
        match parts.get(1) {
            Some(start) => at = [at[1], start.as_str().parse().unwrap()],
            None => assert!(inputs.insert(port(4), port(2)).is_none(), "an output is driven twice:\n{text}"),
        }
    }
    inputs
}

/// Each DMA that receives, with the DMA that its stream comes from.
fn deliveries(inputs: &BTreeMap<Port, Port>) -> BTreeSet<[(i32, i32, u32); 2]> {
    let trace = |end: &Port| {
        let mut output = end.clone();
        loop {
            let (x, y, bundle, channel) = inputs[&output].clone();
            output = match &*bundle {
                "West" => (x - 1, y, "East".into(), channel),
                "East" => (x + 1, y, "West".into(), channel),
                "South" => (x, y - 1, "North".into(), channel),
                "North" => (x, y + 1, "South".into(), channel),
                _ => return [(x, y, channel), (end.0, end.1, end.3)],
            };
        }
    };
    inputs.keys().filter(|output| output.2 == "DMA").map(trace).collect()
}

#[test]
fn a_route_takes_a_shortest_path() {
    let inputs = route(
        "%a = aiex.herd[1][1]  %b = aiex.herd[1][1]  %i = aiex.iter(0, 1, 1)
         %from = aiex.select(%a, %i, %i)  %to = aiex.select(%b, %i, %i)
         aiex.place(%a, %b, -2, 3)  aiex.route(<%from, DMA : 1>, <%to, DMA : 0>)",
    );
    assert_eq!(deliveries(&inputs), [[(0, 0, 1), (-2, 3, 0)]].into());
    assert_eq!(inputs.len(), 6);
}

#[test]
fn herds_that_feed_one_herd_share_its_switches() {
    let inputs = route(
        "%a = aiex.herd[3][1]  %b = aiex.herd[3][1]  %grid = aiex.herd[3][3]
         aiex.place(%a, %grid, 0, 2)  aiex.place(%b, %grid, 0, 1)
         %zero = aiex.iter(0, 1, 1)  %i = aiex.iter(0, 3, 1)  %j = aiex.iter(0, 3, 1)
         %of_a = aiex.select(%a, %i, %zero)  %rows = aiex.select(%grid, %j, %i)
         %of_b = aiex.select(%b, %i, %zero)  %columns = aiex.select(%grid, %i, %j)
         aiex.route(<%of_a, DMA : 0>, <%rows, DMA : 0>)  aiex.route(<%of_b, DMA : 1>, <%columns, DMA : 1>)",
    );
    let cells = (0..3).flat_map(|x| (0..3).map(move |y| (x, y)));
    let expected = cells.flat_map(|(x, y)| [[(y, 0, 0), (x, y + 2, 0)], [(x, 1, 1), (x, y + 2, 1)]]);
    assert_eq!(deliveries(&inputs), expected.collect());
}
