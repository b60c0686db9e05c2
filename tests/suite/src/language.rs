//! Rust's features inside a kernel. Each function takes numbers that are known only at run time, and runs on the host
//! too.

use choir_rt::prelude::*;
use core::cell::{Cell, RefCell};
use core::hint::{black_box, spin_loop};
use core::num::{NonZeroU32, Wrapping};

type Input = [u32; 8];

/// Folds numbers into one, so that their order counts.
fn digest(values: impl IntoIterator<Item = u32>) -> u32 {
    values.into_iter().fold(17, |hash, value| hash.rotate_left(5).wrapping_mul(31) ^ value)
}

fn iterators(input: Input) -> u32 {
    let limit = input[0] as usize % 9;
    let pairs = input.windows(2).zip(input.iter().rev()).map(|(pair, last)| pair[0].abs_diff(pair[1]) ^ last);
    let totals = input.iter().scan(Wrapping(0), |total, &value| {
        *total += value;
        Some(total.0)
    });
    let nested = input.chunks(3).flat_map(|chunk| chunk.iter().copied().filter(|value| value % 3 != 0));
    let steps = (1..=input[1] % 20).step_by(limit + 1).skip_while(|&step| step < 3);
    let largest = input.iter().enumerate().max_by_key(|&(_, value)| value % 100).map(|(at, _)| at as u32);
    digest(pairs.take(limit).chain(totals)) ^ digest(nested) ^ digest(steps.chain(largest))
}

fn closures(input: Input) -> u32 {
    fn twice(function: impl Fn(u32) -> u32) -> impl Fn(u32) -> u32 {
        move |value| function(function(value))
    }
    let (calls, log) = (Cell::new(0), RefCell::new([0; 4]));
    let mix = twice(twice(|value| {
        log.borrow_mut()[value as usize % 4] += 1;
        calls.set(calls.get() + 1);
        value.wrapping_mul(input[1]) ^ calls.get()
    }));
    digest([mix(input[0])].into_iter().chain(log.take()))
}

trait Area {
    fn area(&self) -> u32;

    fn doubled(&self) -> u32 {
        self.area().wrapping_mul(2)
    }
}

impl Area for u32 {
    fn area(&self) -> u32 {
        self.wrapping_mul(*self)
    }
}

impl<const N: usize> Area for [u32; N] {
    fn area(&self) -> u32 {
        self.iter().fold(1, |product, side| side.wrapping_mul(product))
    }
}

fn trait_objects(input: Input) -> u32 {
    let shapes: [&dyn Area; 3] = [&input[1], &[input[2], input[3]], &[input[4], input[5], input[6]]];
    let shape = shapes[input[0] as usize % 3];
    let mut count = 0;
    let (mut add, mut flip) = (|value: u32| count += value % 8, |_| {});
    let visit: &mut dyn FnMut(u32) = if input[7].is_multiple_of(2) { &mut add } else { &mut flip };
    input.into_iter().for_each(visit);
    digest([shape.area(), shape.doubled(), size_of_val(shape) as u32, count])
}

fn function_pointers(input: Input) -> u32 {
    static OPERATIONS: [fn(u32, u32) -> u32; 4] = [u32::wrapping_add, u32::rotate_left, Ord::min, |a, b| a ^ !b];
    let last: Option<fn(u32) -> u32> = (input[0] % 3 == 1).then_some(u32::reverse_bits);
    let folded = input.into_iter().fold(1, |total, value| OPERATIONS[value as usize % 4](total, value));
    last.map_or(folded, |last| last(folded))
}

fn tail_recursion(input: Input) -> u32 {
    fn gcd(a: u32, b: u32) -> u32 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    fn total(values: &[u32], so_far: u32) -> u32 {
        match values {
            [] => so_far,
            [first, rest @ ..] => total(rest, so_far.wrapping_add(*first)),
        }
    }
    digest([gcd(input[0] % 1000 * 6, input[1] % 1000 * 4), total(&input[input[2] as usize % 8..], 0)])
}

fn sorting(mut input: Input) -> u32 {
    let wanted = input[3];
    input.sort_unstable();
    let found = input.binary_search(&wanted).map_or(99, |at| input[at]);
    digest(input) ^ found ^ input.partition_point(|&value| value < wanted) as u32
}

fn slices(mut input: Input) -> u32 {
    let (length, at) = (input[0] as usize % 5, input[1] as usize % 4);
    let bytes = input.map(|value| (value % 2) as u8);
    let (left, right) = (&bytes[..length], &bytes[at..at + length]);
    let compared = [left == right, left < right, input[..length] == input[at..at + length], bytes.starts_with(right)];
    input.copy_within(at..at + length, 2);
    input[at..].reverse();
    input.swap(at, length);
    input[6..6 + at / 2].fill(0);
    input[..length + 3].rotate_left(at);
    digest(compared.map(u32::from)) ^ digest(input) ^ u32::from(bytes[at..].contains(&0))
}

