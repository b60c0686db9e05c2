//! Prints a record as C's `printf` would, for MLIR's `gpu.printf`.

use super::WIDEST;
use std::slice::Iter;

/// A conversion that is unknown, or has no argument, is left as it was written.
pub(super) fn render(mut format: &str, arguments: &[u64]) -> String {
    let mut arguments = arguments.iter();
    let mut text = String::new();
    while let Some((before, after)) = format.split_once('%') {
        text += before;
        format = after;
        text += &convert(&mut format, &mut arguments).unwrap_or_else(|| {
            format = after;
            "%".into()
        });
    }
    text + format
}

fn run<'a>(format: &mut &'a str, letters: &str) -> &'a str {
    let (run, rest) = format.split_at(format.find(|letter| !letters.contains(letter)).unwrap_or(format.len()));
    *format = rest;
    run
}

fn count(format: &mut &str, arguments: &mut Iter<u64>) -> Option<i32> {
    let count = match run(format, "*0123456789") {
        "" => 0,
        "*" => *arguments.next()? as i32,
        digits => digits.parse().ok()?,
    };
    Some(count.clamp(-(WIDEST as i32), WIDEST as i32 - 8))
}

fn convert(format: &mut &str, arguments: &mut Iter<u64>) -> Option<String> {
    let flags = run(format, "-+ #0");
    let width = count(format, arguments)?;
    let precision = if run(format, ".").is_empty() { None } else { usize::try_from(count(format, arguments)?).ok() };
    let unused_bits = match run(format, "hlLjzt") {
        "hh" => 56,
        "h" => 48,
        "" => 32,
        _ => 0,
    };
    let kind = format.chars().next()?;
    *format = &format[kind.len_utf8()..];
    if kind == '%' {
        return Some("%".into());
    }

    let word = *arguments.next()?;
    let (signed, unsigned) = ((word << unused_bits) as i64 >> unused_bits, word << unused_bits >> unused_bits);
    let alternate = flags.contains('#');
    let sign = |negative| ["-", "+", " "].into_iter().find(|&s| if s == "-" { negative } else { flags.contains(s) });
    let whole = |digits: String| match precision {
        Some(0) if digits == "0" => String::new(),
        _ => format!("{digits:0>0$}", precision.unwrap_or(0)),
    };
    let real = f64::from_bits(word);
    let (prefix, digits, zeros_pad) = match kind.to_ascii_lowercase() {
        'd' | 'i' => (sign(signed < 0), whole(signed.unsigned_abs().to_string()), precision.is_none()),
        'u' => (None, whole(unsigned.to_string()), precision.is_none()),
        'x' => ((alternate && unsigned != 0).then_some("0x"), whole(format!("{unsigned:x}")), precision.is_none()),
        'o' => {
            let digits = whole(format!("{unsigned:o}"));
            ((alternate && !digits.starts_with('0')).then_some("0"), digits, precision.is_none())
        }
        'p' => (Some("0x"), format!("{word:x}"), true),
        'c' => (None, char::from(word as u8).into(), false),
        kind @ ('f' | 'e' | 'g') => (
            sign(real.is_sign_negative()),
            float(real.abs(), kind, precision.unwrap_or(6), alternate),
            real.is_finite(),
        ),
        _ => return None,
    };

    let prefix = prefix.unwrap_or("");
    let room = (width.unsigned_abs() as usize).saturating_sub(prefix.len() + digits.len());
    let text = if width < 0 || flags.contains('-') {
        [prefix, &digits, &" ".repeat(room)].concat()
    } else if zeros_pad && flags.contains('0') {
        [prefix, &"0".repeat(room), &digits].concat()
    } else {
        [&" ".repeat(room), prefix, &digits].concat()
    };
    Some(if kind.is_ascii_uppercase() { text.to_ascii_uppercase() } else { text })
}

fn float(size: f64, kind: char, precision: usize, alternate: bool) -> String {
    let decimals = if kind == 'g' { precision.max(1) - 1 } else { precision };
    let scientific = format!("{size:.decimals$e}");
    let Some((significand, power)) = scientific.split_once('e') else { return scientific.to_ascii_lowercase() };
    let power: isize = power.parse().unwrap_or(0);
    let (mut digits, exponent) = match kind {
        'f' => (format!("{size:.decimals$}"), String::new()),
        'g' if (-4..=decimals as isize).contains(&power) => {
            (format!("{size:.*}", decimals.saturating_add_signed(-power)), String::new())
        }
        _ => (significand.into(), format!("e{power:+03}")),
    };
    if alternate && !digits.contains('.') {
        digits.push('.');
    } else if kind == 'g' && !alternate && digits.contains('.') {
        digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
    }
    digits + &exponent
}
