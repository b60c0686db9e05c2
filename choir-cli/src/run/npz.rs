//! The arrays in a `.npz` file, which is a ZIP archive of `.npy` files.

use rawzip::{CompressionMethod, ZipArchive};
use std::error::Error;
use std::io::Read;
use std::path::Path;

pub struct Member {
    /// Its key in NumPy.
    pub name: String,
    pub npy: Vec<u8>,
}

/// The arrays in the order of the arguments of `numpy.savez`.
pub fn read(path: &Path) -> Result<Vec<Member>, String> {
    let bytes = std::fs::read(path).map_err(|why| format!("cannot be read: {why}"))?;
    members(&bytes).map_err(|why| format!("is not a whole .npz file: {why}"))
}

fn members(bytes: &[u8]) -> Result<Vec<Member>, Box<dyn Error>> {
    let archive = ZipArchive::from_slice(bytes)?;
    let mut members = Vec::new();
    for header in archive.entries() {
        let header = header?;
        let file = String::from_utf8_lossy(header.file_path().as_ref()).into_owned();
        // An archive that was packed again by hand may hold folders, and macOS's notes on each file.
        let Some(name) = file.strip_suffix(".npy").filter(|_| !file.starts_with("__MACOSX/")) else { continue };
        let entry = archive.get_entry(header.wayfinder())?;
        let unpacked: Box<dyn Read> = match header.compression_method() {
            CompressionMethod::STORE => Box::new(entry.data()),
            CompressionMethod::DEFLATE => Box::new(flate2::bufread::DeflateDecoder::new(entry.data())),
            other => return Err(format!("`{name}` is compressed with {other}, which NumPy does not write").into()),
        };
        let mut npy = Vec::new();
        entry.verifying_reader(unpacked).read_to_end(&mut npy)?;
        members.push(Member { name: name.into(), npy });
    }
    // NumPy stores those with keywords first.
    members.sort_by_key(|member| member.name.strip_prefix("arr_").and_then(|it| it.parse().ok()).unwrap_or(usize::MAX));
    Ok(members)
}
