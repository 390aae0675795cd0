//! Settings that exclude one another, as enums. `check.rs` has refused the other combinations.

use super::schema::*;

/// LayerNorm takes two degrees of freedom from a code, and an activation about half of the rest. A
/// code narrower than this cannot spare them, and is too narrow for a linear head to read.
const MIN_WIDE_CODE: i64 = 16;
/// Of the hidden layers that a narrow code is given.
const HIDDEN_WIDTH: i64 = 128;
/// Beyond this, the last layer of a decoder of scans would hold over a third of the weights. So unless
/// its widths are given, the layer before is half as wide as the code.
const MAX_INPUTS_FOR_WIDE_DECODER: i64 = 2048;
const ADAMW_WEIGHT_DECAY: f64 = 0.05;

/// How long a phase of training lasts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Length {
    /// In proportion to the survey.
    Auto,
    Steps(usize),
    Epochs(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub enum DecoderShape {
    /// One hidden layer as wide as the code.
    Small,
    Hidden(Vec<i64>),
    /// The encoder's layers backwards, with weights of its own.
    Mirror,
    /// The encoder's layers backwards, with the encoder's weights.
    Tied,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CodeKind {
    Deterministic(Activation),
    Gaussian,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sparsity {
    L1 { weight: f64 },
    Kl { weight: f64, target: f64 },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UpdateRule {
    Sgd { momentum: f64 },
    Rmsprop { momentum: f64 },
    Adam,
    Adamw,
    Adamax,
}

/// What learns from the labels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Supervision {
    /// The head alone, on a pretrained encoder.
    HeadOnly,
    EncoderAndHead,
    /// Those and the decoder, which goes on rebuilding.
    Joint,
}

impl Length {
    fn of(steps: Auto<usize>, epochs: Auto<usize>) -> Self {
        steps.0.map(Self::Steps).or(epochs.0.map(Self::Epochs)).unwrap_or(Self::Auto)
    }
}

impl Settings {
    /// Whether each decoder layer must pair with an encoder layer.
    pub(super) fn pairs_layers(&self) -> bool {
        self.model.tied
            || !self.model.channels.is_empty()
            || self.pretrain.mode == Pretraining::LayerWise
    }

    pub fn has_decoder(&self) -> bool {
        self.loss.reconstruction_weight > 0.0 || self.pretrain.mode != Pretraining::None
    }

    /// The `model` settings, with what the other sections and the number of inputs imply for them.
    pub fn whole_model(&self, inputs: i64) -> Model {
        let mut model =
            Model { mirror: self.model.mirror || self.pairs_layers(), ..self.model.clone() };
        if self.has_narrow_code() {
            if self.loss.sparsity != SparsityKind::Kl {
                model.code_activation.0.get_or_insert(Activation::Linear);
            }
            model.code_norm.0.get_or_insert(false);
            if model.decoder_shape() == DecoderShape::Small {
                model.decoder.0 = Some(vec![HIDDEN_WIDTH]);
            }
        }
        if inputs > MAX_INPUTS_FOR_WIDE_DECODER
            && self.reconstruction() == Reconstruction::Scan
            && model.decoder_shape() == DecoderShape::Small
        {
            model.decoder.0 = model.encoder.last().map(|code_size| vec![(code_size + 1) / 2]);
        }
        model
    }

    /// The same for `head`.
    pub fn whole_head(&self) -> Head {
        let mut head = self.head.clone();
        if self.has_narrow_code() && head.hidden.is_empty() && head.channels.is_empty() {
            head.hidden.push(HIDDEN_WIDTH);
        }
        head
    }

    /// A model that is linear throughout is left so.
    fn has_narrow_code(&self) -> bool {
        self.model.activation != Activation::Linear
            && self.model.encoder.last().is_some_and(|&code| code < MIN_WIDE_CODE)
    }

    pub(super) fn can_rebuild_scans(&self) -> bool {
        !self.pairs_layers() && self.model.output == Activation::Linear
    }

    pub fn reconstruction(&self) -> Reconstruction {
        match self.loss.reconstruction.0 {
            Some(kind) => kind,
            None if self.can_rebuild_scans() => Reconstruction::Scan,
            None => Reconstruction::Squared,
        }
    }

    pub fn supervision(&self) -> Supervision {
        if self.train.freeze_encoder {
            Supervision::HeadOnly
        } else if self.loss.reconstruction_weight > 0.0 {
            Supervision::Joint
        } else {
            Supervision::EncoderAndHead
        }
    }
}

impl Model {
    pub fn decoder_shape(&self) -> DecoderShape {
        match &self.decoder.0 {
            Some(widths) => DecoderShape::Hidden(widths.clone()),
            None if self.tied => DecoderShape::Tied,
            None if self.mirror => DecoderShape::Mirror,
            None => DecoderShape::Small,
        }
    }

    pub fn has_code_norm(&self) -> bool {
        self.code_norm.0.unwrap_or(self.layer_norm)
    }

    pub fn code_kind(&self) -> CodeKind {
        match self.variational {
            true => CodeKind::Gaussian,
            false => CodeKind::Deterministic(self.code_activation.0.unwrap_or(self.activation)),
        }
    }
}

impl Loss {
    pub fn sparsity(&self) -> Option<Sparsity> {
        let weight = self.sparsity_weight;
        match self.sparsity {
            SparsityKind::None => None,
            SparsityKind::L1 => Some(Sparsity::L1 { weight }),
            SparsityKind::Kl => Some(Sparsity::Kl { weight, target: self.sparsity_target }),
        }
    }
}

impl Pretrain {
    pub fn length(&self) -> Length {
        Length::of(self.steps, self.epochs)
    }
}

impl Train {
    pub fn length(&self) -> Length {
        Length::of(self.steps, self.epochs)
    }

    /// The other optimisers add the decay to the gradient, where AdamW's amount would outweigh it.
    pub fn weight_decay(&self) -> f64 {
        let usual = if self.optimizer == Optimizer::Adamw { ADAMW_WEIGHT_DECAY } else { 0.0 };
        self.weight_decay.0.unwrap_or(usual)
    }

    pub fn update_rule(&self) -> UpdateRule {
        let momentum = self.momentum;
        match self.optimizer {
            Optimizer::Sgd => UpdateRule::Sgd { momentum },
            Optimizer::Rmsprop => UpdateRule::Rmsprop { momentum },
            Optimizer::Adam => UpdateRule::Adam,
            Optimizer::Adamw => UpdateRule::Adamw,
            Optimizer::Adamax => UpdateRule::Adamax,
        }
    }
}

impl Corruption {
    /// With each change to levels `strength` times as large or as likely.
    pub fn scaled(self, strength: f64) -> Self {
        Self {
            offset_db: strength * self.offset_db,
            fade_db: strength * self.fade_db,
            gain: strength * self.gain,
            noise_db: strength * self.noise_db,
            most_dropped: strength * self.most_dropped,
            most_vanished: strength * self.most_vanished,
            strays: strength * self.strays,
            ..self
        }
    }
}
