//! The stored run that an update goes on from.

use std::path::{self, Path};

use anyhow::{Context, Result};

use super::{Job, Parts, journal::RunJournal, outputs};
use crate::{
    locate::Locator,
    metrics::{self, Metrics},
    run::{self, DataFacts, Lineage, ModelFile, RunFolder},
    settings::Protocol,
};

pub struct Parent {
    pub locator: Locator,
    pub facts: DataFacts,
    pub lineage: Lineage,
}

impl Parent {
    /// Opens the run at `path`, and divides the job's data for an update of it.
    pub fn open(job: &Job, path: &Path) -> Result<(Self, Parts)> {
        let folder = RunFolder::at(path);
        let (locator, facts) = ModelFile::load(&folder, job.device)?;
        let mut lineage = Lineage {
            run: path::absolute(path)?,
            sha256: ModelFile::sha256(&folder)?,
            ..Lineage::default()
        };
        let parts = Parts::for_update(job.dataset, job.settings, &locator, &mut lineage)
            .with_context(|| {
                format!("cannot update {} with {}", path.display(), job.dataset.title())
            })?;
        Ok((Self { locator, facts, lineage }, parts))
    }

    /// Trains the parent of the update protocol, or finishes it, and opens it.
    pub fn train(job: &Job, folder: &RunFolder, journal: &RunJournal) -> Result<(Self, Parts)> {
        let mut settings = job.settings.clone();
        settings.data.protocol = Protocol::Official;
        settings.baseline = false;
        let path = folder.file(run::PARENT_RUN);
        super::run(
            &Job { settings: &settings, out: Some(&path), resume: true, ..*job },
            &mut |event| journal.show(event),
        )?;
        journal.restart_clock();
        Self::open(job, &path)
    }

    /// Saves its answers for the update's test scans, and returns their figures.
    pub fn score(&self, folder: &RunFolder, parts: &Parts) -> Result<Metrics> {
        let Some(test) = &parts.test else { return Ok(Metrics::new()) };
        let tested =
            outputs::save_predictions(folder, run::PARENT_PREDICTIONS, &self.locator, test)?;
        Ok(metrics::summarise(&tested.misses))
    }
}
