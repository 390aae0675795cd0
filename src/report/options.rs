//! Which figures to save, and in what form.

use std::{fs::File, io::Read};

use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;
use rayon::prelude::*;

use super::{
    drawing::{Format, NUMBERS_START, Paper, numbers},
    figure::{Axis, Figure, Panel, coordinates},
    latent::Colouring,
};
use crate::{run::RunFolder, settings::UsageError};

#[derive(Clone, Debug, PartialEq)]
pub struct PlotOptions {
    pub formats: Vec<Format>,
    pub paper: Paper,
    /// Names, or their starts up to a `-`. Empty for all.
    pub figures: Vec<String>,
    /// Names, or words of them. Empty for all.
    pub panels: Vec<String>,
    /// For the runs or methods, in order. Empty for their own names.
    pub labels: Vec<String>,
    /// None leaves the choice to each figure.
    pub log: Option<LogAxes>,
    pub has_title: bool,
    /// Whether the loss curves run along epochs, or else steps.
    pub by_epochs: bool,
    pub colouring: Option<Colouring>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum LogAxes {
    X,
    Y,
    Xy,
    None,
}

impl Default for PlotOptions {
    fn default() -> Self {
        Self {
            formats: vec![Format::Png, Format::Svg],
            paper: Paper::default(),
            figures: Vec::new(),
            panels: Vec::new(),
            labels: Vec::new(),
            log: None,
            has_title: true,
            by_epochs: false,
            colouring: None,
        }
    }
}

impl PlotOptions {
    /// The user's labels in place of `names`.
    pub fn labels_for(&self, names: Vec<String>) -> Result<Vec<String>> {
        ensure!(
            self.labels.is_empty() || self.labels.len() == names.len(),
            UsageError(format!(
                "--labels has {}, but there are {} to label: {}",
                self.labels.len(),
                names.len(),
                names.join(", ")
            ))
        );
        ensure!(
            IndexSet::<&String>::from_iter(&self.labels).len() == self.labels.len(),
            UsageError("--labels has one label twice".into())
        );
        Ok(if self.labels.is_empty() { names } else { self.labels.clone() })
    }

    /// Writes each chosen figure in each format, with its numbers beside it. Returns any SVGs.
    pub fn save(&self, out: &RunFolder, figures: Vec<Figure>) -> Result<Vec<String>> {
        let figures = self.chosen(figures)?;
        figures.iter().try_for_each(|figure| check_is_ours(out, &numbers_file(figure)))?;
        let files: Vec<(&Figure, Format)> = figures
            .iter()
            .flat_map(|figure| self.formats.iter().map(move |&format| (figure, format)))
            .collect();
        let save = |&(figure, format): &(&Figure, Format)| -> Result<Option<String>> {
            let bytes = format.draw(figure, self.paper)?;
            out.write(&format!("{}.{}", figure.name, format.extension()), &bytes)?;
            if format == self.formats[0] {
                out.write(&numbers_file(figure), numbers(figure))?;
            }
            Ok((format == Format::Svg).then(|| String::from_utf8(bytes)).transpose()?)
        };
        let svgs: Vec<Option<String>> =
            files.par_iter().with_max_len(1).map(save).collect::<Result<_>>()?;
        Ok(svgs.into_iter().flatten().collect())
    }

    fn chosen(&self, mut figures: Vec<Figure>) -> Result<Vec<Figure>> {
        let is_figure = |wanted: &str, name: &str| {
            name.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
        };
        check_each_is_there(
            "--figures",
            &self.figures,
            figures.iter().map(|figure| &*figure.name).collect(),
            is_figure,
        )?;
        figures.retain(|figure| {
            self.figures.is_empty()
                || self.figures.iter().any(|wanted| is_figure(wanted, &figure.name))
        });

        let is_panel = |wanted: &str, name: &str| {
            wanted.split('/').all(|word| name.split('/').any(|own| own == word))
        };
        let names = figures.iter().flat_map(|figure| &figure.panels).map(|panel| &*panel.name);
        check_each_is_there(
            "--panels",
            &self.panels,
            names.filter(|name| !name.is_empty()).collect(),
            is_panel,
        )?;
        for figure in &mut figures {
            // A figure with none of the panels is left whole.
            let is_wanted =
                |panel: &Panel| self.panels.iter().any(|wanted| is_panel(wanted, &panel.name));
            if figure.panels.iter().any(is_wanted) {
                figure.panels.retain(is_wanted);
            }
            if !self.has_title {
                figure.title.clear();
            }
            if let Some(log) = self.log.filter(|_| figure.has_free_scales) {
                figure.panels.iter_mut().for_each(|panel| rescale(panel, log));
            }
        }
        Ok(figures)
    }
}

fn check_each_is_there(
    flag: &str,
    wanted: &[String],
    names: IndexSet<&str>,
    matches: impl Fn(&str, &str) -> bool,
) -> Result<()> {
    match wanted.iter().find(|wanted| !names.iter().any(|name| matches(wanted, name))) {
        Some(missing) => bail!(UsageError(format!(
            "{flag} has `{missing}`, but there are only: {}",
            Vec::from_iter(names).join(", ")
        ))),
        None => Ok(()),
    }
}

fn rescale(panel: &mut Panel, log: LogAxes) {
    let (xs, ys) = coordinates(&panel.series);
    for (axis, values, is_log) in [
        (&mut panel.x, xs, matches!(log, LogAxes::X | LogAxes::Xy)),
        (&mut panel.y, ys, matches!(log, LogAxes::Y | LogAxes::Xy)),
    ] {
        if is_log && !axis.is_categorical() {
            *axis = Axis::logarithmic(&axis.label, values).unwrap_or_else(|| axis.clone());
        } else if axis.scale == super::figure::Scale::Log {
            *axis = Axis::covering(&axis.label, values);
        }
    }
}

/// A run has a `reconstructions.csv` of its own.
fn numbers_file(figure: &Figure) -> String {
    format!("{}{}.csv", figure.name, if figure.name == "reconstructions" { "-plot" } else { "" })
}

fn check_is_ours(out: &RunFolder, name: &str) -> Result<()> {
    let mut start = Vec::new();
    if let Ok(file) = File::open(out.file(name)) {
        file.take(NUMBERS_START.len() as u64).read_to_end(&mut start)?;
        ensure!(
            start == NUMBERS_START.as_bytes(),
            "{} is not a figure's numbers, so it is left alone; choose another --out",
            out.file(name).display()
        );
    }
    Ok(())
}
