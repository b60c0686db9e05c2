//! Lists the leaves of a kernel's parameters: a struct of buffers is passed as its fields.

use crate::ir::{ConstAddress, Module};
use choir_abi::{Description, Member, Param, ParamKind, words};
use std::mem::offset_of;

/// The leaves of the parameter `index`. `all` is the address of the kernel's `&[Description]`.
pub(super) fn leaves(
    module: &Module<'_>,
    all: ConstAddress<'_, '_>,
    index: usize,
    name: &str,
    type_name: &str,
) -> Option<Vec<Param>> {
    let description = ConstAddress::at(module, all.pointer()?).plus((index * size_of::<Description>()) as u64);
    leaves_of(module, description, name, type_name)
}

fn leaves_of(
    module: &Module<'_>,
    description: ConstAddress<'_, '_>,
    name: &str,
    type_name: &str,
) -> Option<Vec<Param>> {
    let word = |index: usize| description.plus((offset_of!(Description, words) + 8 * index) as u64).number(8);
    let [kind, size, align] = [word(0)?, word(1)?, word(2)?];
    if kind != words::GROUP {
        let kind = ParamKind::from_word(kind)?;
        return Some(vec![Param {
            name: name.into(),
            type_name: type_name.into(),
            kind,
            size,
            align,
            overwrites: false,
        }]);
    }

    let members = description.plus(offset_of!(Description, members) as u64);
    let mut leaves = Vec::new();
    for index in 0..members.plus(8).number(8)? {
        let member = ConstAddress::at(module, members.pointer()?).plus(index * size_of::<Member>() as u64);
        let field = |offset: usize| member.plus(offset as u64);
        let name = format!("{name}{}", field(offset_of!(Member, suffix)).string()?);
        let own_type = field(offset_of!(Member, type_name)).string()?;
        let type_name = if own_type.is_empty() { type_name } else { &own_type };
        leaves.extend(leaves_of(module, field(offset_of!(Member, description)), &name, type_name)?);
    }
    Some(leaves)
}
