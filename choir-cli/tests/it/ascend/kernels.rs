//! Whole kernels on the model, against the host.

use super::{Edits, GENERATIONS, edited, file, launch};
use crate::launch::Folder;

type Unary<T> = fn(T) -> T;
type Binary<T> = fn(T, T) -> T;

/// Whole numbers from -6 to 6 in no pattern, so that every sum is exact and a misplaced element shows.
pub fn numbers(count: usize, seed: u32) -> Vec<f32> {
    let next = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    std::iter::successors(Some(seed), next).skip(1).take(count).map(|state| ((state >> 16) % 13) as f32 - 6.0).collect()
}

pub fn product(a: &[f32], b: &[f32], k: usize) -> Vec<f32> {
    let n = b.len() / k;
    (0..a.len() / k * n).map(|at| (0..k).map(|i| a[at / n * k + i] * b[i * n + at % n]).sum()).collect()
}

/// Two blocks, each with 13 tiles for 8 slots, and three steps over K.
pub const DENSE: [usize; 3] = [32, 96, 416];

/// The inputs a, b and bias, and the host's result.
pub fn dense_data() -> ([Vec<f32>; 3], Vec<f32>) {
    let [m, k, n] = DENSE;
    let [a, b, bias] = [numbers(m * k, 1), numbers(k * n, 2), numbers(n, 3)];
    let expected = product(&a, &b, k).iter().enumerate().map(|(at, sum)| (sum + bias[at % n]).max(0.0)).collect();
    ([a, b, bias], expected)
}

/// A kernel that is written for `split = 1`, with another split. `by_columns` moves its windows.
fn with_split(text: &str, split: u8, by_columns: Edits<'_>) -> String {
    let text = edited(text, &[("split = 1", &format!("split = {split}"))]);
    let tall = ("%rows = arith.constant 8", "%rows = arith.constant 16");
    let narrow = ("%columns = arith.constant 32", "%columns = arith.constant 16");
    match split {
        0 => edited(&text, &[("8x32xf32", "16x32xf32"), tall, ("pto.get_subblock_idx", "arith.constant 0 : i64")]),
        1 => text,
        _ => edited(&edited(&text, &[("8x32xf32", "16x16xf32"), tall, narrow]), by_columns),
    }
}

pub fn dense(split: u8) -> String {
    let by_columns = [
        ("1x32xf32", "1x16xf32"),
        ("arith.addi %top, %down", "arith.addi %top, %c0"),
        ("%c0 to %n step %c32 {\n      %some_bias", "%down to %n step %c32 {\n      %some_bias"),
    ];
    with_split(&file("../../../examples/mlir/kernels/dense.pto"), split, &by_columns)
}

pub fn two_way(split: u8) -> String {
    let by_columns = [("%half, %c0", "%half, %columns"), ("%half, %rows", "%half, %c0")];
    with_split(&file("two_way.pto"), split, &by_columns)
}

#[test]
fn a_dense_layer_is_right_on_both_generations_with_each_split() {
    let (folder, [m, k, n], ([a, b, bias], expected)) = (Folder::new(), DENSE, dense_data());
    let halves = |values: &[f32]| values.iter().flat_map(|x| half::f16::from_f32(*x).to_le_bytes()).collect::<Vec<_>>();
    folder.raw("a.npy", "<f2", "False", &format!("{m}, {k}"), &halves(&a));
    folder.raw("b.npy", "<f2", "False", &format!("{k}, {n}"), &halves(&b));
    folder.put("bias.npy", &format!("{n},"), bias);
    folder.put("out.npy", &format!("{m}, {n}"), vec![-1.0; m * n]);
    folder.put("rings.npy", "2, 4096", [0.0; 8192]);
    for (generation, split) in GENERATIONS.into_iter().flat_map(|generation| [0, 1, 2].map(|split| (generation, split)))
    {
        let arguments = format!("a.npy b.npy bias.npy out.npy rings.npy {m} {k} {n} --grid=2");
        launch(&folder, &dense(split), generation, &arguments).ok();
        assert!(folder.saved(3) == (vec![m as u64, n as u64], expected.clone()), "{generation}, split {split}");
        let went_through_global_memory = folder.saved(4).1.iter().any(|value| *value != 0.0);
        assert_eq!(went_through_global_memory, generation == "a3");
    }
}

