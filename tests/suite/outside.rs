//! Methods and predictions from outside latentloc.

use proptest::prelude::*;

use crate::{bench::lab_with_plan, support::*};

/// Keeps copies of its tables, and answers with what `answers.csv` holds.
const COPYING: &str = r#"cp "$1" seen-train-$4.csv; cp "$2" seen-test-$4.csv; cp answers.csv "$3""#;

fn plan(commands: &[(&str, &str)], more: &str) -> String {
    let names: String = commands.iter().map(|(name, _)| format!("'{name}', ")).collect();
    let line = |(name, script): &(&str, &str)| {
        format!(
            "{name} = ['sh', '-c', '''{script} ''', 'answers.csv', '{{train}}', '{{test}}', '{{out}}', '{{seed}}']\n"
        )
    };
    format!(
        "datasets = ['office']\nmethods = [{names}'nn1']\nbaseline = 'nn1'\n{more}\n[commands]\n{}",
        commands.iter().map(line).collect::<String>()
    )
}

/// For each test scan, its true position moved by 3 in x and 4 in y; the last scan first.
fn answers() -> String {
    let truth = rows(&office(1.5, 1));
    let row = |index: usize| {
        let [x, y] = ["x", "y"].map(|axis| truth[index][axis].parse::<f64>().unwrap());
        format!("{},{},{},{},6\n", index + 1, x + 3.0, y + 4.0, truth[index]["floor"])
    };
    "scan,x,y,floor,radius_90\n".to_owned() + &(0..40).rev().map(row).collect::<String>()
}

#[test]
fn a_command_gets_the_same_split_without_test_labels_and_the_same_scorer() {
    let lab = lab_with_plan(&plan(&[("mine", COPYING)], "seeds = [7]"));
    lab.write("answers.csv", answers());
    lab.ok("bench plan.toml --out out");
    let mine = &lab.csv("out/summary.csv")[0];
    assert_eq!(
        ["method", "mean_2d", "coverage_90"].map(|column| &*mine[column]),
        ["mine", "5.0000", "100.0000"]
    );
    assert!(
        lab.read("out/plots/error_cdf-office.svg").contains("mine")
            && lab.csv("out/comparison.csv").len() == 1
    );

    let test = lab.csv("seen-test-7.csv");
    assert!(
        test.len() == 40
            && ["x", "y", "floor", "part"].iter().all(|&column| !test[0].contains_key(column))
    );
    let validation: Rows =
        lab.csv("seen-train-7.csv").into_iter().filter(|row| row["part"] == "validation").collect();
    let held = numbers(&lab.csv("out/trials/office/nn1/seed-7/validation.csv"), "scan");
    assert!(
        held.iter().all(|scan| numbers(&validation, "scan").contains(scan))
            && validation.len() < 70
    );
    lab.ok("convert office split --split --set seed=7");
    assert_eq!(lab.read("split/train.csv"), lab.read("seen-train-7.csv"));

    let finished = || lab.run("bench plan.toml --out out").succeeded().err;
    assert!(finished().contains("of which 2 are"));
    lab.write("answers.csv", answers().replace(",6\n", ",4\n"));
    assert!(finished().contains("of which 1 are"));
    assert_eq!(lab.csv("out/summary.csv")[0]["coverage_90"], "0.0000");
}

#[test]
fn a_command_that_goes_wrong_is_a_failed_trial_with_its_reason() {
    let commands = [
        ("fails", "echo no such module >&2; exit 3"),
        ("hangs", "sleep 1000 & echo $! > pid; wait"),
        ("silent", "true"),
        ("short", r#"head -31 answers.csv > "$3""#),
        ("invents", r#"(cat answers.csv; echo 99,1,1,0,1) > "$3""#),
        ("repeats", r#"(cat answers.csv; echo 5,1,1,0,1) > "$3""#),
        ("flat", r#"cut -d, -f1-3 answers.csv > "$3""#),
    ];
    let lab = lab_with_plan(&plan(&commands, "timeout = 2"));
    lab.write("answers.csv", answers());
    let reasons = [
        "7 trial(s) failed",
        "status 3: no such module",
        "had not ended after 2 s",
        "without writing",
        "10 of the 40 test scans have no answer",
        "no test scan `99`",
        "scan `5` is answered twice",
        "needs coordinates and floors",
    ];
    lab.fails("bench plan.toml --out out", 1, &reasons);
    let status = format!("/proc/{}/status", lab.read("pid").trim());
    wait_until(|| {
        std::fs::read_to_string(&status).ok().is_none_or(|status| status.contains("zombie"))
    });

    lab.write(
        "plan.toml",
        "datasets = ['office']\nmethods = ['a']\n[commands]\na = ['python3 a.py {test} {out}']\n",
    );
    lab.fails("bench plan.toml --out other", 2, &["has no {test}", "give a list"]);
}

#[test]
fn converted_tables_and_predictions_give_the_runs_own_figures() {
    let lab = Lab::with_survey();
    // Two test files, each of which numbers its scans from 1.
    lab.write("more.csv", office(0.7, 1));
    lab.write("site.toml", "train = 'train.csv'\ntest = ['test.csv', 'more.csv']\n");
    lab.ok("train site.toml --preset knn --out run");
    let figures = lab.json("run/metrics.json")["test"].clone();
    let scored: serde_json::Value =
        serde_json::from_str(&lab.ok("evaluate run/predictions.csv site.toml --json")).unwrap();
    for name in ["mean_2d", "mean_3d", "building_floor_pct", "coverage_90"] {
        assert!((figure(&scored, name) - figure(&figures, name)).abs() < 1e-3, "{name}");
    }
    lab.ok("convert site.toml plain");
    assert!(lab.csv("plain/test.csv")[40]["scan"].ends_with("more.csv:1"));
    lab.ok("train plain --preset knn --out again");
    assert_eq!(lab.json("again/metrics.json")["test"], figures);
    lab.fails("convert site.toml plain", 1, &["already exists"]);

    // With no test split, the predictions are of the scans that were held out.
    lab.ok("train train.csv --preset knn --out held");
    lab.ok("evaluate held/predictions.csv train.csv");
    lab.fails("evaluate train.csv site.toml", 1, &["no column `scan`"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 6, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn answers_score_the_same_however_they_are_saved(is_european: bool, has_floats: bool, is_from_windows: bool, has_index: bool) {
        let lab = Lab::with_survey();
        let mut table = edited(&answers(), |row, cells| {
            for column in [0, 3].into_iter().filter(|_| has_floats && row > 0) {
                cells[column] += ".0";
            }
            cells.splice(0..0, has_index.then(|| if row == 0 { String::new() } else { row.to_string() }));
        });
        if is_european {
            table = table.replace(',', ";").replace('.', ",");
        }
        if is_from_windows {
            table = format!("\u{feff}{}", table.replace('\n', "\r\n"));
        }
        lab.write("answers.csv", table);
        let figures: serde_json::Value = serde_json::from_str(&lab.ok("evaluate answers.csv test.csv --json")).unwrap();
        prop_assert!((figure(&figures, "mean_3d") - 5.0).abs() < 1e-9);
    }
}
