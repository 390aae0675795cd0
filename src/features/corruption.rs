//! Damage done to inputs in training, for the autoencoder to undo.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use tch::{Device, Kind, Tensor};

use super::Siblings;
use crate::{
    backend::{self, Rows, SparseRows, ops, random},
    settings::Corruption,
};

/// The decibels above the floor that a change of gain leaves as they are: about a usual reading's.
const PIVOT_DB: f64 = 25.0;
pub const STRAYS_PER_SCAN: i64 = 2;

/// Uniform random numbers that are equal within each group of sibling access points.
///
/// Drawing one for every scan and group would take a `[batch, groups]` table. Instead each group
/// has a fixed key `k` in 1..2 and each scan draws one `m` in 0..1024. The fractional part of `m·k`
/// is near enough uniform, and near enough independent between groups.
pub struct GroupRandom {
    /// `[inputs]`: the key of each input's group.
    keys: Tensor,
}

impl GroupRandom {
    pub fn new(siblings: &Siblings, device: Device) -> Self {
        let key = |&group: &u32| Pcg64::seed_from_u64(group.into()).random_range(1.0..2.0_f32);
        let keys: Vec<f32> = siblings.group_of.iter().map(key).collect();
        Self { keys: Tensor::from_slice(&keys).to(device) }
    }

    /// A number in 0..1 for each of `[batch, slots]` inputs.
    fn uniform(&self, inputs: &Tensor) -> Tensor {
        let multiples = Tensor::empty([inputs.size()[0], 1], (Kind::Float, inputs.device()))
            .uniform_(0.0, 1024.0);
        (backend::look_up(&self.keys, inputs) * multiples).frac_()
    }
}

/// What another phone on another day would hear in place of these `[batch, slots]` decibels above
/// the floor: `max(clean + stretch·(clean − pivot) + offset − fade + noise, 0)`, or 0 where the
/// reading is lost. Stretch and offset are normal and drawn once a scan, and noise once a reading.
pub fn corrupt_levels(
    clean: &SparseRows,
    corruption: &Corruption,
    group_random: &GroupRandom,
) -> Tensor {
    let Corruption { offset_db, fade_db, gain, noise_db, most_dropped, most_vanished, .. } =
        *corruption;
    let db_above_floor = &clean.values;
    let per_scan =
        || Tensor::empty([db_above_floor.size()[0], 1], (Kind::Float, db_above_floor.device()));

    let slope = per_scan().normal_(1.0, gain);
    let at_pivot = per_scan().normal_(PIVOT_DB - fade_db, offset_db);
    let mut corrupted = at_pivot.addcmul(&(db_above_floor - PIVOT_DB), &slope);
    if noise_db > 0.0 {
        corrupted += random::normal_like(db_above_floor) * noise_db;
    }
    // A reading stays if it was heard and its random numbers exceed its scan's rates of loss.
    corrupted = corrupted.relu_() * db_above_floor.sign();
    if most_dropped > 0.0 {
        let mut uniform = random::uniform_like(db_above_floor);
        corrupted *= uniform.gt_tensor_(&per_scan().uniform_(0.0, most_dropped));
    }
    if most_vanished > 0.0 {
        let mut uniform = group_random.uniform(&clean.columns);
        // A fifth power, since most days few radios are gone, and now and then many are.
        let rate = per_scan().uniform_(0.0, most_vanished.powf(0.2)).pow_tensor_scalar(5);
        corrupted *= uniform.gt_tensor_(&rate);
    }
    corrupted
}

/// Adds a slot for each of `[batch, strays]` levels. With probability `share` it holds that level
/// under a random access point that the scan did not hear, as one that had been moved would.
pub fn add_strays(
    clean: &SparseRows,
    corrupted: &Tensor,
    levels: &Tensor,
    share: f64,
) -> SparseRows {
    let inputs = Tensor::randint(clean.width, levels.size(), (Kind::Int64, levels.device()));
    let mut is_new = ops::values_at(clean, &inputs).eq_(0.0);
    // 1 exceeds a number that is uniform up to 1 / share with probability `share`, and 0 never does.
    let strays = levels * is_new.gt_tensor_(&levels.empty_like().uniform_(0.0, 1.0 / share));
    SparseRows {
        columns: Tensor::cat(&[&clean.columns, &inputs], 1),
        values: Tensor::cat(&[corrupted, &strays], 1),
        width: clean.width,
    }
}

