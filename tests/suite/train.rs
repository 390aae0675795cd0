//! The main job, and the commands that work from its run folder.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use serde_json::Value;

use crate::support::*;

#[test]
fn the_demo_is_learnt_and_labelled_simulated() {
    let lab = Lab::new();
    let run = lab.run("train demo --threads 1 --steps 300 --set train.members=1").succeeded();
    assert!(run.out.contains("demo (simulated)") && run.out.contains("runs/demo-1"), "{}", run.out);
    assert!(run.err.contains("Device cpu"));
    let metrics = lab.json("runs/demo-1/metrics.json");
    assert!(figure(&metrics["test"], "mean_2d") < 3.5, "{metrics}");
    assert!(figure(&metrics["test"], "building_floor_pct") > 97.0);
    assert!(figure(&metrics["baseline"], "mean_2d") < 4.0);
    for plot in ["loss", "error_cdf", "positions", "confusion", "latent", "reconstructions"] {
        assert!(
            lab.read(&format!("runs/demo-1/{plot}.svg")).contains("demo (simulated)"),
            "{plot}"
        );
        assert!(
            std::fs::read(lab.path(&format!("runs/demo-1/{plot}.png")))
                .unwrap()
                .starts_with(b"\x89PNG")
        );
    }
    assert!(!lab.path("runs/demo-1/checkpoint.safetensors").exists());
    // All 540, though validation held some out of the first fit.
    assert_eq!(
        lab.json("runs/demo-1/model.json")["atlas"]["positions"].as_array().unwrap().len(),
        540
    );

    lab.ok("simulate campus");
    let mut again: Value =
        serde_json::from_str(&lab.ok("evaluate runs/demo-1 campus --json")).unwrap();
    for name in ["heard_f1", "level_mae_db"] {
        assert_eq!(
            again.as_object_mut().unwrap().remove(name).unwrap(),
            metrics["reconstruction"][name]
        );
    }
    assert_eq!(again, metrics["test"]);
    assert!(lab.ok("evaluate runs/demo-1 campus").contains("(simulated)"));
    lab.fails("simulate campus", 1, &["already exists"]);
}

#[test]
fn the_test_split_steers_nothing() {
    let lab = Lab::with_survey();
    lab.train("a", "--steps 80");
    let relabelled = edited(&lab.read("test.csv"), |row, cells| {
        cells.push(if row == 0 { "02:00:00:00:0b:00" } else { "-45" }.into());
        if row > 0 {
            cells[10] = (row % 17).to_string();
            cells[12] = "7".into();
        }
    });
    lab.write("test.csv", relabelled + "-1,-120,-3,-4,-5,-6,-7,-8,-9,-10,5,5,0,other,-20\n");
    lab.train("b", "--steps 80");

    let a = lab.csv("a/predictions.csv");
    let b = lab.csv("b/predictions.csv");
    assert_eq!(a.len() + 1, b.len());
    for column in ["x", "y", "floor", "radius_90", "status"] {
        assert!(a.iter().zip(&b).all(|(a, b)| a[column] == b[column]), "{column}");
    }
    assert_eq!(lab.read("a/model.json"), lab.read("b/model.json"));
    assert_eq!(lab.read("a/history.csv"), lab.read("b/history.csv"));
}

#[test]
fn a_seed_repeats_a_run_whatever_the_column_order() {
    let lab = Lab::with_survey();
    lab.train("a", "--steps 60 --seed 4");
    lab.train("other", "--steps 60 --seed 5");
    lab.write("train.csv", edited(&lab.read("train.csv"), |_, cells| cells.reverse()));
    lab.ok("train train.csv --test test.csv --config a/config.toml --threads 1 --out b");
    assert_eq!(lab.read("a/predictions.csv"), lab.read("b/predictions.csv"));
    assert_ne!(lab.read("a/predictions.csv"), lab.read("other/predictions.csv"));
}

