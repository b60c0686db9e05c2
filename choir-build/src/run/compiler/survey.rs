//! Decides how much of each of a package's crates the device pass compiles.
//!
//! A crate is open if it, or a crate that it uses, has a generic kernel with no list of instances, or a `closure!`. Only
//! then is its host code worth compiling.

use super::device_pass::Reach;
use super::project::{Project, id_of, is_library, is_shipped, is_test};
use super::sources::{self, Mentions};
use super::users_of_choir;
use cargo_metadata::{DependencyKind, Target};
use choir_abi::instances::MacroCall;
use std::cell::OnceCell;
use std::path::PathBuf;

/// What the passes so far have shown. The library comes first.
pub(super) struct Survey<'a> {
    project: &'a Project,
    library_sources: Vec<PathBuf>,
    /// Whether the library or the dependencies make every other crate open, once that is known.
    pub is_open: Option<bool>,
    dev_dependencies_may_be_open: OnceCell<bool>,
}

pub(super) struct Plan {
    /// `None` if the crate needs no device pass now.
    pub reach: Option<Reach>,
    /// Whether the crate seems to have code for devices. If not, nobody promised that it compiles for them.
    pub has_device_code: bool,
    /// Whether others' kernels could make it open.
    pub may_be_open: bool,
    mentions: Option<Mentions>,
}

impl Plan {
    /// `sources` are those that the pass read.
    pub fn has_tests(&self, target: &Target, sources: &[PathBuf]) -> bool {
        is_test(target) || self.mentions.map_or_else(|| sources::has_tests(sources), |it| it.tests)
    }
}

impl<'a> Survey<'a> {
    pub fn new(project: &'a Project) -> Self {
        Self { project, library_sources: Vec::new(), is_open: None, dev_dependencies_may_be_open: OnceCell::new() }
    }

    /// `was_open` tells of the last build.
    pub fn plan(&self, target: &Target, was_open: bool) -> Plan {
        let as_before = if was_open { Reach::Launches } else { Reach::Kernels };
        if is_library(target) {
            return Plan { reach: Some(as_before), has_device_code: true, may_be_open: false, mentions: None };
        }
        let mentions = sources::mentions(self.project, target, &self.library_sources);
        let may_be_open = self.may_be_open(target, mentions);
        let reach = if !is_test(target) {
            let is_open = mentions.closures || (may_be_open && self.is_open == Some(true));
            if is_open { Some(Reach::Launches) } else { (mentions.kernels || may_be_open).then_some(as_before) }
        } else if may_be_open && !mentions.macros {
            Some(Reach::Tests)
        } else {
            // Its macros ask for the rest when it is built, so that other builds do not wait for it.
            mentions.kernels.then_some(Reach::Kernels)
        };
        Plan { reach, has_device_code: mentions.kernels || mentions.closures, may_be_open, mentions: Some(mentions) }
    }

    /// Takes in what a pass over `target` found.
    pub fn learn(&mut self, target: &Target, calls: &[MacroCall], sources: &[PathBuf]) {
        let mut open = calls.iter().filter(|call| call.kind.is_open());
        if is_library(target) {
            self.library_sources = sources.to_vec();
            self.is_open = Some(open.next().is_some());
        } else if target.is_bin() {
            self.is_open = Some(open.any(|call| call.crate_id != id_of(target)));
        }
    }

    pub fn dev_dependencies_may_be_open(&self) -> bool {
        let find = || users_of_choir::any_among(self.project, DependencyKind::Development);
        *self.dev_dependencies_may_be_open.get_or_init(find)
    }

    fn may_be_open(&self, target: &Target, mentions: Mentions) -> bool {
        // Another workspace builds none of this package's tests and examples.
        if !is_shipped(target) && !mentions.macros && self.project.consumer != self.project.root {
            return false;
        }
        let through_dev_dependencies = || !is_shipped(target) && mentions.macros && self.dev_dependencies_may_be_open();
        self.is_open.unwrap_or_else(|| users_of_choir::any_among(self.project, DependencyKind::Normal))
            || through_dev_dependencies()
    }
}
