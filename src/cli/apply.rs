//! The commands that work from a run folder.

use std::{fs, path::Path, sync::OnceLock};

use anyhow::{Context, Result, ensure};

use super::{
    args::{EvaluateArgs, ExportArgs, ModelArgs, PlotArgs, SampleArgs, ScansArgs},
    display::{cautions, note, print},
    stream::{Model, Rows, report_reading, stream},
};
use crate::{
    backend::{self, derive_seed},
    experiment::answer_cautions,
    export,
    locate::Locator,
    metrics,
    report::{
        self,
        text_table::{TextTable, figure},
    },
    run::{ModelFile, RunFolder, as_text, predictions, samples, to_csv, write_atomically},
    survey::{self, Label, comparison, in_words},
};

const SAMPLES_PER_BATCH: usize = 256;

pub fn predict(args: &ScansArgs) -> Result<()> {
    let model = load(&args.model)?;
    model.locator.check_can_locate()?;
    let atlas = model.locator.features().atlas.clone();
    // The first scans settle which columns there are.
    let format = OnceLock::new();
    let format_for =
        |labels: &[Label]| *format.get_or_init(|| predictions::Format::of(&atlas, labels));
    stream(
        args,
        model,
        |labels| format_for(labels).header(),
        |locator, labels, scans| {
            let format = format_for(labels);
            let answers = locator.locate(scans)?;
            Ok(labels
                .iter()
                .zip(&answers)
                .map(|(label, answer)| format.cells(label, answer))
                .collect())
        },
    )
}

pub fn encode(args: &ScansArgs) -> Result<()> {
    let model = load(&args.model)?;
    let code_size = model.locator.autoencoder()?.encoder.code_size() as usize;
    let header = ["scan".into()].into_iter().chain(samples::code_columns(code_size));
    stream(
        args,
        model,
        |_| header.collect(),
        |locator, labels, scans| {
            Ok(numbered(labels.iter().map(predictions::scan_id), locator.codes(scans)?, |value| {
                value.to_string()
            }))
        },
    )
}

pub fn reconstruct(args: &ScansArgs) -> Result<()> {
    let model = load(&args.model)?;
    model.locator.decoder()?;
    let header = levels_header(&model.locator);
    stream(
        args,
        model,
        |_| header,
        |locator, labels, scans| {
            Ok(numbered(
                labels.iter().map(predictions::scan_id),
                locator.reconstruct(scans)?,
                level_cell,
            ))
        },
    )
}

pub fn sample(args: &SampleArgs) -> Result<()> {
    let Model { locator, .. } = load(&args.model)?;
    locator.check_can_sample()?;
    print(to_csv([levels_header(&locator)]))?;
    for first in (0..args.count).step_by(SAMPLES_PER_BATCH) {
        let levels = locator.sample(
            SAMPLES_PER_BATCH.min(args.count - first),
            derive_seed(args.seed, first as u64),
        )?;
        print(to_csv(numbered(
            (first + 1..).map(|number| number.to_string()),
            levels,
            level_cell,
        )))?;
    }
    Ok(())
}

