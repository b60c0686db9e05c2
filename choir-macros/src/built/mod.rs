//! What the build script left for the macros, in the folder that `CHOIR_KERNELS` names.
//!
//! | file | content |
//! | --- | --- |
//! | `NAME.rs` | an expression: the listed instances of every kernel called `NAME` |
//! | `NAME.errors` | the [`Refusals`] among those |
//! | `NAME-ID.rs`, `NAME-ID.errors` | those two for one crate, if another has a kernel of the same path and line |
//! | `crate-ID` | a [`CrateRecord`] |
//! | `crate-ID.errors` | the [`Refusals`] among the instances that the crate's launches ask for |
//! | `failed` | why the device pass did not compile |
//! | `skipped` | nothing: this build needs no kernels |

mod call;
mod recheck;
mod refusals;
mod rustc;

pub use call::Call;

use choir_abi::instances::{CrateRecord, LinkedTable, MacroKind, Purpose};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use refusals::Refusals;
use rustc::Rustc;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs};

const NO_SCRIPT: &str =
    "add `choir-build` to `[build-dependencies]`, and a `build.rs` with `fn main() { choir_build::compile(); }`";

pub fn has_script() -> bool {
    env::var_os("CHOIR_KERNELS").is_some()
}

/// What there is for one call of a macro.
#[derive(Default)]
pub struct Built {
    /// The folder with the call's own code. There is none if this build needs no kernels.
    folder: Option<PathBuf>,
    /// That of the run which filled `folder`.
    record: Option<CrateRecord>,
    tables: Vec<LinkedTable>,
    refused_instances: Refusals,
}

/// The listed instances of a kernel.
pub enum Listed {
    /// The path of the file with the entries.
    Entries(String),
    /// No program may be built; the reason is for when rustc finds no error of its own.
    Never(String),
    Skipped,
}

impl Built {
    pub fn find(call: Call) -> syn::Result<Self> {
        let error = |message: String| syn::Error::new(Span::call_site(), message);
        let Some(first) = env::var_os("CHOIR_KERNELS").map(PathBuf::from) else {
            return match call.kind {
                MacroKind::Launch => Ok(Self::default()),
                MacroKind::Closure => Err(error(format!("nothing compiles this closure; {NO_SCRIPT}"))),
                MacroKind::Kernel | MacroKind::OpenKernel => {
                    Err(error(format!("nothing compiles this kernel; {NO_SCRIPT}")))
                }
            };
        };
        if first.join("skipped").exists() {
            return Ok(Self::default());
        }
        let Some(rustc) = Rustc::current() else { return Ok(Self { folder: Some(first), ..Self::default() }) };
        let usual = Self::read(recheck::folder(&first, rustc).map_err(error)?, rustc);
        let Some(record) = &usual.record else { return Ok(usual) };
        let is_new = call.kind != MacroKind::Launch && !record.texts.contains(&call.text);
        let purpose = if rustc.builds_tests {
            (is_new || record.tests_may_launch).then_some(Purpose::Tests)
        } else {
            // Another crate's macro wrote this call, so the crate's own text did not show it.
            (is_new && !record.was_compiled && usual.failure().is_none()).then_some(Purpose::Crate)
        };
        let Some(folder) = purpose.and_then(|it| recheck::run_once(&first, rustc, it)) else { return Ok(usual) };

        let mut second = Self::read(folder.map_err(error)?, rustc);
        if !second.was_compiled() {
            second.tables.extend(usual.tables);
        }
        // A kernel that every build has is the same in tests.
        Ok(if is_new { second } else { Self { folder: usual.folder, record: usual.record, ..second } })
    }

    fn read(folder: PathBuf, rustc: &Rustc) -> Self {
        let record = CrateRecord::read(&folder, rustc.crate_id);
        let tables = record.iter().filter_map(|it| it.table.clone()).collect();
        let refused_instances = Refusals::read(&CrateRecord::path(&folder, rustc.crate_id).with_extension("errors"));
        Self { folder: Some(folder), record, tables, refused_instances }
    }

    fn was_compiled(&self) -> bool {
        self.record.as_ref().is_some_and(|record| record.was_compiled)
    }

    /// Whether the device pass compiled the crate, and a `cfg` kept it from seeing `call`.
    pub fn hides(&self, call: Call) -> bool {
        self.record.as_ref().is_some_and(|record| record.was_compiled && !record.texts.contains(&call.text))
    }

    fn failure(&self) -> Option<String> {
        fs::read_to_string(self.folder.as_ref()?.join("failed")).ok()
    }

    /// An item that stops the build, if the device pass refused this crate.
    pub fn stop_if_failed(&self) -> Option<TokenStream> {
        let failure = self.failure().filter(|_| self.record.is_some() && !self.was_compiled())?;
        Some(never(&failure))
    }

    /// `item` is the kernel, and `name_span` that of its name.
    pub fn listed(&self, name: &str, name_span: Span, item: &TokenStream) -> syn::Result<Listed> {
        let Some(folder) = &self.folder else { return Ok(Listed::Skipped) };
        let own = Rustc::current().map(|rustc| format!("{name}-{:x}", rustc.crate_id));
        let stem = own.filter(|own| folder.join(format!("{own}.rs")).exists()).unwrap_or_else(|| name.into());
        Refusals::read(&folder.join(format!("{stem}.errors"))).within(item, Some(name_span)).map_or(Ok(()), Err)?;
        let entries = folder.join(format!("{stem}.rs"));
        if entries.exists() {
            return Ok(Listed::Entries(entries.to_string_lossy().into_owned()));
        }
        Ok(Listed::Never(self.failure().unwrap_or_else(|| {
            format!(
                "the kernel `{name}` was not compiled: the device pass does not see documentation, nor what is under \
                 `cfg(not(choir_device))` or `cfg(debug_assertions)`; move it out of there"
            )
        })))
    }

    /// The items that link the crate's instances, or say why one does not compile. `tokens` are the macro's own, and
    /// `whole` is the name of the kernel that they are.
    pub fn instances(&self, tokens: &TokenStream, whole: Option<Span>) -> TokenStream {
        if let Some(error) = self.refused_instances.within(tokens, whole) {
            return error.into_compile_error();
        }
        let links = self.tables.iter().map(|LinkedTable { library, symbol }| {
            let symbol = format_ident!("{symbol}");
            quote!(::choir_rt::__register_table!(#library #symbol);)
        });
        // The fault may lie in no macro's tokens.
        let refusal = self.refused_instances.first_message().map(|message| never(&message));
        quote!(#(#links)* #refusal)
    }
}

/// An item that fails once code is generated, so that all other errors come first and alone. One in a crate is enough.
fn never(reason: &str) -> TokenStream {
    static IS_SAID: AtomicBool = AtomicBool::new(false);

    if IS_SAID.swap(true, Ordering::Relaxed) { TokenStream::new() } else { quote!(::choir_rt::__never!(#reason);) }
}
