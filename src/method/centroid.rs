//! The nearest centroid: each surveyed position is known by the mean of its scans.
//!
//! A position at Euclidean distance `d` from a scan gets a vote of `(nearest d / d)^SHARPNESS`.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tch::{Device, Kind, Tensor};

use super::{Estimator, Fit, Journal, Method, Stored};
use crate::{
    backend,
    estimate::{Ballot, Centre, Evidence, Vote},
    features::{Features, KnownScans},
    survey::split,
};

const SHARPNESS: i32 = 12;
/// Keeps the vote of an exact match finite.
const MIN_DISTANCE: f64 = 1e-6;

pub struct Centroid;

struct Centroids {
    features: Arc<Features>,
    /// `[positions, inputs]`, in the order of the atlas.
    means: Tensor,
}

impl Method for Centroid {
    fn name(&self) -> &'static str {
        "centroid"
    }

    fn ignores(&self, key: &str) -> bool {
        super::is_for_networks(key)
    }

    fn fit(&self, fit: &Fit, _: &dyn Journal) -> Result<Box<dyn Estimator>> {
        let features = fit.features.clone();
        let scans = features.vocabulary.scans_of(fit.survey);
        let mut means = Vec::new();
        for rows in split::positions(fit.survey) {
            let batches = features
                .in_batches(&scans.select(&rows), fit.device, |_, values| vec![values.to_dense()]);
            means.push(Tensor::cat(&batches, 0).mean_dim(0, false, Kind::Float));
        }
        Ok(Box::new(Centroids { features, means: Tensor::stack(&means, 0) }))
    }

    fn load(
        &self,
        stored: &Stored,
        features: Arc<Features>,
        device: Device,
    ) -> Result<Box<dyn Estimator>> {
        let means = stored.tensors.get("means").context("the means are missing")?.to(device);
        let shape = [features.atlas.spots.len(), features.vocabulary.len()].map(|side| side as i64);
        ensure!(means.size() == shape, "the means do not match the positions");
        Ok(Box::new(Centroids { features, means }))
    }
}

impl Estimator for Centroids {
    fn evidence(&self, scans: &KnownScans) -> Vec<Evidence> {
        self.features.in_batches(scans, self.means.device(), |_, values| {
            let distances = Tensor::cdist(&values.to_dense(), &self.means, 2.0, None); // [scans, positions]
            backend::to_rows(&distances.clamp_min(MIN_DISTANCE))
                .iter()
                .map(|row| self.weigh(row))
                .collect()
        })
    }

    fn save(&self) -> Result<Stored> {
        Ok(Stored {
            tensors: [("means".into(), self.means.shallow_clone())].into(),
            ..Stored::default()
        })
    }
}

impl Centroids {
    /// From one scan's distance to each position. Its novelty is the nearest over the mean of those.
    fn weigh(&self, distances: &[f32]) -> Evidence {
        let nearest = distances.iter().copied().fold(f32::MAX, f32::min);
        let mut votes = Vec::new();
        for (position, distance) in distances.iter().enumerate() {
            votes.push(Vote { position, weight: f64::from(nearest / distance).powi(SHARPNESS) });
        }
        let novelty = nearest * distances.len() as f32 / distances.iter().sum::<f32>();
        Ballot::new(votes, Centre::Mean).evidence(&self.features.atlas, novelty.into())
    }
}
