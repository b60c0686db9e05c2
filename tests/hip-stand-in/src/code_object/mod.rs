//! Reads an AMD code object.

mod descriptor;
mod metadata;

pub use descriptor::{Descriptor, UserValue};
pub use metadata::Metadata;

use choir_driver_core::driver::Variables;
use object::elf::{self, FileHeader64};
use object::read::elf::{ElfFile64, ElfSymbol64, FileHeader, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectSegment, ObjectSymbol, ObjectSymbolTable};
use object::{RelocationFlags, RelocationTarget, SymbolKind};
use rmpv::Value;

const NT_AMDGPU_METADATA: u32 = 32;
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_RELATIVE64: u32 = 13;

pub struct CodeObject {
    /// Such as `gfx942` or `gfx11-generic`.
    pub processor: String,
    pub kernels: Vec<Kernel>,
    /// Some of it can be written.
    pub has_variables: bool,
    /// The segments, as they lie in memory.
    image: Vec<u8>,
    /// At their addresses in the image.
    variables: Variables,
    pointers: Vec<Pointer>,
}

pub struct Kernel {
    pub metadata: Metadata,
    pub descriptor: Descriptor,
}

/// A place in the image that holds the address of another.
struct Pointer {
    place: usize,
    target: u64,
}

/// The ELF file at an address. HIP gets no length, so this takes the table of sections as its end.
///
/// # Safety
/// `start` is null, or points at four or more bytes, and at a whole ELF file if they are its magic number.
pub unsafe fn file_at<'a>(start: *const u8) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    unsafe {
        if start.is_null() || start.cast::<[u8; 4]>().read() != elf::ELFMAG {
            return None;
        }
        let header =
            FileHeader64::<LE>::parse(std::slice::from_raw_parts(start, size_of::<FileHeader64<LE>>())).ok()?;
        let table = usize::from(header.e_shnum(LE)) * usize::from(header.e_shentsize(LE));
        Some(std::slice::from_raw_parts(start, header.e_shoff(LE) as usize + table))
    }
}

fn note(file: &ElfFile64<LE>) -> Option<Value> {
    let notes = file.elf_program_headers().iter().filter_map(|segment| segment.notes(LE, file.data()).ok()?);
    let note =
        notes.flat_map(|notes| notes.map_while(Result::ok)).find(|note| note.n_type(LE) == NT_AMDGPU_METADATA)?;
    rmpv::decode::read_value(&mut note.desc()).ok()
}

fn image(file: &ElfFile64<LE>) -> Option<Vec<u8>> {
    let size = file.segments().map(|segment| segment.address() + segment.size()).max()?;
    let mut image = vec![0; size as usize];
    for segment in file.segments() {
        let bytes = segment.data().ok()?;
        image[segment.address() as usize..].get_mut(..bytes.len())?.copy_from_slice(bytes);
    }
    Some(image)
}

fn pointers(file: &ElfFile64<LE>, size: usize) -> Option<Vec<Pointer>> {
    let pointer = |(place, relocation): (u64, object::Relocation)| {
        let start = match (relocation.flags(), relocation.target()) {
            (RelocationFlags::Elf { r_type: R_AMDGPU_RELATIVE64 }, _) => 0,
            (RelocationFlags::Elf { r_type: R_AMDGPU_ABS64 }, RelocationTarget::Symbol(index)) => {
                let symbol = file.dynamic_symbol_table()?.symbol_by_index(index).ok()?;
                symbol.is_definition().then(|| symbol.address())?
            }
            _ => return None,
        };
        let place = place as usize;
        (place < size.saturating_sub(7))
            .then(|| Pointer { place, target: start.wrapping_add_signed(relocation.addend()) })
    };
    file.dynamic_relocations().into_iter().flatten().map(pointer).collect()
}

impl CodeObject {
    /// `None` unless it is a linked code object with metadata.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let file =
            ElfFile64::<LE>::parse(bytes).ok().filter(|file| file.elf_header().e_machine(LE) == elf::EM_AMDGPU)?;
        let note = note(&file)?;
        let image = image(&file)?;
        let kernel = |map: &Value| {
            let metadata = Metadata::read(map)?;
            let address = file.dynamic_symbols().find(|symbol| symbol.name() == Ok(&metadata.symbol))?.address();
            let descriptor = Descriptor::read(image.get(address as usize..)?.first_chunk()?, address);
            Some(Kernel { metadata, descriptor })
        };
        let variable = |symbol: ElfSymbol64<LE>| {
            let name = symbol.name().ok().filter(|_| symbol.kind() == SymbolKind::Data)?;
            Some((name.into(), (symbol.address(), symbol.size())))
        };
        // It follows the triple's four parts, of which the last is empty before LLVM 23.
        let processor = note["amdhsa.target"].as_str()?.splitn(5, '-').nth(4)?;
        Some(Self {
            processor: processor.split(':').next()?.into(),
            kernels: note["amdhsa.kernels"].as_array()?.iter().map(kernel).collect::<Option<_>>()?,
            has_variables: [".data", ".bss"].into_iter().any(|name| file.section_by_name(name).is_some()),
            pointers: pointers(&file, image.len())?,
            variables: file.dynamic_symbols().filter_map(variable).collect(),
            image,
        })
    }

    pub fn size(&self) -> u64 {
        self.image.len() as u64
    }

    /// With the image at the device's address `base`.
    pub fn variables(&self, base: u64) -> Variables {
        self.variables.iter().map(|(name, &(offset, size))| (name.clone(), (base + offset, size))).collect()
    }

    /// Fills the memory at the device's address `base`.
    pub fn place(&self, memory: &mut [u8], base: u64) {
        memory.copy_from_slice(&self.image);
        for Pointer { place, target } in &self.pointers {
            memory[*place..][..8].copy_from_slice(&base.wrapping_add(*target).to_le_bytes());
        }
    }
}
