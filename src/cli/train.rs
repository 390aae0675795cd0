//! `train`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{
    args::{SettingsArgs, TrainArgs},
    display::{TrainingDisplay, cautions, note, print},
    signals::Signals,
};
use crate::{
    backend::{self, DeviceChoice},
    experiment::{self, Job},
    method,
    metrics::Metric,
    report,
    run::{self, RunFolder},
    settings::{Layers, Settings},
    survey::{Dataset, Inspection},
};

const HEADLINE: [Metric; 7] = [
    Metric::Mean2d,
    Metric::Median2d,
    Metric::P952d,
    Metric::Mean3d,
    Metric::BuildingFloorPct,
    Metric::RoomPct,
    Metric::Coverage90,
];

pub fn train(args: TrainArgs) -> Result<()> {
    let signals = Signals::catch()?;
    // A bare --resume takes whatever it is not told from the run itself.
    let stored = |name| {
        args.out
            .as_ref()
            .map(|out| RunFolder::at(out).file(name))
            .filter(|file| args.resume && file.exists())
    };
    let settings = match stored(run::CONFIG).filter(|_| args.settings == SettingsArgs::default()) {
        Some(config) => Layers::default().file(&config)?.resolve()?,
        None => resolve(&args.settings)?,
    };
    method::named_in(&settings)?;
    let data = args
        .data
        .clone()
        .or_else(|| stored(run::DATASET))
        .or((!args.resume).then(|| PathBuf::from("demo")));
    let data = data.context(
        "there is no run to resume in --out yet; give the first command again, with --resume",
    )?;
    let device = backend::select(args.device)?;
    let threads = backend::threads::use_threads(args.threads.map(usize::from));

    let dataset = Dataset::load(&data, args.test.as_deref(), &args.reading.conventions(), &note)?;
    let inspection = Inspection::of(&dataset);
    inspection.understanding().iter().for_each(|line| note(line));
    inspection.losses().iter().for_each(|line| note(&format!("Note   {line}")));
    note(&format!("Device {}, {threads} thread(s)", backend::describe(device)));

    let TrainArgs { out, resume, checkpoint_every, .. } = args;
    let job = Job {
        dataset: &dataset,
        inspection: &inspection,
        settings: &settings,
        device,
        device_flag: Some(args.device).filter(|&choice| choice != DeviceChoice::Auto),
        threads,
        out: out.as_deref(),
        resume,
        checkpoint_every,
        stop: signals.defer(),
    };
    let mut display = TrainingDisplay::new();
    let (folder, summary) = experiment::run(&job, &mut |event| display.show(event))?;
    drop(display);

    let table = report::metrics_table(&summary, |name| HEADLINE.contains(&name));
    let table = if table.rows.is_empty() {
        cautions(&summary.cautions)
    } else {
        table.plain() + &cautions(&summary.cautions) + "\n"
    };
    print(format!(
        "{table}Model and plots: {}\nReport:          {}\n",
        folder.path().display(),
        folder.file(run::REPORT).display()
    ))
}

fn resolve(args: &SettingsArgs) -> Result<Settings> {
    let mut layers = Layers::default();
    if let Some(name) = &args.preset {
        layers = layers.preset(name)?;
    }
    if let Some(path) = &args.config {
        layers = layers.file(path)?;
    }
    let flags = [
        ("seed", args.seed.map(toml::Value::from)),
        ("train.epochs", args.epochs.map(Into::into)),
        ("train.steps", args.steps.map(Into::into)),
        ("train.batch_size", args.batch_size.map(Into::into)),
        ("train.learning_rate", args.learning_rate.map(Into::into)),
        ("train.optimizer", args.optimizer.clone().map(Into::into)),
    ];
    layers = args.set.iter().try_fold(layers, |layers, text| layers.assignment(text))?;
    let mut given = flags.into_iter().filter_map(|(key, value)| Some((key, value?)));
    given.try_fold(layers, |layers, (key, value)| layers.set(key, value))?.resolve()
}
