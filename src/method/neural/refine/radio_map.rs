//! How well each place explains a scan, given what it should hear.

use super::expected::{Expected, expected_at_places};
use crate::{
    backend::{math, vectorised},
    features::Features,
    method::Reference,
    survey::Scan,
};

/// The chance of hearing an access point where the survey never did.
pub const STRAY_CHANCE: f32 = 0.008;
/// The chance of hearing one where the survey always did.
pub const MAX_CHANCE: f32 = 0.9;
/// Smaller errors of level cost their square, and larger ones only their logarithm.
pub const LEVEL_SCALE_DB: f32 = 7.0;
/// Siblings fail and fade together, so a group of n counts as n to the power of 1 less this.
const SIBLING_DISCOUNT: f32 = 1.0 / 3.0;

/// How many access points are scored side by side.
const LANES: usize = 8;

pub struct RadioMap {
    /// For each place.
    rows: Vec<Vec<Block>>,
    /// For each input: how much it counts.
    pub weights: Vec<f32>,
    floor_dbm: f32,
}

/// Three log likelihoods of a scan at a place, each up to a constant. With `w` an access point's weight,
/// `p` its chance, and sums over those that the place may hear, all three are divided by `√Σ w` of the
/// scan's readings. That is because readings are far from independent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Agreement {
    /// `Σ w·ln(1 + p / STRAY_CHANCE)` over those that were heard.
    pub heard: f32,
    /// `Σ w·ln(1 − MAX_CHANCE·p)` over those that were not.
    pub unheard: f32,
    /// `−Σ w·p·ln(1 + ((error − offset) / LEVEL_SCALE_DB)²)` over those that were heard. The offset
    /// `Σ w·p·error / (Σ w·p + 1)` stands for the phone's gain.
    pub levels: f32,
}

/// Some of a place's access points, with the parts of [`Agreement`] that are the same for every scan.
/// A spare lane is all 0.
#[derive(Default)]
struct Block {
    inputs: [u32; LANES],
    db_above_floor: [f32; LANES],
    weighted_chance: [f32; LANES],
    if_heard: [f32; LANES],
    if_unheard: [f32; LANES],
}

impl RadioMap {
    pub fn new(reference: &Reference, features: &Features) -> Self {
        let group_of = &features.siblings.group_of;
        let mut group_sizes = vec![0.0_f32; group_of.len()];
        group_of.iter().for_each(|&group| group_sizes[group as usize] += 1.0);
        let weight = |&group: &u32| group_sizes[group as usize].powf(-SIBLING_DISCOUNT);
        let weights: Vec<f32> = group_of.iter().map(weight).collect();
        let blocks = |row: Vec<Expected>| {
            row.chunks(LANES).map(|expected| Block::new(expected, &weights)).collect()
        };
        let rows = expected_at_places(reference, features).into_iter().map(blocks).collect();
        Self { rows, weights, floor_dbm: features.encoding.floor as f32 }
    }

    /// One for each of `places`. `dense` is scratch space that can be used again.
    pub fn agreements(&self, scan: Scan, places: &[usize], dense: &mut Vec<f32>) -> Vec<Agreement> {
        dense.resize(self.weights.len(), 0.0);
        let mut total_weight = 0.0;
        for (input, dbm) in scan.readings().filter(|&(_, dbm)| dbm > self.floor_dbm) {
            dense[input as usize] = dbm - self.floor_dbm;
            total_weight += self.weights[input as usize];
        }
        let divisor = total_weight.max(1.0).sqrt();
        let mut agreements = Vec::with_capacity(places.len());
        let mut errors = Vec::new();
        vectorised!(for &place in places {
            agreements.push(agreement(&self.rows[place], dense, divisor, &mut errors));
        });
        for &input in scan.access_points {
            dense[input as usize] = 0.0;
        }
        agreements
    }
}

