//! What a method made of a survey, before it is calibrated.

use std::sync::Arc;

use crate::{
    estimate::Evidence,
    features::{Features, KnownScans},
    method::{Estimator, Method},
};

pub struct Fitted {
    pub method: &'static dyn Method,
    pub features: Arc<Features>,
    pub estimator: Box<dyn Estimator>,
}

impl Fitted {
    /// None for a scan with no signal.
    pub fn evidence(&self, scans: &KnownScans) -> Vec<Option<Evidence>> {
        let found = self.estimator.evidence(scans).into_iter().zip(scans.iter());
        found.map(|(evidence, scan)| self.features.has_signal(scan).then_some(evidence)).collect()
    }

    /// Each scan's least novelty with any of `gains_db` added to its levels; None if it then has no
    /// signal. Training scans that are among `hidden` are not compared with.
    pub fn least_novelties(
        &self,
        scans: &KnownScans,
        gains_db: &[f32],
        hidden: &KnownScans,
    ) -> Vec<Option<f64>> {
        let mut least: Vec<Option<f64>> = vec![None; scans.len()];
        // Row r of these is scan r mod `scans.len()`.
        let shifted: KnownScans = gains_db
            .iter()
            .flat_map(|&gain_db| {
                scans.iter().map(move |scan| {
                    scan.readings().map(move |(input, level)| (input, level + gain_db))
                })
            })
            .collect();
        if shifted.is_empty() {
            return least;
        }
        for (row, novelty) in self.estimator.novelties(&shifted, hidden).into_iter().enumerate() {
            if self.features.has_signal(shifted.get(row)) {
                let so_far = &mut least[row % scans.len()];
                *so_far = Some(so_far.map_or(novelty, |earlier| earlier.min(novelty)));
            }
        }
        least
    }
}
