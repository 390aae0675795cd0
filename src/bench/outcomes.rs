//! Finished trials, gathered by data set and method and scored from their raw predictions.

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};

use super::trial::Trial;
use crate::{
    metrics::{self, Metrics},
    run::{
        self,
        predictions::{self, Prediction},
    },
    statistics::mean,
};

/// One row of the summary.
pub struct Outcome<'a> {
    pub dataset: &'a str,
    pub method: &'a str,
    /// Those for which every part finished.
    pub seeds: Vec<Repeat<'a>>,
    pub failed: usize,
    /// Each part's grid, best first. Empty if there is no grid.
    pub grids: Vec<Vec<Ranked<'a>>>,
}

/// One seed's test predictions, pooled over the protocol's parts.
#[derive(Default)]
pub struct Repeat<'a> {
    pub predictions: Vec<Prediction>,
    /// The part that each prediction is from.
    pub parts: Vec<&'a str>,
    pub fit_s: f64,
}

pub struct Ranked<'a> {
    /// One grid cell's trials, a seed each.
    pub trials: Vec<&'a Trial>,
    /// None if any of them failed.
    pub validation_error: Option<f64>,
}

impl Repeat<'_> {
    pub fn metrics(&self) -> Metrics {
        metrics::summarise(self.predictions.iter().map(|prediction| &prediction.miss))
    }
}

pub fn gather(trials: &[Trial]) -> Result<Vec<Outcome<'_>>> {
    let rows = grouped(trials.iter(), |trial| (&trial.dataset, &trial.method));
    rows.into_iter().map(|trials| outcome(&trials)).collect()
}

/// What the trials say is odd in their data, once each.
pub fn cautions(trials: &[Trial]) -> Result<Vec<String>> {
    let mut cautions = IndexSet::new();
    for trial in trials.iter().filter(|trial| trial.has_succeeded()) {
        let data = format!("{} {}", trial.dataset, trial.part);
        let lines = trial.folder.summary()?.cautions;
        cautions.extend(lines.iter().map(|line| format!("{}: {line}", data.trim_end())));
    }
    Ok(cautions.into_iter().collect())
}

fn outcome<'a>(trials: &[&'a Trial]) -> Result<Outcome<'a>> {
    // Each part picks its own winner, since one fold's validation scans are another's test scans.
    let by_part = grouped(trials.iter().copied(), |trial| &trial.part);
    let grids: Vec<Vec<Ranked>> =
        by_part.into_iter().map(|trials| rank(&trials)).collect::<Result<_>>()?;
    let winners = grids.iter().flat_map(|cells| cells[0].trials.iter().copied());

    let mut seeds = Vec::new();
    for trials in grouped(winners, |trial| trial.identity.settings.seed) {
        if trials.iter().all(|trial| trial.has_succeeded()) {
            let mut repeat = Repeat::default();
            for trial in &trials {
                repeat.predictions.extend(predictions::read(&trial.folder, run::PREDICTIONS)?);
                repeat.parts.resize(repeat.predictions.len(), &trial.part);
                repeat.fit_s += trial.folder.summary()?.timings.fit_s / trials.len() as f64;
            }
            seeds.push(repeat);
        }
    }
    Ok(Outcome {
        dataset: &trials[0].dataset,
        method: &trials[0].method,
        seeds,
        failed: trials.iter().filter(|trial| !trial.has_succeeded()).count(),
        grids: if trials[0].cell.is_empty() { Vec::new() } else { grids },
    })
}

fn rank<'a>(trials: &[&'a Trial]) -> Result<Vec<Ranked<'a>>> {
    let mut cells = Vec::new();
    for trials in grouped(trials.iter().copied(), |trial| &trial.cell) {
        let error = |trial: &&Trial| {
            Ok(if trial.has_succeeded() { trial.folder.summary()?.validation_error } else { None })
        };
        let errors: Option<Vec<f64>> = trials.iter().map(error).collect::<Result<_>>()?;
        cells.push(Ranked { validation_error: errors.and_then(|errors| mean(&errors)), trials });
    }
    let error = |cell: &Ranked| cell.validation_error.unwrap_or(f64::INFINITY);
    cells.sort_by(|a, b| error(a).total_cmp(&error(b)));
    Ok(cells)
}

/// In order of first appearance.
pub fn grouped<T, K: std::hash::Hash + Eq>(
    items: impl Iterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut groups = IndexMap::<K, Vec<T>>::new();
    items.for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups.into_values().collect()
}
