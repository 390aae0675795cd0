//! The CUDA path, through a wrapper that computes on the CPU under CUDA's rules and logs each call.

use std::{collections::HashSet, path::Path, process::Command};

use crate::support::*;

fn under(lab: &Lab, wrapper: &Path) -> Command {
    let mut command = lab.program(wrapper.to_str().unwrap());
    command.env_remove("CUDA_VISIBLE_DEVICES").env("STAND_IN_GPUS", "2");
    // The wrapper builds itself once, in a cache that outlives this test.
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

/// Runs latentloc under the wrapper, and gives the lines of its log.
fn run_on_cuda(lab: &Lab, wrapper: &Path, line: &str) -> (Finished, Vec<String>) {
    lab.write("cuda.log", "");
    let mut command = under(lab, wrapper);
    command.arg(BINARY).args(shlex::split(line).unwrap()).env("STAND_IN_LOG", lab.path("cuda.log"));
    (command.output().unwrap().into(), lab.read("cuda.log").lines().map(String::from).collect())
}

/// The length of each graph that was replayed, once for each replay.
fn replays(log: &[String]) -> Vec<usize> {
    log.iter()
        .filter(|line| line.starts_with("replay"))
        .map(|line| line.rsplit(' ').next().unwrap().parse().unwrap())
        .collect()
}

#[test]
fn every_preset_trains_as_a_graph_and_predicts_alike_on_the_cpu() {
    let Some(wrapper) = needs("LATENTLOC_TEST_CUDA") else { return };
    let lab = Lab::with_survey();
    for name in preset_names() {
        let flags = "--steps 4 --set pretrain.steps=4 --set train.validations=1 --threads 1";
        let line = format!(
            "train train.csv --test test.csv --preset {name} --device cuda --out {name} {flags}"
        );
        let (finished, log) = run_on_cuda(&lab, &wrapper, &line);
        // Capture refuses any transfer, so a graph shows that a step reads nothing back.
        let notes = finished.succeeded().err;
        let has_network = notes.contains(" step ");
        assert!(
            !notes.contains("without a CUDA graph") && replays(&log).is_empty() != has_network,
            "{name}: {notes}"
        );
        let on_cpu = numbers(&rows(&lab.ok(&format!("predict {name} test.csv"))), "x");
        let on_cuda = numbers(&lab.csv(&format!("{name}/predictions.csv")), "x");
        assert!(on_cpu.iter().zip(on_cuda).all(|(a, b)| (a - b).abs() < 0.01), "{name}");
    }
}

#[test]
fn the_ensemble_takes_one_short_graph_a_step_and_its_members_differ() {
    let Some(wrapper) = needs("LATENTLOC_TEST_CUDA") else { return };
    let lab = Lab::with_survey();
    let line = "train train.csv --test test.csv --steps 150 --set data.validation_fraction=0 --set model.encoder=32,32,16 --threads 1";
    let (finished, log) = run_on_cuda(&lab, &wrapper, &format!("{line} --device cuda --out cuda"));
    finished.succeeded();
    // Three more are tried against eager steps.
    assert_eq!(replays(&log).len(), 153);
    assert!(replays(&log)[0] < 200, "{} operations", replays(&log)[0]);

    lab.ok(&format!("{line} --out cpu"));
    let final_loss = |run: &str| {
        mean(numbers(&lab.csv(&format!("{run}/history.csv")), "loss").into_iter().rev().take(10))
    };
    assert!((final_loss("cuda") / final_loss("cpu") - 1.0).abs() < 0.1);
    let weights = tch::Tensor::read_safetensors(lab.path("cuda/model.safetensors")).unwrap();
    let gains = weights.iter().filter(|(name, _)| name.ends_with("encoder.0.gain"));
    assert_eq!(
        gains.map(|(_, gain)| gain.double_value(&[0]).to_bits()).collect::<HashSet<_>>().len(),
        3
    );
}

#[test]
fn a_run_resumes_on_its_device_and_a_diverging_loss_is_not_blamed_on_the_graph() {
    let Some(wrapper) = needs("LATENTLOC_TEST_CUDA") else { return };
    let lab = Lab::with_survey();
    let line = format!(
        "train train.csv --test test.csv {SMALL} --set train.members=2 --steps 200 --device cuda:1"
    );
    run_on_cuda(&lab, &wrapper, &format!("{line} --out unbroken")).0.succeeded();

    // The shell stops the run once its refit has begun.
    let script = format!(
        "\"$0\" {line} --out run --checkpoint-every 0 & until grep -qs refit/ run/checkpoint.safetensors || ! kill -0 $!; do sleep 0.01; done; kill $!; wait $!"
    );
    let stopped = under(&lab, &wrapper).args(["sh", "-c", &script, BINARY]).output();
    Finished::from(stopped.unwrap()).failed(75, &["--resume --out run --device cuda:1"]);
    run_on_cuda(&lab, &wrapper, "train --resume --out run --device cuda:1 --threads 1")
        .0
        .succeeded();
    assert_eq!(lab.read("run/predictions.csv"), lab.read("unbroken/predictions.csv"));

    let (finished, _) = run_on_cuda(
        &lab,
        &wrapper,
        &format!(
            "{line} --out nan --optimizer sgd --learning-rate 10 --set input.scale=1000 --set model.layer_norm=false"
        ),
    );
    assert!(!finished.failed(1, &["not finite"]).err.contains("graph"));
}

#[test]
fn a_bench_uses_both_gpus_and_its_parent_neither() {
    let Some(wrapper) = needs("LATENTLOC_TEST_CUDA") else { return };
    let lab = Lab::with_survey();
    lab.write(
        "plan.toml",
        "datasets = ['train.csv']\nmethods = ['fast']\nseeds = 2\n[set]\ntrain.steps = 10\n",
    );
    let (finished, log) = run_on_cuda(&lab, &wrapper, "bench plan.toml --out out");
    finished.succeeded();
    for device in ["cuda:0", "cuda:1"] {
        assert_eq!(
            log.iter().filter(|line| line.starts_with(&format!("replay {device}"))).count(),
            13
        );
    }
    // With every trial done, only the parent runs.
    let (finished, log) = run_on_cuda(&lab, &wrapper, "bench plan.toml --out out");
    finished.succeeded();
    assert_eq!(log, [""; 0]);
}
