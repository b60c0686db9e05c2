//! Cores' programs. They are lowered once to LLVM IR in which calls stand for buffers, locks and streams, and that is
//! finished for the simulator or for Peano.

mod checks;
mod coroutine;
mod extract;
pub mod host;
mod linker_script;
mod lower;
pub mod peano;
mod stack;

use super::design::Design;
use super::model::Tile;
use crate::ir::{Op, to_bitcode};
use choir_abi::aie::Request;
use choir_compiler::Result;
use choir_compiler::ir::{Module, Value};

const PREFIX: &str = "__choir_aie_";
const BUFFER: &str = "Buffer";
const REQUESTS: [Request; 7] = [
    Request::Acquire,
    Request::Release,
    Request::GetStream,
    Request::PutStream,
    Request::GetCascade,
    Request::PutCascade,
    Request::Event,
];

pub struct Core<'c> {
    pub op: Op<'c>,
    pub tile: Tile,
    /// Among all the cores of its file.
    pub number: u32,
}

/// A buffer as one core sees it.
struct Buffer {
    core: u32,
    name: String,
    address: u32,
    bytes: u64,
}

/// The cores of one device that have their code as MLIR.
pub struct Programs<'c> {
    pub cores: Vec<Core<'c>>,
    buffers: Vec<Buffer>,
    bitcode: Vec<u8>,
}

/// What a call stands for.
#[derive(Clone, Copy)]
enum Stand {
    /// An index into [`Programs::buffers`].
    Buffer(usize),
    Request(Request),
}

impl Core<'_> {
    fn symbol(&self) -> String {
        format!("__choir_core_{}", self.number)
    }
}

impl<'c> Programs<'c> {
    /// The design must be physical. Its cores are numbered from `first`.
    pub fn of(design: &Design<'c>, first: u32) -> Result<Self> {
        let mut cores: Vec<Core<'c>> = Vec::new();
        let all = design.op.children_named("aie.core");
        for (position, &op) in all.iter().enumerate() {
            let tile = op.tile()?;
            let alone = !all[..position].iter().any(|other| other.tile().is_ok_and(|its| its == tile));
            op.require(alone, || format!("is a second core on {tile}"))?;
            if op.attribute("elf_file").is_none() {
                cores.push(Core { op, tile, number: first + cores.len() as u32 });
            }
        }
        if cores.is_empty() {
            return Ok(Self { cores, buffers: Vec::new(), bitcode: Vec::new() });
        }
        let (module, buffers) = extract::run(design, &cores)?;
        stack::check(module, &cores)?;
        let bitcode = lower::run(module).and_then(|()| to_bitcode(module))?;
        module.erase();
        Ok(Self { cores, buffers, bitcode })
    }
}

impl Stand {
    /// A function has one type, so requests are told apart by a number too.
    fn function(self, variant: usize) -> String {
        match self {
            Self::Buffer(index) => format!("{PREFIX}{BUFFER}_{index}"),
            Self::Request(request) => format!("{PREFIX}{request:?}_{variant}"),
        }
    }

    fn of(call: Value) -> Option<Self> {
        let name = call.callee()?.name();
        match name.strip_prefix(PREFIX)?.split_once('_')? {
            (BUFFER, index) => index.parse().ok().map(Self::Buffer),
            (kind, _) => REQUESTS.into_iter().find(|request| format!("{request:?}") == kind).map(Self::Request),
        }
    }

    fn all(module: &Module<'_>) -> Vec<(Value, Self)> {
        let instructions = module.definitions().into_iter().flat_map(Value::instructions);
        instructions.filter_map(|call| Some((call, Self::of(call)?))).collect()
    }
}
