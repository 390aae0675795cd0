//! What changes from step to step: the batch, the rates and the random seed.
//!
//! Blending and corrupting a batch takes about a hundred small operations, and does not depend on the
//! weights. So the batches of a group of steps are made as one, and each step gets its rows.

use tch::{Device, Tensor};

use super::{
    Optimizer, Phase, Trainer, learning_rate,
    sampler::{BatchSampler, Source},
};
use crate::{
    backend::{self, Mode, derive_seed},
    features::{Batch, Examples},
    settings::Settings,
};

/// Limits on a group's scans times its inputs. On the CPU, it should stay in the cache.
const MAX_CELLS_ON_CPU: usize = 1 << 20;
const MAX_CELLS_ON_GPU: usize = 1 << 25;
const MAX_STEPS_PER_GROUP: usize = 64;
/// Which of a step's scalars is the share of the phase that is done.
pub const PROGRESS: i64 = Optimizer::RATES as i64;

/// All that a step reads, besides the weights and the optimiser's state.
pub struct StepInput {
    pub batch: Batch,
    /// The optimiser's rates, and then [`PROGRESS`].
    pub scalars: Tensor,
}

pub struct StepInputs<'a> {
    examples: &'a Examples,
    settings: &'a Settings,
    phase: &'a Phase,
    step_seed: u64,
    group_seed: u64,
    /// For each member that the network stands for: its own, and then any of unlabelled scans.
    pub samplers: Vec<BatchSampler<'a>>,
    rows_per_step: usize,
    steps_per_group: usize,
    group: Option<Group>,
}

struct Group {
    first_step: usize,
    /// The steps' batches, end to end.
    batches: Batch,
    /// A row for each step.
    scalars: Tensor,
}

impl StepInput {
    pub fn tensors(&self) -> Vec<Tensor> {
        let mut tensors = Vec::new();
        self.batch.map(|tensor| {
            tensors.push(tensor.shallow_clone());
            tensor.shallow_clone()
        });
        tensors.push(self.scalars.shallow_clone());
        tensors
    }

    /// An input like this one, made of another's [`Self::tensors`].
    pub fn with_tensors(&self, tensors: &[Tensor]) -> Self {
        let mut tensors = tensors.iter();
        let mut next = || tensors.next().expect("all steps have the same tensors").shallow_clone();
        Self { batch: self.batch.map(|_| next()), scalars: next() }
    }
}

impl<'a> StepInputs<'a> {
    pub fn new(trainer: &Trainer<'a>, phase: &'a Phase, seed: u64) -> Self {
        let Trainer { examples, epochs, settings, stacked, .. } = *trainer;
        let mut samplers = Vec::new();
        for member in 1..=stacked as u64 {
            let seed = derive_seed(seed, member);
            let source = Source::First(phase.scans, epochs);
            samplers.push(BatchSampler::new(source, phase.rows.drawn, seed));
            if phase.rows.unlabelled > 0 {
                let source = Source::Unlabelled(phase.scans..examples.order.len());
                samplers.push(BatchSampler::new(source, phase.rows.unlabelled, !seed));
            }
        }
        let rows_per_step = stacked * (phase.rows.drawn + phase.rows.unlabelled);
        let max_cells =
            if examples.device() == Device::Cpu { MAX_CELLS_ON_CPU } else { MAX_CELLS_ON_GPU };
        let steps_that_fit = max_cells / (rows_per_step * examples.inputs());
        Self {
            examples,
            settings,
            phase,
            step_seed: derive_seed(seed, 0),
            group_seed: derive_seed(!seed, 0),
            samplers,
            rows_per_step,
            steps_per_group: steps_that_fit.min(MAX_STEPS_PER_GROUP).min(phase.steps).max(1),
            group: None,
        }
    }

    pub fn learning_rate(&self, step: usize) -> f64 {
        let Phase { learning_rate: peak_rate, steps, .. } = *self.phase;
        learning_rate(self.settings.train.schedule, peak_rate, step, steps)
    }

    /// Seeding each group and each step makes the step's number the whole random state.
    pub fn prepare(&mut self, step: usize) -> StepInput {
        let within_group = step % self.steps_per_group;
        let first_step = step - within_group;
        let known = self.group.take().filter(|group| group.first_step == first_step);
        let group = known.unwrap_or_else(|| self.make_group(first_step));
        let first_row = (within_group * self.rows_per_step) as i64;
        let input = StepInput {
            batch: group.batches.map(|all| all.narrow(0, first_row, self.rows_per_step as i64)),
            scalars: group.scalars.get(within_group as i64),
        };
        self.group = Some(group);
        backend::seed_torch(derive_seed(self.step_seed, step as u64));
        input
    }

    fn make_group(&mut self, first_step: usize) -> Group {
        let Settings { blend, corruption, train, .. } = self.settings;
        let mut pairs = Vec::new();
        let mut scalars = Vec::new();
        for step in first_step..first_step + self.steps_per_group {
            for sampler in &mut self.samplers {
                sampler.draw(step, &mut pairs);
            }
            let rates = Optimizer::rates(self.learning_rate(step), train.weight_decay(), step);
            scalars.extend(rates.map(|rate| rate as f32));
            scalars.push((step as f64 / self.phase.steps as f64) as f32);
        }
        let device = self.examples.device();
        let pairs = Tensor::from_slice(pairs.as_flattened()).view([-1, 2]).to(device);
        let scalars = Tensor::from_slice(&scalars).view([-1, PROGRESS + 1]).to(device);
        backend::seed_torch(derive_seed(self.group_seed, first_step as u64));
        let make = || self.examples.batch(&pairs, blend.share, corruption);
        Group { first_step, batches: Mode::for_training(train).during(make), scalars }
    }
}
