//! Runs the device pass on each of a package's crates, and compiles the kernels that it finds.

use super::cache::Cache;
use super::device_pass::{DevicePass, Library, Outcome, Reach, is_for_development};
use super::features::HostFeatures;
use super::project::{Project, id_of, is_test};
use super::recheck::FeaturesByCrate;
use super::survey::Survey;
use super::{instances, progress, rust, toolchain};
use crate::Build;
use crate::run::products::{CrateInstances, Products, RustKernel, TableFile};
use crate::run::{Error, Result, hash, package_folder, prebuilt, variable, watch, write};
use cargo_metadata::Target as Crate;
use choir_abi::Target;
use choir_abi::instances::{CrateRecord, MacroKind};
use choir_compiler::rust::{CrateKernels, Options, TableObject};
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

/// The note that a crate's last pass needed its host code.
const WAS_OPEN: &str = "was-open";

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
    /// Why passes that were needed failed.
    pub failures: String,
    survey: Survey<'a>,
}

/// What the device pass made of one crate.
struct Pass {
    kernels: CrateKernels,
    sources: Vec<PathBuf>,
}

struct Failure {
    text: String,
    /// Whether cargo stopped before rustc judged the crate.
    is_cargos: bool,
}

type Attempt = std::result::Result<Pass, Failure>;

impl Pass {
    fn is_open(&self) -> bool {
        self.kernels.macro_calls.iter().any(|call| call.kind.is_open())
    }
}

impl<'a> Crates<'a> {
    pub fn new(setting: Setting<'a>, products: Products) -> Self {
        let survey = Survey::new(setting.project);
        Self {
            setting,
            products,
            records: BTreeMap::new(),
            features: FeaturesByCrate::new(),
            failures: String::new(),
            survey,
        }
    }

    /// Compiles `target` if it may have any kernel or instance, and gives its sources.
    pub fn add(&mut self, target: &Crate) -> Result<Vec<PathBuf>> {
        let plan = self.survey.plan(target, self.setting.pass.note_path(target, WAS_OPEN).exists());
        let (mut sources, mut is_open) = (Vec::new(), plan.may_be_open);
        if let Some(reach) = plan.reach {
            match self.run_far_enough(target, reach)? {
                Ok(pass) => {
                    self.survey.learn(target, &pass.kernels.macro_calls, &pass.sources);
                    is_open = pass.is_open();
                    sources = self.emit(target, reach, pass)?;
                }
                Err(failure) => self.note_failure(target, reach, failure, plan.has_device_code)?,
            }
        }
        self.records.entry(id_of(target)).or_default().tests_may_launch =
            plan.has_tests(target, &sources) && (is_open || self.survey.dev_dependencies_may_be_open());
        Ok(sources)
    }

    /// Compiles `target` alone. `is_open` stands for what the other crates' passes would have shown.
    pub fn add_again(&mut self, target: &Crate, is_open: bool) -> Result<()> {
        self.survey.is_open = Some(is_open);
        self.add(target).map(drop)
    }

    /// Compiles what `target` has only in a build of its tests. `first` tells what it has in any build.
    pub fn add_tests(&mut self, target: &Crate, first: &CrateRecord) -> Result<()> {
        self.configure(target, Reach::Tests)?;
        match self.run(target, Reach::Tests, &first.keys)? {
            Ok(pass) => self.emit(target, Reach::Tests, pass).map(drop),
            Err(failure) => self.note_failure(target, Reach::Tests, failure, true),
        }
    }

    /// The host's build may succeed all the same. A launch that then lacks its code says why.
    fn note_failure(&mut self, target: &Crate, reach: Reach, failure: Failure, was_needed: bool) -> Result<()> {
        let Failure { text, is_cargos } = failure;
        // Cargo fetches what examples and tests need only when it builds them, so theirs is worth another try.
        if is_cargos && was_needed && !is_for_development(target, reach) {
            return Err(Error::Setup(format!("cannot compile `{}` for the device:\n{text}", target.name)));
        }
        if was_needed || (is_cargos && self.survey.is_open == Some(true)) {
            self.failures += &text;
        }
        if reach != Reach::Kernels {
            let root = self.root_of(target)?;
            self.products.instances.push(CrateInstances {
                root,
                failure: text,
                has_macros: true,
                ..CrateInstances::default()
            });
        }
        Ok(())
    }

    /// Only a pass shows whether the host's code is needed. The answer is kept, so that an edit takes one pass.
    fn run_far_enough(&mut self, target: &Crate, reach: Reach) -> Result<Attempt> {
        self.configure(target, reach)?;
        let attempt = self.run(target, reach, &[])?;
        let note = self.setting.pass.note_path(target, WAS_OPEN);
        match &attempt {
            Ok(pass) if pass.is_open() && !is_test(target) => {
                write(&note, "")?;
                if reach == Reach::Kernels {
                    return self.run(target, Reach::Launches, &[]);
                }
            }
            Ok(_) => drop(fs::remove_file(note)),
            Err(_) => {}
        }
        Ok(attempt)
    }

    fn configure(&mut self, target: &Crate, reach: Reach) -> Result<()> {
        self.features.insert(id_of(target), self.setting.pass.configure(target, reach, self.setting.host)?);
        Ok(())
    }

    /// The listed instances `known` are left out.
    fn run(&self, target: &Crate, reach: Reach, known: &[String]) -> Result<Attempt> {
        let Setting { build, project, pass, .. } = &self.setting;
        let cargo = project.invocation.as_ref();
        let what = format!("{} and its dependencies for the device (later builds reuse them)", target.name);
        let Library { files, self_compiled, sources } =
            match progress::compiling(cargo, &what, || pass.compile(target, reach))? {
                Outcome::Library(library) => library,
                Outcome::Failed(text) => return Ok(Err(Failure { text, is_cargos: false })),
                Outcome::NotStarted(text) => return Ok(Err(Failure { text, is_cargos: true })),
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
            check: pass.check.filter(|_| self.setting.targets.iter().any(|it| matches!(it, Target::Cpu(_)))),
        };
        let files: Vec<&[u8]> = files.iter().map(Vec::as_slice).collect();
        let kernels = progress::compiling(cargo, &self.kernels_of(target), || choir_bridge::read(&files, &options))?;
        Ok(Ok(Pass { kernels, sources }))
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

        let id = id_of(target);
        let own_calls = || macro_calls.iter().filter(|call| call.crate_id == id);
        let record = self.records.entry(id).or_default();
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
        self.products.kernels.extend(listed.into_iter().map(|kernel| RustKernel { crate_id: Some(id), ..kernel }));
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
        Ok(prebuilt::relative(target.src_path.as_std_path(), &package_folder()?))
    }
}
