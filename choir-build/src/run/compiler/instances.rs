//! Makes sure that each name of an instance stands for one piece of code.

use super::namesakes;
use super::project::Project;
use crate::run::products::CrateInstances;
use crate::run::{self, hash};
use choir_abi::instances::plain_name;
use choir_compiler::rust::About;
use choir_compiler::{Error, Result, Unit};
use std::path::PathBuf;

type Instance = (About, Result<Unit>);

/// Keeps one instance for each name. It is refused if the name could also mean other code.
pub(super) fn without_twins(instances: Vec<Instance>, sources: &[PathBuf]) -> Vec<Instance> {
    let type_names: Vec<&str> = instances.iter().map(|(about, _)| type_name(about)).collect();
    let namesakes = namesakes::find(sources, &type_names);
    let mut kept: Vec<Instance> = Vec::new();
    for (about, unit) in instances {
        let name = plain_name(type_name(&about));
        if let Some(found) = namesakes.iter().find(|it| it.are_in(type_name(&about))) {
            let (function, file) = (&found.function, found.file.display());
            let message = format!(
                "`{function}` in {file} has two types named `{}`, and a launch of `{name}` cannot tell them apart",
                found.name
            );
            kept.retain(|(other, _)| other.instance != about.instance);
            kept.push((
                about,
                Err(Error::kernel(message, "rename one, or put each in a function of its own", Vec::new())),
            ));
        } else if let Some((_, twin)) = kept.iter_mut().find(|(other, _)| other.instance == about.instance) {
            if twin.is_ok() && twin.as_ref().ok().map(hash) != unit.as_ref().ok().map(hash) {
                let message = format!("two instances with different code are both called `{name}`");
                let help = "if one macro call makes copies of a `closure!`, write each out; if two types have one path, rename one";
                *twin = Err(Error::kernel(message, help, Vec::new()));
            }
        } else {
            kept.push((about, unit));
        }
    }
    kept
}

/// The tables of the crates that call no macro are all linked together, so those crates' types must have other paths.
pub(super) fn refuse_shared_names(all: &[CrateInstances], project: &Project) -> run::Result<()> {
    let together: Vec<&CrateInstances> = all.iter().filter(|it| !it.has_macros).collect();
    let names: Vec<String> = project.crates().iter().map(|it| format!("{}::", it.name.replace('-', "_"))).collect();
    let is_shared = |name: &&String| names.iter().filter(|other| other == name).count() > 1;
    for (index, one) in together.iter().enumerate() {
        for other in &together[..index] {
            let mut in_both = one.kernels.iter().filter(|it| other.kernels.iter().any(|twin| twin.key == it.key));
            // A key starts with the kernel's own path.
            let arguments = |key: &str| key.split_once('<').map_or(String::new(), |(_, rest)| rest.to_owned());
            if let Some(kernel) =
                in_both.find(|it| names.iter().filter(is_shared).any(|name| arguments(&it.key).contains(name)))
            {
                return Err(run::Error::Setup(format!(
                    "{} and {} are crates of one name, and a launch of `{}` cannot tell their types apart\n\
                     help: rename one of the two",
                    other.root, one.root, kernel.name
                )));
            }
        }
    }
    Ok(())
}

fn type_name(about: &About) -> &str {
    about.instance.as_ref().map_or("", |it| &it.type_name)
}