#[test]
fn predict_matches_access_points_by_name_with_the_training_data_gone() {
    let lab = Lab::with_survey();
    lab.train("run", "--steps 60");
    std::fs::remove_file(lab.path("train.csv")).unwrap();
    let printed = lab.ok("predict run test.csv");
    assert!(printed.starts_with("scan,x,y,floor,radius_90,status\n"));
    assert!(
        printed.lines().zip(lab.read("run/predictions.csv").lines()).all(|(a, b)| b.starts_with(a))
    );

    let changed = edited(&lab.read("test.csv"), |row, cells| {
        cells.truncate(10);
        cells.reverse();
        cells.push(if row == 0 { "02:00:00:00:0b:00" } else { "-50" }.into());
        if row == 0 {
            cells.iter_mut().for_each(|name| *name = name.to_uppercase().replace(':', "-"));
        }
    });
    lab.write("changed.csv", changed + &"100,".repeat(10) + "-50\n");
    let run = lab.run("predict run changed.csv").succeeded();
    assert_eq!(run.out, printed + "41,,,,,no-signal\n");
    assert!(run.err.contains("does not know 1 of these 11"), "{}", run.err);

    lab.write("elsewhere.csv", "AP1,AP2\n-50,-60\n");
    assert_eq!(lab.run("predict run elsewhere.csv").failed(1, &["shares no access point"]).out, "");
    lab.write("late-typo.csv", office(0.0, 40) + "oops\n");
    assert_eq!(lab.run("predict run late-typo.csv").failed(1, &["line 1602"]).out, "");
}

