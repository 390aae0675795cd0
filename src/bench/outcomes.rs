//! The summary's rows, scored from their trials' raw predictions.

use anyhow::{Result, ensure};
use indexmap::{IndexMap, IndexSet};

use super::{rows::Row, trial::TRIALS};
use crate::{
    metrics::{self, Metric, Metrics},
    run::{
        self, RunFolder,
        predictions::{self, Prediction},
    },
    statistics::mean,
};

/// The first that a data set has is its headline.
const HEADLINES: [Metric; 3] = [Metric::Mean2d, Metric::RoomPct, Metric::BuildingFloorPct];

/// Each figure's mean and standard deviation over seeds.
pub type Spreads = IndexMap<Metric, (f64, Option<f64>)>;

pub struct Outcome {
    pub row: Row,
    pub seeds: Vec<Repeat>,
    pub figures: Spreads,
    /// Of its errors.
    pub unit: String,
}

/// One seed's test predictions, pooled over the protocol's parts.
#[derive(Default)]
pub struct Repeat {
    pub predictions: Vec<Prediction>,
    /// The fold, device or month that each prediction is from, or nothing.
    pub parts: Vec<String>,
    pub fit_s: f64,
    /// The run folder of its first part.
    pub first_run: Option<RunFolder>,
}

impl Repeat {
    pub fn metrics(&self) -> Metrics {
        let mut figures =
            metrics::summarise(self.predictions.iter().map(|prediction| &prediction.miss));
        figures.insert(Metric::FitSeconds, self.fit_s);
        figures
    }
}

impl Outcome {
    /// `bench` is the benchmark's folder.
    pub fn load(row: Row, bench: &RunFolder) -> Result<Self> {
        let mut seeds = Vec::new();
        let mut unit = String::new();
        for trials in &row.seeds {
            let mut repeat = Repeat::default();
            for (part, name) in trials {
                let mut run = RunFolder::at(bench.file(TRIALS).join(name));
                let file =
                    if row.is_before_update { run::PARENT_PREDICTIONS } else { run::PREDICTIONS };
                ensure!(
                    run.has(file),
                    "{} is missing; run the plan again",
                    run.file(file).display()
                );
                for prediction in predictions::read(&run, file)? {
                    let month = prediction.month.as_ref().filter(|_| part.is_empty());
                    repeat
                        .parts
                        .push(month.map_or_else(|| part.clone(), |month| format!("month-{month}")));
                    repeat.predictions.push(prediction);
                }
                if row.is_before_update {
                    run = RunFolder::at(run.file(run::PARENT_RUN));
                }
                let summary = run.summary()?;
                repeat.fit_s += summary.timings.fit_s / trials.len() as f64;
                unit = summary.unit;
                repeat.first_run.get_or_insert(run);
            }
            seeds.push(repeat);
        }
        Ok(Self { row, figures: spreads(seeds.iter().map(Repeat::metrics).collect()), seeds, unit })
    }

    pub fn dataset(&self) -> String {
        self.row.label.dataset()
    }

    pub fn method(&self) -> String {
        let suffix = if self.row.is_before_update { ", before the update" } else { "" };
        format!("{}{suffix}", self.row.label.method)
    }

    /// As a figure or a printed table names it.
    pub fn short_method(&self) -> String {
        self.method().replacen(".toml", "", 1)
    }

    /// With any swept settings.
    pub fn whole_method(&self) -> String {
        format!("{} {}", self.method(), self.row.label.swept).trim_end().into()
    }

    pub fn headline(&self) -> Option<Metric> {
        HEADLINES.into_iter().find(|name| self.figures.contains_key(name))
    }

    /// What it is compared with: its own model before an update; or else the `baseline` method on the
    /// same scans and with the same settings. The baseline's own settings are compared with its first.
    pub fn baseline_among<'a>(&self, all: &'a [Self], baseline: &str) -> Option<&'a Self> {
        let label = &self.row.label;
        let on_same_scans = || all.iter().filter(|other| other.dataset() == self.dataset());
        let before =
            on_same_scans().find(|other| other.row.is_before_update && other.row.label == *label);
        let is_baseline = |other: &&Self| {
            let theirs = &other.row.label;
            theirs.method == baseline
                && (theirs.swept == label.swept
                    || label.swept.is_empty()
                    || theirs.swept.is_empty()
                    || label.method == baseline)
        };
        before
            .or_else(|| on_same_scans().find(is_baseline))
            .filter(|&other| !std::ptr::eq(other, self))
    }
}

/// The unit of all their errors, or nothing if they differ.
pub fn common_unit<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> &'a str {
    let units: IndexSet<&str> = outcomes
        .into_iter()
        .filter(|outcome| !outcome.seeds.is_empty())
        .map(|outcome| &*outcome.unit)
        .collect();
    if units.len() == 1 { units[0] } else { "" }
}

pub fn spreads(seeds: Vec<Metrics>) -> Spreads {
    let names: IndexSet<&Metric> = seeds.iter().flat_map(Metrics::keys).collect();
    let spread = |name: &Metric| {
        let values: Vec<f64> =
            seeds.iter().filter_map(|figures| figures.get(name).copied()).collect();
        let mean = mean(&values)?;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Some((
            *name,
            (mean, (values.len() > 1).then(|| (squares / (values.len() - 1) as f64).sqrt())),
        ))
    };
    names.into_iter().filter_map(spread).collect()
}
