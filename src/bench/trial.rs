//! One run of a benchmark.

use std::{collections::BTreeMap, ffi::OsString, fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use sha2::{Digest, Sha256};
use toml::Value;

use super::plan::{Cell, Plan};
use crate::{
    backend::DeviceChoice,
    experiment::{Parts, data_hashes},
    run::{CONFIG, DATASET, Identity, RunFolder, this_build, write_atomically},
    settings::{Data, Protocol, Settings, UsageError},
    survey::{Dataset, natural_order},
};

/// Holds each trial's settings, data description and log.
pub const INPUTS: &str = "inputs";
const TRIALS: &str = "trials";
const SUPERSEDED: &str = "superseded";
const MAX_TRIALS: usize = 100_000;

pub struct Trial {
    /// Its path below `trials/`.
    pub name: String,
    /// The data set, and any condition, as the tables show it.
    pub dataset: String,
    pub method: String,
    /// The fold or device that it tests on, if the protocol has several.
    pub part: String,
    pub cell: String,
    pub identity: Identity,
    pub folder: RunFolder,
    description: String,
    inputs: PathBuf,
    threads: usize,
}

/// A name, and the settings that it stands for.
type Variant = (String, Cell);

/// Every trial of the plan, having checked that each can learn from its data.
pub fn expand(plan: &Plan, datasets: &[Dataset], out: &RunFolder) -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for (name, dataset) in plan.datasets.iter().zip(datasets) {
        let data = data_hashes(dataset);
        let description = toml::to_string(&dataset.description)?;
        let title = if dataset.description.simulated {
            format!("{name} (simulated)")
        } else {
            name.clone()
        };
        for (condition, limits) in conditions(plan) {
            let mut first_split: Option<Data> = None;
            for (method, cell) in plan.methods_and_cells() {
                let layers = plan.layers(method, &cell)?.table(limits.iter().cloned().collect())?;
                let split = Data { validation_fraction: 0.0, ..layers.clone().resolve()?.data };
                ensure!(
                    *first_split.get_or_insert_with(|| split.clone()) == split,
                    UsageError(format!(
                        "{method} has other [data] settings than {}; put those under the plan's [set]",
                        plan.methods[0]
                    ))
                );
                let cell = describe(&cell);
                for (part, selection) in parts(&split, dataset).with_context(|| title.clone())? {
                    let layers = layers.clone().table(selection.into_iter().collect())?;
                    for (index, seed) in plan.seeds().into_iter().enumerate() {
                        let settings = layers.clone().set("seed", seed)?.resolve()?;
                        if index == 0 {
                            check_scorable(dataset, &settings)
                                .with_context(|| format!("{method} on {title} {part}"))?;
                        }
                        let steps =
                            [name, &condition, method, &cell, &part, &format!("seed-{seed}")];
                        let path = steps
                            .into_iter()
                            .filter(|step| !step.is_empty())
                            .map(|step| slug(step))
                            .collect::<Vec<_>>()
                            .join("/");
                        trials.push(Trial {
                            dataset: format!("{title} {condition}").trim().into(),
                            method: method.clone(),
                            part: part.clone(),
                            cell: cell.clone(),
                            identity: Identity { settings, data: data.clone() },
                            folder: RunFolder::at(out.file(TRIALS).join(&path)),
                            description: description.clone(),
                            inputs: out.file(INPUTS).join(&path),
                            threads: plan.threads,
                            name: path,
                        });
                        ensure!(
                            trials.len() <= MAX_TRIALS,
                            UsageError(format!("the plan has more than {MAX_TRIALS} trials"))
                        );
                    }
                }
            }
        }
    }
    Ok(trials)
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
        ["train".into()]
            .into_iter()
            .chain(paths.map(OsString::from))
            .chain(flags.map(OsString::from))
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

fn check_scorable(dataset: &Dataset, settings: &Settings) -> Result<()> {
    let parts = Parts::of(dataset, settings)?;
    let is_labelled =
        parts.test.is_some_and(|test| test.label_kinds().overlaps(parts.train.label_kinds()));
    ensure!(is_labelled, "a benchmark needs training and test scans with the same kind of label");
    Ok(())
}

fn conditions(plan: &Plan) -> Vec<Variant> {
    let options = |word: &str, key: &str, values: &[f64]| -> Vec<Variant> {
        let variant =
            |&value: &f64| (format!("{word}={value}"), vec![(key.to_owned(), Value::from(value))]);
        if values.is_empty() {
            vec![Variant::default()]
        } else {
            values.iter().map(variant).collect()
        }
    };
    let protocol =
        Vec::from_iter(plan.protocol.and_then(|protocol| {
            Some(("data.protocol".to_owned(), Value::try_from(protocol).ok()?))
        }));
    let mut all = Vec::new();
    for labels in options("labels", "data.label_fraction", &plan.label_fractions) {
        for removed in options("removed", "data.removed_access_points", &plan.removed_access_points)
        {
            all.push((
                format!("{} {}", labels.0, removed.0).trim().into(),
                [&protocol[..], &labels.1, &removed.1].concat(),
            ));
        }
    }
    all
}

fn parts(split: &Data, dataset: &Dataset) -> Result<Vec<Variant>> {
    Ok(match split.protocol {
        Protocol::Folds => (1..=split.folds as i64)
            .map(|fold| (format!("fold-{fold}"), vec![("data.fold".into(), fold.into())]))
            .collect(),
        Protocol::Device if split.device.is_empty() => {
            let mut devices: IndexSet<&str> =
                dataset.train.labels.iter().filter_map(|label| label.device.as_deref()).collect();
            ensure!(
                devices.len() > 1,
                "leaving one device out needs a device column with two devices or more"
            );
            devices.sort_by(|a, b| natural_order(a, b));
            devices
                .into_iter()
                .map(|name| (format!("device-{name}"), vec![("data.device".into(), name.into())]))
                .collect()
        }
        _ => vec![Variant::default()],
    })
}

fn describe(cell: &Cell) -> String {
    let sorted: BTreeMap<_, _> = cell.iter().cloned().collect();
    let entry = |(key, value): (&String, &Value)| {
        format!("{key}={}", value.as_str().map_or_else(|| value.to_string(), String::from))
    };
    sorted.iter().map(entry).collect::<Vec<_>>().join(" ")
}

/// A safe folder name. Different names stay different.
pub fn slug(name: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_.=".contains(c);
    let safe: String = name.chars().map(|c| if is_safe(c) { c } else { '-' }).collect();
    let safe = safe.trim_start_matches(['.', '-']);
    let safe = &safe[safe.len().saturating_sub(80)..];
    if safe == name { name.into() } else { format!("{safe}-{:.6x}", Sha256::digest(name)) }
}
