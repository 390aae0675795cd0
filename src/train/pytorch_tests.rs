//! Numerics against PyTorch's, from the fixtures that `scripts/make_fixtures.py` writes.

use std::collections::BTreeMap;

use serde_json::Value;
use tch::{Device, Kind, Tensor};

use super::{Optimizer, learning_rate};
use crate::{
    backend::{Mode, Rows, SparseRows},
    features::{Atlas, Batch, Encoding, Places},
    model::{Architecture, BatchRows, Network, Objective, Task, Term},
    settings::{Layers, Length, Precision, Settings},
};

fn cases(kind: &str) -> Vec<Value> {
    let fixtures: Value =
        serde_json::from_str(include_str!("../../tests/fixtures/pytorch.json")).unwrap();
    fixtures[kind].as_array().unwrap().clone()
}

fn tensor(fixture: &Value) -> Tensor {
    let values: Vec<f32> = serde_json::from_value(fixture["values"].clone()).unwrap();
    Tensor::from_slice(&values)
        .reshape(serde_json::from_value::<Vec<i64>>(fixture["shape"].clone()).unwrap())
}

fn settings(case: &Value) -> Settings {
    let layers = Layers::default().preset("plain").unwrap();
    layers
        .table(serde_json::from_value(case["settings"].clone()).unwrap())
        .unwrap()
        .resolve()
        .unwrap()
}

/// Largest first, as targets are.
fn sparse(dense: &Tensor) -> SparseRows {
    let (values, columns) = dense.sort(1, true);
    SparseRows { columns, values, width: dense.size()[1] }
}

fn network_and_batch(case: &Value) -> (Network, Batch) {
    let spots = [("0", [-2.0, 0.0]), ("0", [4.0, 1.0]), ("1", [-2.0, 0.0]), ("1", [4.0, 1.0])];
    let atlas = Atlas::of_points(&spots);
    let settings = settings(case);
    let places = Places::of(&atlas, Some(1.0), false, &settings.head);
    let input_shape = serde_json::from_value(case["shape"].clone()).unwrap();
    let whole = Architecture::of(&settings, input_shape);
    let architecture = Architecture { model: settings.model, head: settings.head, ..whole };
    let network = Network::new(&architecture, &atlas, &places, 0, Device::Cpu).unwrap();

    let weights: BTreeMap<_, _> = case["weights"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, weight)| (name.as_str(), tensor(weight)))
        .collect();
    assert!(network.weights().keys().eq(weights.keys()), "{}", case["name"]);
    network.load(|name| weights.get(name)).unwrap();
    let [clean, corrupted, target] =
        ["clean", "corrupted", "target"].map(|part| sparse(&tensor(&case["batch"][part])));
    // A decoder of scans takes the clean values as decibels, of which 1 is then its unit.
    let encoding = Encoding {
        input: settings.input,
        floor: -20.0,
        span: 20.0,
        faintest: -20.0,
        mean: 0.0,
        deviation: 1.0,
    };
    let db_above_floor = clean.shallow_clone();
    let clean = Rows::Sparse(clean).into();
    (network, Batch { db_above_floor, encoding, clean, corrupted: Rows::Sparse(corrupted), target })
}

fn gradients(network: &Network, terms: &[Term]) -> Vec<Tensor> {
    Tensor::run_backward(
        &[Term::total(terms)],
        &Vec::from_iter(network.weights().into_values()),
        false,
        false,
    )
}

fn f32_mode(tuned: bool) -> Mode {
    Mode { tuned, precision: Precision::F32 }
}

