//! `.pto` files: the dialect and its passes, the model, and the C++.

mod conversions;
mod cpp;
mod elements;
mod kernels;
mod layouts;
mod model;
mod passes;
mod pipe_errors;
mod requirements;
mod several_pipes;
mod stand_in;
mod tile_errors;

use crate::launch::Folder;
use crate::support::{Run, choir, tests};

const GENERATIONS: [&str; 2] = ["a3", "a5"];

const NZ: &str = "blayout=col_major, slayout=row_major";
const ZN: &str = "blayout=row_major, slayout=col_major";
const ACC: &str = "blayout=col_major, slayout=row_major, fractal=1024";

/// Each text that is replaced wherever it stands, and what replaces it.
type Edits<'a> = &'a [(&'a str, &'a str)];

/// The text of a file under `tests/pto`.
fn file(name: &str) -> String {
    std::fs::read_to_string(tests().join("pto").join(name)).unwrap()
}

#[track_caller]
fn edited(text: &str, edits: Edits<'_>) -> String {
    let mut text = text.to_owned();
    for (from, to) in edits {
        assert!(text.contains(from), "no `{from}` in:\n{text}");
        text = text.replace(from, to);
    }
    text
}

/// The number of the last line that has `part`.
#[track_caller]
fn line_of(text: &str, part: &str) -> usize {
    text[..text.rfind(part).unwrap_or_else(|| panic!("no `{part}` in:\n{text}"))].matches('\n').count() + 1
}

/// Checks that `text`, once edited, is refused with `message` at the last line that has `at`.
#[track_caller]
fn refused(text: &str, edits: Edits<'_>, at: &str, message: &str) {
    let text = edited(text, edits);
    choir("translate --pto-to-cpp", &text).fails(&[message, &format!("<stdin>:{}:", line_of(&text, at))]);
}

fn compile(text: &str, generation: &str) -> Run {
    choir(&format!("compile - --target ascend-{generation}"), text)
}

/// A kernel for one kind of core, which has `%x`, `%n` and some constants.
///
/// `tiles` are named `%a`, `%b` and so on, and their types `!a` and `!b`. In `code`, `tadd a b > c` stands for that
/// operation on those tiles.
fn kernel(tiles: &[&str], code: &str) -> String {
    let kind = if tiles.iter().all(|tile| tile.starts_with("vec")) { "vector" } else { "cube" };
    let named = || ('a'..).zip(tiles);
    let types: String = named().map(|(name, tile)| format!("!{name} = !pto.tile_buf<{tile}>\n")).collect();
    let allocate = |(name, tile): (char, &&str)| {
        let valid = [("=?x", " valid_row = %n"), ("x?", " valid_col = %n")];
        let given: String = valid.iter().filter(|(open, _)| tile.contains(open)).map(|it| it.1).collect();
        format!("%{name} = pto.alloc_tile{given} : !{name}\n")
    };
    let expand = |line: &str| {
        let Some((left, out)) = line.split_once(" > ") else { return format!("{line}\n") };
        let (op, inputs) = left.trim().split_once(' ').unwrap();
        let [values, types] = ['%', '!'].map(|sign| format!("{sign}{}", inputs.replace(' ', &format!(", {sign}"))));
        format!("pto.{op} ins({values} : {types}) outs(%{out} : !{out})\n")
    };
    let constants: String = [0, 1, 2, 4, 8, 16].map(|n| format!("%c{n} = arith.constant {n} : index\n")).concat();
    format!(
        "{types}func.func @k(%x: !pto.ptr<f32>, %n: index) attributes {{pto.kernel_kind = #pto.kernel_kind<{kind}>}} {{
         {constants}{}{}return\n}}",
        named().map(allocate).collect::<String>(),
        code.lines().map(expand).collect::<String>()
    )
}

/// Checks that the last operation of a [`kernel`] is refused with `message`.
#[track_caller]
fn ends_refused(text: &str, generation: &str, message: &str) {
    compile(text, generation).fails(&[message, &format!("<stdin>:{}:", line_of(text, "return") - 1)]);
}

/// Launches the kernel in `text` on the model, with the arrays in `folder`.
fn launch(folder: &Folder, text: &str, generation: &str, arguments: &str) -> Run {
    let path = folder.0.path().join("kernel.pto");
    std::fs::write(&path, text).unwrap();
    let arguments =
        arguments.split(' ').map(|word| if word.starts_with("--") { word.into() } else { format!("--arg={word}") });
    let line = format!("--pass-pipeline=pto-arch{{{generation}}} {}", arguments.collect::<Vec<_>>().join(" "));
    folder.run(path.to_str().unwrap(), "ascend-sim", &line)
}
