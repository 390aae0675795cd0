//! What changes from step to step: the batch's rows, the rates and the random seed.

use tch::{Device, Tensor};

use super::{
    Optimizer, Phase, Trainer, learning_rate,
    sampler::{BatchSampler, Source},
};
use crate::{
    backend::{self, derive_seed},
    settings::Schedule,
};

/// How many steps' rates go to the device at once.
const STEPS_PER_TABLE: usize = 512;
/// Which of a step's scalars is the share of the phase that is done.
pub const PROGRESS: i64 = Optimizer::RATES as i64;

pub struct StepInputs<'a> {
    schedule: Schedule,
    peak_rate: f64,
    weight_decay: f64,
    steps: usize,
    seed: u64,
    device: Device,
    /// For each member that the network stands for: its own, and then any of unlabelled scans.
    pub samplers: Vec<BatchSampler<'a>>,
    /// A first step, and a row of [`Self::scalars`] for each step from there.
    table: Option<(usize, Tensor)>,
}

impl<'a> StepInputs<'a> {
    pub fn new(trainer: &Trainer<'a>, phase: &Phase, seed: u64) -> Self {
        let Trainer { examples, epochs, settings, stacked, .. } = *trainer;
        let device = examples.device();
        let mut samplers = Vec::new();
        for member in 1..=stacked as u64 {
            let seed = derive_seed(seed, member);
            samplers.push(BatchSampler::new(
                Source::First(phase.scans, epochs),
                phase.rows.drawn,
                seed,
                device,
            ));
            if phase.rows.unlabelled > 0 {
                let source = Source::Unlabelled(phase.scans..examples.order.len());
                samplers.push(BatchSampler::new(source, phase.rows.unlabelled, !seed, device));
            }
        }
        Self {
            schedule: settings.train.schedule,
            peak_rate: phase.learning_rate,
            weight_decay: settings.train.weight_decay,
            steps: phase.steps,
            seed: derive_seed(seed, 0),
            device,
            samplers,
            table: None,
        }
    }

    pub fn learning_rate(&self, step: usize) -> f64 {
        learning_rate(self.schedule, self.peak_rate, step, self.steps)
    }

    /// Returns the step's rows and scalars. Seeding each step makes its number the whole random state.
    pub fn prepare(&mut self, step: usize) -> Vec<Tensor> {
        backend::seed_torch(derive_seed(self.seed, step as u64));
        let mut rows: Vec<Tensor> =
            self.samplers.iter_mut().map(|sampler| sampler.rows(step)).collect();
        let rows = if rows.len() == 1 { rows.remove(0) } else { Tensor::cat(&rows, 0) };
        vec![rows, self.scalars(step)]
    }

    /// The optimiser's rates, and the share of the phase that is done.
    fn scalars(&mut self, step: usize) -> Tensor {
        let first = step - step % STEPS_PER_TABLE;
        let table = match self.table.take() {
            Some((known, table)) if known == first => table,
            _ => {
                let row = |step: usize| {
                    let rates = Optimizer::rates(self.learning_rate(step), self.weight_decay, step);
                    rates
                        .into_iter()
                        .chain([step as f64 / self.steps as f64])
                        .map(|value| value as f32)
                };
                let rows: Vec<f32> = (first..first + STEPS_PER_TABLE).flat_map(row).collect();
                Tensor::from_slice(&rows).view([-1, PROGRESS + 1]).to(self.device)
            }
        };
        let scalars = table.get((step - first) as i64);
        self.table = Some((first, table));
        scalars
    }
}
