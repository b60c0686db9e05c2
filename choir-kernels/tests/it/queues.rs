//! The functions that need scratch space, on a stream and in a graph.

use crate::device;
use choir_kernels::{axpby, histogram, inclusive_scan, sort, sum};

#[test]
fn a_graph_gives_fresh_results_at_each_replay() {
    let dev = device();
    let (mut keys, mut counts) = (dev.zeros::<u32>(5000).unwrap(), dev.zeros(3).unwrap());
    let (mut numbers, mut total) = (dev.zeros::<f32>(9000).unwrap(), dev.zeros(1).unwrap());
    let graph = dev.record(|recorder| {
        histogram(recorder, &keys, &mut counts)?;
        sum(recorder, &numbers, &mut total)
    });
    let graph = graph.unwrap();
    for (key, expected) in [(1, [0, 5000, 0]), (2, [0, 0, 5000])] {
        keys.fill(key).unwrap();
        numbers.fill(key as f32).unwrap();
        graph.replay(&dev).unwrap();
        assert_eq!(counts.to_vec().unwrap(), expected);
        assert_eq!(total.to_vec().unwrap(), [9000.0 * key as f32]);
    }
}

#[test]
fn eager_code_with_temporaries_can_be_recorded() {
    let dev = device();
    let (mut x, mut y) = (dev.zeros::<f32>(3).unwrap(), dev.zeros::<f32>(3).unwrap());
    let graph = dev.record(|_| {
        let mut sums = dev.zeros::<f32>(3)?;
        axpby(&dev, 1.0, &x, 1.0, &mut sums)?;
        sort(&dev, &mut sums)?;
        y.copy_from_view(&sums)
    });
    let graph = graph.unwrap();
    for first in [3.0, 4.0, 5.0] {
        x.copy_from(&[first, 1.0, 2.0]).unwrap();
        graph.replay(&dev).unwrap();
        assert_eq!(y.to_vec().unwrap(), [1.0, 2.0, first]);
    }
}

#[test]
fn scans_and_sorts_start_afresh_at_each_replay() {
    let dev = device();
    let (mut keys, mut sums) = (dev.zeros::<u32>(17_000).unwrap(), dev.zeros(17_000).unwrap());
    let graph = dev.record(|recorder| {
        sort(recorder, &mut keys)?;
        inclusive_scan(recorder, &keys, &mut sums)
    });
    let graph = graph.unwrap();
    for step in [1, 3] {
        keys.copy_from(&(0..17_000).rev().map(|key| step * key).collect::<Vec<_>>()).unwrap();
        graph.replay(&dev).unwrap();
        assert!(sums.to_vec().unwrap().into_iter().eq((0..17_000).map(|key| step * key * (key + 1) / 2)));
    }
}

#[test]
fn a_scan_on_a_stream() {
    let stream = device().stream().unwrap();
    let (ones, mut sums) = (stream.filled(9000, 1u32).unwrap(), stream.zeros(9000).unwrap());
    inclusive_scan(&stream, &ones, &mut sums).unwrap();
    assert!(sums.to_vec().unwrap().into_iter().eq(1..=9000));
}
