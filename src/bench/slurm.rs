//! Trials as Slurm job arrays.

use std::{
    env, fs,
    os::unix::ffi::OsStrExt,
    process::Command,
    sync::atomic::Ordering,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use super::{Bench, Event, stopped, trial::Trial};
use crate::{backend::DeviceChoice, run::RunFolder};

const FOLDER: &str = "slurm";
/// The ids of the submitted arrays, until they have all left the queue.
const JOBS: &str = "jobs.txt";
const USUAL_ARRAY_LIMIT: usize = 1001;
const WARNING_BEFORE_LIMIT_S: u32 = 30;
const SLOWEST_POLL: Duration = Duration::from_secs(30);
const MAX_FAILED_POLLS: usize = 10;

pub fn check_available() -> Result<()> {
    output(Command::new("sbatch").arg("--version"))
        .map(drop)
        .context("--slurm needs Slurm's commands; run it on a login node")
}

pub fn run(
    bench: &Bench,
    out: &RunFolder,
    trials: &[&Trial],
    on_event: &dyn Fn(Event),
) -> Result<()> {
    let folder = RunFolder::at(out.file(FOLDER));
    fs::create_dir_all(folder.path())?;
    // Never `auto`, which could land on the CPU unnoticed.
    let device = if bench.plan.slurm.gpus > 0 { DeviceChoice::Cuda(0) } else { DeviceChoice::Cpu };
    let lines: Vec<Vec<u8>> =
        trials.iter().map(|trial| shell_line(trial, device)).collect::<Result<_>>()?;
    folder.write("commands.txt", lines.concat())?;
    folder.write("task.sh", include_str!("task.sh"))?;

    let limit = array_limit();
    let mut jobs = Vec::new();
    for first in (0..trials.len()).step_by(limit) {
        let mut command = sbatch(bench, limit.min(trials.len() - first));
        let id = output(command.current_dir(folder.path()).args([
            "task.sh",
            "commands.txt",
            &first.to_string(),
        ]))?;
        let id = id.trim().split(';').next().unwrap_or_default().to_owned();
        on_event(Event::Note(&format!("Submitted job array {id}")));
        jobs.push(id);
        folder.write(JOBS, jobs.join("\n"))?;
    }
    wait(bench, &folder, on_event)
}

/// Jobs outlive the process that submitted them, and must not be submitted twice.
pub fn wait_for_earlier_jobs(
    bench: &Bench,
    out: &RunFolder,
    on_event: &dyn Fn(Event),
) -> Result<()> {
    let folder = RunFolder::at(out.file(FOLDER));
    if folder.has(JOBS) {
        on_event(Event::Note("Waiting for the jobs that were submitted earlier"));
    }
    wait(bench, &folder, on_event)
}

fn wait(bench: &Bench, folder: &RunFolder, on_event: &dyn Fn(Event)) -> Result<()> {
    let Ok(jobs) = fs::read_to_string(folder.file(JOBS)) else { return Ok(()) };
    let started = Instant::now();
    let mut most = 0;
    let mut failed_polls = 0;
    loop {
        // Asking for particular ids is an error once Slurm has forgotten them.
        match output(Command::new("squeue").args([
            "--me",
            "--all",
            "--array",
            "--noheader",
            "--format=%F %T",
        ])) {
            Ok(queue) => {
                let ours = queue
                    .lines()
                    .filter_map(|line| line.split_once(' '))
                    .filter(|(id, _)| jobs.lines().any(|job| job == *id));
                let states: Vec<&str> = ours.map(|(_, state)| state).collect();
                if states.is_empty() {
                    return Ok(fs::remove_file(folder.file(JOBS))?);
                }
                most = most.max(states.len());
                failed_polls = 0;
                let running = format!(
                    "{} running",
                    states.iter().filter(|state| **state == "RUNNING").count()
                );
                on_event(Event::Progress {
                    done: most - states.len(),
                    trials: most,
                    running: &running,
                });
            }
            Err(error) if failed_polls == MAX_FAILED_POLLS => return Err(error),
            Err(_) => failed_polls += 1,
        }
        // A shared controller should be asked less often as the wait goes on.
        let until =
            Instant::now() + (started.elapsed() / 20).clamp(Duration::from_secs(1), SLOWEST_POLL);
        while Instant::now() < until {
            if bench.stop.load(Ordering::Relaxed) {
                return stopped(&format!(
                    "The jobs stay in the queue (`scancel {}` ends them).",
                    jobs.replace('\n', " ")
                ));
            }
            thread::sleep(Duration::from_millis(50));
        }
    }
}

fn sbatch(bench: &Bench, tasks: usize) -> Command {
    let slurm = &bench.plan.slurm;
    let mut command = Command::new("sbatch");
    command.args([
        "--parsable",
        "--job-name=latentloc",
        "--requeue",
        "--open-mode=append",
        "--output=%A_%a.log",
    ]);
    let flags = [
        ("array", Some(format!("0-{}", tasks - 1))),
        ("cpus-per-task", Some(bench.plan.threads.to_string())),
        ("signal", Some(format!("B:USR1@{WARNING_BEFORE_LIMIT_S}"))),
        ("gres", (slurm.gpus > 0).then(|| format!("gpu:{}", slurm.gpus))),
        ("partition", slurm.partition.clone()),
        ("time", slurm.time.clone()),
        ("mem", slurm.memory.clone()),
        ("account", slurm.account.clone()),
    ];
    command
        .args(flags.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))))
        .args(&slurm.options);
    command
}

fn shell_line(trial: &Trial, device: DeviceChoice) -> Result<Vec<u8>> {
    let words: Vec<_> =
        [env::current_exe()?.into()].into_iter().chain(trial.arguments(device)).collect();
    let command = shlex::bytes::try_join(words.iter().map(|word| word.as_bytes()))?;
    ensure!(
        !command.contains(&b'\n'),
        "--slurm cannot work in a folder with a line break in its name"
    );
    let log = trial.log();
    Ok([&command[..], b" >>", &shlex::bytes::try_quote(log.as_os_str().as_bytes())?, b" 2>&1\n"]
        .concat())
}

/// The most tasks that one array may have.
fn array_limit() -> usize {
    let config = output(Command::new("scontrol").args(["show", "config"])).unwrap_or_default();
    let number_after = |key: &str| {
        let rest = config.split_once(key)?.1.trim_start_matches([' ', '=']);
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok()
    };
    ["MaxArraySize", "max_array_tasks"]
        .into_iter()
        .filter_map(number_after)
        .min()
        .unwrap_or(USUAL_ARRAY_LIMIT)
        .max(1)
}

fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {name}"))?;
    ensure!(
        output.status.success(),
        "{name} failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
