//! `Matmul`, in every way that the device has.

use crate::device;
use crate::matrices::{is_large_gpu, product_methods, wgmma_methods};
use crate::placed::assert_refused;
use crate::product_cases::Order::{Columns, Rows, Scattered};
use crate::product_cases::Type::{Bf16, F16, F32};
use crate::product_cases::{Case, Order, Type};
use choir_kernels::Matmul;
use choir_kernels::tuning::{Choice, Family, Method, run_as};
use choir_rt::{Backend, Device};

const SIDE_ORDERS: [[Order; 2]; 4] = [[Rows, Rows], [Rows, Columns], [Columns, Rows], [Columns, Columns]];
const MIXES: [[Type; 3]; 6] =
    [[F32, F32, F32], [Bf16, Bf16, Bf16], [F16, F16, F32], [F32, Bf16, F32], [F32, F16, F16], [Bf16, F32, Bf16]];

/// Checks each of the wanted ways that suits the case, and gives their families.
#[track_caller]
fn check_each(dev: &Device, case: Case, is_wanted: impl Fn(&Choice) -> bool) -> Vec<Family> {
    let mut prepared = case.on(dev);
    let mut suits = |choice: Choice| {
        prepared.reset();
        let (product, c) = prepared.arguments();
        run_as(choice, product, dev, c).unwrap().then(|| prepared.check(choice)).is_some()
    };
    Choice::all(dev.backend()).into_iter().filter(is_wanted).filter(|&it| suits(it)).map(|it| it.family).collect()
}

fn is_whole(choice: &Choice) -> bool {
    choice.fill == 0 && !choice.is_swapped
}

#[test]
fn each_order_of_the_sides_in_tiles() {
    let dev = device();
    for (turn, [a, b]) in SIDE_ORDERS.into_iter().enumerate() {
        for (mix, types) in MIXES.into_iter().enumerate().filter(|&(mix, _)| mix < 3 || [a, b] == [Rows, Columns]) {
            let sizes = if (turn + mix) % 2 == 0 { [136, 24, 136] } else { [40, 264, 24] };
            let case = Case { types, orders: [a, b, Rows], gap: 8, ..Case::plain(sizes) }.ending(3 * turn + mix);
            let ran = check_each(&dev, case, |choice| is_whole(choice) && choice.family != Family::Thin);
            let is_apt = |method: &Method| match method {
                Method::SmallTiles => types[0] == types[1] && types[0] != F32,
                Method::Pipelined => types[0] == types[1] || types[0] == F32,
                _ => true,
            };
            for method in product_methods(&dev).into_iter().filter(is_apt) {
                assert!(ran.contains(&Family::Tiled(method)), "{method:?} refused {case:?}");
            }
        }
    }
}

#[test]
fn odd_sizes_and_strides_in_batches() {
    let dev = device();
    let orders = [Rows, Columns, Scattered];
    for turn in 0..18 {
        let case = Case {
            batches: 2,
            types: MIXES[turn / 3],
            orders: [orders[turn % 3], orders[(turn + turn / 3) % 3], orders[(turn / 2) % 3]],
            is_shared: [turn % 5 == 1, turn % 4 == 2, false],
            gap: turn % 4,
            ..Case::plain([[5, 19, 35], [67, 3, 9], [18, 66, 3]][turn / 2 % 3])
        };
        let is_wanted = |choice: &Choice| choice.fill == 0 && choice.is_swapped == (turn % 2 == 1);
        assert!(check_each(&dev, case.ending(turn), is_wanted).contains(&Family::Tiled(Method::Plain)));
    }
}

