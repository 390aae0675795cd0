//! Loss curves: a panel for each phase and quantity.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};

use super::figure::{Axis, Figure, Marks, Panel, Series, colour, coordinates};
use crate::{
    metrics::{Metric, with_unit},
    statistics::mean,
    train::{Curve, Part, PhaseName, Quantity, Record, Stage},
};

const MAX_COLUMNS: usize = 3;

pub struct Histories<'a> {
    pub title: &'a str,
    /// Of position errors.
    pub unit: &'a str,
    /// Each with its label.
    pub runs: Vec<(String, Vec<Record>)>,
    pub by_epochs: bool,
}

/// What one panel shows.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Subject {
    phase: PhaseName,
    quantity: Quantity,
    /// Whether it has validation figures alone.
    is_validation: bool,
}

impl Histories<'_> {
    /// Each phase starts from step 0 in panels of its own, since it has its own loss or its own networks.
    pub fn figure(&self) -> Option<Figure> {
        let subjects = self.subjects();
        let mut panels: Vec<Panel> = subjects.iter().map(|subject| self.panel(subject)).collect();
        // A fit and its refit share their scale, so that they can be compared.
        let same_scale = |subject: &Subject| {
            (subject.phase.part, subject.quantity.clone(), subject.is_validation)
        };
        let mut values = IndexMap::<_, Vec<f64>>::new();
        for (subject, panel) in subjects.iter().zip(&panels) {
            values.entry(same_scale(subject)).or_default().extend(coordinates(&panel.series).1);
        }
        for (subject, panel) in subjects.iter().zip(&mut panels) {
            panel.y = Axis::covering_any_scale(
                &panel.y.label,
                values[&same_scale(subject)].iter().copied(),
            );
        }
        let columns = panels.len().min(MAX_COLUMNS);
        let title = format!("Training on {}", self.title);
        (columns > 0).then(|| Figure {
            has_free_scales: true,
            columns,
            ..Figure::new("loss", title, panels, columns, (270, 190))
        })
    }

    /// The losses phase by phase, and then what only validation measures.
    fn subjects(&self) -> Vec<Subject> {
        let mut subjects = IndexSet::new();
        for record in self.runs.iter().flat_map(|(_, records)| records) {
            let is_term = |curve: &&Curve| matches!(curve, Curve::Training(Quantity::Term(_)));
            let has_one_term = record.figures.keys().filter(is_term).count() == 1;
            for curve in record.figures.keys() {
                let is_validation = matches!(curve, Curve::Validation(_));
                let is_shown = match curve.quantity() {
                    Quantity::Metric(_) => true,
                    // The validation losses of several runs would crowd their training losses.
                    Quantity::TotalLoss if self.runs.len() > 1 => true,
                    Quantity::TotalLoss => !is_validation && !has_one_term,
                    Quantity::Term(_) => !is_validation,
                };
                if is_shown {
                    let phase = PhaseName { member: None, ..record.phase };
                    subjects.insert(Subject {
                        phase,
                        quantity: curve.quantity().clone(),
                        is_validation,
                    });
                }
            }
        }
        let order = |part: Part| match part {
            Part::Pretrain => (0, 0),
            Part::Layer(layer) => (0, layer),
            Part::Main => (1, 0),
            Part::Decoder => (2, 0),
        };
        subjects.sort_by_key(|subject| {
            (subject.is_validation, subject.phase.stage == Stage::Refit, order(subject.phase.part))
        });
        subjects.into_iter().collect()
    }

    fn panel(&self, subject: &Subject) -> Panel {
        let training = Curve::Training(subject.quantity.clone());
        let validation = Curve::Validation(subject.quantity.clone());
        let mut series = Vec::new();
        for (index, (label, records)) in self.runs.iter().enumerate() {
            let curves = match (self.runs.len(), subject.is_validation) {
                (1, _) => vec![(&training, "training", 0), (&validation, "validation", 1)],
                (_, true) => vec![(&validation, label.as_str(), index)],
                (_, false) => vec![(&training, label.as_str(), index)],
            };
            for (curve, label, number) in curves {
                series.extend(self.mean_and_band(records, subject.phase, curve, label, number));
            }
        }
        let reach = coordinates(&series).0.into_iter().fold(0.0, f64::max);
        let x = Axis::between(if self.by_epochs { "epoch" } else { "step" }, 0.0, reach);
        let y = Axis { label: heading(&subject.quantity, self.unit), ..Axis::default() };
        let phase = subject.phase.to_string();
        let (stage, part) = phase.split_once(' ').unwrap_or((&phase, "main"));
        let side = if subject.is_validation { "validation" } else { "training" };
        let name = format!("{stage}/{}/{side}/{}", part.replace(' ', "-"), subject.quantity);
        let title = if subject.is_validation { format!("{phase}, validation") } else { phase };
        Panel::new(name, x, y, series).titled(title)
    }

    /// The mean over an ensemble's members, and a band from the lowest to the highest.
    fn mean_and_band(
        &self,
        records: &[Record],
        phase: PhaseName,
        curve: &Curve,
        label: &str,
        number: usize,
    ) -> Vec<Series> {
        let mut steps = BTreeMap::<usize, (f64, Vec<f64>)>::new();
        for record in
            records.iter().filter(|record| PhaseName { member: None, ..record.phase } == phase)
        {
            if let Some(&value) = record.figures.get(curve) {
                let x = if self.by_epochs { record.epoch } else { record.step as f64 };
                steps.entry(record.step).or_insert((x, Vec::new())).1.push(value);
            }
        }
        let means: Vec<_> =
            steps.values().filter_map(|(x, values)| Some((*x, mean(values)?))).collect();
        if means.is_empty() {
            return Vec::new();
        }
        let is_marked =
            means.len() == 1 || (self.runs.len() == 1 && matches!(curve, Curve::Validation(_)));
        let mut series = vec![Series::numbered(
            label,
            number,
            if is_marked { Marks::Marked(means) } else { Marks::Line(means) },
        )];
        if steps.values().any(|(_, values)| values.len() > 1) {
            let edges = steps
                .values()
                .map(|(x, values)| (*x, super::axis::extremes(values.iter().copied()).into()));
            series.push(Series::new("", colour(number), Marks::Band(edges.collect())));
        }
        series
    }
}

fn heading(quantity: &Quantity, unit: &str) -> String {
    match quantity {
        Quantity::TotalLoss => "total loss".into(),
        Quantity::Term(name) if name == "kl" => "KL divergence".into(),
        Quantity::Term(name) => format!("{} loss", name.replace('_', " ")),
        Quantity::Metric(Metric::Mean2d) => with_unit("error", unit),
        Quantity::Metric(metric) => metric.heading(unit).to_lowercase(),
    }
}
