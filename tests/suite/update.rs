//! `train --from`.

use std::fs;

use serde_json::Value;

use crate::support::*;

const PARENT: &str = "--steps 400 --learning-rate 0.02";

/// The rows of `table` on one floor.
fn floor_of(table: &str, floor: &str) -> String {
    edited(table, |row, cells| {
        if row > 0 && cells[12] != floor {
            cells.clear();
        }
    })
}

fn update(lab: &Lab, data: &str, out: &str) -> (Value, Value) {
    lab.ok(&format!("train {data} --from parent --test test.csv --out {out} --threads 1"));
    (lab.json(&format!("{out}/metrics.json")), lab.json(&format!("{out}/parent.json")))
}

#[test]
fn a_new_floor_is_learnt_and_the_old_one_kept() {
    // The second parent keeps no scans, so its decoder has to remember the first floor.
    for (flags, are_sampled) in [("", false), ("--set head.neighbours=0", true)] {
        let lab = Lab::with_survey();
        lab.write("old.csv", floor_of(&office(0.0, 3), "0"));
        lab.write("new.csv", floor_of(&office(0.0, 3), "1"));
        lab.ok(&format!(
            "train old.csv --out parent --set data.test_fraction=0 {SMALL} {PARENT} {flags}"
        ));
        let weights = fs::read(lab.path("parent/model.safetensors")).unwrap();

        let (metrics, lineage) = update(&lab, "new.csv", "child");
        assert_eq!(figure(&metrics["parent"], "building_floor_pct"), 50.0);
        assert!(
            figure(&metrics["test"], "building_floor_pct") >= 95.0
                && figure(&metrics["test"], "mean_2d") < 3.0,
            "{}",
            metrics["test"]
        );
        assert!(
            figure(&metrics["test"], "coverage_90") > 70.0 && metrics["timings"]["steps"] == 100
        );
        assert!(
            lineage["run"].as_str().unwrap().ends_with("parent")
                && lineage["labelled_scans"] == 60
                && lineage["are_sampled"] == are_sampled
        );
        assert_eq!(weights, fs::read(lab.path("parent/model.safetensors")).unwrap());
        assert!(lab.run("train --resume --out child").succeeded().err.contains("already finished"));
    }
}

#[test]
fn changed_access_points_and_corrected_labels_are_found() {
    let lab = Lab::with_survey();
    lab.train("parent", PARENT);
    // One access point has been replaced by another.
    let later = |table: &str| table.replacen("02:00:00:00:0a:02", "02:00:00:00:0c:00", 1);
    lab.write("unlabelled.csv", edited(&later(&office(0.7, 2)), |_, cells| cells.truncate(10)));
    lab.write(
        "corrected.csv",
        edited(&lab.read("train.csv"), |row, cells| match row {
            0 => {}
            1..=3 => cells[10] = "-3".into(),
            _ => cells.clear(),
        }),
    );
    let (_, lineage) = update(&lab, "corrected.csv", "corrected");
    assert!(
        lineage["replaced_scans"] == 3 && lineage["gone_access_points"] == serde_json::json!([])
    );
    let xs = numbers(&rows(&lab.ok("predict corrected corrected.csv")), "x");
    assert!(xs.iter().all(|x| (x + 3.0).abs() < 0.1), "{xs:?}");

    lab.write("test.csv", later(&lab.read("test.csv")));
    let (metrics, lineage) = update(&lab, "unlabelled.csv", "later");
    assert_eq!(lineage["gone_access_points"], serde_json::json!(["02:00:00:00:0a:02"]));
    assert_eq!(lineage["new_access_points"], serde_json::json!(["02:00:00:00:0c:00"]));
    assert!(figure(&metrics["test"], "mean_2d") < 2.5, "{metrics}");
    assert!(lab.read("later/report.html").contains("have gone: 1"));
}

#[test]
fn other_kinds_of_parent_are_updated_or_refused() {
    let lab = Lab::with_survey();
    lab.write("new.csv", office(0.7, 1));
    for (parent, flags) in [
        ("knn", "--preset knn"),
        ("tied", "--preset tied --steps 8"),
        ("set", "--preset set --steps 8"),
        ("conv", "--preset convolutional --steps 8"),
    ] {
        lab.train(parent, flags);
        let notes = lab
            .run(&format!("train new.csv --from {parent} --out {parent}-2 --threads 1"))
            .succeeded()
            .err;
        assert_eq!(notes.contains("trained afresh"), parent == "conv", "{notes}");
    }
    lab.train("centroid", "--preset centroid");
    lab.fails("train new.csv --from centroid --out x", 1, &["would forget"]);
    lab.write("no-floors.csv", edited(&office(0.7, 1), |_, cells| cells.truncate(12)));
    lab.fails(
        "train no-floors.csv --from knn --out x",
        1,
        &["labelled with coordinates,", "coordinates and floors"],
    );
    lab.fails("train --from knn --out x", 2, &["needs DATA"]);
    lab.fails("train new.csv --from nowhere --out x", 1, &["no run folder"]);
    lab.fails("train new.csv --from knn --out knn", 1, &["already exists"]);
    assert!(!lab.path("x").exists());
}

#[test]
fn the_update_protocol_scores_both_models_on_scans_that_neither_saw() {
    let lab = crate::bench::lab_with_plan(
        "datasets = ['office']\nmethods = ['small.toml']\nprotocol = 'update'\n",
    );
    lab.ok("bench plan.toml --out out");
    let summary = lab.csv("out/summary.csv");
    assert_eq!(
        [&summary[0]["method"], &summary[1]["method"]],
        ["small.toml, before the update", "small.toml"]
    );
    let trial = "out/trials/office/small.toml/seed-1";
    let scans = numbers(&lab.csv(&format!("{trial}/predictions.csv")), "scan");
    assert!(scans.len() == 20 && scans[..5] == [5.0, 6.0, 7.0, 8.0, 13.0]);
    assert_eq!(scans, numbers(&lab.csv(&format!("{trial}/parent.csv")), "scan"));
    let lineage = lab.json(&format!("{trial}/parent.json"));
    assert!(lineage["labelled_scans"] == 0 && lineage["unlabelled_scans"] == 20);
    assert_eq!(lab.csv("out/comparison.csv")[0]["baseline"], "small.toml, before the update");
}

#[test]
fn new_labels_in_other_terms_are_converted_or_refused() {
    let lab = Lab::with_survey();
    lab.train("parent", "--preset nn1");
    let changed = |name: &str, change: fn(&mut [String])| {
        lab.write(
            name,
            edited(&office(0.3, 1), |row, cells| {
                if row > 0 {
                    change(&mut cells[10..])
                }
            }),
        );
        format!("train {name} --from parent --out {name}.run")
    };
    let in_centimetres = |cells: &mut [String]| {
        (0..2).for_each(|axis| {
            cells[axis] = (100.0 * cells[axis].parse::<f64>().unwrap()).to_string()
        })
    };
    lab.fails(&changed("swapped.csv", |cells| cells.swap(0, 1)), 1, &["swapped"]);
    lab.fails(&changed("spelt.csv", |cells| cells[2].insert(0, 'F')), 1, &["spell them alike"]);
    let line = changed("cm.csv", in_centimetres);
    lab.fails(&line, 1, &["origin and unit"]);
    lab.write("cm.csv", lab.read("cm.csv").replacen("x,y", "x (cm),y (cm)", 1));
    lab.ok(&line);
    assert!((numbers(&rows(&lab.ok("predict cm.csv.run cm.csv")), "x")[1] - 4.3).abs() < 1e-3);
}