#[test]
fn a_live_feed_is_answered_line_by_line_and_a_closed_pipe_ends_quietly() {
    let lab = Lab::with_survey();
    lab.train("run", "--steps 20");
    let mut child = lab.command("predict run -").stdin(Stdio::piped()).spawn().unwrap();
    let mut feed = child.stdin.take().unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    let scan = r#"{"scan": "s1", "rssi": {"02:00:00:00:0A:00": -40}}"#;
    writeln!(feed, "{scan}").unwrap();
    assert!(answers.nth(1).unwrap().unwrap().starts_with("s1,"));
    writeln!(feed, r#"{{"rssi": {{}}}}"#).unwrap();
    assert_eq!(answers.next().unwrap().unwrap(), "2,,,,,no-signal");
    drop(answers);
    writeln!(feed, "{scan}").unwrap();
    assert_eq!(Finished::from(child.wait_with_output().unwrap()).succeeded().err, "");
}

#[test]
fn metrics_follow_their_formulas() {
    let lab = Lab::new();
    let header = "AP1,AP2,AP3,x,y,floor,building\n";
    lab.write(
        "train.csv",
        format!("{header}-40,100,100,0,0,0,A\n100,-40,100,10,0,0,A\n100,100,-40,20,6,2,B\n"),
    );
    // Off by 5; exact but a floor out; 12 off in the wrong building; and no signal, scored at (10, 0).
    lab.write("test.csv", format!("{header}-39,100,100,3,4,0,A\n100,-39,100,10,0,1,A\n100,100,-39,20,18,2,A\n100,100,100,10,1,0,A\n"));
    let test = &lab.train("run", "--preset nn1 --set data.validation_fraction=0")["test"];
    let expected = [
        ("mean_2d", 4.5),
        ("median_2d", 3.0),
        ("p75_2d", 6.75),
        ("p95_2d", 10.95),
        ("rmse_2d", 42.5_f64.sqrt()),
        ("mean_3d", (18.0 + 3.7) / 4.0),
        ("evaal", (18.0 + 4.0 + 50.0) / 4.0),
        ("ipin", 15.0 + 0.25 * 47.0),
        ("building_pct", 75.0),
        ("building_floor_pct", 50.0),
        ("mean_2d_hits_only", 3.0),
    ];
    for (name, value) in expected {
        assert!((figure(test, name) - value).abs() < 1e-9, "{name} in {test}");
    }
}

#[test]
fn mistakes_are_caught_before_any_work() {
    let lab = Lab::with_survey();
    let cases: [(&str, i32, &[&str]); 15] = [
        ("missing.csv", 1, &["missing.csv"]),
        ("ujj", 1, &["no file, folder or known data set", "uji"]),
        ("train.csv --set train.step=5", 2, &["did you mean `train.steps`"]),
        ("train.csv --set learning_rate=0.1", 2, &["train.learning_rate"]),
        ("train.csv --set train.steps=many", 2, &["train.steps"]),
        ("train.csv --learning-rate -1", 2, &["train.learning_rate", "must be from"]),
        ("train.csv --set train.batch_size=0", 2, &["train.batch_size"]),
        ("train.csv --optimizer lion", 2, &["lion", "adamw"]),
        ("train.csv --preset variatonal", 2, &["did you mean `variational`"]),
        ("train.csv --set method=forest", 2, &["network, knn"]),
        ("train.csv --set model.kind=graph", 2, &["stack, set"]),
        ("train.csv --preset set --set model.tied=true", 2, &["model.kind=stack"]),
        ("train.csv --config missing.toml", 2, &["missing.toml"]),
        ("train.csv --set loss.reconstruction=bce", 2, &["model.output=sigmoid"]),
        ("train.csv --set train.freeze_encoder=true", 2, &["pretrain.mode"]),
    ];
    for (arguments, status, words) in cases {
        lab.fails(&format!("train {arguments}"), status, words);
    }
    assert!(!lab.path("runs").exists());
}

#[test]
fn an_earlier_run_is_never_overwritten() {
    let lab = Lab::with_survey();
    lab.train("run", "--steps 5");
    let before = lab.read("run/metrics.json");
    lab.fails("train train.csv --out run", 1, &["already exists"]);
    assert_eq!(lab.read("run/metrics.json"), before);
    lab.write("notes/config.toml", "");
    lab.fails("train train.csv --out notes --resume", 1, &["no run to resume"]);
}

#[test]
fn a_loss_that_is_not_finite_stops_with_advice() {
    let lab = Lab::with_survey();
    for steps in [1, 50] {
        let line = format!(
            "train train.csv --out r{steps} {SMALL} --steps {steps} --optimizer sgd --learning-rate 1e30"
        );
        lab.fails(&line, 1, &["not finite", "--learning-rate"]);
    }
}

#[test]
fn plots_are_redrawn_and_overlaid_from_the_folders_alone() {
    let lab = Lab::with_survey();
    lab.train("first", "--steps 20");
    lab.train("second", "--steps 30");
    lab.ok("plot first --out again");
    for file in ["loss.svg", "positions.svg", "report.html"] {
        assert_eq!(lab.read(&format!("again/{file}")), lab.read(&format!("first/{file}")));
    }
    lab.ok("plot first second");
    assert!(["first", "second"].iter().all(|name| lab.read("plots/error_cdf.svg").contains(name)));
    lab.fails("plot first second --out first", 1, &["another run's plots"]);
    lab.fails("plot nowhere", 1, &["no run folder"]);
}

#[test]
fn early_stopping_ends_the_fit_and_shortens_the_refit() {
    let lab = Lab::with_survey();
    lab.train("run", "--steps 3000 --set train.patience=2 --set train.validations=300 --set train.schedule=constant");
    let history = lab.csv("run/history.csv");
    let last = |phase: &str| {
        history.iter().rfind(|row| row["phase"] == phase).unwrap()["step"].parse::<usize>().unwrap()
    };
    assert!(last("fit") < 3000);
    assert_eq!(last("refit"), last("fit") - 20);
}

#[test]
fn tuned_neighbours_answer_the_same_at_any_thread_count() {
    let lab = Lab::new();
    for threads in [1, 3] {
        lab.ok(&format!("train demo --preset knn --threads {threads} --out run{threads}"));
    }
    assert_eq!(lab.read("run1/predictions.csv"), lab.read("run3/predictions.csv"));
}