#[test]
fn a_two_way_pipe_is_right_on_both_generations_with_each_split() {
    let (folder, x, w) = (Folder::new(), numbers(176 * 32, 4), numbers(32 * 32, 5));
    let returned: Vec<f32> = product(&x, &w, 32).iter().map(|sum| -sum).collect();
    let expected: Vec<f32> = x.iter().zip(&returned).map(|(x, sum)| x + sum).collect();
    folder.put("x.npy", "176, 32", x.clone());
    folder.put("w.npy", "32, 32", w);
    folder.put("rings.npy", "2, 4, 16, 32", [0.0; 4096]);
    for (generation, split) in GENERATIONS.into_iter().flat_map(|generation| [0, 1, 2].map(|split| (generation, split)))
    {
        launch(&folder, &two_way(split), generation, "x.npy w.npy x.npy rings.npy 176").ok();
        assert!(folder.saved(2).1 == expected, "{generation}, split {split}");
        if generation == "a3" {
            // The last of 11 entries is in slot 2 of each ring, whole and row-major. The ring to the cube comes second.
            let (rings, last) = (folder.saved(3).1, 10 * 512..);
            assert_eq!(rings[2 * 512..][..512], returned[last.clone()]);
            assert_eq!(rings[6 * 512..][..512], x[last].iter().map(|x| -x).collect::<Vec<_>>());
        }
    }
}

/// The host's value for one element, from the two inputs, the row and the column.
type Reference = Box<dyn Fn(&[f32], &[f32], usize, usize) -> f32>;

/// Code for `vector.pto` that uses each operation, and what it should give with the number 2.5.
pub fn vector_cases() -> Vec<(String, Reference)> {
    let apply = |op: &str, inputs: &str| format!("pto.{op} ins({inputs}) outs(%result : !tile)\n");
    let mut cases: Vec<(String, Reference)> = Vec::new();
    let mut add = |code, reference| cases.push((code, reference));
    let unary: [(_, Unary<f64>); 9] = [
        ("tmov", |a| a),
        ("trelu", |a| a.max(0.0)),
        ("tneg", |a| -a),
        ("tabs", f64::abs),
        ("texp", f64::exp),
        ("tlog", f64::ln),
        ("tsqrt", f64::sqrt),
        ("trsqrt", |a| 1.0 / a.sqrt()),
        ("trecip", f64::recip),
    ];
    for (op, host) in unary {
        add(apply(op, "%a : !tile"), Box::new(move |x, _, r, c| host(x[r * 8 + c].into()) as f32));
    }
    let binary: [(_, Binary<f32>); 6] = [
        ("add", |a, b| a + b),
        ("sub", |a, b| a - b),
        ("mul", |a, b| a * b),
        ("div", |a, b| a / b),
        ("max", f32::max),
        ("min", f32::min),
    ];
    for (op, host) in binary {
        add(
            apply(&format!("t{op}"), "%a, %b : !tile, !tile"),
            Box::new(move |x, y, r, c| host(x[r * 8 + c], y[r * 8 + c])),
        );
        add(apply(&format!("t{op}s"), "%a, %number : !tile, f32"), Box::new(move |x, _, r, c| host(x[r * 8 + c], 2.5)));
    }
    let reductions =
        [("trowsum", "%a : !tile", 0), ("trowmax", "%a, %b : !tile, !tile", 4), ("trowmin", "%a : !tile", 5)];
    for (op, inputs, position) in reductions {
        let reduce = move |x: &[f32], r: usize| x[r * 8..][..8].iter().copied().reduce(binary[position].1).unwrap();
        let column = "<vec, 8x1xf32, valid=?x1, blayout=col_major>";
        let code = format!(
            "%column = pto.alloc_tile valid_row = %rows : {column}\npto.{op} ins({inputs}) outs(%column : {column})\n"
        );
        add(code + &apply("trowexpand", &format!("%column : {column}")), Box::new(move |x, _, r, _| reduce(x, r)));
    }
    add(apply("tcolexpand", "%a : !tile"), Box::new(|x, _, _, c| x[c]));
    add(apply("texpands", "%number : f32"), Box::new(|_, _, _, _| 2.5));
    let conversions: [(_, Unary<f32>); 4] = [
        ("f16", |a| half::f16::from_f32(a).into()),
        ("bf16", |a| half::bf16::from_f32(a).into()),
        ("i8", |a| a.round_ties_even() as i8 as f32),
        ("ui8", |a| a.round_ties_even() as u8 as f32),
    ];
    for (element, host) in conversions {
        // Bytes are made from f16, and give f16.
        let path = if element.ends_with('8') { vec!["f16", element, "f16"] } else { vec![element] };
        let (mut code, mut last) = (String::new(), "%b : !tile".to_owned());
        for (step, element) in path.into_iter().enumerate() {
            let tile = format!("<vec, 4x32x{element}, valid=3x8>");
            code += &format!("%t{step} = pto.alloc_tile : {tile}\npto.tcvt ins({last}) outs(%t{step} : {tile})\n");
            last = format!("%t{step} : {tile}");
        }
        add(code + &apply("tcvt", &last), Box::new(move |_, y, r, c| host(y[r * 8 + c])));
    }
    let read = "%read = pto.load_scalar %y[%rows] : <f32> -> f32\n".to_owned();
    add(read + &apply("texpands", "%read : f32"), Box::new(|_, y, _, _| y[3]));
    add(SCALARS.to_owned() + &apply("texpands", "%chosen : f32"), Box::new(|_, _, _, _| scalars(3, 2.5)));
    cases
}

