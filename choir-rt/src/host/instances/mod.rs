//! Finds the code of an instance that no list names, among the tables of the program's crates.

pub mod section;

use super::{Image, lock};
use choir_abi::instances::{ClosurePlace, CompiledInstance, InstanceTable, Registration, plain_name};
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError, RwLock};

/// The image of the instance that the constant at `address` describes. If there is no code, its launches say why.
pub fn image(kernel: &str, type_name: fn() -> &'static str, words: &[u64], address: usize) -> &'static Image {
    static BY_ADDRESS: RwLock<BTreeMap<usize, &'static Image>> = RwLock::new(BTreeMap::new());

    if let Some(image) = BY_ADDRESS.read().unwrap_or_else(PoisonError::into_inner).get(&address) {
        return image;
    }
    let image = match find(kernel, type_name(), words) {
        Ok(instance) => image_of(instance),
        Err(why) => Box::leak(Box::new(Image::missing(plain_name(type_name()), why))),
    };
    BY_ADDRESS.write().unwrap_or_else(PoisonError::into_inner).insert(address, image);
    image
}

/// rustc may copy a constant, and each copy's launches should share what is loaded.
fn image_of(instance: &'static CompiledInstance) -> &'static Image {
    static BY_KEY: Mutex<BTreeMap<&'static str, &'static Image>> = Mutex::new(BTreeMap::new());

    let image = || &*Box::leak(Box::new(Image::new(instance.bundle, instance.cpu).with_tables(instance.tables)));
    lock(&BY_KEY).entry(instance.key).or_insert_with(image)
}

/// The crates' own come first: a test and an example may have one name, and so may their types.
fn tables() -> impl Iterator<Item = &'static InstanceTable> {
    let all = section::registrations();
    let own = all.clone().filter_map(|it| if let Registration::Table(table) = *it { Some(table) } else { None });
    own.chain(all.filter_map(|it| if let Registration::PackagesTable(table) = *it { Some(table) } else { None }))
}

fn find(kernel: &str, type_name: &str, words: &[u64]) -> Result<&'static CompiledInstance, String> {
    let key = format!("{kernel}#{type_name}");
    let in_table = |table: &'static InstanceTable| Some((table, table.instances.iter().find(|it| it.key == key)?));
    let (table, instance) = tables().find_map(in_table).ok_or_else(why_absent)?;
    if !instance.error.is_empty() {
        return Err(format!("it did not compile: {}", instance.error));
    }
    if instance.words != words {
        return Err("its parameters have other types, or are laid out differently on the device; their types must \
                    not depend on `cfg(choir_device)` or `cfg(debug_assertions)`"
            .into());
    }
    // Copies of a closure have one name, so the code could be that of any which the device pass saw.
    let on_host = || {
        section::registrations()
            .filter_map(|it| if let Registration::Closure(place) = *it { Some(place) } else { None })
    };
    let is_partly_hidden = |place: &ClosurePlace| {
        on_host().filter(|it| it == place).count() > table.closures.iter().filter(|it| *it == place).count()
    };
    match on_host().filter(|place| place.is_in(type_name)).find(is_partly_hidden) {
        Some(ClosurePlace { line, .. }) => Err(format!(
            "the macro call at line {line} makes copies of its closure, and a `cfg` hides some from the device pass; \
             write each closure out"
        )),
        None => Ok(instance),
    }
}

fn why_absent() -> String {
    match tables().find(|table| !table.failure.is_empty()) {
        Some(table) => format!("this instance was not compiled, since the device pass failed:\n{}", table.failure),
        None => "this instance was not compiled; the package that chooses its types needs `choir_build::compile()` in \
                 its build.rs, and a launch that is not in documentation, nor hidden from the device pass by \
                 `cfg(not(choir_device))` or `cfg(debug_assertions)`; if the crate calls none of choir's macros, \
                 name the kernel once there with `include_kernel!`"
            .into(),
    }
}
