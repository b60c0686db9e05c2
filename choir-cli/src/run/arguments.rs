//! A kernel's arguments as numbers on the command line and as NumPy files.

use super::dtypes::{FLOAT8_E5M2, advice, codes, small_float};
use super::npz::{self, Member};
use crate::failure::{Result, bail, failure, report};
use choir_abi::mlir::{Element, Scalar, Type, row_major};
use npyz::{DType, NpyHeader, Order};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// Elements in row-major order and this machine's byte order.
pub struct Array {
    pub sizes: Vec<u64>,
    pub bytes: Vec<u8>,
    /// NumPy's code for the element, as the file had it.
    code: String,
}

/// What the command line gives for one parameter.
pub enum Given {
    /// A number, or the path of a `.npy` file.
    Word(OsString),
    Member {
        archive: PathBuf,
        member: Member,
    },
}

/// Puts the arrays of each `.npz` file in its place. If the last has more than the `wanted` parameters take, such as
/// the results that are expected, those are left out.
pub fn expand(words: &[OsString], wanted: usize) -> Result<Vec<Given>> {
    let mut all = Vec::new();
    for (position, word) in (1..).zip(words) {
        let Some((archive, key)) = as_archive(word) else {
            all.push(Given::Word(word.clone()));
            continue;
        };
        let mut members = npz::read(&archive).map_err(|why| failure!("{} {why}", archive.display()))?;
        let names = |members: &[Member]| Vec::from_iter(members.iter().map(|it| format!("`{}`", it.name))).join(", ");
        if let Some(key) = key {
            let Some(index) = members.iter().position(|member| member.name == key) else {
                bail!("{} has no array `{key}`; it has {}", archive.display(), names(&members));
            };
            members = vec![members.swap_remove(index)];
        } else if position == words.len() && (all.len() + 1..all.len() + members.len()).contains(&wanted) {
            let unused = names(&members.split_off(wanted - all.len()));
            report(&format!("note: no parameter is left for {unused} in {}\n", archive.display()));
        }
        all.extend(members.into_iter().map(|member| Given::Member { archive: archive.clone(), member }));
    }
    Ok(all)
}

/// Reads `FILE.npz` or `FILE.npz:KEY`.
fn as_archive(word: &OsStr) -> Option<(PathBuf, Option<&str>)> {
    if Path::new(word).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npz")) {
        return Some((word.into(), None));
    }
    let word = word.to_str()?;
    let colon = word.to_ascii_lowercase().rfind(".npz:")? + ".npz".len();
    Some((word[..colon].into(), Some(&word[colon + 1..])))
}

/// Argument `index`, which must be a `wanted`.
pub fn read(index: usize, given: Given, wanted: &Type) -> Result<Array> {
    let (shown, array) = match given {
        Given::Member { archive, member } => {
            (format!("{}:{}", archive.display(), member.name), load(member.npy, wanted))
        }
        Given::Word(word) => (word.display().to_string(), number_or_file(&word, wanted)),
    };
    array.map_err(|why| failure!("argument {index} must be `{}`, but {shown} {why}", wanted.text))
}

fn number_or_file(word: &OsStr, wanted: &Type) -> Result<Array, String> {
    let path = Path::new(word);
    let is_array = wanted.layout.as_ref().is_some_and(|layout| !layout.sizes.is_empty() || path.exists());
    if is_array || path.extension().is_some_and(|extension| extension == "npy") {
        load(std::fs::read(path).map_err(|why| format!("cannot be read: {why}"))?, wanted)
    } else {
        number(&word.to_string_lossy(), wanted)
    }
}

fn number(text: &str, wanted: &Type) -> Result<Array, String> {
    let float = || text.parse::<f64>().map_err(|_| "is not a number".to_owned());
    let bytes = match wanted.element {
        _ if small_float(wanted).is_some() => return Err("is not a .npy file, which an 8-bit float needs".into()),
        Element::Scalar(Scalar::F16) => half::f16::from_f64(float()?).to_le_bytes().into(),
        Element::Scalar(Scalar::Bf16) => half::bf16::from_f64(float()?).to_le_bytes().into(),
        Element::Scalar(Scalar::F32) => text.parse::<f32>().map_err(|_| "is not a number")?.to_le_bytes().into(),
        Element::Scalar(Scalar::F64) => float()?.to_le_bytes().into(),
        Element::Scalar(Scalar::Bool) => match text {
            "0" | "false" | "1" | "true" => vec![matches!(text, "1" | "true").into()],
            _ => return Err("is neither `true` nor `false`".into()),
        },
        Element::Scalar(Scalar::Pointer) => return Err("cannot be an address on the device; take a memref".into()),
        Element::Scalar(integer) => {
            let (value, bits) = (text.parse::<i128>().map_err(|_| "is not a whole number")?, 8 * integer.size());
            let least = if matches!(integer, Scalar::Unsigned(_)) { 0 } else { -(1 << (bits - 1)) };
            if !(least..1 << bits).contains(&value) {
                return Err(format!("does not fit in {bits} bits"));
            }
            value.to_le_bytes()[..integer.size() as usize].into()
        }
        _ => return Err("is not a .npy file".into()),
    };
    Ok(Array { sizes: Vec::new(), bytes, code: codes(wanted).remove(0) })
}

