//! Keeps the run folder up with training, so that it can be watched and resumed.
//!
//! Networks train side by side. Each now and then deposits a copy of its state, and a checkpoint is
//! the latest deposit of every one.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError, atomic::Ordering},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, bail};
use tch::{Device, Tensor};

use super::{Event, Job, OnEvent, Stopped, check_resumable};
use crate::{
    backend::threads::{Turn, Turns},
    method::Journal,
    report,
    run::{
        Checkpoint, Identity, NetworkProgress, Progress, RunFolder, Timings, history, this_build,
    },
    train::{Cursor, Observer, Part, PhaseName, Record, Stage, Trainer},
};

const REDRAW_EVERY: Duration = Duration::from_secs(4);
const DEPOSITS_PER_CHECKPOINT: u32 = 4;

pub struct RunJournal<'a> {
    job: &'a Job<'a>,
    folder: &'a RunFolder,
    turns: Turns,
    /// Why a network failed, which ends the others too.
    failure: OnceLock<String>,
    shared: Mutex<Shared<'a>>,
}

struct Shared<'a> {
    on_event: OnEvent<'a>,
    checkpoint: Checkpoint,
    /// Every record so far. The checkpoint has those up to each network's last deposit.
    history: Vec<Record>,
    kept_shares: Vec<f64>,
    saved_at: Instant,
    drawn_at: Instant,
}

/// The journal while one network trains.
struct Entry<'a, 'b> {
    journal: &'a RunJournal<'b>,
    trainer: &'a Trainer<'a>,
    progress: NetworkProgress,
    /// None only while it waits for the next.
    turn: Option<Turn<'a>>,
    deposited_at: Instant,
}

impl<'a> RunJournal<'a> {
    /// Starts from the folder's checkpoint, or writes its first.
    pub fn open(
        job: &'a Job,
        folder: &'a RunFolder,
        identity: Identity,
        on_event: OnEvent<'a>,
    ) -> Result<Self> {
        let build = this_build()?.to_owned();
        let checkpoint = if folder.is_unused() {
            let progress =
                Progress { identity, networks: Vec::new(), builds: vec![build], seconds: 0.0 };
            let checkpoint = Checkpoint { progress, tensors: BTreeMap::new() };
            checkpoint.save(folder)?;
            checkpoint
        } else if job.resume && Checkpoint::exists(folder) {
            let mut checkpoint = Checkpoint::load(folder)?;
            check_resumable(folder, &identity, &checkpoint.progress.identity)?;
            on_event(Event::Note("Resuming from the checkpoint."));
            let progress = &mut checkpoint.progress;
            if progress.networks.is_empty() {
                progress.builds = vec![build];
                checkpoint.tensors.clear();
            } else if !progress.builds.contains(&build) {
                on_event(Event::Note("Another build of latentloc began this run."));
                progress.builds.push(build);
            }
            checkpoint
        } else {
            bail!(
                "{} holds files, but no run to resume; choose another --out",
                folder.path().display()
            );
        };
        let history = checkpoint
            .progress
            .networks
            .iter()
            .flat_map(|network| network.history.clone())
            .collect();
        let now = Instant::now();
        let shared = Shared {
            on_event,
            checkpoint,
            history,
            kept_shares: Vec::new(),
            saved_at: now,
            drawn_at: now,
        };
        // A GPU has one random state, and a graph cannot be captured beside other work.
        let turns = Turns::new(if job.device == Device::Cpu { job.threads } else { 1 });
        Ok(Self { job, folder, turns, failure: OnceLock::new(), shared: Mutex::new(shared) })
    }

    pub fn show(&self, event: Event) {
        (self.shared().on_event)(event);
    }

    /// The time since the last checkpoint does not count as this run's.
    pub fn restart_clock(&self) {
        self.shared().saved_at = Instant::now();
    }

    pub fn builds(&self) -> Vec<String> {
        self.shared().checkpoint.progress.builds.clone()
    }

