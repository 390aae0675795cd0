//! One run of a benchmark.

use std::{ffi::OsString, fs, path::PathBuf};

use anyhow::{Result, ensure};

use super::rows::RowLabel;
use crate::{
    backend::DeviceChoice,
    experiment::OutsideCommand,
    run::{CONFIG, DATASET, Identity, RunFolder, this_build, write_atomically},
};

/// Holds each trial's settings, data description and log.
pub const INPUTS: &str = "inputs";
pub const TRIALS: &str = "trials";
const SUPERSEDED: &str = "superseded";
const COMMAND: &str = "command.json";

pub struct Trial {
    /// Its path below `trials/`.
    pub name: String,
    pub row: RowLabel,
    /// The fold or device that it tests on, if the protocol has several.
    pub part: String,
    /// Of the grid.
    pub cell: String,
    pub identity: Identity,
    pub command: Option<OutsideCommand>,
    pub folder: RunFolder,
    /// Its dataset TOML.
    pub description: String,
    pub inputs: PathBuf,
    pub threads: usize,
}

impl Trial {
    /// Whether its figures may go into the tables.
    pub fn has_succeeded(&self) -> bool {
        self.failure().is_none()
    }

    /// Readies the trial, and says whether it still has to run. A run that is not this trial's is
    /// moved aside, never deleted.
    pub fn prepare(&self, out: &RunFolder, on_note: &dyn Fn(&str)) -> Result<bool> {
        if !self.folder.is_unused()
            && let Err(reason) = self.check_owns_run()
        {
            drop(self.folder.claim()?);
            let shelf = out.file(SUPERSEDED).join(&self.name);
            fs::create_dir_all(&shelf)?;
            let number = fs::read_dir(&shelf)?.count() + 1;
            fs::rename(self.folder.path(), shelf.join(number.to_string()))?;
            on_note(&format!("Redoing {}: {reason:#}", self.name));
        }
        if self.folder.is_finished() {
            return Ok(false);
        }
        fs::create_dir_all(&self.inputs)?;
        write_atomically(&self.inputs.join(CONFIG), self.identity.settings.to_toml().as_bytes())?;
        write_atomically(&self.inputs.join(DATASET), self.description.as_bytes())?;
        if let Some(command) = &self.command {
            write_atomically(&self.inputs.join(COMMAND), &serde_json::to_vec(command)?)?;
        }
        // A failure is read from the log, so an earlier attempt's must not be in it.
        _ = fs::rename(self.log(), self.inputs.join("earlier-log.txt"));
        Ok(true)
    }

    /// For `latentloc`.
    pub fn arguments(&self, device: DeviceChoice) -> Vec<OsString> {
        let paths = [
            self.inputs.join(DATASET),
            "--config".into(),
            self.inputs.join(CONFIG),
            "--out".into(),
            self.folder.path().into(),
        ];
        let flags = [
            "--resume".into(),
            format!("--device={device}"),
            format!("--threads={}", self.threads),
        ];
        let command = self
            .command
            .iter()
            .flat_map(|_| ["--outside".into(), self.inputs.join(COMMAND).into()]);
        ["train".into()]
            .into_iter()
            .chain(paths.map(OsString::from))
            .chain(flags.map(OsString::from))
            .chain(command)
            .collect()
    }

    pub fn log(&self) -> PathBuf {
        self.inputs.join("log.txt")
    }

    /// None if the folder holds this trial's finished run, and otherwise what went wrong. A file or
    /// the binary may have changed between planning the trial and running it.
    pub fn failure(&self) -> Option<String> {
        let reason = if self.folder.is_finished() {
            let reason = self.check_owns_run().err()?;
            format!("{reason:#}, which changed while the benchmark ran; run the plan again")
        } else {
            let log = fs::read_to_string(self.log()).unwrap_or_default();
            match log.lines().rev().find_map(|line| line.strip_prefix("error: ")) {
                Some(error) => error.into(),
                None => format!("it ended unfinished; see {INPUTS}/{}/log.txt", self.name),
            }
        };
        Some(format!("{}: {reason}", self.name))
    }

    /// Whether the run in the folder has this trial's settings, data, build and threads.
    fn check_owns_run(&self) -> Result<()> {
        self.identity.check_continues(&self.folder.identity()?)?;
        ensure!(self.folder.builds()? == [this_build()?], "it ran on another build of latentloc");
        if self.folder.is_finished() {
            let earlier = self.folder.summary()?.threads;
            ensure!(earlier == self.threads, "it ran on {earlier} thread(s)");
        }
        Ok(())
    }
}
