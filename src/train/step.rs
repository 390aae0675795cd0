//! One step of one phase. It works on the device alone and reads nothing back, so on CUDA it can be
//! replayed as a graph.

use std::cell::OnceCell;

use anyhow::Result;
use tch::{Device, Kind, Tensor};

use super::{
    Curve, Figures, Optimizer, Phase, Quantity, Trainer,
    step_inputs::{PROGRESS, StepInput, StepInputs},
};
use crate::{
    backend::{self, CudaGraph, Mode, Recording, Replay},
    model::{BatchRows, Objective, Task, Term},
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
        let (Device::Cuda(device), true) = (learner.sums.device(), learner.mode.tuned) else {
            return Ok(());
        };
        let model_input = step_inputs.prepare(0);
        let learn = |tensors: &[Tensor]| learner.learn(&model_input.with_tensors(tensors));
        let record = |tensors: &[Tensor]| -> Result<Recording> {
            let graph = CudaGraph::capture(device, &|| learn(tensors))?;
            Ok(Box::new(move || graph.replay()))
        };
        let state = [learner.optimizer.weights(), &learner.optimizer.moments, &learner.sums];
        // Steps far apart have different rates.
        let mut prepare =
            |trial| step_inputs.prepare(trial * learner.phase.steps.div_ceil(3)).tensors();
        *replay = Replay::verified(&state, &mut prepare, &learn, record)?;
        Ok(())
    }

    pub fn step(&mut self, step: usize) -> Result<()> {
        let input = self.step_inputs.prepare(step);
        match &self.replay {
            Some(replay) => replay.run(&input.tensors())?,
            None => self.learner.learn(&input),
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
    input: &StepInput,
) -> Vec<Tensor> {
    let objective = trainer.objective;
    let mut weights = objective.network.weights();
    // A tied decoder reaches the encoder's weights, which must stay as the head knows them.
    weights.retain(|name, _| phase.task != Task::Decoder || name.starts_with("decoder."));
    let mut parameters: Vec<Tensor> = weights.into_values().collect();
    parameters.retain(Tensor::requires_grad);
    let terms = objective.terms(phase.task, &input.batch, rows, Some(&input.scalars.get(PROGRESS)));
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

    fn learn(&self, StepInput { batch, scalars }: &StepInput) {
        self.mode.during(|| {
            let progress = scalars.get(PROGRESS);
            let terms = self.objective.terms(self.phase.task, batch, self.rows, Some(&progress));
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
