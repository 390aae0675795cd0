//! CSV files, in which users' text stays text.

use std::borrow::Cow;

use anyhow::{Context, Result};

use super::RunFolder;

/// A CSV file of a run, read whole.
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<csv::StringRecord>,
}

impl Table {
    /// None if the run has no such file.
    pub fn read(folder: &RunFolder, name: &str) -> Result<Option<Self>> {
        let read = || -> Result<Self> {
            let mut reader = csv::Reader::from_path(folder.file(name))?;
            let header = reader.headers()?.iter().map(|name| from_text(name).to_owned()).collect();
            Ok(Self { header, rows: reader.into_records().collect::<Result<_, _>>()? })
        };
        folder.has(name).then(|| read().with_context(|| folder.damaged(name))).transpose()
    }

    /// None where the cell is blank or there is no such column.
    pub fn text(&self, row: usize, column: &str) -> Option<&str> {
        let cell = &self.rows[row][self.header.iter().position(|name| name == column)?];
        (!cell.is_empty()).then(|| from_text(cell))
    }

    pub fn number(&self, row: usize, column: &str) -> Option<f64> {
        self.text(row, column)?.parse().ok().filter(|number: &f64| number.is_finite())
    }

    /// A row's cells from column `first` on.
    pub fn numbers_from(&self, row: usize, first: usize) -> impl Iterator<Item = Option<f64>> {
        self.rows[row]
            .iter()
            .skip(first)
            .map(|cell| cell.parse().ok().filter(|number: &f64| number.is_finite()))
    }
}

pub fn to_csv<R: IntoIterator<Item: AsRef<[u8]>>>(rows: impl IntoIterator<Item = R>) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row).expect("writing to memory cannot fail");
    }
    writer.into_inner().expect("writing to memory cannot fail")
}

/// Puts an apostrophe before a label that a spreadsheet would run as a formula.
pub fn as_text(label: &str) -> Cow<'_, str> {
    if looks_like_formula(label) { format!("'{label}").into() } else { label.into() }
}

fn from_text(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|label| looks_like_formula(label)).unwrap_or(cell)
}

fn looks_like_formula(label: &str) -> bool {
    label.starts_with(['=', '+', '-', '@', '\t', '\r']) && !label.parse().is_ok_and(f64::is_finite)
}
