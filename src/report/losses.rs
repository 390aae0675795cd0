//! Loss curves.

use indexmap::{IndexMap, IndexSet};
use plotters::style::RGBColor;

use super::figure::{Axis, Figure, Marks, Panel, Point, Series, colour};
use crate::train::Record;

const CAPTION: RGBColor = RGBColor(120, 120, 120);
const MOST_CAPTIONS: usize = 10;

/// A panel for the loss, each of its terms and each validation figure. Phases follow one another
/// along the steps. A single run has no name.
pub fn curves(title: &str, runs: &[(String, Vec<Record>)]) -> Option<Figure> {
    let records = runs.iter().flat_map(|(_, records)| records);
    let names: IndexSet<&str> = records
        .flat_map(|record| record.figures.keys())
        .map(|name| name.trim_start_matches("val_"))
        .collect();
    let panels: Vec<Panel> = names.into_iter().map(|name| panel(name, runs)).collect();
    (!panels.is_empty())
        .then(|| Figure::new("loss", format!("Training on {title}"), panels, 3, (290, 200)))
}

fn panel(name: &str, runs: &[(String, Vec<Record>)]) -> Panel {
    let (mut series, mut drawn) = (Vec::new(), Vec::<Point>::new());
    for (index, (run, records)) in runs.iter().enumerate() {
        let mut spans = IndexMap::<String, [f64; 2]>::new();
        for phase in records.chunk_by(|a, b| a.phase == b.phase) {
            let next = spans.last().map_or(0.0, |(_, span)| span[1]);
            let span = [next, next + phase[phase.len() - 1].step as f64];
            let start = spans.entry(without_member(&phase[0].phase)).or_insert(span)[0];
            let parts = [
                ("training", name.to_owned(), colour(index), Marks::Line as fn(_) -> _),
                (
                    "validation",
                    format!("val_{name}"),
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
        if runs.len() == 1 && (2..=MOST_CAPTIONS).contains(&spans.len()) {
            let spans = spans.into_iter().map(|(caption, span)| (span, caption)).collect();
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

/// "refit 2 layer 1" becomes "refit layer 1", so that an ensemble's members are drawn together.
fn without_member(phase: &str) -> String {
    let words = phase
        .split(' ')
        .enumerate()
        .filter(|(index, word)| *index != 1 || word.parse::<u8>().is_err());
    words.map(|(_, word)| word).collect::<Vec<_>>().join(" ")
}

fn heading(name: &str) -> String {
    match name {
        "loss" => "total loss".into(),
        "kl" => "KL divergence".into(),
        "mean_2d" => "mean 2-D error".into(),
        "building_floor_pct" => "right building and floor (%)".into(),
        "room_pct" => "right room (%)".into(),
        term => format!("{} loss", term.replace('_', " ")),
    }
}
