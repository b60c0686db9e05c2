//! Reads the metadata note of an AMD code object.

use libc::{Elf64_Ehdr, Elf64_Phdr, PT_NOTE};
use rmpv::Value;
use std::ops::Range;

const EM_AMDGPU: u16 = 224;
const NT_AMDGPU_METADATA: usize = 32;

pub struct CodeObject {
    /// Such as `gfx942` or `gfx11-generic`.
    pub processor: String,
    pub kernels: Vec<Kernel>,
}

pub struct Kernel {
    pub name: String,
    /// Without the hidden ones, which the runtime fills.
    pub arguments: Vec<Argument>,
    pub max_threads: u64,
    pub required_block: Option<Vec<u64>>,
    pub warp_size: u64,
    pub shared: u64,
    pub private: u64,
    pub registers: u64,
}

pub struct Argument {
    pub bytes: Range<usize>,
    pub is_buffer: bool,
}

impl Kernel {
    fn read(map: &Value) -> Option<Self> {
        let number = |key: &str| map[key].as_u64();
        let is_explicit = |map: &&Value| !map[".value_kind"].as_str().is_some_and(|kind| kind.starts_with("hidden_"));
        let argument = |map: &Value| {
            let (offset, size) = (map[".offset"].as_u64()? as usize, map[".size"].as_u64()? as usize);
            Some(Argument { bytes: offset..offset + size, is_buffer: map[".value_kind"].as_str()? == "global_buffer" })
        };
        let required_block = map[".reqd_workgroup_size"].as_array();
        Some(Self {
            name: map[".name"].as_str()?.into(),
            arguments: map[".args"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(is_explicit)
                .map(argument)
                .collect::<Option<_>>()?,
            max_threads: number(".max_flat_workgroup_size")?,
            required_block: required_block.map(|sizes| sizes.iter().filter_map(Value::as_u64).collect()),
            warp_size: number(".wavefront_size")?,
            shared: number(".group_segment_fixed_size")?,
            private: number(".private_segment_fixed_size")?,
            registers: number(".vgpr_count")?,
        })
    }
}

fn metadata(mut notes: &[u8]) -> Option<Value> {
    loop {
        let word = |index: usize| Some(u32::from_le_bytes(*notes.get(4 * index..)?.first_chunk()?) as usize);
        let (start, len) = (12 + word(0)?.next_multiple_of(4), word(1)?);
        if word(2)? == NT_AMDGPU_METADATA {
            return rmpv::decode::read_value(&mut notes.get(start..start + len)?).ok();
        }
        notes = notes.get(start + len.next_multiple_of(4)..)?;
    }
}

impl CodeObject {
    /// `None` unless it is a linked code object with metadata. HIP gets no length, so this follows the ELF headers.
    ///
    /// # Safety
    /// `image` points at four or more bytes, and at a whole ELF file if they are its magic number.
    pub unsafe fn read(image: *const u8) -> Option<Self> {
        // SAFETY: the caller's promise, and the offsets are the file's own.
        let metadata = unsafe {
            if image.is_null() || image.cast::<[u8; 4]>().read() != *b"\x7FELF" {
                return None;
            }
            let header = Some(image.cast::<Elf64_Ehdr>().read_unaligned()).filter(|h| h.e_machine == EM_AMDGPU)?;
            let segments = image.add(header.e_phoff as usize).cast::<Elf64_Phdr>();
            let segments = (0..header.e_phnum.into()).map(|index| segments.add(index).read_unaligned());
            segments.filter(|segment| segment.p_type == PT_NOTE).find_map(|notes| {
                metadata(std::slice::from_raw_parts(image.add(notes.p_offset as usize), notes.p_filesz as usize))
            })?
        };
        let processor = metadata["amdhsa.target"].as_str()?.split_once("--")?.1.split(':').next()?.into();
        let kernels = metadata["amdhsa.kernels"].as_array()?.iter().map(Kernel::read).collect::<Option<_>>()?;
        Some(Self { processor, kernels })
    }

    pub fn runs_on(&self, device: &str) -> bool {
        let family: &[&str] = match self.processor.as_str() {
            "gfx9-generic" => &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"],
            "gfx9-4-generic" => &["gfx942", "gfx950"],
            "gfx10-1-generic" => &["gfx101"],
            "gfx10-3-generic" => &["gfx103"],
            "gfx11-generic" => &["gfx110", "gfx115"],
            "gfx12-generic" => &["gfx120"],
            exact => return exact == device,
        };
        family.iter().any(|prefix| device.starts_with(prefix))
    }
}
