//! The operations that make one tile of others, and the tiles that each takes.

use choir_abi::ascend::{Combine, LARGEST_PRODUCT, Operation, Space, Tile, Unary};
use choir_abi::mlir::Scalar;

/// Each name, without `pto.`.
pub(super) const OPERATIONS: [(&str, Operation); 30] = [
    ("tmov", Operation::Move),
    ("tcvt", Operation::Convert),
    ("texpands", Operation::Fill),
    ("tcolexpand", Operation::RepeatRow),
    ("trowexpand", Operation::RepeatColumn),
    ("tmatmul", Operation::Product { adds: false }),
    ("tmatmul.acc", Operation::Product { adds: true }),
    ("trelu", Operation::Unary(Unary::Relu)),
    ("tneg", Operation::Unary(Unary::Neg)),
    ("tabs", Operation::Unary(Unary::Abs)),
    ("texp", Operation::Unary(Unary::Exp)),
    ("tlog", Operation::Unary(Unary::Log)),
    ("tsqrt", Operation::Unary(Unary::Sqrt)),
    ("trsqrt", Operation::Unary(Unary::Rsqrt)),
    ("trecip", Operation::Unary(Unary::Recip)),
    ("tadd", Operation::Binary(Combine::Add)),
    ("tsub", Operation::Binary(Combine::Sub)),
    ("tmul", Operation::Binary(Combine::Mul)),
    ("tdiv", Operation::Binary(Combine::Div)),
    ("tmax", Operation::Binary(Combine::Max)),
    ("tmin", Operation::Binary(Combine::Min)),
    ("tadds", Operation::WithNumber(Combine::Add)),
    ("tsubs", Operation::WithNumber(Combine::Sub)),
    ("tmuls", Operation::WithNumber(Combine::Mul)),
    ("tdivs", Operation::WithNumber(Combine::Div)),
    ("tmaxs", Operation::WithNumber(Combine::Max)),
    ("tmins", Operation::WithNumber(Combine::Min)),
    ("trowsum", Operation::Reduce(Combine::Add)),
    ("trowmax", Operation::Reduce(Combine::Max)),
    ("trowmin", Operation::Reduce(Combine::Min)),
];

const MOVES: [(Space, Space); 4] =
    [(Space::Mat, Space::Left), (Space::Mat, Space::Right), (Space::Acc, Space::Mat), (Space::Vec, Space::Vec)];

/// Fails with what is wrong, as it would follow the operation's name.
pub(super) fn check(operation: Operation, inputs: &[Tile], number: Option<Scalar>, out: &Tile) -> Result<(), String> {
    // `arith` has no unsigned numbers.
    let number = number.map(|number| match (number, out.element) {
        (Scalar::Signed(bytes), Scalar::Unsigned(_)) => Scalar::Unsigned(bytes),
        _ => number,
    });
    let mut elements = inputs.iter().map(|input| input.element).chain(number);
    let [rows, columns] = out.reach();
    match operation {
        Operation::Product { .. } => check_product(inputs, out),
        Operation::Move if !MOVES.contains(&(inputs[0].space, out.space)) => {
            Err("goes from `mat` to `left` or `right`, from `acc` to `mat`, or within `vec`".into())
        }
        Operation::Move if inputs[0].space == Space::Acc => holds(&inputs[0], [rows, columns]),
        _ if operation != Operation::Move && inputs.iter().chain([out]).any(|tile| tile.space != Space::Vec) => {
            Err("takes only tiles in `vec`".into())
        }
        _ if operation.conversion().is_none() && elements.any(|element| element != out.element) => {
            Err("needs the same element type throughout".into())
        }
        Operation::Reduce(_) => holds(out, [inputs[0].reach()[0], 1]),
        Operation::RepeatRow => holds(&inputs[0], [1, columns]),
        Operation::RepeatColumn => holds(&inputs[0], [rows, 1]),
        _ => inputs.iter().try_for_each(|input| holds(input, [rows, columns])),
    }
}

/// The same for `pto.textract`. An `origin` is known if it is a constant.
pub(super) fn check_extraction(from: &Tile, origin: [Option<i64>; 2], out: &Tile) -> Result<(), String> {
    if from.space != Space::Mat || !matches!(out.space, Space::Left | Space::Right) {
        return Err("goes from `mat` to `left` or `right`".into());
    } else if from.element != out.element {
        return Err("needs the same element type throughout".into());
    } else if origin.iter().flatten().any(|start| *start < 0) {
        return Err("cannot start before the tile".into());
    }
    holds(from, [0, 1].map(|axis| origin[axis].unwrap_or(0) as u64 + out.valid[axis].unwrap_or(0)))
}

fn check_product(inputs: &[Tile], out: &Tile) -> Result<(), String> {
    let (sums, [left, right]) = inputs.split_last_chunk().expect("the syntax has two factors");
    let results = || sums.iter().chain([out]);
    if (left.space, right.space) != (Space::Left, Space::Right) || results().any(|tile| tile.space != Space::Acc) {
        return Err("multiplies a tile in `left` by one in `right`, into `acc`".into());
    }
    let result = match left.element {
        Scalar::Signed(1) => Some(Scalar::Signed(4)),
        element => element.is_real().then_some(Scalar::F32),
    };
    if left.element != right.element || results().any(|tile| Some(tile.element) != result) {
        return Err("makes f32 of two tiles of f16, bf16 or f32, and i32 of two of i8".into());
    }
    if sums.iter().any(|sum| sum != out) {
        return Err("needs one type for its first input and its output".into());
    }
    let ([m, k], [depth, n]) = (left.reach(), right.reach());
    // An open extent is at most its reach, and the model checks what it turns out to be.
    if left.valid[1].is_some_and(|k| k > depth) || right.valid[0].is_some_and(|depth| depth > k) {
        return Err(format!("cannot multiply {m}x{k} by {depth}x{n}"));
    } else if left.valid.iter().chain(&right.valid).flatten().any(|extent| !(1..=LARGEST_PRODUCT).contains(extent)) {
        return Err(format!("takes extents from 1 to {LARGEST_PRODUCT}, and these are {m}x{k} and {depth}x{n}"));
    }
    results().try_for_each(|tile| holds(tile, [m, n]))
}

fn holds(tile: &Tile, [rows, columns]: [u64; 2]) -> Result<(), String> {
    let [height, width] = tile.shape;
    if rows <= height && columns <= width {
        return Ok(());
    }
    Err(format!("needs {rows}x{columns} elements of a tile that has {height}x{width}"))
}
