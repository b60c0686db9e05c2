//! The object file that brings a table into a program.

use super::TableContent;
use crate::ir::{Context, Module, Value};
use crate::{Machine, Result, Tools};
use choir_abi::Table;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct TableObject {
    /// The one that it defines.
    pub symbol: String,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

impl TableObject {
    pub(crate) fn new(table: &Table, content: TableContent, host: &Machine) -> Result<Self> {
        let TableContent { mut bytes, pointers, .. } = content;
        pointers.iter().for_each(|pointer| bytes.extend_from_slice(&pointer.offset.to_le_bytes()));
        let context = Context::create();
        let module = Module::new(&context);
        host.adopt(&module);

        // A variable's type is that of its content, which here points to the variable.
        let content = |start: Value| {
            let addresses = pointers.iter().map(|pointer| (pointer.offset, start.constant_offset(pointer.target)));
            module.packed_constant(&bytes, &Vec::from_iter(addresses))
        };
        let variable = module.add_variable(&table.symbol, content(module.pointer(0).zero()).ty(), 0);
        variable.aligned(table.align).set_initializer(content(variable));
        variable.set_read_only();
        Ok(Self { symbol: table.symbol.clone(), bytes: host.assemble(&module, &Tools { lld: Default::default() })? })
    }
}
