//! Answers as CSV: what `predict` prints, and a run's files of held-out scans, which add the truth.

use anyhow::{Result, ensure};

use super::{RunFolder, Table, as_text, to_csv};
use crate::{
    estimate::Answer,
    features::Atlas,
    metrics::Miss,
    survey::{Frame, Label, LabelKinds, Name, Spot, Survey},
};

const ERRORS: [&str; 5] = ["error", "floor_error", "wrong_building", "wrong_room", "within_radius"];

/// The columns for one model's answers.
#[derive(Clone, Copy)]
pub struct Format {
    kinds: LabelKinds,
    /// Enough for a millimetre or finer.
    coordinate_decimals: usize,
    radius_decimals: usize,
    has_traces: bool,
    has_times: bool,
}

/// A row of `predictions.csv`.
#[derive(Clone, Debug)]
pub struct Prediction {
    pub estimate: Spot,
    pub truth: Spot,
    pub miss: Miss,
    pub device: Option<Name>,
    pub month: Option<Name>,
}

impl Format {
    /// `labels` are those of the scans to be answered, or of the first of them.
    pub fn of(atlas: &Atlas, labels: &[Label]) -> Self {
        let Frame { metres_per_unit, metre, .. } = atlas.frame;
        let decimals_beyond_metres = |unit_m: f64| unit_m.log10().round().max(0.0) as usize;
        let frame_unit_m = metre.map_or(1.0, f64::recip);
        Self {
            kinds: atlas.kinds,
            coordinate_decimals: 4 + decimals_beyond_metres(frame_unit_m * metres_per_unit[1]),
            radius_decimals: 3 + decimals_beyond_metres(frame_unit_m),
            has_traces: labels.iter().any(|label| label.trace.is_some()),
            has_times: labels.iter().any(|label| label.time.is_some()),
        }
    }

    pub fn header(self) -> Vec<String> {
        [
            vec!["scan".into()],
            self.spot_header(""),
            vec!["radius_90".into(), "status".into()],
            self.when_present(["trace".into(), "time".into()]),
        ]
        .concat()
    }

    pub fn cells(self, label: &Label, answer: &Answer) -> Vec<String> {
        let radius = answer
            .radius_90
            .map(|radius| format!("{radius:.*}", self.radius_decimals))
            .unwrap_or_default();
        [
            vec![scan_id(label)],
            self.spot_cells(&answer.spot),
            vec![radius, answer.status.to_string()],
            self.when_present([name_cell(&label.trace), name_cell(&label.time)]),
        ]
        .concat()
    }

    fn when_present(self, [trace, time]: [String; 2]) -> Vec<String> {
        self.has_traces.then_some(trace).into_iter().chain(self.has_times.then_some(time)).collect()
    }

    fn spot_header(self, prefix: &str) -> Vec<String> {
        self.present(["x", "y", "floor", "building", "room"].map(|name| format!("{prefix}{name}")))
    }

    fn spot_cells(self, spot: &Spot) -> Vec<String> {
        let decimals = self.coordinate_decimals;
        let [x, y] = [0, 1]
            .map(|axis| spot.xy.map(|xy| format!("{:.decimals$}", xy[axis])).unwrap_or_default());
        self.present([
            x,
            y,
            name_cell(&spot.floor),
            name_cell(&spot.building),
            name_cell(&spot.room),
        ])
    }

    fn present(self, cells: [String; 5]) -> Vec<String> {
        let LabelKinds { coordinates, floors, buildings, rooms } = self.kinds;
        let wanted = cells.into_iter().zip([coordinates, coordinates, floors, buildings, rooms]);
        wanted.filter_map(|(cell, is_wanted)| is_wanted.then_some(cell)).collect()
    }
}

/// The file's own id, or else the scan's number in its file.
pub fn scan_id(label: &Label) -> String {
    label.id.as_ref().map_or_else(|| label.origin.number.to_string(), |id| as_text(id).into_owned())
}

pub(super) fn name_cell(name: &Option<Name>) -> String {
    as_text(name.as_deref().unwrap_or_default()).into_owned()
}

pub fn write(
    folder: &RunFolder,
    file: &str,
    format: Format,
    test: &Survey,
    answers: &[Answer],
    misses: &[Option<Miss>],
) -> Result<()> {
    let rest = ERRORS.iter().chain(&["device", "month"]).map(|name| name.to_string()).collect();
    let mut header = [format.header(), format.spot_header("true_"), rest].concat();
    let metre = misses.iter().flatten().find_map(|miss| miss.metre);
    header.extend(metre.map(|_| "metre".into()));
    header.extend((test.files.len() > 1).then(|| "file".into()));
    let row = |row: usize| {
        let label = &test.labels[row];
        let miss = misses[row].unwrap_or_default();
        let flags = [miss.wrong_building, miss.wrong_room, miss.within_radius]
            .map(|flag| flag.map(f64::from));
        let errors = [miss.error_2d, miss.floors_off]
            .into_iter()
            .chain(flags)
            .map(|value| value.map(|v| v.to_string()).unwrap_or_default());
        let mut origin = vec![
            name_cell(&label.device),
            label.month.map(|month| month.to_string()).unwrap_or_default(),
        ];
        origin.extend(metre.map(|metre| metre.to_string()));
        origin.extend(test.file_of(label).map(|file| as_text(file).into_owned()));
        [
            format.cells(label, &answers[row]),
            format.spot_cells(&label.spot),
            errors.collect(),
            origin,
        ]
        .concat()
    };
    folder.write(file, to_csv([header].into_iter().chain((0..test.len()).map(row))))
}

/// Empty if the run has no such file.
pub fn read(folder: &RunFolder, file: &str) -> Result<Vec<Prediction>> {
    let Some(table) = Table::read(folder, file)? else { return Ok(Vec::new()) };
    ensure!(
        ERRORS.iter().all(|name| table.header.iter().any(|column| column == name)),
        folder.damaged(file)
    );
    let prediction = |row| {
        let name = |column: &str| table.text(row, column).map(Name::from);
        let spot = |prefix: &str| {
            let [x, y, floor, building, room] =
                ["x", "y", "floor", "building", "room"].map(|name| format!("{prefix}{name}"));
            let xy = table.number(row, &x).zip(table.number(row, &y)).map(<[f64; 2]>::from);
            Spot { xy, floor: name(&floor), building: name(&building), room: name(&room) }
        };
        let [error_2d, floors_off, flags @ ..] = ERRORS.map(|column| table.number(row, column));
        let [wrong_building, wrong_room, within_radius] =
            flags.map(|flag| flag.map(|flag| flag != 0.0));
        Prediction {
            estimate: spot(""),
            truth: spot("true_"),
            miss: Miss {
                error_2d,
                floors_off,
                wrong_building,
                wrong_room,
                within_radius,
                metre: table.number(row, "metre"),
            },
            device: name("device"),
            month: name("month"),
        }
    };
    Ok((0..table.rows.len()).map(prediction).collect())
}
