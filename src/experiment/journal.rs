//! Keeps the run folder up with training, so that it can be watched and resumed.

use std::{
    collections::BTreeMap,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use tch::Tensor;

use super::{Event, Job, Stopped, check_resumable};
use crate::{
    method::Journal,
    report,
    run::{Checkpoint, Identity, Progress, RunFolder, Timings, history, this_build},
    train::{Cursor, Observer, PhaseName, Record, Trainer},
};

const REDRAW_EVERY: Duration = Duration::from_secs(4);

pub struct RunJournal<'a> {
    job: &'a Job<'a>,
    folder: &'a RunFolder,
    on_event: &'a mut dyn FnMut(Event),
    checkpoint: Checkpoint,
    networks_trained: usize,
    /// How far into each phase the first network's kept weights came from.
    kept_shares: Vec<f64>,
    saved_at: Instant,
    drawn_at: Instant,
}

/// The journal while one network trains.
struct Entry<'a, 'b> {
    journal: &'a mut RunJournal<'b>,
    trainer: &'a Trainer<'a>,
}

impl<'a> RunJournal<'a> {
    /// Starts from the folder's checkpoint, or writes its first.
    pub fn open(
        job: &'a Job,
        folder: &'a RunFolder,
        identity: Identity,
        on_event: &'a mut dyn FnMut(Event),
    ) -> Result<Self> {
        let build = this_build()?.to_owned();
        let checkpoint = if folder.is_unused() {
            let progress = Progress {
                identity,
                cursors: Vec::new(),
                layouts: Vec::new(),
                builds: vec![build],
                history: Vec::new(),
                seconds: 0.0,
            };
            let checkpoint = Checkpoint { progress, tensors: BTreeMap::new() };
            checkpoint.save(folder)?;
            checkpoint
        } else if job.resume && Checkpoint::exists(folder) {
            let mut checkpoint = Checkpoint::load(folder)?;
            check_resumable(folder, &identity, &checkpoint.progress.identity)?;
            on_event(Event::Note("Resuming from the checkpoint."));
            let progress = &mut checkpoint.progress;
            if progress.cursors.is_empty() {
                progress.builds = vec![build];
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
        let now = Instant::now();
        Ok(Self {
            job,
            folder,
            on_event,
            checkpoint,
            networks_trained: 0,
            kept_shares: Vec::new(),
            saved_at: now,
            drawn_at: now,
        })
    }

    pub fn builds(&self) -> &[String] {
        &self.checkpoint.progress.builds
    }

    /// Another build may number the access points or places otherwise, or have other layers. Its
    /// weights would then load without complaint, or not at all, and mean something else.
    fn discard_unless_laid_out_as(&mut self, layout: &str, first_phase: PhaseName) {
        let index = self.networks_trained;
        let progress = &mut self.checkpoint.progress;
        let is_begun = index < progress.cursors.len();
        if is_begun && progress.layouts.get(index).is_none_or(|stored| stored != layout) {
            progress.cursors.truncate(index);
            progress.layouts.truncate(index);
            let records = progress.history.iter().take_while(|record| record.phase != first_phase);
            progress.history.truncate(records.count());
            (self.on_event)(Event::Note(&format!(
                "The stored weights do not fit this build's model, so training starts again at `{first_phase}`."
            )));
        }
    }

    pub fn finish(&self) -> Result<Timings> {
        let Progress { cursors, history, seconds, .. } = &self.checkpoint.progress;
        history::write(self.folder, history)?;
        Ok(Timings {
            steps: cursors.iter().map(|cursor| cursor.steps_taken).sum(),
            steps_s: cursors.iter().fold(0.0, |sum, cursor| sum + cursor.seconds),
            fit_s: seconds + self.saved_at.elapsed().as_secs_f64(),
            predict_s: 0.0,
        })
    }
}

impl Journal for RunJournal<'_> {
    fn train(&mut self, trainer: &Trainer, layout: &str) -> Result<()> {
        self.discard_unless_laid_out_as(layout, trainer.name_of(&trainer.phases[0]));
        let index = self.networks_trained;
        let network = trainer.objective.network;
        let Checkpoint { progress, tensors } = &mut self.checkpoint;
        let stored_name = |name: &str| format!("network{index}.{name}");
        if index < progress.cursors.len() {
            network.load(|name| tensors.get(&stored_name(name)))?;
        } else {
            progress.cursors.push(Cursor::default());
            progress.layouts.push(layout.into());
        }
        let mut cursor = progress.cursors[index].clone();
        let state =
            tensors.iter().map(|(name, tensor)| (name.clone(), tensor.shallow_clone())).collect();
        // These are the live weights, so every later checkpoint has them as they then are.
        for (name, weight) in network.weights() {
            tensors.insert(stored_name(&name), weight);
        }
        trainer.run(&mut cursor, &state, &mut Entry { journal: self, trainer })?;

        if index == 0 {
            let kept = cursor.kept_steps.iter().zip(trainer.phases);
            self.kept_shares =
                kept.map(|(&step, phase)| step as f64 / phase.steps as f64).collect();
        }
        self.checkpoint.progress.cursors[index] = cursor;
        self.networks_trained += 1;
        Ok(())
    }

    fn networks_trained(&self) -> usize {
        self.networks_trained
    }

    fn kept_shares(&self) -> &[f64] {
        &self.kept_shares
    }
}

impl Observer for Entry<'_, '_> {
    fn note(&mut self, text: &str) {
        (self.journal.on_event)(Event::Note(text));
    }

    fn record(&mut self, record: Record) -> Result<()> {
        let journal = &mut *self.journal;
        (journal.on_event)(Event::Record(&record));
        journal.checkpoint.progress.history.push(record);
        if journal.drawn_at.elapsed() >= REDRAW_EVERY {
            history::write(journal.folder, &journal.checkpoint.progress.history)?;
            report::draw_losses(journal.folder)?;
            journal.drawn_at = Instant::now();
        }
        Ok(())
    }

    fn stepped(
        &mut self,
        cursor: &Cursor,
        state: &dyn Fn() -> BTreeMap<String, Tensor>,
    ) -> Result<()> {
        let journal = &mut *self.journal;
        let phase = &self.trainer.phases[cursor.kept_steps.len()];
        let steps = phase.stop_at;
        (journal.on_event)(Event::Step {
            phase: self.trainer.name_of(phase),
            step: cursor.step,
            steps,
        });

        let must_stop = journal.job.stop.load(Ordering::Relaxed);
        if must_stop || journal.saved_at.elapsed() >= journal.job.checkpoint_every {
            let Checkpoint { progress, tensors } = &mut journal.checkpoint;
            progress.cursors[journal.networks_trained] = cursor.clone();
            progress.seconds +=
                std::mem::replace(&mut journal.saved_at, Instant::now()).elapsed().as_secs_f64();
            tensors.extend(state());
            journal.checkpoint.save(journal.folder)?;
        }
        if must_stop {
            history::write(journal.folder, &journal.checkpoint.progress.history)?;
            let path = journal.folder.path().to_string_lossy();
            bail!(Stopped(format!(
                "Saved. Go on with: latentloc train --resume --out {}",
                shlex::try_quote(&path)?
            )));
        }
        Ok(())
    }
}
