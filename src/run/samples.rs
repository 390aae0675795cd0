//! `codes.csv` and `reconstructions.csv`: a bounded look inside the autoencoder, for the plots.

use anyhow::Result;

use super::{RunFolder, Table, as_text, predictions::name_cell, to_csv};
use crate::survey::{Label, Name};

const CODES: &str = "codes.csv";
const RECONSTRUCTIONS: &str = "reconstructions.csv";
const CODE_LABELS: [&str; 3] = ["floor", "building", "room"];
pub const STAGES: [&str; 3] = ["clean", "corrupted", "rebuilt"];

pub struct CodeSample {
    pub floor: Option<Name>,
    pub room: Option<Name>,
    pub code: Vec<f64>,
}

pub fn code_columns(size: usize) -> impl Iterator<Item = String> {
    (1..=size).map(|unit| format!("z{unit}"))
}

pub fn write_codes(folder: &RunFolder, labels: &[Label], codes: &[Vec<f32>]) -> Result<()> {
    let header =
        CODE_LABELS.map(String::from).into_iter().chain(code_columns(codes[0].len())).collect();
    let rows = labels.iter().zip(codes).map(|(Label { spot, .. }, code)| -> Vec<String> {
        [&spot.floor, &spot.building, &spot.room]
            .map(name_cell)
            .into_iter()
            .chain(rounded(code))
            .collect()
    });
    folder.write(CODES, to_csv([header].into_iter().chain(rows)))
}

pub fn read_codes(folder: &RunFolder) -> Result<Vec<CodeSample>> {
    let Some(table) = Table::read(folder, CODES)? else { return Ok(Vec::new()) };
    let sample = |row| CodeSample {
        floor: table.text(row, "floor").map(Name::from),
        room: table.text(row, "room").map(Name::from),
        code: table.numbers_from(row, CODE_LABELS.len()),
    };
    Ok((0..table.rows.len()).map(sample).collect())
}

/// `stages` has the network's input values for each of [`STAGES`], a row per scan.
pub fn write_reconstructions(
    folder: &RunFolder,
    inputs: &[String],
    stages: &[Vec<Vec<f32>>; 3],
) -> Result<()> {
    let names = inputs.iter().map(|name| as_text(name).into_owned());
    let header = ["example".into(), "stage".into()].into_iter().chain(names).collect();
    let rows = (0..stages[0].len()).flat_map(|scan| {
        STAGES.iter().zip(stages).map(move |(name, rows)| -> Vec<String> {
            [(scan + 1).to_string(), name.to_string()]
                .into_iter()
                .chain(rounded(&rows[scan]))
                .collect()
        })
    });
    folder.write(RECONSTRUCTIONS, to_csv([header].into_iter().chain(rows)))
}

/// For each scan, its values at each of [`STAGES`].
pub fn read_reconstructions(folder: &RunFolder) -> Result<Vec<[Vec<f64>; 3]>> {
    let Some(table) = Table::read(folder, RECONSTRUCTIONS)? else { return Ok(Vec::new()) };
    let scan = |scan| [0, 1, 2].map(|stage| table.numbers_from(scan * STAGES.len() + stage, 2));
    Ok((0..table.rows.len() / STAGES.len()).map(scan).collect())
}

fn rounded(values: &[f32]) -> impl Iterator<Item = String> {
    values.iter().map(|value| ((value * 1e4).round() / 1e4 + 0.0).to_string())
}
