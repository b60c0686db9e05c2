//! Decides how much of each of a package's crates the device pass compiles, and compiles the kernels that it finds.

use super::cache::Cache;
use super::device_pass::{DevicePass, Library, Outcome, Reach};
use super::features::HostFeatures;
use super::project::{Project, is_library};
use super::recheck::FeaturesByCrate;
use super::sources::{self, Mentions};
use super::{instances, progress, rust, toolchain, users_of_choir};
use crate::Build;
use crate::run::products::{CrateInstances, Products, TableFile};
use crate::run::{Result, hash, prebuilt, variable, watch, write};
use cargo_metadata::{DependencyKind, Target as Crate};
use choir_abi::Target;
use choir_abi::instances::{CrateRecord, MacroCall, MacroKind, crate_id};
use choir_compiler::rust::{CrateKernels, Options, TableObject};
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

/// What stays the same for all the crates.
pub(super) struct Setting<'a> {
    pub build: &'a Build,
    pub project: &'a Project,
    pub pass: DevicePass<'a>,
    pub host: &'a HostFeatures,
    pub targets: &'a [Target],
    pub cache: &'a Cache,
}

/// A package's crates, as far as they are compiled. The library comes first.
pub(super) struct Crates<'a> {
    setting: Setting<'a>,
    pub products: Products,
    pub records: BTreeMap<u64, CrateRecord>,
    pub features: FeaturesByCrate,
    pub failures: String,
    library_sources: Vec<PathBuf>,
    /// Whether the library or a dependency has kernels that any crate may ask for new instances of, once that is known.
    is_open: Option<bool>,
    dev_dependencies_may_be_open: OnceCell<bool>,
}

/// What the device pass made of one crate.
struct Pass {
    kernels: CrateKernels,
    sources: Vec<PathBuf>,
}

impl Pass {
    fn is_open(&self) -> bool {
        self.kernels.macro_calls.iter().any(|call| call.kind.is_open())
    }
}

impl<'a> Crates<'a> {
    pub fn new(setting: Setting<'a>, products: Products) -> Self {
        Self {
            setting,
            products,
            records: BTreeMap::new(),
            features: FeaturesByCrate::new(),
            failures: String::new(),
            library_sources: Vec::new(),
            is_open: None,
            dev_dependencies_may_be_open: OnceCell::new(),
        }
    }

    /// Compiles `target` if it may have any kernel or instance, and gives its sources.
    pub fn add(&mut self, target: &Crate) -> Result<Vec<PathBuf>> {
        let mentions =
            (!is_library(target)).then(|| sources::mentions(self.setting.project, target, &self.library_sources));
        let mut is_open = self.may_be_open(target, mentions);
        let (mut sources, earlier_failures) = (Vec::new(), self.failures.len());
        if let Some(reach) = self.reach(target, mentions, is_open)
            && let Some(pass) = self.run_far_enough(target, reach)?
        {
            if is_library(target) {
                self.library_sources.clone_from(&pass.sources);
                self.is_open = Some(pass.is_open());
            } else if target.is_bin() {
                let opens_others = |call: &MacroCall| call.kind.is_open() && call.crate_id != id_of(target);
                self.is_open = Some(pass.kernels.macro_calls.iter().any(opens_others));
            }
            is_open = pass.is_open() || (is_open && is_test(target));
            sources = self.emit(target, reach, pass)?;
        } else if is_open && self.failures.len() > earlier_failures {
            self.note_failure(target)?;
        }
        let has_tests = || mentions.map_or_else(|| sources::has_tests(&sources), |it| it.tests) || is_test(target);
        self.records.entry(id_of(target)).or_default().tests_may_launch = is_open && has_tests();
        Ok(sources)
    }

    /// Compiles what `target` has only in a build of its tests. `first` tells what it has in any build.
    pub fn add_tests(&mut self, target: &Crate, first: &CrateRecord) -> Result<()> {
        self.configure(target, Reach::Tests)?;
        match self.run(target, Reach::Tests, &first.keys)? {
            Some(pass) => self.emit(target, Reach::Tests, pass).map(drop),
            None => self.note_failure(target),
        }
    }

    /// The host's build may succeed all the same. A launch that then lacks its code says why.
    fn note_failure(&mut self, target: &Crate) -> Result<()> {
        let (root, failure) = (self.root_of(target)?, self.failures.clone());
        self.products.instances.push(CrateInstances { root, failure, has_macros: true, ..CrateInstances::default() });
        Ok(())
    }

    /// Whether the crate could launch an instance of another's kernel that nothing has compiled.
    fn may_be_open(&self, target: &Crate, mentions: Option<Mentions>) -> bool {
        let Some(mentions) = mentions else { return false };
        let project = self.setting.project;
        let through_dev_dependencies = || {
            let find = || users_of_choir::any_among(project, DependencyKind::Development);
            !target.is_bin() && mentions.macros && *self.dev_dependencies_may_be_open.get_or_init(find)
        };
        self.is_open.unwrap_or_else(|| users_of_choir::any_among(project, DependencyKind::Normal))
            || through_dev_dependencies()
    }

