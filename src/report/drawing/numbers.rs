//! A figure's numbers as CSV, for drawing it again with any other tool.

use crate::{
    report::figure::{Axis, Figure, Marks},
    run::{as_text, to_csv},
};

const COLUMNS: [&str; 9] = ["panel", "series", "x", "y", "low", "high", "x_end", "y_end", "value"];
/// What every such file starts with.
pub const NUMBERS_START: &str = "panel,series,";

/// A row for each point, with only the columns that some row fills.
pub fn numbers(figure: &Figure) -> Vec<u8> {
    let mut rows = vec![COLUMNS.map(String::from)];
    for panel in &figure.panels {
        let mut label = "";
        for series in &panel.series {
            // A band or a set of bars has no entry in the legend, and belongs to the series before it.
            if !matches!(series.marks, Marks::Band(_) | Marks::Intervals(_)) {
                label = &series.label;
            }
            let mut add = |cells: &[(&str, String)]| {
                let mut row = COLUMNS.map(|column| {
                    cells
                        .iter()
                        .find(|cell| cell.0 == column)
                        .map(|cell| cell.1.clone())
                        .unwrap_or_default()
                });
                row[0] = as_text(&panel.name).into();
                row[1] = as_text(label).into();
                rows.push(row);
            };
            let x = |value| ("x", cell(&panel.x, value));
            let y = |column, value| (column, cell(&panel.y, value));
            match &series.marks {
                Marks::Line(points) | Marks::Marked(points) | Marks::Dots(points, _) => {
                    points.iter().for_each(|point| add(&[x(point.0), y("y", point.1)]));
                }
                Marks::Band(edges) | Marks::Intervals(edges) => {
                    edges.iter().for_each(|&(at, [low, high])| {
                        add(&[x(at), y("low", low), y("high", high)])
                    });
                }
                Marks::Segments(segments) => segments.iter().for_each(|[from, to]| {
                    add(&[
                        x(from.0),
                        y("y", from.1),
                        ("x_end", cell(&panel.x, to.0)),
                        y("y_end", to.1),
                    ]);
                }),
                Marks::Cells(cells) => cells.iter().for_each(|(at, strength, caption)| {
                    let value =
                        if caption.is_empty() { format!("{strength:.3}") } else { caption.clone() };
                    add(&[x(at.0), y("y", at.1), ("value", value)]);
                }),
                Marks::Picture(..) => {}
            }
        }
    }
    let is_used =
        |&column: &usize| column < 4 || rows[1..].iter().any(|row| !row[column].is_empty());
    let used: Vec<usize> = (0..COLUMNS.len()).filter(is_used).collect();
    to_csv(rows.iter().map(|row| used.iter().map(|&column| &row[column])))
}

fn cell(axis: &Axis, value: f64) -> String {
    match axis.is_categorical().then(|| axis.text_of(value)).filter(|name| !name.is_empty()) {
        Some(name) => as_text(&name).into(),
        None => (value as f32).to_string(),
    }
}
