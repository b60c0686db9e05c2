//! A user's file, from bytes to a module.

pub(crate) mod attributes;
mod properties;
mod render;

use super::message::{Message, Position, collect, wording};
use crate::ir::{Op, ValueLike, arguments, frames};
use choir_compiler::{Error, Frame, Result};
use melior::Context;
use melior::ir::{Location, Module};
use std::io::Read;
use std::path::Path;

/// The largest file that is read.
pub const MAX_BYTES: u64 = 2 << 30;
/// The deepest nesting of brackets or of regions. MLIR's parser and passes recurse.
pub const MAX_DEPTH: usize = 256;
const BYTECODE_MAGIC: &[u8] = b"ML\xefR";
/// The file name in the locations that MLIR gives to what it parses from memory.
const UNNAMED: &str = "-";

/// The contents of an MLIR file, and the name that messages give it.
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    /// Bytecode, or UTF-8 with LF line ends.
    bytes: Vec<u8>,
}

impl Source {
    pub fn open(path: &Path, name: &str) -> Result<Self> {
        let file = std::fs::File::open(path).map_err(|error| unreadable(name, &error))?;
        check_size(name, file.metadata().map_or(0, |metadata| metadata.len()))?;
        Self::read(file, name)
    }

    pub fn read(reader: impl Read, name: &str) -> Result<Self> {
        let mut bytes = Vec::new();
        reader.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(|error| unreadable(name, &error))?;
        check_size(name, bytes.len() as u64)?;
        if bytes.starts_with(BYTECODE_MAGIC) {
            return Ok(Self { name: name.into(), bytes });
        }
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        if text.contains('\0') {
            return Err(Error::kernel(format!("{name} is neither MLIR text nor MLIR bytecode"), "", Vec::new()));
        }
        let text = if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() };
        Ok(Self::from_text(text, name))
    }

    pub fn from_text(text: String, name: &str) -> Self {
        Self { name: name.into(), bytes: text.into_bytes() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The text, unless the file is bytecode.
    pub fn text(&self) -> Option<&str> {
        str::from_utf8(&self.bytes).ok()
    }

    /// Whether `word` is anywhere in it. Bytecode too spells out the names of its dialects.
    pub fn mentions(&self, word: &str) -> bool {
        self.text().map_or_else(|| String::from_utf8_lossy(&self.bytes).contains(word), |text| text.contains(word))
    }

    /// Parses and verifies it.
    pub(crate) fn parse<'c>(&self, context: &'c Context) -> Result<Module<'c>> {
        let (module, messages) = self.parse_with_messages(context);
        module.ok_or_else(|| Message::first_error(messages))
    }

    pub(crate) fn parse_with_messages<'c>(&self, context: &'c Context) -> (Option<Module<'c>>, Vec<Message>) {
        let too_deep = |place| {
            let message = format!("this is nested more than {MAX_DEPTH} levels deep, which is the limit");
            (None, vec![Message::error(message, place)])
        };
        if let Some((line, column)) = self.text().and_then(first_too_deep) {
            return too_deep(Some(Position { file: self.name.clone(), line, column }));
        }
        let (module, mut messages) = collect(context, || parse_bytes(context, &self.bytes));
        for message in &mut messages {
            message.rename_file(UNNAMED, &self.name);
            wording::explain_parse_error(message, self.text().unwrap_or_default());
            if self.text().is_none() && message.place.as_ref().is_none_or(|place| place.line == 0) {
                (message.text, message.place) =
                    (format!("cannot read the bytecode in {}: {}", self.name, message.text), None);
                message.help = "if an MLIR newer than 22 wrote it, save it as text instead".into();
            }
        }
        if let Some(module) = &module {
            if region_depth(Op::root(module)) > MAX_DEPTH {
                return too_deep(None);
            }
            self.name_locations(context, Op::root(module));
            if let Some(message) =
                self.text().and_then(|text| properties::first_unknown(text, &self.name, Op::root(module)))
            {
                messages.push(message);
                return (None, messages);
            }
            let faults = faults(Op::root(module));
            if !faults.is_empty() {
                messages.extend(faults.into_iter().map(Message::from));
                return (None, messages);
            }
        }
        (module, messages)
    }

    /// The C API cannot both name a buffer and parse several top-level operations from it.
    fn name_locations<'c>(&self, context: &'c Context, root: Op<'c>) {
        let named = |location: Location<'c>| {
            let Frame { line, column, .. } = Some(location)
                .filter(|location| location.is_file_line_col_range())
                .and_then(|location| frames(location).pop())
                .filter(|frame| frame.file == UNNAMED)?;
            Some(Location::new(context, &self.name, line as usize, column as usize))
        };
        for op in root.walk() {
            if let Some(location) = named(op.location()) {
                op.set_location(location);
            }
            for argument in op.blocks().into_iter().flat_map(arguments) {
                if let Some(location) = named(argument.location()) {
                    // SAFETY: the value is a live block argument of this context.
                    unsafe { mlir_sys::mlirBlockArgumentSetLocation(argument.to_raw(), location.to_raw()) }
                }
            }
        }
    }
}

