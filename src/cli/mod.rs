//! Flags, progress display and exit status.

mod about;
mod apply;
mod args;
mod bench;
mod data;
mod display;
mod evaluate;
mod plot;
mod signals;
mod stream;
mod train;

use std::{
    io,
    panic::{self, AssertUnwindSafe},
};

use anyhow::{Result, anyhow};
use clap::Parser;

use crate::{backend, experiment::Stopped, settings::UsageError};
use args::{Cli, Command};
use display::note;

const FAILED: u8 = 1;
const BAD_USAGE: u8 = 2;
const RESUME_ME: u8 = 75;

/// The whole command line program.
pub fn main() -> ! {
    backend::process::exit_at_once(exit_status(Cli::parse()))
}

fn exit_status(cli: Cli) -> u8 {
    let Err(error) = without_panics(|| cli.command.map_or_else(about::version, run)) else {
        return 0;
    };
    let is_closed_pipe = |cause: &(dyn std::error::Error + 'static)| {
        cause
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    };
    if error.chain().any(is_closed_pipe) {
        0
    } else if let Some(stopped) = error.downcast_ref::<Stopped>() {
        note(&stopped.0);
        RESUME_ME
    } else {
        note(&format!("error: {error:#}"));
        if error.is::<UsageError>() { BAD_USAGE } else { FAILED }
    }
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Train(args) => train::train(*args),
        Command::Predict(args) => apply::predict(&args),
        Command::Evaluate(args) => evaluate::evaluate(&args),
        Command::Encode(args) => apply::encode(&args),
        Command::Reconstruct(args) => apply::reconstruct(&args),
        Command::Sample(args) => apply::sample(&args),
        Command::Inspect(args) => data::inspect(&args),
        Command::Convert(args) => data::convert(&args),
        Command::Simulate(args) => data::simulate(&args),
        Command::Export(args) => apply::export(&args),
        Command::Completions { shell } => about::completions(shell),
        Command::Bench(args) => bench::bench(&args),
        Command::Plot(args) => plot::plot(args),
    }
}

/// tch reports libtorch's errors, a full GPU among them, by panicking.
fn without_panics(work: impl FnOnce() -> Result<()>) -> Result<()> {
    let message = |payload: &(dyn std::any::Any + Send)| {
        payload.downcast_ref::<String>().cloned().unwrap_or_default()
    };
    let is_out_of_memory =
        |text: &str| text.contains("out of memory") || text.contains("allocate memory");
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !is_out_of_memory(&message(info.payload())) {
            usual_hook(info);
        }
    }));
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| match is_out_of_memory(&message(&*payload)) {
        true => Err(anyhow!("out of memory; lower --batch-size, the layers' widths or head.most_places, or free the device")),
        false => Err(anyhow!("this is a bug in latentloc; please report it with the lines above")),
    })
}
