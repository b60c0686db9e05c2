//! Does once the work that related targets share: [`prepare`] runs for several, and then [`finish`] for each.

use super::machine::Machine;
use super::{Tools, backend_of};
use crate::ir::{Context, Module, Subject};
use crate::optimise::Lowering;
use crate::optimise::entry::EntryPoint;
use crate::optimise::indices::LaunchShape;
use crate::symbols::BODY;
use crate::{Emitted, Error, Result, Unit, operations, steps};
use choir_abi::{MAX_ARGUMENT_BYTES, Slots, Target};
use serde::{Deserialize, Serialize};

/// A kernel after the steps that a family shares.
#[derive(Clone, Serialize, Deserialize)]
pub struct Prepared {
    /// Those that it serves. The first is the one that it was made for.
    pub targets: Vec<Target>,
    #[serde(with = "serde_bytes")]
    bitcode: Vec<u8>,
    entries: Vec<NamedEntry>,
    emitted: Emitted,
}

/// An [`EntryPoint`] outside its module.
#[derive(Clone, Serialize, Deserialize)]
struct NamedEntry {
    function: String,
    shape: LaunchShape,
    /// The index of the parameter.
    fault: usize,
}

impl NamedEntry {
    fn of(&EntryPoint { function, shape, fault }: &EntryPoint) -> Option<Self> {
        Some(Self { function: function.name(), shape, fault: function.params().iter().position(|&it| it == fault)? })
    }

    fn find(&self, module: &Module<'_>) -> Option<EntryPoint> {
        let function = module.function(&self.function)?;
        Some(EntryPoint { function, shape: self.shape, fault: *function.params().get(self.fault)? })
    }
}

/// Sorts targets into those that may share work. Each list starts with its model, if that is there.
pub fn families(targets: &[Target]) -> Vec<Vec<Target>> {
    let model = |target: Target| backend_of(target).family();
    let mut sorted = targets.to_vec();
    sorted.sort_by_key(|&target| (model(target), target != model(target), target));
    sorted.chunk_by(|&a, &b| model(a) == model(b)).map(<[Target]>::to_vec).collect()
}

/// Optimises `unit` for the first of `family`. The result also serves each other one that has the same code for all the
/// device operations and questions in the kernel.
pub fn prepare(unit: &Unit, family: &[Target]) -> Result<Prepared> {
    let &first = family.first().ok_or_else(|| Error::internal("a family has no target"))?;
    let _subject = Subject::new(format!("the kernel `{}` for {first}", unit.name));
    let size = Slots::of(&unit.params).size;
    if size > MAX_ARGUMENT_BYTES {
        let message = format!("the kernel's arguments take {size} bytes, and the limit is {MAX_ARGUMENT_BYTES}");
        return Err(Error::kernel(message, "put a large value in a buffer, and take it as `&T`", Vec::new()));
    }
    let backend = backend_of(first);
    let machine = Machine::on(unit.system, first, unit.lowest_ptx)?;
    let context = Context::create();
    let module = Module::parse(&context, &unit.bitcode)?;
    machine.adopt(&module);
    let body = module.function(BODY).ok_or_else(|| Error::internal("the kernel has no body"))?;
    // Until a target's own version is added, this is only what the code needs.
    let mut state = Lowering::new(unit, backend.plan(unit, body), first, unit.lowest_ptx, machine.llvm);
    steps::run(backend.steps(), &module, &mut state)?;

    let is_served = |&other: &Target| {
        backend_of(other).family() == backend.family()
            && state.operations.iter().all(|name| operations::is_alike(name, first, other))
    };
    Ok(Prepared {
        targets: family.iter().copied().filter(is_served).collect(),
        bitcode: module.to_bitcode(),
        entries: state.entries.iter().map(NamedEntry::of).collect::<Option<_>>().ok_or_else(lost_entry)?,
        emitted: state.emitted,
    })
}

/// The code for one of the targets that `prepared` serves.
pub fn finish(unit: &Unit, prepared: &Prepared, target: Target, tools: &Tools) -> Result<Emitted> {
    let _subject = Subject::new(format!("the kernel `{}` for {target}", unit.name));
    let context = Context::create();
    let (module, mut emitted) = specialise(&context, unit, prepared, target)?;
    emitted.bytes = Machine::on(unit.system, target, emitted.version)?.assemble(&module, tools)?;
    Ok(emitted)
}

