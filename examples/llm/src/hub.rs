//! Downloads from the model hub, into the cache that its other clients use too.

use anyhow::Result;
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::repository::RepoTypeModel;
use hf_hub::{HFClientSync, HFError, HFRepositorySync};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use std::path::PathBuf;

pub struct Repository(HFRepositorySync<RepoTypeModel>);

impl Repository {
    pub fn new(owner: &str, model: &str) -> Result<Self> {
        Ok(Self(HFClientSync::new()?.model(owner, model)))
    }

    /// The file's place in the cache, unless the model has no such file.
    pub fn fetch(&self, file: &str) -> Result<Option<PathBuf>> {
        let request = || self.0.download_file().filename(file);
        let found = match request().local_files_only(true).send() {
            Err(HFError::LocalEntryNotFound { .. }) => {
                let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {eta} left")?;
                let bar = ProgressBar::no_length().with_style(style);
                let found = request().progress(Download { file: file.into(), bar: bar.clone() }).send();
                bar.finish_and_clear();
                found
            }
            cached => cached,
        };
        match found {
            Err(HFError::EntryNotFound { .. }) => Ok(None),
            found => Ok(Some(found?)),
        }
    }
}

struct Download {
    file: String,
    bar: ProgressBar,
}

impl Download {
    /// Only a terminal can show a bar, so a log gets a line for each tenth of a large file.
    fn reach(&self, bytes: u64) {
        let total = self.bar.length().unwrap_or(0);
        let tenths = |bytes: u64| bytes / (total / 10).max(1 << 20);
        if self.bar.is_hidden() && tenths(bytes) > tenths(self.bar.position()) {
            eprintln!("  {} of {}", HumanBytes(bytes), HumanBytes(total));
        }
        self.bar.set_position(bytes.max(self.bar.position()));
    }
}

impl ProgressHandler for Download {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else { return };
        match *event {
            DownloadEvent::Start { total_bytes, .. } => {
                eprintln!("downloading {} ({})", self.file, HumanBytes(total_bytes));
                self.bar.set_length(total_bytes);
            }
            DownloadEvent::Progress { ref files } => files.iter().for_each(|file| self.reach(file.bytes_completed)),
            DownloadEvent::AggregateProgress { bytes_completed, .. } => self.reach(bytes_completed),
            DownloadEvent::Complete => {}
        }
    }
}
