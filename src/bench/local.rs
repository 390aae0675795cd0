//! Trials side by side on this machine. Each is a process, since libtorch's random state is one to
//! a process, and so that a crash takes down one trial only.

use std::{
    fs::File,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::atomic::Ordering,
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use tch::Device;

use super::{Bench, Event, stopped, trial::Trial};
use crate::backend::{self, DeviceChoice, process};

const POLL_EVERY: Duration = Duration::from_millis(20);

/// A device for each trial that runs at a time.
pub fn slots(bench: &Bench) -> Result<Vec<DeviceChoice>> {
    let wanted = if bench.plan.slurm.gpus > 0 && bench.device == DeviceChoice::Auto {
        None
    } else {
        Some(bench.device)
    };
    let cores = backend::threads::cores();
    let devices = match (backend::find(wanted.unwrap_or(DeviceChoice::Cuda(0)))?, bench.device) {
        (Device::Cpu, _) => vec![DeviceChoice::Cpu; (cores / bench.plan.threads).max(1)],
        (_, DeviceChoice::Auto) => (0..backend::gpu_count()).map(DeviceChoice::Cuda).collect(),
        (_, named) => vec![named],
    };
    Ok(devices.iter().copied().cycle().take(bench.jobs.unwrap_or(devices.len())).collect())
}

pub fn run(
    bench: &Bench,
    slots: &[DeviceChoice],
    trials: &[&Trial],
    on_event: &dyn Fn(Event),
) -> Result<()> {
    let mut running: Vec<Option<(&Trial, Child)>> = slots.iter().map(|_| None).collect();
    let mut waiting = trials.iter();
    let mut done = 0;
    while done < trials.len() {
        if bench.stop.load(Ordering::Relaxed) {
            running.iter().flatten().for_each(|(_, child)| process::ask_to_stop(child));
            running.iter_mut().flatten().try_for_each(|(_, child)| child.wait().map(drop))?;
            return stopped("The running trials are saved.");
        }
        for (slot, &device) in running.iter_mut().zip(slots) {
            if let Some((trial, child)) = slot
                && child.try_wait()?.is_some()
            {
                done += 1;
                let outcome = match trial.failure() {
                    None => trial.name.clone(),
                    Some(failure) => format!("FAILED {failure}"),
                };
                on_event(Event::Note(&format!("[{done}/{}] {outcome}", trials.len())));
                *slot = None;
            }
            if slot.is_none() {
                *slot = waiting
                    .next()
                    .map(|&trial| start(trial, device).map(|child| (trial, child)))
                    .transpose()?;
            }
        }
        let names: Vec<&str> =
            running.iter().flatten().map(|(trial, _)| trial.name.as_str()).collect();
        on_event(Event::Progress { done, trials: trials.len(), running: &names.join(", ") });
        thread::sleep(POLL_EVERY);
    }
    Ok(())
}

fn start(trial: &Trial, device: DeviceChoice) -> Result<Child> {
    let log = File::create(trial.log())?;
    // This is the running binary even after a rebuild, so all trials use the same code.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("latentloc");
    command.args(trial.arguments(device)).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    process::end_with_us(&mut command)
        .spawn()
        .with_context(|| format!("cannot start {}", trial.name))
}
