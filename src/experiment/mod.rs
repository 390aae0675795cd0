//! One run, from survey to run folder: split, fit, calibrate, refit, score, save.

mod cautions;
mod command;
mod division;
mod fit;
mod gone;
mod journal;
mod outputs;
mod outside;
mod parent;
mod protocol;
mod scoring;
mod update;

use std::{path::Path, sync::atomic::AtomicBool, time::Duration};

use anyhow::{Context, Result, ensure};
use tch::Device;

pub use cautions::answer_cautions;
pub use command::OutsideCommand;
pub use outside::write_split;
pub use protocol::Parts;
pub use scoring::score_answers;

use crate::{
    backend::{self, DeviceChoice, Mode},
    method,
    metrics::{self, Metrics},
    report::{self, PlotOptions},
    run::{self, Checkpoint, DataHashes, Identity, RunFolder, Summary, Timings, Versions},
    settings::{Protocol, Settings},
    survey::{Dataset, Inspection},
    train::{PhaseName, Record},
};
use journal::RunJournal;
use outputs::Tested;
use parent::Parent;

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
    /// The run to update.
    pub from: Option<&'a Path>,
    /// An outside method, in place of the settings' own.
    pub command: Option<&'a OutsideCommand>,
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
        parent: None,
        command: None,
    }
}

pub fn run(job: &Job, on_event: OnEvent) -> Result<(RunFolder, Summary)> {
    let Job { dataset, settings, .. } = *job;
    method::named_in(settings)?;
    let (mut parent, mut parts) = match job.from {
        Some(path) => Parent::open(job, path).map(|(parent, parts)| (Some(parent), parts))?,
        None => (None, Parts::of(dataset, settings).with_context(|| dataset.title())?),
    };
    let parent_sha256 = parent.as_ref().map(|parent| parent.lineage.sha256.clone());
    let data = DataHashes {
        parent: parent_sha256,
        command: job.command.map(OutsideCommand::sha256).transpose()?,
        ..data_hashes(dataset)
    };
    let identity = Identity { settings: settings.clone(), data };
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
    let journal = RunJournal::open(job, &folder, identity.clone(), on_event)?;
    if let Some(parent) = &parent {
        parent.lineage.write(&folder)?;
    }
    outputs::describe_run(job, &folder)?;
    if parent.is_none() && settings.data.protocol == Protocol::Update {
        let (trained, for_update) = Parent::train(job, &folder, &journal)?;
        trained.lineage.write(&folder)?;
        parent = Some(trained);
        parts = for_update;
    }
    parts.notes.iter().for_each(|note| journal.show(Event::Note(note)));

    let summary = match job.command {
        Some(command) => {
            let (tested, fit_s) = outside::run_command(command, job, &parts, &folder)?;
            summary(
                job,
                &parts,
                tested,
                identity.data,
                &journal,
                Timings { fit_s, ..Timings::default() },
            )
        }
        None => train_and_test(job, &parts, parent.as_ref(), identity.data, &folder, &journal)?,
    };
    folder.write_json(run::METRICS, &summary)?;
    report::draw_run(&folder, &folder, &PlotOptions::default())?;
    Checkpoint::remove(&folder)?;
    Ok((folder, summary))
}

fn train_and_test(
    job: &Job,
    parts: &Parts,
    parent: Option<&Parent>,
    data: DataHashes,
    folder: &RunFolder,
    journal: &RunJournal,
) -> Result<Summary> {
    let (locator, validation_misses) =
        fit::final_model(job, parts, parent.map(|parent| &parent.locator), folder, journal)?;
    let timings = journal.finish()?;

    // Only from here on is the test split looked at.
    let facts = outputs::data_facts(job.dataset, &data.train, parent.map(|parent| &parent.facts));
    let tested = outputs::save(job, folder, &locator, parts, facts)?;
    let baseline = fit::baseline(job, parts, &locator, folder, journal)?;
    Ok(Summary {
        validation: metrics::summarise(&validation_misses),
        validation_error: metrics::ranking_error(&validation_misses),
        network_alone: outputs::network_alone(&locator, parts),
        reconstruction: locator.reconstruction_figures(parts.test.as_ref().unwrap_or(&parts.train)),
        parent: parent.map(|parent| parent.score(folder, parts)).transpose()?.unwrap_or_default(),
        knn: locator.estimator().neighbour_rule().or(baseline.as_ref().map(|(rule, _)| *rule)),
        baseline: baseline.map(|(_, figures)| figures).unwrap_or_default(),
        ..summary(job, parts, tested, data, journal, timings)
    })
}

/// What can be said of any method's run.
fn summary(
    job: &Job,
    parts: &Parts,
    tested: Tested,
    data: DataHashes,
    journal: &RunJournal,
    timings: Timings,
) -> Summary {
    let Job { dataset, settings, .. } = *job;
    Summary {
        data: dataset.title(),
        simulated: dataset.description.simulated,
        split: parts.split.clone(),
        validation_split: parts.validation_split.clone(),
        test_scans: tested.misses.len(),
        unit: dataset.units.error_unit().into(),
        cautions: [parts.cautions.clone(), tested.cautions].concat(),
        test: metrics::summarise(&tested.misses),
        validation: Metrics::new(),
        validation_error: None,
        network_alone: Metrics::new(),
        reconstruction: None,
        parent: Metrics::new(),
        knn: None,
        baseline: Metrics::new(),
        seed: settings.seed,
        device: backend::describe(job.device),
        precision: Mode::for_training(&settings.train).precision,
        threads: job.threads,
        versions: Versions {
            latentloc: env!("CARGO_PKG_VERSION").into(),
            libtorch: backend::libtorch_version().into(),
            builds: journal.builds(),
        },
        data_sha256: data,
        timings: Timings { predict_s: tested.seconds, ..timings },
    }
}

fn check_resumable(folder: &RunFolder, identity: &Identity, earlier: &Identity) -> Result<()> {
    identity
        .check_continues(earlier)
        .with_context(|| format!("cannot resume {}", folder.path().display()))
}
