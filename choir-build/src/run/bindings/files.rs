//! What `include_kernel!("kernels/x.mlir", name)` reads.
//!
//! Each file gets a folder. `names` has a line for each name, then a tab, then a number `N`. `N.rs` is its handle,
//! `N.bare.rs` the same with no code, and `N.error` the reason if there is neither.

use super::code::{Embedded, declare, embed};
use super::folder_of;
use super::handle::handle;
use crate::run::products::{FileEntry, KernelFile};
use crate::run::{Result, write};
use std::path::Path;

/// Writes all that type checking needs into a file's own folder.
pub(in crate::run) fn write_signatures(own: &Path, entries: &[FileEntry]) -> Result<()> {
    let mut names = String::new();
    for (number, FileEntry { spellings, launches }) in entries.iter().enumerate() {
        names.extend(spellings.iter().map(|name| format!("{}\t{number}\n", name.escape_debug())));
        match launches {
            Ok((interface, kernels)) => {
                let images = vec!["Image::new(&[], &[])".to_owned(); kernels.len()];
                write(&own.join(format!("{number}.bare.rs")), handle(interface, "", &images))?;
            }
            Err(reason) => write(&own.join(format!("{number}.error")), reason)?,
        }
    }
    write(&own.join("names"), names)
}

pub(super) fn write_handles(folder: &Path, file: &KernelFile) -> Result<()> {
    let own = folder_of(folder, &file.name);
    write_signatures(&own, &file.entries)?;
    let (embedded, library) = embed(&file.bundles, &[], &own, folder)?;
    for (number, entry) in file.entries.iter().enumerate() {
        let Ok((interface, kernels)) = &entry.launches else { continue };
        let launched = || kernels.iter().map(|kernel| &embedded[*kernel]);
        let image = |Embedded { bytes, symbols, executors, .. }: &Embedded| {
            format!("Image::with_executors({bytes}, &[{}], {executors})", symbols.join(", "))
        };
        let images: Vec<_> = launched().map(image).collect();
        write(&own.join(format!("{number}.rs")), handle(interface, &declare(&library, launched()), &images))?;
    }
    Ok(())
}
