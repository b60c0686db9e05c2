//! The compiler takes bounds checks out of loops. A kernel must still panic exactly when the host would, at the same
//! index. Each case runs with a length that just holds its indices, and with one that just does not.

use choir_rt::prelude::*;
use core::num::Wrapping;

const LOOPS: u32 = 28;
const THREAD_SHAPES: u32 = 10;

/// What a loop does with each index. The host notes it; a kernel reads there.
trait Reader {
    fn read(&mut self, index: usize);

    /// Lets the host give up on a loop that is too long.
    fn goes_on(&mut self) -> bool {
        true
    }
}

struct Total<'a>(&'a [u8], u32);

impl Reader for Total<'_> {
    fn read(&mut self, index: usize) {
        self.1 = self.1.wrapping_add(self.0[index].into());
    }
}

/// Runs one of the [`LOOPS`].
fn walk(shape: u32, operands: [usize; 4], reader: &mut impl Reader) {
    let [a, b, c, d] = operands.map(Wrapping);
    macro_rules! each {
        ($i:ident in $range:expr => $body:expr) => {
            for $i in $range {
                if !reader.goes_on() {
                    return;
                }
                let $i = Wrapping($i);
                $body;
            }
        };
    }
    macro_rules! at {
        ($index:expr $(, if $guard:expr)?) => {
            if true $(&& $guard)? {
                reader.read(($index).0 as usize)
            }
        };
    }
    /// A counter of the type that starts at `a` and steps by `c` for as long as the test against `b` holds.
    macro_rules! counting {
        ($ty:ty, $test:tt, $step:expr, |$i:ident| $index:expr) => {{
            let mut $i = Wrapping(a.0 as $ty);
            while $i.0 $test b.0 as $ty && reader.goes_on() {
                at!($index);
                $i += $step as $ty;
            }
        }};
    }
    let narrow = |value: Wrapping<usize>| Wrapping(value.0 as u32);
    let signed = |value: Wrapping<usize>| Wrapping(value.0 as i32);
    match shape {
        0 => each!(i in a.0..b.0 => at!(i + c)),
        1 => each!(i in 0..a.0 => at!(i * b + c)),
        2 => each!(i in 0..a.0 => at!(b - i * c)),
        3 => each!(i in a.0..=b.0 => at!(i - c)),
        4 => each!(i in (a.0..b.0).rev() => at!(i + c)),
        5 => each!(i in (a.0..b.0).step_by(4) => at!(i + Wrapping(3))),
        6 => each!(i in 0..a.0 => each!(j in 0..b.0 => at!(i * c + j + d))),
        7 => each!(i in 0..a.0 => each!(j in i.0..b.0 => at!(j * c - i))),
        8 => each!(i in 0..a.0 => at!(i - b, if i >= c)),
        9 => each!(i in 0..a.0 => at!(i + b, if i + c < d)),
        10 => each!(i in 0..a.0 => at!(i - Wrapping(1) + c, if i != b)),
        11 => each!(i in 0..a.0 => at!(((i + b) << 3 >> 1) + (i & Wrapping(6)))),
        12 => each!(i in 0..a.0 => at!((i + b) / (c | Wrapping(1)) + i % (d | Wrapping(1)))),
        13 => each!(i in 0..a.0 => at!((i + b).min(c).max(d) + Wrapping(i.0.saturating_sub(c.0)))),
        14 => each!(i in 0..a.0 => at!(if i < b { i + c } else { d - i })),
        15 => each!(i in 0..a.0 => at!(narrow(i) * narrow(b) + narrow(c))),
        16 => each!(i in a.0 as i32..b.0 as i32 => at!(i * signed(c) + signed(d))),
        17 => each!(i in -2..a.0 as i32 => at!(i + signed(b), if i + signed(b) >= signed(c) && i < signed(d))),
        18 => each!(i in 0..a.0 => at!(Wrapping(((i + b).0 as i8 as isize).wrapping_add(c.0 as isize)))),
        19 => each!(i in 0..a.0 => at!((i + b) & Wrapping(!3), if signed(i + c).0 > 0)),
        20 => counting!(usize, <, c.0, |i| i + d),
        21 => counting!(usize, !=, 1, |i| i + d),
        22 => counting!(u32, <=, 3, |i| i + narrow(d)),
        23 => counting!(i32, <, c.0, |i| i + signed(d)),
        24 => counting!(u8, !=, c.0, |i| Wrapping(usize::from(i.0)) + d),
        25 => counting!(i16, <, c.0, |i| i),
        26 => {
            let mut follower = c;
            each!(_i in a.0..b.0 => {
                at!(follower);
                follower += d;
            })
        }
        _ => each!(i in 0..a.0 => {
            at!(i + c);
            if i == b {
                break;
            }
            at!(i + d);
        }),
    }
}

/// Reads for one thread, in one of the [`THREAD_SHAPES`]. The CPU makes a loop of the threads.
fn walk_as_thread(shape: u32, operands: [usize; 4], [x, y]: [usize; 2], reader: &mut impl Reader) {
    let ([a, b, c, d], x, y, one) = (operands.map(Wrapping), Wrapping(x), Wrapping(y), Wrapping(1));
    match shape {
        0 => reader.read((x + a).0),
        1 => reader.read((y * a + x * b + c).0),
        2 => reader.read((a - x - y).0),
        3 if x < a => reader.read((x + b).0),
        4 if x - one < a && y != b => reader.read(((y - one) * c + x - one + d).0),
        5 if x + a >= b => reader.read((x + a - c).0),
        6 => reader.read(((x * a + b).0 as u32 >> 2) as usize),
        7 => reader.read(((x + a).0 as i32).clamp(0, 40) as usize + y.0),
        8 => (0..a.0 % 8).for_each(|k| reader.read((Wrapping(k) * b + x + c).0)),
        9 => (x.0..a.0 % 64).step_by(8).for_each(|k| reader.read((Wrapping(k) + y * b).0)),
        _ => {}
    }
}

