//! A run of an outside method: the same split and scorer, with a command in place of the model.

use std::{path::Path, time::Instant};

use anyhow::{Context, Result, ensure};

use super::{Job, OutsideCommand, Parts, outputs::Tested, score_answers};
use crate::{
    features::Vocabulary,
    run::{self, RunFolder, predictions, unique_ids, write_plain_table},
    survey::{Label, Scan, Survey, read_answers},
};

const LOG: &str = "command.log";

/// Returns the test figures, and the seconds that the command took.
pub fn run_command(
    command: &OutsideCommand,
    job: &Job,
    parts: &Parts,
    folder: &RunFolder,
) -> Result<(Tested, f64)> {
    let test = parts.test.as_ref().context("there are no test scans to answer")?;
    // Away from the run folder, which has the answers of other methods beside it.
    let scratch = tempfile::Builder::new().prefix("latentloc-").tempdir()?;
    let [train_file, test_file, answers_file] =
        ["train.csv", "test.csv", "answers.csv"].map(|name| scratch.path().join(name));
    let hide = |(label, id): (&Label, String)| Label {
        id: Some(id.into()),
        spot: Default::default(),
        ..label.clone()
    };
    let unlabelled = Survey {
        labels: test.labels.iter().zip(unique_ids(test)).map(hide).collect(),
        ..test.clone()
    };
    write_split(&Parts { test: Some(unlabelled), ..parts.clone() }, &train_file, &test_file)?;

    let started = Instant::now();
    command.run(job, [&train_file, &test_file, &answers_file], &folder.file(LOG))?;
    let seconds = started.elapsed().as_secs_f64();
    ensure!(answers_file.exists(), "the command ended without writing {{out}}");
    let scored = read_answers(&answers_file)
        .and_then(|given| score_answers(&given, &parts.train, test, job.dataset.units, false))
        .context("the command's answers")?;
    let format = predictions::Format::of(&scored.atlas, &test.labels);
    predictions::write(folder, run::PREDICTIONS, format, test, &scored.answers, &scored.misses)?;
    let misses = scored.misses.into_iter().flatten().collect();
    Ok((Tested { misses, cautions: scored.cautions, seconds: 0.0 }, seconds))
}

/// Writes what a run learns from and is tested on, as plain tables with the same access points.
pub fn write_split(parts: &Parts, train_file: &Path, test_file: &Path) -> Result<()> {
    let vocabulary = Vocabulary::of(&parts.train, false);
    let renumbered = |survey: &Survey| Survey {
        access_points: vocabulary.access_points.clone(),
        scans: vocabulary.scans_of(survey).iter().map(Scan::readings).collect(),
        ..survey.clone()
    };
    let mut names = vec!["validation"; parts.train.len()];
    parts.first_fit_rows.iter().for_each(|&row| names[row] = "fit");
    write_plain_table(train_file, &renumbered(&parts.train), Some(&names))?;
    parts.test.iter().try_for_each(|test| write_plain_table(test_file, &renumbered(test), None))
}