    pub fn finish(&self) -> Result<Timings> {
        let mut shared = self.shared();
        shared.write_history(self.folder)?;
        let Progress { networks, seconds, .. } = &shared.checkpoint.progress;
        Ok(Timings {
            steps: networks.iter().map(|network| network.cursor.steps_taken).sum(),
            steps_s: networks.iter().fold(0.0, |sum, network| sum + network.cursor.seconds),
            fit_s: seconds + shared.saved_at.elapsed().as_secs_f64(),
            predict_s: 0.0,
        })
    }

    fn shared(&self) -> MutexGuard<'_, Shared<'a>> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn check_may_go_on(&self) -> Result<()> {
        if self.job.stop.load(Ordering::Relaxed) {
            let path = self.folder.path().to_string_lossy();
            let device = self
                .job
                .device_flag
                .map(|choice| format!(" --device {choice}"))
                .unwrap_or_default();
            bail!(Stopped(format!(
                "Saved. Go on with: latentloc train --resume --out {}{device} --threads {}",
                shlex::try_quote(&path)?,
                self.job.threads
            )));
        }
        self.failure.get().map_or(Ok(()), |failure| Err(anyhow!("{failure}")))
    }

    fn train_from_deposit(&self, trainer: &Trainer, layout: &str, turn: Turn) -> Result<()> {
        self.check_may_go_on()?;
        let name = PhaseName { stage: trainer.stage, member: trainer.member, part: Part::Main };
        let (stored, state) = self.shared().withdraw(name, layout);
        if stored.is_some() {
            trainer.objective.network.load(|weight| state.get(weight))?;
        }
        let fresh = || NetworkProgress {
            name,
            layout: layout.into(),
            cursor: Cursor::default(),
            history: Vec::new(),
        };
        let progress = stored.unwrap_or_else(fresh);
        let mut cursor = progress.cursor.clone();
        let mut entry = Entry {
            journal: self,
            trainer,
            progress,
            turn: Some(turn),
            deposited_at: Instant::now(),
        };
        trainer.run(&mut cursor, &state, &mut entry)?;

        entry.deposit(&cursor, BTreeMap::new());
        if trainer.stage == Stage::Fit {
            let kept = cursor.kept_steps.iter().zip(trainer.phases);
            self.shared().kept_shares =
                kept.map(|(&step, phase)| step as f64 / phase.steps as f64).collect();
        }
        Ok(())
    }
}

impl Journal for RunJournal<'_> {
    fn note(&self, text: &str) {
        self.show(Event::Note(text));
    }

    fn wait_for_turn(&self) -> Turn<'_> {
        self.turns.wait()
    }

    fn train(&self, trainer: &Trainer, layout: &str, turn: Turn) -> Result<()> {
        let outcome = self.train_from_deposit(trainer, layout, turn);
        outcome.inspect_err(|error| _ = self.failure.set(format!("{error:#}")))
    }

    fn kept_shares(&self) -> Vec<f64> {
        self.shared().kept_shares.clone()
    }
}

impl Shared<'_> {
    /// The network's last deposit, and its tensors by their own names.
    ///
    /// Another build may number the access points or places otherwise, or have other layers, and
    /// another device may stack the members. Such weights would mean something else, and are dropped.
    fn withdraw(
        &mut self,
        name: PhaseName,
        layout: &str,
    ) -> (Option<NetworkProgress>, BTreeMap<String, Tensor>) {
        let Checkpoint { progress, tensors } = &mut self.checkpoint;
        let is_unusable = |stored: &mut NetworkProgress| {
            let is_stacked_otherwise = stored.name.stage == name.stage
                && stored.name.member.is_some() != name.member.is_some();
            is_stacked_otherwise || (stored.name == name && stored.layout != layout)
        };
        for NetworkProgress { name, .. } in progress.networks.extract_if(.., is_unusable) {
            tensors.retain(|key, _| !key.starts_with(&prefix_of(name)));
            self.history.retain(|record| {
                (record.phase.stage, record.phase.member) != (name.stage, name.member)
            });
            (self.on_event)(Event::Note(&format!(
                "The stored weights do not fit this build's model or device, so training starts again at `{name}`."
            )));
        }
        let own = |(key, tensor): (&String, &Tensor)| {
            Some((key.strip_prefix(&prefix_of(name))?.to_owned(), tensor.shallow_clone()))
        };
        (
            progress.networks.iter().find(|stored| stored.name == name).cloned(),
            tensors.iter().filter_map(own).collect(),
        )
    }

    /// Network by network, however their records came in.
    fn write_history(&mut self, folder: &RunFolder) -> Result<()> {
        self.history
            .sort_by_key(|record| (record.phase.stage == Stage::Refit, record.phase.member));
        history::write(folder, &self.history)
    }
}

