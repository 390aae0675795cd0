//! A whole model: its access points and positions, its estimator and its calibration.

use anyhow::{Result, ensure};

use super::{Calibration, Decoding, Fitted};
use crate::{
    estimate::{Answer, Status},
    features::{Features, KnownScans},
    method::Estimator,
    metrics::{self, Miss},
    survey::Survey,
};

pub struct Locator {
    fitted: Fitted,
    calibration: Calibration,
    /// None with no decoder, and in a run of format 1.
    decoding: Option<Decoding>,
}

impl Locator {
    pub fn new(fitted: Fitted, calibration: Calibration) -> Self {
        Self { fitted, calibration, decoding: None }
    }

    pub fn with_decoding(self, decoding: Option<Decoding>) -> Self {
        Self { decoding, ..self }
    }

    pub fn fitted(&self) -> &Fitted {
        &self.fitted
    }

    pub fn decoding(&self) -> Option<&Decoding> {
        self.decoding.as_ref()
    }

    pub fn method_name(&self) -> &'static str {
        self.fitted.method.name()
    }

    pub fn features(&self) -> &Features {
        &self.fitted.features
    }

    pub fn estimator(&self) -> &dyn Estimator {
        &*self.fitted.estimator
    }

    pub fn calibration(&self) -> &Calibration {
        &self.calibration
    }

    pub fn check_can_locate(&self) -> Result<()> {
        ensure!(
            self.features().atlas.kinds.any(),
            "this model learnt from scans with no labels, so it can only encode and reconstruct"
        );
        Ok(())
    }

    pub fn locate(&self, scans: &KnownScans) -> Result<Vec<Answer>> {
        self.check_can_locate()?;
        let calibration = &self.calibration;
        let mut answers: Vec<Answer> = self
            .fitted
            .evidence(scans)
            .into_iter()
            .map(|evidence| calibration.answer(evidence))
            .collect();
        // Few scans fail at their own gain, so only those are tried at the others.
        let doubtful: Vec<usize> =
            (0..answers.len()).filter(|&row| answers[row].status == Status::Unfamiliar).collect();
        let novelties = self.fitted.least_novelties(
            &scans.select(&doubtful),
            &calibration.gains_db,
            &KnownScans::default(),
        );
        for (row, novelty) in doubtful.into_iter().zip(novelties) {
            if novelty.is_some_and(|novelty| !calibration.is_unfamiliar(novelty)) {
                answers[row].status = Status::Ok;
            }
        }
        Ok(answers)
    }

    /// The answer for each scan, and how far off it is where the scan is labelled.
    pub fn score(&self, survey: &Survey) -> Result<(Vec<Answer>, Vec<Option<Miss>>)> {
        let answers = self.locate(&self.features().vocabulary.scans_of(survey))?;
        let misses = metrics::misses(&answers, survey, self.features());
        Ok((answers, misses))
    }
}
