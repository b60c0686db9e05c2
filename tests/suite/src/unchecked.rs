//! `unsafe(no_bounds_checks)` removes the checks of indices and ranges, and nothing else.

use choir_rt::prelude::*;

#[inline(never)]
fn window_sum(values: &[u32], start: usize) -> u32 {
    values[start..=start + 1].iter().sum::<u32>() + values[..start].len() as u32
}

/// Indexes in each way that there is.
fn mix(keys: &[u32], values: &[u32], sums: Scatter<u32>) {
    let (thread, tile) = (gpu::thread_idx().x, shared!([u32; 4]));
    let key = keys[thread] as usize;
    tile.store(thread, values[key] + [10, 20, 30, 40][key]);
    gpu::barrier();
    if values[key] == 0 {
        panic!("index out of bounds: the len is {} but the index is {}", values.len(), key);
    }
    sums.slice(key..key + 1).fetch_add(0, tile.load(key) + window_sum(values, key) / keys[4]);
}

#[kernel(block = 4, unsafe(no_bounds_checks))]
fn unchecked_mix(keys: &[u32], values: &[u32], sums: Scatter<u32>) {
    mix(keys, values, sums);
}

#[kernel(block = 4)]
fn checked_mix(keys: &[u32], values: &[u32], sums: Scatter<u32>) {
    mix(keys, values, sums);
}

#[test]
fn only_the_checks_of_bounds_go() {
    if crate::skips_if_checked(include_kernel!(unchecked_mix)) {
        return;
    }
    fn messages<K: choir_rt::Kernel>(_: K) -> Vec<String> {
        K::__image().kernel().unwrap().sites.iter().map(|site| site.render(&[1, 2, 0])).collect()
    }
    let is_about_bounds = |message: &&String| message.contains("out of bounds") || message.contains("out of range");
    let count = |messages: Vec<String>| messages.iter().filter(is_about_bounds).count();
    // The one that stays is the kernel's own `panic!`.
    assert_eq!(count(messages(include_kernel!(unchecked_mix))), 1);
    assert!(count(messages(include_kernel!(checked_mix))) >= 8);

    let device = crate::device();
    let run = |keys: [u32; 5], values: [u32; 5]| {
        let (keys, values, mut sums) = (device.upload(&keys)?, device.upload(&values)?, device.zeros(4)?);
        include_kernel!(unchecked_mix).grid(1).launch(&device, &keys, &values, &mut sums)?;
        sums.to_vec()
    };
    assert_eq!(run([3, 2, 1, 0, 1], [1, 2, 3, 4, 5]).unwrap(), [44 + 3, 33 + 6, 22 + 9, 11 + 12]);
    let error = run([3, 2, 1, 0, 0], [1, 2, 3, 4, 5]).unwrap_err().to_string();
    assert!(error.contains("attempt to divide by zero"), "{error}");
    let error = run([3, 2, 1, 0, 1], [1, 2, 0, 4, 5]).unwrap_err().to_string();
    assert!(error.contains("the len is 5 but the index is 2"), "{error}");
}
