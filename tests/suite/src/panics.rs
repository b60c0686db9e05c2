//! A panic is reported with the host's own message and line, and with its thread.

use choir_rt::prelude::*;

const WAYS: u32 = 28;

#[track_caller]
fn blames_its_caller(value: i32) -> u32 {
    assert!(value > 0, "blamed");
    1
}

/// Panics in one of the [`WAYS`], given 4 `values`, an `index` of 9, a `zero` and a `negative` number.
fn fail(way: u32, values: &[u32], index: usize, zero: i32, negative: i32) -> u32 {
    match way {
        0 => values[index],
        1 => values[1..index][0],
        2 => values[index..][0],
        3 => values[index / 3..index / 4][0],
        4 => values.iter().position(|&value| value as usize == index).unwrap() as u32,
        5 => *values.get(index).expect("no such value"),
        6 => u32::try_from(negative).map_or_else(|_| panic!("plain text"), |it| it + 1),
        7 => (negative / zero) as u32,
        8 => (index % zero as usize) as u32,
        9 => ((i32::MIN + zero) / (negative / 7)) as u32,
        10 => panic!("{negative} and {index}, {} or {:?}", negative < zero, index as u8),
        11 => panic!("{:>5} {{braces}} {}", "text", negative as f32 / 2.0),
        12 => panic!("{1} before {0}, and {1} again", index, char::from(b'a' + index as u8)),
        13 => unreachable!(),
        14 => unimplemented!("for {index}"),
        15 => blames_its_caller(negative),
        16 => values.split_at(index).1[0],
        17 => values.chunks(zero as usize).len() as u32,
        18 => negative.ilog2(),
        19 => {
            assert!(index < values.len());
            0
        }
        20 => {
            assert_eq!(negative, zero);
            0
        }
        21 => {
            assert_ne!(index, values.len() + 5, "with {zero} to spare");
            0
        }
        22 => {
            let mut four = [0; 4];
            four.copy_from_slice(&values[..index / 3]);
            four[0]
        }
        23 => panic!("{index:#x} {:5.1} {:?} {:?}", negative as f64 / 3.0, zero as f32, char::from(b'a' + index as u8)),
        24 => panic!("{negative:#010x} {index:*^+7} {:e} {:.0}", index as f64 * 100.0, negative as f32 / 3.0),
        25 => panic!("{:?} {:02X?} {:#b}", "quoted", index as u8 + 3, negative as i8),
        26 => values[..=index - 5][0],
        27 => negative.strict_mul(i32::MAX - zero) as u32,
        _ => 1,
    }
}

#[kernel]
fn one_thread_fails(way: u32, values: &[u32], operands: (usize, i32, i32), results: Scatter<u32>) {
    let (thread, block) = (gpu::thread_idx(), gpu::block_idx());
    let is_chosen = [thread.x, thread.y, thread.z, block.x, block.y, block.z] == [4, 2, 1, 2, 0, 1];
    let (index, zero, negative) = operands;
    results.fetch_add(0, fail(if is_chosen { way } else { WAYS }, values, index, zero, negative));
}

#[kernel]
fn gather(values: &[u32], indices: &[u32], gathered: Out<u32>) {
    for (i, gathered) in gathered {
        *gathered = values[indices[i] as usize];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use choir_rt::ErrorKind;
    use std::cell::Cell;
    use std::panic;

    thread_local! {
        /// Where this thread last panicked.
        static PLACE: Cell<String> = const { Cell::new(String::new()) };
    }

    /// The place and the message of the same panic on the host.
    fn on_host(way: u32) -> (String, String) {
        static HOOKED: std::sync::Once = std::sync::Once::new();
        HOOKED.call_once(|| {
            let usual = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                PLACE.set(info.location().unwrap().to_string());
                usual(info);
            }));
        });
        let payload = panic::catch_unwind(|| fail(way, &[1, 2, 3, 4], 9, 0, -7)).unwrap_err();
        let text = payload.downcast_ref::<&str>().map(|text| text.to_string());
        (PLACE.take(), text.unwrap_or_else(|| *payload.downcast().unwrap()))
    }

    #[test]
    fn each_way_to_panic_reads_as_on_the_host() {
        let dev = crate::device();
        let values = dev.upload(&[1, 2, 3, 4]).unwrap();
        let kernel = include_kernel!(one_thread_fails).grid((3, 1, 2)).block((5, 3, 2));
        let report = |way| {
            let mut results = dev.zeros(1).unwrap();
            kernel.launch(&dev, way, &values, (9, 0, -7), &mut results).unwrap();
            dev.synchronize().map(|()| results.to_vec().unwrap())
        };
        let mut wrong = Vec::new();
        for way in 0..WAYS {
            let ((place, message), error) = (on_host(way), report(way).unwrap_err());
            assert_eq!(error.kind(), ErrorKind::Panic);
            let expected = format!(
                "kernel `choir_suite::panics::one_thread_fails` panicked at {place}: {message} \
                 (thread (4, 2, 1) of block (2, 0, 1) on {})",
                dev.name()
            );
            if error.to_string() != expected {
                wrong.push((error.to_string(), expected));
            }
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
        assert_eq!(report(WAYS).unwrap(), [6 * 30]);
    }

    /// oxide#396.
    #[test]
    fn a_panic_spoils_only_what_the_launch_could_write_until_that_is_overwritten() {
        let dev = crate::device();
        let (all, mut indices) = (dev.upload(&[10, 11, 12, 13, 0, 0, 0, 0, 0, 666]).unwrap(), vec![3; 3000]);
        let (values, good) = (all.slice(..4).unwrap(), dev.upload(&indices).unwrap());
        indices[2345] = 9;
        let (bad, mut gathered) = (dev.upload(&indices).unwrap(), dev.zeros(3000).unwrap());
        include_kernel!(gather).launch(&dev, values, &bad, &mut gathered).unwrap();
        for _ in 0..2 {
            let error = gathered.to_vec().unwrap_err().to_string();
            assert!(error.contains("index out of bounds: the len is 4 but the index is 9"), "{error}");
        }
        assert_eq!(values.to_vec().unwrap(), [10, 11, 12, 13]);

        include_kernel!(gather).launch(&dev, values, &good, &mut gathered).unwrap();
        assert_eq!(gathered.to_vec().unwrap(), [13; 3000]);
    }

    #[test]
    fn many_panics_give_one_whole_report() {
        let dev = crate::device();
        let (values, indices) = (dev.upload(&[]).unwrap(), dev.upload(&[5; 5000]).unwrap());
        include_kernel!(gather).launch(&dev, &values, &indices, &mut dev.zeros(5000).unwrap()).unwrap();
        let error = dev.synchronize().unwrap_err().to_string();
        assert!(error.contains("the len is 0 but the index is 5 (thread"), "{error}");
        dev.synchronize().unwrap();
    }
}
