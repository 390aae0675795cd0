//! What the held-out scans say about a network while it trains.

use tch::Device;

use super::decode;
use crate::{
    estimate::Answer,
    features::{Examples, Features, KnownScans},
    metrics::{self, Metric},
    model::{BatchRows, Objective, Term},
    settings::Corruption,
    survey::Survey,
    train::{Curve, Figures, Phase, Quantity, Validation},
};

pub struct Validator<'a> {
    features: &'a Features,
    survey: &'a Survey,
    scans: KnownScans,
    examples: Examples,
}

impl<'a> Validator<'a> {
    pub fn new(features: &'a Features, survey: &'a Survey, device: Device) -> Self {
        let examples = Examples::new(survey, features, device);
        Self { features, scans: features.vocabulary.scans_of(survey), survey, examples }
    }

    /// A network's losses on clean inputs and, once its head is learning, how well it locates.
    pub fn validate(&self, objective: &Objective, phase: &Phase) -> Validation {
        let task = phase.task;
        let _no_gradients = tch::no_grad_guard();
        let batch = self.examples.whole(&Corruption::default());
        let rows = BatchRows {
            rebuilt_share: phase.rows.rebuilt_share,
            ..BatchRows::all(self.survey.len())
        };
        let terms = objective.terms(task, &batch, rows, None);
        let loss = Term::total(&terms).double_value(&[]);
        let mut figures = Figures::from([(Curve::Validation(Quantity::TotalLoss), loss)]);
        for term in &terms {
            figures.insert(
                Curve::Validation(Quantity::Term(term.name.into())),
                term.value.double_value(&[]),
            );
        }
        let has_one_part = objective.network.head.as_ref().is_some_and(|head| head.part.is_some());
        if !task.locates() || has_one_part || !loss.is_finite() {
            return Validation { figures, error: loss };
        }

        let features = self.features;
        let answers = Answer::all_uncalibrated(
            decode::spots(objective.network, &self.scans, features),
            &self.scans,
            features,
        );
        let misses = metrics::misses(&answers, self.survey, features);
        for (metric, value) in metrics::summarise(misses.iter().flatten()) {
            let is_plotted = match metric {
                Metric::Mean2d | Metric::RoomPct => true,
                Metric::BuildingFloorPct => features.atlas.storeys.len() > 1,
                _ => false,
            };
            if is_plotted {
                figures.insert(Curve::Validation(Quantity::Metric(metric)), value);
            }
        }
        Validation {
            figures,
            error: metrics::ranking_error(misses.iter().flatten()).unwrap_or(loss),
        }
    }
}