/// Each row of sizes takes another width of tile, or shares the other side, in the emulator and on hardware.
#[test]
fn by_wgmma() {
    let dev = device();
    let Some(method) = wgmma_methods(&dev) else { return };
    let check = |case: Case, fill| {
        let (mut prepared, choice) = (case.on(&dev), Choice { family: Family::Tiled(method), is_swapped: false, fill });
        let (product, c) = prepared.arguments();
        assert!(run_as(choice, product, &dev, c).unwrap(), "it refused {case:?}");
        prepared.check(choice);
    };
    let small = [[520, 264, 72], [24, 1288, 72], [264, 136, 8], [8, 16, 2056]];
    let large = [[2056, 2040, 72], [104, 30008, 72], [1400, 1400, 136]].into_iter().filter(|_| is_large_gpu(&dev));
    for (row, sizes) in small.into_iter().chain(large).enumerate() {
        for (turn, [a, b]) in SIDE_ORDERS.into_iter().enumerate() {
            let types = [[Bf16; 3], [F16, F16, F32], [F16; 3], [Bf16, Bf16, F16]][(row + turn) % 4];
            let c = if turn == 3 { [Columns, Scattered][row % 2] } else { Rows };
            check(Case { types, orders: [a, b, c], gap: 8, ..Case::plain(sizes) }.ending(row + 2 * turn), 1);
        }
    }
    for turn in 0..3 {
        let is_shared = [turn == 1, turn == 2, false];
        check(
            Case { batches: 3, types: MIXES[turn.clamp(1, 2)], is_shared, gap: 8, ..Case::plain([40, 72, 24]) }
                .ending(turn),
            0,
        );
    }
    // Sides that are not aligned are copied first.
    for (turn, orders) in [[Rows, Columns, Rows], [Scattered, Rows, Columns]].into_iter().enumerate() {
        let case = Case { batches: 1 + turn, types: MIXES[1], orders, gap: turn, ..Case::plain([257, 259, 13]) };
        check(case.ending(turn + 2), 0);
    }
}

#[test]
fn thin_products() {
    let dev = device();
    for (turn, types) in MIXES.into_iter().enumerate() {
        for (order, m) in [(Columns, 1), (Rows, 1), (Columns, 2 + turn % 5), (Rows, 6 - turn % 5)] {
            for (n, k, gap) in [(68, 300, 4), (21, 45, 1)] {
                let case = Case { types, orders: [Rows, order, Rows], gap, ..Case::plain([m, n, k]) }.ending(turn + m);
                assert_eq!(check_each(&dev, case, |it| is_whole(it) && it.family == Family::Thin), [Family::Thin]);
            }
        }
    }
    for (turn, [a, b]) in SIDE_ORDERS.into_iter().enumerate() {
        for sizes in [[70, 1, 33], [40, 3, 64], [1, 1, 130], [1, 9, 1]] {
            Case { batches: 2, orders: [a, b, b], ..Case::plain(sizes) }.ending(turn + 2).on(&dev).run_and_check(&dev);
        }
    }
}

/// On a GPU k is split, and on the CPU it takes several stages.
#[test]
fn a_long_k_gives_the_same_bits_each_time() {
    let dev = device();
    for (turn, (sizes, order)) in
        [([1, 8, 6300], Columns), ([3, 5, 2101], Columns), ([2, 12, 3200], Rows)].into_iter().enumerate()
    {
        let case = Case { batches: 2, types: MIXES[3], orders: [Rows, order, Rows], ..Case::plain(sizes) };
        let mut prepared = case.ending(turn + 1).on(&dev);
        assert_eq!(prepared.run_and_check(&dev), prepared.run_and_check(&dev));
    }
    let fill = if dev.backend() == Backend::Cpu { 0 } else { 4 };
    for (turn, (types, order)) in [(MIXES[0], Rows), (MIXES[1], Columns)].into_iter().enumerate() {
        let case = Case { types, orders: [order, Rows, Rows], ..Case::plain([8, 16, 584]) }.ending(turn + 2);
        let is_wanted = |it: &Choice| it.fill == fill && !it.is_swapped && it.family != Family::LargePlain;
        assert!(!check_each(&dev, case, is_wanted).is_empty());
    }
}

