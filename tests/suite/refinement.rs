//! The radio map, the fusion, and what unlabelled scans add to them.

use crate::{export::assert_onnx_agrees, support::*};

/// Too few for the head to tell nearby places apart.
const BRIEF: &str = "--steps 25";

fn error(metrics: &serde_json::Value) -> f64 {
    figure(&metrics["test"], "mean_2d")
}

#[test]
fn the_radio_map_makes_up_for_a_vague_head() {
    let lab = Lab::with_survey();
    let flags = format!("{BRIEF} --set head.neighbours=1 --set head.tune_fusion=false");
    let with = lab.train("with", &flags);
    let without = lab.train("without", &format!("{flags} --set head.radio_map=false"));
    assert_eq!(with["network_alone"], without["network_alone"]);
    assert!(error(&with) < 0.95 * error(&without), "{} {}", error(&with), error(&without));
    assert_onnx_agrees(&lab, "without", "test.csv");
}

#[test]
fn the_first_fit_tunes_the_fusion_and_the_refit_and_an_update_keep_it() {
    let lab = Lab::new();
    lab.ok("simulate campus");
    let fusion = |out: &str, flags: &str| {
        lab.ok(&format!("train campus/train.csv --out {out} --set baseline=false {flags}"));
        lab.json(&format!("{out}/model.json"))["estimator"]["fusion"].clone()
    };
    let flags = format!("{SMALL} {BRIEF} --set data.test_fraction=0 --set train.refit=true");
    let tuned = fusion("tuned", &flags);
    assert_ne!(tuned, fusion("usual", &format!("{flags} --set head.tune_fusion=false")));
    assert_eq!(tuned, fusion("first", &format!("{flags} --set train.refit=false")));
    assert_eq!(tuned, fusion("updated", "--from tuned --steps 5"));
}

#[test]
fn unlabelled_scans_enter_the_radio_map_unless_they_are_from_elsewhere() {
    let lab = Lab::with_survey();
    let with_unlabelled = |out: &str, later: &str| {
        lab.write("later.csv", edited(later, |_, cells| cells.truncate(10)));
        lab.ok(&format!("train later.csv --from parent --test test.csv --out {out} --steps 5"));
        let tensors = tch::Tensor::read_safetensors(lab.path(&format!("{out}/model.safetensors")));
        let guessed = tensors.unwrap().into_iter().find(|(name, _)| name == "guesses.scans");
        guessed.map_or(0.0, |(_, scans)| scans.sum(None).double_value(&[]))
    };
    lab.train("parent", "--steps 150");
    let later = office(0.7, 2);
    let from_here = with_unlabelled("here", &later);
    // All but one of their access points are unknown.
    let from_elsewhere = with_unlabelled("elsewhere", &later.replacen("02:00:", "04:00:", 9));
    assert!(from_here > 5.0 && from_elsewhere < 0.5 * from_here, "{from_here} {from_elsewhere}");

    // The stored model, and the exported one, have them too.
    let stored = rows(&lab.ok("predict here test.csv"));
    assert_eq!(numbers(&stored, "x"), numbers(&lab.csv("here/predictions.csv"), "x"));
    assert_onnx_agrees(&lab, "here", "test.csv");
}
