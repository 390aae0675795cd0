//! The loop: step, validate, stop early, and offer the state for saving.

use std::{collections::BTreeMap, time::Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::{Figures, Phase, PhaseName, Record, Stage, step::Stepper};
use crate::{
    backend::derive_seed,
    features::{Epochs, Examples},
    model::Objective,
    settings::Settings,
};

const MIN_RECORDS_PER_PHASE: usize = 100;

pub struct Validation {
    pub figures: Figures,
    /// What early stopping watches; lower is better.
    pub error: f64,
}

pub trait Observer {
    fn note(&mut self, text: &str);
    fn record(&mut self, record: Record) -> Result<()>;
    /// `state` gives the tensors that, with the weights and the cursor, resume from here.
    fn stepped(
        &mut self,
        cursor: &Cursor,
        state: &dyn Fn() -> BTreeMap<String, Tensor>,
    ) -> Result<()>;
}

/// How far a fit has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cursor {
    /// For each finished phase, the step whose weights were kept.
    pub kept_steps: Vec<usize>,
    /// Steps done in the current phase.
    pub step: usize,
    /// Steps in all phases, and the time spent on them.
    pub steps_taken: usize,
    pub seconds: f64,
    recorded_step: usize,
    best: Option<Best>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Best {
    error: f64,
    step: usize,
    validations_since: usize,
}

pub struct Trainer<'a> {
    pub stage: Stage,
    /// From 1, in an ensemble.
    pub member: Option<usize>,
    /// How many members the network stands for, if it is [stacked](crate::model::Network::stack); else 1.
    pub stacked: usize,
    pub objective: &'a Objective<'a>,
    /// None where nothing is held out.
    pub validate: Option<&'a dyn Fn(&Phase) -> Validation>,
    pub examples: &'a Examples,
    pub epochs: &'a Epochs,
    pub settings: &'a Settings,
    pub phases: &'a [Phase],
    pub seed: u64,
}

impl Trainer<'_> {
    pub fn name_of(&self, phase: &Phase) -> PhaseName {
        PhaseName { stage: self.stage, member: self.member, part: phase.part }
    }

    /// Trains from `cursor` to the end. `state` is what was saved with it, if it is mid-phase.
    pub fn run(
        &self,
        cursor: &mut Cursor,
        state: &BTreeMap<String, Tensor>,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        while let Some(phase) = self.phases.get(cursor.kept_steps.len()) {
            let kept_step = self.run_phase(phase, cursor, state, observer)?;
            cursor.kept_steps.push(kept_step);
            cursor.step = 0;
            cursor.recorded_step = 0;
            cursor.best = None;
        }
        Ok(())
    }

    fn run_phase(
        &self,
        phase: &Phase,
        cursor: &mut Cursor,
        state: &BTreeMap<String, Tensor>,
        observer: &mut dyn Observer,
    ) -> Result<usize> {
        let train = &self.settings.train;
        let seed = derive_seed(self.seed, cursor.kept_steps.len() as u64);
        let mut stepper = Stepper::new(self, phase, seed);
        let mut best_weights =
            (train.patience > 0).then(|| stepper.learner.optimizer.weights().copy());
        if cursor.step > 0 {
            for (name, mut tensor) in state_of(&stepper, &best_weights) {
                tensor.f_copy_(
                    state.get(&name).with_context(|| format!("the checkpoint has no {name}"))?,
                )?;
            }
        }

        if let Err(reason) = stepper.use_graph() {
            observer.note(&format!("Training without a CUDA graph, which is slower: {reason}"));
        }

        // Whether `step` is the one that ends one of `parts` equal parts of the phase.
        let ends_a_part = |step: usize, parts: usize| {
            step * parts / phase.steps > (step - 1) * parts / phase.steps
        };
        let records = MIN_RECORDS_PER_PHASE.next_multiple_of(train.validations);
        let has_stalled = |cursor: &Cursor| {
            cursor.best.is_some_and(|best| best.validations_since >= train.patience)
        };
        while cursor.step < phase.stop_at && !has_stalled(cursor) {
            let started = Instant::now();
            stepper.step(cursor.step)?;
            cursor.step += 1;
            cursor.steps_taken += 1;
            let record = (ends_a_part(cursor.step, records) || cursor.step == phase.stop_at)
                .then(|| take_record(&mut stepper, self.name_of(phase), cursor))
                .transpose()?;
            cursor.seconds += started.elapsed().as_secs_f64();

            if let Some(mut record) = record {
                let is_due = ends_a_part(cursor.step, train.validations);
                if let Some(validate) = self.validate.filter(|_| is_due) {
                    let validation = validate(phase);
                    check_finite(&validation.figures, cursor.step)?;
                    record.figures.extend(validation.figures);
                    if let Some(best_weights) = &mut best_weights
                        && cursor.improves_to(validation.error)
                    {
                        best_weights.copy_(stepper.learner.optimizer.weights());
                    }
                }
                observer.record(record)?;
            }
            observer.stepped(cursor, &|| state_of(&stepper, &best_weights))?;
        }

        let mut weights = stepper.learner.optimizer.weights().shallow_clone();
        if let (Some(best_weights), Some(_)) = (&best_weights, cursor.best) {
            weights.copy_(best_weights);
        }
        // The last update comes after the last loss, so it can overflow unseen.
        check_value("largest weight", weights.square().max().double_value(&[]), cursor.step)?;
        Ok(cursor.best.map_or(cursor.step, |best| best.step))
    }
}

impl Cursor {
    fn improves_to(&mut self, error: f64) -> bool {
        match &mut self.best {
            Some(best) if best.error <= error => best.validations_since += 1,
            best => *best = Some(Best { error, step: self.step, validations_since: 0 }),
        }
        self.best.is_some_and(|best| best.validations_since == 0)
    }
}

fn state_of(stepper: &Stepper, best_weights: &Option<Tensor>) -> BTreeMap<String, Tensor> {
    let always =
        [("moments", &stepper.learner.optimizer.moments), ("loss_sums", &stepper.learner.sums)];
    let all =
        always.into_iter().chain(best_weights.as_ref().map(|weights| ("best_weights", weights)));
    all.map(|(name, tensor)| (name.to_owned(), tensor.shallow_clone())).collect()
}

fn take_record(stepper: &mut Stepper, phase: PhaseName, cursor: &mut Cursor) -> Result<Record> {
    let step = cursor.step;
    let figures =
        stepper.learner.take_means(step - std::mem::replace(&mut cursor.recorded_step, step));
    check_finite(&figures, step)?;
    let epoch = stepper.step_inputs.samplers[0].epochs_after(step);
    let learning_rate = stepper.step_inputs.learning_rate(step - 1);
    Ok(Record { phase, step, epoch, learning_rate, figures })
}

fn check_finite(figures: &Figures, step: usize) -> Result<()> {
    figures
        .iter()
        .try_for_each(|(curve, &value)| check_value(&curve.quantity().to_string(), value, step))
}

fn check_value(name: &str, value: f64, step: usize) -> Result<()> {
    ensure!(
        value.is_finite(),
        "the loss is not finite: `{name}` is {value} by step {step}; lower --learning-rate, or \
         clip gradients with --set train.clip_norm=1"
    );
    Ok(())
}