/// A loop that swaps what it carries, narrow integers that wrap, and a branch with a result.
pub const SCALARS: &str = "
  %start = arith.constant 100 : i8
  %other = arith.constant -7 : i8
  %pair:2 = scf.for %i = %c0 to %rows step %c1 iter_args(%p = %start, %q = %other) -> (i8, i8) {
    %sum = arith.addi %p, %p : i8
    %next = arith.divui %sum, %q : i8
    %mixed = arith.xori %sum, %next : i8
    scf.yield %q, %mixed : i8, i8
  }
  %less = arith.cmpi slt, %pair#0, %pair#1 : i8
  %least = arith.minui %pair#0, %pair#1 : i8
  %steps = arith.ceildivsi %c8, %rows : index
  %wide = arith.index_cast %steps : index to i32
  %factor = arith.sitofp %wide : i32 to f32
  %real = arith.sitofp %least : i8 to f32
  %branch = scf.if %less -> f32 {
    scf.yield %number : f32
  } else {
    %negated = arith.negf %number : f32
    scf.yield %negated : f32
  }
  %scaled = arith.mulf %branch, %factor : f32
  %moved = arith.subf %scaled, %real : f32
  %is_whole = arith.cmpi eq, %rows, %c4 : index
  %chosen = arith.select %is_whole, %number, %moved : f32
";

pub fn scalars(rows: u8, number: f32) -> f32 {
    let step = |(p, q): (i8, i8), _| (q, p.wrapping_add(p) ^ (p.wrapping_add(p) as u8 / q as u8) as i8);
    let (p, q) = (0..rows).fold((100, -7), step);
    let branch = if p < q { number } else { -number };
    branch * f32::from(8u8.div_ceil(rows)) - f32::from((p as u8).min(q as u8) as i8)
}

#[test]
fn each_vector_operation_is_right_within_the_valid_region() {
    let x: Vec<f32> = numbers(32, 6).iter().map(|x| x + 0.25).collect();
    let y: Vec<f32> = numbers(32, 7).iter().enumerate().map(|(at, y)| y * 50.0 + [0.5, 1.5, 0.123][at % 3]).collect();
    let folder = Folder::new();
    folder.put("x.npy", "4, 8", x.clone());
    folder.put("y.npy", "4, 8", y.clone());
    for (code, host) in vector_cases() {
        launch(&folder, &edited(&file("vector.pto"), &[("// here", &code)]), "a3", "x.npy y.npy x.npy 3 2.5").ok();
        for (at, found) in folder.saved(2).1.into_iter().enumerate() {
            let expected = if at < 24 { host(&x, &y, at / 8, at % 8) } else { x[at] };
            assert!(
                found == expected || (found.is_nan() && expected.is_nan()),
                "{code}: {found}, not {expected}, at {at}"
            );
        }
    }
}

