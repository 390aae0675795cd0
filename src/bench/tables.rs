//! A benchmark's tables, plots and report.

use std::fs;

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};

use super::{
    Plan, bootstrap,
    outcomes::{Outcome, Repeat, grouped},
    published,
    trial::slug,
};
use crate::{
    metrics::{self, Metric, Metrics},
    report::{
        self,
        figure::{Axis, Figure, Marks, Panel, Series, colour},
        page::{Block, Page},
        text_table::{TextTable, decimals_for, figure},
    },
    run::{self, RunFolder, as_text, to_csv},
    statistics::mean,
};

/// The first that a data set has is its headline.
const HEADLINES: [Metric; 3] = [Metric::Mean2d, Metric::RoomPct, Metric::BuildingFloorPct];
const SHOWN: [Metric; 7] = [
    Metric::Mean2d,
    Metric::Mean3d,
    Metric::P952d,
    Metric::BuildingFloorPct,
    Metric::RoomPct,
    Metric::Coverage90,
    Metric::FitSeconds,
];
const PLOTS: &str = "plots";
const WINNERS: &str = "winners";

/// Each figure's mean and standard deviation over seeds.
type Spreads = IndexMap<Metric, (f64, Option<f64>)>;

/// Writes everything that derives from the trials, and returns the main table.
pub fn write(
    plan: &Plan,
    outcomes: &[Outcome],
    failures: &[String],
    cautions: &[String],
    out: &RunFolder,
) -> Result<TextTable> {
    let with_time = |seed: &Repeat| {
        seed.metrics().into_iter().chain([(Metric::FitSeconds, seed.fit_s)]).collect()
    };
    let figures: Vec<Spreads> = outcomes
        .iter()
        .map(|outcome| spreads(outcome.seeds.iter().map(with_time).collect()))
        .collect();
    let labels = |outcome: &Outcome| {
        vec![
            outcome.dataset.to_owned(),
            outcome.method.into(),
            outcome.seeds.len().to_string(),
            outcome.failed.to_string(),
        ]
    };
    let rows: Vec<_> = outcomes.iter().map(labels).zip(figures.iter().cloned()).collect();
    let header = ["dataset", "method", "seeds", "failed"];
    save_csv(out, "summary.csv", &exact(&header, &rows))?;
    let table = readable(&header, &rows);
    let published = published::table(&plan.datasets)?;
    let comparison = comparison(plan, outcomes, &figures);
    let parts = by_part(outcomes);
    let grid = save_grid(outcomes, out)?;
    for (name, table) in [
        ("comparison.csv", &comparison),
        ("published.csv", &published),
        ("parts.csv", &parts),
        ("grid.csv", &grid),
    ] {
        save_csv(out, name, table)?;
    }

    let about = "Means and standard deviations over seeds, on the test scans; fit_s is seconds for one trial.";
    let paired = format!(
        "Each method less {}, with a 95% interval from a paired bootstrap over test positions.",
        plan.baseline()
    );
    let sections = [
        ("Accuracy", about, &table),
        ("Against the baseline", &paired, &comparison),
        ("Published", published::CAVEAT, &published),
    ];
    let mut page = Page { title: "latentloc benchmark".into(), sections: Vec::new() };
    page.add("Failed trials", [Block::List(failures.into())]);
    let mut markdown = Vec::new();
    for (heading, text, table) in sections.into_iter().filter(|section| !section.2.rows.is_empty())
    {
        markdown.push(format!("## {heading}\n\n{text}\n\n{}", table.markdown()));
        page.add(heading, [Block::Paragraph(text.into()), Block::Table(table.clone())]);
    }
    page.add("Read these figures with care", [Block::List(cautions.into())]);
    if !cautions.is_empty() {
        let mut table = TextTable::new(["Read these figures with care"], 1);
        table.rows = cautions.iter().map(|caution| vec![caution.clone()]).collect();
        markdown.push(table.markdown());
    }
    out.write("summary.md", markdown.join("\n"))?;
    out.write("summary.tex", table.latex())?;

    page.add(
        "Plots",
        report::save_all(&emptied(out, PLOTS)?, plots(outcomes, &figures))?
            .into_iter()
            .map(Block::Svg),
    );
    page.add("Grid, ranked on validation", [Block::Table(grid)]);
    page.add("Plan", [Block::Preformatted(plan.text.clone())]);
    out.write(run::REPORT, page.html()?)?;
    Ok(table)
}

