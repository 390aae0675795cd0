//! Which phases a fit goes through.

use super::Part;
use crate::{
    features::Examples,
    model::Task,
    settings::{Length, Pretraining, Settings, Supervision},
};

/// Left to itself, a phase shows each position this often, within limits.
const VISITS_PER_POSITION: usize = 200;
const MIN_STEPS: usize = 600;
const MAX_STEPS: usize = 4000;
/// A room with more scans than this counts as several positions.
const MAX_SCANS_PER_POSITION: usize = 30;

#[derive(Clone, Debug)]
pub struct Phase {
    pub part: Part,
    pub task: Task,
    /// How many of the examples it draws from.
    pub scans: usize,
    /// What the schedule spans.
    pub steps: usize,
    /// Fewer than `steps` when repeating a fit that stopped early.
    pub stop_at: usize,
}

/// `positions` is how many there are to tell apart.
pub fn phases(settings: &Settings, examples: &Examples, positions: usize) -> Vec<Phase> {
    let Settings { pretrain, train, model, .. } = settings;
    let phase = |part: Part, task: Task, length: Length| {
        let needs_labels = matches!(task, Task::FineTune | Task::Head);
        let scans = if needs_labels { examples.labelled() } else { examples.order.len() };
        let steps = match length {
            Length::Steps(steps) => steps,
            Length::Epochs(epochs) => (epochs * scans).div_ceil(train.batch_size.min(scans)),
            Length::Auto => {
                let positions = positions.max(scans / MAX_SCANS_PER_POSITION);
                (VISITS_PER_POSITION * positions / train.batch_size).clamp(MIN_STEPS, MAX_STEPS)
            }
        };
        Phase { part, task, scans, steps, stop_at: steps }
    };
    let mut phases = match pretrain.mode {
        Pretraining::None => Vec::new(),
        Pretraining::EndToEnd => vec![phase(Part::Pretrain, Task::Autoencoder, pretrain.length())],
        Pretraining::LayerWise => (0..model.channels.len() + model.encoder.len())
            .map(|depth| phase(Part::Layer(depth + 1), Task::Layer(depth), pretrain.length()))
            .collect(),
    };
    let task = match settings.supervision() {
        _ if examples.labelled() == 0 => Task::Autoencoder,
        Supervision::HeadOnly => Task::Head,
        Supervision::EncoderAndHead => Task::FineTune,
        Supervision::Joint => Task::Joint,
    };
    phases.push(phase(Part::Main, task, train.length()));
    phases
}