#[test]
fn many_blocks_and_stages() {
    let dev = device();
    if dev.backend() != Backend::Cpu && !is_large_gpu(&dev) {
        return choir_skip::skip("this is too large for an emulator");
    }
    for (turn, [a, b]) in SIDE_ORDERS.into_iter().enumerate() {
        let sizes = [[331, 105, 40], [25, 216, 600], [104, 640, 24], [1, 4200, 77]][turn];
        for (types, c) in [(MIXES[0], Rows), (MIXES[turn + 1], Columns)] {
            check_each(&dev, Case { types, orders: [a, b, c], ..Case::plain(sizes) }.ending(turn + 2), |_| true);
        }
    }
}

#[test]
fn without_a_product_the_sides_are_not_read() {
    let dev = device();
    for (turn, types) in MIXES.into_iter().enumerate() {
        let case =
            Case { batches: 1 + turn % 2, types, ..Case::plain([[2, 24, 16], [24, 24, 16]][turn / 3]) }.ending(turn);
        let [m, n, _] = case.sizes;
        for case in [Case { alpha: 0.0, ..case }, Case { sizes: [m, n, 0], ..case }, Case { batches: 0, ..case }] {
            case.on(&dev).run_and_check(&dev);
        }
    }
}

#[test]
fn a_batch_by_shared_weights_is_one_tall_product() {
    let dev = device();
    for (turn, m) in [1, 7].into_iter().enumerate() {
        let case = Case {
            batches: 5,
            orders: [Rows, Columns, Rows],
            is_shared: [false, true, false],
            ..Case::plain([m, 9, 12])
        };
        case.ending(turn + 2).on(&dev).run_and_check(&dev);
    }
}

#[test]
fn transposes_of_shaped_views() {
    let dev = device();
    let (a, b) = (dev.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap(), dev.upload(&[1.0f32, 10.0, 100.0]).unwrap());
    let mut c = dev.zeros::<f32>(2).unwrap();
    let product = Matmul::new(a.shaped(3, 2).unwrap(), b.shaped(1, 3).unwrap()).transpose_a().transpose_b();
    product.run(&dev, c.shaped_mut(2, 1).unwrap()).unwrap();
    assert_eq!(c.to_vec().unwrap(), [531.0, 642.0]);
}

#[test]
fn a_graph_repeats_a_product_with_its_scratch() {
    let dev = device();
    let mut prepared = Case { orders: [Rows, Columns, Rows], ..Case::plain([1, 8, 2100]) }.ending(3).on(&dev);
    let (product, c) = prepared.arguments();
    let graph = dev.record(|recorder| product.run(recorder, c)).unwrap();
    for replay in 0..2 {
        prepared.reset();
        graph.replay(&dev).unwrap();
        prepared.check(replay);
    }
}

#[test]
fn wrong_batches_biases_and_strides_are_errors() {
    let dev = device();
    let (a, mut c) = (dev.zeros::<f32>(12).unwrap(), dev.zeros::<f32>(12).unwrap());
    let (wide, tall) = (a.memref([2, 2, 3]).unwrap(), a.strided([3, 2], [2, 1]).unwrap());
    assert_refused(
        Matmul::new(wide, tall).transpose_b().run(&dev, c.memref_mut([2, 2, 3]).unwrap()),
        "matmul: `a` is 2×2×3, so `b` must have 3 rows, but it is 2×3",
    );
    assert_refused(
        Matmul::new(wide, tall).run(&dev, c.memref_mut([3, 2, 2]).unwrap()),
        "matmul: `a` is 2×2×3 and `c` is 3×2×2, but a side has one matrix or as many as `c`",
    );
    assert_refused(
        Matmul::new(wide, tall).bias(&a).run(&dev, c.strided_mut([2, 2, 2], [4, 2, 1]).unwrap()),
        "matmul: `c` is 2×2×2, so the bias must have 2 elements, but it has 12",
    );
    assert_refused(
        Matmul::new(wide, tall).run(&dev, c.strided_mut([2, 2, 2], [3, 2, 1]).unwrap()),
        "matmul: `c` is 2×2×2, and its elements could overlap with the strides [3, 2, 1]",
    );
}
