//! Large constants lie outside the code, once, and reach a device when a kernel is loaded.

use choir_rt::prelude::*;

const LEN: usize = 6000;

const fn scrambled(seed: u32) -> [u32; LEN] {
    let (mut values, mut index) = ([0; LEN], 0);
    while index < LEN {
        values[index] = (index as u32 + seed).wrapping_mul(0x9e37_79b9);
        index += 1;
    }
    values
}

#[allow(clippy::large_const_arrays, reason = "each use of it is a copy, which must go")]
const BY_VALUE: [u32; LEN] = scrambled(1);
static PLAIN: [u32; LEN] = scrambled(2);
static TWIN: [u32; LEN] = scrambled(2);
static SMALL: [u32; 3] = [7, 8, 9];

#[repr(align(4096))]
struct Page([u32; LEN]);
static ALIGNED: Page = Page(scrambled(3));

/// It points to a table, into one, to a small static, to nothing, to itself, to text and to a function.
struct Node {
    values: &'static [u32],
    next: &'static Node,
    name: &'static str,
    apply: fn(u32) -> u32,
}

static NODES: [Node; 4] = [
    Node { values: &scrambled(4), next: &NODES[2], name: "whole", apply: |x| x / 3 },
    Node { values: ALIGNED.0.split_at(77).1, next: &NODES[0], name: "part", apply: u32::reverse_bits },
    Node { values: &SMALL, next: &NODES[3], name: "small", apply: |x| x ^ 5 },
    Node { values: &[], next: &NODES[1], name: "", apply: |x| x },
];

#[inline(never)]
fn from_either(key: usize) -> u32 {
    let table = match key % 5 {
        0 => &PLAIN[..],
        1 => &TWIN[1..],
        2 => &ALIGNED.0[2..],
        3 => &PLAIN[3..],
        _ => &TWIN[4..],
    };
    table[key / 2]
}

fn look_up(key: usize) -> [u32; 6] {
    let node = NODES[key % 4].next;
    let address = |table: &'static [u32]| core::hint::black_box(table.as_ptr()).addr();
    [
        BY_VALUE[key] ^ PLAIN[key],
        from_either(key),
        (node.apply)(node.values.get(key % 5000).copied().unwrap_or(1)),
        node.name.bytes().map(u32::from).sum(),
        u32::from(core::ptr::eq(node.values, &SMALL)) + 2 * u32::from(address(&PLAIN) == address(&TWIN)),
        (address(&ALIGNED.0) % 4096) as u32,
    ]
}

#[kernel]
fn look_up_all(keys: &[u32], found: Out<[u32; 6]>) {
    for (i, found) in found {
        *found = look_up(keys[i] as usize);
    }
}

#[kernel]
fn find_plain(found: Out<[u64; 2]>) {
    for (i, found) in found {
        *found = [PLAIN.as_ptr().addr() as u64, PLAIN[i].into()];
    }
}

#[kernel]
fn find_plain_again(found: Out<[u64; 2]>) {
    for (i, found) in found {
        *found = [PLAIN.as_ptr().addr() as u64, (PLAIN[i] ^ BY_VALUE[i]).into()];
    }
}

#[test]
fn statics_and_consts_with_pointers_read_as_on_the_host() {
    let device = crate::device();
    let keys: Vec<u32> = (0..40).chain((40..LEN as u32).step_by(97)).chain([LEN as u32 - 1]).collect();
    let mut found = device.zeros(keys.len()).unwrap();
    include_kernel!(look_up_all).launch(&device, &device.upload(&keys).unwrap(), &mut found).unwrap();
    assert_eq!(found.to_vec().unwrap(), Vec::from_iter(keys.iter().map(|&key| look_up(key as usize))));
}

#[test]
fn kernels_share_one_copy_and_their_code_has_none() {
    let device = crate::device();
    let [mut first, mut second] = [(); 2].map(|()| device.zeros(LEN).unwrap());
    include_kernel!(find_plain).launch(&device, &mut first).unwrap();
    include_kernel!(find_plain_again).launch(&device, &mut second).unwrap();
    let [first, second] = [first, second].map(|found| found.to_vec().unwrap());
    let address = first[0][0];
    assert!((0..LEN).all(|i| first[i] == [address, PLAIN[i].into()]));
    assert!((0..LEN).all(|i| second[i] == [address, (PLAIN[i] ^ BY_VALUE[i]).into()]));

    let kernel = <find_plain_again as choir_rt::__private::Compiled>::__image().kernel().unwrap();
    assert_eq!(Vec::from_iter(kernel.tables.iter().map(|table| table.size)), [size_of_val(&PLAIN) as u64; 2]);
    assert!(kernel.code.iter().all(|code| code.bytes.len() < size_of_val(&PLAIN)));
}
