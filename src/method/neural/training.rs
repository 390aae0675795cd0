//! Training an ensemble's members: side by side on the CPU, and as one stacked network on a GPU.

use anyhow::Result;
use sha2::{Digest, Sha256};
use tch::Device;

use super::{Ensemble, validation::Validator};
use crate::{
    backend::{Mode, derive_seed, threads},
    features::{Epochs, Examples, Features},
    method::{Fit, Journal},
    model::{Network, Objective},
    settings::{Precision, Settings, UpdateRule},
    survey::Survey,
    train::{Phase, Stage, Start, Trainer, phases},
};

/// What all the members' threads share.
struct Shared<'a> {
    survey: &'a Survey,
    validation: Option<Survey>,
    features: &'a Features,
    settings: &'a Settings,
    epochs: Epochs,
    start: Start,
    /// How far into each phase to stop.
    stop_shares: Vec<f64>,
    device: Device,
    stage: Stage,
    journal: &'a dyn Journal,
}

pub fn train(
    ensemble: &mut Ensemble,
    fit: &Fit,
    start: Start,
    journal: &dyn Journal,
) -> Result<()> {
    let Fit { survey, settings, device, stage, .. } = *fit;
    let features = &*fit.features;
    let shared = &Shared {
        survey,
        validation: fit.validation_sample(),
        features,
        settings,
        epochs: Epochs::new(survey, &features.atlas, &features.places, settings),
        start,
        // With nothing to validate on, a refit stops where the first fit did best.
        stop_shares: if fit.earlier.is_some() { journal.kept_shares() } else { Vec::new() },
        device,
        stage,
        journal,
    };
    let members = ensemble.members();
    let is_dense = ensemble.autoencoder().encoder.as_stack().is_some()
        && settings.model.channels.is_empty()
        && settings.head.channels.is_empty();

    if members > 1 && is_dense && device != Device::Cpu && shared.validation.is_none() {
        let stacked =
            Network::new(&ensemble.architecture, &features.atlas, &features.places, 0, device)?;
        // A penalty or a clipped norm could tie one member's rows or weights to another's. And the loss
        // is a mean over all members, which scales each one's gradient: only AdamW is blind to that.
        let are_independent = !Objective::new(&stacked, settings).has_penalties()
            && !settings.head.separate
            && settings.train.clip_norm == 0.0
            && settings.train.update_rule() == UpdateRule::Adamw;
        if are_independent {
            stacked.stack(&ensemble.networks);
            shared.train(&stacked, None, members, journal.wait_for_turn())?;
            return stacked.unstack(&ensemble.networks);
        }
    }

    let mode = Mode::for_training(&settings.train);
    let has_kernels = is_dense && mode.tuned && mode.precision == Precision::F32;
    let threads_each = (fit.threads / members).max(1);
    let jobs = ensemble.networks.iter_mut().enumerate().map(|(index, network)| {
        move || {
            let turn = journal.wait_for_turn();
            let member = (members > 1).then_some(index + 1);
            threads::on_own_threads(threads_each, !has_kernels, move || {
                shared.train(network, member, 1, turn)
            })?
        }
    });
    threads::side_by_side(jobs).into_iter().collect()
}

impl Shared<'_> {
    fn train(
        &self,
        network: &Network,
        member: Option<usize>,
        stacked: usize,
        turn: threads::Turn,
    ) -> Result<()> {
        let Self { features, settings, device, stage, .. } = *self;
        let examples = Examples::new(self.survey, features, device);
        let mut phases = phases(settings, &examples, features, self.start);
        for (phase, share) in phases.iter_mut().zip(&self.stop_shares) {
            phase.stop_at = ((phase.steps as f64 * share).round() as usize).max(1);
        }
        let objective = Objective::new(network, settings);
        let validator =
            self.validation.as_ref().map(|sample| Validator::new(features, sample, device));
        let validate = validator
            .as_ref()
            .map(|validator| |phase: &Phase| validator.validate(&objective, phase));
        let number = usize::from(stage == Stage::Refit) + member.unwrap_or(1);
        let trainer = Trainer {
            stage,
            member,
            stacked,
            objective: &objective,
            validate: validate.as_ref().map(|validate| validate as _),
            examples: &examples,
            epochs: &self.epochs,
            settings,
            phases: &phases,
            seed: derive_seed(settings.seed, number as u64),
        };
        self.journal.train(&trainer, &layout_hash(network, features)?, turn)
    }
}

/// A hash of what a network's inputs, outputs and weights stand for.
fn layout_hash(network: &Network, features: &Features) -> Result<String> {
    let weights = network.weights();
    let shapes: Vec<_> = weights.iter().map(|(name, weight)| (name, weight.size())).collect();
    let layout =
        (&features.vocabulary, features.encoding.floor, &features.places.positions, shapes);
    Ok(hex::encode(Sha256::digest(serde_json::to_vec(&layout)?)))
}
