//! A model's files, in a folder or on the hub.

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use std::path::{Path, PathBuf};

pub struct Files {
    name: String,
    place: Place,
}

enum Place {
    Folder,
    #[cfg(feature = "hub")]
    Hub(crate::hub::Repository),
}

impl Files {
    /// `name` is a folder, or else `OWNER/MODEL` on the hub.
    pub fn open(name: &str) -> Result<Self> {
        let is_word = |part: &str| part.starts_with(char::is_alphanumeric) && !part.contains(['/', '\\']);
        let place = match name.split_once('/') {
            _ if Path::new(name).is_dir() => Place::Folder,
            Some((owner, model)) if is_word(owner) && is_word(model) => Self::on_hub(owner, model)?,
            _ => bail!("`{name}` is neither a folder nor a name on the hub, which is OWNER/MODEL"),
        };
        Ok(Self { name: name.into(), place })
    }

    #[cfg(feature = "hub")]
    fn on_hub(owner: &str, model: &str) -> Result<Place> {
        crate::hub::Repository::new(owner, model).map(Place::Hub)
    }

    #[cfg(not(feature = "hub"))]
    fn on_hub(owner: &str, model: &str) -> Result<Place> {
        bail!("`{owner}/{model}` is no folder. To download it from the hub, build with `--features hub`")
    }

    /// Where a file is on this machine, if the model has it.
    pub fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        match &self.place {
            Place::Folder => Ok(Some(Path::new(&self.name).join(file)).filter(|path| path.exists())),
            #[cfg(feature = "hub")]
            Place::Hub(hub) => hub.fetch(file).with_context(|| format!("cannot download {file} of `{}`", self.name)),
        }
    }

    pub fn require(&self, file: &str) -> Result<PathBuf> {
        self.find(file)?.with_context(|| self.lacks(file))
    }

    pub(crate) fn json<T: DeserializeOwned>(&self, file: &str) -> Result<Option<T>> {
        let Some(path) = self.find(file)? else { return Ok(None) };
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(&path)?)?);
        read().map(Some).with_context(|| format!("cannot read {}", path.display()))
    }

    pub(crate) fn lacks(&self, file: &str) -> String {
        format!("`{}` has no {file}", self.name)
    }
}
