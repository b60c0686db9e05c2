//! Each warp scans a run of the tile in its registers, with its lanes on neighbouring vectors. The first looks back.

use super::status::{Board, Status, Summand};
use crate::word::Word;
use choir_rt::gpu::combine::{Add, Combine};
use choir_rt::gpu::warp;
use choir_rt::prelude::*;
use choir_rt::{Lanes, Queue, Result, Vector};
use core::array::from_fn;

const THREADS: usize = 256;
pub const TILE: usize = 16 * THREADS;

pub fn launch<T: Word>(
    on: impl Queue,
    tiles: usize,
    input: &View<T>,
    inclusive: bool,
    board: &mut View<u64>,
    output: &mut View<T>,
) -> Result<()> {
    let is_aligned = (input.addr() | output.addr()).is_multiple_of(16);
    macro_rules! launch {
        ($($generics:tt),*) => {{
            let kernel = include_kernel!(scan_tiles::<$($generics),*>).grid(tiles);
            kernel.launch(on, input.cast()?, inclusive, board, output.cast_mut()?)
        }};
    }
    match (T::IS_FLOAT, is_aligned) {
        (true, true) => launch!(f32, 4, 4),
        (true, false) => launch!(f32, 1, 16),
        (false, true) => launch!(u32, 4, 4),
        (false, false) => launch!(u32, 1, 16),
    }
}

/// A thread takes `STEPS` packs of `N` elements, to which both views are aligned.
#[kernel(block = THREADS, targets(nvidia, amd), instances(<u32, 4, 4>, <u32, 1, 16>, <f32, 4, 4>, <f32, 1, 16>))]
fn scan_tiles<T: Summand, const N: usize, const STEPS: usize>(
    input: &[T],
    inclusive: bool,
    board: Scatter<u64>,
    output: Scatter<T>,
) where
    [T; N]: Lanes,
    Add: Combine<T> + Combine<T::Carry>,
{
    let (board, ticket) = (Board(board), shared!([usize; 1]));
    if gpu::thread_idx().x == 0 {
        ticket.store(0, board.take_tile());
    }
    gpu::barrier();
    let tile = ticket.load(0);
    let start = (tile * TILE).min(input.len());
    let input = &input[start..][..TILE.min(input.len() - start)];
    let output = output.slice(start..start + input.len());
    let vectors = Vector::<T, N>::split(input).1;
    let is_whole = vectors.len() == TILE / N;
    let packs: [[T; N]; STEPS] = if is_whole {
        from_fn(|step| *vectors[place::<STEPS>(step)])
    } else {
        from_fn(|step| from_fn(|lane| input.get(N * place::<STEPS>(step) + lane).copied().unwrap_or(T::zeroed())))
    };
    let results = scan_tile(board, tile, inclusive, packs);
    if is_whole {
        let output = output.cast();
        return for_steps(results, |index, pack| output.store(index, Vector::new(pack)));
    }
    for_steps(results, |index, pack| {
        for (index, result) in (N * index..).zip(pack) {
            gpu::unroll();
            if index < output.len() {
                output.store(index, result);
            }
        }
    });
}

/// The index in the tile of this thread's pack at one of `STEPS`.
fn place<const STEPS: usize>(step: usize) -> usize {
    let thread = gpu::thread_idx().x;
    (thread / warp::size() * STEPS + step) * warp::size() + thread % warp::size()
}

fn for_steps<P: Copy, const STEPS: usize>(packs: [P; STEPS], visit: impl Fn(usize, P)) {
    for (step, &pack) in packs.iter().enumerate() {
        gpu::unroll();
        visit(place::<STEPS>(step), pack);
    }
}

/// The results for this thread's packs, of `N` elements each.
fn scan_tile<T: Summand, const N: usize, const STEPS: usize>(
    board: Board<'_>,
    tile: usize,
    inclusive: bool,
    mut packs: [[T; N]; STEPS],
) -> [[T; N]; STEPS]
where
    Add: Combine<T> + Combine<T::Carry>,
{
    let mut carry = T::zeroed();
    for pack in &mut packs {
        gpu::unroll();
        let mut own = T::zeroed();
        let sums = pack.map(|value| {
            let before = own;
            own = own.plus(value);
            if inclusive { own } else { before }
        });
        let lower = warp::exclusive_scan(Add, own);
        *pack = sums.map(|sum| carry.plus(lower).plus(sum));
        carry = carry.plus(warp::shuffle(lower.plus(own), warp::size() - 1));
    }

    // Each warp gives its total, and gets back the sum of all that comes before it.
    let (totals, number) = (shared!([T; THREADS / 32]), gpu::thread_idx().x / warp::size());
    let (lane, warps) = (warp::lane(), THREADS / warp::size());
    if lane == 0 {
        totals.store(number, carry);
    }
    gpu::barrier();
    if number == 0 {
        let own = if lane < warps { totals.load(lane) } else { T::zeroed() };
        let lower = warp::exclusive_scan(Add, own);
        let before = look_back(board, tile, warp::shuffle(lower, warps));
        if lane < warps {
            totals.store(lane, T::from_carry(T::add_carries(before, lower.to_carry())));
        }
    }
    gpu::barrier();
    let base = totals.load(number);
    packs.map(|pack| pack.map(|sum| base.plus(sum)))
}

/// The sum of the earlier tiles. A whole warp calls it, and each lane watches one.
fn look_back<T: Summand>(board: Board<'_>, tile: usize, total: T) -> T::Carry
where
    Add: Combine<T::Carry>,
{
    let lane = warp::lane();
    if lane == 0 {
        board.publish(tile, Status::total(total));
    }
    let mut before = T::zeroed().to_carry();
    let mut distance = 1 + lane;
    loop {
        let status = board.look_back(tile, distance);
        let prefixes = warp::ballot(status.is_prefix());
        let counts = lane as u32 <= prefixes.trailing_zeros();
        if warp::all(status.is_known() | !counts) {
            before = T::add_carries(before, warp::sum(if counts { status.sum::<T>() } else { T::zeroed().to_carry() }));
            if prefixes != 0 {
                break;
            }
            distance += warp::size();
        }
    }
    if lane == 0 {
        board.publish(tile, Status::prefix(before, total));
    }
    before
}
