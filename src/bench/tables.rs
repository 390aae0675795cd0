//! A benchmark's tables.

use indexmap::{IndexMap, IndexSet};

use super::{
    bootstrap::{self, Interval},
    outcomes::{Outcome, Spreads, spreads},
    rows::{Ranking, grouped},
};
use crate::{
    metrics::{self, Metric, Metrics},
    report::text_table::{TextTable, decimals_for, figure},
};

const SHOWN: [Metric; 7] = [
    Metric::Mean2d,
    Metric::Mean3d,
    Metric::P952d,
    Metric::BuildingFloorPct,
    Metric::RoomPct,
    Metric::Coverage90,
    Metric::FitSeconds,
];

/// An outcome with the intervals of its headline figure.
pub struct Line<'a> {
    pub outcome: &'a Outcome,
    pub interval: Option<Interval>,
    /// Its baseline, and its figure less that one's.
    pub difference: Option<(&'a Outcome, Interval)>,
}

impl<'a> Line<'a> {
    pub fn all_of(outcomes: &'a [Outcome], baseline: &str) -> Vec<Self> {
        let line = |outcome: &'a Outcome| {
            let metric = outcome.headline();
            let compare =
                |other: &'a Outcome| Some((other, bootstrap::compare(outcome, other, metric?)?));
            Self {
                outcome,
                interval: metric.and_then(|metric| bootstrap::interval(outcome, metric, None)),
                difference: outcome.baseline_among(outcomes, baseline).and_then(compare),
            }
        };
        outcomes.iter().map(line).collect()
    }
}

/// The main figures that any of the lines has.
pub fn shown_metrics(lines: &[Line]) -> Vec<Metric> {
    SHOWN
        .into_iter()
        .filter(|name| lines.iter().any(|line| line.outcome.figures.contains_key(name)))
        .collect()
}

/// Such as `5.89 ± 0.04`.
pub fn with_deviation(figures: &Spreads, metric: Metric) -> String {
    match figures.get(&metric) {
        Some((mean, Some(deviation))) if metric != Metric::FitSeconds => {
            let decimals = decimals_for(*mean);
            format!("{mean:.decimals$} ± {deviation:.decimals$}")
        }
        found => figure(found.map(|&(mean, _)| mean)),
    }
}

/// For people. Columns with nothing to say are left out.
pub fn readable(lines: &[Line]) -> TextTable {
    let metrics = shown_metrics(lines);
    let labels = ["dataset", "method", "setting", "seeds", "failed"].map(String::from);
    let header = labels.into_iter().chain(metrics.iter().map(Metric::to_string));
    let mut table = TextTable::new(header, 3);
    for Line { outcome, .. } in lines {
        let mut cells = vec![
            outcome.dataset(),
            outcome.method(),
            outcome.row.label.swept.to_string(),
            outcome.seeds.len().to_string(),
            outcome.row.failed.to_string(),
        ];
        cells.extend(metrics.iter().map(|&metric| with_deviation(&outcome.figures, metric)));
        table.rows.push(cells);
    }
    let ends = |line: &Line| {
        line.interval
            .map(|found| format!("{} to {}", figure(Some(found.low)), figure(Some(found.high))))
    };
    table.insert_column(
        6.min(table.header.len()),
        "95% interval",
        lines.iter().map(|line| ends(line).unwrap_or_default()),
    );
    table.remove_column_if("failed", |cell| cell == "0");
    table.remove_column_if("setting", str::is_empty);
    table
}

