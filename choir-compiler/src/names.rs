//! The symbols of a kernel's functions.
//!
//! Nsight, `perf` and debuggers all demangle C++'s names, so a Rust kernel's symbol is that of the C++ function
//! `app::step<f32>(kernel)`. What tells its functions apart is in further parameters, which those tools leave out or
//! show last. So each symbol starts with that of the function which it is named after.

/// A closure's name holds its function's generic arguments, and can be very long. Demanglers refuse long symbols.
const MOST_NAME_BYTES: usize = 160;

/// The symbol for a Rust kernel such as `app::step::<f32, 4>`. It has only letters, digits and underscores, and
/// different names may share it.
pub(crate) fn of_rust_kernel(name: &str) -> String {
    let name = &name[..name.floor_char_boundary(MOST_NAME_BYTES)];
    let (path, list) = name.split_once("::<").unwrap_or((name, ""));
    let arguments: String = split_arguments(list).into_iter().filter_map(argument).collect();
    // A template's symbol has its result too, which is `void`.
    let end = if arguments.is_empty() { "E".into() } else { format!("I{arguments}EEv") };
    after(&format!("_ZN{}{end}", segments(path).concat()), "kernel")
}

/// The symbol of something that belongs to `symbol`. `word` starts with a letter.
pub fn after(symbol: &str, word: &str) -> String {
    if symbol.starts_with("_ZN") { format!("{symbol}{}{word}", word.len()) } else { format!("{symbol}_{word}") }
}

/// `list` is what follows the opening bracket.
fn split_arguments(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |letter: char| {
        depth += i32::from("<([{".contains(letter)) - i32::from(">)]}".contains(letter));
        letter == ',' && depth == 0
    };
    list.strip_suffix('>').unwrap_or(list).split(is_separator).map(str::trim).collect()
}

fn argument(text: &str) -> Option<String> {
    if let Ok(number) = text.parse::<i128>() {
        return Some(format!("Li{}{}E", if number < 0 { "n" } else { "" }, number.unsigned_abs()));
    }
    match &segments(text)[..] {
        [] => None,
        [only] => Some(only.clone()),
        several => Some(format!("N{}E", several.concat())),
    }
}

/// Each part of a path as an identifier, after its length. `[f32; 4]` becomes `f32_4`.
fn segments(path: &str) -> Vec<String> {
    let identifier = |part: &str| {
        let words = part.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        let plain = Vec::from_iter(words.filter(|word| !word.is_empty())).join("_");
        // A digit would be read as a part of the length.
        let plain = if plain.starts_with(|first: char| !first.is_ascii_digit()) { plain } else { format!("_{plain}") };
        format!("{}{plain}", plain.len())
    };
    path.split("::").filter(|part| !part.is_empty()).map(identifier).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;

    fn demangled(symbol: &str) -> String {
        assert!(symbol.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'), "{symbol}");
        let output = Command::new("c++filt").args(["--no-strip-underscore", symbol]).output();
        String::from_utf8(output.expect("c++filt comes with the linker").stdout).unwrap().trim().into()
    }

    #[test]
    fn a_demangler_gives_the_rust_name() {
        for (name, shown) in [
            ("app::saxpy", "app::saxpy(kernel)"),
            ("app::physics::step::<f32, 4, -1>", "void app::physics::step<f32, 4, -1>(kernel)"),
            ("app::map::<half::f16, app::main::{{closure}}>", "void app::map<half::f16, app::main::closure>(kernel)"),
            ("app::fill::<[f32; 4], (u8, u16), (), 1.5>", "void app::fill<f32_4, u8_u16, _, _1_5>(kernel)"),
            ("app::größe::日本", "app::gr_e::_(kernel)"),
        ] {
            assert_eq!(demangled(&of_rust_kernel(name)), shown);
        }
    }

    #[test]
    fn a_name_can_be_cut_anywhere() {
        for length in 120..MOST_NAME_BYTES {
            let name = format!("app::{}::<Pair<a::é, u8>, 12, {}>", "k".repeat(length), "b::".repeat(500));
            let shown = demangled(&of_rust_kernel(&name));
            assert!(shown.contains("app::kkk") && shown.len() < 2 * MOST_NAME_BYTES, "{shown}");
        }
    }

    #[test]
    fn what_is_named_after_a_kernel_keeps_its_name() {
        let block = after(&after(&of_rust_kernel("app::step::<u8>"), "fast"), "block");
        assert_eq!(demangled(&block), "void app::step<u8>(kernel, fast, block)");
        assert_eq!(after("from_a_file", "fast"), "from_a_file_fast");
    }
}
