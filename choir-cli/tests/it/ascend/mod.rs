//! `.pto` files: the dialect and its passes, the model, and the C++.

mod cpp;
mod kernels;
mod model;
mod passes;
mod pipe_errors;
mod tile_errors;

use crate::launch::Folder;
use crate::support::{Run, choir, tests};

const GENERATIONS: [&str; 2] = ["a3", "a5"];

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

/// Launches the kernel in `text` on the model, with the arrays in `folder`.
fn launch(folder: &Folder, text: &str, generation: &str, arguments: &str) -> Run {
    let path = folder.0.path().join("kernel.pto");
    std::fs::write(&path, text).unwrap();
    let arguments =
        arguments.split(' ').map(|word| if word.starts_with("--") { word.into() } else { format!("--arg={word}") });
    let line = format!("--pass-pipeline=pto-arch{{{generation}}} {}", arguments.collect::<Vec<_>>().join(" "));
    folder.run(path.to_str().unwrap(), "ascend-sim", &line)
}