pub fn evaluate(args: &EvaluateArgs) -> Result<()> {
    let Model { locator, facts, .. } = load(&args.model)?;
    locator.check_can_locate()?;
    let vocabulary = &locator.features().vocabulary;
    let shown = args.data.display();
    let (survey, title) = survey::load_for_scoring(
        &args.data,
        &args.reading.conventions(),
        &facts.hints(vocabulary),
        facts.units,
        &note,
    )?;
    let mut matcher = vocabulary.matcher();
    matcher.meet(&survey);
    report_reading(&args.data, &survey, &matcher)?;

    let (answers, misses) = locator.score(&survey)?;
    let misses: Vec<_> = misses.into_iter().flatten().collect();
    let figures = metrics::summarise(&misses);
    ensure!(
        !figures.is_empty(),
        "{shown} has no labels that this model predicts; name their columns, as in --column NAME=x"
    );
    let surveyed: Vec<_> = locator.features().atlas.spots.iter().collect();
    let pairs = comparison::pairs(&survey, answers.iter().map(|answer| answer.spot.xy));
    comparison::check_labels(&surveyed, &survey, &pairs).with_context(|| shown.to_string())?;
    let mut oddities = in_words(comparison::label_cautions(&surveyed, &survey));
    oddities.extend(survey.misplaced_note());
    oddities.extend(answer_cautions(vocabulary, &survey, &answers));
    oddities.extend(facts.units.describe().filter(|_| facts.units.metre.is_some()));
    if survey.sha256() == facts.sha256 {
        oddities.push("the model was trained from these scans, so the figures flatter it".into());
    }
    note(&format!("Scored {} scans of {title}.", misses.len()));
    if args.json {
        cautions(&oddities).lines().for_each(note);
        return print(serde_json::to_string_pretty(&figures)? + "\n");
    }
    let mut table = TextTable::new([title, format!("{} scans", misses.len())], 1);
    table.rows = figures
        .into_iter()
        .map(|(name, value)| vec![name.to_string(), figure(Some(value))])
        .collect();
    print(table.plain() + &cautions(&oddities))
}

pub fn export(args: &ExportArgs) -> Result<()> {
    let is_onnx = args.file.extension().is_some_and(|extension| extension == "onnx");
    ensure!(
        is_onnx || !args.file.exists(),
        "{} exists and is no .onnx file, so it is left alone",
        args.file.display()
    );
    let (locator, facts) = ModelFile::load(&RunFolder::at(&args.run), tch::Device::Cpu)?;
    write_atomically(&args.file, &export::to_onnx(&locator, &facts.title, args.network_only)?)?;
    note(&format!("Wrote {}", args.file.display()));
    Ok(())
}

pub fn plot(args: &PlotArgs) -> Result<()> {
    let runs: Vec<RunFolder> = args.runs.iter().map(RunFolder::at).collect();
    for run in &runs {
        ensure!(run.has(crate::run::SURVEY), "{} is no run folder", run.path().display());
    }
    let usual = if runs.len() == 1 { runs[0].path() } else { Path::new("plots") };
    let out = RunFolder::at(args.out.as_deref().unwrap_or(usual));
    let is_own_folder =
        runs.len() == 1 && out.path().canonicalize().ok() == usual.canonicalize().ok();
    ensure!(
        is_own_folder || !out.has(crate::run::SURVEY),
        "{} holds another run's plots; choose another --out",
        out.path().display()
    );
    fs::create_dir_all(out.path())
        .with_context(|| format!("cannot create {}", out.path().display()))?;
    match &runs[..] {
        [run] => report::draw_run(run, &out)?,
        _ => report::draw_comparison(&runs, &out)?,
    }
    print(format!("Plots: {}\n", out.path().display()))
}

fn load(args: &ModelArgs) -> Result<Model> {
    let device = backend::select(args.device)?;
    let threads = backend::threads::use_threads(args.threads.map(usize::from));
    let folder = RunFolder::at(&args.run);
    let (locator, facts) = ModelFile::load(&folder, device)?;
    Ok(Model {
        locator,
        facts,
        folder,
        workers: if device == tch::Device::Cpu { threads } else { 1 },
    })
}

fn numbered(
    ids: impl Iterator<Item = String>,
    rows: Vec<Vec<f32>>,
    cell: fn(f32) -> String,
) -> Rows {
    ids.zip(rows)
        .map(|(id, values)| [id].into_iter().chain(values.into_iter().map(cell)).collect())
        .collect()
}

fn levels_header(locator: &Locator) -> Vec<String> {
    let names =
        locator.features().vocabulary.access_points.iter().map(|name| as_text(name).into_owned());
    ["scan".into()].into_iter().chain(names).collect()
}

fn level_cell(level: f32) -> String {
    if level.is_nan() { String::new() } else { format!("{level:.1}") }
}
