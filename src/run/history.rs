//! `history.csv`.

use anyhow::Result;
use indexmap::IndexSet;

use super::{RunFolder, Table, to_csv};
use crate::train::{Curve, Record};

const FILE: &str = "history.csv";
const FIXED: [&str; 4] = ["phase", "step", "epoch", "learning_rate"];

pub fn write(folder: &RunFolder, records: &[Record]) -> Result<()> {
    let mut names: IndexSet<&Curve> =
        records.iter().flat_map(|record| record.figures.keys()).collect();
    names.sort_by_key(|curve| matches!(curve, Curve::Validation(_)));
    let header = FIXED
        .map(String::from)
        .into_iter()
        .chain(names.iter().map(|&curve| curve.clone().into()))
        .collect();
    let short = |value: f64| (value as f32).to_string();
    let row = |record: &Record| -> Vec<String> {
        let fixed = [
            record.phase.to_string(),
            record.step.to_string(),
            short(record.epoch),
            short(record.learning_rate),
        ];
        let figures = names
            .iter()
            .map(|&name| record.figures.get(name).map(|&value| short(value)).unwrap_or_default());
        fixed.into_iter().chain(figures).collect()
    };
    folder.write(FILE, to_csv([header].into_iter().chain(records.iter().map(row))))
}

pub fn read(folder: &RunFolder) -> Result<Vec<Record>> {
    let Some(table) = Table::read(folder, FILE)? else { return Ok(Vec::new()) };
    let record = |row| {
        let figures = table
            .header
            .iter()
            .skip(FIXED.len())
            .filter_map(|name| Some((name.clone().into(), table.number(row, name)?)));
        Some(Record {
            phase: table.text(row, "phase")?.to_owned().try_into().ok()?,
            step: table.text(row, "step")?.parse::<u32>().ok()? as usize,
            epoch: table.number(row, "epoch")?,
            learning_rate: table.number(row, "learning_rate")?,
            figures: figures.collect(),
        })
    };
    (0..table.rows.len())
        .map(record)
        .collect::<Option<_>>()
        .ok_or_else(|| anyhow::anyhow!(folder.damaged(FILE)))
}
