//! `plot`.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::display::print;
use crate::{
    bench,
    report::{self, Colouring, Format, LogAxes, Paper, PlotOptions},
    run::{self, RunFolder},
    settings::UsageError,
};

const POINTS_PER_UNIT: [(&str, f64); 4] =
    [("in", 72.0), ("mm", 72.0 / 25.4), ("cm", 72.0 / 2.54), ("pt", 1.0)];

#[derive(Args)]
pub struct PlotArgs {
    /// Run folders, or the folder of one benchmark
    #[arg(value_name = "RUN_OR_BENCH", required = true)]
    folders: Vec<PathBuf>,
    /// Where to write [default: the run's folder, the benchmark's plots/, or else plots/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The kinds of file to write. A PDF has its font embedded
    #[arg(long, value_delimiter = ',', default_value = "png,svg")]
    format: Vec<Format>,
    /// Of each figure, such as 3.5in or 88mm
    #[arg(long, value_parser = width_in_points)]
    width: Option<f64>,
    /// In points [default: 8 with --width, or else 9]
    #[arg(long, value_name = "POINTS", value_parser = font_size)]
    font_size: Option<f64>,
    /// Draw only these, such as loss, error_cdf or sweep
    #[arg(long, alias = "figure", value_name = "NAMES", value_delimiter = ',')]
    figures: Vec<String>,
    /// Keep only the panels with these words in their names, such as fit/reconstruction or validation
    #[arg(long, alias = "panel", value_name = "NAMES", value_delimiter = ',')]
    panels: Vec<String>,
    /// What to call the runs, or a benchmark's methods, in order
    #[arg(long, value_name = "TEXTS", value_delimiter = ',')]
    labels: Vec<String>,
    /// The axes to make logarithmic [default: those whose values lie far apart]
    #[arg(long, value_name = "AXES")]
    log: Option<LogAxes>,
    /// Leave out the title, as for a figure with a caption
    #[arg(long)]
    no_title: bool,
    /// Draw losses along epochs, in place of steps
    #[arg(long)]
    epochs: bool,
    /// What the colours of the latent codes show [default: the floor, room or position]
    #[arg(long, alias = "color", value_name = "LABEL")]
    colour: Option<Colouring>,
}

pub fn plot(args: PlotArgs) -> Result<()> {
    let options = PlotOptions {
        formats: args.format,
        paper: Paper { width_pt: args.width, font_size_pt: args.font_size },
        figures: args.figures,
        panels: args.panels,
        labels: args.labels,
        log: args.log,
        has_title: !args.no_title,
        by_epochs: args.epochs,
        colouring: args.colour,
    };
    let folders: Vec<RunFolder> = args.folders.iter().map(RunFolder::at).collect();
    for folder in &folders {
        let shown = folder.path().display();
        ensure!(
            folder.has(run::SURVEY) || bench::is_benchmark(folder),
            "{shown} is no run folder, nor a benchmark's"
        );
        ensure!(
            folder.has(run::SURVEY) || folders.len() == 1,
            UsageError(format!("{shown} is a benchmark, which is plotted by itself"))
        );
    }
    let usual = match &folders[..] {
        [run] if run.has(run::SURVEY) => run.path().into(),
        [bench] => bench.file(bench::PLOTS),
        _ => PathBuf::from("plots"),
    };
    let out = RunFolder::at(args.out.as_deref().unwrap_or(&usual));
    let is_own_folder =
        folders.len() == 1 && out.path().canonicalize().ok() == usual.canonicalize().ok();
    ensure!(
        is_own_folder || !out.has(run::SURVEY),
        "{} holds another run's plots; choose another --out",
        out.path().display()
    );
    fs::create_dir_all(out.path())
        .with_context(|| format!("cannot create {}", out.path().display()))?;
    match &folders[..] {
        [run] if run.has(run::SURVEY) => report::draw_run(run, &out, &options)?,
        [bench] => bench::draw(bench, &out, &options)?,
        runs => report::draw_comparison(runs, &out, &options)?,
    }
    print(format!("Plots: {}\n", out.path().display()))
}

fn width_in_points(text: &str) -> Result<f64> {
    let in_unit = |(unit, points): (&str, f64)| {
        Some(points * text.strip_suffix(unit)?.trim().parse::<f64>().ok()?)
    };
    let points = POINTS_PER_UNIT
        .into_iter()
        .find_map(in_unit)
        .context("expected a number with in, mm, cm or pt, such as 3.5in")?;
    ensure!((72.0..=3600.0).contains(&points), "it must be from 1 to 50 inches");
    Ok(points)
}

fn font_size(text: &str) -> Result<f64> {
    let points: f64 = text.trim_end_matches("pt").parse()?;
    ensure!((3.0..=72.0).contains(&points), "it must be from 3 to 72");
    Ok(points)
}
