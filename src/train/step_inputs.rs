//! What changes from step to step: the batch's rows, the rates and the random seed.

use tch::{Device, Tensor};

use super::{Optimizer, Phase, learning_rate, sampler::BatchSampler};
use crate::{
    backend::{self, derive_seed},
    features::Epochs,
    settings,
};

/// How many steps' rates go to the device at once.
const STEPS_PER_TABLE: usize = 512;

pub struct StepInputs<'a> {
    train: settings::Train,
    steps: usize,
    seed: u64,
    device: Device,
    /// One for each member that the network stands for.
    pub samplers: Vec<BatchSampler<'a>>,
    /// A first step, and a row of [`Self::scalars`] for each step from there.
    table: Option<(usize, Tensor)>,
}

impl<'a> StepInputs<'a> {
    pub fn new(
        epochs: &'a Epochs,
        train: settings::Train,
        phase: &Phase,
        seed: u64,
        stacked: usize,
        device: Device,
    ) -> Self {
        let sampler = |member| {
            BatchSampler::new(
                epochs,
                phase.scans,
                train.batch_size,
                derive_seed(seed, member),
                device,
            )
        };
        let samplers = (1..=stacked as u64).map(sampler).collect();
        Self {
            train,
            steps: phase.steps,
            seed: derive_seed(seed, 0),
            device,
            samplers,
            table: None,
        }
    }

    pub fn learning_rate(&self, step: usize) -> f64 {
        learning_rate(self.train.schedule, self.train.learning_rate, step, self.steps)
    }

    /// Returns the step's rows and scalars. Seeding each step makes its number the whole random state.
    pub fn prepare(&mut self, step: usize) -> Vec<Tensor> {
        backend::seed_torch(derive_seed(self.seed, step as u64));
        let mut rows: Vec<Tensor> =
            self.samplers.iter_mut().map(|sampler| sampler.rows(step)).collect();
        let rows = if rows.len() == 1 { rows.remove(0) } else { Tensor::cat(&rows, 0) };
        vec![rows, self.scalars(step)]
    }

    /// The optimiser's three rates, and the share of the phase that is done.
    fn scalars(&mut self, step: usize) -> Tensor {
        let first = step - step % STEPS_PER_TABLE;
        let table = match self.table.take() {
            Some((known, table)) if known == first => table,
            _ => {
                let row = |step: usize| {
                    let [a, b, c] = Optimizer::rates(self.learning_rate(step), step);
                    [a, b, c, step as f64 / self.steps as f64].map(|value| value as f32)
                };
                let rows: Vec<f32> = (first..first + STEPS_PER_TABLE).flat_map(row).collect();
                Tensor::from_slice(&rows).view([-1, 4]).to(self.device)
            }
        };
        let scalars = table.get((step - first) as i64);
        self.table = Some((first, table));
        scalars
    }
}
