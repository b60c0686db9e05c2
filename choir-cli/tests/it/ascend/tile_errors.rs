//! Each rule for tiles, memory, views and functions is an error at the line that breaks it.

use super::{edited, file, refused};
use crate::support::choir;

/// Checks that the last line of `code` is refused in a vector function.
#[track_caller]
fn vector(code: &str, message: &str) {
    refused(&file("vector.pto"), &[("// here", code)], code.lines().last().unwrap(), message);
}

#[track_caller]
fn cube(code: &str, message: &str) {
    refused(&file("pair.pto"), &[("// cube", code)], code.lines().last().unwrap(), message);
}

#[test]
fn tile_types_are_checked() {
    let cases = [
        ("<vac, 4x8xf32>", "expected a memory"),
        ("<vec, 8xf32>", "expected rows and columns"),
        ("<vec, 0x8xf32>", "at least one row"),
        ("<loc=vec, rows=4, cols=8>", "needs an element type"),
        ("<loc=vec, dtype=f32, rows=-4, cols=8>", "cannot be negative"),
        ("<vec, 4x8xf32, valid=5x8>", "cannot be larger than the tile"),
        ("<vec, 4x8xf32, blayout=none_box>", "`blayout` is"),
        ("<vec, 4x8xf32, slayout=wavy>", "expected `row_major`"),
        ("<vec, 4x8xf32, pad=0, pad=1>", "`pad` twice"),
        ("<vec, 4x8xf32, rows=4>", "has no `rows`"),
        ("<vec, 4x8xf64>", "cannot hold `f64`"),
        ("<acc, 4x8xf32>", "a vector function cannot use the memory `acc`"),
        ("<vec, 4x8xf32, valid=?x8>", "that its type leaves open"),
        ("<vec, 9223372036854775807x9223372036854775807xf32>", "does not fit in `vec`"),
    ];
    cases.into_iter().for_each(|(r#type, message)| vector(&format!("%t = pto.alloc_tile : {type}"), message));
    vector("%t = pto.alloc_tile valid_col = %c1 : <vec, 4x8xf32>", "that its type leaves open");
    cube("%t = pto.alloc_tile : <bias, 1x8xf32>", "a cube function cannot use the memory `bias`");
}

#[test]
fn each_memory_holds_exactly_its_size() {
    let sizes =
        [("vec", [192, 248]), ("mat", [512, 512]), ("left", [64, 64]), ("right", [64, 64]), ("acc", [128, 256])];
    for (space, kibibytes) in sizes {
        for (generation, size) in super::GENERATIONS.into_iter().zip(kibibytes) {
            let kind = if space == "vec" { "vector" } else { "cube" };
            let text = format!(
                "func.func @f() attributes {{pto.kernel_kind = #pto.kernel_kind<{kind}>}} {{
                   %all = pto.alloc_tile : <{space}, {size}x1024xi8>
                   %one = pto.alloc_tile : <{space}, 1x1xi8>
                   return
                 }}"
            );
            let message = format!("this tile of 1 bytes does not fit in `{space}`, which has {}", size << 10);
            choir(&format!("compile - --target ascend-{generation}"), text).fails(&[&message, "<stdin>:3:"]);
        }
    }
}

#[test]
fn addresses_are_aligned_and_within_their_memory() {
    let text = file("pair.pto");
    refused(
        &text,
        &[("// before", "%t = pto.alloc_tile : <vec, 233x1024xi8>")],
        "pto.reserve",
        "this buffer of 16384 bytes does not fit",
    );
    let at = |address: i64| format!("%at = arith.constant {address} : i64\n%sums = pto.alloc_tile addr = %at");
    for (address, message) in
        [(32, "not a multiple of 512"), (261_632, "do not fit in `acc`"), (-512, "do not fit in `acc`")]
    {
        refused(&text, &[("%sums = pto.alloc_tile", &at(address))], "addr =", message);
    }
    cube(
        "%at = arith.constant 0 : i64\n%t = pto.alloc_tile addr = %at : !sums",
        "only some tiles of this function have `addr`",
    );
    refused(&text, &[("auto = true", "auto = false, base = 8")], "pto.reserve", "not a multiple of 32");
    let second =
        "%more = pto.reserve_buffer {name = \"more\", size = 32, location = <vec>, auto = false, base = 64} -> i32";
    refused(&text, &[("auto = true", "auto = false, base = 0"), ("// before", second)], "%more", "overlaps another");
    let computed = "%at = pto.get_block_idx\n%t = pto.alloc_tile addr = %at : !part";
    refused(&text, &[("// before", computed)], "%t =", "a computed `addr`");
}