/// What is wrong in `root` by the rules that our dialects check in Rust.
pub(crate) fn faults(root: Op<'_>) -> Vec<Error> {
    let checks: &[fn(Op<'_>) -> Vec<Error>] = &[
        #[cfg(feature = "aie")]
        crate::aie::faults,
    ];
    checks.iter().flat_map(|check| check(root)).collect()
}

/// Parses text or bytecode.
pub(crate) fn parse_bytes<'c>(context: &'c Context, bytes: &[u8]) -> Option<Module<'c>> {
    // The lexer stops at a NUL, and bytecode's sections must lie as aligned in memory as they do in the file.
    const ALIGN: usize = 4096;
    let mut buffer = vec![0u8; bytes.len() + ALIGN + 1];
    let start = buffer.as_ptr().align_offset(ALIGN);
    buffer[start..][..bytes.len()].copy_from_slice(bytes);
    let string = mlir_sys::MlirStringRef { data: buffer[start..].as_ptr().cast(), length: bytes.len() };
    // SAFETY: the string is valid for the call, and MLIR copies what it keeps.
    unsafe { Module::from_option_raw(mlir_sys::mlirModuleCreateParse(context.to_raw(), string)) }
}

fn check_size(name: &str, bytes: u64) -> Result<()> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    let message = format!("{name} is larger than the limit of {} GiB", MAX_BYTES >> 30);
    Err(Error::kernel(message, "pass large constants as arguments", Vec::new()))
}

fn unreadable(name: &str, error: &std::io::Error) -> Error {
    Error::kernel(format!("cannot read {name}: {error}"), "", Vec::new())
}

/// The line and column of the first bracket past the limit.
fn first_too_deep(text: &str) -> Option<(u32, u32)> {
    let (mut open, mut signs) = (Vec::new(), 0);
    for (line, text) in (1..).zip(text.lines()) {
        let (mut bytes, mut in_string, mut previous) = ((1..).zip(text.bytes()), false, b' ');
        while let Some((column, byte)) = bytes.next() {
            match byte {
                b'"' => in_string = !in_string,
                b'\\' if in_string => drop(bytes.next()),
                _ if in_string => {}
                b'/' if previous == b'/' => break,
                b'(' | b'[' | b'{' | b'<' => open.push(byte),
                b'>' if previous != b'-' && open.last() == Some(&b'<') => drop(open.pop()),
                // A `<` that is still open here was a comparison.
                b')' | b']' | b'}' => while open.pop() == Some(b'<') {},
                _ => {}
            }
            // Each `-` of a run negates all that follows it.
            signs = if byte == b'-' && !in_string {
                signs + 1
            } else if byte == b' ' {
                signs
            } else {
                0
            };
            if open.len() + signs > MAX_DEPTH {
                return Some((line, column));
            }
            previous = byte;
        }
    }
    None
}

fn region_depth(root: Op<'_>) -> usize {
    let below = |level: &Vec<_>| Some(level.iter().copied().flat_map(Op::children).collect::<Vec<_>>());
    std::iter::successors(Some(root.children()), below).take_while(|level| !level.is_empty()).count()
}
