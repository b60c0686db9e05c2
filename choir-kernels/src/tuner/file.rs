//! The tuner's file: a line with the library's version, a line for each choice, and a checksum of those.

use choir_rt::{Error, ErrorKind, Result};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

const HEADING: &str = concat!("choices of choir-kernels ", env!("CARGO_PKG_VERSION"), "\n");
/// A longer file is none of ours.
const MOST_BYTES: u64 = 16 << 20;

/// The name of the fastest candidate, by [`key`].
pub type Choices = BTreeMap<String, String>;

pub fn key(fields: [&str; 3]) -> String {
    fields.map(|field| field.replace(char::is_control, " ")).join("\t")
}

/// Makes sure that the file can be written. Gives a path that does not depend on the working folder, or on a link.
pub fn prepare(path: &Path) -> Result<PathBuf> {
    let prepared = || {
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        if fs::metadata(&path).is_ok_and(|about| !about.is_file()) {
            return Err(io::Error::other("it is not a plain file"));
        }
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let draft = draft_of(&path);
        File::create(&draft)?;
        fs::remove_file(draft).map(|()| path)
    };
    prepared().map_err(|error| {
        Error::new(ErrorKind::InvalidArgument, format_args!("the tuner cannot write {}: {error}", path.display()))
    })
}

pub fn read(path: &Path) -> Choices {
    let mut text = String::new();
    let read = File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_string(&mut text));
    read.ok().and_then(|_| parse(&text)).unwrap_or_default()
}

fn parse(text: &str) -> Option<Choices> {
    let body = text.get(..text.len().checked_sub(seal("").len())?)?;
    let lines = body.strip_prefix(HEADING).filter(|_| text.ends_with(&seal(body)))?.lines();
    lines.map(|line| line.rsplit_once('\t').map(|(key, name)| (key.into(), name.into()))).collect()
}

/// Adds a choice to what the file has now. A reader sees the old file or the new one, whole. Of two processes that add at
/// the same moment, one may lose its choice, and then makes it again in its next run.
pub fn add(path: &Path, key: String, name: String) -> io::Result<()> {
    let mut choices = read(path);
    choices.insert(key, name);
    let mut text = String::from(HEADING);
    text.extend(choices.iter().map(|(key, name)| format!("{key}\t{name}\n")));
    text += &seal(&text);
    let draft = draft_of(path);
    let written = File::create(&draft).and_then(|mut file| file.write_all(text.as_bytes()));
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
}

/// A name beside the file that no other writer uses.
fn draft_of(path: &Path) -> PathBuf {
    static DRAFTS: AtomicU64 = AtomicU64::new(0);
    path.with_added_extension(format!("{}-{}.draft", std::process::id(), DRAFTS.fetch_add(1, Ordering::Relaxed)))
}

/// The last line, with the FNV-1a hash of the others.
fn seal(body: &str) -> String {
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("checksum {:016x}\n", body.bytes().fold(0xcbf2_9ce4_8422_2325, mix))
}

#[cfg(test)]
mod tests {
    use super::{HEADING, parse, seal};

    #[test]
    fn only_a_whole_file_of_this_version_is_read() {
        let sealed = |body: String| format!("{body}{}", seal(&body));
        let text = sealed(format!("{HEADING}cpu\tmatmul\t1×2\tThin\n"));
        assert_eq!(parse(&text).unwrap()["cpu\tmatmul\t1×2"], "Thin");
        for (end, _) in text.char_indices() {
            assert_eq!(parse(&text[..end]), None);
        }
        assert_eq!(parse(&text.replace("Thin", "Thim")), None);
        assert_eq!(parse(&sealed("choices of choir-kernels 0.0.0\ncpu\tmatmul\t1\tThin\n".into())), None);
    }
}
