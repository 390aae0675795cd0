//! Loss curves.

use indexmap::{IndexMap, IndexSet};
use plotters::style::RGBColor;

use super::figure::{Axis, Figure, Marks, Panel, Point, Series, colour};
use crate::{
    metrics::Metric,
    train::{Curve, PhaseName, Quantity, Record},
};

const CAPTION: RGBColor = RGBColor(120, 120, 120);
const MAX_CAPTIONS: usize = 10;

/// A panel for the loss, each of its terms and each validation figure. Phases follow one another
/// along the steps. A single run has no name.
pub fn curves(title: &str, runs: &[(String, Vec<Record>)]) -> Option<Figure> {
    let records = runs.iter().flat_map(|(_, records)| records);
    let names: IndexSet<&Quantity> =
        records.flat_map(|record| record.figures.keys()).map(Curve::quantity).collect();
    let panels: Vec<Panel> = names.into_iter().map(|name| panel(name, runs)).collect();
    (!panels.is_empty())
        .then(|| Figure::new("loss", format!("Training on {title}"), panels, 3, (290, 200)))
}

fn panel(name: &Quantity, runs: &[(String, Vec<Record>)]) -> Panel {
    let mut series = Vec::new();
    let mut drawn = Vec::<Point>::new();
    for (index, (run, records)) in runs.iter().enumerate() {
        let mut spans = IndexMap::<PhaseName, [f64; 2]>::new();
        for phase in records.chunk_by(|a, b| a.phase == b.phase) {
            let next = spans.last().map_or(0.0, |(_, span)| span[1]);
            let span = [next, next + phase[phase.len() - 1].step as f64];
            // An ensemble's members are drawn over one another.
            let start =
                spans.entry(PhaseName { member: None, ..phase[0].phase }).or_insert(span)[0];
            let parts = [
                (
                    "training",
                    Curve::Training(name.clone()),
                    colour(index),
                    Marks::Line as fn(_) -> _,
                ),
                (
                    "validation",
                    Curve::Validation(name.clone()),
                    colour(if runs.len() == 1 { 1 } else { index }),
                    Marks::Ringed,
                ),
            ];
            for (part, column, colour, marks) in parts {
                let point = |record: &Record| {
                    Some((start + record.step as f64, *record.figures.get(&column)?))
                };
                let points: Vec<Point> = phase.iter().filter_map(point).collect();
                let label =
                    if runs.len() == 1 { part.to_owned() } else { format!("{run}, {part}") };
                drawn.extend(&points);
                series.extend(
                    (!points.is_empty()).then(|| Series::new(label, colour, marks(points))),
                );
            }
        }
        let reach = drawn.iter().fold(0.0, |reach, point| point.0.max(reach));
        spans.retain(|_, span| span[0] < reach);
        if runs.len() == 1 && (2..=MAX_CAPTIONS).contains(&spans.len()) {
            let spans =
                spans.into_iter().map(|(caption, span)| (span, caption.to_string())).collect();
            series.insert(0, Series::new("", CAPTION, Marks::Spans(spans)));
        }
    }
    let x = Axis::between("step", 0.0, drawn.iter().fold(1.0, |reach, point| point.0.max(reach)));
    Panel {
        title: heading(name),
        x,
        y: Axis::covering_any_scale("", drawn.iter().map(|point| point.1)),
        series,
    }
}

fn heading(quantity: &Quantity) -> String {
    match quantity {
        Quantity::TotalLoss => "total loss".into(),
        Quantity::Term(name) if name == "kl" => "KL divergence".into(),
        Quantity::Term(name) => format!("{} loss", name.replace('_', " ")),
        Quantity::Metric(Metric::Mean2d) => "mean 2-D error".into(),
        Quantity::Metric(Metric::BuildingFloorPct) => "right building and floor (%)".into(),
        Quantity::Metric(Metric::RoomPct) => "right room (%)".into(),
        Quantity::Metric(other) => other.to_string(),
    }
}