#[test]
fn losses_and_gradients_match() {
    for (case, tuned) in cases("models").iter().flat_map(|case| [(case, false), (case, true)]) {
        let (network, batch) = network_and_batch(case);
        let terms = f32_mode(tuned).during(|| {
            Objective::new(&network, &settings(case)).terms(
                Task::Joint,
                &batch,
                BatchRows::all(batch.target.values.size()[0] as usize),
                None,
            )
        });
        assert_eq!(terms.len(), case["terms"].as_object().unwrap().len());
        for term in &terms {
            let expected = case["terms"][term.name].as_f64().unwrap();
            assert!(
                (term.value.double_value(&[]) / expected - 1.0).abs() < 1e-5,
                "{} {}",
                case["name"],
                term.name
            );
        }
        for (name, found) in network.weights().keys().zip(gradients(&network, &terms)) {
            assert!(
                found.allclose(&tensor(&case["gradients"][name]), 1e-3, 2e-5, false),
                "{} {name}",
                case["name"]
            );
        }
    }
}

#[test]
fn optimisers_and_schedules_take_the_same_steps() {
    for (case, tuned) in cases("optimizers").iter().flat_map(|case| [(case, false), (case, true)]) {
        let train = settings(case).train;
        let in_two = |flat: Tensor| flat.split_with_sizes([3, 4], 0);
        let optimizer = Optimizer::new(in_two(tensor(&case["start"])), train);
        let Length::Steps(steps) = train.length() else { panic!("the fixture gives steps") };
        for step in 0..steps {
            let rates = Optimizer::rates(
                learning_rate(train.schedule, train.learning_rate, step, steps),
                train.weight_decay(),
                step,
            );
            let gradients = in_two(tensor(&case["gradients"]).get(step as i64));
            f32_mode(tuned).during(|| {
                optimizer.update(&gradients, &Tensor::from_slice(&rates).to_kind(Kind::Float))
            });
            let expected = tensor(&case["path"]).get(step as i64);
            assert!(
                Tensor::cat(&optimizer.parameters, 0).allclose(&expected, 1e-5, 2e-6, false),
                "{} step {step}",
                case["settings"]
            );
        }
    }
}

#[test]
fn a_new_loss_term_in_plain_tch_adds_its_gradient_through_the_kernels() {
    let case = &cases("models")[0];
    let (network, batch) = network_and_batch(case);
    let gradient = |tuned, weight| {
        f32_mode(tuned).during(|| {
            let mut terms = Objective::new(&network, &settings(case)).terms(
                Task::Joint,
                &batch,
                BatchRows::all(batch.target.values.size()[0] as usize),
                None,
            );
            let code = network.autoencoder.code(batch.clean());
            terms.push(Term::new("novel", code.sin().sum(Kind::Float), weight));
            Tensor::cat(
                &gradients(&network, &terms)
                    .iter()
                    .map(|gradient| gradient.flatten(0, -1))
                    .collect::<Vec<_>>(),
                0,
            )
        })
    };
    let [plain, tuned] = [false, true].map(|tuned| gradient(tuned, 1.0) - gradient(tuned, 0.0));
    assert!(plain.norm().double_value(&[]) > 0.1);
    assert!(tuned.allclose(&plain, 1e-3, 1e-4, false));
}

#[test]
fn fused_adam_matches_across_parameters_and_threads() {
    let values = |count: i64, seed: f64| {
        (Tensor::arange(count, (Kind::Float, Device::Cpu)) * 0.37 + seed).sin()
    };
    let tensors = |seed| [1, 7, 165, 8643, 239_781].map(|count| values(count, seed));
    let [plain, tuned] = [false, true].map(|tuned| {
        let train =
            Layers::default().set("train.optimizer", "adamw").unwrap().resolve().unwrap().train;
        let optimizer = Optimizer::new(tensors(0.0).into(), train);
        for step in 0..3 {
            let rates = Tensor::from_slice(&Optimizer::rates(0.1, train.weight_decay(), step))
                .to_kind(Kind::Float);
            Mode { tuned, precision: Precision::F32 }
                .during(|| optimizer.update(&tensors(step as f64 + 1.0), &rates));
        }
        optimizer.weights().copy()
    });
    assert!(tuned.allclose(&plain, 1e-5, 1e-5, false));
}
