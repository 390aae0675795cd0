//! The benchmark on one machine.

use crate::support::*;

pub const PLAN: &str = "datasets = ['office']\nmethods = ['small.toml', 'knn']\nseeds = 2\n";

pub fn lab_with_plan(plan: &str) -> Lab {
    let lab = Lab::new();
    lab.write("office/train.csv", office(0.0, 3));
    lab.write("office/test.csv", office(1.5, 1));
    lab.write("small.toml", "model.encoder = [32, 32, 16]\ntrain.steps = 150\ntrain.members = 1\n");
    lab.write("plan.toml", plan);
    lab
}

/// The summary without its timings.
pub fn accuracy(lab: &Lab, out: &str) -> Rows {
    let mut rows = lab.csv(&format!("{out}/summary.csv"));
    rows.iter_mut().for_each(|row| row.retain(|name, _| !name.starts_with("fit_s")));
    rows
}

#[test]
fn the_summary_derives_from_the_trials_and_survives_a_kill() {
    let lab = lab_with_plan(PLAN);
    lab.ok("bench plan.toml --out whole");
    let summary = accuracy(&lab, "whole");
    assert_eq!(
        ["dataset", "method", "seeds"].map(|column| &*summary[0][column]),
        ["office", "small.toml", "2"]
    );
    let errors = [1, 2].map(|seed| {
        mean(numbers(
            &lab.csv(&format!("whole/trials/office/small.toml/seed-{seed}/predictions.csv")),
            "error",
        ))
    });
    let means = numbers(&summary, "mean_2d");
    assert!((means[0] - mean(errors)).abs() < 1e-4);
    assert!(
        (numbers(&summary, "mean_2d_sd")[0] - (errors[0] - errors[1]).abs() / 2_f64.sqrt()).abs()
            < 1e-4
    );
    let [low, difference, high] = ["low", "difference", "high"]
        .map(|column| numbers(&lab.csv("whole/comparison.csv"), column)[0]);
    assert!(
        low < difference && difference < high && (difference - (means[0] - means[1])).abs() < 2e-3
    );
    assert!(
        lab.read("whole/summary.tex").contains("Mean error")
            && lab.read("whole/summary.md").contains('±')
    );
    assert_eq!(lab.read("whole/report.html").matches("<svg").count(), 2);

    for (name, seed) in [("TERM", 1), ("KILL", 2)] {
        let child = lab.command("bench plan.toml --out broken --jobs 1").spawn().unwrap();
        wait_until(|| {
            lab.path(&format!("broken/trials/office/small.toml/seed-{seed}/survey.json")).exists()
        });
        signal(&child, name);
        assert_eq!(child.wait_with_output().unwrap().status.code(), (name == "TERM").then_some(75));
    }
    lab.ok("bench plan.toml --out broken");
    assert_eq!(accuracy(&lab, "broken"), summary);
}

#[test]
fn only_trials_whose_settings_data_or_build_changed_are_redone() {
    let lab = lab_with_plan(PLAN);
    let finished = |count: usize| {
        let notes = lab.run("bench plan.toml --out out").succeeded().err;
        assert!(
            notes.contains(&format!("4 trials, of which {count} are already finished")),
            "{notes}"
        );
    };
    finished(0);
    finished(4);
    lab.write("small.toml", lab.read("small.toml").replace("150", "20"));
    finished(2);
    assert!(lab.path("out/superseded/office/small.toml/seed-1/1/predictions.csv").exists());
    lab.write("office/test.csv", office(1.0, 1));
    finished(0);
    let notes = lab.run_rebuilt("bench plan.toml --out out").succeeded().err;
    assert!(notes.contains("another build") && notes.contains("of which 0 are"), "{notes}");
}

#[test]
fn seeds_trained_on_different_data_are_not_pooled() {
    let lab = lab_with_plan("datasets = ['office']\nmethods = ['small.toml']\nseeds = 2\n");
    let bench = lab.command("bench plan.toml --out out --jobs 1").spawn().unwrap();
    wait_until(|| lab.path("out/trials/office/small.toml/seed-1/survey.json").exists());
    lab.write("office/train.csv", office(0.0, 2));
    Finished::from(bench.wait_with_output().unwrap())
        .failed(1, &["1 trial(s) failed", "seed-2", "other data"]);
    let summary = accuracy(&lab, "out");
    assert_eq!([numbers(&summary, "seeds"), numbers(&summary, "failed")], [[1.0], [1.0]]);

    let notes = lab.run("bench plan.toml --out out").succeeded().err;
    assert!(notes.contains("of which 1 are already finished"), "{notes}");
}

#[test]
fn a_failed_trial_shows_and_does_not_stop_the_rest() {
    let lab = lab_with_plan(PLAN);
    lab.write("small.toml", "[train]\noptimizer = 'sgd'\nlearning_rate = 1e30\nsteps = 20\n");
    lab.fails("bench plan.toml --out out", 1, &["2 trial(s) failed", "not finite"]);
    let summary = accuracy(&lab, "out");
    assert_eq!([numbers(&summary, "seeds"), numbers(&summary, "failed")], [[0.0, 2.0], [2.0, 0.0]]);
    assert!(lab.read("out/report.html").contains("not finite"));
}