/// What the names of a network's tensors start with in the checkpoint.
fn prefix_of(name: PhaseName) -> String {
    format!("{name}/")
}

impl Entry<'_, '_> {
    /// `state` is the optimiser's, in the middle of a phase.
    fn deposit(&mut self, cursor: &Cursor, state: BTreeMap<String, Tensor>) {
        self.progress.cursor = cursor.clone();
        let prefix = prefix_of(self.progress.name);
        let all = self.trainer.objective.network.weights().into_iter().chain(state);
        let copies: Vec<_> = all
            .map(|(name, tensor)| {
                (format!("{prefix}{name}"), tensor.detach().to(Device::Cpu).copy())
            })
            .collect();

        let Checkpoint { progress, tensors } = &mut self.journal.shared().checkpoint;
        tensors.retain(|name, _| !name.starts_with(&prefix));
        tensors.extend(copies);
        progress.networks.retain(|network| network.name != self.progress.name);
        progress.networks.push(self.progress.clone());
        self.deposited_at = Instant::now();
    }
}

impl Observer for Entry<'_, '_> {
    fn note(&mut self, text: &str) {
        self.journal.note(text);
    }

    fn record(&mut self, record: Record) -> Result<()> {
        let mut shared = self.journal.shared();
        (shared.on_event)(Event::Record(&record));
        shared.history.push(record.clone());
        self.progress.history.push(record);
        if shared.drawn_at.elapsed() >= REDRAW_EVERY {
            shared.write_history(self.journal.folder)?;
            shared.drawn_at = Instant::now();
            // The other networks need not wait for the drawing.
            drop(shared);
            report::draw_losses(self.journal.folder, self.journal.job.dataset.units.error_unit())?;
        }
        Ok(())
    }

    fn stepped(
        &mut self,
        cursor: &Cursor,
        state: &dyn Fn() -> BTreeMap<String, Tensor>,
    ) -> Result<()> {
        let RunJournal { job, folder, .. } = *self.journal;
        let outcome = self.journal.check_may_go_on();
        let must_stop = outcome.as_ref().is_err_and(|error| error.is::<Stopped>());
        let deposits = must_stop
            || self.deposited_at.elapsed() >= job.checkpoint_every / DEPOSITS_PER_CHECKPOINT;
        if deposits {
            self.deposit(cursor, state());
        }

        let mut shared = self.journal.shared();
        let phase = &self.trainer.phases[cursor.kept_steps.len()];
        (shared.on_event)(Event::Step {
            phase: self.trainer.name_of(phase),
            step: cursor.step,
            steps: phase.stop_at,
        });
        if must_stop || (deposits && shared.saved_at.elapsed() >= job.checkpoint_every) {
            let since_saved = std::mem::replace(&mut shared.saved_at, Instant::now()).elapsed();
            shared.checkpoint.progress.seconds += since_saved.as_secs_f64();
            shared.checkpoint.save(folder)?;
        }
        if must_stop {
            shared.write_history(folder)?;
        }
        drop(shared);
        outcome?;
        self.turn = self.turn.take().map(Turn::renewed);
        Ok(())
    }
}
