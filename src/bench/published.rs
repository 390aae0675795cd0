//! Figures from papers, which are kept apart from measured ones.

use anyhow::Result;

use crate::report::text_table::TextTable;

pub const CAVEAT: &str = "Published figures, each in its source's own metric. They were not measured here, and were taken from secondary sources, not checked against the papers.";

pub fn table(datasets: &[String]) -> Result<TextTable> {
    let mut reader = csv::Reader::from_reader(include_str!("published.csv").as_bytes());
    let mut table = TextTable::new(reader.headers()?, 5);
    table.rows = reader.deserialize().collect::<Result<_, _>>()?;
    table.rows.retain(|row| datasets.contains(&row[0]));
    Ok(table)
}