/// Every figure; then the headline's interval, and the value of each setting that the plan varies.
pub fn summary(lines: &[Line]) -> TextTable {
    let row = |Line { outcome, .. }: &Line| {
        let labels = [
            outcome.dataset(),
            outcome.method(),
            outcome.seeds.len().to_string(),
            outcome.row.failed.to_string(),
        ];
        (labels.into(), outcome.figures.clone())
    };
    let mut table =
        exact(&["dataset", "method", "seeds", "failed"], &Vec::from_iter(lines.iter().map(row)));
    for metric in
        IndexSet::<Metric>::from_iter(lines.iter().filter_map(|line| line.outcome.headline()))
    {
        for (suffix, end) in
            [("low", (|found| found.low) as fn(Interval) -> f64), ("high", |found| found.high)]
        {
            let cell = |line: &Line| {
                precisely(
                    line.interval.filter(|_| line.outcome.headline() == Some(metric)).map(end),
                )
            };
            table.insert_column(
                table.header.len(),
                &format!("{metric}_{suffix}"),
                lines.iter().map(cell),
            );
        }
    }
    let varied = |line: &Line| super::sweeps::varied(line.outcome);
    for key in IndexSet::<String>::from_iter(
        lines.iter().flat_map(|line| varied(line).0).map(|(key, _)| key),
    ) {
        let cell =
            |line: &Line| varied(line).get(&key).map(super::cell::value_text).unwrap_or_default();
        table.insert_column(table.header.len(), &key, lines.iter().map(cell));
    }
    table
}

/// Every figure, with its deviation as `NAME_sd`.
fn exact(labels: &[&str], rows: &[(Vec<String>, Spreads)]) -> TextTable {
    let names: IndexSet<&Metric> = rows.iter().flat_map(|(_, figures)| figures.keys()).collect();
    let columns = names.iter().flat_map(|name| [name.to_string(), format!("{name}_sd")]);
    let mut table =
        TextTable::new(labels.iter().map(|label| label.to_string()).chain(columns), labels.len());
    for (cells, figures) in rows {
        let values = names.iter().flat_map(|&name| {
            figures.get(name).map_or([None; 2], |&(mean, deviation)| [Some(mean), deviation])
        });
        table.rows.push(cells.iter().cloned().chain(values.map(precisely)).collect());
    }
    table
}

fn precisely(value: Option<f64>) -> String {
    value.map(|value| format!("{value:.*}", decimals_for(value).max(4))).unwrap_or_default()
}

pub fn comparison(lines: &[Line]) -> TextTable {
    let mut table =
        TextTable::new(["dataset", "method", "baseline", "metric", "difference", "low", "high"], 4);
    for Line { outcome, difference, .. } in lines {
        if let (Some((baseline, found)), Some(metric)) = (difference, outcome.headline()) {
            let mut cells = vec![
                outcome.dataset(),
                outcome.whole_method(),
                baseline.whole_method(),
                metric.to_string(),
            ];
            cells.extend([found.mean, found.low, found.high].map(|value| format!("{value:.3}")));
            table.rows.push(cells);
        }
    }
    table
}

/// The figures of each fold, device or month.
pub fn by_part(outcomes: &[Outcome]) -> TextTable {
    let mut rows = Vec::new();
    for outcome in outcomes {
        let mut parts = IndexMap::<&str, Vec<Metrics>>::new();
        for seed in &outcome.seeds {
            for rows in grouped(0..seed.predictions.len(), |&row| &seed.parts[row]) {
                let figures =
                    metrics::summarise(rows.iter().map(|&row| &seed.predictions[row].miss));
                parts.entry(&seed.parts[rows[0]]).or_default().push(figures);
            }
        }
        let named = parts.into_iter().filter(|(part, _)| !part.is_empty());
        rows.extend(named.map(|(part, seeds)| {
            (vec![outcome.dataset(), outcome.whole_method(), part.into()], spreads(seeds))
        }));
    }
    exact(&["dataset", "method", "part"], &rows)
}

/// It has no test figures, so that none can tempt.
pub fn grid(rankings: &[Ranking]) -> TextTable {
    let mut table =
        TextTable::new(["dataset", "method", "part", "settings", "rank", "validation_error"], 4);
    for (rank, cell) in rankings.iter().flat_map(|cells| (1..).zip(cells)) {
        let trial = cell.trials[0];
        table.rows.push(vec![
            trial.row.dataset(),
            format!("{} {}", trial.row.method, trial.row.swept).trim_end().into(),
            trial.part.clone(),
            trial.cell.clone(),
            usize::to_string(&rank),
            cell.validation_error.map_or("failed".into(), |error| format!("{error:.4}")),
        ]);
    }
    table
}
