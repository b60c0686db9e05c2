//! How the macros, the build script and the runtime find the instances of generic kernels that launches ask for.
//!
//! The device pass compiles the host's code too, so its symbols name each instance. The build script puts their code in
//! an [`InstanceTable`] for each crate. The linker gathers pointers to the tables in one section, where a launch looks
//! its instance up by the name of its type.

mod macro_call;
mod record;
mod table {
    use crate::CpuEntry;
    include!("table.rs");
}

pub use macro_call::{MacroCall, MacroKind, crate_id, stable_hash};
pub use record::{CrateRecord, LinkedTable, Purpose};
pub use table::{ClosurePlace, CompiledInstance, InstanceTable, Registration};

/// The definitions of a table's types, for the source of its object.
pub const TABLE_TYPES: &str = include_str!("table.rs");

/// The function of `choir-rt` of which the device pass makes a copy for each instance.
pub const DESCRIBER: &str = "describe_choir_instance";

impl ClosurePlace {
    /// Whether a type of this name involves the closure, whose own type ends in these numbers.
    pub fn is_in(self, type_name: &str) -> bool {
        type_name.contains(&format!(", {}, {}, {}>", self.line, self.column, self.text))
    }
}

/// A type's name as a person would write it, without what `closure!` adds to tell closures apart.
pub fn plain_name(type_name: &str) -> String {
    let (mut plain, mut rest) = (String::new(), type_name);
    while let Some((before, inside)) = rest.split_once(", choir_rt::kernel::closure::Listed<") {
        let mut depth = 1;
        let end = inside.find(|letter| {
            depth += i32::from(letter == '<') - i32::from(letter == '>');
            depth == 0
        });
        plain += before;
        rest = end.map_or("", |end| &inside[end + 1..]);
    }
    (plain + rest).replacen('<', "::<", 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closure_is_known_by_its_place_and_shown_without_it() {
        let name = "app::map<f32, app::main::{{closure}}, choir_rt::kernel::closure::Listed<(Option<u8>,), 12, 5, 99>>";
        assert_eq!(plain_name(name), "app::map::<f32, app::main::{{closure}}>");
        assert!(ClosurePlace { line: 12, column: 5, text: 99 }.is_in(name));
        assert!(!ClosurePlace { line: 2, column: 5, text: 99 }.is_in(name));
        assert!(!ClosurePlace { line: 12, column: 5, text: 9 }.is_in(name));
    }
}
