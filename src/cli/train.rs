//! `train`.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};

use super::{
    args::{SettingsArgs, TrainArgs},
    display::{TrainingDisplay, cautions, note, print},
    signals::Signals,
};
use crate::{
    backend::{self, DeviceChoice},
    experiment::{self, Job, OutsideCommand},
    method,
    metrics::Metric,
    report,
    run::{self, Lineage, ModelFile, RunFolder},
    settings::{Layers, Settings, UsageError},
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
    let from = match (&args.from, &args.out) {
        (None, Some(out)) if args.resume => stored_parent(&RunFolder::at(out))?,
        (from, _) => from.clone(),
    };
    let parent = from.as_ref().map(RunFolder::at);
    let model = parent.as_ref().map(ModelFile::read).transpose()?;
    let settings = match stored(run::CONFIG).filter(|_| args.settings == SettingsArgs::default()) {
        Some(config) => Layers::default().file(&config)?.resolve()?,
        None => resolve(&args.settings, parent.as_ref())?,
    };
    method::named_in(&settings)?;
    let data = args
        .data
        .clone()
        .or_else(|| stored(run::DATASET))
        .or((!args.resume && from.is_none()).then(|| PathBuf::from("demo")));
    ensure!(
        data.is_some() || from.is_none(),
        UsageError("--from needs DATA: the new scans".into())
    );
    let data = data.context(
        "there is no run to resume in --out yet; give the first command again, with --resume",
    )?;
    // An outside method has the GPU to itself.
    let device =
        backend::select(if args.outside.is_some() { DeviceChoice::Cpu } else { args.device })?;
    let threads = backend::threads::use_threads(args.threads.map(usize::from));

    let hints = model.map(|model| (model.data.hints(&model.features.vocabulary), model.data.units));
    let hints = hints.as_ref().map(|(hints, units)| (hints, *units));
    let dataset =
        Dataset::load_for(hints, &data, args.test.as_deref(), &args.reading.conventions(), &note)?;
    let inspection = Inspection::of(&dataset);
    inspection.understanding().iter().for_each(|line| note(line));
    inspection.losses().iter().for_each(|line| note(&format!("Note   {line}")));
    note(&format!("Device {}, {threads} thread(s)", backend::describe(device)));

    let read_command =
        |path: &PathBuf| anyhow::Ok(serde_json::from_slice::<OutsideCommand>(&fs::read(path)?)?);
    let command = args.outside.as_ref().map(read_command).transpose()?;
    let TrainArgs { out, resume, checkpoint_every, .. } = args;
    let job = Job {
        dataset: &dataset,
        inspection: &inspection,
        settings: &settings,
        device,
        device_flag: Some(args.device).filter(|&choice| choice != DeviceChoice::Auto),
        threads,
        out: out.as_deref(),
        from: from.as_deref(),
        command: command.as_ref(),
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

/// The run that the one in `folder` was told to update. The update protocol trains its own.
fn stored_parent(folder: &RunFolder) -> Result<Option<PathBuf>> {
    let Some(lineage) = Lineage::read(folder)? else { return Ok(None) };
    Ok(folder.identity()?.data.parent.map(|_| lineage.run))
}

/// The parent's settings, less its choice of scans. Every new scan is learnt from.
fn inherited(parent: &RunFolder, args: &SettingsArgs) -> Result<Layers> {
    let mut table = toml::Table::try_from(parent.settings()?)?;
    table.remove("data");
    let layers = Layers::default().table(table)?.set("data.test_fraction", 0.0)?;
    // A length that the user gives is that of the update itself.
    match args.steps.or(args.epochs) {
        Some(_) => layers.set("train.update_share", 1.0),
        None => Ok(layers),
    }
}

fn resolve(args: &SettingsArgs, parent: Option<&RunFolder>) -> Result<Settings> {
    let mut layers = parent.map_or(Ok(Layers::default()), |parent| inherited(parent, args))?;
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
