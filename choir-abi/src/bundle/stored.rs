//! A kernel as a bundle holds it: bytes that several targets have are there once.

use crate::Kernel;

#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Stored<'a> {
    #[cfg_attr(feature = "codec", serde(borrow))]
    kernel: Kernel<'a>,
    /// For each of its codes, the index of the one that holds its bytes.
    holders: Vec<usize>,
}

impl<'a> Stored<'a> {
    pub fn of(whole: &Kernel<'a>) -> Self {
        let mut this = Self { kernel: whole.clone(), holders: Vec::new() };
        for (index, code) in this.kernel.code.iter_mut().enumerate() {
            let earlier = whole.code[..index].iter().position(|other| other.bytes == code.bytes);
            this.holders.push(earlier.unwrap_or(index));
            if earlier.is_some() {
                code.bytes = &[];
            }
        }
        this
    }

    pub fn restore(mut self) -> Option<Kernel<'a>> {
        for index in 0..self.kernel.code.len() {
            self.kernel.code[index].bytes = self.kernel.code.get(*self.holders.get(index)?)?.bytes;
        }
        Some(self.kernel)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Code, CodeTarget};

    #[test]
    fn equal_bytes_are_stored_once_and_come_back_for_each_target() {
        let (common, other) = ([1; 1000], [2; 1000]);
        let code = |(target, bytes): (CodeTarget, &'static [u8])| Code::for_npu(target, bytes);
        let all_bytes = [common, other, common, common].map(|bytes| &*bytes.to_vec().leak());
        let kernel = Kernel { code: CodeTarget::all().zip(all_bytes).map(code).collect(), ..Kernel::default() };
        let bundle = kernel.to_bundle();
        assert!(bundle.len() < 2200, "{}", bundle.len());
        assert_eq!(Kernel::from_bundle(&bundle).as_ref(), Ok(&kernel));
        assert_eq!(Stored { kernel, holders: vec![0, 1, 2, 4] }.restore(), None);
    }
}
