//! Each kernel against the tch operation that it replaces, and the check on graph replay.

use anyhow::bail;
use latentloc::{
    backend::{Mode, Recording, Replay, Rows, SparseRows, ops},
    settings::{Layers, Precision},
    train::Optimizer,
};
use tch::{Device, Kind, Tensor, kind::FLOAT_CPU};

use crate::support::*;

/// Rows and width. The largest are split between threads.
const SIZES: [(i64, i64); 6] = [(1, 1), (1, 7), (3, 16), (5, 33), (67, 129), (257, 933)];

/// Varied values that do not depend on libtorch's generator, which tests share.
fn values(shape: &[i64], seed: f64) -> Tensor {
    let count = Tensor::arange(shape.iter().product::<i64>(), (Kind::Double, Device::Cpu));
    ((count + seed).square() * 0.37).sin().to_kind(Kind::Float).reshape(shape)
}

/// With spare slots and repeated columns.
fn sparse(rows: i64, width: i64) -> SparseRows {
    let slots = [rows, width / 8 + 2];
    SparseRows {
        columns: (values(&slots, 5.0).abs() * (width as f64 - 0.01)).to_kind(Kind::Int64),
        values: values(&slots, 6.0).relu(),
        width,
    }
}

#[track_caller]
fn assert_agrees(inputs: &[Tensor], operation: impl Fn(&[Tensor]) -> Tensor) {
    let [plain, tuned] = [false, true].map(|tuned| {
        let inputs: Vec<Tensor> =
            inputs.iter().map(|input| input.copy().set_requires_grad(true)).collect();
        let output = Mode { tuned, precision: Precision::F32 }.during(|| operation(&inputs));
        let loss = (&output * values(&output.size(), 9.0)).sum(Kind::Float);
        [output]
            .into_iter()
            .chain(Tensor::run_backward(&[loss], &inputs, false, false))
            .collect::<Vec<_>>()
    });
    for (plain, tuned) in plain.iter().zip(&tuned) {
        let scale = plain.abs().max().double_value(&[]).max(1.0);
        assert!(tuned.allclose(plain, 0.0, 1e-4 * scale, false), "{:?}", plain.size());
    }
}

#[test]
fn kernels_match_plain_tch() {
    for (rows, width) in SIZES {
        let (input, target) = (Rows::Sparse(sparse(rows, 50)), sparse(rows, width));
        assert_agrees(&[values(&[50, width], 1.0), values(&[width], 2.0)], |t| {
            ops::linear(&input, &t[0], Some(&t[1]))
        });
        assert_agrees(&[values(&[50, width], 1.0)], |t| ops::linear(&input, &t[0], None));
        let bases = values(&[rows, width], 4.0).relu() * 80.0;
        assert!(ops::power(&bases, 2.7).allclose(&bases.pow_tensor_scalar(2.7), 1e-5, 0.0, false));
        for spread in [1.0, 60.0] {
            let matrix = || values(&[rows, width], 1.0) * spread;
            if width > 1 {
                assert_agrees(
                    &[matrix(), values(&[width], 2.0) * spread, values(&[width], 3.0)],
                    |t| ops::layer_norm_gelu(&t[0], &t[1], &t[2]),
                );
            }
            assert_agrees(&[matrix()], |t| ops::cross_entropy(&t[0], &target));
            assert_agrees(&[matrix()], |t| {
                ops::squared_error(&t[0], &Rows::Sparse(sparse(rows, width)))
            });
        }
    }
}

#[test]
fn fused_adam_matches_across_parameters_and_threads() {
    let tensors = |seed| SIZES.map(|(rows, width)| values(&[rows, width], seed));
    let [plain, tuned] = [false, true].map(|tuned| {
        let train =
            Layers::default().set("train.optimizer", "adamw").unwrap().resolve().unwrap().train;
        let optimizer = Optimizer::new(tensors(0.0).into(), train);
        for step in 0..3 {
            let rates = Tensor::from_slice(&Optimizer::rates(0.1, step)).to_kind(Kind::Float);
            Mode { tuned, precision: Precision::F32 }
                .during(|| optimizer.update(&tensors(step as f64 + 1.0), &rates));
        }
        optimizer.weights().copy()
    });
    assert!(tuned.allclose(&plain, 1e-5, 1e-5, false));
}

#[test]
fn training_reaches_the_same_loss_on_every_path() {
    let lab = Lab::with_survey();
    let loss = |name: &str, flags: &str| {
        lab.train(name, &format!("--steps 60 --set data.validation_fraction=0 {flags}"));
        numbers(&lab.csv(&format!("{name}/history.csv")), "loss")[59]
    };
    let plain = loss("plain", "--set train.tuned=false");
    assert!((loss("tuned", "--set train.precision=f32") / plain - 1.0).abs() < 2e-3);
    let rounded = loss("bf16", "--set train.precision=bf16");
    assert!(rounded != plain && (rounded / plain - 1.0).abs() < 0.05);
    assert_eq!(lab.json("bf16/metrics.json")["precision"], "bf16");
}

/// Stands in for CUDA's capture. The recording reads input `stale` only once, as a graph would read
/// a number from the host.
fn try_replay(stale: Option<usize>, capture_fails: bool) -> anyhow::Result<()> {
    let weights = Tensor::ones([4], FLOAT_CPU);
    let step_on = |weights: &Tensor, inputs: &[Tensor]| {
        _ = weights.shallow_clone().g_add_(&(&inputs[0] * &inputs[1]))
    };
    let record = |inputs: &[Tensor]| -> anyhow::Result<Recording> {
        step_on(&weights, inputs);
        if capture_fails {
            bail!("no capture");
        }
        let seen = |(index, input): (usize, &Tensor)| {
            if stale == Some(index) { input.copy() } else { input.shallow_clone() }
        };
        let (weights, inputs) =
            (weights.shallow_clone(), inputs.iter().enumerate().map(seen).collect::<Vec<_>>());
        Ok(Box::new(move || {
            step_on(&weights, &inputs);
            Ok(())
        }))
    };
    let mut prepare = |trial| vec![values(&[4], trial as f64), Tensor::from(1.0 + trial as f32)];
    let replay =
        Replay::verified(&[&weights], &mut prepare, &|inputs| step_on(&weights, inputs), record);
    assert!(weights.equal(&weights.ones_like()), "the trial left a trace");
    replay.map(drop)
}

#[test]
fn a_replay_is_used_only_if_it_matches_eager_steps() {
    try_replay(None, false).unwrap();
    for stale in [0, 1] {
        assert!(try_replay(Some(stale), false).unwrap_err().to_string().contains("differ"));
    }
    assert!(try_replay(None, true).is_err());
}
