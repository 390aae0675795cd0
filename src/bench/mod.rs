//! A plan into trials, run here or on Slurm, and their summary.

mod bootstrap;
mod cell;
mod expand;
mod latex;
mod local;
mod names;
mod outcomes;
mod output;
mod plan;
mod plots;
mod published;
mod rows;
mod slurm;
mod sweeps;
mod tables;
mod trial;

use std::{fs, path::Path, sync::atomic::AtomicBool};

use anyhow::{Context, Result, bail, ensure};

pub use output::PLOTS;
pub use plan::Plan;
pub use plots::{draw, is_benchmark};

use crate::{
    backend::DeviceChoice, experiment::Stopped, report::text_table::TextTable, run::RunFolder,
    survey::Dataset,
};
use trial::Trial;

/// Tells a benchmark's folder from one whose files must not be touched.
const PLAN_COPY: &str = "plan.toml";

pub struct Bench<'a> {
    pub plan: &'a Plan,
    pub out: &'a Path,
    pub on_slurm: bool,
    pub device: DeviceChoice,
    /// Trials side by side. None for one to a core or a GPU.
    pub jobs: Option<usize>,
    pub stop: &'a AtomicBool,
}

pub enum Event<'a> {
    Note(&'a str),
    Progress { done: usize, trials: usize, running: &'a str },
}

pub struct Results {
    pub table: TextTable,
    /// A line for each trial that failed.
    pub failures: Vec<String>,
    /// What is odd in the data and bears on the figures.
    pub cautions: Vec<String>,
}

/// `datasets` are the plan's.
pub fn run(bench: &Bench, datasets: Vec<Dataset>, on_event: &dyn Fn(Event)) -> Result<Results> {
    let note = |text: &str| on_event(Event::Note(text));
    let out = RunFolder::at(std::path::absolute(bench.out)?);
    let only_plans = |entries: fs::ReadDir| {
        entries.flatten().all(|entry| entry.path().extension().is_some_and(|e| e == "toml"))
    };
    ensure!(
        out.is_unused() || out.has(trial::INPUTS) || fs::read_dir(out.path()).is_ok_and(only_plans),
        "{} holds files that are not a benchmark's; choose another --out",
        bench.out.display()
    );
    let trials = expand::expand(bench.plan, &datasets, &out)?;
    drop(datasets);
    let slots = if bench.on_slurm {
        slurm::check_available().map(|()| Vec::new())?
    } else {
        local::slots(bench)?
    };

    let _claim = out.claim()?;
    fs::create_dir_all(out.file(trial::INPUTS))?;
    out.write(&format!("{}/{PLAN_COPY}", trial::INPUTS), &bench.plan.text)?;
    slurm::wait_for_earlier_jobs(bench, &out, on_event)?;
    let mut waiting: Vec<&Trial> = Vec::new();
    for trial in &trials {
        if trial.prepare(&out, &note).with_context(|| trial.name.clone())? {
            waiting.push(trial);
        }
    }
    note(&format!(
        "{} trials, of which {} are already finished",
        trials.len(),
        trials.len() - waiting.len()
    ));
    match bench.on_slurm {
        true => slurm::run(bench, &out, &waiting, on_event)?,
        false => local::run(bench, &slots, &waiting, on_event)?,
    }

    let failures: Vec<String> = trials.iter().filter_map(Trial::failure).collect();
    let cautions = rows::cautions(&trials)?;
    let table = output::write(bench.plan, &trials, &failures, &cautions, &out)?;
    Ok(Results { table, failures, cautions })
}

fn stopped<T>(what_happened: &str) -> Result<T> {
    bail!(Stopped(format!("{what_happened} Run the same command again to go on.")))
}
