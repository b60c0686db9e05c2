//! Describes a kernel's parameters at compile time; see [`choir_abi::words`].

use super::DeviceCopy;
use super::device_copy::{identity_of, mix_layout};
use choir_abi::{Description, MAX_PARAMS, MAX_RANK, Member, ParamKind, words};

/// A value of type `T`, or a buffer of such elements.
pub const fn describe<T: DeviceCopy>(kind: ParamKind) -> Description {
    let words = [kind.to_word(), size_of::<T>() as u64, align_of::<T>() as u64, T::LAYOUT];
    Description { words, identity: T::IDENTITY, leaves: 1, rank: 0, members: &[] }
}

/// Its elements never reach the host, so only their size and alignment matter.
pub const fn describe_shared<T>() -> Description {
    let words = [ParamKind::Shared.to_word(), size_of::<T>() as u64, align_of::<T>() as u64, 0];
    Description { words, identity: 0, leaves: 1, rank: 0, members: &[] }
}

pub const fn describe_tensor<T: DeviceCopy, const N: usize>(is_output: bool) -> Description {
    let rank = N as u8;
    let kind = if is_output { ParamKind::OutDims { rank } } else { ParamKind::Tensor { rank } };
    Description { rank: N, ..describe::<T>(kind) }
}

/// A parameter that is passed as its members.
pub const fn group(members: &'static [Member]) -> Description {
    let mut leaves = 0;
    let mut rank = 0;
    let mut layout = 1;
    let mut identity = 1;
    let mut rest = members;
    while let [Member { suffix, description, .. }, later @ ..] = rest {
        let [kind, size, align, own_layout] = description.words;
        leaves += description.leaves;
        layout = identity_of("", &[layout, kind, size, align, own_layout]);
        identity = identity_of(suffix, &[identity, description.identity]);
        if description.rank > rank {
            rank = description.rank;
        }
        rest = later;
    }
    Description { words: [words::GROUP, leaves as u64, 0, layout], identity, leaves, rank, members }
}

/// All of a kernel's words, of which there are `COUNT`. The limits are checked here, where an error has the kernel's line.
pub const fn signature_words<const COUNT: usize>(block: [u64; 3], mut params: &[Description]) -> [u64; COUNT] {
    let mut all = [0; COUNT];
    [all[0], all[1], all[2]] = block;
    let mut at = words::HEADER;
    let mut leaves = 0;
    let mut identity = 1;
    while let [param, later @ ..] = params {
        [all[at], all[at + 1], all[at + 2], all[at + 3]] = param.words;
        assert!(param.rank <= MAX_RANK, "a tensor has at most 32 axes; join some that lie side by side");
        at += words::PER_PARAM;
        leaves += param.leaves;
        identity = mix_layout(identity, param.identity);
        params = later;
    }
    assert!(
        leaves <= MAX_PARAMS,
        "a kernel takes at most 32 parameters, where each field of a `KernelArgs` struct is one and an optional buffer \
         is two; gather values in a `DeviceCopy` struct, which is one in all"
    );
    all[at] = identity;
    all
}