/// The textbook corruptions, for any layer's input: binomial masking and Gaussian noise.
pub fn corrupt_rows(mut rows: Rows, corruption: &Corruption) -> Rows {
    if corruption.mask > 0.0 {
        let masked = |values: &Tensor| values * random::uniform_like(values).ge_(corruption.mask);
        rows = match rows {
            Rows::Sparse(rows) => Rows::Sparse(rows.with_values(masked(&rows.values))),
            Rows::Dense(rows) => Rows::Dense(masked(&rows)),
        };
    }
    if corruption.gaussian > 0.0 {
        let dense = rows.to_dense();
        rows = Rows::Dense(random::normal_like(&dense) * corruption.gaussian + dense);
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::to_vec;

    const BATCH: i64 = 40_000;

    /// Inputs 0 and 1 are siblings, and the last slot is spare.
    fn clean() -> SparseRows {
        SparseRows {
            columns: Tensor::from_slice(&[0_i64, 1, 2, 0]).repeat([BATCH, 1]),
            values: Tensor::from_slice(&[45.0_f32, 25.0, 60.0, 0.0]).repeat([BATCH, 1]),
            width: 6,
        }
    }

    fn corrupted(corruption: Corruption) -> Tensor {
        let siblings = Siblings { group_of: vec![0, 0, 2, 3, 4, 5] };
        corrupt_levels(&clean(), &corruption, &GroupRandom::new(&siblings, Device::Cpu))
    }

    #[track_caller]
    fn assert_near(found: Tensor, expected: &[f32], tolerance: f32) {
        let found = to_vec(&found);
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < tolerance), "{found:?}");
    }

    #[test]
    fn levels_shift_stretch_and_jitter_by_the_stated_amounts() {
        let levels = corrupted(Corruption {
            offset_db: 4.0,
            fade_db: 3.0,
            gain: 0.15,
            noise_db: 2.0,
            ..Corruption::default()
        });
        assert_near(levels.mean_dim(0, false, Kind::Float), &[42.0, 22.0, 57.0, 0.0], 0.2);
        // √(offset² + noise² + (gain·(level − pivot))²)
        assert_near(levels.std_dim(0, false, false), &[5.39, 4.47, 6.9, 0.0], 0.15);
    }

    #[test]
    fn readings_drop_one_by_one_and_siblings_vanish_together() {
        let heard = corrupted(Corruption { most_dropped: 0.4, ..Corruption::default() }).sign();
        assert_near(heard.mean_dim(0, false, Kind::Float), &[0.8, 0.8, 0.8, 0.0], 0.015);
        assert!(!heard.select(1, 0).equal(&heard.select(1, 1)));

        // The mean of u⁵ is a sixth.
        let heard = corrupted(Corruption { most_vanished: 0.6, ..Corruption::default() }).sign();
        assert_near(heard.mean_dim(0, false, Kind::Float), &[0.9, 0.9, 0.9, 0.0], 0.015);
        assert!(
            heard.select(1, 0).equal(&heard.select(1, 1))
                && !heard.select(1, 0).equal(&heard.select(1, 2))
        );
    }

    #[test]
    fn strays_fall_only_on_access_points_that_were_not_heard() {
        let clean = clean();
        let levels = Tensor::from(6.0_f32).repeat([BATCH, 1]);
        let dense = add_strays(&clean, &clean.values, &levels, 0.5).to_dense();
        assert_near(
            dense.mean_dim(0, false, Kind::Float),
            &[45.0, 25.0, 60.0, 0.5, 0.5, 0.5],
            0.05,
        );
    }
}
