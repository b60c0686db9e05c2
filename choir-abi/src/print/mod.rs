//! How kernels print. A print copies its format string and its values into a log, and the host formats them.
//!
//! A log is 64-bit words: [`HEADER`] of its own, then records. A record is its length in words, then the format as a
//! [`Tag::RustFormat`] or a [`Tag::CFormat`], then the arguments.

mod c;
pub mod format;
mod rust;
mod value;

pub use value::{Tag, text_words};

use value::Reader;

/// Words in a log, 4 MiB in all.
pub const LOG_WORDS: usize = 1 << 19;
/// A log is all zeros at a launch. Its first words are two counts: the words that records asked for, and the records that did not fit.
pub const HEADER: usize = 2;

/// What a record of C's `printf` starts with. One word follows for each argument: an integer extended with its sign,
/// or the bits of an `f64`.
pub fn c_format(format: &[u8]) -> Vec<u64> {
    [Tag::CFormat.with(format.len())].into_iter().chain(text_words(format)).collect()
}

/// The text that a log holds. A kernel with unsafe code may have damaged it, so any words are accepted.
pub fn render(log: &[u64]) -> String {
    let Some((&[used, dropped], records)) = log.split_first_chunk::<HEADER>() else { return String::new() };
    let mut records = &records[..records.len().min(used as usize)];
    let mut text = String::new();
    while let [length @ (1..), rest @ ..] = records {
        let whole = rest.split_at_checked(*length as usize).and_then(|(record, rest)| Some((one(record)?, rest)));
        let Some((printed, rest)) = whole else {
            text += "[choir: the rest of this launch's output was overwritten]\n";
            break;
        };
        text += &printed;
        records = rest;
    }
    if dropped > 0 {
        text += &format!("[choir: {dropped} more prints did not fit in this launch's {} MiB]\n", LOG_WORDS >> 17);
    }
    text
}

/// What `format!` makes of `format` and the values in `words`.
pub fn show(format: &str, words: &[u64]) -> Option<String> {
    rust::render(format, Reader(words))
}

fn one(record: &[u64]) -> Option<String> {
    let mut reader = Reader(record);
    let (tag, length) = reader.tag()?;
    let format = reader.text(length)?;
    match tag {
        Tag::RustFormat => show(&format, reader.0),
        Tag::CFormat => Some(c::render(&format, reader.0)),
        _ => None,
    }
}

/// Wider fields are cut to this. It is the most that Rust's own formatting takes.
const WIDEST: usize = u16::MAX as usize;

#[cfg(test)]
mod tests {
    use super::*;

    fn log_of(record: &[u64]) -> Vec<u64> {
        [&[record.len() as u64 + 1, 0, record.len() as u64], record].concat()
    }

    #[test]
    fn c_conversions_follow_printf() {
        let real = f64::to_bits;
        let cases: &[(&str, &[u64], &str)] = &[
            ("%d %5i|%-5d|%05d %+d % d", &[-1i64 as u64, 2, 3, -4i64 as u64, 5, 6], "-1     2|3    |-0004 +5  6"),
            (
                "%u %hhu %hd %lld %zu",
                &[!0, !0, 0x8000, 1 << 40, !0],
                "4294967295 255 -32768 1099511627776 18446744073709551615",
            ),
            ("%x %#X %#o %#x %.3d %.0d|%p", &[255, 255, 8, 0, 7, 0, 16], "ff 0XFF 010 0 007 |0x10"),
            ("%f %5.2f %08.1f %.0f %#.0f", &[1.5, 2.125, -3.25, 2.5, 1.0].map(real), "1.500000  2.12 -00003.2 2 1."),
            ("%e %.1E", &[1234.5, 1e-100].map(real), "1.234500e+03 1.0E-100"),
            (
                "%g %g %g %g %.2g %#g",
                &[1e5, 1e6, 1e-4, 0.0, 99.9, 1.0].map(real),
                "100000 1e+06 0.0001 0 1e+02 1.00000",
            ),
            ("%05f %F", &[f64::NEG_INFINITY, f64::NAN].map(real), " -inf NAN"),
            ("%*d|%*d|%.*f %c 100%%", &[3, 1, -3i64 as u64, 2, 1, real(0.25), 65], "  1|2  |0.2 A 100%"),
            ("%s %d %", &[1], "%s %d %"),
        ];
        for (format, arguments, expected) in cases {
            assert_eq!(render(&log_of(&[&c_format(format.as_bytes()), *arguments].concat())), *expected);
        }
    }

    #[test]
    fn a_damaged_log_gives_a_notice() {
        let nested = [vec![Tag::RustFormat.with(2)], text_words(b"{}").collect(), vec![Tag::List.with(1); 100_000]];
        for record in [vec![!0], vec![Tag::RustFormat.with(1 << 50)], nested.concat()] {
            assert!(render(&log_of(&record)).contains("overwritten"));
        }
        assert!(render(&[!0, 0, !0]).contains("overwritten"));
    }
}
