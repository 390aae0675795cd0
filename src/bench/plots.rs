//! A benchmark's figures.

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::{
    cell::Cell,
    names::FileNames,
    outcomes::{Outcome, common_unit},
    rows::{ROWS, Row, grouped},
    sweeps,
    trial::INPUTS,
};
use crate::{
    metrics::Metric,
    report::{
        self, Histories, PlotOptions,
        figure::{Axis, Figure, Marks, Panel, Series, coordinates},
    },
    run::{RunFolder, history},
};

/// What the legends call each method.
pub struct Labels(IndexMap<String, String>);

impl Labels {
    fn of(outcomes: &[Outcome], options: &PlotOptions) -> Result<Self> {
        let short_names: IndexMap<String, String> =
            outcomes.iter().map(|outcome| (outcome.method(), outcome.short_method())).collect();
        let labels = options.labels_for(short_names.values().cloned().collect())?;
        Ok(Self(short_names.into_keys().zip(labels).collect()))
    }

    pub fn with_settings(&self, outcome: &Outcome, settings: &Cell) -> String {
        format!("{} {settings}", self.0[&outcome.method()]).trim_end().into()
    }
}

pub fn is_benchmark(folder: &RunFolder) -> bool {
    folder.has(INPUTS)
}

/// From a finished benchmark's folder alone.
pub fn draw(bench: &RunFolder, out: &RunFolder, options: &PlotOptions) -> Result<()> {
    ensure!(
        bench.has(ROWS),
        "{} has no {ROWS}; run its plan to the end first",
        bench.path().display()
    );
    let rows: Vec<Row> = bench.read_json(ROWS)?;
    let outcomes: Vec<Outcome> =
        rows.into_iter().map(|row| Outcome::load(row, bench)).collect::<Result<_>>()?;
    let mut figures = of_accuracy(&outcomes, options)?;
    figures.extend(of_losses(&outcomes, options)?);
    options.save(out, figures).map(drop)
}

pub fn of_accuracy(outcomes: &[Outcome], options: &PlotOptions) -> Result<Vec<Figure>> {
    let labels = Labels::of(outcomes, options)?;
    let label = |outcome: &Outcome| labels.with_settings(outcome, &outcome.row.label.swept);
    let mut names = FileNames::default();
    let mut figures = sweeps::figures(outcomes, &labels);
    let mut panels = Vec::new();
    for outcomes in grouped(outcomes.iter(), |outcome| outcome.dataset()) {
        let dataset = outcomes[0].dataset();
        let unit = common_unit(outcomes.iter().copied());
        let runs = outcomes.iter().map(|outcome| {
            (label(outcome), outcome.seeds.iter().flat_map(|seed| &seed.predictions).collect())
        });
        let name = format!("error_cdf-{}", names.of(&dataset));
        figures.extend(
            report::error_cdf(&dataset, unit, runs.collect()).map(|cdf| Figure { name, ..cdf }),
        );

        let Some(metric) = outcomes.iter().find_map(|outcome| outcome.headline()) else { continue };
        let mut series = Vec::new();
        for (index, outcome) in
            outcomes.iter().filter(|outcome| !outcome.seeds.is_empty()).enumerate()
        {
            let points = outcome
                .seeds
                .iter()
                .filter_map(|seed| Some((seed.fit_s, *seed.metrics().get(&metric)?)));
            series.push(Series::numbered(
                label(outcome),
                index,
                Marks::Dots(points.collect(), 3.5),
            ));
        }
        let (seconds, values) = coordinates(&series);
        let x = Axis::covering_any_scale(&Metric::FitSeconds.heading("").to_lowercase(), seconds);
        let y = Axis::covering_any_scale(&metric.heading(unit).to_lowercase(), values);
        panels.push(Panel::new(&dataset, x, y, series).titled(&dataset));
    }
    if !panels.is_empty() {
        let size = panel_size(panels.len());
        let figure = Figure::new(
            "accuracy_and_time",
            "Accuracy against training time".into(),
            panels,
            4,
            size,
        );
        figures.push(Figure { has_free_scales: true, ..figure });
    }
    Ok(figures)
}

/// For each data set, the first seed of each method that has a network.
fn of_losses(outcomes: &[Outcome], options: &PlotOptions) -> Result<Vec<Figure>> {
    let labels = Labels::of(outcomes, options)?;
    let mut names = FileNames::default();
    let mut figures = Vec::new();
    for outcomes in grouped(outcomes.iter(), |outcome| outcome.dataset()) {
        let title = &outcomes[0].dataset();
        let mut runs = Vec::new();
        for outcome in &outcomes {
            // A method with no history keeps its place, so that each has the same line in every figure.
            let run = outcome.seeds.first().and_then(|seed| seed.first_run.as_ref());
            let records = run.map(history::read).transpose()?.unwrap_or_default();
            runs.push((labels.with_settings(outcome, &outcome.row.label.swept), records));
        }
        let histories = Histories {
            title,
            unit: common_unit(outcomes.iter().copied()),
            runs,
            by_epochs: options.by_epochs,
        };
        let name = format!("loss-{}", names.of(title));
        figures.extend(histories.figure().map(|figure| Figure { name, ..figure }));
    }
    Ok(figures)
}

pub fn panel_size(panels: usize) -> (u32, u32) {
    if panels == 1 { (520, 340) } else { (250, 180) }
}
