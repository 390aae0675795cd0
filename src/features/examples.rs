//! A survey on a device, as batches to learn from.

use tch::{Device, Kind, Tensor};

use super::{
    Features, ScanTable,
    blend::blend,
    corruption::{STRAYS_A_SCAN, SiblingDice, add_strays, corrupt_heights, corrupt_rows},
    encoding::Encoding,
    targets::Targets,
};
use crate::{
    backend::{self, Rows, SparseRows},
    settings::Corruption,
    survey::{Scans, Survey, split},
};

pub struct Examples {
    scans: ScanTable,
    encoding: Encoding,
    dice: SiblingDice,
    targets: Targets,
    target_of_row: Tensor,
    /// The survey's row for each example: in order of position, with the unlabelled ones last.
    pub order: Vec<usize>,
    /// How many examples each position has.
    pub position_sizes: Vec<usize>,
}

pub struct Batch {
    pub clean: Rows,
    pub corrupted: Rows,
    /// Weights over places, nearest first.
    pub target: SparseRows,
}

impl Examples {
    pub fn new(survey: &Survey, features: &Features, device: Device) -> Self {
        let Features { vocabulary, encoding, siblings, atlas, places } = features;
        let positions = split::positions(survey);
        let mut target_of_row = vec![positions.len() as i64; survey.len()];
        (0..)
            .zip(&positions)
            .for_each(|(target, rows)| rows.iter().for_each(|&row| target_of_row[row] = target));
        let mut order = survey.rows_where(|_| true);
        order.sort_by_key(|&row| target_of_row[row]);
        target_of_row.sort_unstable();
        let spots: Vec<_> = positions.iter().map(|rows| &survey.labels[rows[0]].spot).collect();
        Self {
            scans: ScanTable::new(
                &vocabulary.scans_of(survey).select(&order),
                vocabulary.len(),
                encoding.floor,
                device,
            ),
            encoding: *encoding,
            dice: SiblingDice::new(siblings, device),
            targets: Targets::new(&spots, atlas, places, device),
            target_of_row: Tensor::from_slice(&target_of_row).to(device),
            order,
            position_sizes: positions.iter().map(Vec::len).collect(),
        }
    }

    pub fn labelled(&self) -> usize {
        self.position_sizes.iter().sum()
    }

    pub fn device(&self) -> Device {
        self.target_of_row.device()
    }

    /// Every example, in order and unblended.
    pub fn whole(&self, corruption: &Corruption) -> Batch {
        self.batch(&self.scans.rows().unsqueeze(1), 0.0, corruption)
    }

    /// `pairs` is `[batch, 2]`: rows and their partners. `blended` is the share of rows to blend.
    pub fn batch(&self, pairs: &Tensor, blended: f64, corruption: &Corruption) -> Batch {
        let (rows, batch) = (pairs.select(1, 0), pairs.size()[0]);
        let targets = backend::look_up(&self.target_of_row, pairs);
        let (heights, target) = if blended > 0.0 {
            // One draw says both whether to blend and how far, which is at most half way.
            let share = ((Tensor::rand([batch, 1], (Kind::Float, self.device()))
                + (blended - 1.0))
                * (0.5 / blended))
                .relu_();
            let both = self.scans.heights(&pairs.reshape([-1])).reshaped(batch);
            (
                blend(&both, &share),
                self.targets.at(&targets.select(1, 0), Some((&targets.select(1, 1), &share))),
            )
        } else {
            (self.scans.heights(&rows), self.targets.at(&targets.select(1, 0), None))
        };

        let clean = self.encoding.values(&heights);
        let corrupted = self
            .in_other_hands(&rows, &heights, corruption)
            .map_or_else(|| clean.shallow_clone(), |heights| self.encoding.values(&heights));
        Batch {
            clean: self.encoding.input(clean),
            corrupted: corrupt_rows(self.encoding.input(corrupted), corruption),
            target,
        }
    }

    /// Every example as another phone on another day might have heard it, as levels.
    pub fn corrupted_levels(&self, corruption: &Corruption) -> Scans {
        let (rows, floor) = (self.scans.rows(), self.encoding.floor as f32);
        let clean = self.scans.heights(&rows);
        let heights = self.in_other_hands(&rows, &clean, corruption).unwrap_or(clean);
        let scans =
            backend::to_rows(&heights.columns).into_iter().zip(backend::to_rows(&heights.values));
        let heard = |(inputs, heights): (Vec<f32>, Vec<f32>)| {
            inputs
                .into_iter()
                .zip(heights)
                .filter(|&(_, height)| height > 0.0)
                .map(|(input, height)| (input as u32, floor + height))
        };
        scans.map(heard).collect()
    }

    /// None if `corruption` leaves levels alone.
    fn in_other_hands(
        &self,
        rows: &Tensor,
        heights: &SparseRows,
        corruption: &Corruption,
    ) -> Option<SparseRows> {
        let changes_levels =
            Corruption { mask: 0.0, gaussian: 0.0, ..*corruption } != Corruption::default();
        let corrupted = changes_levels.then(|| corrupt_heights(heights, corruption, &self.dice))?;
        Some(match corruption.strays > 0.0 {
            true => add_strays(
                heights,
                &corrupted,
                &self.scans.random_heights(rows, STRAYS_A_SCAN),
                corruption.strays,
            ),
            false => heights.with_values(corrupted),
        })
    }
}
