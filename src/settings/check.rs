//! Ranges, and combinations that make no sense.

use anyhow::{Result, ensure};
use toml::Value;

use super::{CodeKind, schema::*};

const MAX_LAYERS: usize = 64;

/// The lowest and highest value of a number, or of each number in a list.
pub struct Range {
    pub key: &'static str,
    pub low: f64,
    pub high: f64,
}

const fn range(key: &'static str, low: f64, high: f64) -> Range {
    Range { key, low, high }
}

pub const RANGES: &[Range] = &[
    range("seed", 0.0, 4_294_967_295.0),
    range("data.folds", 2.0, 1000.0),
    range("data.fold", 1.0, 1000.0),
    range("data.month", 0.0, 1e6),
    range("data.test_fraction", 0.0, 0.9),
    range("data.validation_fraction", 0.0, 0.9),
    range("data.label_fraction", 0.0, 1.0),
    range("data.sparse_labels", 0.0, 1.0),
    range("data.removed_access_points", 0.0, 1.0),
    range("data.split_seed", 0.0, 4_294_967_295.0),
    range("input.exponent", 0.1, 10.0),
    range("input.scale", 0.001, 1000.0),
    range("input.floor_dbm", -200.0, -20.0),
    range("blend.share", 0.0, 1.0),
    range("blend.reach", 0.01, 100.0),
    range("corruption.offset_db", 0.0, 50.0),
    range("corruption.fade_db", 0.0, 50.0),
    range("corruption.gain", 0.0, 1.0),
    range("corruption.noise_db", 0.0, 50.0),
    range("corruption.most_dropped", 0.0, 1.0),
    range("corruption.most_vanished", 0.0, 1.0),
    range("corruption.strays", 0.0, 1.0),
    range("corruption.mask", 0.0, 0.99),
    range("corruption.gaussian", 0.0, 100.0),
    range("model.encoder", 1.0, 16384.0),
    range("model.decoder", 1.0, 16384.0),
    range("model.dropout", 0.0, 0.99),
    range("model.channels", 1.0, 1024.0),
    range("model.kernel", 1.0, 99.0),
    range("model.stride", 1.0, 16.0),
    range("head.hidden", 1.0, 16384.0),
    range("head.channels", 1.0, 1024.0),
    range("head.kernel", 1.0, 99.0),
    range("head.dropout", 0.0, 0.99),
    range("head.spread_m", 0.0, 1000.0),
    range("head.most_places", 2.0, 100_000.0),
    range("head.neighbours", 0.0, 100.0),
    range("loss.reconstruction_weight", 0.0, 1e6),
    range("loss.sparsity_weight", 0.0, 1e6),
    range("loss.sparsity_target", 0.001, 0.999),
    range("loss.kl_weight", 0.0, 1e6),
    range("loss.kl_warmup", 0.0, 1.0),
    range("loss.contractive_weight", 0.0, 1e6),
    range("loss.centre_weight", 0.0, 1e6),
    range("pretrain.steps", 1.0, 1e9),
    range("pretrain.epochs", 1.0, 1e6),
    range("train.steps", 1.0, 1e9),
    range("train.epochs", 1.0, 1e6),
    range("train.batch_size", 1.0, 1e6),
    range("train.learning_rate", 1e-12, 1e30),
    range("train.momentum", 0.0, 0.999),
    range("train.weight_decay", 0.0, 100.0),
    range("train.clip_norm", 0.0, 1e6),
    range("train.update_share", 0.01, 10.0),
    range("train.validations", 1.0, 10_000.0),
    range("train.patience", 0.0, 10_000.0),
    range("train.members", 1.0, 32.0),
    range("knn.k", 1.0, 1000.0),
    range("knn.weight_power", 0.0, 16.0),
];

impl std::fmt::Display for Range {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let short = |value: f64| {
            [format!("{value}"), format!("{value:e}")]
                .into_iter()
                .min_by_key(|text| text.len().max(5))
        };
        write!(
            f,
            "{} to {}",
            short(self.low).unwrap_or_default(),
            short(self.high).unwrap_or_default()
        )
    }
}

pub fn ranges(entries: &[(String, Value)]) -> Result<()> {
    for (key, value) in entries {
        let Some(range) = RANGES.iter().find(|range| range.key == key) else { continue };
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        ensure!(items.len() <= MAX_LAYERS, "{key} has more than {MAX_LAYERS} layers");
        let mut numbers =
            items.iter().filter_map(|v| v.as_float().or(v.as_integer().map(|n| n as f64)));
        ensure!(
            numbers.all(|n| (range.low..=range.high).contains(&n)),
            "{key} is {value}; it must be from {range}"
        );
    }
    Ok(())
}

