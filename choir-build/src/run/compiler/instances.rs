//! Makes sure that each name of an instance stands for one piece of code.

use super::namesakes;
use crate::run::hash;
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
            kept.push((about, Err(Error::kernel(message, "rename one", Vec::new()))));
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

fn type_name(about: &About) -> &str {
    about.instance.as_ref().map_or("", |it| &it.type_name)
}
