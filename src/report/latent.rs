//! A plot of the latent codes.

use plotters::style::RGBColor;

use super::{
    axis::extremes,
    figure::{Axis, Figure, Marks, Panel, Point, Series, colour},
};
use crate::{
    run::samples::CodeSample,
    survey::{Name, floor_order, natural_order},
};

const POWER_ITERATIONS: usize = 40;
const MAX_COLOURS: usize = 19;
const DOT_RADIUS: f64 = 2.2;
/// Steps of the viridis scale, which darken evenly, so they stay apart in grey.
const ALONG_AN_AXIS: [RGBColor; 6] = [
    RGBColor(68, 1, 84),
    RGBColor(65, 68, 135),
    RGBColor(42, 120, 142),
    RGBColor(34, 168, 132),
    RGBColor(122, 209, 81),
    RGBColor(240, 215, 37),
];

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Colouring {
    Position,
    Floor,
    Building,
    Room,
    Device,
}

impl Colouring {
    /// Whether any of the samples has that label.
    pub fn applies_to(self, samples: &[CodeSample]) -> bool {
        samples.iter().any(|sample| {
            self.name_of(sample).is_some() || (self == Self::Position && sample.spot.xy.is_some())
        })
    }

    /// The floor if there are several, or else the room or the position.
    fn usual_for(samples: &[CodeSample]) -> Self {
        let has_floors = samples.iter().any(|sample| sample.spot.floor != samples[0].spot.floor);
        let others = [Self::Room, Self::Position]
            .into_iter()
            .find(|other| !has_floors && other.applies_to(samples));
        others.unwrap_or(Self::Floor)
    }

    fn name_of(self, sample: &CodeSample) -> Option<&Name> {
        match self {
            Self::Position => None,
            Self::Floor => sample.spot.floor.as_ref(),
            Self::Building => sample.spot.building.as_ref(),
            Self::Room => sample.spot.room.as_ref(),
            Self::Device => sample.device.as_ref(),
        }
    }
}

/// The codes' first two principal components.
pub fn codes(title: &str, samples: &[CodeSample], colouring: Option<Colouring>) -> Option<Figure> {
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

    let points: Vec<Point> =
        components[0].iter().copied().zip(components[1].iter().copied()).collect();
    let [x, y] = [0, 1].map(|index| {
        let scores = &components[index];
        let label =
            format!("component {} ({:.0}%)", index + 1, 100.0 * dot(scores, scores) / variance);
        Axis::covering(&label, scores.iter().copied())
    });
    let panels = match colouring.unwrap_or_else(|| Colouring::usual_for(samples)) {
        Colouring::Position => Vec::from([(0, "x"), (1, "y")].map(|(axis, name)| {
            Panel::new(name, x.clone(), y.clone(), by_coordinate(samples, &points, axis))
                .titled(format!("coloured by {name}"))
        })),
        colouring => vec![Panel::new("", x, y, by_name(samples, &points, colouring))],
    };
    let size = if panels.len() == 1 { (520, 400) } else { (400, 310) };
    Some(Figure::new("latent", format!("Latent codes on {title}"), panels, 2, size))
}

fn by_name(samples: &[CodeSample], points: &[Point], colouring: Colouring) -> Vec<Series> {
    let mut names: Vec<&Name> =
        samples.iter().filter_map(|sample| colouring.name_of(sample)).collect();
    names.sort_by(|a, b| {
        if colouring == Colouring::Floor { floor_order(a, b) } else { natural_order(a, b) }
    });
    names.dedup();
    names.truncate(MAX_COLOURS);
    let mut dots = vec![Vec::new(); names.len()];
    let mut rest = Vec::new();
    for (sample, &point) in samples.iter().zip(points) {
        match names.iter().position(|&name| Some(name) == colouring.name_of(sample)) {
            Some(index) => dots[index].push(point),
            None => rest.push(point),
        }
    }
    let rest_label = if rest.is_empty() || names.is_empty() { "" } else { "other" };
    let mut series =
        vec![Series::new(rest_label, colour(MAX_COLOURS), Marks::Dots(rest, DOT_RADIUS))];
    let kind = match colouring {
        Colouring::Room => String::new(),
        _ => format!("{colouring:?} ").to_lowercase(),
    };
    for (index, (name, dots)) in names.into_iter().zip(dots).enumerate() {
        series.push(Series::numbered(
            format!("{kind}{name}"),
            index,
            Marks::Dots(dots, DOT_RADIUS),
        ));
    }
    series
}

/// A colour for each equal part of the survey's extent along one axis.
fn by_coordinate(samples: &[CodeSample], points: &[Point], axis: usize) -> Vec<Series> {
    let (low, high) = extremes(samples.iter().filter_map(|sample| Some(sample.spot.xy?[axis])));
    let parts = ALONG_AN_AXIS.len();
    let mut dots = vec![Vec::new(); parts];
    for (sample, &point) in samples.iter().zip(points) {
        if let Some(xy) = sample.spot.xy {
            dots[(((xy[axis] - low) / (high - low) * parts as f64) as usize).min(parts - 1)]
                .push(point);
        }
    }
    let label = |part: usize| match part {
        0 => "lowest sixth".into(),
        _ if part + 1 == parts => "highest sixth".into(),
        _ => format!("{}/6 to {}/6", part, part + 1),
    };
    dots.into_iter()
        .enumerate()
        .map(|(part, dots)| {
            Series::new(label(part), ALONG_AN_AXIS[part], Marks::Dots(dots, DOT_RADIUS))
        })
        .collect()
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
