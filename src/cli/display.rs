//! Results on standard output; progress and notes on standard error.

use std::{
    collections::HashMap,
    io::{self, Write},
    time::{Duration, Instant},
};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{
    experiment::Event,
    metrics::Metric,
    train::{Curve, PhaseName, Quantity, Record},
};

/// How often a log file gets a line.
const LOG_EVERY: Duration = Duration::from_secs(15);

pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(bytes.as_ref())?;
    Ok(out.flush()?)
}

/// Labels from a file must not steer the terminal, and a closed terminal must not end a run.
pub fn note(text: &str) {
    _ = writeln!(io::stderr(), "{}", inert(text));
}

pub fn inert(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}

/// The lines that stand below a table of figures.
pub fn cautions(lines: &[String]) -> String {
    lines.iter().map(|line| format!("Caution  {}\n", inert(line))).collect()
}

pub fn bar() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{prefix:<6} {bar:28} {pos}/{len} {eta:>3} left  {wide_msg}");
    ProgressBar::new(0)
        .with_style(style.expect("the template is valid"))
        .with_finish(ProgressFinish::AndClear)
}

/// One bar for all the networks on a terminal, and a line now and then elsewhere.
pub struct TrainingDisplay {
    bar: ProgressBar,
    phases: HashMap<PhaseName, PhaseProgress>,
    logged_at: Instant,
}

#[derive(Default)]
struct PhaseProgress {
    step: usize,
    steps: usize,
    loss: String,
    validation: String,
}

impl TrainingDisplay {
    pub fn new() -> Self {
        Self { bar: bar().with_prefix("train"), phases: HashMap::new(), logged_at: Instant::now() }
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Note(text) => self.bar.suspend(|| note(text)),
            Event::Record(record) => self.show_record(record),
            Event::Step { phase, step, steps } => self.show_step(phase, step, steps),
        }
    }

    fn show_record(&mut self, record: &Record) {
        let has_validation = self
            .phases
            .values()
            .any(|phase| phase.step < phase.steps && !phase.validation.is_empty());
        let progress = self.phases.entry(record.phase).or_default();
        progress.loss =
            format!("loss {:.3}", record.figures[&Curve::Training(Quantity::TotalLoss)]);
        let shown = [
            Quantity::Metric(Metric::Mean2d),
            Quantity::Metric(Metric::RoomPct),
            Quantity::TotalLoss,
        ];
        for name in shown.into_iter().rev() {
            if let Some(value) = record.figures.get(&Curve::Validation(name.clone())) {
                progress.validation = format!(", validation {name} {value:.2}");
            }
        }
        // The network that is validated has the most to say.
        if !has_validation || !progress.validation.is_empty() {
            self.bar.set_message(format!("{}{}", progress.loss, progress.validation));
        }
    }

    fn show_step(&mut self, phase: PhaseName, step: usize, steps: usize) {
        let progress = self.phases.entry(phase).or_default();
        progress.step = step;
        progress.steps = steps;
        if step == steps || (self.bar.is_hidden() && self.logged_at.elapsed() >= LOG_EVERY) {
            let line =
                format!("{phase:<6} step {step}/{steps}: {}{}", progress.loss, progress.validation);
            self.bar.suspend(|| note(&line));
            self.logged_at = Instant::now();
        }
        self.bar.set_length(self.phases.values().map(|phase| phase.steps as u64).sum());
        self.bar.set_position(self.phases.values().map(|phase| phase.step as u64).sum());
    }
}
