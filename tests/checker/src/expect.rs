//! Holds a report against the lines that a kernel's source has tagged.

use choir_rt::{Device, ErrorKind, Result};

pub fn cpu() -> Device {
    Device::open("cpu").unwrap()
}

/// The report of a launch, which must name each line of `source` that ends in `// {tag}` and have all the `words`.
#[track_caller]
pub fn finding(launch: Result<()>, (file, source): (&str, &str), tag: &str, words: &[&str]) -> String {
    let error = launch.expect_err("the checker has found nothing");
    let report = error.to_string();
    assert_eq!(error.kind(), ErrorKind::Panic, "{report}");
    let tagged = (1..).zip(source.lines()).filter(|(_, line)| line.ends_with(&format!("// {tag}")));
    let places = Vec::from_iter(tagged.map(|(number, _): (u32, _)| format!("{file}:{number}:")));
    assert!(!places.is_empty(), "no line is tagged `{tag}`");
    for wanted in places.iter().map(String::as_str).chain(words.iter().copied()) {
        assert!(report.contains(wanted), "`{wanted}` is not in:\n{report}");
    }
    report
}
