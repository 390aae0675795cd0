//! One step of one phase. It works on the device alone and reads nothing back.

use tch::{Kind, Tensor};

use super::{Figures, Optimizer, Phase, learning_rate, sampler::Sampler};
use crate::{
    backend::{self, derive_seed},
    features::Examples,
    model::{Network, Term, losses},
    settings::Settings,
};

/// How many steps' learning rates go to the device at once.
const STEPS_A_TABLE: usize = 512;
/// Room for the total and its terms.
const MOST_TERMS: i64 = 16;

pub struct Stepper<'a> {
    network: &'a Network,
    examples: &'a Examples,
    settings: &'a Settings,
    phase: &'a Phase,
    seed: u64,
    pub sampler: Sampler,
    pub optimizer: Optimizer,
    /// The loss and its terms, summed over the steps since the last record.
    pub sums: Tensor,
    names: Vec<&'static str>,
    /// A first step, and a row of [`Self::scalars`] for each step from there.
    table: Option<(usize, Tensor)>,
}

impl<'a> Stepper<'a> {
    pub fn new(
        network: &'a Network,
        examples: &'a Examples,
        settings: &'a Settings,
        phase: &'a Phase,
        seed: u64,
    ) -> Self {
        Self {
            network,
            examples,
            settings,
            phase,
            seed: derive_seed(seed, 0),
            sampler: Sampler::new(
                phase.scans,
                settings.train.batch_size,
                derive_seed(seed, 1),
                examples.device(),
            ),
            optimizer: Optimizer::new(network.parameters(phase.task), settings.train),
            sums: Tensor::zeros([MOST_TERMS], (Kind::Float, examples.device())),
            names: Vec::new(),
            table: None,
        }
    }

    pub fn learning_rate(&self, step: usize) -> f64 {
        learning_rate(
            self.settings.train.schedule,
            self.settings.train.learning_rate,
            step,
            self.phase.steps,
        )
    }

    pub fn step(&mut self, step: usize) {
        // Seeding each step makes its number the whole random state.
        backend::seed_torch(derive_seed(self.seed, step as u64));
        let (rows, scalars) = (self.sampler.rows(step), self.scalars(step));
        self.learn(&rows, &scalars);
    }

    /// The mean losses of the last `steps` steps.
    pub fn take_means(&mut self, steps: usize) -> Figures {
        let sums = backend::to_vec(&self.sums);
        _ = self.sums.zero_();
        let names = ["loss"].iter().chain(&self.names).map(|name| name.to_string());
        names.zip(sums).map(|(name, sum)| (name, f64::from(sum) / steps as f64)).collect()
    }

    fn learn(&mut self, rows: &Tensor, scalars: &Tensor) {
        let batch = self.examples.batch(rows, &self.settings.corruption);
        let terms =
            losses(self.network, self.phase.task, &batch, self.settings, Some(&scalars.get(3)));
        let total = Term::total(&terms);
        let gradients = Tensor::run_backward(&[&total], &self.optimizer.parameters, false, false);

        let _no_gradients = tch::no_grad_guard();
        self.optimizer.update(&gradients, scalars);
        let values: Vec<&Tensor> =
            [&total].into_iter().chain(terms.iter().map(|term| &term.value)).collect();
        _ = self.sums.narrow(0, 0, values.len() as i64).g_add_(&Tensor::stack(&values, 0));
        self.names = terms.iter().map(|term| term.name).collect();
    }

    /// The optimiser's three rates, and the share of the phase that is done.
    fn scalars(&mut self, step: usize) -> Tensor {
        let first = step - step % STEPS_A_TABLE;
        let table = match self.table.take() {
            Some((known, table)) if known == first => table,
            _ => {
                let row = |step: usize| {
                    let [a, b, c] = Optimizer::rates(self.learning_rate(step), step);
                    [a, b, c, step as f64 / self.phase.steps as f64].map(|value| value as f32)
                };
                let rows: Vec<f32> = (first..first + STEPS_A_TABLE).flat_map(row).collect();
                Tensor::from_slice(&rows).view([-1, 4]).to(self.examples.device())
            }
        };
        let scalars = table.get((step - first) as i64);
        self.table = Some((first, table));
        scalars
    }
}
