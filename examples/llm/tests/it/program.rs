//! The whole program, from a message to its answer.

use crate::reference::Reference;
use crate::tiny::{LETTERS, Tiny};
use safetensors::Dtype;
use serde_json::json;
use std::path::Path;
use std::process::Command;

const PROGRAM: &str = env!("CARGO_BIN_EXE_llm");

#[test]
fn it_applies_the_template_and_stops_at_an_end() {
    if !Path::new(PROGRAM).exists() {
        return choir_skip::skip("the program was not packed with its tests");
    }
    let tiny = Tiny::new(json!({"num_hidden_layers": 1}), Dtype::BF16, 1);
    let letters = |text: &str| text.chars().map(|letter| 2 + LETTERS.find(letter).unwrap() as u32).collect::<Vec<_>>();
    let prompt = [vec![0], letters("s:x"), vec![1], letters("u:hi"), vec![1], letters("a:")].concat();

    let mut reference = Reference::load(&tiny.files());
    let mut next = |token| (0..).zip(reference.feed(token)).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0;
    let first = prompt.iter().map(|&token| next(token)).reduce(|_, last| last);
    let tokens: Vec<u32> = std::iter::successors(first, |&token| Some(next(token))).take(4).collect();
    let [answer @ .., end] = &tokens[..] else { unreachable!() };
    assert!(answer.iter().all(|token| token != end && *token >= 2), "{tokens:?} would end early");
    tiny.write("generation_config.json", &json!({"eos_token_id": end}));

    let output =
        Command::new(PROGRAM).arg("--model").arg(tiny.path("")).args(["--system", "x", " hi "]).output().unwrap();
    let notes = String::from_utf8_lossy(&output.stderr);
    let expected: String = answer.iter().map(|&token| &LETTERS[token as usize - 2..][..1]).collect();
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected + "\n", "{notes}");
    assert!(notes.contains("read 12 tokens") && notes.contains("wrote 4"), "{notes}");
}
