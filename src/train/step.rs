//! One step of one phase. It works on the device alone and reads nothing back, so on CUDA it can be
//! replayed as a graph.

use std::cell::OnceCell;

use anyhow::Result;
use tch::{Device, Kind, Tensor};

use super::{Figures, Optimizer, Phase, Trainer, feed::Feed};
use crate::{
    backend::{self, CudaGraph, Mode, Recording, Replay},
    features::Examples,
    model::{Network, Term, losses},
    settings::Settings,
};

/// Room for the total and its terms.
const MOST_TERMS: i64 = 16;

pub struct Stepper<'a> {
    pub feed: Feed<'a>,
    pub learner: Learner<'a>,
    replay: Option<Replay>,
}

pub struct Learner<'a> {
    network: &'a Network,
    examples: &'a Examples,
    settings: &'a Settings,
    phase: &'a Phase,
    mode: Mode,
    pub optimizer: Optimizer,
    /// The loss and its terms, summed over the steps since the last record.
    pub sums: Tensor,
    names: OnceCell<Vec<&'static str>>,
}

impl<'a> Stepper<'a> {
    pub fn new(trainer: &Trainer<'a>, phase: &'a Phase, seed: u64) -> Self {
        let Trainer { network, examples, draws, settings, .. } = *trainer;
        let device = examples.device();
        let learner = Learner {
            network,
            examples,
            settings,
            phase,
            mode: Mode::for_training(&settings.train, device),
            optimizer: Optimizer::new(network.parameters(phase.task), settings.train),
            sums: Tensor::zeros([MOST_TERMS], (Kind::Float, device)),
            names: OnceCell::new(),
        };
        Self { feed: Feed::new(draws, settings.train, phase, seed, device), learner, replay: None }
    }

    /// On CUDA, switches to graph replay. After an error, steps are still taken, eagerly.
    pub fn use_graph(&mut self) -> Result<()> {
        let Self { feed, learner, replay } = self;
        let (Device::Cuda(device), true) = (learner.examples.device(), learner.mode.tuned) else {
            return Ok(());
        };
        let record = |inputs: &[Tensor]| -> Result<Recording> {
            let graph = CudaGraph::capture(device, &|| learner.learn(inputs))?;
            Ok(Box::new(move || graph.replay()))
        };
        let state = [learner.optimizer.weights(), &learner.optimizer.moments, &learner.sums];
        // Steps far apart have different rates.
        let mut prepare = |trial| feed.prepare(trial * learner.phase.steps.div_ceil(3));
        *replay =
            Some(Replay::verified(&state, &mut prepare, &|inputs| learner.learn(inputs), record)?);
        Ok(())
    }

    pub fn step(&mut self, step: usize) -> Result<()> {
        let inputs = self.feed.prepare(step);
        match &self.replay {
            Some(replay) => replay.run(&inputs)?,
            None => self.learner.learn(&inputs),
        }
        Ok(())
    }
}

impl Learner<'_> {
    /// The mean losses of the last `steps` steps.
    pub fn take_means(&mut self, steps: usize) -> Figures {
        let sums = backend::to_vec(&self.sums);
        _ = self.sums.zero_();
        let names = ["loss"]
            .iter()
            .chain(self.names.get().into_iter().flatten())
            .map(|name| name.to_string());
        names.zip(sums).map(|(name, sum)| (name, f64::from(sum) / steps as f64)).collect()
    }

    fn learn(&self, inputs: &[Tensor]) {
        let (rows, scalars) = (&inputs[0], &inputs[1]);
        self.mode.during(|| {
            let batch =
                self.examples.batch(rows, self.settings.blend.share, &self.settings.corruption);
            let terms =
                losses(self.network, self.phase.task, &batch, self.settings, Some(&scalars.get(3)));
            let total = Term::total(&terms);
            let gradients =
                Tensor::run_backward(&[&total], &self.optimizer.parameters, false, false);

            let _no_gradients = tch::no_grad_guard();
            self.optimizer.update(&gradients, scalars);
            let values: Vec<&Tensor> =
                [&total].into_iter().chain(terms.iter().map(|term| &term.value)).collect();
            _ = self.sums.narrow(0, 0, values.len() as i64).g_add_(&Tensor::stack(&values, 0));
            self.names.get_or_init(|| terms.iter().map(|term| term.name).collect());
        });
    }
}