fn spreads(seeds: Vec<Metrics>) -> Spreads {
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

fn headline(figures: &Spreads) -> Option<Metric> {
    HEADLINES.into_iter().find(|name| figures.contains_key(name))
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
        table.rows.push(
            cells
                .iter()
                .cloned()
                .chain(values.map(|value| {
                    value.map(|v| format!("{v:.*}", decimals_for(v).max(4))).unwrap_or_default()
                }))
                .collect(),
        );
    }
    table
}

fn readable(labels: &[&str], rows: &[(Vec<String>, Spreads)]) -> TextTable {
    let names: Vec<Metric> = SHOWN
        .into_iter()
        .filter(|name| rows.iter().any(|(_, figures)| figures.contains_key(name)))
        .collect();
    let none_failed = rows.iter().all(|(cells, _)| cells[labels.len() - 1] == "0");
    let kept = labels.len() - usize::from(none_failed);
    let mut table = TextTable::new(
        labels[..kept].iter().map(ToString::to_string).chain(names.iter().map(Metric::to_string)),
        2,
    );
    for (cells, figures) in rows {
        let cell = |name: &Metric| match figures.get(name) {
            Some((mean, Some(deviation))) if *name != Metric::FitSeconds => {
                let decimals = decimals_for(*mean);
                format!("{mean:.decimals$} ± {deviation:.decimals$}")
            }
            found => figure(found.map(|&(mean, _)| mean)),
        };
        table.rows.push(cells[..kept].iter().cloned().chain(names.iter().map(cell)).collect());
    }
    table
}

fn comparison(plan: &Plan, outcomes: &[Outcome], figures: &[Spreads]) -> TextTable {
    let mut table =
        TextTable::new(["dataset", "method", "baseline", "metric", "difference", "low", "high"], 4);
    let row = |(outcome, figures): (&Outcome, &Spreads)| {
        let baseline = outcomes
            .iter()
            .find(|other| (other.dataset, other.method) == (outcome.dataset, plan.baseline()))?;
        let metric = headline(figures).filter(|_| outcome.method != baseline.method)?;
        let found = bootstrap::compare(outcome, baseline, metric)?;
        let labels = [outcome.dataset, outcome.method, baseline.method, &metric.to_string()]
            .map(String::from);
        Some(
            labels
                .into_iter()
                .chain([found.mean, found.low, found.high].map(|value| format!("{value:.3}")))
                .collect(),
        )
    };
    table.rows = outcomes.iter().zip(figures).filter_map(row).collect();
    table
}

/// The figures of each fold, device or month.
fn by_part(outcomes: &[Outcome]) -> TextTable {
    let mut rows = Vec::new();
    for outcome in outcomes {
        let mut parts = IndexMap::<String, Vec<Metrics>>::new();
        for seed in &outcome.seeds {
            let name = |&row: &usize| match (seed.parts[row], &seed.predictions[row].month) {
                ("", Some(month)) => format!("month-{month}"),
                (part, _) => part.into(),
            };
            for rows in grouped(0..seed.predictions.len(), name) {
                parts
                    .entry(name(&rows[0]))
                    .or_default()
                    .push(metrics::summarise(rows.iter().map(|&row| &seed.predictions[row].miss)));
            }
        }
        let named = parts.into_iter().filter(|(part, _)| !part.is_empty());
        rows.extend(named.map(|(part, seeds)| {
            (vec![outcome.dataset.into(), outcome.method.into(), part], spreads(seeds))
        }));
    }
    exact(&["dataset", "method", "part"], &rows)
}

