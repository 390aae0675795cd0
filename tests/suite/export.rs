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

#[test]
fn the_exported_code_and_rebuilt_scan_are_those_of_encode_and_reconstruct() {
    let lab = Lab::with_survey();
    let cases = [
        "--set train.members=2",
        "--preset tied --set input.standardise=scan",
        "--preset convolutional --set input.representation=exponential",
    ];
    for (index, flags) in cases.iter().enumerate() {
        lab.train(
            &format!("run{index}"),
            &format!("--steps 20 --set data.validation_fraction=0 {flags}"),
        );
        lab.ok(&format!("export run{index} model.onnx --autoencoder"));
        let Some(theirs) = run_onnx(&lab, "test.csv") else { return };
        for (command, start, tolerance) in [("encode", "z", 1e-3), ("reconstruct", "02:", 0.06)] {
            for (ours, theirs) in
                rows(&lab.ok(&format!("{command} run{index} test.csv"))).iter().zip(&theirs)
            {
                for (column, value) in ours.iter().filter(|(column, _)| column.starts_with(start)) {
                    let exported: f64 = theirs[column].parse().unwrap();
                    let agrees = value
                        .parse::<f64>()
                        .map_or(exported.is_nan(), |value| (value - exported).abs() < tolerance);
                    assert!(agrees, "{flags} {column}: {value} {exported}");
                }
            }
        }
    }
}

#[test]
fn the_manuals_example_runs_on_a_survey_with_no_floors() {
    let Some(python) = needs("LATENTLOC_TEST_PYTHON") else { return };
    let lab = Lab::new();
    let one_floor = edited(&office(0.0, 1).replace(":0a:", ":00:"), |row, cells| {
        cells.truncate(if row > 20 { 0 } else { 12 })
    });
    lab.write("a.csv", one_floor);
    lab.ok(&format!("train a.csv --out run --steps 5 {SMALL}"));
    lab.ok("export run model.onnx");
    let example = include_str!("../../docs/export.md")
        .split("```python")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let printed = Finished::from(
        lab.program(python.to_str().unwrap()).args(["-c", example]).output().unwrap(),
    )
    .succeeded()
    .out;
    let x: f64 = printed.split(' ').next().unwrap().parse().unwrap();
    assert!((0.0..=16.0).contains(&x), "{printed}");
}
