//! Exported models under onnxruntime, which the Python in `$LATENTLOC_TEST_PYTHON` must have.

use crate::support::*;

/// None if there is no Python to try it with.
pub fn assert_onnx_agrees(lab: &Lab, run: &str, scans: &str) -> Option<()> {
    lab.ok(&format!("export {run} model.onnx"));
    let ours = rows(&lab.ok(&format!("predict {run} '{scans}'")));
    let theirs = run_onnx(lab, scans)?;
    assert_eq!(ours.len(), theirs.len());
    let mut furthest = 0.0_f64;
    for (ours, theirs) in ours.iter().zip(&theirs) {
        assert!(
            ["x", "floor", "building", "room"]
                .iter()
                .all(|&name| ours.contains_key(name) == theirs.contains_key(name))
        );
        for (column, value) in theirs {
            match (&**column, &*ours[column]) {
                ("x" | "y" | "radius_90", "") => assert_eq!(value, "nan"),
                ("x" | "y" | "radius_90", ours) => {
                    furthest = furthest
                        .max((value.parse::<f64>().unwrap() - ours.parse::<f64>().unwrap()).abs())
                }
                // Only a model with neighbours exports its test for that.
                ("status", "unfamiliar")
                    if lab.json(&format!("{run}/model.json"))["estimator"]["neighbours"] == 0 => {}
                (_, ours) => assert_eq!(value, ours, "{run} {column}"),
            }
        }
    }
    assert!(furthest < 0.02, "{run}: {furthest}");
    Some(())
}

fn run_onnx(lab: &Lab, scans: &str) -> Option<Rows> {
    let mut python = lab.program(needs("LATENTLOC_TEST_PYTHON")?.to_str()?);
    let output = python
        .args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/run_onnx.py"), "model.onnx", scans])
        .output();
    Some(rows(&Finished::from(output.unwrap()).succeeded().out))
}

#[test]
fn exported_models_answer_as_predict_does() {
    let lab = Lab::with_survey();
    let odd_scans = "100,100,100,100,100,100,100,100,100,100,0,0,0,a\n-30,,-90,-30,-200,-88,-31,,-30,-120,0,0,0,a\n";
    lab.write("scans.csv", lab.read("test.csv") + odd_scans);
    let cases = [
        "--set train.members=2",
        "--set head.most_places=12 --set input.representation=exponential --set input.standardise=scan --set model.activation=elu",
        "--preset convolutional",
        "--preset variational --set input.representation=positive --set input.scale=0.1 --set model.activation=relu",
        "--preset nowicki2017 --set pretrain.steps=5 --set model.bias=false",
    ];
    for (index, flags) in cases.iter().enumerate() {
        lab.train(&format!("run{index}"), &format!("--steps 60 {flags}"));
        let Some(()) = assert_onnx_agrees(&lab, &format!("run{index}"), "scans.csv") else {
            return;
        };
    }

    let rooms = edited(&office(0.0, 3), |row, cells| {
        cells.truncate(10);
        cells.push(if row == 0 { "room".into() } else { format!("salle à {}", row / 31) });
    });
    lab.write("rooms.csv", rooms);
    lab.ok(&format!("train rooms.csv --out rooms --steps 60 {SMALL}"));
    assert_onnx_agrees(&lab, "rooms", "scans.csv");
}

#[test]
fn a_stage_that_cannot_be_exported_is_named() {
    let lab = Lab::with_survey();
    lab.train("latent", "--preset latent-knn --steps 150");
    lab.fails("export latent model.onnx", 1, &["nearest-neighbour search", "--network-only"]);
    lab.train("knn", "--preset knn");
    lab.fails("export knn model.onnx --network-only", 1, &["no network"]);
    lab.train("set", "--preset set --steps 5");
    lab.fails("export set model.onnx", 1, &["stack of layers"]);
    lab.fails("export latent train.csv --network-only", 1, &["left alone"]);
    assert!(!lab.path("model.onnx").exists());

    lab.ok("export latent model.onnx --network-only");
    let Some(answers) = run_onnx(&lab, "test.csv") else { return };
    assert_eq!(numbers(&answers, "floor"), numbers(&lab.csv("test.csv"), "floor"));
}