#[kernel(block = 1)]
fn loops(shape: u32, operands: [usize; 4], bytes: &[u8], total: Scatter<u32>) {
    let mut reader = Total(bytes, 0);
    walk(shape, operands, &mut reader);
    total.store(0, reader.1);
}

#[kernel(block = (8, 3))]
fn threads(shape: u32, operands: [usize; 4], bytes: &[u8], total: Scatter<u32>) {
    let mut reader = Total(bytes, 0);
    walk_as_thread(shape, operands, [gpu::global_idx().x, gpu::thread_idx().y], &mut reader);
    total.fetch_add(0, reader.1);
}

#[cfg(test)]
mod tests {
    use super::*;
    use fastrand::Rng;

    const LONGEST: usize = 70_000;
    const MOST_ROUNDS: usize = 300;

    #[derive(Default)]
    struct Trace {
        indices: Vec<usize>,
        rounds: usize,
    }

    impl Reader for Trace {
        fn read(&mut self, index: usize) {
            self.indices.push(index);
        }

        fn goes_on(&mut self) -> bool {
            self.rounds += 1;
            self.rounds < MOST_ROUNDS
        }
    }

    /// Small numbers, and those beside one place where some type wraps.
    fn operands(rng: &mut Rng) -> [usize; 4] {
        let edge: usize = rng.choice([0, 0, 1 << 7, 1 << 8, 1 << 15, 1 << 31, 1 << 32, 1 << 61, 1 << 63]).unwrap();
        [(); 4].map(|()| match rng.u8(..8) {
            0 | 1 => edge.wrapping_add_signed(rng.isize(-12..6)),
            2 => edge.wrapping_neg().wrapping_add(rng.usize(..14)),
            3 | 4 => rng.usize(..4),
            _ => rng.usize(..24),
        })
    }

    /// `ordered` says that one thread makes all the reads, so that the first bad index is the one reported.
    fn check(
        (shapes, cases, ordered): (u32, usize, bool),
        on_host: impl Fn(u32, [usize; 4], &mut Trace),
        launch: impl Fn(&Device, u32, [usize; 4], &View<u8>, &mut View<u32>) -> choir_rt::Result<()>,
    ) {
        let (dev, mut rng) = (crate::device(), Rng::with_seed(5));
        // The margins keep most reads that wrongly go unchecked inside the buffer.
        let all: Vec<u8> = (0..3 * LONGEST).map(|_| rng.u8(..)).collect();
        let (buffer, bytes) = (dev.upload(&all).unwrap(), &all[LONGEST..]);
        // A launch on the CPU is far cheaper than a round trip to a GPU.
        let cases = if dev.backend() == choir_rt::Backend::Cpu { cases } else { cases / 10 };
        for shape in 0..shapes {
            let traces = std::iter::repeat_with(|| {
                let (operands, mut trace) = (operands(&mut rng), Trace::default());
                on_host(shape, operands, &mut trace);
                (operands, trace)
            });
            let usable = traces.filter(|(_, trace)| trace.rounds < MOST_ROUNDS && !trace.indices.is_empty());
            for (operands, Trace { indices, .. }) in usable.take(cases) {
                let highest = indices.iter().copied().filter(|&index| index < LONGEST).max().unwrap_or(LONGEST);
                for len in [highest, highest + 1] {
                    let (view, mut total) = (buffer.slice(LONGEST..LONGEST + len).unwrap(), dev.zeros(1).unwrap());
                    launch(&dev, shape, operands, view, &mut total).unwrap();
                    let found = dev.synchronize().and_then(|()| total.to_vec()).map_err(|error| error.to_string());
                    let mut bad =
                        indices.iter().filter(|&&index| index >= len).take(if ordered { 1 } else { usize::MAX });
                    let is_right = match &found {
                        Ok(total) => {
                            bad.next().is_none() && total[0] == indices.iter().map(|&at| u32::from(bytes[at])).sum()
                        }
                        Err(error) => {
                            bad.any(|index| error.contains(&format!("len is {len} but the index is {index} ")))
                        }
                    };
                    assert!(is_right, "shape {shape} of {operands:?} reads {indices:?} of {len}, and gave {found:?}");
                }
            }
        }
    }

    #[test]
    fn loops_panic_exactly_where_the_host_does() {
        check((LOOPS, 400, true), walk, |dev, shape, operands, bytes, total| {
            include_kernel!(loops).grid(1).launch(dev, shape, operands, bytes, total)
        });
    }

    #[test]
    fn threads_panic_exactly_where_the_host_does() {
        let on_host = |shape, operands, trace: &mut Trace| {
            (0..48).for_each(|thread| walk_as_thread(shape, operands, [thread % 16, thread / 16], trace));
        };
        check((THREAD_SHAPES, 400, false), on_host, |dev, shape, operands, bytes, total| {
            include_kernel!(threads).grid(2).launch(dev, shape, operands, bytes, total)
        });
    }
}