#[test]
fn tile_operations_check_their_tiles() {
    let with = |r#type: &str, op: &str| format!("%t = pto.alloc_tile : {type}\n{}", op.replace('T', r#type));
    vector(&with("<vec, 4x8xi32>", "pto.tadd ins(%a, %t : !tile, T) outs(%a : !tile)"), "the same element type");
    vector(&with("<vec, 4x8xi32>", "pto.tadds ins(%t, %number : T, f32) outs(%t : T)"), "the same element type");
    vector(&with("<vec, 4x8xi32>", "pto.texp ins(%t : T) outs(%t : T)"), "cannot take i32 on A2/A3");
    vector(
        &with("<vec, 4x4xf32>", "pto.tneg ins(%t : T) outs(%a : !tile)"),
        "needs 4x8 elements of a tile that has 4x4",
    );
    vector(&with("<vec, 1x4xf32>", "pto.tcolexpand ins(%t : T) outs(%a : !tile)"), "needs 1x8 elements");
    vector(&with("<vec, 2x1xf32>", "pto.trowexpand ins(%t : T) outs(%a : !tile)"), "needs 4x1 elements");
    vector(&with("<vec, 2x1xf32>", "pto.trowsum ins(%a : !tile) outs(%t : T)"), "needs 4x1 elements");
    vector(&with("<vec, 4x8xf16>", "pto.tload ins(%some_x : <?x8xf32>) outs(%t : T)"), "needs a tile of `f32`");
    vector(
        &with("<vec, 4x9xf32>", "pto.tstore ins(%t : T) outs(%some_x : <?x8xf32>)"),
        "a window's extents equal the tile's valid ones",
    );
    vector("pto.tcvt ins(%a : !tile) outs(%b : !tile) {scale = 1}", "has no attribute `scale`");
    cube("pto.tneg ins(%sums : !sums) outs(%sums : !sums)", "only tiles in `vec`");
    cube(&with("<left, 16x32xf32>", "pto.tmov ins(%sums : !sums) outs(%t : T)"), "goes from `mat` to `left`");
    refused(
        &file("two_way.pto"),
        &[("outs(%weights : !weights)", "outs(%right : !right)")],
        "ins(%all",
        "a tile in `vec` or `mat`",
    );

    let product = |left: &str, right: &str, message| {
        let tiles = format!("%l = pto.alloc_tile : <{left}>\n%r = pto.alloc_tile : <{right}>");
        cube(&format!("{tiles}\npto.tmatmul ins(%l, %r : <{left}>, <{right}>) outs(%sums : !sums)"), message);
    };
    product("mat, 16x8xf32", "right, 8x32xf32", "a tile in `left` by one in `right`");
    product("left, 16x8xf16", "right, 8x32xbf16", "two tiles of f16, bf16 or f32");
    product("left, 16x8xi8", "right, 8x32xi8", "i32 of two of i8");
    product("left, 16x8xf32", "right, 16x32xf32", "cannot multiply 16x8 by 16x32");
    product("left, 32x8xf32", "right, 8x32xf32", "needs 32x32 elements");
    product("left, 1x4096xf16", "right, 4096x1xf16", "extents from 1 to 4095");
}

#[test]
fn views_agree_with_their_types() {
    let view = |rest: &str, message| vector(&format!("%v = pto.make_tensor_view %x, {rest}"), message);
    view("shape = [%c4], strides = [%c1] : <?x?xf32>", "each list needs 2 numbers");
    view("shape = [], strides = [] : <f32>", "from 1 to 5 dimensions");
    view("shape = [%c4], strides = [%c1] : <8xf32>", "gives the extent 4 where its type has 8");
    view("shape = [%c4], strides = [%c1] : <4xf16>", "expects different type");
    view("shape = [%c4], strides = [%c1] {layout = #pto.layout<nz>} : <4xf32>", "the layout `nz`");
    let window = |r#type| {
        format!("%w = pto.partition_view %all_x, offsets = [%c0, %c0], sizes = [%c1, %c8] : <4x8xf32> -> {type}")
    };
    vector(&window("<1x8xi32>"), "a window of `i32` cannot show a view of `f32`");
    vector(&window("<2x8xf32>"), "gives the extent 1 where its type has 2");
}

#[test]
fn a_kernel_keeps_to_what_the_cores_can_do() {
    vector("%root = math.sqrt %number : f32", "this `math.sqrt` cannot run on Ascend");
    vector("%wide = arith.constant 1 : i128", "this `arith.constant` cannot run");
    vector("%rest = arith.remf %number, %number : f32", "this `arith.remf` cannot run");
    vector("scf.for unsigned %i = %c0 to %c4 step %c1 {}", "this `scf.for` cannot run");
    vector(
        "%yes = arith.constant true\n%t = arith.select %yes, %a, %b : !tile",
        "a tile cannot pass through `arith.select`",
    );
    let carried =
        "%p = scf.for %i = %c0 to %c4 step %c1 iter_args(%q = %x) -> !pto.ptr<f32> { scf.yield %q : !pto.ptr<f32> }";
    vector(carried, "can carry only numbers");
    refused(&file("vector.pto"), &[("// here", "cf.br ^next\n^next:")], "%a =", "among `cf` branches");
    refused(&file("vector.pto"), &[("%number: f32", "%number: f64")], "func.func", "cannot have the type `f64`");
    refused(
        &file("vector.pto"),
        &[("f32)\n", "f32) -> f32\n"), ("return", "return %number : f32")],
        "return",
        "returns nothing",
    );

    let (text, again) = (file("pair.pto"), "call @cube(%global, %pops) : (!pto.ptr<f32>, index) -> ()");
    refused(&text, &[("call @vector", &format!("{again}\ncall @vector"))], again, "second call of a cube function");
    cube("call @cube(%there, %pushes) : (!pto.ptr<f32>, index) -> ()", "this call cannot run on Ascend");
    refused(&text, &[("call @cube", "%t = pto.alloc_tile : !part\ncall @cube")], "%t =", "which kind of core runs");
    let many: String = (0..30).map(|index| format!("%more{index}: i1, ")).collect();
    choir("translate --pto-to-cpp", edited(&text, &[("@kernel(", &format!("@kernel({many}"))]))
        .fails(&["the limit is 32"]);
}
