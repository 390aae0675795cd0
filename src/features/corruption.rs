//! Damage done to inputs in training, for the autoencoder to undo.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use tch::{Device, Kind, Tensor};

use super::Siblings;
use crate::{
    backend::{self, Rows, SparseRows},
    settings::Corruption,
};

/// The height that a change of gain leaves as it is: about that of a usual reading.
const PIVOT_DB: f64 = 25.0;
pub const STRAYS_A_SCAN: i64 = 2;

/// Draws one random number for a whole group of siblings, without a table of scans by groups: the
/// fraction in a scan's random multiple of the group's key.
pub struct SiblingDice(Tensor);

impl SiblingDice {
    pub fn new(siblings: &Siblings, device: Device) -> Self {
        let key = |&group: &u32| Pcg64::seed_from_u64(group.into()).random_range(1.0..2.0_f32);
        Self(Tensor::from_slice(&siblings.group_of.iter().map(key).collect::<Vec<_>>()).to(device))
    }

    fn roll(&self, inputs: &Tensor) -> Tensor {
        let multiples =
            Tensor::rand([inputs.size()[0], 1], (Kind::Float, inputs.device())) * 1024.0;
        (backend::look_up(&self.0, inputs) * multiples).frac_()
    }
}

/// What another phone on another day would make of these `[batch, slots]` heights.
pub fn corrupt_heights(clean: &SparseRows, corruption: &Corruption, dice: &SiblingDice) -> Tensor {
    let Corruption { offset_db, fade_db, gain, noise_db, most_dropped, most_vanished, .. } =
        *corruption;
    let (heights, per_scan) =
        (&clean.values, ([clean.values.size()[0], 1], (Kind::Float, clean.values.device())));
    let (normal, uniform) =
        (|| Tensor::randn(per_scan.0, per_scan.1), || Tensor::rand(per_scan.0, per_scan.1));

    let stretch = normal() * gain;
    let shift = normal() * offset_db - &stretch * PIVOT_DB - fade_db;
    let mut corrupted = shift.addcmul(heights, &(stretch + 1.0));
    if noise_db > 0.0 {
        corrupted += heights.empty_like().normal_(0.0, noise_db);
    }
    // A reading stays while this is above 0.
    let mut margin = heights.shallow_clone();
    if most_dropped > 0.0 {
        margin = margin.minimum(&(heights.rand_like() - uniform() * most_dropped));
    }
    if most_vanished > 0.0 {
        // A high power, since most days few radios are gone, and now and then many are.
        margin = margin
            .minimum(&(dice.roll(&clean.columns) - uniform().pow_tensor_scalar(5) * most_vanished));
    }
    corrupted.relu_() * margin.sign().relu_()
}

/// Adds a slot for each of `[batch, strays]` heights. With probability `share` it holds that height
/// under a random access point that the scan did not hear, as one that had been moved would.
pub fn add_strays(
    clean: &SparseRows,
    corrupted: &Tensor,
    heights: &Tensor,
    share: f64,
) -> SparseRows {
    let inputs = Tensor::randint(clean.width, heights.size(), (Kind::Int64, heights.device()));
    let is_new = clean.to_dense().gather(1, &inputs, false).eq(0.0);
    let strays = heights * heights.rand_like().lt(share).logical_and(&is_new);
    SparseRows {
        columns: Tensor::cat(&[&clean.columns, &inputs], 1),
        values: Tensor::cat(&[corrupted, &strays], 1),
        width: clean.width,
    }
}

/// The textbook corruptions, for any layer's input: binomial masking and Gaussian noise.
pub fn corrupt_rows(mut rows: Rows, corruption: &Corruption) -> Rows {
    if corruption.mask > 0.0 {
        let masked = |values: &Tensor| values * values.rand_like().ge_(corruption.mask);
        rows = match rows {
            Rows::Sparse(rows) => Rows::Sparse(rows.with_values(masked(&rows.values))),
            Rows::Dense(rows) => Rows::Dense(masked(&rows)),
        };
    }
    if corruption.gaussian > 0.0 {
        let dense = rows.to_dense();
        rows = Rows::Dense(dense.empty_like().normal_(0.0, corruption.gaussian) + dense);
    }
    rows
}
