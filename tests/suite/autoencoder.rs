//! What the autoencoder does for its user: rebuilt scans, samples, and learning from unlabelled scans.

use crate::support::*;

const QUICK: &str = "--set data.validation_fraction=0 --learning-rate 0.02";

fn access_points() -> Vec<String> {
    (0..10).map(|index| format!("02:00:00:00:0a:{index:02x}")).collect()
}

fn readings(rows: &Rows) -> usize {
    access_points().iter().flat_map(|name| numbers(rows, name)).filter(|&dbm| dbm < 0.0).count()
}

#[test]
fn rebuilt_scans_and_samples_are_like_real_ones() {
    let lab = Lab::with_survey();
    let metrics = lab.train("run", &format!("--steps 400 --set train.members=2 {QUICK}"));
    lab.write("rebuilt.csv", lab.ok("reconstruct run test.csv"));
    let real = lab.csv("test.csv");
    let rebuilt = lab.csv("rebuilt.csv");
    let mut errors = Vec::new();
    for (real, rebuilt) in real.iter().zip(&rebuilt) {
        assert!(
            ["x", "y", "floor", "device"].iter().all(|&column| real[column] == rebuilt[column])
        );
        for name in
            access_points().iter().filter(|&name| real[name] != "100" && !rebuilt[name].is_empty())
        {
            errors.push(
                (real[name].parse::<f64>().unwrap() - rebuilt[name].parse::<f64>().unwrap()).abs(),
            );
        }
    }
    let f1 = 2.0 * errors.len() as f64 / (readings(&real) + readings(&rebuilt)) as f64;
    let reported = &metrics["reconstruction"];
    assert!(f1 > 0.9 && (figure(reported, "heard_f1") - f1).abs() < 1e-9, "{f1}");
    let error_db = mean(errors);
    assert!(
        error_db < 3.0 && (figure(reported, "level_mae_db") - error_db).abs() < 0.02,
        "{error_db}"
    );
    assert!(lab.ok("evaluate run test.csv").contains("level_mae_db"));
    assert!(lab.read("run/reconstructions.svg").contains("level (dBm)"));
    lab.ok("evaluate run rebuilt.csv");

    lab.write("samples.csv", lab.ok("sample run --count 400"));
    let per_scan = readings(&lab.csv("samples.csv")) as f64 / 400.0;
    assert!((per_scan * 120.0 / readings(&lab.csv("train.csv")) as f64 - 1.0).abs() < 0.1);
    lab.ok("train samples.csv --test test.csv --preset knn --out from-samples --threads 1");
    assert!(figure(&lab.json("from-samples/metrics.json")["test"], "mean_2d") < 3.0);
}

#[test]
fn a_model_from_a_table_with_no_header_reads_its_own_tables() {
    let lab = Lab::new();
    for (part, columns) in [("rss", 0..10), ("crd", 10..13)] {
        let table = edited(&office(0.0, 2), |row, cells| {
            *cells = if row == 0 { vec![] } else { cells[columns.clone()].into() }
        });
        lab.write(&format!("site/trn{part}.csv"), table);
    }
    lab.ok(&format!("train site --out run --steps 20 {SMALL} {QUICK}"));
    lab.write("samples.csv", lab.ok("sample run"));
    assert_eq!(rows(&lab.ok("predict run samples.csv")).len(), 10);
    lab.ok("convert site plain");
    assert_eq!(lab.ok("predict run plain/train.csv"), lab.ok("predict run site"));

    // The plain table's `scan` shifts the columns that these numbers counted.
    lab.write(
        "bare.csv",
        edited(&office(0.0, 2), |row, cells| cells.truncate(if row == 0 { 0 } else { 13 })),
    );
    let roles = "--column 11=x --column 12=y --column 13=floor";
    lab.ok(&format!("train bare.csv --out bare --preset nn1 {roles}"));
    lab.ok(&format!("convert bare.csv named {roles}"));
    assert_eq!(
        lab.ok("evaluate bare named/train.csv --json"),
        lab.ok("evaluate bare bare.csv --json")
    );
}

