//! The section in which the linker gathers a program's [`Registration`]s.
//!
//! Nothing in it refers to the runtime, so the build script can add to a crate that has none of our macros.
//! `choir-build/src/run/bindings/instances.rs` names it too. The name must change if the layout of its content does.

use choir_abi::instances::Registration;

/// Windows pads the section with zeros.
pub type Entry = Option<&'static Registration>;

#[doc(hidden)]
#[macro_export]
macro_rules! __register {
    ($entry:expr) => {
        const _: () = {
            #[used]
            #[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__choir_tables1,regular,no_dead_strip"))]
            #[cfg_attr(windows, unsafe(link_section = ".choir1$b"))]
            #[cfg_attr(not(any(windows, target_vendor = "apple")), unsafe(link_section = "choir_tables1"))]
            static ENTRY: $crate::__private::SectionEntry = $entry;
        };
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __register_table {
    ($library:literal $symbol:ident) => {
        const _: () = {
            // SAFETY: the build script compiled a table of this type under this name.
            #[link(name = $library, kind = "static")]
            #[allow(improper_ctypes)]
            unsafe extern "C" {
                safe static $symbol: $crate::__private::InstanceTable;
            }
            static TABLE: $crate::__private::Registration = $crate::__private::Registration::Table(&$symbol);
            $crate::__register!(::core::option::Option::Some(&TABLE));
            $crate::__register_targets!();
        };
    };
}

#[cfg(not(choir_device))]
#[doc(hidden)]
#[macro_export]
macro_rules! __register_closure {
    ($text:literal) => {
        $crate::__register!(::core::option::Option::Some(&$crate::__private::Registration::Closure(
            $crate::__private::ClosurePlace { line: ::core::line!(), column: ::core::column!(), text: $text }
        )));
    };
}

#[cfg(choir_device)]
#[doc(hidden)]
#[macro_export]
macro_rules! __register_closure {
    ($text:literal) => {};
}

// With it, the section is never absent.
crate::__register!(None);

#[cfg(not(windows))]
// SAFETY: the linker defines both, and only their addresses are taken.
unsafe extern "Rust" {
    #[cfg_attr(target_vendor = "apple", link_name = "\x01section$start$__DATA$__choir_tables1")]
    #[cfg_attr(not(target_vendor = "apple"), link_name = "__start_choir_tables1")]
    static START: [Entry; 0];
    #[cfg_attr(target_vendor = "apple", link_name = "\x01section$end$__DATA$__choir_tables1")]
    #[cfg_attr(not(target_vendor = "apple"), link_name = "__stop_choir_tables1")]
    static END: [Entry; 0];
}

// The linker sorts a section's parts by what follows the dollar sign.
#[cfg(windows)]
#[unsafe(link_section = ".choir1$a")]
static START: Entry = None;
#[cfg(windows)]
#[unsafe(link_section = ".choir1$c")]
static END: Entry = None;

pub(super) fn registrations() -> impl Iterator<Item = &'static Registration> + Clone {
    // The optimiser must not know which objects these point to.
    let (start, end) = std::hint::black_box(((&raw const START).cast::<Entry>(), (&raw const END).cast::<Entry>()));
    // SAFETY: all that lies between the two is constant entries, and zeros.
    let entries = unsafe { std::slice::from_raw_parts(start, (end.addr() - start.addr()) / size_of::<Entry>()) };
    entries.iter().flatten().copied()
}
