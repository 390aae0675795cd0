//! `bench`.

use anyhow::{Result, ensure};

use super::{
    args::BenchArgs,
    display::{bar, cautions, note, print},
    signals::Signals,
};
use crate::{
    bench::{self, Bench, Event, Plan},
    run,
};

pub fn bench(args: &BenchArgs) -> Result<()> {
    let signals = Signals::catch()?;
    let plan = Plan::load(&args.plan)?;
    let datasets = plan.load_datasets(&note)?;
    let bar = bar().with_prefix("trials");
    let bench = Bench {
        plan: &plan,
        out: &args.out,
        on_slurm: args.slurm,
        device: args.device,
        jobs: args.jobs.map(usize::from),
        stop: signals.defer(),
    };
    let results = bench::run(&bench, datasets, &|event| match event {
        Event::Note(text) => bar.suspend(|| note(text)),
        Event::Progress { done, trials, running } => {
            bar.set_length(trials as u64);
            bar.set_position(done as u64);
            bar.set_message(running.to_owned());
        }
    })?;
    drop(bar);
    let printed = print(format!(
        "{}{}\nReport: {}\n",
        results.table.plain(),
        cautions(&results.cautions),
        args.out.join(run::REPORT).display()
    ));
    ensure!(
        results.failures.is_empty(),
        "{} trial(s) failed:\n{}",
        results.failures.len(),
        results.failures.join("\n")
    );
    printed
}
