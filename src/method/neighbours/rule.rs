//! How neighbours vote, and choosing that on validation.

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Neighbour, Reference};
use crate::{
    estimate::{Answer, Ballot, Centre, Evidence, Vote},
    features::{Atlas, KnownScans},
    method::Fit,
    metrics,
    settings::{Distance, Knn, Representation, Settings},
    survey::split,
};

const KS: [usize; 6] = [1, 3, 5, 11, 21, 41];
const WEIGHT_POWERS: [f64; 5] = [0.0, 1.0, 2.0, 4.0, 8.0];
/// Between the positive representation's 1 and the powed one's 2.7, of which surveys favour now one and
/// now the other.
pub const MILD_EXPONENT: f64 = 1.7;
/// Among hundreds of rules, some win on validation by luck. So each departure from what suits most
/// surveys must lower the error by this share over the root of the number of validation positions.
const DEPARTURE_COST: f64 = 0.2;
/// Keeps the weight of an exact match finite.
const MIN_DISTANCE: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NeighbourRule {
    pub k: usize,
    pub distance: Distance,
    pub space: Space,
    /// A neighbour's weight is its distance to the power of minus this.
    pub weight_power: f64,
    /// Whether only the neighbours on the winning floor are averaged.
    pub same_floor: bool,
}

/// The form in which scans are compared.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Space {
    /// The network's codes.
    Code,
    /// Powed, with [`MILD_EXPONENT`] in place of `input.exponent`.
    #[serde(rename = "powed-1.7")]
    MildlyPowed,
    #[serde(untagged)]
    Levels(Representation),
}

pub fn check_can_tune(settings: &Settings) -> Result<()> {
    let Knn { k, distance, representation, weight_power, same_floor } = settings.knn;
    let is_fixed = k.0.is_some()
        && distance.0.is_some()
        && representation.0.is_some()
        && weight_power.0.is_some()
        && same_floor.0.is_some();
    ensure!(
        is_fixed || settings.data.validation_fraction > 0.0,
        "knn settings left at auto are chosen on validation, so data.validation_fraction must be above 0"
    );
    Ok(())
}

impl NeighbourRule {
    /// Tries every combination that the settings leave open, and takes the first of the best. A
    /// refit or update keeps the earlier rule. `search` finds some scans' neighbours by a rule.
    pub fn choose(
        fit: &Fit,
        reference: &Reference,
        spaces: &[Space],
        distances: &[Distance],
        search: impl Fn(Self, &KnownScans) -> Result<Vec<Vec<Neighbour>>>,
    ) -> Result<Self> {
        let candidates = candidates(&fit.settings.knn, spaces, distances);
        let earlier = fit.earlier.or(fit.parent).and_then(|earlier| earlier.neighbour_rule());
        if let Some(rule) = earlier.filter(|rule| candidates.contains(rule)) {
            return Ok(rule);
        }
        let Some(validation) = fit.validation_sample().filter(|_| candidates.len() > 1) else {
            return Ok(candidates[0]);
        };
        let features = &*fit.features;
        let scans = features.vocabulary.scans_of(&validation);
        let max_k = candidates.iter().map(|rule| rule.k).max().unwrap_or(1);

        let mut errors = Vec::new();
        // One search serves all the rules that differ only in how the neighbours vote.
        for rules in candidates.chunk_by(|a, b| a.space == b.space && a.distance == b.distance) {
            let found = search(Self { k: max_k, ..rules[0] }, &scans)?;
            errors.par_extend(rules.par_iter().map(|rule| {
                let spots =
                    found.iter().map(|near| rule.ballot(near, reference).decide(&features.atlas));
                let answers = Answer::all_uncalibrated(spots, &scans, features);
                metrics::ranking_error(
                    metrics::misses(&answers, &validation, features).iter().flatten(),
                )
                .unwrap_or(f64::INFINITY)
            }));
        }
        let cost = DEPARTURE_COST / (split::positions(&validation).len() as f64).sqrt();
        for (error, rule) in errors.iter_mut().zip(&candidates) {
            *error *= 1.0 + cost * rule.departures() as f64;
        }
        let best = (0..candidates.len()).min_by(|&a, &b| errors[a].total_cmp(&errors[b]));
        Ok(candidates[best.unwrap_or(0)])
    }

    /// From many neighbours by Sørensen distance, with weights that fall steeply.
    fn departures(&self) -> usize {
        let departs = [self.distance != Distance::Sorensen, self.k < 21, self.weight_power < 8.0];
        departs.into_iter().filter(|&departs| departs && self.space != Space::Code).count()
    }

    /// From each scan's neighbours. Its novelty is the distance to the nearest.
    pub fn evidence(
        &self,
        found: &[Vec<Neighbour>],
        reference: &Reference,
        atlas: &Atlas,
    ) -> Vec<Evidence> {
        found
            .par_iter()
            .map(|near| self.ballot(near, reference).evidence(atlas, near[0].distance))
            .collect()
    }

    /// `neighbours` are nearest first, and may be more than `k`.
    fn ballot(&self, neighbours: &[Neighbour], reference: &Reference) -> Ballot {
        let nearest = neighbours[0].distance + MIN_DISTANCE;
        let vote = |neighbour: &Neighbour| Vote {
            position: reference.positions[neighbour.row],
            weight: (nearest / (neighbour.distance + MIN_DISTANCE)).powf(self.weight_power),
        };
        let centre = if self.same_floor { Centre::Mean } else { Centre::MeanOfAllFloors };
        Ballot::new(neighbours.iter().take(self.k).map(vote).collect(), centre)
    }
}

fn candidates(knn: &Knn, spaces: &[Space], distances: &[Distance]) -> Vec<NeighbourRule> {
    let mut rules = Vec::new();
    for &space in spaces {
        for &distance in distances {
            for k in knn.k.or_all(&KS) {
                for weight_power in knn.weight_power.or_all(&WEIGHT_POWERS) {
                    for same_floor in knn.same_floor.or_all(&[true, false]) {
                        rules.push(NeighbourRule { k, distance, space, weight_power, same_floor });
                    }
                }
            }
        }
    }
    rules
}
