//! Which phases a fit goes through.

use crate::{
    features::Examples,
    model::Task,
    settings::{Pretraining, Settings},
};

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
    let phase = |name: String, task, steps: usize, epochs: usize| {
        let needs_labels = matches!(task, Task::FineTune | Task::Head);
        let scans = if needs_labels { examples.labelled() } else { examples.len() };
        let steps = steps + (epochs * scans).div_ceil(train.batch_size.min(scans));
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
