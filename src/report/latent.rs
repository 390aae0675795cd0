//! Plots of what the autoencoder makes of scans.

use super::{
    axis::extremes,
    figure::{Axis, Figure, INK, Marks, Panel, Series, colour},
};
use crate::{
    run::samples::{CodeSample, STAGES},
    survey::{ColumnIdentity, floor_order, natural_order},
};

const POWER_ITERATIONS: usize = 40;
const MAX_COLOURS: usize = 19;
const SCANS_SHOWN: usize = 4;
const MAX_STEMS: usize = 600;

/// The codes' first two principal components, coloured by floor, or else by room.
pub fn codes(title: &str, samples: &[CodeSample]) -> Option<Figure> {
    let size = samples.first()?.code.len();
    let mean: Vec<f64> = (0..size)
        .map(|unit| samples.iter().map(|s| s.code[unit]).sum::<f64>() / samples.len() as f64)
        .collect();
    let mut rows: Vec<Vec<f64>> = samples
        .iter()
        .map(|s| s.code.iter().zip(&mean).map(|(value, mean)| value - mean).collect())
        .collect();
    let variance = rows.iter().map(|row| dot(row, row)).sum::<f64>().max(f64::MIN_POSITIVE);
    let components = [take_component(&mut rows), take_component(&mut rows)];

    let has_rooms = samples.iter().any(|sample| sample.room.is_some());
    let by_room = has_rooms && samples.iter().all(|sample| sample.floor == samples[0].floor);
    let name_of = |row: usize| {
        if by_room { samples[row].room.as_deref() } else { samples[row].floor.as_deref() }
    };
    let mut names: Vec<&str> = (0..samples.len()).filter_map(name_of).collect();
    names.sort_by(|a, b| if by_room { natural_order(a, b) } else { floor_order(a, b) });
    names.dedup();
    names.truncate(MAX_COLOURS);
    let dots = |wanted: Option<&str>| {
        let rows = (0..samples.len())
            .filter(|&row| name_of(row).filter(|name| names.contains(name)) == wanted);
        rows.map(|row| (components[0][row], components[1][row])).collect::<Vec<_>>()
    };
    let label = |name: &str| if by_room { name.into() } else { format!("floor {name}") };
    let rest = dots(None);
    let rest_label = if rest.is_empty() || names.is_empty() { "" } else { "other" };
    let mut series = vec![Series::new(rest_label, colour(MAX_COLOURS), Marks::Dots(rest, 2.2))];
    series.extend(names.iter().enumerate().map(|(index, &name)| {
        Series::new(label(name), colour(index), Marks::Dots(dots(Some(name)), 2.2))
    }));

    let [x, y] = [0, 1].map(|index| {
        let scores = &components[index];
        let label = format!(
            "component {} ({:.0}% of the variance)",
            index + 1,
            100.0 * dot(scores, scores) / variance
        );
        Axis::covering(&label, scores.iter().copied())
    });
    Some(Figure::new(
        "latent",
        format!("Latent codes on {title}"),
        vec![Panel { title: String::new(), x, y, series }],
        1,
        (520, 400),
    ))
}

/// The rows' scores along their main direction, which is then taken out of them.
fn take_component(rows: &mut [Vec<f64>]) -> Vec<f64> {
    let mut direction: Vec<f64> =
        (0..rows[0].len()).map(|unit| (unit as f64 + 1.0).sin()).collect();
    for _ in 0..POWER_ITERATIONS {
        let mut next = vec![0.0; direction.len()];
        rows.iter().for_each(|row| add(&mut next, row, dot(row, &direction)));
        let length = dot(&next, &next).sqrt().max(f64::MIN_POSITIVE);
        direction = next.iter().map(|value| value / length).collect();
    }
    let scores: Vec<f64> = rows.iter().map(|row| dot(row, &direction)).collect();
    rows.iter_mut().zip(&scores).for_each(|(row, score)| add(row, &direction, -score));
    scores
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(sum: &mut [f64], values: &[f64], times: f64) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += times * value);
}

/// Clean, corrupted and rebuilt inputs: stems for scans, pictures for images.
pub fn reconstructions(
    title: &str,
    examples: &[[Vec<f64>; 3]],
    columns: ColumnIdentity,
) -> Option<Figure> {
    examples.first()?;
    let title = format!("Inputs and their reconstructions on {title}");
    if let ColumnIdentity::Pixels { height, width } = columns {
        let (darkest, brightest) = extremes(examples.iter().flat_map(|stages| &stages[0]).copied());
        let picture = |stage: usize, index: usize| {
            let strengths = examples[index][stage]
                .iter()
                .map(|value| (value - darkest) / (brightest - darkest))
                .enumerate();
            let cells = strengths.filter(|(_, strength)| *strength > 0.02);
            let cells = cells.map(|(pixel, strength)| {
                (
                    ((pixel % width.max(1)) as f64, (pixel / width.max(1)) as f64),
                    strength,
                    String::new(),
                )
            });
            let y = Axis {
                label: if index == 0 { STAGES[stage].into() } else { String::new() },
                ..Axis::blank(height).reversed()
            };
            Panel {
                title: String::new(),
                x: Axis::blank(width),
                y,
                series: vec![Series::new("", INK, Marks::Cells(cells.collect()))],
            }
        };
        let panels = (0..STAGES.len())
            .flat_map(|stage| (0..examples.len()).map(move |index| picture(stage, index)));
        return Some(Figure::new(
            "reconstructions",
            title,
            panels.collect(),
            examples.len(),
            (84, 84),
        ));
    }

    let row = |(index, stages): (usize, &[Vec<f64>; 3])| {
        let label = |text| if index + 1 == examples.len().min(SCANS_SHOWN) { text } else { "" };
        let x = Axis::between(label("access point"), -1.0, stages[0].len() as f64);
        let y = Axis::covering("input value", stages.iter().flatten().copied().chain([0.0]));
        [0, 1, 2].map(|stage| {
            let mut stems: Vec<_> = stages[stage]
                .iter()
                .enumerate()
                .map(|(input, &value)| [(input as f64, 0.0), (input as f64, value)])
                .collect();
            stems.sort_by(|a, b| b[1].1.abs().total_cmp(&a[1].1.abs()));
            stems.truncate(MAX_STEMS);
            stems.retain(|stem| stem[1].1 != 0.0);
            let y = Axis {
                label: if stage == 0 { y.label.clone() } else { String::new() },
                ..y.clone()
            };
            let title = if index == 0 { STAGES[stage].into() } else { String::new() };
            Panel {
                title,
                x: x.clone(),
                y,
                series: vec![Series::new("", colour(stage), Marks::Segments(stems))],
            }
        })
    };
    let panels = examples.iter().take(SCANS_SHOWN).enumerate().flat_map(row);
    Some(Figure::new("reconstructions", title, panels.collect(), STAGES.len(), (290, 100)))
}
