//! Launches that the fast entry must not get.

use choir_rt::prelude::*;

#[cfg(test)]
const LINE_OF_LOAD: u32 = line!() + 4;

#[kernel(block = 32)]
fn strided(first: usize, stride: usize, x: &[u8], y: Scatter<u8>) {
    let byte = x[first + gpu::global_idx().x * stride];
    y.store(gpu::global_idx().x, byte);
}

#[kernel]
fn turned(step: i32, ring: &[u8], y: Out<u8>) {
    for (i, y) in y {
        *y = ring[(i as i32 * step % 7) as usize];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use choir_rt::{Backend, Result};

    fn gather(dev: &Device, first: usize, stride: usize, x: &View<u8>) -> Result<Vec<u8>> {
        let mut y = dev.zeros(32)?;
        include_kernel!(strided).grid(1).launch(dev, first, stride, x, &mut y)?;
        y.to_vec()
    }

    #[test]
    fn one_element_too_few_panics_at_the_line() -> Result<()> {
        let dev = Device::best()?;
        let x = dev.filled(100, 7u8)?;
        assert_eq!(gather(&dev, 6, 3, &x)?, [7; 32]);
        let error = gather(&dev, 7, 3, &x).unwrap_err().to_string();
        assert!(error.contains(&format!("refused.rs:{LINE_OF_LOAD}:")), "{error}");
        assert!(error.contains("the len is 100 but the index is 100"), "{error}");
        Ok(())
    }

    #[test]
    fn the_user_can_ask_why() -> Result<()> {
        if Device::best()?.backend() == Backend::Cpu {
            choir_skip::skip("only a GPU has a proof at the launch");
            return Ok(());
        }
        let expected = "choir: a launch of `choir_proofs::refused::strided` keeps its checks, since `";
        let said = crate::explanations("one_element_too_few");
        assert!(said.starts_with(expected) && said.contains("x.len()"), "{said}");
        Ok(())
    }

    #[test]
    fn an_index_that_is_right_only_in_its_low_half_panics() -> Result<()> {
        let dev = Device::best()?;
        let x = dev.filled(100, 7u8)?;
        for (first, stride) in [(1 << 32, 0), (0, 1 << 32), (0, 1 << 63), (usize::MAX, 1)] {
            let error = gather(&dev, first, stride, &x).unwrap_err().to_string();
            assert!(error.contains("the len is 100 but the index is"), "{error}");
        }
        Ok(())
    }

    #[test]
    fn a_remainder_with_a_sign_panics() -> Result<()> {
        let dev = Device::best()?;
        let (ring, mut y) = (dev.upload(&[0, 1, 2, 3, 4, 5, 6])?, dev.zeros(4)?);
        let mut turn = |step| include_kernel!(turned).launch(&dev, step, &ring, &mut y).and_then(|()| y.to_vec());
        assert_eq!(turn(3)?, [0, 3, 6, 2]);
        let error = turn(-1).unwrap_err().to_string();
        assert!(error.contains("the len is 7 but the index is"), "{error}");
        Ok(())
    }

    #[test]
    fn a_buffer_may_have_more_than_four_billion_elements() -> Result<()> {
        const STRIDE: usize = 140_000_000;
        let dev = Device::best()?;
        let mut x = dev.zeros::<u8>(31 * STRIDE + 1)?;
        let expected: Vec<u8> = (1..=32).collect();
        for (thread, byte) in expected.iter().enumerate() {
            x.slice_mut(thread * STRIDE..=thread * STRIDE)?.fill(*byte)?;
        }
        assert!(x.len() > 1 << 32);
        assert_eq!(gather(&dev, 0, STRIDE, &x)?, expected);
        Ok(())
    }
}
