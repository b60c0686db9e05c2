//! Takes constants out of a file's code. They are stored once, as data, and functions get them as parameters.

use super::effects::{is_memref, roots};
use super::types;
use crate::Options;
use crate::ir::{Op, Symbols, TypeExt, ValueLike, id, stored_elements};
use choir_abi::{MAX_PARAMS, Target};
use choir_compiler::ir::{Context, Module};
use choir_compiler::{Error, Machine, Result, Tools};
use melior::ir::attribute::DenseElementsAttribute;
use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

/// That of a buffer of its own, which kernels may count on.
const ALIGNMENT: usize = 256;
/// In a function on memrefs, a constant of fewer bytes stays in its kernel.
const LARGE: usize = 4096;
/// An operation with more memrefs than this may need the rest of its kernel's parameters for sizes.
const CROWD: usize = MAX_PARAMS / 2;
/// So many of a constant's first bytes tell most apart.
const PREFIX: usize = 64;

#[derive(Default)]
pub(crate) struct Weights {
    pub bytes: Vec<u8>,
    /// Where the constants start, by their lengths and their first bytes.
    starts: HashMap<(usize, Vec<u8>), Vec<usize>>,
}

impl Weights {
    /// Gives `function` a last parameter for each global that it uses, and tells where each of those starts.
    pub fn hoist_all<'c>(&mut self, symbols: &Symbols<'c>, function: Op<'c>) -> Result<Vec<usize>> {
        let read = |op| Ok((op, elements(symbols, op)?));
        let constants = function.find("memref.get_global").into_iter().map(read).collect::<Result<_>>()?;
        Ok(self.hoist(function, constants))
    }

    /// The same, for its large constants alone, and only where kernels have room for more parameters.
    pub fn hoist_large<'c>(&mut self, symbols: &Symbols<'c>, function: Op<'c>) -> Vec<usize> {
        let read = |op| Some((op, elements(symbols, op).ok().filter(|bytes| bytes.len() >= LARGE)?));
        let crowded: Vec<_> = function.children().into_iter().map(buffers).filter(|all| all.len() > CROWD).collect();
        let has_room = |op: &Op<'c>| !crowded.iter().any(|all| all.contains(&id(op.output())));
        let globals = function.find("memref.get_global").into_iter().filter(has_room);
        self.hoist(function, globals.filter_map(read).collect())
    }

    fn hoist<'c>(&mut self, function: Op<'c>, constants: Vec<(Op<'c>, Cow<'c, [u8]>)>) -> Vec<usize> {
        let (mut starts, mut params) = (Vec::new(), HashMap::new());
        for (op, bytes) in constants {
            let name = op.attribute("name").map(|name| name.to_string());
            let param = *params.entry(name).or_insert_with(|| {
                starts.push(self.add(&bytes));
                function.add_argument(op.output().r#type())
            });
            op.replace(&[param]);
        }
        if !starts.is_empty() {
            function.unset("arg_attrs");
            function.set_signature(&[]);
        }
        starts
    }

    fn add(&mut self, constant: &[u8]) -> usize {
        let alike = self.starts.entry((constant.len(), constant[..constant.len().min(PREFIX)].into())).or_default();
        if let Some(&start) = alike.iter().find(|start| self.bytes[**start..].starts_with(constant)) {
            return start;
        }
        let start = self.bytes.len().next_multiple_of(ALIGNMENT);
        self.bytes.resize(start, 0);
        // Even an empty one needs weights to point into.
        self.bytes.extend_from_slice(if constant.is_empty() { &[0] } else { constant });
        alike.push(start);
        start
    }
}

/// The memrefs that `op` uses, or uses views of.
fn buffers(op: Op<'_>) -> HashSet<usize> {
    op.walk().into_iter().flat_map(Op::operands).filter(|it| is_memref(*it)).flat_map(roots).map(id).collect()
}

/// The bytes of the constant that a `memref.get_global` names.
fn elements<'c>(symbols: &Symbols<'c>, op: Op<'c>) -> Result<Cow<'c, [u8]>> {
    let ty = op.output().r#type();
    let global = symbols.target(op, "name").filter(|global| global.has("constant") && ty.space().is_none());
    let Some(value) = global.and_then(|global| global.attribute("initial_value")) else {
        return Err(op.error("a function on tensors can use only constant globals", "pass this memref as an argument"));
    };
    let Some((element, _)) = types::parts(ty) else {
        let help = "use floats, or integers of 1, 8, 16, 32 or 64 bits";
        return Err(op.error(format!("a weight cannot have elements of `{}`", ty.element()), help));
    };
    let Some(stored) = stored_elements(value) else {
        let help = "write them as `dense` or `dense_resource`, and print the model without eliding large constants";
        return Err(op.error("the file does not hold the elements of this constant", help));
    };
    let count = ty.sizes().into_iter().flatten().fold(1, |count: u64, size| count.saturating_mul(size as u64));
    let size = count.saturating_mul(element.size());
    if size > crate::MAX_BYTES {
        return Err(op.error(format!("this constant has {size} bytes, which is too many"), "pass it as an argument"));
    }
    let bytes = match DenseElementsAttribute::try_from(value) {
        Ok(dense) if ty.element().is("i1") => {
            (0..dense.len()).map(|at| (dense.bool_element(at) == Ok(true)).into()).collect()
        }
        Ok(dense) if dense.is_splat() => stored.repeat(count as usize).into(),
        _ => Cow::Borrowed(stored),
    };
    if bytes.len() as u64 != size {
        let message = format!("this constant needs {size} bytes, and the file holds {}", bytes.len());
        return Err(op.error(message, "export the model again"));
    }
    Ok(bytes)
}

/// An object file for the host, which defines `symbol` as these bytes.
pub fn weights_object(symbol: &str, weights: &[u8], options: &Options) -> Result<Vec<u8>> {
    let arch = options.host_arch.as_deref().unwrap_or(std::env::consts::ARCH);
    let host = Machine::on(options.host_system, Target::named("cpu", arch).map_err(Error::Toolchain)?[0], 0)?;
    let context = Context::create();
    let module = Module::new(&context);
    host.adopt(&module);
    let content = module.packed_constant(weights, &[]);
    let variable = module.add_variable(symbol, content.ty(), 0);
    variable.set_initializer(content);
    variable.set_read_only();
    host.assemble(&module, &Tools { lld: Default::default() })
}
