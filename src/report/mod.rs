//! Plots, tables and HTML, from the files of a run folder alone.

mod accuracy;
mod axis;
mod drawing;
pub mod figure;
mod latent;
mod losses;
mod maps;
mod options;
pub mod page;
mod rebuilt;
mod run_page;
pub mod text_table;

use anyhow::{Result, ensure};

pub use accuracy::error_cdf;
pub use drawing::{Format, Paper};
pub use latent::Colouring;
pub use losses::Histories;
pub use options::{LogAxes, PlotOptions};
pub use run_page::metrics_table;

use crate::{
    run::{self, ModelFile, RunFolder, history, plans, predictions, samples},
    settings::UsageError,
    survey::Inspection,
};
use figure::Figure;

/// Draws every plot that the run has data for into `out`, and with the usual options its report.
pub fn draw_run(run: &RunFolder, out: &RunFolder, options: &PlotOptions) -> Result<()> {
    if !run.has(run::METRICS)
        || (!ModelFile::exists(run) && run.summary()?.data_sha256.command.is_some())
    {
        return draw_comparison(std::slice::from_ref(run), out, options);
    }
    let model = ModelFile::read(run)?;
    let title = &model.data.title;
    let features = &model.features;
    let units = model.data.units;
    let label = options.labels_for(vec!["this model".into()])?.remove(0);
    let predictions = predictions::read(run, run::PREDICTIONS)?;
    let validation = predictions::read(run, run::VALIDATION)?;
    let baseline = predictions::read(run, run::BASELINE_PREDICTIONS)?;
    let parent = predictions::read(run, run::PARENT_PREDICTIONS)?;
    let compared = [(&*label, &predictions), ("kNN", &baseline), ("before the update", &parent)];
    let site = maps::Site { title, atlas: &features.atlas, units, plans: &plans::read(run)? };
    let codes = samples::read_codes(run)?;
    if let Some(colouring) = options.colouring {
        ensure!(
            colouring.applies_to(&codes),
            UsageError(
                format!("this run has no codes with a {colouring:?} to colour by").to_lowercase()
            )
        );
    }
    let figures = [
        loss_figure(run, units.error_unit(), options)?,
        error_cdf(
            title,
            units.error_unit(),
            compared.map(|(name, all)| (name.into(), all.iter().collect())).into(),
        ),
        site.positions(&predictions),
        site.errors(predictions.iter().chain(&validation)),
        accuracy::confusion(title, &predictions),
        latent::codes(title, &codes, options.colouring),
        rebuilt::examples(title, &samples::read_reconstructions(run, &model)?, features),
    ];
    let has_report = *options == PlotOptions::default();
    let is_foreign =
        |page: Vec<u8>| !String::from_utf8_lossy(&page).contains("<title>latentloc on ");
    ensure!(
        !has_report || !out.read(run::REPORT).is_ok_and(is_foreign),
        "{} is not a run's report, so it is left alone; choose another --out",
        out.file(run::REPORT).display()
    );
    let svgs = options.save(out, figures.into_iter().flatten().collect())?;
    if has_report {
        out.write(run::REPORT, run_page::page(run, &predictions, units.error_unit(), svgs)?)?;
    }
    Ok(())
}

/// The one plot that is refreshed while a run trains. `unit` is that of its errors.
pub fn draw_losses(run: &RunFolder, unit: &str) -> Result<()> {
    let options = PlotOptions::default();
    options.save(run, Vec::from_iter(loss_figure(run, unit, &options)?)).map(drop)
}

/// Compares the losses and errors of several runs.
pub fn draw_comparison(runs: &[RunFolder], out: &RunFolder, options: &PlotOptions) -> Result<()> {
    let last_part =
        |run: &RunFolder| run.path().file_name().map(|name| name.to_string_lossy().into_owned());
    let name = |run: &RunFolder| {
        let is_unique = runs.iter().filter(|other| last_part(other) == last_part(run)).count() == 1;
        last_part(run).filter(|_| is_unique).unwrap_or_else(|| run.path().display().to_string())
    };
    let labels = options.labels_for(runs.iter().map(name).collect())?;
    let mut titles = Vec::new();
    let mut units = Vec::new();
    let mut histories = Vec::new();
    let mut tested = Vec::new();
    for (run, label) in runs.iter().zip(&labels) {
        titles.push(data_title(run)?);
        units.push(if run.has(run::METRICS) { run.summary()?.unit } else { String::new() });
        histories.push((label.clone(), history::read(run)?));
        tested.push(predictions::read(run, run::PREDICTIONS)?);
    }
    titles.sort();
    titles.dedup();
    let title = &titles.join(", ");
    let unit = if units.iter().all(|unit| *unit == units[0]) { &units[0] } else { "" };
    let figures = [
        Histories { title, unit, runs: histories, by_epochs: options.by_epochs }.figure(),
        error_cdf(
            title,
            unit,
            labels.into_iter().zip(tested.iter().map(|all| all.iter().collect())).collect(),
        ),
    ];
    let figures: Vec<Figure> = figures.into_iter().flatten().collect();
    ensure!(
        !figures.is_empty() || runs.len() == 1,
        "these runs have neither losses nor position errors to draw"
    );
    options.save(out, figures).map(drop)
}

fn loss_figure(run: &RunFolder, unit: &str, options: &PlotOptions) -> Result<Option<Figure>> {
    let runs = vec![(String::new(), history::read(run)?)];
    Ok(Histories { title: &data_title(run)?, unit, runs, by_epochs: options.by_epochs }.figure())
}

fn data_title(run: &RunFolder) -> Result<String> {
    Ok(run.read_json::<Inspection>(run::SURVEY)?.name)
}