struct Header {
    npy: NpyHeader,
    /// NumPy's code for the element, without a byte order.
    code: String,
    is_big_endian: bool,
    /// Where the elements start.
    length: usize,
}

fn header(file: &mut [u8]) -> Result<Header, String> {
    // Neither NumPy nor `npyz` reads this code, so they are shown plain bytes.
    let line = file.iter().skip(12).position(|byte| *byte == b'\n').map_or(0, |end| 12 + end);
    let float8 = memchr::memmem::find(&file[..line], format!("{FLOAT8_E5M2}'").as_bytes());
    float8.inspect(|at| file[*at] = b'V');
    let mut rest = &*file;
    let npy = NpyHeader::from_reader(&mut rest).map_err(|why| format!("is not a .npy file: {why}"))?;
    let DType::Plain(dtype) = npy.dtype() else { return Err("holds records, not numbers".into()) };
    let dtype = dtype.to_string();
    let code = if float8.is_some() { FLOAT8_E5M2 } else { &dtype[1..] }.into();
    Ok(Header { npy, code, is_big_endian: dtype.starts_with('>'), length: file.len() - rest.len() })
}

fn load(mut bytes: Vec<u8>, wanted: &Type) -> Result<Array, String> {
    let Header { npy: header, code, is_big_endian, length } = header(&mut bytes)?;
    if !codes(wanted).contains(&code) {
        return Err(advice(&code, wanted));
    }
    bytes.drain(..length);

    // A vector's lanes are the file's last dimension.
    let (scalar, lanes) = wanted.element.lanes();
    let (shape, is_vector) = (header.shape(), matches!(wanted.element, Element::Vector(..)));
    let sizes = if is_vector { shape.strip_suffix(&[lanes]) } else { Some(shape) };
    let sizes = sizes.ok_or_else(|| format!("has the shape {shape:?}, which does not end in {lanes}"))?;
    let count = sizes.iter().copied().fold(1, u64::saturating_mul);
    match &wanted.layout {
        Some(layout) => {
            let sizes = &wanted.sizes_of(sizes);
            drop(layout.bind(sizes, &row_major(sizes), count).map_err(|why| format!("does not fit: {why}"))?)
        }
        None if count != 1 => return Err(format!("has the shape {shape:?}")),
        None => {}
    }

    let length = count.saturating_mul(wanted.element.size());
    bytes.truncate(length as usize);
    if (bytes.len() as u64) < length {
        return Err(format!("is cut short: it has {} of {length} bytes", bytes.len()));
    }
    if is_big_endian {
        bytes.chunks_mut(scalar.size() as usize).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran {
        bytes = to_row_major(&bytes, shape, if is_vector { scalar.size() } else { wanted.element.size() } as usize);
    }
    Ok(Array { sizes: sizes.into(), bytes, code })
}

fn to_row_major(bytes: &[u8], shape: &[u64], item: usize) -> Vec<u8> {
    let strides = row_major(shape);
    let source =
        |position: u64| shape.iter().zip(&strides).rfold(0, |at, (size, stride)| at * size + position / stride % size);
    (0..(bytes.len() / item) as u64)
        .flat_map(|position| &bytes[source(position) as usize * item..][..item])
        .copied()
        .collect()
}

impl Array {
    pub fn result(sizes: Vec<u64>, bytes: Vec<u8>, r#type: &Type) -> Self {
        Self { sizes, bytes, code: codes(r#type).remove(0) }
    }

    pub fn save(&self, path: &Path, element: Element) -> Result<()> {
        let lanes = matches!(element, Element::Vector(..)).then(|| element.lanes().1);
        let shape: String = self.sizes.iter().chain(&lanes).map(|size| format!("{size}, ")).collect();
        let code = if self.code == FLOAT8_E5M2 { "u1" } else { &self.code };
        // `npyz` writes only typed elements, and has no type for some of ours.
        let header = format!("{{'descr': '<{code}', 'fortran_order': False, 'shape': ({shape}), }}");
        let padded = format!("{header:<0$}\n", (header.len() + 11).next_multiple_of(64) - 11);
        let length = (padded.len() as u16).to_le_bytes();
        crate::failure::write(path, &[b"\x93NUMPY\x01\x00", &length[..], padded.as_bytes(), &self.bytes].concat())
    }
}
