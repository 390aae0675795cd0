//! Which trials make each row of the summary. `rows.json` keeps that, so that `plot` needs no plan.

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::{cell::Cell, trial::Trial};
use crate::{settings::Protocol, statistics::mean};

pub const ROWS: &str = "rows.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RowLabel {
    pub data: String,
    /// The `data.*` settings that the plan varies.
    pub condition: Cell,
    pub method: String,
    /// The other settings that it sweeps.
    pub swept: Cell,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    #[serde(flatten)]
    pub label: RowLabel,
    /// Whether it is of the models that the update protocol starts from.
    pub is_before_update: bool,
    /// For each seed with no failure, the part and the name of each of its trials.
    pub seeds: Vec<Vec<(String, String)>>,
    pub failed: usize,
}

/// One part's grid, best first.
pub type Ranking<'a> = Vec<Ranked<'a>>;

pub struct Ranked<'a> {
    /// One grid cell's trials, a seed each.
    pub trials: Vec<&'a Trial>,
    /// None if any of them failed.
    pub validation_error: Option<f64>,
}

impl RowLabel {
    /// With any condition, as the tables show it.
    pub fn dataset(&self) -> String {
        format!("{} {}", self.data, self.condition).trim_end().into()
    }
}

/// The rows, and the rankings of any grid.
pub fn gather(trials: &[Trial]) -> Result<(Vec<Row>, Vec<Ranking<'_>>)> {
    let mut rows = Vec::new();
    let mut grids = Vec::new();
    for trials in grouped(trials.iter(), |trial| {
        (trial.row.dataset(), &trial.row.method, trial.row.swept.to_string())
    }) {
        // Each part picks its own winner, since one fold's validation scans are another's test scans.
        let by_part = grouped(trials.iter().copied(), |trial| &trial.part);
        let rankings: Vec<Ranking> =
            by_part.iter().map(|trials| rank(trials)).collect::<Result<_>>()?;
        let winners = rankings.iter().flat_map(|cells| cells[0].trials.iter().copied());
        let mut seeds = grouped(winners, |trial| trial.identity.settings.seed);
        seeds.retain(|trials| trials.iter().all(|trial| trial.has_succeeded()));
        let names = |trials: &Vec<&Trial>| {
            trials.iter().map(|trial| (trial.part.clone(), trial.name.clone())).collect()
        };
        let row = Row {
            label: trials[0].row.clone(),
            is_before_update: false,
            seeds: seeds.iter().map(names).collect(),
            failed: trials.iter().filter(|trial| !trial.has_succeeded()).count(),
        };
        if trials[0].identity.settings.data.protocol == Protocol::Update {
            rows.push(Row { is_before_update: true, ..row.clone() });
        }
        rows.push(row);
        grids.extend(rankings.into_iter().filter(|_| !trials[0].cell.is_empty()));
    }
    Ok((rows, grids))
}

/// What the trials say is odd in their data, once each.
pub fn cautions(trials: &[Trial]) -> Result<Vec<String>> {
    let mut cautions = IndexSet::new();
    for trial in trials.iter().filter(|trial| trial.has_succeeded()) {
        let data = format!("{} {}", trial.row.dataset(), trial.part);
        let lines = trial.folder.summary()?.cautions;
        cautions.extend(lines.iter().map(|line| format!("{}: {line}", data.trim_end())));
    }
    Ok(cautions.into_iter().collect())
}

fn rank<'a>(trials: &[&'a Trial]) -> Result<Ranking<'a>> {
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
