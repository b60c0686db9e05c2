//! Values that look like a loop's counter and are none. A check that leans on one must stay.

use choir_rt::prelude::*;

/// Keeps the first few bytes of every 256. `phase` wraps, so its guard says nothing of how far `i` has got.
#[kernel(block = 1)]
fn wrapping_phase(first: u8, bytes: &[u8], kept: Scatter<u32>) {
    let mut phase = 0u8;
    for (i, &byte) in bytes.iter().enumerate() {
        if phase < first {
            kept.store(i, byte.into());
        }
        phase = phase.wrapping_add(1);
    }
}

/// The inner loops do not change the step of `at`, and the outer ones do: before them, and then after.
#[kernel(block = 4)]
fn pyramids(is_step_late: bool, sizes: &[usize], passes: usize, marks: Scatter<u32>) {
    let mark_level = |at: usize| {
        for pass in 0..passes {
            marks.store(at + pass * 4, 1);
            gpu::barrier();
        }
    };
    let mut at = gpu::thread_idx().x;
    if is_step_late {
        for size in sizes {
            mark_level(at);
            at += *size;
        }
    } else {
        for (level, _) in sizes.iter().enumerate() {
            let size = sizes[level];
            mark_level(at);
            at += size;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Launches on a view of `len` elements in a larger buffer, and gives the indices that were written, or the panic.
    fn written(
        len: usize,
        launch: impl Fn(&Device, &mut View<u32>) -> choir_rt::Result<()>,
    ) -> Result<Vec<usize>, String> {
        let dev = crate::device();
        let mut all = dev.zeros::<u32>(1024).unwrap();
        launch(&dev, all.slice_mut(..len).unwrap()).unwrap();
        let ended = dev.synchronize().map_err(|error| error.to_string());
        assert_eq!(all.slice(len..).unwrap().to_vec().unwrap(), vec![0; 1024 - len], "a write left the view");
        ended.map(|()| (0..).zip(all.to_vec().unwrap()).filter(|&(_, mark)| mark != 0).map(|(at, _)| at).collect())
    }

    #[test]
    fn a_counter_that_wraps_bounds_no_other() {
        let keep = |dev: &Device, kept: &mut View<u32>| {
            include_kernel!(wrapping_phase).grid(1).launch(dev, 2, &dev.filled(600, 7u8)?, kept)
        };
        assert_eq!(written(514, keep).unwrap(), [0, 1, 256, 257, 512, 513]);
        for (len, index) in [(8, 256), (513, 513)] {
            let error = written(len, keep).unwrap_err();
            assert!(error.contains(&format!("the len is {len} but the index is {index} ")), "{error}");
        }
    }

    #[test]
    fn a_step_that_changes_makes_no_counter() {
        for is_step_late in [false, true] {
            let mark = |dev: &Device, marks: &mut View<u32>| {
                include_kernel!(pyramids).grid(1).launch(dev, is_step_late, &dev.upload(&[64, 8])?, 2, marks)
            };
            assert_eq!(written(72, mark).unwrap(), (0..8).chain(64..72).collect::<Vec<_>>());
            let error = written(40, mark).unwrap_err();
            assert!(error.contains("the len is 40 but the index is 6"), "{error}");
        }
    }
}