/// The module that is ready for the code generator, and all of the result but its bytes.
pub(super) fn specialise<'c>(
    context: &'c Context,
    unit: &Unit,
    prepared: &Prepared,
    target: Target,
) -> Result<(Module<'c>, Emitted)> {
    let backend = backend_of(target);
    let machine = Machine::on(unit.system, target, prepared.emitted.version)?;
    let module = Module::read(context, &prepared.bitcode)?;
    let entries = prepared.entries.iter().map(|entry| entry.find(&module));
    let entries = entries.collect::<Option<_>>().ok_or_else(lost_entry)?;
    let mut emitted = Emitted { target, version: machine.version, ..prepared.emitted.clone() };
    rename(&module, &mut emitted, &backend.symbol(unit));

    let mut state = Lowering::resume(unit, entries, emitted, machine.llvm);
    steps::run(backend.own_steps(), &module, &mut state)?;
    module.verify()?;
    operations::check_resolved(&module, target, backend.format().is_linked_in)?;
    Ok((module, state.emitted))
}

/// Gives the general entry the name `symbol`, and all that is named after it a name to match.
fn rename(module: &Module<'_>, emitted: &mut Emitted, symbol: &str) {
    let old = std::mem::replace(&mut emitted.entry, symbol.into());
    if old == symbol {
        return;
    }
    let renamed = |name: &str| Some(format!("{symbol}{}", name.strip_prefix(&old)?));
    for global in module.symbols() {
        renamed(&global.name()).inspect(|name| global.set_name(name));
    }
    if let Some(fast) = &mut emitted.fast {
        fast.entry = renamed(&fast.entry).unwrap_or_default();
    }
}

fn lost_entry() -> Error {
    Error::internal("an entry was lost")
}

#[cfg(test)]
mod tests {
    use super::*;
    use choir_file_check::target;

    fn names(targets: &[Target]) -> String {
        Vec::from_iter(targets.iter().map(Target::to_string)).join(" ")
    }

    /// A kernel that stores what the operation `name` gives.
    fn unit_with(name: &str) -> Unit {
        let text = format!(
            "declare i32 @__choir_op_{name}()
            define void @__choir_body(ptr, i32, i64) {{
              %answer = call i32 @__choir_op_{name}()
              store volatile i32 %answer, ptr inttoptr (i64 64 to ptr)
              ret void
            }}"
        );
        let bitcode = Module::parse_text(&Context::create(), &text).unwrap().to_bitcode();
        Unit { symbol: "kernel".into(), observes_grid: true, bitcode, ..Unit::default() }
    }

    #[test]
    fn a_family_agrees_on_what_the_shared_steps_see() {
        let seen = |target: Target| {
            let (context, machine) = (Context::create(), Machine::new(target, 0).unwrap());
            let module = Module::new(&context);
            machine.adopt(&module);
            (module.inner.to_string(), target.warp_size())
        };
        for family in families(&Vec::from_iter(Target::all())) {
            assert_eq!(family[0], backend_of(family[0]).family());
            assert!(family.iter().all(|&member| seen(member) == seen(family[0])), "{}", names(&family));
        }
    }

    #[test]
    fn work_is_shared_unless_an_operation_tells_targets_apart() {
        let served = |operation: &str, family: &str| {
            let family: Vec<Target> = family.split(' ').map(target).collect();
            names(&prepare(&unit_with(operation), &family).unwrap().targets)
        };
        for family in ["sm_75 sm_80 sm_90", "gfx90a gfx942", "x86-64-v3 x86-64 x86-64-v4"] {
            assert_eq!(served("pure_thread_idx_x", family), family);
        }
        assert_eq!(served("pure_target_sm", "sm_75 sm_90"), "sm_75");
        assert_eq!(served("pure_target_has_wgmma", "sm_75 sm_90 sm_90a"), "sm_75 sm_90");
        assert_eq!(served("pure_thread_idx_x", "gfx90a gfx11"), "gfx90a");
    }

    #[test]
    fn shared_work_gives_what_a_target_gets_alone() {
        let (unit, tools) = (unit_with("pure_thread_idx_x"), Tools { lld: Default::default() });
        for pair in [["sm_75", "sm_90"], ["x86-64-v3", "x86-64"]] {
            let [first, second] = pair.map(target);
            let shared = finish(&unit, &prepare(&unit, &[first, second]).unwrap(), second, &tools).unwrap();
            assert_eq!(shared.code(), super::super::emit(&unit, second, &tools).unwrap().code());
        }
    }
}
