//! A run folder from format 1 must open in every later version. Never regenerate the fixtures.

use std::fs;

use crate::support::*;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/run-v1");

fn lab_with_fixture() -> Lab {
    let lab = Lab::new();
    for file in fs::read_dir(FIXTURE).unwrap().map(Result::unwrap) {
        lab.write(&format!("run/{}", file.file_name().display()), fs::read(file.path()).unwrap());
    }
    lab
}

#[test]
fn a_stored_run_opens_and_predicts_the_same() {
    let lab = lab_with_fixture();
    let now = rows(&lab.ok("predict run run/scans.csv"));
    let then = lab.csv("run/predictions.csv");
    assert_eq!(now.len(), then.len());
    for column in ["x", "y", "radius_90"] {
        assert!(
            numbers(&now, column)
                .iter()
                .zip(numbers(&then, column))
                .all(|(now, then)| (now - then).abs() < 0.01),
            "{column}"
        );
    }
    for column in ["floor", "building", "status"] {
        assert!(now.iter().zip(&then).all(|(now, then)| now[column] == then[column]), "{column}");
    }
    for line in [
        "plot run",
        "encode run run/scans.csv",
        "reconstruct run run/scans.csv",
        "export run model.onnx",
    ] {
        lab.ok(line);
    }
    lab.ok("train run/scans.csv --config run/config.toml --steps 2");
}

/// Tiny runs of every preset of version 0.1.0 with the codes that it printed, a run that was killed
/// before its first step was saved, one that was stopped midway, and their survey.
fn lab_with_presets() -> Lab {
    let lab = Lab::new();
    let archive = std::io::Cursor::new(include_bytes!("../fixtures/presets-v1.zip"));
    zip::ZipArchive::new(archive).unwrap().extract(lab.path("")).unwrap();
    lab
}

#[track_caller]
fn assert_same_cells(now: &Rows, then: &Rows, run: &str) {
    assert_eq!(now.len(), then.len(), "{run}");
    for (now, then) in now.iter().zip(then) {
        for (column, cell) in now {
            match (cell.parse::<f64>(), then[column].parse::<f64>()) {
                (Ok(now), Ok(then)) => assert!((now - then).abs() < 0.01, "{run} {column}"),
                _ => assert_eq!(*cell, then[column], "{run} {column}"),
            }
        }
    }
}

#[test]
fn a_stored_run_of_every_preset_opens_and_predicts_the_same() {
    let lab = lab_with_presets();
    let folders = fs::read_dir(lab.path("")).unwrap().map(|entry| entry.unwrap().path());
    let finished: Vec<_> = folders.filter(|folder| folder.join("model.json").exists()).collect();
    assert_eq!(finished.len(), 19);
    for folder in finished {
        let run = folder.file_name().unwrap().to_str().unwrap();
        let answers = rows(&lab.ok(&format!("predict {run} test.csv --threads 1")));
        assert_same_cells(&answers, &lab.csv(&format!("{run}/predictions.csv")), run);
        if !["knn", "nn1"].contains(&run) {
            let codes = rows(&lab.ok(&format!("encode {run} test.csv --threads 1")));
            assert_same_cells(&codes, &lab.csv(&format!("{run}.encoded.csv")), run);
        }
        lab.ok(&format!("plot {run}"));
        let again = format!("train train.csv --test test.csv --out {run} --resume");
        assert!(lab.run(&again).succeeded().err.contains("already finished"));
    }
}

#[test]
fn a_stored_unfinished_run_resumes() {
    let lab = lab_with_presets();
    for run in ["killed", "stopped"] {
        lab.ok(&format!("train train.csv --test test.csv --out {run} --resume --threads 1"));
    }
    assert!(figure(&lab.json("killed/metrics.json")["test"], "mean_2d") < 4.0);
    assert_eq!(lab.read("killed/history.csv"), lab.read("stopped/history.csv"));
}

#[test]
fn a_newer_or_damaged_run_gets_a_clear_error() {
    type Damage = fn(Vec<u8>) -> Vec<u8>;
    fn replaced(bytes: Vec<u8>, from: &str, to: &str) -> Vec<u8> {
        String::from_utf8(bytes).unwrap().replacen(from, to, 1).into()
    }
    let cases: [(&str, Damage, &str); 5] = [
        (
            "model.json",
            |bytes| replaced(bytes, "\"format_version\":1", "\"format_version\":99"),
            "newer",
        ),
        (
            "model.json",
            |bytes| replaced(bytes, "\"members\":2", "\"members\":1"),
            "model.json is damaged",
        ),
        ("model.json", |bytes| bytes[..500].into(), "model.json is damaged"),
        (
            "model.safetensors",
            |bytes| bytes[..bytes.len() - 9].into(),
            "model.safetensors is damaged",
        ),
        ("model.safetensors", |bytes| [&bytes[..bytes.len() - 9], &[7; 9]].concat(), "checksum"),
    ];
    for (file, damage, message) in cases {
        let lab = lab_with_fixture();
        let file = format!("run/{file}");
        lab.write(&file, damage(fs::read(lab.path(&file)).unwrap()));
        lab.fails("predict run run/scans.csv", 1, &[message]);
    }
}
