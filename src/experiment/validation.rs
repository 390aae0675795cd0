//! What the held-out positions say about a fit.

use tch::Device;

use crate::{
    features::Examples,
    locate::Locator,
    metrics,
    model::{Network, Task, Term, losses},
    settings::{Corruption, Settings},
    survey::{Scans, Survey},
    train::{Figures, Validation},
};

const MOST_SCANS: usize = 1000;
const CURVES: [&str; 3] = ["mean_2d", "building_floor_pct", "room_pct"];

pub struct Validator<'a> {
    locator: &'a Locator,
    settings: &'a Settings,
    survey: Survey,
    scans: Scans,
    examples: Examples,
}

/// Enough of the held-out scans to rank choices by, from all their positions.
pub fn sample(validation: &Survey) -> Survey {
    validation.evenly_spaced(MOST_SCANS)
}

impl<'a> Validator<'a> {
    pub fn new(
        locator: &'a Locator,
        validation: &Survey,
        settings: &'a Settings,
        device: Device,
    ) -> Self {
        let survey = sample(validation);
        let examples = Examples::new(&survey, locator.features(), device);
        Self {
            locator,
            settings,
            scans: locator.features().vocabulary.scans_of(&survey),
            survey,
            examples,
        }
    }

    /// The losses on clean inputs and, once the head is learning, how well it locates.
    pub fn validate(&self, network: &Network, task: Task) -> Validation {
        let _no_gradients = tch::no_grad_guard();
        let batch = self.examples.whole(&Corruption::default());
        let terms = losses(network, task, &batch, self.settings, None);
        let loss = Term::total(&terms).double_value(&[]);
        let mut figures = Figures::from([("loss".into(), loss)]);
        figures.extend(terms.iter().map(|term| (term.name.into(), term.value.double_value(&[]))));
        if matches!(task, Task::Layer(_) | Task::Autoencoder) || !loss.is_finite() {
            return Validation { figures, error: loss };
        }

        let blueprint = &self.locator.blueprint;
        let answers = self.locator.locate_with(network, &self.scans);
        let misses =
            metrics::misses(&answers, &self.survey, &blueprint.features.atlas, &blueprint.fallback);
        let is_curve = |name: &str| {
            CURVES.contains(&name)
                && (name != "building_floor_pct" || blueprint.features.atlas.storeys.len() > 1)
        };
        figures.extend(
            metrics::summarise(misses.iter().flatten())
                .into_iter()
                .filter(|(name, _)| is_curve(name)),
        );
        Validation {
            figures,
            error: metrics::ranking_error(misses.iter().flatten()).unwrap_or(loss),
        }
    }
}
