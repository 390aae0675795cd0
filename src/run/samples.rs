//! `codes.csv` and `reconstructions.csv`: a bounded look inside the autoencoder, for the plots.

use anyhow::Result;
use tch::Tensor;

use super::{
    ModelFile, RunFolder, Table, as_text,
    predictions::{name_cell, scan_id},
    to_csv,
};
use crate::{
    features::KnownScans,
    survey::{Label, Name, Spot},
};

const CODES: &str = "codes.csv";
const RECONSTRUCTIONS: &str = "reconstructions.csv";
/// The code stands between these two.
const FIRST_LABELS: [&str; 3] = ["floor", "building", "room"];
const LAST_LABELS: [&str; 4] = ["scan", "x", "y", "device"];
pub const STAGES: [&str; 3] = ["clean", "corrupted", "rebuilt"];

pub struct CodeSample {
    pub spot: Spot,
    pub device: Option<Name>,
    pub code: Vec<f64>,
}

pub fn code_columns(size: usize) -> impl Iterator<Item = String> {
    (1..=size).map(|unit| format!("z{unit}"))
}

pub fn write_codes(folder: &RunFolder, labels: &[Label], codes: &[Vec<f32>]) -> Result<()> {
    let mut header = Vec::from(FIRST_LABELS.map(String::from));
    header.extend(code_columns(codes[0].len()));
    header.extend(LAST_LABELS.map(String::from));
    let mut rows = vec![header];
    for (label, code) in labels.iter().zip(codes) {
        let spot = &label.spot;
        let mut row = Vec::from([&spot.floor, &spot.building, &spot.room].map(name_cell));
        row.extend(code.iter().map(|value| ((value * 1e4).round() / 1e4 + 0.0).to_string()));
        row.push(scan_id(label));
        row.extend([0, 1].map(|axis| spot.xy.map(|xy| xy[axis].to_string()).unwrap_or_default()));
        row.push(name_cell(&label.device));
        rows.push(row);
    }
    folder.write(CODES, to_csv(rows))
}

pub fn read_codes(folder: &RunFolder) -> Result<Vec<CodeSample>> {
    let Some(table) = Table::read(folder, CODES)? else { return Ok(Vec::new()) };
    let size = table.header.iter().filter(|name| name.starts_with('z')).count();
    let sample = |row| {
        let [floor, building, room, device] = ["floor", "building", "room", "device"]
            .map(|column| table.text(row, column).map(Name::from));
        let xy = table.number(row, "x").zip(table.number(row, "y")).map(<[f64; 2]>::from);
        let code = table.numbers_from(row, FIRST_LABELS.len()).take(size);
        CodeSample {
            spot: Spot { xy, floor, building, room },
            device,
            code: code.map(Option::unwrap_or_default).collect(),
        }
    };
    Ok((0..table.rows.len()).map(sample).collect())
}

/// `stages` has the same scans at each of [`STAGES`].
pub fn write_reconstructions(
    folder: &RunFolder,
    inputs: &[String],
    stages: &[KnownScans; 3],
) -> Result<()> {
    let mut header = vec!["example".to_owned(), "stage".to_owned()];
    header.extend(inputs.iter().map(|name| as_text(name).into_owned()));
    let mut rows = vec![header];
    for example in 0..stages[0].len() {
        for (stage, scans) in STAGES.iter().zip(stages) {
            let mut row = vec![(example + 1).to_string(), stage.to_string()];
            row.resize(2 + inputs.len(), String::new());
            for (input, dbm) in scans.get(example).readings() {
                row[2 + input as usize] = format!("{dbm:.1}");
            }
            rows.push(row);
        }
    }
    folder.write(RECONSTRUCTIONS, to_csv(rows))
}

/// Each example's scan at each of [`STAGES`] in turn.
pub fn read_reconstructions(folder: &RunFolder, model: &ModelFile) -> Result<KnownScans> {
    let Some(table) = Table::read(folder, RECONSTRUCTIONS)?
        .filter(|table| !table.rows.is_empty() && table.header.len() > 2)
    else {
        return Ok(KnownScans::default());
    };
    let encoding = &model.features.encoding;
    let cells = (0..table.rows.len()).flat_map(|row| table.numbers_from(row, 2));
    let cells: Vec<f32> = cells.map(|cell| cell.unwrap_or(encoding.floor) as f32).collect();
    let cells = Tensor::from_slice(&cells).view([table.rows.len() as i64, -1]);
    // A run of format 1 has the network's input values in place of levels.
    Ok(encoding.scans(&if model.decoding.is_some() {
        cells
    } else {
        encoding.levels(&cells, None)
    }))
}