#[test]
fn a_bad_plan_fails_before_any_work() {
    let cases = [
        (PLAN.replace("'knn'", "'kn'"), 2, "did you mean `knn`"),
        (PLAN.replace("seeds", "seed"), 2, "unknown field"),
        (PLAN.replace("= 2", "= 0"), 2, "`seeds` is empty"),
        (PLAN.replace("'office'", "'office', 'nowhere/else'"), 1, "nowhere/else"),
        (format!("{PLAN}protocol = 'month'"), 1, "month protocol"),
        (format!("{PLAN}[grid]\n'train.learning_rate' = [0.1, -1]"), 2, "train.learning_rate"),
        (format!("{PLAN}[grid]\n'data.split_seed' = [1, 2]"), 2, "different validation scans"),
        (format!("{PLAN}[slurm]\ngpus = 1"), 1, "CUDA cannot be used"),
    ];
    for (plan, status, reason) in cases {
        let lab = lab_with_plan(&plan);
        lab.fails("bench plan.toml --out out", status, &[reason]);
        assert!(!lab.path("out").exists());
    }
    lab_with_plan(PLAN).fails("bench plan.toml --out office", 1, &["not a benchmark's"]);
}

#[test]
fn protocols_test_on_what_they_say() {
    let lab = lab_with_plan("");
    let run = |out: &str, rest: &str| {
        lab.write("plan.toml", format!("methods = ['nn1']\n{rest}"));
        lab.ok(&format!("bench plan.toml --out {out}"));
    };
    run("folds", "datasets = ['office']\nprotocol = 'folds'\nset.data.folds = 3");
    let mut positions = std::collections::HashMap::new();
    for fold in 1..=3 {
        for row in lab.csv(&format!("folds/trials/office/nn1/fold-{fold}/seed-1/predictions.csv")) {
            assert_eq!(
                *positions
                    .entry(["true_x", "true_y", "true_floor"].map(|column| row[column].clone()))
                    .or_insert(fold),
                fold
            );
        }
    }
    assert_eq!(positions.len(), 40);

    run("devices", "datasets = ['office']\nprotocol = 'device'");
    assert_eq!(lab.csv("devices/parts.csv").len(), 3);
    let held = lab.csv("devices/trials/office/nn1/device-phone-1/seed-1/predictions.csv");
    assert!(held.len() == 40 && held.iter().all(|row| row["device"] == "phone-1"));

    run(
        "less",
        "datasets = ['office']\nlabel_fractions = [1.0, 0.1]\nremoved_access_points = [0.0, 0.5]",
    );
    let errors = numbers(&lab.csv("less/summary.csv"), "mean_2d");
    assert!(errors.len() == 4 && errors[1] > errors[0] && errors[2] > errors[0], "{errors:?}");

    for (month, side) in
        ["01", "02", "03"].iter().flat_map(|month| [(month, "trn"), (month, "tst")])
    {
        for (part, columns) in [("rss", 0..10), ("crd", 10..13)] {
            let table = edited(&office(0.0, 1), |row, cells| {
                *cells = if row == 0 { vec![] } else { cells[columns.clone()].into() }
            });
            lab.write(&format!("library/db/{month}/{side}01{part}.csv"), table);
        }
    }
    run("months", "datasets = ['library']\nprotocol = 'month'");
    assert_eq!(
        lab.csv("months/parts.csv").iter().map(|row| &*row["part"]).collect::<Vec<_>>(),
        ["month-2", "month-3"]
    );
    assert_eq!(numbers(&lab.csv("months/plots/sweep-month.csv"), "x")[..2], [2.0, 3.0]);
}

#[test]
fn a_grid_is_ranked_on_validation_alone() {
    let lab = lab_with_plan(
        "datasets = ['office']\nmethods = ['small.toml']\n[grid]\ntrain.learning_rate = [1e-7, 0.01]\n",
    );
    let winner = |out: &str| {
        lab.ok(&format!("bench plan.toml --out {out}"));
        assert_eq!(lab.csv(&format!("{out}/summary.csv")).len(), 1);
        lab.read(&format!("{out}/winners/office--small.toml.toml"))
    };
    assert!(winner("a").contains("learning_rate = 0.01"));
    // With the test labels turned round, the untrained network is the better one on test.
    lab.write(
        "office/test.csv",
        edited(&office(1.5, 1), |row, cells| {
            if row > 0 {
                cells[10] = (19.0 - cells[10].parse::<f64>().unwrap()).to_string();
            }
        }),
    );
    assert!(winner("b").contains("learning_rate = 0.01"));
    assert_eq!(lab.read("a/grid.csv"), lab.read("b/grid.csv"));
    lab.ok("train office --config b/winners/office--small.toml.toml --threads 1");
}
