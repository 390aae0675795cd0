//! How the head, the radio map and the neighbours are weighed against each other.

use serde::{Deserialize, Serialize};

use super::{
    neighbours::{MIN_NUGGET, Neighbourhood},
    radio_map::Agreement,
};
use crate::{
    estimate::{Ballot, Centre, Evidence, Vote},
    features::Features,
    method::neural::decode::SOFTNESS,
};

/// All that is known of one scan. It does not depend on the weights.
pub struct Clues {
    /// In ascending order of place.
    pub candidates: Vec<Candidate>,
    pub neighbourhood: Neighbourhood,
}

pub struct Candidate {
    pub place: usize,
    /// The head's.
    pub logit: f32,
    pub agreement: Agreement,
}

/// ```text
/// P(place) = softmax(head·logit + heard·agreement.heard + levels·agreement.levels)
/// a neighbour's vote ∝ kriging weight ^ kriging_power × P(its place) ^ place_power
/// Σ neighbours' votes = (even_distance / nearest distance) ^ steepness
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fusion {
    pub head: f64,
    pub heard: f64,
    pub levels: f64,
    pub kriging_power: f64,
    pub place_power: f64,
    /// At this Sørensen distance to the nearest scan, places and neighbours count the same.
    pub even_distance: f64,
    pub steepness: f64,
    /// Of the geometric median, in units of the survey's scale.
    pub softness: f64,
    /// Of the powed representation in which neighbours are compared. It is not tuned, since each value
    /// would need a search of its own.
    pub exponent: f64,
}

/// With no radio map. A run of format 1 stores no weights, and has these.
impl Default for Fusion {
    fn default() -> Self {
        Self {
            head: 1.0,
            heard: 0.0,
            levels: 0.0,
            kriging_power: 2.0,
            place_power: 0.5,
            even_distance: 0.18,
            steepness: 4.0,
            softness: SOFTNESS,
            exponent: 1.7,
        }
    }
}

impl Fusion {
    /// Where tuning starts, and what a run with no validation keeps. They were fitted to the five
    /// development surveys together.
    pub const WITH_MAP: Self = Self {
        head: 0.66,
        heard: 1.25,
        levels: 0.95,
        kriging_power: 2.4,
        place_power: 0.36,
        even_distance: 0.19,
        steepness: 2.9,
        softness: 3.9,
        exponent: 1.25,
    };

    pub fn weighs_map(&self) -> bool {
        self.levels > 0.0
    }

    /// The weights that are tuned. None is negative.
    pub fn tunable(&mut self) -> [&mut f64; 8] {
        [
            &mut self.head,
            &mut self.heard,
            &mut self.levels,
            &mut self.kriging_power,
            &mut self.place_power,
            &mut self.even_distance,
            &mut self.steepness,
            &mut self.softness,
        ]
    }

    pub fn evidence(&self, clues: &Clues, features: &Features) -> Evidence {
        self.ballot(clues, features).evidence(&features.atlas, clues.neighbourhood.nearest)
    }

    pub fn ballot(&self, clues: &Clues, Features { places, .. }: &Features) -> Ballot {
        let Clues { candidates, neighbourhood } = clues;
        let scores: Vec<f64> = candidates.iter().map(|candidate| self.score(candidate)).collect();
        let positions = candidates.iter().map(|candidate| places.positions[candidate.place]);
        let votes = softmax_votes(positions.zip(scores.iter().copied()).collect(), 1.0);

        // A place that missed the shortlist is taken to be as unlikely as the least likely on it.
        let least_score = scores.iter().copied().fold(f64::INFINITY, f64::min);
        let mut neighbours = Vec::with_capacity(neighbourhood.log_weights.len());
        for &(position, log_weight) in &neighbourhood.log_weights {
            let place = places.of_position[position];
            let found = candidates.binary_search_by_key(&place, |candidate| candidate.place);
            let score = found.map_or(least_score, |index| scores[index]);
            neighbours.push((position, self.kriging_power * log_weight + self.place_power * score));
        }
        let odds =
            (self.even_distance / neighbourhood.nearest.max(MIN_NUGGET)).powf(self.steepness);
        Ballot {
            votes,
            refinements: softmax_votes(neighbours, odds),
            centre: Centre::Median { softness_m: self.softness * places.scale_m },
        }
    }

    fn score(&self, Candidate { logit, agreement, .. }: &Candidate) -> f64 {
        self.head * f64::from(*logit)
            + self.heard * f64::from(agreement.heard)
            + self.levels * f64::from(agreement.levels)
    }
}

/// From positions with scores, to votes that go as `e^score` and sum to `total`.
fn softmax_votes(scores: Vec<(usize, f64)>, total: f64) -> Vec<Vote> {
    let best = scores.iter().map(|&(_, score)| score).fold(f64::NEG_INFINITY, f64::max);
    let vote = |(position, score): (usize, f64)| Vote { position, weight: (score - best).exp() };
    let mut votes: Vec<Vote> = scores.into_iter().map(vote).collect();
    let factor = total / votes.iter().map(|vote| vote.weight).sum::<f64>();
    for vote in &mut votes {
        vote.weight *= factor;
    }
    votes
}
