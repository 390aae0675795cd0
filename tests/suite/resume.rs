//! Stopping, killing and resuming a run.

use std::{fs, process::Child, thread, time::Duration};

use crate::support::*;

const CHECKPOINT: &str = "run/checkpoint.safetensors";

/// Several phases and networks, with dropout and early stopping, so that all state matters.
fn line(out: &str) -> String {
    format!(
        "train train.csv --test test.csv --out {out} {SMALL} --steps 400 --set train.members=2 --set model.dropout=0.1 \
         --set pretrain.mode=layer-wise --set pretrain.steps=60 --set train.patience=15"
    )
}

/// Returns once the run has written a new checkpoint.
fn start(lab: &Lab) -> Child {
    let before = fs::read(lab.path(CHECKPOINT)).ok();
    let mut child =
        lab.command(&format!("{} --resume --checkpoint-every 0.03", line("run"))).spawn().unwrap();
    wait_until(|| {
        fs::read(lab.path(CHECKPOINT)).ok() != before || child.try_wait().unwrap().is_some()
    });
    child
}

fn stop(child: Child, name: &str) {
    signal(&child, name);
    Finished::from(child.wait_with_output().unwrap()).failed(75, &["--resume"]);
}

#[test]
fn a_run_resumes_to_the_same_result_after_any_signal() {
    let lab = Lab::with_survey();
    lab.ok(&line("unbroken"));
    for name in ["INT", "TERM", "USR1"] {
        stop(start(&lab), name);
    }
    lab.fails("predict run test.csv", 1, &["unfinished"]);
    lab.ok("plot run");
    let mut kills = 0;
    while lab.path(CHECKPOINT).exists() && kills < 12 {
        let mut child = start(&lab);
        thread::sleep(Duration::from_millis(20 + 17 * kills));
        child.kill().unwrap();
        child.wait().unwrap();
        kills += 1;
    }
    assert!(kills >= 2);
    lab.ok("train --resume --out run --threads 1");
    for file in ["predictions.csv", "history.csv", "model.safetensors"] {
        assert!(
            fs::read(lab.path(&format!("run/{file}"))).unwrap()
                == fs::read(lab.path(&format!("unbroken/{file}"))).unwrap(),
            "{file}"
        );
    }
    assert!(
        lab.run(&format!("{} --resume", line("run"))).succeeded().err.contains("already finished")
    );
}

#[test]
fn trouble_gets_a_clear_error_and_leaves_the_checkpoint_whole() {
    let lab = Lab::with_survey();
    let resume = format!("{} --resume", line("run"));
    let child = start(&lab);
    signal(&child, "STOP");
    lab.fails(&resume, 1, &["another process"]);
    signal(&child, "TERM");
    stop(child, "CONT");
    let good = fs::read(lab.path(CHECKPOINT)).unwrap();

    lab.fails(&format!("{resume} --seed 9"), 1, &["other settings", "seed was 1, not 9"]);
    lab.write("other.csv", office(0.0, 2));
    lab.fails(&resume.replace("train.csv", "other.csv"), 1, &["other data"]);
    // A limit on file size stands in for a full disk.
    let limited = lab
        .program("sh")
        .args(["-c", &format!("ulimit -f 16; exec \"$0\" {resume} --checkpoint-every 0"), BINARY])
        .output();
    Finished::from(limited.unwrap()).failed(1, &["cannot write", "checkpoint"]);
    assert!(fs::read(lab.path(CHECKPOINT)).unwrap() == good);

    let mut flipped = good.clone();
    *flipped.last_mut().unwrap() ^= 1;
    for damaged in [&good[..good.len() / 2], &flipped] {
        lab.write(CHECKPOINT, damaged);
        lab.fails(&resume, 1, &["checkpoint.safetensors is damaged"]);
        assert!(fs::read(lab.path(CHECKPOINT)).unwrap() == damaged);
    }
    lab.write(CHECKPOINT, good);
    lab.ok(&resume);
}

/// With the default interval, so that most kills find only the first, empty checkpoint.
#[test]
fn a_run_killed_at_any_moment_resumes_to_the_same_result() {
    let lab = Lab::with_survey();
    let line =
        |out: &str| format!("train train.csv --test test.csv --out {out} {SMALL} --steps 150");
    lab.ok(&line("unbroken"));
    // The files in the order in which a run writes them.
    let moments = [
        "",
        "checkpoint.safetensors",
        "config.toml",
        "dataset.toml",
        "survey.json",
        "history.csv",
        "model.safetensors",
        "model.json",
        "predictions.csv",
        "metrics.json",
        "report.html",
    ];
    for (index, file) in moments.iter().enumerate() {
        let out = format!("run{index}");
        let mut child = lab.command(&line(&out)).spawn().unwrap();
        while !lab.path(&out).join(file).exists() && child.try_wait().unwrap().is_none() {
            thread::sleep(Duration::from_micros(200));
        }
        child.kill().unwrap();
        child.wait().unwrap();
        if lab.path(&out).join("dataset.toml").exists() {
            lab.ok(&format!("train --resume --out {out} --threads 1"));
        } else {
            lab.ok(&format!("{} --resume", line(&out)));
        }
        for name in ["predictions.csv", "history.csv", "positions.svg"] {
            let expected = lab.read(&format!("unbroken/{name}"));
            assert_eq!(lab.read(&format!("{out}/{name}")), expected, "killed at {file}");
        }
    }
}

/// A limit on file size stands in for a disk that fills at the first file, or at a later one.
#[test]
fn a_run_that_filled_the_disk_resumes() {
    let lab = Lab::with_survey();
    let line =
        |out: &str| format!("train train.csv --test test.csv --out {out} {SMALL} --steps 30");
    lab.ok(&line("unbroken"));
    for blocks in [1, 8, 32, 128] {
        let out = format!("run{blocks}");
        let script = format!("ulimit -f {blocks}; exec \"$0\" {}", line(&out));
        let limited = lab.program("sh").args(["-c", &script, BINARY]).output();
        Finished::from(limited.unwrap()).failed(1, &["cannot write"]);
        lab.ok(&format!("{} --resume", line(&out)));
        let expected = lab.read("unbroken/predictions.csv");
        assert_eq!(lab.read(&format!("{out}/predictions.csv")), expected);
    }
}

#[test]
fn another_build_goes_on_from_the_checkpoint_and_is_recorded() {
    let lab = Lab::with_survey();
    let first = start(&lab);
    // Until a network has taken a step, there is nothing of the first build's to go on from.
    wait_until(|| fs::read(lab.path(CHECKPOINT)).unwrap().windows(4).any(|bytes| bytes == b"fit/"));
    stop(first, "TERM");
    let notes = lab.run_rebuilt("train --resume --out run --threads 1").succeeded().err;
    assert!(notes.contains("Another build") && !notes.contains("starts again"), "{notes}");
    assert_eq!(lab.json("run/metrics.json")["versions"]["builds"].as_array().unwrap().len(), 2);
}
