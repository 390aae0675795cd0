//! One step of one phase. It works on the device alone and reads nothing back, so on CUDA it can be
//! replayed as a graph.

use std::cell::OnceCell;

use anyhow::Result;
use tch::{Device, Kind, Tensor};

use super::{
    Curve, Figures, Optimizer, Phase, Quantity, Trainer,
    step_inputs::{PROGRESS, StepInputs},
};
use crate::{
    backend::{self, CudaGraph, Mode, Recording, Replay},
    features::Examples,
    model::{BatchRows, Objective, Task, Term},
    settings::Settings,
};

/// Room for the total and its terms.
const MAX_TERMS: i64 = 16;

pub struct Stepper<'a> {
    pub step_inputs: StepInputs<'a>,
    pub learner: Learner<'a>,
    replay: Option<Replay>,
}

pub struct Learner<'a> {
    objective: &'a Objective<'a>,
    examples: &'a Examples,
    settings: &'a Settings,
    phase: &'a Phase,
    rows: BatchRows,
    mode: Mode,
    pub optimizer: Optimizer,
    /// The loss and its terms, summed over the steps since the last record.
    pub sums: Tensor,
    names: OnceCell<Vec<&'static str>>,
}

impl<'a> Stepper<'a> {
    pub fn new(trainer: &Trainer<'a>, phase: &'a Phase, seed: u64) -> Self {
        let Trainer { objective, examples, settings, .. } = *trainer;
        let device = examples.device();
        let mut step_inputs = StepInputs::new(trainer, phase, seed);
        let rows = BatchRows { members: trainer.stacked, ..phase.rows };
        let parameters = parameters_reached(trainer, phase, rows, &step_inputs.prepare(0));
        let learner = Learner {
            objective,
            examples,
            settings,
            phase,
            rows,
            mode: Mode::for_training(&settings.train),
            optimizer: Optimizer::new(parameters, settings.train),
            sums: Tensor::zeros([MAX_TERMS], (Kind::Float, device)),
            names: OnceCell::new(),
        };
        Self { step_inputs, learner, replay: None }
    }

    /// On CUDA, switches to graph replay. After an error, steps are still taken, eagerly.
    pub fn use_graph(&mut self) -> Result<()> {
        let Self { step_inputs, learner, replay } = self;
        let (Device::Cuda(device), true) = (learner.examples.device(), learner.mode.tuned) else {
            return Ok(());
        };
        let record = |inputs: &[Tensor]| -> Result<Recording> {
            let graph = CudaGraph::capture(device, &|| learner.learn(inputs))?;
            Ok(Box::new(move || graph.replay()))
        };
        let state = [learner.optimizer.weights(), &learner.optimizer.moments, &learner.sums];
        // Steps far apart have different rates.
        let mut prepare = |trial| step_inputs.prepare(trial * learner.phase.steps.div_ceil(3));
        *replay = Replay::verified(&state, &mut prepare, &|inputs| learner.learn(inputs), record)?;
        Ok(())
    }

    pub fn step(&mut self, step: usize) -> Result<()> {
        let inputs = self.step_inputs.prepare(step);
        match &self.replay {
            Some(replay) => replay.run(&inputs)?,
            None => self.learner.learn(&inputs),
        }
        Ok(())
    }
}

/// The network's parameters that the phase's loss depends on, as one trial pass shows. The others
/// are left out of the optimiser, whose weight decay would shrink them.
fn parameters_reached(
    trainer: &Trainer,
    phase: &Phase,
    rows: BatchRows,
    inputs: &[Tensor],
) -> Vec<Tensor> {
    let Trainer { objective, examples, settings, .. } = *trainer;
    let mut weights = objective.network.weights();
    // A tied decoder reaches the encoder's weights, which must stay as the head knows them.
    weights.retain(|name, _| phase.task != Task::Decoder || name.starts_with("decoder."));
    let mut parameters: Vec<Tensor> = weights.into_values().collect();
    parameters.retain(Tensor::requires_grad);
    let batch = examples.batch(&inputs[0], settings.blend.share, &settings.corruption);
    let terms = objective.terms(phase.task, &batch, rows, Some(&inputs[1].get(PROGRESS)));
    let gradients = Tensor::run_backward(&[Term::total(&terms)], &parameters, false, false);
    let reached = parameters.into_iter().zip(gradients).filter(|(_, gradient)| gradient.defined());
    reached.map(|(parameter, _)| parameter).collect()
}

impl Learner<'_> {
    /// The mean losses of the last `steps` steps.
    pub fn take_means(&mut self, steps: usize) -> Figures {
        let sums = backend::to_vec(&self.sums);
        _ = self.sums.zero_();
        let terms = self.names.get().into_iter().flatten().map(|&name| Quantity::Term(name.into()));
        let curves = [Quantity::TotalLoss].into_iter().chain(terms).map(Curve::Training);
        curves.zip(sums).map(|(curve, sum)| (curve, f64::from(sum) / steps as f64)).collect()
    }

    fn learn(&self, inputs: &[Tensor]) {
        let rows = &inputs[0];
        let scalars = &inputs[1];
        self.mode.during(|| {
            let batch =
                self.examples.batch(rows, self.settings.blend.share, &self.settings.corruption);
            let terms = self.objective.terms(
                self.phase.task,
                &batch,
                self.rows,
                Some(&scalars.get(PROGRESS)),
            );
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
