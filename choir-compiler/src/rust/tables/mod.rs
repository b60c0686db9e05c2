//! Takes large constants out of a crate's module, so that no kernel's IR or code has a copy: see [`Table`].
//!
//! Constants that point to one another go together, whatever their own sizes. So each keeps one address, and no table
//! refers to anything outside it.

mod object;

pub use object::TableObject;

use crate::Result;
use crate::ir::{ByteImage, ConstAddress, Linkage, Module, Opcode, Value};
use choir_abi::Table;
use petgraph::unionfind::UnionFind;
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// Smaller constants stay in the code, where the optimiser can read them.
const LEAST_BYTES: u64 = 16 << 10;

/// What a table holds.
#[derive(Default, Hash)]
pub(crate) struct TableContent {
    align: u64,
    bytes: Vec<u8>,
    /// In order.
    pointers: Vec<Pointer>,
    /// The paths of its statics. Two of those must not share an address, even if they are equal.
    statics: Vec<String>,
}

#[derive(Hash)]
struct Pointer {
    offset: u64,
    /// The offset that it points to.
    target: u64,
}

/// Leaves a declaration in the place of each table.
pub(super) fn take_out(module: &Module<'_>) -> Result<Vec<(Table, TableContent)>> {
    let (mut tables, mut moved) = (Vec::new(), Vec::new());
    for group in large_groups(module) {
        let Some((content, offsets)) = lay_out(module, &group) else { continue };
        let table = Table {
            symbol: format!("choir_table_{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(&content)),
            size: content.bytes.len() as u64,
            align: content.align,
            pointers: content.pointers.len() as u64,
        };
        for variable in group {
            variable.set_name(&format!("choir.moved.{}", moved.len()));
            variable.set_initializer(variable.content_type().undef());
            moved.push((variable.name(), table.clone(), offsets[&variable]));
        }
        // Each of rustc's codegen units has its own copy of a `const`.
        if tables.iter().all(|(known, _)| *known != table) {
            tables.push((table, content));
        }
    }
    if moved.is_empty() {
        return Ok(tables);
    }
    // This also drops the old contents, which LLVM would otherwise build anew for each pointer that changes in them.
    module.run("globaldce", None)?;
    for (name, table, offset) in moved {
        if let Some(variable) = module.variable(&name) {
            variable.replace_uses(declare(module, &table).constant_offset(offset));
            variable.delete();
        }
    }
    Ok(tables)
}

fn declare(module: &Module<'_>, table: &Table) -> Value {
    module.variable(&table.symbol).unwrap_or_else(|| {
        let variable = module.add_variable(&table.symbol, module.bytes(table.size), 0).aligned(table.align);
        variable.set_linkage(Linkage::LLVMExternalLinkage);
        variable.set_read_only();
        variable
    })
}

/// The sets of variables that pointers connect, and that are large together.
fn large_groups(module: &Module<'_>) -> Vec<Vec<Value>> {
    let variables = module.variables();
    let indices: HashMap<Value, usize> = variables.iter().copied().zip(0..).collect();
    let mut sets = UnionFind::new(variables.len());
    for (index, variable) in variables.iter().enumerate() {
        let mut pending = Vec::from_iter(variable.initializer());
        while let Some(part) = pending.pop() {
            if part.is_variable() {
                sets.union(index, indices[&part]);
            } else if !part.is_global() {
                pending.extend(part.operands());
            }
        }
    }
    let mut groups = BTreeMap::<usize, Vec<Value>>::new();
    variables.into_iter().zip(sets.into_labeling()).for_each(|(it, label)| groups.entry(label).or_default().push(it));
    let size = |group: &Vec<Value>| group.iter().map(|it| module.size_of(it.content_type())).sum::<u64>();
    groups.into_values().filter(|group| size(group) >= LEAST_BYTES).collect()
}

/// The group's table and each variable's offset in it, if all are plain constants.
fn lay_out(module: &Module<'_>, group: &[Value]) -> Option<(TableContent, HashMap<Value, u64>)> {
    let (mut content, mut offsets, mut addresses) = (TableContent::default(), HashMap::new(), Vec::new());
    for &variable in group {
        let is_plain = variable.is_read_only() && variable.ty().address_space() == Some(0);
        let image = ByteImage::of(module, variable.initializer().filter(|_| is_plain)?);
        let align = u64::from(variable.alignment()).max(module.align_of(variable.content_type()));
        let start = (content.bytes.len() as u64).next_multiple_of(align);
        content.align = content.align.max(align);
        content.bytes.resize(start as usize, 0);
        content.bytes.extend_from_slice(&image.bytes);
        content.statics.extend((!variable.has_no_identity()).then(|| variable.path()));
        addresses.extend(image.addresses.into_iter().map(|(offset, address)| (start + offset, address)));
        offsets.insert(variable, start);
    }
    for (offset, address) in addresses {
        let (object, further) = ConstAddress::at(module, address).object_and_offset();
        if let Some(start) = offsets.get(&object) {
            content.pointers.push(Pointer { offset, target: start.wrapping_add(further) });
        } else {
            // An empty slice, or the number that stands for a function.
            let number = object.is(Opcode::LLVMIntToPtr).then(|| object.operand(0).as_int())??;
            content.bytes[offset as usize..][..8].copy_from_slice(&(number as u64).wrapping_add(further).to_le_bytes());
        }
    }
    Some((content, offsets))
}
