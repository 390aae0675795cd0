//! The training scans that are most like a new one, and their kriging weights.

use std::sync::Arc;

use rayon::prelude::*;

use super::kriging::kriging_weights;
use crate::{
    features::{Encoding, Features, InputValues, KnownScans, kind},
    method::neighbours::{Index, Neighbour, Reference},
    settings::{Distance, Representation},
};

pub const MIN_NUGGET: f64 = 1e-4;
pub const MIN_WEIGHT: f64 = 1e-9;

pub struct Neighbours {
    features: Arc<Features>,
    pub reference: Reference,
    /// In which scans are compared.
    pub encoding: Encoding,
    /// Of the reference's scans as [`comparable`] gives them.
    pub index: Index<kind::Input>,
    /// Whether any of those hears each input. The others say nothing of which is nearest.
    pub is_surveyed: Vec<bool>,
}

/// One scan's neighbours.
pub struct Neighbourhood {
    /// The Sørensen distance to the nearest.
    pub nearest: f64,
    /// Each one's position, and the logarithm of its kriging weight.
    pub log_weights: Vec<(usize, f64)>,
}

/// Powed levels of the surveyed access points, pooled among siblings.
fn comparable(
    features: &Features,
    encoding: &Encoding,
    is_surveyed: &[bool],
    scans: &KnownScans,
) -> InputValues {
    let values = encoding.values_of(scans);
    let surveyed = values
        .flat()
        .readings()
        .map(|(input, value)| if is_surveyed[input as usize] { value } else { 0.0 });
    features.siblings.pooled(&values.with_levels(surveyed.collect()))
}

impl Neighbours {
    pub fn new(reference: Reference, exponent: f64, features: Arc<Features>) -> Self {
        let encoding = features.encoding.unscaled(Representation::Powed, exponent);
        let is_surveyed = features.vocabulary.heard_in(&reference.scans);
        let index = Index::new(
            comparable(&features, &encoding, &is_surveyed, &reference.scans),
            features.vocabulary.len(),
            0.0,
            Distance::Sorensen,
        );
        Self { features, reference, encoding, index, is_surveyed }
    }

    /// The `count` nearest to each scan. For kriging, the covariance of two scans is 1 less their
    /// Sørensen distance, and the nugget is the distance to the nearest.
    pub fn of(&self, scans: &KnownScans, count: usize) -> Vec<Neighbourhood> {
        let neighbourhood = |scratch: &mut Vec<_>, found: Vec<Neighbour>| {
            let rows: Vec<usize> = found.iter().map(|near| near.row).collect();
            let to_query: Vec<f64> = found.iter().map(|near| 1.0 - near.distance).collect();
            let nearest = found[0].distance;
            let covariances = self.index.similarities(&rows, scratch);
            let weights = kriging_weights(&covariances, &to_query, nearest.max(MIN_NUGGET));
            let log_weight = |(row, weight): (usize, f64)| {
                (self.reference.positions[row], weight.max(MIN_WEIGHT).ln())
            };
            let log_weights = rows.into_iter().zip(weights).map(log_weight).collect();
            Neighbourhood { nearest, log_weights }
        };
        let found = self.index.search(&self.comparable(scans), count);
        found.into_par_iter().map_init(Vec::new, neighbourhood).collect()
    }

    pub fn nearest_distances(&self, scans: &KnownScans, hidden: &KnownScans) -> Vec<f64> {
        self.index.nearest_distances(&self.comparable(scans), &self.reference.rows_among(hidden))
    }

    fn comparable(&self, scans: &KnownScans) -> InputValues {
        comparable(&self.features, &self.encoding, &self.is_surveyed, scans)
    }
}