    /// `None` if the crate needs no device pass now.
    fn reach(&self, target: &Crate, mentions: Option<Mentions>, may_be_open: bool) -> Option<Reach> {
        let was_open = self.setting.pass.note_path(target, WAS_OPEN).exists();
        match mentions {
            None => Some(if was_open { Reach::Launches } else { Reach::Kernels }),
            Some(it) if is_test(target) && may_be_open && !it.macros => Some(Reach::Tests),
            // Its macros ask for the rest when it is built, so that other builds do not wait for it.
            Some(it) if is_test(target) => it.kernels.then_some(Reach::Kernels),
            Some(it) if it.closures || self.is_open == Some(true) || (it.kernels && was_open) => Some(Reach::Launches),
            Some(it) => (it.kernels || may_be_open).then_some(Reach::Kernels),
        }
    }

    /// Only a pass shows whether the host's code is needed. The answer is kept, so that an edit takes one pass.
    fn run_far_enough(&mut self, target: &Crate, reach: Reach) -> Result<Option<Pass>> {
        self.configure(target, reach)?;
        let Some(pass) = self.run(target, reach, &[])? else { return Ok(None) };
        let note = self.setting.pass.note_path(target, WAS_OPEN);
        if !pass.is_open() || is_test(target) {
            let _ = fs::remove_file(note);
            return Ok(Some(pass));
        }
        write(&note, "")?;
        if reach == Reach::Kernels { self.run(target, Reach::Launches, &[]) } else { Ok(Some(pass)) }
    }

    fn configure(&mut self, target: &Crate, reach: Reach) -> Result<()> {
        self.features.insert(id_of(target), self.setting.pass.configure(target, reach, self.setting.host)?);
        Ok(())
    }

    /// `None` if rustc refuses the crate. The listed instances `known` are left out.
    fn run(&mut self, target: &Crate, reach: Reach, known: &[String]) -> Result<Option<Pass>> {
        let Setting { build, project, pass, .. } = &self.setting;
        let cargo = project.invocation.as_ref();
        let what = format!("{} and its dependencies for the device (later builds reuse them)", target.name);
        let Library { files, self_compiled, sources } =
            match progress::compiling(cargo, &what, || pass.compile(target, reach))? {
                Outcome::Library(library) => library,
                Outcome::Failed(errors) => {
                    self.failures += &errors;
                    return Ok(None);
                }
            };
        let options = Options {
            crate_name: target.name.replace('-', "_"),
            root: project.root.clone(),
            line_tables: build.line_tables,
            system: toolchain::target_system()?,
            cpu: Target::named("cpu", &variable("CARGO_CFG_TARGET_ARCH")?).ok().map(|levels| levels[0]),
            has_host_code: reach != Reach::Kernels,
            self_compiled,
            known: known.to_vec(),
        };
        let files: Vec<&[u8]> = files.iter().map(Vec::as_slice).collect();
        let kernels = progress::compiling(cargo, &self.kernels_of(target), || choir_bridge::read(&files, &options))?;
        Ok(Some(Pass { kernels, sources }))
    }

    fn emit(&mut self, target: &Crate, reach: Reach, Pass { kernels, sources }: Pass) -> Result<Vec<PathBuf>> {
        let Setting { project, targets, cache, .. } = self.setting;
        let CrateKernels { units, tables, macro_calls } = kernels;
        let package = &project.package;
        let owner = hash(&(&*package.name, &package.version, &target.kind, &target.name, reach == Reach::Tests));
        let (open, listed) = units.into_iter().partition(|(about, _)| about.instance.is_some());
        let emit = |units| rust::emit_all(units, owner, targets, cache, &project.root);
        let open = instances::without_twins(open, &sources);
        let what = self.kernels_of(target);
        let (listed, open) =
            progress::compiling(project.invocation.as_ref(), &what, || rayon::join(|| emit(listed), || emit(open)));
        let (listed, open) = (listed?, open?);

        let own_calls = || macro_calls.iter().filter(|call| call.crate_id == id_of(target));
        let record = self.records.entry(id_of(target)).or_default();
        record.was_compiled = true;
        record.texts = own_calls().map(|call| call.text).collect();
        record.keys = listed.iter().map(|kernel| kernel.key.clone()).collect();
        if !open.is_empty() {
            let closures = macro_calls.iter().filter(|call| call.kind == MacroKind::Closure);
            self.products.instances.push(CrateInstances {
                root: self.root_of(target)?,
                kernels: open,
                closures: closures.map(|call| (call.line, call.column, call.text)).collect(),
                has_macros: own_calls().next().is_some(),
                failure: String::new(),
            });
        }
        self.products.kernels.extend(listed);
        for TableObject { symbol, bytes } in tables {
            if self.products.tables.iter().all(|known| known.symbol != symbol) {
                self.products.tables.push(TableFile { symbol, object: bytes.into() });
            }
        }
        sources.iter().for_each(|source| watch(source));
        Ok(sources)
    }

    fn kernels_of(&self, target: &Crate) -> String {
        format!("the kernels of {} {}", target.name, progress::for_targets(self.setting.targets))
    }

    fn root_of(&self, target: &Crate) -> Result<String> {
        Ok(prebuilt::relative(target.src_path.as_std_path(), &crate::run::package_folder()?))
    }
}

/// The note that the last pass needed the host's code.
const WAS_OPEN: &str = "was-open";

pub(super) fn id_of(target: &Crate) -> u64 {
    crate_id(target.src_path.as_std_path())
}

/// Whether rustc only ever builds it as a test.
fn is_test(target: &Crate) -> bool {
    target.is_test() || target.is_bench()
}
