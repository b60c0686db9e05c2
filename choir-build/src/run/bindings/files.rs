//! What `include_kernel!("kernels/x.mlir", name)` reads.
//!
//! Each file gets a folder. `names` has a line for each name, then a tab, then a number `N`. `N.rs` is its handle,
//! `N.bare.rs` the same with no code, and `N.error` the reason if there is neither.

use super::code::{Embedded, Symbols, embed};
use super::folder_of;
use super::handle::{Linked, handle};
use crate::run::products::{FileEntry, KernelFile};
use crate::run::{Result, write};
use choir_abi::mlir::Operand;
use std::path::Path;

/// Writes all that type checking needs into a file's own folder.
pub(in crate::run) fn write_signatures(own: &Path, entries: &[FileEntry]) -> Result<()> {
    let mut names = String::new();
    for (number, FileEntry { spellings, launches }) in entries.iter().enumerate() {
        names.extend(spellings.iter().map(|name| format!("{}\t{number}\n", name.escape_debug())));
        match launches {
            Ok((interface, kernels)) => {
                let nothing = Linked { items: "", image: &|_| "Image::new(&[], &[])".into(), weights: "&[]" };
                write(&own.join(format!("{number}.bare.rs")), handle(interface, kernels, nothing))?;
            }
            Err(reason) => write(&own.join(format!("{number}.error")), reason)?,
        }
    }
    write(&own.join("names"), names)
}

pub(super) fn write_handles(folder: &Path, file: &KernelFile) -> Result<()> {
    let own = folder_of(folder, &file.name);
    write_signatures(&own, &file.entries)?;
    let table = file.weights.as_ref().map_or(&[][..], |weights| std::slice::from_ref(&weights.file));
    let (embedded, library) = embed(&file.bundles, table, &own, folder)?;
    for (number, entry) in file.entries.iter().enumerate() {
        let Ok((interface, kernels)) = &entry.launches else { continue };
        let image = |kernel: usize| {
            let Embedded { bytes, symbols, executors, .. } = &embedded[kernel];
            format!("Image::with_executors({bytes}, &[{}], {executors})", symbols.join(", "))
        };
        let mut operands = interface.launches.iter().flat_map(|launch| &launch.arguments);
        let weights = file.weights.as_ref().filter(|_| operands.any(|(it, _)| matches!(it, Operand::Weight(_))));
        let mut symbols = Symbols::of(kernels.iter().map(|kernel| &embedded[*kernel]));
        symbols.tables.extend(weights.map(|weights| (&*weights.file.symbol, weights.size)));
        let weights = weights.map_or("&[]".into(), |weights| format!("&{}", weights.file.symbol));
        let linked = Linked { items: &symbols.declare(&library), image: &image, weights: &weights };
        write(&own.join(format!("{number}.rs")), handle(interface, kernels, linked))?;
    }
    Ok(())
}
