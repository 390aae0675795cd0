//! Refining the head's answer by the nearest training scans.
//!
//! The head knows the floor and the neighbourhood, and stays right when a scan is unlike any in the
//! survey. Where some training scans are very like it, they pin the position down more finely.

use std::sync::Arc;

use rayon::prelude::*;

use super::kriging::kriging_weights;
use crate::{
    estimate::{Ballot, Vote},
    features::{Encoding, Features, InputValues, KnownScans, kind},
    method::neighbours::{Index, Neighbour, Reference},
    settings::{Distance, Representation},
};

/// Of the powed representation in which neighbours are compared.
const EXPONENT: f64 = 1.7;
/// At this Sørensen distance to the nearest scan, head and neighbours count the same.
pub const EVEN_DISTANCE: f64 = 0.18;
pub const TRUST_STEEPNESS: i32 = 4;
pub const MIN_NUGGET: f64 = 1e-4;
pub const MIN_WEIGHT: f64 = 1e-9;

pub struct Refiner {
    pub features: Arc<Features>,
    pub reference: Reference,
    /// How many neighbours vote.
    pub count: usize,
    /// Of the reference's scans as [`comparable`] gives them.
    pub index: Index<kind::Input>,
    /// Whether any of those hears each input. The others say nothing of which is nearest.
    pub is_surveyed: Vec<bool>,
}

pub fn encoding(features: &Features) -> Encoding {
    features.encoding.unscaled(Representation::Powed, EXPONENT)
}

/// Powed levels of the surveyed access points, pooled among siblings.
fn comparable(features: &Features, is_surveyed: &[bool], scans: &KnownScans) -> InputValues {
    let values = encoding(features).values_of(scans);
    let surveyed = values
        .flat()
        .readings()
        .map(|(input, value)| if is_surveyed[input as usize] { value } else { 0.0 });
    features.siblings.pooled(&values.with_levels(surveyed.collect()))
}

impl Refiner {
    pub fn new(reference: Reference, count: usize, features: Arc<Features>) -> Self {
        let is_surveyed = features.vocabulary.heard_in(&reference.scans);
        let index = Index::new(
            comparable(&features, &is_surveyed, &reference.scans),
            features.vocabulary.len(),
            0.0,
            Distance::Sorensen,
        );
        Self { features, reference, count, index, is_surveyed }
    }

    /// Adds each scan's neighbours to its ballot, whose votes are the head's, one for each place.
    /// Returns each scan's distance to its nearest neighbour.
    pub fn refine(&self, ballots: &mut [Ballot], scans: &KnownScans) -> Vec<f64> {
        let found =
            self.index.search(&comparable(&self.features, &self.is_surveyed, scans), self.count);
        ballots.par_iter_mut().zip(&found).for_each_init(Vec::new, |scratch, (ballot, near)| {
            let rows: Vec<usize> = near.iter().map(|neighbour| neighbour.row).collect();
            ballot.refinements = self.votes(ballot, near, self.index.similarities(&rows, scratch));
        });
        found.iter().map(|near| near[0].distance).collect()
    }

    pub fn nearest_distances(&self, scans: &KnownScans, hidden: &KnownScans) -> Vec<f64> {
        self.index.nearest_distances(
            &comparable(&self.features, &self.is_surveyed, scans),
            &self.reference.rows_among(hidden),
        )
    }

    /// A neighbour's vote goes as `kriging weight² × √(the head's probability of its place)`, with
    /// 1 − Sørensen distance as the covariance. Against the head's votes, which sum to 1, these sum to
    /// `(EVEN_DISTANCE / nearest distance)^TRUST_STEEPNESS`.
    fn votes(&self, head: &Ballot, neighbours: &[Neighbour], covariances: Vec<f64>) -> Vec<Vote> {
        let to_query: Vec<f64> = neighbours.iter().map(|near| 1.0 - near.distance).collect();
        let nearest = neighbours[0].distance.max(MIN_NUGGET);

        let mut votes = Vec::with_capacity(neighbours.len());
        for (neighbour, weight) in
            neighbours.iter().zip(kriging_weights(covariances, &to_query, nearest))
        {
            let position = self.reference.positions[neighbour.row];
            let probability = head.votes[self.features.places.of_position[position]].weight;
            votes.push(Vote {
                position,
                weight: weight.max(MIN_WEIGHT).powi(2) * probability.sqrt(),
            });
        }
        let total = votes.iter().map(|vote| vote.weight).sum::<f64>() + f64::MIN_POSITIVE;
        let odds = (EVEN_DISTANCE / nearest).powi(TRUST_STEEPNESS);
        for vote in &mut votes {
            vote.weight = odds * vote.weight / total;
        }
        votes
    }
}
