//! How well each place explains a scan, given what it should hear.

use super::{expected::expected_at_places, guesses::Guesses, mixture::Expected};
use crate::{
    backend::{math, vectorised},
    features::Features,
    method::Reference,
    survey::Scan,
};

/// The chance of hearing an access point where the survey never did.
pub const STRAY_CHANCE: f32 = 0.02;
/// A scan's errors of level are pooled with so many usual ones, so that a few cannot fit by luck.
pub const USUAL_READINGS: f32 = 6.0;
pub const USUAL_ERROR_DB: f32 = 3.5;
/// Siblings fail and fade together, so a group of n counts as n to the power of 1 less this.
const SIBLING_DISCOUNT: f32 = 1.0 / 3.0;
/// How many access points are scored side by side.
const LANES: usize = 8;

pub struct RadioMap {
    /// For each place.
    rows: Vec<Row>,
    /// For each input: how much it counts.
    pub weights: Vec<f32>,
    floor_dbm: f32,
}

/// Two log likelihoods of a scan at a place, each up to a constant.
///
/// Below, `w` is an access point's weight and `p` its chance at the place. Sums are over the scan's
/// readings, and `W = Σ w`. Both are divided by `√W`, since readings are far from independent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Agreement {
    /// Of which access points were heard, given how many: `Σ w·ln(1 + p / STRAY_CHANCE) − W·ln(1 + E)`,
    /// where `E` is the sum of `w·p` over all the place's. So a less sensitive phone loses nothing.
    pub heard: f32,
    /// Of their levels, when neither the phone's gain nor its noise is known: `−W·ln(variance)`. That is
    /// `(Σ w·p·error² − (Σ w·p·error)² / (Σ w·p + 1)) / Σ w·p`, pooled with the usual errors.
    pub levels: f32,
}

struct Row {
    blocks: Vec<Block>,
    /// `ln(1 + E)`
    log_expected_readings: f32,
}

/// Some of a place's access points. A spare lane is all 0.
#[derive(Default)]
struct Block {
    inputs: [u32; LANES],
    db_above_floor: [f32; LANES],
    /// `w·p` and `w·ln(1 + p / STRAY_CHANCE)`
    weighted_chance: [f32; LANES],
    if_heard: [f32; LANES],
}

impl RadioMap {
    pub fn new(reference: &Reference, guesses: &Guesses, features: &Features) -> Self {
        let group_of = &features.siblings.group_of;
        let mut group_sizes = vec![0.0_f32; group_of.len()];
        group_of.iter().for_each(|&group| group_sizes[group as usize] += 1.0);
        let weight = |&group: &u32| group_sizes[group as usize].powf(-SIBLING_DISCOUNT);
        let weights: Vec<f32> = group_of.iter().map(weight).collect();
        let expected = expected_at_places(reference, guesses, features);
        let rows = expected.iter().map(|expected| Row::new(expected, &weights)).collect();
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
        let mut agreements = Vec::with_capacity(places.len());
        vectorised!(for &place in places {
            agreements.push(self.rows[place].agreement(dense, total_weight));
        });
        for &input in scan.access_points {
            dense[input as usize] = 0.0;
        }
        agreements
    }
}

impl Row {
    fn new(expected: &[Expected], weights: &[f32]) -> Self {
        let mut blocks = Vec::new();
        let mut expected_readings = 0.0;
        for some in expected.chunks(LANES) {
            let mut block = Block::default();
            for (lane, &Expected { input, chance, db_above_floor }) in some.iter().enumerate() {
                let weight = weights[input as usize];
                block.inputs[lane] = input;
                block.db_above_floor[lane] = db_above_floor;
                block.weighted_chance[lane] = weight * chance;
                block.if_heard[lane] = weight * (1.0 + chance / STRAY_CHANCE).ln();
                expected_readings += weight * chance;
            }
            blocks.push(block);
        }
        Self { blocks, log_expected_readings: f32::ln_1p(expected_readings) }
    }

    /// `scan` has the decibels above the floor of every input, and `total_weight` is its `W`.
    #[inline(always)]
    fn agreement(&self, scan: &[f32], total_weight: f32) -> Agreement {
        let mut heard = [0.0; LANES];
        let mut readings = [0.0; LANES];
        let mut errors = [0.0; LANES];
        let mut squares = [0.0; LANES];
        for block in &self.blocks {
            let mut levels = [0.0; LANES];
            for (level, &input) in levels.iter_mut().zip(&block.inputs) {
                *level = scan[input as usize];
            }
            for lane in 0..LANES {
                let is_heard = if levels[lane] > 0.0 { 1.0 } else { 0.0 };
                let weight = is_heard * block.weighted_chance[lane];
                let error_db = levels[lane] - block.db_above_floor[lane];
                heard[lane] += is_heard * block.if_heard[lane];
                readings[lane] += weight;
                errors[lane] += weight * error_db;
                squares[lane] += weight * error_db * error_db;
            }
        }
        let readings = math::total(readings);
        let unexplained = math::total(squares) - math::total(errors).powi(2) / (readings + 1.0);
        let variance =
            (unexplained + USUAL_READINGS * USUAL_ERROR_DB.powi(2)) / (readings + USUAL_READINGS);
        let divisor = total_weight.max(1.0).sqrt();
        Agreement {
            heard: (math::total(heard) - total_weight * self.log_expected_readings) / divisor,
            levels: -total_weight * math::ln(variance) / divisor,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of a scan of inputs 0, 1 and 3, at a place that may hear 0, 1 and 2.
    fn agreement(levels: [f32; 3]) -> Agreement {
        let expected = |input, chance, db_above_floor| Expected { input, chance, db_above_floor };
        let weights = vec![1.0, 0.5, 1.0, 1.0];
        let row = [expected(0, 1.0, 30.0), expected(1, 0.5, 20.0), expected(2, 0.5, 10.0)];
        let map = RadioMap { rows: vec![Row::new(&row, &weights)], weights, floor_dbm: -100.0 };
        let mut scratch = Vec::new();
        let scan = Scan { access_points: &[0, 1, 3], levels: &levels };
        let agreements = map.agreements(scan, &[0], &mut scratch);
        assert_eq!(scratch, [0.0; 4]);
        agreements[0]
    }

    #[test]
    fn the_agreement_follows_its_formulas() {
        // 8 dB over and 8 dB under what is expected.
        let found = agreement([-62.0, -88.0, -50.0]);
        let heard =
            (1.0 / STRAY_CHANCE).ln_1p() + 0.5 * (0.5 / STRAY_CHANCE).ln_1p() - 2.5 * 2.75_f32.ln();
        let squares = 1.25 * 64.0 - 6.0 * 6.0 / 2.25 + USUAL_READINGS * USUAL_ERROR_DB.powi(2);
        let levels = -2.5 * (squares / (1.25 + USUAL_READINGS)).ln();
        assert!((found.heard - heard / 2.5_f32.sqrt()).abs() < 1e-5, "{found:?}");
        assert!((found.levels - levels / 2.5_f32.sqrt()).abs() < 1e-5, "{found:?}");
    }

    #[test]
    fn errors_that_a_gain_explains_cost_less() {
        assert!(agreement([-62.0, -72.0, -50.0]).levels > agreement([-62.0, -88.0, -50.0]).levels);
    }
}
