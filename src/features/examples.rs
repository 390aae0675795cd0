//! A survey on a device, as batches to learn from.

use tch::{Device, Tensor};

use super::{
    Atlas, Encoding, Places, ScanTable, Vocabulary,
    corruption::{corrupt_levels, corrupt_rows},
};
use crate::{
    backend::{Rows, SparseRows},
    settings::Corruption,
    survey::{
        Survey,
        split::{self, Split},
    },
};

/// The labelled scans come first.
pub struct Examples {
    scans: ScanTable,
    encoding: Encoding,
    /// A target per position. The first is all zeros, for scans with no label.
    targets: SparseRows,
    target_of_row: Tensor,
    labelled: usize,
}

pub struct Batch {
    pub clean: Rows,
    pub corrupted: Rows,
    /// Weights over places, nearest first.
    pub target: SparseRows,
}

impl Examples {
    pub fn new(
        survey: &Survey,
        vocabulary: &Vocabulary,
        encoding: Encoding,
        atlas: &Atlas,
        places: &Places,
        device: Device,
    ) -> Self {
        let (mut targets, mut target_of_row) = (vec![Vec::new()], vec![0_i64; survey.len()]);
        for rows in split::positions(survey) {
            rows.iter().for_each(|&row| target_of_row[row] = targets.len() as i64);
            targets.push(places.target(atlas, &survey.labels[rows[0]].spot));
        }
        let Split { held: labelled, kept: unlabelled } =
            Split::by(survey, |row| target_of_row[row] > 0);
        let order = [&labelled[..], &unlabelled].concat();
        let target_of_row: Vec<i64> = order.iter().map(|&row| target_of_row[row]).collect();
        let slots = targets.iter().map(Vec::len).max().unwrap_or(0).max(1);
        let padded = targets.iter().flat_map(|target| {
            (0..slots).map(|slot| target.get(slot).copied().unwrap_or_default())
        });
        let (columns, weights): (Vec<i64>, Vec<f32>) =
            padded.map(|(place, weight)| (place as i64, weight)).unzip();
        let table = |values: Tensor| values.view([-1, slots as i64]).to(device);
        Self {
            scans: ScanTable::new(
                &vocabulary.scans_of(survey).select(&order),
                vocabulary.len(),
                device,
            ),
            encoding,
            targets: SparseRows {
                columns: table(Tensor::from_slice(&columns)),
                values: table(Tensor::from_slice(&weights)),
                width: places.len() as i64,
            },
            target_of_row: Tensor::from_slice(&target_of_row).to(device),
            labelled: labelled.len(),
        }
    }

    pub fn labelled(&self) -> usize {
        self.labelled
    }

    pub fn len(&self) -> usize {
        self.target_of_row.numel()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn rows(&self) -> Tensor {
        self.scans.rows()
    }

    pub fn device(&self) -> Device {
        self.target_of_row.device()
    }

    pub fn batch(&self, rows: &Tensor, corruption: &Corruption) -> Batch {
        let levels = self.scans.levels(rows);
        let clean = self.encoding.values(&levels.values);
        let noisy = corrupt_levels(&levels.values, corruption);
        let noisy = if noisy.is_set_to(&levels.values) {
            clean.shallow_clone()
        } else {
            self.encoding.values(&noisy)
        };
        let input = |values| self.encoding.input(levels.with_values(values));
        Batch {
            clean: input(clean),
            corrupted: corrupt_rows(input(noisy), corruption),
            target: self.targets.select(&self.target_of_row.index_select(0, rows)),
        }
    }
}
