//! What a run leaves in its folder, besides its history and metrics.

use std::time::Instant;

use anyhow::Result;

use super::{Job, Parts, answer_cautions};
use crate::{
    backend,
    estimate::Answer,
    features::Examples,
    locate::Locator,
    metrics::{self, Metrics, Miss},
    run::{self, DataFacts, ModelFile, RunFolder, plans, predictions, samples},
    survey::{Dataset, Survey},
};

const CODES_KEPT: usize = 1000;
const RECONSTRUCTIONS_KEPT: usize = 8;

pub fn describe_run(job: &Job, folder: &RunFolder) -> Result<()> {
    folder.write(run::CONFIG, job.settings.to_toml())?;
    folder.write(run::DATASET, toml::to_string(&job.dataset.description)?)?;
    plans::write(folder, &job.dataset.plans)?;
    folder.write_json(run::SURVEY, job.inspection)
}

#[derive(Default)]
pub struct Tested {
    pub misses: Vec<Miss>,
    pub cautions: Vec<String>,
    /// That locating the test scans took.
    pub seconds: f64,
}

/// An update goes on reading scans as its `parent` did, unless its own data says otherwise.
pub fn data_facts(dataset: &Dataset, sha256: &str, parent: Option<&DataFacts>) -> DataFacts {
    let mut columns = parent.map(|parent| parent.columns.clone()).unwrap_or_default();
    columns.extend(dataset.description.read.columns.clone());
    DataFacts {
        title: dataset.title(),
        sha256: sha256.into(),
        units: dataset.units,
        not_heard: dataset.not_heard().or(parent.and_then(|parent| parent.not_heard)),
        columns,
    }
}

/// Saves the model and what it makes of the test split.
pub fn save(
    job: &Job,
    folder: &RunFolder,
    locator: &Locator,
    parts: &Parts,
    facts: DataFacts,
) -> Result<Tested> {
    ModelFile::save(folder, locator, facts)?;
    if locator.autoencoder().is_ok() {
        save_samples(job, folder, locator, parts.test.as_ref().unwrap_or(&parts.train))?;
    }
    let Some(test) = parts.test.as_ref().filter(|_| locator.check_can_locate().is_ok()) else {
        return Ok(Default::default());
    };
    save_predictions(folder, run::PREDICTIONS, locator, test)
}

/// Scores the locator on held-out scans, and saves its answers as `file`.
pub fn save_predictions(
    folder: &RunFolder,
    file: &str,
    locator: &Locator,
    test: &Survey,
) -> Result<Tested> {
    let started = Instant::now();
    let (answers, misses) = locator.score(test)?;
    let seconds = started.elapsed().as_secs_f64();
    let format = predictions::Format::of(&locator.features().atlas, &test.labels);
    predictions::write(folder, file, format, test, &answers, &misses)?;
    let cautions = answer_cautions(&locator.features().vocabulary, test, &answers);
    Ok(Tested { misses: misses.into_iter().flatten().collect(), cautions, seconds })
}

/// The test figures of the first network's head by itself, where the model is more than that.
pub fn network_alone(locator: &Locator, parts: &Parts) -> Metrics {
    let Some(test) = parts.test.as_ref().filter(|_| locator.check_can_locate().is_ok()) else {
        return Metrics::new();
    };
    let features = locator.features();
    let scans = features.vocabulary.scans_of(test);
    let Some(spots) = locator.estimator().network_alone(&scans) else { return Metrics::new() };
    let answers = Answer::all_uncalibrated(spots, &scans, features);
    metrics::summarise(metrics::misses(&answers, test, features).iter().flatten())
}

fn save_samples(job: &Job, folder: &RunFolder, locator: &Locator, survey: &Survey) -> Result<()> {
    let vocabulary = &locator.features().vocabulary;
    let sample = survey.evenly_spaced(CODES_KEPT);
    samples::write_codes(folder, &sample.labels, &locator.codes(&vocabulary.scans_of(&sample))?)?;

    if locator.decoder().is_err() {
        return Ok(());
    }
    let _no_gradients = tch::no_grad_guard();
    let encoding = &locator.features().encoding;
    let mut sample = survey.evenly_spaced(RECONSTRUCTIONS_KEPT);
    sample.labels.fill(Default::default());
    let examples = Examples::new(&sample, locator.features(), job.device);
    backend::seed_torch(job.settings.seed);
    let batch = examples.whole(&job.settings.corruption);
    let values = encoding.values(&batch.db_above_floor);
    let stages = [
        vocabulary.scans_of(&sample),
        encoding.scans(&encoding.levels(&batch.corrupted.to_dense(), Some(&values))),
        locator.rebuild(&batch.corrupted, &values)?,
    ];
    samples::write_reconstructions(folder, &vocabulary.access_points, &stages)
}
