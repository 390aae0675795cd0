//! The plain table: `scan`, a column of dBm for each access point, and then the labels that are known.

use std::path::Path;

use anyhow::Result;

use super::{
    as_text,
    folder::write_atomically_with,
    predictions::{name_cell, scan_id},
    unique_ids,
};
use crate::survey::{Label, Scan, Survey};

type Cell = fn(&Label) -> String;

const LABEL_COLUMNS: [(&str, Cell); 8] = [
    ("x", |label| coordinate(label, 0)),
    ("y", |label| coordinate(label, 1)),
    ("floor", |label| name_cell(&label.spot.floor)),
    ("building", |label| name_cell(&label.spot.building)),
    ("room", |label| name_cell(&label.spot.room)),
    ("device", |label| name_cell(&label.device)),
    ("trace", |label| name_cell(&label.trace)),
    ("time", |label| {
        let parts: Vec<&str> =
            [&label.date, &label.time].into_iter().flatten().map(|part| &**part).collect();
        as_text(&parts.join(" ")).into_owned()
    }),
];

/// The columns of one table.
pub struct PlainTable {
    access_points: Vec<String>,
    label_columns: Vec<(&'static str, Cell)>,
}

impl PlainTable {
    /// It has a column for whatever any of the labels knows.
    pub fn new(access_points: &[String], labels: &[Label]) -> Self {
        let is_known =
            |(_, cell): &(&str, Cell)| labels.iter().any(|label| !cell(label).is_empty());
        Self {
            access_points: access_points.into(),
            label_columns: LABEL_COLUMNS.into_iter().filter(is_known).collect(),
        }
    }

    pub fn header(&self) -> Vec<String> {
        let mut header = vec!["scan".to_owned()];
        header.extend(self.access_points.iter().map(|name| as_text(name).into_owned()));
        header.extend(self.label_columns.iter().map(|(name, _)| name.to_string()));
        header
    }

    pub fn row(&self, scan: Scan, label: &Label) -> Vec<String> {
        let mut row = vec![String::new(); 1 + self.access_points.len()];
        row[0] = scan_id(label);
        for (column, dbm) in scan.readings() {
            row[1 + column as usize] = dbm.to_string();
        }
        row.extend(self.label_columns.iter().map(|(_, cell)| cell(label)));
        row
    }
}

fn coordinate(label: &Label, axis: usize) -> String {
    label.spot.xy.map(|xy| xy[axis].to_string()).unwrap_or_default()
}

/// A whole survey as a plain table, with one more column if `parts` has each scan's.
pub fn write_plain_table(path: &Path, survey: &Survey, parts: Option<&[&str]>) -> Result<()> {
    let table = PlainTable::new(&survey.access_points, &survey.labels);
    write_atomically_with(path, |file| {
        let mut writer = csv::Writer::from_writer(file);
        writer.write_record(table.header().into_iter().chain(parts.map(|_| "part".into())))?;
        for (row, id) in unique_ids(survey).iter().enumerate() {
            let mut cells = table.row(survey.scans.get(row), &survey.labels[row]);
            cells[0] = as_text(id).into();
            cells.extend(parts.map(|parts| parts[row].into()));
            writer.write_record(cells)?;
        }
        writer.flush()
    })
}