/// `scan` has the decibels above the floor of every input. `errors` is scratch space.
#[inline(always)]
fn agreement(
    row: &[Block],
    scan: &[f32],
    divisor: f32,
    errors: &mut Vec<[[f32; LANES]; 2]>,
) -> Agreement {
    let mut heard = [0.0; LANES];
    let mut unheard = [0.0; LANES];
    let mut total_weight = [0.0; LANES];
    let mut total_error = [0.0; LANES];
    errors.resize(row.len(), Default::default());
    for (block, [weights, errors_db]) in row.iter().zip(errors.iter_mut()) {
        let mut levels = [0.0; LANES];
        for (level, &input) in levels.iter_mut().zip(&block.inputs) {
            *level = scan[input as usize];
        }
        for lane in 0..LANES {
            let is_heard = f32::from(levels[lane] > 0.0);
            heard[lane] += is_heard * block.if_heard[lane];
            unheard[lane] += (1.0 - is_heard) * block.if_unheard[lane];
            weights[lane] = is_heard * block.weighted_chance[lane];
            errors_db[lane] = levels[lane] - block.db_above_floor[lane];
            total_weight[lane] += weights[lane];
            total_error[lane] += weights[lane] * errors_db[lane];
        }
    }
    let offset_db = math::total(total_error) / (math::total(total_weight) + 1.0);

    let mut levels = [0.0; LANES];
    for [weights, errors_db] in errors.iter() {
        for lane in 0..LANES {
            let error = (errors_db[lane] - offset_db) * LEVEL_SCALE_DB.recip();
            levels[lane] -= weights[lane] * math::ln(1.0 + error * error);
        }
    }
    Agreement {
        heard: math::total(heard) / divisor,
        unheard: math::total(unheard) / divisor,
        levels: math::total(levels) / divisor,
    }
}

impl Block {
    fn new(expected: &[Expected], weights: &[f32]) -> Self {
        let mut block = Self::default();
        for (lane, &Expected { input, chance, db_above_floor }) in expected.iter().enumerate() {
            let weight = weights[input as usize];
            block.inputs[lane] = input;
            block.db_above_floor[lane] = db_above_floor;
            block.weighted_chance[lane] = weight * chance;
            block.if_heard[lane] = weight * math::ln(1.0 + chance / STRAY_CHANCE);
            block.if_unheard[lane] = weight * math::ln(1.0 - MAX_CHANCE * chance);
        }
        block
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_agreement_follows_its_formulas() {
        let expected = |input, chance, db_above_floor| Expected { input, chance, db_above_floor };
        let weights = vec![1.0, 0.5, 1.0, 1.0];
        let row = [expected(0, 1.0, 30.0), expected(1, 0.5, 20.0), expected(2, 0.5, 10.0)];
        let map =
            RadioMap { rows: vec![vec![Block::new(&row, &weights)]], weights, floor_dbm: -100.0 };
        // 9 dB over and 9 dB under what is expected; the third is not heard, and the fourth is a stray.
        let scan = Scan { access_points: &[0, 1, 3], levels: &[-61.0, -89.0, -50.0] };
        let mut scratch = Vec::new();
        let found = map.agreements(scan, &[0], &mut scratch)[0];

        let offset = (9.0 - 0.25 * 9.0) / (1.25 + 1.0);
        let cost = |error: f32| ((error - offset) / LEVEL_SCALE_DB).powi(2).ln_1p();
        let by_hand = [
            (1.0 / STRAY_CHANCE).ln_1p() + 0.5 * (0.5 / STRAY_CHANCE).ln_1p(),
            (1.0 - 0.5 * MAX_CHANCE).ln(),
            -cost(9.0) - 0.25 * cost(-9.0),
        ];
        for (found, by_hand) in [found.heard, found.unheard, found.levels].into_iter().zip(by_hand)
        {
            assert!((found - by_hand / 2.5_f32.sqrt()).abs() < 1e-5, "{found} {by_hand}");
        }
        assert_eq!(scratch, [0.0; 4]);
    }
}