#[test]
fn a_decoder_is_refitted_to_an_encoder_that_moved_on() {
    let lab = Lab::with_survey();
    let metrics = lab.train("run", &format!("--preset stacked --steps 300 {QUICK}"));
    assert_eq!(lab.csv("run/history.csv").last().unwrap()["phase"], "fit decoder");
    assert!(
        figure(&metrics["reconstruction"], "level_mae_db") < 4.0,
        "{}",
        metrics["reconstruction"]
    );

    // The decoder's last phase has the length of its first, but leaves a tied encoder alone.
    let flags = "--preset tied --steps 200 --set loss.reconstruction_weight=0 --set pretrain.mode=end-to-end";
    let metrics = lab.train(
        "tied",
        &format!("{flags} --set pretrain.steps=100 --learning-rate 0.02 --set train.refit=false"),
    );
    let last_seen = *numbers(&lab.csv("tied/history.csv"), "val_mean_2d").last().unwrap();
    assert!((figure(&metrics["validation"], "mean_2d") - last_seen).abs() < 1e-3);
}

#[test]
fn unlabelled_scans_take_no_room_from_labelled_ones() {
    let lab = Lab::with_survey();
    // They also hear an access point that no labelled scan does.
    let with_extra = |table: &str, dbm: &str| {
        edited(table, |row, cells| {
            cells.insert(0, if row == 0 { "02:00:00:00:0b:00" } else { dbm }.into())
        })
    };
    let unlabelled = edited(&with_extra(&office(0.7, 6), "-60"), |row, cells| match row {
        0 => cells.clear(),
        _ => cells[11..14].fill(String::new()),
    });
    lab.write("both.csv", with_extra(&lab.read("train.csv"), "100") + &unlabelled);
    lab.write("test.csv", with_extra(&lab.read("test.csv"), "-60"));
    let run = |data: &str, out: &str, flags: &str| {
        lab.ok(&format!("train {data} --test test.csv --out {out} {SMALL} {flags}"));
        lab.read(&format!("{out}/predictions.csv"))
    };
    let network = format!("--epochs 100 --batch-size 60 {QUICK}");
    let alone = run("train.csv", "alone", &network);
    assert_ne!(run("both.csv", "both", &network), alone);
    assert_eq!(lab.json("both/metrics.json")["timings"]["steps"], 200);
    let error = |run: &str| figure(&lab.json(&format!("{run}/metrics.json"))["test"], "mean_2d");
    assert!(error("both") < 1.2 * error("alone"), "{} {}", error("both"), error("alone"));
    // What cannot learn from them is just as it would be without.
    assert_eq!(run("both.csv", "off", &format!("{network} --set train.unlabelled=false")), alone);
    assert_eq!(
        run("both.csv", "knn-both", "--preset knn"),
        run("train.csv", "knn", "--preset knn")
    );

    let notes = lab.run("train train.csv --test test.csv --preset nn1 --out sparse --set data.sparse_labels=0.25").succeeded().err;
    assert!(notes.contains("at 10 of 40 positions") && notes.contains("110 unlabelled"), "{notes}");
}

#[test]
fn a_code_of_two_trains_and_a_collapse_is_an_error() {
    let lab = Lab::with_survey();
    let metrics = lab.train("narrow", &format!("--steps 400 --set model.encoder=32,32,2 {QUICK}"));
    assert!(figure(&metrics["network_alone"], "mean_2d") < 4.0, "{}", metrics["network_alone"]);
    // LayerNorm leaves a code of one nothing to vary.
    let line = format!(
        "train train.csv --out collapsed {SMALL} --steps 5 --set model.encoder=32,1 --set model.code_norm=true"
    );
    lab.fails(&line, 1, &["collapsed", "same code"]);
}
