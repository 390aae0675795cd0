//! A run's `report.html`.

use std::cmp::Ordering;

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};

use super::{
    page::{Block, Page},
    text_table::{TextTable, figure},
};
use crate::{
    locate::ReconstructionFigures,
    metrics::{self, Metric, Miss},
    run::{self, Lineage, RunFolder, Summary, predictions::Prediction},
    survey::{Inspection, Name, natural_order},
};

const GROUP_METRICS: [Metric; 5] =
    [Metric::Mean2d, Metric::P952d, Metric::BuildingFloorPct, Metric::RoomPct, Metric::Coverage90];

/// The figures that `is_shown` picks, a column for each way in which they were measured.
pub fn metrics_table(summary: &Summary, is_shown: impl Fn(Metric) -> bool) -> TextTable {
    let all = [
        ("test", &summary.test),
        ("before the update", &summary.parent),
        ("network alone", &summary.network_alone),
        ("kNN", &summary.baseline),
        ("validation", &summary.validation),
    ];
    let columns: Vec<_> = all.into_iter().filter(|(_, figures)| !figures.is_empty()).collect();
    let mut table = TextTable::new(
        [&*summary.data].into_iter().chain(columns.iter().map(|(name, _)| *name)),
        1,
    );
    let names: IndexSet<&Metric> = columns.iter().flat_map(|(_, figures)| figures.keys()).collect();
    for name in names.into_iter().filter(|&&name| is_shown(name)) {
        let cells = columns.iter().map(|(_, figures)| figure(figures.get(name).copied()));
        table.rows.push([name.to_string()].into_iter().chain(cells).collect());
    }
    let rebuilt = summary.reconstruction.iter().filter(|_| !summary.test.is_empty());
    for (name, value) in rebuilt.flat_map(ReconstructionFigures::named) {
        let mut row = vec![name, figure(Some(value))];
        row.resize(table.header.len(), String::new());
        table.rows.push(row);
    }
    table
}

pub fn page(
    run: &RunFolder,
    predictions: &[Prediction],
    unit: &str,
    svgs: Vec<String>,
) -> Result<String> {
    let summary = run.summary()?;
    let survey: Inspection = run.read_json(run::SURVEY)?;
    let mut page = Page { title: format!("latentloc on {}", summary.data), sections: Vec::new() };
    let about = format!(
        "Test split: {}; {} scans scored. Errors are in {}. The network alone and the kNN baseline are scored on the same scans; kNN is tuned on \
         the validation scans. Validation figures come from the first fit, which did not see those scans.",
        summary.split,
        summary.test_scans,
        if unit.is_empty() { "the survey's own units" } else { unit }
    );
    let about = match summary.validation_split.as_str() {
        "" => about,
        split => format!("{about} Validation split: {split}."),
    };
    page.add("Metrics", [Block::Table(metrics_table(&summary, |_| true)), Block::Paragraph(about)]);
    page.add("Read these figures with care", [Block::List(summary.cautions.clone())]);
    page.add("The update", Lineage::read(run)?.map(|lineage| Block::List(lineage.describe())));
    page.add("Plots", svgs.into_iter().map(Block::Svg));
    page.add(
        "Errors by floor",
        [by_group(
            "floor",
            predictions,
            |a, b| a.truth.cmp_storey(&b.truth),
            |p| Some(p.truth.storey_name()).filter(|name| !name.is_empty()),
        )],
    );
    page.add(
        "Errors by device",
        [by_group(
            "device",
            predictions,
            |a, b| by_name(&a.device, &b.device),
            |p| p.device.as_deref().map(String::from),
        )],
    );
    page.add(
        "Errors by month",
        [by_group(
            "month",
            predictions,
            |a, b| by_name(&a.month, &b.month),
            |p| p.month.as_deref().map(String::from),
        )],
    );
    page.add("The data", [Block::Preformatted(survey.understanding().join("\n"))]);
    page.add("Oddities in the data", [Block::List(survey.oddities)]);
    let Summary { seed, device, precision, threads, versions, timings, .. } = &summary;
    let how = format!(
        "Seed {seed}, on {device} in {precision:?} with {threads} thread(s); fitted in {:.1} s by latentloc {} on libtorch {}.",
        timings.fit_s, versions.latentloc, versions.libtorch
    );
    page.add(
        "Settings",
        [Block::Paragraph(how), Block::Preformatted(String::from_utf8(run.read(run::CONFIG)?)?)],
    );
    page.html()
}

fn by_name(a: &Option<Name>, b: &Option<Name>) -> Ordering {
    natural_order(a.as_deref().unwrap_or_default(), b.as_deref().unwrap_or_default())
}

fn by_group(
    kind: &str,
    predictions: &[Prediction],
    order: impl Fn(&Prediction, &Prediction) -> Ordering,
    group_of: impl Fn(&Prediction) -> Option<String>,
) -> Block {
    let mut groups = IndexMap::<String, Vec<Miss>>::new();
    let mut scored: Vec<&Prediction> =
        predictions.iter().filter(|prediction| prediction.miss != Miss::default()).collect();
    scored.sort_by(|a, b| order(a, b));
    for prediction in scored {
        if let Some(group) = group_of(prediction) {
            groups.entry(group).or_default().push(prediction.miss);
        }
    }
    let overall = metrics::summarise(groups.values().flatten());
    let names: Vec<Metric> =
        GROUP_METRICS.into_iter().filter(|name| overall.contains_key(name)).collect();
    let mut table = TextTable::new(
        [kind.into(), "scans".into()].into_iter().chain(names.iter().map(Metric::to_string)),
        1,
    );
    for (group, misses) in groups {
        let figures = metrics::summarise(&misses);
        let cells = names.iter().map(|name| figure(figures.get(name).copied()));
        table.rows.push([group, misses.len().to_string()].into_iter().chain(cells).collect());
    }
    Block::Table(table)
}
