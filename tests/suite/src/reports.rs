//! Faults in code generation and arguments that users of other kernel compilers reported. Each test names its report.

use choir_rt::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C, packed)]
struct Packed {
    tag: u8,
    value: u32,
}

fn incremented(mut value: u8) -> u8 {
    value += 1;
    value
}

#[kernel]
fn small_cases(numbers: &[u8], packed: &[Packed], last: Packed, results: Out<[u32; 7]>) {
    for (i, results) in results {
        let (difference, overflowed) = numbers[0].overflowing_sub(numbers[1]);
        let five = numbers[2];
        let Packed { tag, value } = packed.get(i).copied().unwrap_or(last);
        let follows_positive = i > 0 && numbers[i - 1] > 0;
        let small = [difference, overflowed.into(), follows_positive.into(), incremented(five), five, tag];
        *results = core::array::from_fn(|at| small.get(at).map_or(value, |&byte| byte.into()));
    }
}

/// oxide#228, cubecl#1348, cubecl#447 and oxide#940.
#[test]
fn overflow_flags_short_circuits_by_value_arguments_and_packed_structs() {
    let dev = crate::device();
    let packed = dev.upload(&[Packed { tag: 1, value: 0x1122_3344 }, Packed { tag: 2, value: 0x5566_7788 }]).unwrap();
    let (numbers, last) = (dev.upload(&[100, 200, 5]).unwrap(), Packed { tag: 3, value: 0x99aa_bbcc });
    let mut results = dev.zeros(3).unwrap();
    include_kernel!(small_cases).launch(&dev, &numbers, &packed, last, &mut results).unwrap();
    let expected =
        [[156, 1, 0, 6, 5, 1, 0x1122_3344], [156, 1, 1, 6, 5, 2, 0x5566_7788], [156, 1, 1, 6, 5, 3, 0x99aa_bbcc]];
    assert_eq!(results.to_vec().unwrap(), expected);
}

#[kernel(block = 512)]
pub fn guarded_copy(from: &[u32], to: Scatter<u32>) {
    let (tile, t, i) = (shared!([u32; 512]), gpu::thread_idx().x, gpu::global_idx().x);
    let place = if i < from.len() { Some(t) } else { None };
    if let Some(place) = place {
        tile.store(place, from[i]);
    }
    gpu::barrier();
    if let Some(place) = place {
        to.store(i ^ 1, tile.load(place ^ 1));
    }
}

/// rust#137086. `code` counts the barriers.
#[test]
fn one_test_before_and_after_a_barrier() {
    let dev = crate::device();
    let (values, mut copy) = ((1..=1000).collect::<Vec<u32>>(), dev.zeros(1000).unwrap());
    include_kernel!(guarded_copy).grid(2).launch(&dev, &dev.upload(&values).unwrap(), &mut copy).unwrap();
    assert_eq!(copy.to_vec().unwrap(), values);
}

#[kernel(block = 1)]
fn shared_slots(index: usize, dynamic: Shared<u32>, results: Scatter<u32>) {
    let (fixed, last) = (shared!([u32; 1]), dynamic.len() - 1);
    if dynamic.load(index + 1) > 7 {
        results.store(0, 1);
    } else {
        results.fetch_add(0, 2);
    }
    dynamic.store(0, 42);
    dynamic.store(last, 43);
    // A constant would be folded, and the array with it.
    fixed.store(index, last as u32);
    results.store(1, dynamic.load(index));
    gpu::barrier();
    results.store(2, dynamic.load(last - index));
    results.store(3, fixed.load(0));
}

/// rust-cuda#317, numba-cuda-mlir#178 and numba-cuda-mlir#143.
#[test]
fn unwritten_dynamic_and_static_shared_memory() {
    if crate::skips_if_checked(include_kernel!(shared_slots)) {
        return;
    }
    let (dev, kernel) = (crate::device(), include_kernel!(shared_slots).grid(1));
    let mut results = dev.zeros(4).unwrap();
    kernel.launch(&dev, 0, 49_152 / 4, &mut results).unwrap();
    let found = results.to_vec().unwrap();
    assert!(matches!(found[..], [1 | 2, 42, 43, 12_287]), "{found:?}");

    let limit = dev.properties().max_shared_bytes;
    let error = kernel.launch(&dev, 0, limit / 4, &mut results).unwrap_err().to_string();
    assert!(error.contains("shared memory") && error.contains(&limit.to_string()), "{error}");
}
