//! Codes and rebuilt scans.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Locator;
use crate::{
    backend::{self, Rows, SparseRows},
    features::KnownScans,
    model::{Autoencoder, Decoded, Decoder},
    survey::Survey,
};

/// Scans are scored so many at a time, which bounds the memory.
const SCANS_PER_CHUNK: usize = 4096;

/// How like the real scans their rebuilt copies are, over the access points that the model knows.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ReconstructionFigures {
    /// `2·(readings that both have) / (the scans' readings + the copies')`
    pub heard_f1: f64,
    /// The mean absolute difference of the readings that both have. None if there are none.
    pub level_mae_db: Option<f64>,
}

impl ReconstructionFigures {
    pub fn named(&self) -> Vec<(String, f64)> {
        let all = [("heard_f1", Some(self.heard_f1)), ("level_mae_db", self.level_mae_db)];
        all.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
    }
}

impl Locator {
    pub fn autoencoder(&self) -> Result<&Autoencoder> {
        let missing =
            || format!("this run's method is {}, which has no network", self.method_name());
        Ok(self.estimator().ensemble().with_context(missing)?.autoencoder())
    }

    pub fn decoder(&self) -> Result<&Decoder> {
        self.autoencoder()?.decoder.as_ref().context("this model was trained with no decoder")
    }

    /// The least [`Decoded::presence`] of a reading. Runs of format 1 measured none.
    pub fn heard_threshold(&self) -> f64 {
        self.decoding()
            .map_or(self.features().encoding.faintest, |decoding| decoding.levels.threshold)
    }

    pub fn codes(&self, scans: &KnownScans) -> Result<Vec<Vec<f32>>> {
        let autoencoder = self.autoencoder()?;
        let features = self.features();
        Ok(features.in_batches(scans, autoencoder.device, |_, values| {
            backend::to_rows(&autoencoder.code(&features.encoding.input(values)))
        }))
    }

    /// Denoised copies. A scan with no signal stays so.
    pub fn reconstruct(&self, scans: &KnownScans) -> Result<KnownScans> {
        self.decoder()?;
        let features = self.features();
        let batches = features.in_batches(scans, self.autoencoder()?.device, |_, values| {
            vec![self.rebuild(&features.encoding.input(values.shallow_clone()), &values)]
        });
        let batches: Vec<KnownScans> = batches.into_iter().collect::<Result<_>>()?;
        let copies = batches.iter().flat_map(KnownScans::iter).zip(scans.iter());
        Ok(copies
            .map(|(copy, scan)| {
                copy.readings().take(if features.has_signal(scan) { copy.len() } else { 0 })
            })
            .collect())
    }

    /// From the network's `input`, which was made from the `original` values.
    pub fn rebuild(&self, input: &Rows, original: &SparseRows) -> Result<KnownScans> {
        let encoding = &self.features().encoding;
        let Decoded { presence, dbm } = self
            .estimator()
            .ensemble()
            .and_then(|ensemble| ensemble.decode(input, original))
            .context("this model has no decoder")?;
        Ok(encoding.scans(&dbm.masked_fill(&presence.lt(self.heard_threshold()), encoding.floor)))
    }

    /// None for a model with no decoder, and for scans that hear nothing.
    pub fn reconstruction_figures(&self, survey: &Survey) -> Option<ReconstructionFigures> {
        let all = self.features().vocabulary.scans_of(survey);
        let mut readings = 0;
        let mut shared = 0;
        let mut total_error_db = 0.0;
        for rows in Vec::from_iter(0..all.len()).chunks(SCANS_PER_CHUNK) {
            let scans = all.select(rows);
            for (scan, copy) in scans.iter().zip(self.reconstruct(&scans).ok()?.iter()) {
                readings += scan.len() + copy.len();
                for (input, dbm) in scan.readings() {
                    if let Ok(slot) = copy.access_points.binary_search(&input) {
                        shared += 1;
                        total_error_db += f64::from(copy.levels[slot] - dbm).abs();
                    }
                }
            }
        }
        (readings > 0).then(|| ReconstructionFigures {
            heard_f1: 2.0 * f64::from(shared) / readings as f64,
            level_mae_db: (shared > 0).then(|| total_error_db / f64::from(shared)),
        })
    }
}
