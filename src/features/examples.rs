//! A survey on a device, as batches to learn from.

use std::cell::OnceCell;

use tch::{Device, Kind, Tensor};

use super::{
    Features, KnownScans, ScanTable,
    blend::blend,
    corruption::{GroupRandom, STRAYS_PER_SCAN, add_strays, corrupt_levels, corrupt_rows},
    encoding::Encoding,
    targets::Targets,
};
use crate::{
    backend::{self, Rows, SparseRows},
    settings::Corruption,
    survey::{Survey, split},
};

pub struct Examples {
    scans: ScanTable,
    encoding: Encoding,
    group_random: GroupRandom,
    targets: Targets,
    target_of_row: Tensor,
    /// The survey's row for each example: in order of position, with the unlabelled ones last.
    pub order: Vec<usize>,
    /// How many examples each position has.
    pub position_sizes: Vec<usize>,
}

pub struct Batch {
    /// The clean scans.
    pub db_above_floor: SparseRows,
    pub encoding: Encoding,
    /// Those as the network's input, once that is needed.
    pub clean: OnceCell<Rows>,
    pub corrupted: Rows,
    /// Weights over places, nearest first.
    pub target: SparseRows,
}

impl Batch {
    pub fn clean(&self) -> &Rows {
        self.clean.get_or_init(|| self.encoding.input(self.encoding.values(&self.db_above_floor)))
    }

    /// The batch with `change` made to each of its `[batch, ...]` tensors, always in the same order.
    pub fn map(&self, mut change: impl FnMut(&Tensor) -> Tensor) -> Self {
        let clean = self.clean.get().map(|rows| rows.map(&mut change));
        Self {
            db_above_floor: self.db_above_floor.map(&mut change),
            encoding: self.encoding,
            clean: clean.map(OnceCell::from).unwrap_or_default(),
            corrupted: self.corrupted.map(&mut change),
            target: self.target.map(&mut change),
        }
    }
}

impl Examples {
    pub fn new(survey: &Survey, features: &Features, device: Device) -> Self {
        let Features { vocabulary, encoding, siblings, atlas, places, .. } = features;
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
            group_random: GroupRandom::new(siblings, device),
            targets: Targets::new(&spots, atlas, places, device),
            target_of_row: Tensor::from_slice(&target_of_row).to(device),
            order,
            position_sizes: positions.iter().map(Vec::len).collect(),
        }
    }

    pub fn labelled(&self) -> usize {
        self.position_sizes.iter().sum()
    }

    pub fn inputs(&self) -> usize {
        self.scans.width as usize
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
        let rows = pairs.select(1, 0);
        let batch = pairs.size()[0];
        let targets = backend::look_up(&self.target_of_row, pairs);
        let (db_above_floor, target) = if blended > 0.0 {
            // The share is 0 for a scan that is not blended, and otherwise uniform up to a half.
            let mut share = Tensor::empty([batch, 1], (Kind::Float, self.device()));
            let share = share.uniform_(0.5 - 0.5 / blended, 0.5).relu_();
            let both = self.scans.db_above_floor(&pairs.reshape([-1])).reshaped(batch);
            (
                blend(&both, &share),
                self.targets.at(&targets.select(1, 0), Some((&targets.select(1, 1), &share))),
            )
        } else {
            (self.scans.db_above_floor(&rows), self.targets.at(&targets.select(1, 0), None))
        };

        let clean = OnceCell::new();
        let input = |levels: &SparseRows| self.encoding.input(self.encoding.values(levels));
        let corrupted = match self.corrupt(&rows, &db_above_floor, corruption) {
            Some(levels) => input(&levels),
            None => clean.get_or_init(|| input(&db_above_floor)).shallow_clone(),
        };
        let corrupted = corrupt_rows(corrupted, corruption);
        Batch { db_above_floor, encoding: self.encoding, clean, corrupted, target }
    }

    /// Every example as another phone on another day might have heard it, as levels.
    pub fn corrupted_levels(&self, corruption: &Corruption) -> KnownScans {
        let rows = self.scans.rows();
        let floor = self.encoding.floor as f32;
        let clean = self.scans.db_above_floor(&rows);
        let db_above_floor = self.corrupt(&rows, &clean, corruption).unwrap_or(clean);
        let scans = backend::to_rows(&db_above_floor.columns)
            .into_iter()
            .zip(backend::to_rows(&db_above_floor.values));
        let heard = |(inputs, db_above_floor): (Vec<f32>, Vec<f32>)| {
            inputs
                .into_iter()
                .zip(db_above_floor)
                .filter(|&(_, db)| db > 0.0)
                .map(|(input, db)| (input as u32, floor + db))
        };
        scans.map(heard).collect()
    }

    /// None if `corruption` leaves levels alone.
    fn corrupt(
        &self,
        rows: &Tensor,
        db_above_floor: &SparseRows,
        corruption: &Corruption,
    ) -> Option<SparseRows> {
        let changes_levels =
            Corruption { mask: 0.0, gaussian: 0.0, ..*corruption } != Corruption::default();
        let corrupted = changes_levels
            .then(|| corrupt_levels(db_above_floor, corruption, &self.group_random))?;
        Some(match corruption.strays > 0.0 {
            true => add_strays(
                db_above_floor,
                &corrupted,
                &self.scans.random_levels(rows, STRAYS_PER_SCAN),
                corruption.strays,
            ),
            false => db_above_floor.with_values(corrupted),
        })
    }
}
