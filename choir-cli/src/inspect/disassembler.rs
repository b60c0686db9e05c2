//! Machine code to assembly, by an LLVM that is found when it is needed: the command's own, or else rustc's.

use crate::failure::{Result, failure};
use crate::tools;
use choir_abi::{Isa, Target};
use libloading::Library;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null_mut;

type Create = unsafe extern "C" fn(
    triple: *const c_char,
    chip: *const c_char,
    information: *mut c_void,
    tag_type: c_int,
    describe_operand: *mut c_void,
    look_up_symbol: *mut c_void,
) -> *mut c_void;
type Decode = unsafe extern "C" fn(
    context: *mut c_void,
    bytes: *const u8,
    size: u64,
    address: u64,
    text: *mut c_char,
    room: usize,
) -> usize;
const CREATE: &[u8] = b"LLVMCreateDisasmCPU";

pub struct Function<'a> {
    pub name: String,
    /// It need only be right in relation to the others'.
    pub address: u64,
    pub code: &'a [u8],
}

struct Instruction {
    address: u64,
    size: u64,
    text: String,
}

pub struct Disassembler {
    target: Target,
    /// It lasts as long as the process, as LLVM does.
    context: *mut c_void,
    decode: Decode,
}

/// Two LLVMs must not share a process, so one that is linked wins.
fn llvm() -> std::result::Result<&'static Library, String> {
    #[cfg(unix)]
    {
        let own = Library::from(libloading::os::unix::Library::this());
        // SAFETY: the symbol is only looked for.
        if unsafe { own.get::<Create>(CREATE) }.is_ok() {
            return Ok(Box::leak(Box::new(own)));
        }
    }
    let path = choir_llvm::Library::find(&tools::rustc().map_err(|_| "install Rust with rustup")?)?.path;
    // SAFETY: it is the library that builds load too.
    let library = unsafe { Library::new(&path) }.map_err(|why| format!("cannot load {}: {why}", path.display()))?;
    Ok(Box::leak(Box::new(library)))
}

impl Disassembler {
    pub fn new(target: Target) -> Result<Self> {
        let (back_end, triple, chip) = match target {
            Target::Cpu(Isa::Aarch64) => ("AArch64", c"aarch64", "generic".into()),
            Target::Cpu(_) => ("X86", c"x86_64", target.to_string()),
            Target::Amdgpu(gfx) if gfx.is_family() => ("AMDGPU", c"amdgcn-amd-amdhsa", format!("{target}-generic")),
            Target::Amdgpu(_) => ("AMDGPU", c"amdgcn-amd-amdhsa", target.to_string()),
            Target::Nvptx(_) => return Err(failure!("PTX is text already")),
        };
        let lacks = |why: String| failure!("to disassemble code for {target} takes an LLVM that knows it: {why}");
        let llvm = llvm().map_err(lacks)?;
        let missing = |why: libloading::Error| lacks(why.to_string());
        let chip = CString::new(chip).unwrap_or_default();
        // SAFETY: the types are those of `llvm-c/Target.h` and `llvm-c/Disassembler.h`, which allows null callbacks.
        let (context, decode) = unsafe {
            for part in ["TargetInfo", "TargetMC", "Disassembler"] {
                let name = format!("LLVMInitialize{back_end}{part}");
                llvm.get::<unsafe extern "C" fn()>(name.as_bytes()).map_err(missing)?();
            }
            let create = llvm.get::<Create>(CREATE).map_err(missing)?;
            let context = create(triple.as_ptr(), chip.as_ptr(), null_mut(), 0, null_mut(), null_mut());
            (context, *llvm.get::<Decode>(b"LLVMDisasmInstruction").map_err(missing)?)
        };
        if context.is_null() {
            return Err(lacks("this one has no disassembler for it".into()));
        }
        Ok(Self { target, context, decode })
    }

    /// The functions in their order, with a label wherever a branch leads.
    pub fn list(&self, functions: &[Function<'_>]) -> String {
        let bodies: Vec<Vec<Instruction>> = functions.iter().map(|function| self.decode_all(function)).collect();
        let is_listed =
            |&address: &u64| functions.iter().any(|it| address.wrapping_sub(it.address) < it.code.len() as u64);
        let mut targets: Vec<u64> = bodies.iter().flatten().filter_map(|it| Some(self.branch(it)?.1)).collect();
        targets.retain(|address| is_listed(address) && functions.iter().all(|it| it.address != *address));
        targets.sort();
        targets.dedup();
        let mut labels: BTreeMap<u64, String> = targets.into_iter().zip((0..).map(|n| format!(".L{n}"))).collect();
        labels.extend(functions.iter().map(|function| (function.address, function.name.clone())));

        let mut listing = String::new();
        for (function, body) in functions.iter().zip(&bodies) {
            listing += &format!("\n{}:\n", function.name);
            for instruction in body {
                let label = labels.get(&instruction.address).filter(|_| instruction.address != function.address);
                listing.extend(label.map(|label| format!("{label}:\n")));
                let labelled =
                    self.branch(instruction).and_then(|(start, to)| Some([start, labels.get(&to)?].concat()));
                listing += &format!("\t{}\n", labelled.as_ref().unwrap_or(&instruction.text));
            }
        }
        listing
    }

    fn decode_all(&self, function: &Function<'_>) -> Vec<Instruction> {
        let (mut instructions, mut rest, mut address) = (Vec::new(), function.code, function.address);
        let mut buffer = [0u8; 512];
        while let Some(first) = rest.first() {
            let (start, room) = (buffer.as_mut_ptr().cast(), buffer.len());
            // SAFETY: the context is live, and each buffer has the size that is given.
            let decoded =
                unsafe { (self.decode)(self.context, rest.as_ptr(), rest.len() as u64, address, start, room) };
            let (size, text) = match CStr::from_bytes_until_nul(&buffer) {
                Ok(text) if (1..=rest.len()).contains(&decoded) => (decoded, text.to_string_lossy().trim().into()),
                _ => (1, format!(".byte {first:#04x}")),
            };
            instructions.push(Instruction { address, size: size as u64, text });
            (rest, address) = (&rest[size..], address + size as u64);
        }
        instructions
    }

    /// A direct branch's text up to its distance, and the address that it leads to. LLVM's C API tells neither.
    fn branch<'a>(&self, Instruction { address, size, text }: &'a Instruction) -> Option<(&'a str, u64)> {
        let (start, last) = text.split_at(text.rfind(char::is_whitespace)? + 1);
        let distance: i64 = last.trim_start_matches('#').parse().ok()?;
        let mnemonic = start.split_whitespace().next()?;
        let is_any = |kinds: &[&str]| kinds.iter().any(|kind| mnemonic.starts_with(kind));
        let (is_branch, from, bytes) = match self.target {
            Target::Cpu(Isa::Aarch64) => {
                (["b", "bl"].contains(&mnemonic) || is_any(&["b.", "cbz", "cbnz", "tbz", "tbnz"]), *address, distance)
            }
            Target::Cpu(_) => (is_any(&["j", "call"]), address + size, distance),
            Target::Amdgpu(_) => (is_any(&["s_branch", "s_cbranch"]), address + size, 4 * i64::from(distance as i16)),
            Target::Nvptx(_) => return None,
        };
        // Zero stands where the linker is yet to put a distance.
        (is_branch && (distance != 0 || !is_any(&["call", "bl"]))).then(|| (start, from.wrapping_add_signed(bytes)))
    }
}
