//! Which phases a fit goes through.

use crate::{
    features::Examples,
    model::Task,
    settings::{Auto, Pretraining, Settings},
};

/// Left to itself, a phase shows each position this often, within limits.
const VISITS_A_POSITION: usize = 200;
const LEAST_STEPS: usize = 600;
const MOST_STEPS: usize = 4000;
/// A room with more scans than this counts as several positions.
const MOST_SCANS_A_POSITION: usize = 30;

#[derive(Clone, Debug)]
pub struct Phase {
    /// Empty for the main phase.
    pub name: String,
    pub task: Task,
    /// How many of the examples it draws from.
    pub scans: usize,
    /// What the schedule spans.
    pub steps: usize,
    /// Fewer than `steps` when repeating a fit that stopped early.
    pub stop_at: usize,
}

pub fn phases(settings: &Settings, examples: &Examples) -> Vec<Phase> {
    let Settings { pretrain, train, model, loss, .. } = settings;
    let phase = |name: String, task, steps: Auto<usize>, epochs: Auto<usize>| {
        let needs_labels = matches!(task, Task::FineTune | Task::Head);
        let scans = if needs_labels { examples.labelled() } else { examples.order.len() };
        let by_epochs =
            epochs.0.map(|epochs| (epochs * scans).div_ceil(train.batch_size.min(scans)));
        let positions = examples.position_sizes.len().max(scans / MOST_SCANS_A_POSITION);
        let by_survey =
            (VISITS_A_POSITION * positions / train.batch_size).clamp(LEAST_STEPS, MOST_STEPS);
        let steps = steps.0.or(by_epochs).unwrap_or(by_survey);
        Phase { name, task, scans, steps, stop_at: steps }
    };
    let pretraining = |name, task| phase(name, task, pretrain.steps, pretrain.epochs);
    let mut phases = match pretrain.mode {
        Pretraining::None => Vec::new(),
        Pretraining::EndToEnd => vec![pretraining("pretrain".into(), Task::Autoencoder)],
        Pretraining::LayerWise => (0..model.channels.len() + model.encoder.len())
            .map(|depth| pretraining(format!("layer {}", depth + 1), Task::Layer(depth)))
            .collect(),
    };
    let task = match () {
        () if examples.labelled() == 0 => Task::Autoencoder,
        () if train.freeze_encoder => Task::Head,
        () if loss.reconstruction_weight > 0.0 => Task::Joint,
        () => Task::FineTune,
    };
    phases.push(phase(String::new(), task, train.steps, train.epochs));
    phases
}
