//! The commands that work from a run folder.

use std::{
    cell::OnceCell,
    fs,
    io::{self, Seek, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};

use super::{
    args::{EvaluateArgs, ExportArgs, ModelArgs, PlotArgs, SampleArgs, ScansArgs},
    display::{cautions, note, print},
};
use crate::{
    backend::{self, derive_seed},
    experiment::answer_cautions,
    export,
    features::{KnownScans, Matcher},
    locate::Locator,
    metrics,
    report::{
        self,
        text_table::{TextTable, figure},
    },
    run::{
        DataFacts, ModelFile, RunFolder, as_text, predictions, samples, to_csv, write_atomically,
    },
    survey::{self, FileNotes, Label, Survey, comparison, in_words},
};

/// Output beyond this waits in a temporary file.
const MAX_BYTES_HELD: usize = 1 << 20;
const SAMPLES_PER_BATCH: usize = 256;

type Rows = Vec<Vec<String>>;

pub fn predict(args: &ScansArgs) -> Result<()> {
    let (locator, facts) = load(&args.model)?;
    locator.check_can_locate()?;
    // The first scans settle which columns there are.
    let format = OnceCell::new();
    let format_for = |labels: &[Label]| {
        *format.get_or_init(|| predictions::Format::of(&locator.features().atlas, labels))
    };
    stream(
        args,
        &locator,
        &facts,
        |labels| format_for(labels).header(),
        |labels, scans| {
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
    let (locator, facts) = load(&args.model)?;
    let header = ["scan".into()]
        .into_iter()
        .chain(samples::code_columns(locator.autoencoder()?.encoder.code_size() as usize));
    stream(
        args,
        &locator,
        &facts,
        |_| header.collect(),
        |labels, scans| {
            Ok(numbered(labels.iter().map(predictions::scan_id), locator.codes(scans)?, |value| {
                value.to_string()
            }))
        },
    )
}

pub fn reconstruct(args: &ScansArgs) -> Result<()> {
    let (locator, facts) = load(&args.model)?;
    locator.decoder()?;
    stream(
        args,
        &locator,
        &facts,
        |_| levels_header(&locator),
        |labels, scans| {
            Ok(numbered(
                labels.iter().map(predictions::scan_id),
                locator.reconstruct(scans)?,
                level_cell,
            ))
        },
    )
}

pub fn sample(args: &SampleArgs) -> Result<()> {
    let (locator, _) = load(&args.model)?;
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
    let (locator, facts) = load(&args.model)?;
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

fn load(args: &ModelArgs) -> Result<(Locator, DataFacts)> {
    let device = backend::select(args.device)?;
    backend::threads::use_threads(args.threads.map(usize::from));
    ModelFile::load(&RunFolder::at(&args.run), device)
}

/// Prints a CSV row for each scan. Only a live
/// feed is answered as it goes: otherwise a bad line would leave half a table.
fn stream(
    args: &ScansArgs,
    locator: &Locator,
    facts: &DataFacts,
    header_for: impl FnOnce(&[Label]) -> Vec<String>,
    rows_for: impl Fn(&[Label], &KnownScans) -> Result<Rows>,
) -> Result<()> {
    let vocabulary = &locator.features().vocabulary;
    let mut matcher = vocabulary.matcher();
    let mut header_for = Some(header_for);
    let mut held = tempfile::spooled_tempfile(MAX_BYTES_HELD);
    let mut consume = |batch: &Survey, is_live: bool| {
        vocabulary.columns.check_matches(batch.columns)?;
        let mut rows = rows_for(&batch.labels, &matcher.scans_of(batch))?;
        // Each file numbers its own scans.
        for (row, label) in rows.iter_mut().zip(&batch.labels) {
            row.extend(batch.file_of(label).map(|file| as_text(file).into_owned()));
        }
        let mut header = header_for.take().map(|header_for| header_for(&batch.labels));
        if let Some(header) = header.as_mut().filter(|_| batch.files.len() > 1) {
            header.push("file".into());
        }
        let text = to_csv(header.into_iter().chain(rows));
        if is_live {
            print(text)
        } else {
            held.write_all(&text)
                .context("cannot hold the output; set TMPDIR to a folder with room")
        }
    };
    let hints = facts.hints(vocabulary);
    let survey = survey::stream_scans(
        &args.scans,
        &args.reading.conventions(),
        &hints,
        &note,
        &mut consume,
    )?;
    report_reading(&args.scans, &survey, &matcher)?;
    held.rewind()?;
    io::copy(&mut held, &mut io::stdout().lock())?;
    Ok(())
}

fn report_reading(path: &Path, survey: &Survey, matcher: &Matcher) -> Result<()> {
    survey.files.iter().take(3).for_each(|file| note(&file.to_string()));
    in_words(FileNotes::all_losses(&survey.files)).iter().for_each(|line| note(line));
    let (known, unknown) = matcher.known_and_unknown();
    ensure!(
        known > 0 || unknown == 0,
        "{} shares no access point with the model: it knows none of these {unknown}; is this the right survey?",
        path.display()
    );
    if unknown > 0 {
        note(&format!(
            "The model does not know {unknown} of these {} access points, and ignores them.",
            known + unknown
        ));
    }
    Ok(())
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