pub fn combination(settings: &Settings) -> Result<()> {
    let Settings { data, input, blend, model, head, loss, pretrain, train, .. } = settings;
    ensure!(
        data.fold <= data.folds,
        "data.fold is {}, but there are only {} folds",
        data.fold,
        data.folds
    );
    let head_shrinks_by = head.channels.len() as i64 * (head.kernel - 1);
    let in_unit_range = input.scale <= 1.0
        && input.representation != Representation::Positive
        && input.standardise == Standardise::None;

    let refusals = [
        (model.encoder.is_empty(), "model.encoder needs at least one width, that of the code"),
        (
            train.steps.0.is_some() && train.epochs.0.is_some(),
            "give train.steps or train.epochs, not both",
        ),
        (
            pretrain.steps.0.is_some() && pretrain.epochs.0.is_some(),
            "give pretrain.steps or pretrain.epochs, not both",
        ),
        (
            head.kind != HeadKind::Places && (head.neighbours > 0 || blend.share > 0.0),
            "refining by neighbours and blending need a head over places; set head.neighbours=0 and blend.share=0",
        ),
        (
            head.separate && (head.kind != HeadKind::Regression || train.members > 1),
            "head.separate trains one network for each part of a regression head; set head.kind=regression and train.members=1",
        ),
        (
            blend.share > 0.0 && head.spread_m.0 == Some(0.0),
            "a blended scan lies between places, which hard targets cannot say; set blend.share=0",
        ),
        (
            !matches!(model.output, Activation::Linear | Activation::Sigmoid | Activation::Tanh),
            "model.output must be linear, sigmoid or tanh",
        ),
        (
            model.output != Activation::Linear && !in_unit_range,
            "a sigmoid or tanh model.output cannot reach inputs above 1; set input.scale=1, with no \
             standardising and any representation but positive",
        ),
        (
            settings.reconstruction() == Reconstruction::CrossEntropy
                && model.output != Activation::Sigmoid,
            "cross-entropy reconstruction compares probabilities; set model.output=sigmoid and input.scale=1",
        ),
        (
            settings.reconstruction() == Reconstruction::Scan && !settings.can_rebuild_scans(),
            "a decoder of scans has two linear outputs for each access point, which rules out another \
             model.output, tied weights, layer-wise pretraining and convolutions; set loss.reconstruction=auto",
        ),
        (
            model.decoder.0.is_some() && settings.pairs_layers(),
            "tied weights, layer-wise pretraining and convolutions pair each decoder layer with an \
             encoder layer; leave model.decoder at auto",
        ),
        (
            loss.sparsity == SparsityKind::Kl
                && model.code_kind() != CodeKind::Deterministic(Activation::Sigmoid),
            "the KL sparsity penalty needs a code between 0 and 1; set model.code_activation=sigmoid \
             on a model that is not variational, or use loss.sparsity=l1",
        ),
        (
            model.variational && model.code_activation.0.is_some_and(|a| a != Activation::Linear),
            "a variational code is Gaussian, so it takes no model.code_activation",
        ),
        (
            !settings.has_decoder() && (model.tied || model.variational || train.freeze_encoder),
            "tied weights, a variational code and a frozen encoder need a decoder to train; raise \
             loss.reconstruction_weight or set pretrain.mode",
        ),
        (
            train.freeze_encoder && pretrain.mode == Pretraining::None,
            "train.freeze_encoder would keep random weights; set pretrain.mode",
        ),
        (
            model.encoder.last().is_some_and(|&code| code <= head_shrinks_by),
            "the head's convolutions are wider than the code; lower head.kernel or use fewer head.channels",
        ),
        (
            train.momentum > 0.0 && !matches!(train.optimizer, Optimizer::Sgd | Optimizer::Rmsprop),
            "train.momentum is for sgd and rmsprop; the Adam family has its own",
        ),
        (
            train.patience > 0 && data.validation_fraction == 0.0,
            "train.patience stops on validation, so data.validation_fraction must be above 0",
        ),
        (
            model.kind != "stack" && settings.pairs_layers(),
            "tied weights, layer-wise pretraining and convolutions need an encoder that is a stack \
             of layers; set model.kind=stack",
        ),
    ];
    refusals.into_iter().try_for_each(
        |(applies, reason)| if applies { Err(anyhow::anyhow!(reason)) } else { Ok(()) },
    )
}
