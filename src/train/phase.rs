//! Which phases a fit goes through.

use super::Part;
use crate::{
    features::{Examples, Features},
    model::{Architecture, BatchRows, Task},
    settings::{DecoderShape, Length, Pretraining, Settings, Supervision},
};

/// Left to itself, a phase shows each position this often, within limits.
const VISITS_PER_POSITION: usize = 200;
const MIN_STEPS: usize = 600;
const MAX_STEPS: usize = 4000;
/// A room with more scans than this counts as several positions.
const MAX_SCANS_PER_POSITION: usize = 30;
/// Of the learning rate and the automatic number of steps, where an update has little to learn and more
/// would only shake it.
const GENTLE: f64 = 1.0 / 3.0;

#[derive(Clone, Debug)]
pub struct Phase {
    pub part: Part,
    pub task: Task,
    /// How many of the examples it draws from. Any others are unlabelled.
    pub scans: usize,
    pub rows: BatchRows,
    /// The top of the schedule.
    pub learning_rate: f64,
    /// What the schedule spans.
    pub steps: usize,
    /// Fewer than `steps` when repeating a fit that stopped early.
    pub stop_at: usize,
}

/// What a network's weights start from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    Random,
    /// Trained ones, so it is not pretrained and takes fewer steps.
    Parent {
        has_new_positions: bool,
    },
}

pub fn phases(
    settings: &Settings,
    examples: &Examples,
    features: &Features,
    start: Start,
) -> Vec<Phase> {
    let Settings { pretrain, train, model, .. } = settings;
    let Features { vocabulary, atlas, places, .. } = features;
    let architecture = Architecture::of(settings, vocabulary.shape());
    let positions = if places.is_walked { places.len() } else { atlas.spots.len() };
    let effort = if start == (Start::Parent { has_new_positions: false }) { GENTLE } else { 1.0 };
    let learning_rate = effort * train.learning_rate;
    let phase = |part: Part, task: Task, length: Length| {
        let scans = if task.locates() { examples.labelled() } else { examples.order.len() };
        let drawn = train.batch_size.min(scans);
        let mut steps = match length {
            Length::Steps(steps) => steps,
            Length::Epochs(epochs) => (epochs * scans).div_ceil(drawn),
            Length::Auto => {
                let positions = positions.max(scans / MAX_SCANS_PER_POSITION);
                let usual = VISITS_PER_POSITION * positions / train.batch_size;
                (effort * usual.clamp(MIN_STEPS, MAX_STEPS) as f64) as usize
            }
        };
        if start != Start::Random {
            steps = (steps as f64 * train.update_share).ceil() as usize;
        }
        let unlabelled = examples.order.len() - scans;
        let rows = BatchRows::for_training(task, &architecture, drawn, scans, unlabelled);
        Phase { part, task, scans, rows, learning_rate, steps, stop_at: steps }
    };
    let mut phases = match pretrain.mode {
        _ if start != Start::Random => Vec::new(),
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
    // Fine-tuning moves the code away from what the decoder learnt to read.
    let has_own_weights = model.decoder_shape() != DecoderShape::Tied || model.bias;
    if task == Task::FineTune && settings.has_decoder() && has_own_weights {
        phases.push(phase(Part::Decoder, Task::Decoder, pretrain.length()));
    }
    phases
}