fn constant_tables(input: Input) -> u32 {
    struct Node(u32, Option<&'static Node>);
    static TAIL: Node = Node(3, Some(&Node(2, None)));
    static LISTS: [Node; 3] = [Node(5, Some(&TAIL)), Node(7, None), Node(11, Some(&Node(13, Some(&TAIL))))];
    static ROWS: [&[u16]; 3] = [&[], &[1, 2, 3], &[500, 600]];
    const NAMES: [&str; 4] = ["", "one", "zwölf", "1234"];
    let nodes = core::iter::successors(Some(&LISTS[input[0] as usize % 3]), |node| node.1).take(input[1] as usize % 7);
    let name = NAMES[input[2] as usize % 4];
    let of_text = [name.parse().unwrap_or(9), u32::from(name == "one"), digest(name.chars().map(u32::from))];
    digest(nodes.map(|node| node.0)) ^ digest(ROWS[input[3] as usize % 3].iter().map(|&it| it.into())) ^ digest(of_text)
}

fn enums_and_control_flow(input: Input) -> u32 {
    enum Token {
        Empty,
        Small(u8),
        Pair { first: NonZeroU32, second: u64 },
        Letter(char),
    }
    let read = |value: u32| -> Result<Token, u32> {
        Ok(match value % 16 {
            0 => Token::Empty,
            small @ (1..=3 | 9) => Token::Small(small as u8),
            4..=7 => Token::Pair { first: NonZeroU32::new(value & 48).ok_or(value)?, second: u64::from(value) << 20 },
            _ => Token::Letter(char::from_digit(value % 41, 36).ok_or(1u32)?),
        })
    };
    let mut total = 0u32;
    'values: for value in input {
        for shift in 0..3 {
            total = total.wrapping_mul(3).wrapping_add(match read(value >> shift) {
                Ok(Token::Empty) => continue 'values,
                Ok(Token::Small(9)) if shift == 2 => break 'values,
                Ok(Token::Small(small)) => small.into(),
                Ok(Token::Pair { first, second }) => (second / u64::from(first.get())) as u32,
                Ok(Token::Letter(letter)) => letter.to_ascii_uppercase().into(),
                Err(code) => code,
            });
        }
    }
    total
}

fn destructors_and_hints(input: Input) -> u32 {
    struct Note<'a>(&'a Cell<u32>, u32);
    impl Drop for Note<'_> {
        fn drop(&mut self) {
            self.0.set(digest([self.0.get(), self.1]));
        }
    }
    let order = Cell::new(0);
    {
        let (first, _second) = (Note(&order, input[1]), Note(&order, input[2]));
        if black_box(input[0]).is_multiple_of(2) {
            drop(first);
        }
        spin_loop();
    }
    order.get() ^ black_box(&input)[input[3] as usize % 8]
}

macro_rules! features {
    ($($feature:ident),*) => {
        const FEATURES: usize = [$(stringify!($feature)),*].len();

        #[kernel(block = 64)]
        fn every_feature(inputs: &[Input], results: Scatter<[u32; FEATURES]>) {
            let i = gpu::global_idx().x;
            results.store(i, [$($feature(inputs[i])),*]);
        }

        #[cfg(test)]
        fn on_host(input: Input) -> [(&'static str, u32); FEATURES] {
            [$((stringify!($feature), $feature(input))),*]
        }
    };
}

features!(
    iterators,
    closures,
    trait_objects,
    function_pointers,
    tail_recursion,
    sorting,
    slices,
    constant_tables,
    enums_and_control_flow,
    destructors_and_hints
);

#[test]
fn each_feature_gives_the_hosts_result() {
    let (dev, mut rng) = (crate::device(), fastrand::Rng::with_seed(2));
    let inputs: Vec<Input> = (0..512).map(|_| [(); 8].map(|()| rng.u32(..) >> rng.u32(..32))).collect();
    let mut results = dev.zeros(inputs.len()).unwrap();
    include_kernel!(every_feature).grid(8).launch(&dev, &dev.upload(&inputs).unwrap(), &mut results).unwrap();
    for (input, results) in inputs.into_iter().zip(results.to_vec().unwrap()) {
        for ((feature, expected), found) in on_host(input).into_iter().zip(results) {
            assert_eq!(found, expected, "{feature} of {input:?}");
        }
    }
}
