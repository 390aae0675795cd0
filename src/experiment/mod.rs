//! One run, from survey to run folder: split, fit, calibrate, refit, score, save.

mod cautions;
mod fit;
mod journal;
mod outputs;
mod protocol;

use std::{path::Path, sync::atomic::AtomicBool, time::Duration};

use anyhow::{Context, Result, ensure};
use tch::Device;

pub use cautions::answer_cautions;
pub use protocol::Parts;

use crate::{
    backend::{self, DeviceChoice, Mode},
    method, metrics, report,
    run::{self, Checkpoint, DataHashes, Identity, RunFolder, Summary, Timings, Versions},
    settings::Settings,
    survey::{Dataset, Inspection},
    train::{PhaseName, Record},
};
use journal::RunJournal;

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub dataset: &'a Dataset,
    pub inspection: &'a Inspection,
    pub settings: &'a Settings,
    pub device: Device,
    /// What `--device` said, unless that was `auto`.
    pub device_flag: Option<DeviceChoice>,
    pub threads: usize,
    /// None for a new folder under `runs/`.
    pub out: Option<&'a Path>,
    pub resume: bool,
    pub checkpoint_every: Duration,
    /// Once set, the run saves itself and ends with [`Stopped`].
    pub stop: &'a AtomicBool,
}

pub enum Event<'a> {
    Note(&'a str),
    Step { phase: PhaseName, step: usize, steps: usize },
    Record(&'a Record),
}

/// It is called from the threads that train, by one at a time.
pub type OnEvent<'a> = &'a mut (dyn FnMut(Event) + Send);

/// Not a failure: the work is saved, and this says how to go on.
#[derive(Debug)]
pub struct Stopped(pub String);

impl std::fmt::Display for Stopped {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Stopped {}

pub fn data_hashes(dataset: &Dataset) -> DataHashes {
    let test = dataset.test.as_ref().map(|test| test.sha256());
    DataHashes {
        train: dataset.train.sha256(),
        test,
        degrees: dataset.units.degrees,
        unit_m: dataset.units.unit_m().filter(|&metres| metres != 1.0),
    }
}

pub fn run(job: &Job, on_event: OnEvent) -> Result<(RunFolder, Summary)> {
    let Job { dataset, settings, .. } = *job;
    method::named_in(settings)?;
    let parts = Parts::of(dataset, settings).with_context(|| dataset.title())?;
    let identity = Identity { settings: settings.clone(), data: data_hashes(dataset) };
    let folder = match job.out {
        Some(path) => RunFolder::at(path),
        None => RunFolder::create_numbered(dataset.description.name.as_deref().unwrap_or("run"))?,
    };

    if job.resume && folder.is_finished() {
        check_resumable(&folder, &identity, &folder.identity()?)?;
        on_event(Event::Note("This run had already finished."));
        let summary = folder.summary()?;
        return Ok((folder, summary));
    }
    ensure!(
        job.resume || folder.is_unused(),
        "{} already exists, and a run never overwrites; choose another --out, or add --resume to finish an unfinished run",
        folder.path().display()
    );
    backend::process::keep_freed_memory();
    let _claim = folder.claim()?;
    parts.notes.iter().for_each(|note| on_event(Event::Note(note)));
    let journal = RunJournal::open(job, &folder, identity.clone(), on_event)?;
    outputs::describe_run(job, &folder)?;

    let (locator, validation_misses) = fit::fit_and_calibrate(job, &parts, &folder, &journal)?;
    let builds = journal.builds();
    let timings = journal.finish()?;

    // Only from here on is the test split looked at.
    let outputs::Tested { misses: test, cautions, seconds: predict_s } =
        outputs::save(job, &folder, &locator, &parts, &identity.data.train)?;
    let baseline = fit::baseline(job, &parts, &locator, &journal)?;
    let summary = Summary {
        data: dataset.title(),
        simulated: dataset.description.simulated,
        split: parts.split.clone(),
        validation_split: parts.validation_split.clone(),
        test_scans: test.len(),
        cautions: [parts.cautions.clone(), cautions].concat(),
        test: metrics::summarise(&test),
        validation: metrics::summarise(&validation_misses),
        validation_error: metrics::ranking_error(&validation_misses),
        network_alone: outputs::network_alone(&locator, &parts),
        knn: locator.estimator().neighbour_rule().or(baseline.as_ref().map(|(rule, _)| *rule)),
        baseline: baseline.map(|(_, figures)| figures).unwrap_or_default(),
        seed: settings.seed,
        device: backend::describe(job.device),
        precision: Mode::for_training(&settings.train).precision,
        threads: job.threads,
        versions: Versions {
            latentloc: env!("CARGO_PKG_VERSION").into(),
            libtorch: backend::libtorch_version().into(),
            builds,
        },
        data_sha256: identity.data,
        timings: Timings { predict_s, ..timings },
    };
    folder.write_json(run::METRICS, &summary)?;
    report::draw_run(&folder, &folder)?;
    Checkpoint::remove(&folder)?;
    Ok((folder, summary))
}

fn check_resumable(folder: &RunFolder, identity: &Identity, earlier: &Identity) -> Result<()> {
    identity
        .check_continues(earlier)
        .with_context(|| format!("cannot resume {}", folder.path().display()))
}