/// Writes each winner's settings. The table has no test figures, so that none can tempt.
fn save_grid(outcomes: &[Outcome], out: &RunFolder) -> Result<TextTable> {
    let mut table =
        TextTable::new(["dataset", "method", "part", "settings", "rank", "validation_error"], 4);
    let winners = emptied(out, WINNERS)?;
    for cells in outcomes.iter().flat_map(|outcome| &outcome.grids) {
        for (rank, cell) in (1..).zip(cells) {
            let trial = cell.trials[0];
            let error =
                cell.validation_error.map_or("failed".into(), |error| format!("{error:.4}"));
            table.rows.push(vec![
                trial.dataset.clone(),
                trial.method.clone(),
                trial.part.clone(),
                trial.cell.clone(),
                rank.to_string(),
                error,
            ]);
            if rank == 1 && cell.validation_error.is_some() {
                let parts = [&trial.dataset, &trial.method, &trial.part]
                    .into_iter()
                    .filter(|part| !part.is_empty());
                let name = parts.map(|part| slug(part)).collect::<Vec<_>>().join("--");
                winners.write(&format!("{name}.toml"), trial.identity.settings.to_toml())?;
            }
        }
    }
    _ = fs::remove_dir(winners.path());
    Ok(table)
}

fn plots(outcomes: &[Outcome], figures: &[Spreads]) -> Vec<Figure> {
    let mut plots = Vec::new();
    let mut panels = Vec::new();
    for rows in grouped(outcomes.iter().zip(figures), |(outcome, _)| outcome.dataset) {
        let dataset = rows[0].0.dataset;
        let errors = |outcome: &Outcome| {
            outcome
                .seeds
                .iter()
                .flat_map(|seed| &seed.predictions)
                .filter_map(|p| p.miss.error_2d)
                .collect()
        };
        let cdf = report::error_cdf(
            dataset,
            rows.iter().map(|(outcome, _)| (outcome.method.into(), errors(outcome))).collect(),
        );
        plots.extend(cdf.map(|cdf| Figure { name: format!("error_cdf-{}", slug(dataset)), ..cdf }));

        let Some(metric) = rows.iter().find_map(|(_, figures)| headline(figures)) else { continue };
        let points = |outcome: &Outcome| -> Vec<(f64, f64)> {
            outcome
                .seeds
                .iter()
                .filter_map(|seed| Some((seed.fit_s, *seed.metrics().get(&metric)?)))
                .collect()
        };
        let all: Vec<_> = rows.iter().flat_map(|(outcome, _)| points(outcome)).collect();
        let series = rows.iter().enumerate().map(|(index, (outcome, _))| {
            Series::new(outcome.method, colour(index), Marks::Dots(points(outcome), 4.0))
        });
        panels.push(Panel {
            title: dataset.into(),
            x: Axis::covering_any_scale("time to fit (s)", all.iter().map(|point| point.0)),
            y: Axis::covering_any_scale(&metric.to_string(), all.iter().map(|point| point.1)),
            series: series.collect(),
        });
    }
    let size = if panels.len() == 1 { (520, 340) } else { (250, 180) };
    plots.extend((!panels.is_empty()).then(|| {
        Figure::new("accuracy_and_time", "Accuracy against training time".into(), panels, 4, size)
    }));
    plots
}

/// An empty table leaves no file, not even an earlier plan's.
fn save_csv(out: &RunFolder, name: &str, table: &TextTable) -> Result<()> {
    if table.rows.is_empty() {
        _ = fs::remove_file(out.file(name));
        return Ok(());
    }
    let rows = [&table.header].into_iter().chain(&table.rows);
    out.write(name, to_csv(rows.map(|row| row.iter().map(|cell| as_text(cell).into_owned()))))
}

fn emptied(out: &RunFolder, name: &str) -> Result<RunFolder> {
    _ = fs::remove_dir_all(out.file(name));
    fs::create_dir_all(out.file(name))?;
    Ok(RunFolder::at(out.file(name)))
}
