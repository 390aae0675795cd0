//! The commands that work from a run folder.

use std::{path::PathBuf, sync::OnceLock};

use anyhow::{Result, ensure};

use super::{
    args::{ExportArgs, ModelArgs, SampleArgs, ScansArgs},
    display::{note, print},
    stream::{Model, stream},
};
use crate::{
    backend::{self, derive_seed},
    export::{self, Contents},
    run::{ModelFile, PlainTable, RunFolder, predictions, samples, to_csv, write_atomically},
    survey::{Label, Spot},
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
            let row = |(label, code): (&Label, Vec<f32>)| {
                [predictions::scan_id(label)]
                    .into_iter()
                    .chain(code.iter().map(f32::to_string))
                    .collect()
            };
            Ok(labels.iter().zip(locator.codes(scans)?).map(row).collect())
        },
    )
}

pub fn reconstruct(args: &ScansArgs) -> Result<()> {
    let model = load(&args.model)?;
    model.locator.decoder()?;
    let names = model.locator.features().vocabulary.access_points.clone();
    // The first scans settle which columns there are.
    let table = OnceLock::new();
    let table_for = |labels: &[Label]| table.get_or_init(|| PlainTable::new(&names, labels));
    stream(
        args,
        model,
        |labels| table_for(labels).header(),
        |locator, labels, scans| {
            let to_a_tenth = |input, dbm: f32| Some((input, (10.0 * dbm).round() / 10.0));
            let copies = locator.reconstruct(scans)?.filter_map(to_a_tenth);
            Ok(copies
                .iter()
                .zip(labels)
                .map(|(copy, label)| table_for(labels).row(copy, label))
                .collect())
        },
    )
}

pub fn sample(args: &SampleArgs) -> Result<()> {
    let Model { locator, .. } = load(&args.model)?;
    locator.check_can_sample()?;
    let features = locator.features();
    let labelled = |spot: Spot| Label { spot, ..Label::default() };
    let surveyed: Vec<Label> = features.atlas.spots.iter().cloned().map(labelled).collect();
    let table = PlainTable::new(&features.vocabulary.access_points, &surveyed);
    print(to_csv([table.header()]))?;
    for first in (0..args.count).step_by(SAMPLES_PER_BATCH) {
        let count = SAMPLES_PER_BATCH.min(args.count - first);
        let (scans, spots) = locator.sample(count, derive_seed(args.seed, first as u64))?;
        let mut rows = Vec::new();
        for (index, spot) in spots.into_iter().enumerate() {
            let mut label = labelled(spot);
            label.origin.number = first + index + 1;
            rows.push(table.row(scans.get(index), &label));
        }
        print(to_csv(rows))?;
    }
    Ok(())
}

pub fn export(args: &ExportArgs) -> Result<()> {
    let is_onnx = args.file.extension().is_some_and(|extension| extension == "onnx");
    ensure!(
        is_onnx || !args.file.exists(),
        "{} exists and is no .onnx file, so it is left alone",
        args.file.display()
    );
    let (locator, facts) = ModelFile::load(&RunFolder::at(&args.run), tch::Device::Cpu)?;
    let contents = Contents { network_only: args.network_only, has_autoencoder: args.autoencoder };
    let mut side_file = args.file.clone().into_os_string();
    side_file.push(".json");
    let side_file = PathBuf::from(side_file);
    write_atomically(&args.file, &export::to_onnx(&locator, &facts.title, contents)?)?;
    write_atomically(
        &side_file,
        &serde_json::to_vec_pretty(&export::description(&locator, &facts))?,
    )?;
    note(&format!("Wrote {} and {}", args.file.display(), side_file.display()));
    Ok(())
}

pub(super) fn load(args: &ModelArgs) -> Result<Model> {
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
