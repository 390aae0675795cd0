//! Loss curves.

use indexmap::IndexSet;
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
    let (mut series, mut values, mut last_step) = (Vec::new(), Vec::new(), 1);
    for (index, (run, records)) in runs.iter().enumerate() {
        let (mut start, mut spans) = (0, Vec::new());
        for phase in records.chunk_by(|a, b| a.phase == b.phase) {
            let points = |name: &str| -> Vec<Point> {
                phase
                    .iter()
                    .filter_map(|record| {
                        Some(((start + record.step) as f64, *record.figures.get(name)?))
                    })
                    .collect()
            };
            let (training, validation) = (points(name), points(&format!("val_{name}")));
            values.extend(training.iter().chain(&validation).map(|point| point.1));
            let label = |part: &str| {
                if runs.len() == 1 { part.to_owned() } else { format!("{run}, {part}") }
            };
            if !training.is_empty() {
                series.push(Series::new(label("training"), colour(index), Marks::Line(training)));
            }
            if !validation.is_empty() {
                let colour = colour(if runs.len() == 1 { 1 } else { index });
                series.push(Series::new(label("validation"), colour, Marks::Ringed(validation)));
            }
            let end = start + phase[phase.len() - 1].step;
            spans.push(([start as f64, end as f64], phase[0].phase.clone()));
            start = end;
        }
        last_step = last_step.max(start);
        if runs.len() == 1 && (2..=MOST_CAPTIONS).contains(&spans.len()) {
            series.insert(0, Series::new("", CAPTION, Marks::Spans(spans)));
        }
    }
    Panel {
        title: heading(name),
        x: Axis::between("step", 0.0, last_step as f64),
        y: Axis::covering_any_scale("", values),
        series,
    }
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