#[test]
fn views_follow_their_strides_in_any_rank() {
    let folder = Folder::new();
    folder.put("x.npy", "32,", (0..32u8).map(f32::from));
    let edits = [
        ("%x, shape = [%c4, %c8], strides = [%c8, %c1]", "%x, shape = [%c4, %c8], strides = [%c1, %c4]"),
        (
            "// here",
            "%c2 = arith.constant 2 : index
             %c16 = arith.constant 16 : index
             %cube = pto.make_tensor_view %y, shape = [%c2, %c2, %c8], strides = [%c8, %c16, %c1] : <?x?x?xf32>
             %all = pto.partition_view %cube, offsets = [%c0, %c0, %c0], sizes = [%c2, %c2, %c8] : <?x?x?xf32> -> <2x2x8xf32>
             pto.tload ins(%all : <2x2x8xf32>) outs(%b : !tile)
             pto.tmuls ins(%b, %number : !tile, f32) outs(%b : !tile)
             pto.tadd ins(%a, %b : !tile, !tile) outs(%result : !tile)",
        ),
    ];
    launch(&folder, &edited(&file("vector.pto"), &edits), "a5", "x.npy x.npy x.npy 4 100").ok();
    let expected = (0..32u16).map(|at| (at / 8, at % 8)).map(|(r, c)| r + 4 * c + 100 * (r / 2 * 8 + r % 2 * 16 + c));
    assert_eq!(folder.saved(2).1, expected.map(f32::from).collect::<Vec<_>>());
}

#[test]
fn integer_tiles_wrap_and_can_be_printed() {
    let code = "%large = arith.constant 2000000001 : i32
                %whole = pto.alloc_tile : <vec, 1x8xi32, valid=1x2>
                pto.texpands ins(%large : i32) outs(%whole : <vec, 1x8xi32, valid=1x2>)
                pto.tmuls ins(%whole, %large : <vec, 1x8xi32, valid=1x2>, i32) outs(%whole : <vec, 1x8xi32, valid=1x2>)
                pto.tprint ins(%whole : <vec, 1x8xi32, valid=1x2>)";
    let (folder, square) = (Folder::new(), 2_000_000_001i32.wrapping_mul(2_000_000_001));
    folder.put("x.npy", "32,", [0.0; 32]);
    let printed =
        launch(&folder, &edited(&file("vector.pto"), &[("// here", code)]), "a3", "x.npy x.npy x.npy 1 0").ok();
    let tile = |core| format!("1x2 tile on vector core {core} of block 0:\n  {square} {square}\n");
    assert_eq!(printed, tile(0) + &tile(1));
}

#[test]
fn a_pop_with_a_valid_shape_takes_only_that_part() {
    let (folder, x, w) = (Folder::new(), numbers(16 * 32, 8), numbers(32 * 32, 9));
    let sums = product(&x, &w, 32);
    folder.put("x.npy", "16, 32", x.clone());
    folder.put("w.npy", "32, 32", w);
    folder.put("rings.npy", "4096,", [0.0; 4096]);
    let corner = [
        ("%product = pto.tpop_from_aic(%rows, %columns)", "%product = pto.tpop_from_aic(%c3, %c5)"),
        ("    pto.tadd ins(%own, %product : !part, !open) outs(%product : !open)\n", ""),
        (
            "%all_y, offsets = [%row, %across], sizes = [%rows, %columns]",
            "%all_y, offsets = [%row, %across], sizes = [%c3, %c5]",
        ),
        ("  %own =", "%c3 = arith.constant 3 : index\n%c5 = arith.constant 5 : index\n%own ="),
    ];
    for (split, half) in [(1, [8, 32]), (2, [16, 16])] {
        let window = format!("<{}x{}xf32>", half[0], half[1]);
        let text = edited(&edited(&two_way(split), &corner), &[(&window, "<?x?xf32>")]);
        let is_valid = |at: usize| at / 32 % half[0] < 3 && at % 32 % half[1] < 5;
        let expected: Vec<f32> = (0..512).map(|at| if is_valid(at) { -sums[at] } else { x[at] }).collect();
        for generation in GENERATIONS {
            launch(&folder, &text, generation, "x.npy w.npy x.npy rings.npy 16").ok();
            assert!(folder.saved(2).1 == expected, "{generation}, split {split}");
        }
    }
}

#[test]
fn the_cube_core_chains_products_and_stores_them_itself() {
    let (folder, x) = (Folder::new(), numbers(32 * 32, 10));
    let halves: Vec<u8> = x.iter().flat_map(|x| half::f16::from_f32(*x).to_le_bytes()).collect();
    folder.raw("x.npy", "<f2", "False", "32, 32", &halves);
    folder.put("y.npy", "32, 32", [0.0; 1024]);
    let cubed = product(&product(&x, &x, 32), &x, 32);
    launch(&folder, &file("cube.pto"), "a3", "x.npy y.npy").ok();
    assert!(folder.saved(1).1 == cubed);
}
