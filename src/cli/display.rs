//! Results on standard output; progress and notes on standard error.

use std::{
    io::{self, Write},
    time::{Duration, Instant},
};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{
    experiment::Event,
    metrics::Metric,
    train::{Curve, PhaseName, Quantity},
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

/// A bar on a terminal, and a line now and then elsewhere.
pub struct TrainingDisplay {
    bar: ProgressBar,
    phase: Option<PhaseName>,
    loss: String,
    validation: String,
    logged_at: Instant,
}

impl TrainingDisplay {
    pub fn new() -> Self {
        Self {
            bar: bar(),
            phase: None,
            loss: String::new(),
            validation: String::new(),
            logged_at: Instant::now(),
        }
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Note(text) => self.bar.suspend(|| note(text)),
            Event::Record(record) => {
                if Some(record.phase) != self.phase {
                    self.validation.clear();
                }
                self.loss =
                    format!("loss {:.3}", record.figures[&Curve::Training(Quantity::TotalLoss)]);
                let mut figures = [
                    Quantity::Metric(Metric::Mean2d),
                    Quantity::Metric(Metric::RoomPct),
                    Quantity::TotalLoss,
                ]
                .into_iter()
                .filter_map(|name| {
                    Some((name.clone(), record.figures.get(&Curve::Validation(name))?))
                });
                if let Some((name, value)) = figures.next() {
                    self.validation = format!(", validation {name} {value:.2}");
                }
                self.bar.set_message(format!("{}{}", self.loss, self.validation));
            }
            Event::Step { phase, step, steps } => {
                if Some(phase) != self.phase {
                    self.phase = Some(phase);
                    self.validation.clear();
                    self.bar.reset();
                    self.bar.set_length(steps as u64);
                    self.bar.set_prefix(phase.to_string());
                }
                self.bar.set_position(step as u64);
                if step == steps || (self.bar.is_hidden() && self.logged_at.elapsed() >= LOG_EVERY)
                {
                    self.bar.suspend(|| {
                        note(&format!(
                            "{phase:<6} step {step}/{steps}: {}{}",
                            self.loss, self.validation
                        ))
                    });
                    self.logged_at = Instant::now();
                }
            }
        }
    }
}
