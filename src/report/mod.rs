//! Plots, tables and HTML, from the files of a run folder alone.

mod accuracy;
mod axis;
pub mod figure;
mod latent;
mod losses;
mod maps;
pub mod page;
mod render;
mod run_page;
pub mod text_table;

use anyhow::{Result, ensure};
use rayon::prelude::*;

pub use accuracy::error_cdf;
pub use run_page::metrics_table;

use crate::{
    run::{self, Checkpoint, ModelFile, RunFolder, history, plans, predictions, samples},
    survey::Inspection,
};
use figure::Figure;

/// Draws every plot that the run has data for, and its report, into `out`.
pub fn draw_run(run: &RunFolder, out: &RunFolder) -> Result<()> {
    if Checkpoint::exists(run) && !run.has(run::METRICS) {
        return save_all(out, Vec::from_iter(loss_figure(run)?)).map(drop);
    }
    let model = ModelFile::read(run)?;
    let title = &model.data.title;
    let features = &model.features;
    let predictions = predictions::read(run, run::PREDICTIONS)?;
    let validation = predictions::read(run, run::VALIDATION)?;
    let site = maps::Site {
        title,
        atlas: &features.atlas,
        units: model.data.units,
        plans: &plans::read(run)?,
    };
    let errors = predictions.iter().filter_map(|prediction| prediction.miss.error_2d).collect();
    let figures = [
        loss_figure(run)?,
        error_cdf(title, vec![(String::new(), errors)]),
        site.positions(&predictions),
        site.errors(predictions.iter().chain(&validation)),
        accuracy::confusion(title, &predictions),
        latent::codes(title, &samples::read_codes(run)?),
        latent::reconstructions(
            title,
            &samples::read_reconstructions(run)?,
            features.vocabulary.columns,
        ),
    ];
    let svgs = save_all(out, figures.into_iter().flatten().collect())?;
    out.write(run::REPORT, run_page::page(run, &predictions, svgs)?)
}

/// The one plot that is refreshed while a run trains.
pub fn draw_losses(run: &RunFolder) -> Result<()> {
    save_all(run, Vec::from_iter(loss_figure(run)?)).map(drop)
}

/// Overlays the losses and errors of several runs.
pub fn draw_comparison(runs: &[RunFolder], out: &RunFolder) -> Result<()> {
    let mut titles = Vec::new();
    let mut histories = Vec::new();
    let mut errors = Vec::new();
    let last_part =
        |run: &RunFolder| run.path().file_name().map(|name| name.to_string_lossy().into_owned());
    for run in runs {
        titles.push(data_title(run)?);
        let is_unique = runs.iter().filter(|other| last_part(other) == last_part(run)).count() == 1;
        let name = last_part(run)
            .filter(|_| is_unique)
            .unwrap_or_else(|| run.path().display().to_string());
        histories.push((name.clone(), history::read(run)?));
        errors.push((
            name,
            predictions::read(run, run::PREDICTIONS)?
                .iter()
                .filter_map(|prediction| prediction.miss.error_2d)
                .collect(),
        ));
    }
    titles.sort();
    titles.dedup();
    let title = titles.join(", ");
    let figures: Vec<Figure> = [losses::curves(&title, &histories), error_cdf(&title, errors)]
        .into_iter()
        .flatten()
        .collect();
    ensure!(!figures.is_empty(), "these runs have neither losses nor position errors to draw");
    save_all(out, figures).map(drop)
}

/// Writes each figure as PNG and SVG, and returns the SVGs.
pub fn save_all(out: &RunFolder, figures: Vec<Figure>) -> Result<Vec<String>> {
    let save = |figure: &Figure| {
        let svg = render::svg(figure)?;
        out.write(&format!("{}.svg", figure.name), &svg)?;
        out.write(&format!("{}.png", figure.name), render::png(figure)?)?;
        Ok(svg)
    };
    figures.par_iter().map(save).collect()
}

fn loss_figure(run: &RunFolder) -> Result<Option<Figure>> {
    Ok(losses::curves(&data_title(run)?, &[(String::new(), history::read(run)?)]))
}

fn data_title(run: &RunFolder) -> Result<String> {
    Ok(run.read_json::<Inspection>(run::SURVEY)?.name)
}
