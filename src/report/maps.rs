//! A map of each floor, on its plan if there is one.

use std::collections::BTreeMap;

use image::{RgbImage, imageops};
use plotters::style::RGBColor;

use super::{
    axis::extremes,
    figure::{Axis, Figure, Marks, Panel, Point, Series, colour},
};
use crate::{
    features::Atlas,
    metrics::with_unit,
    run::predictions::Prediction,
    statistics::{evenly_spaced, mean, quantile},
    survey::{Coordinates, Plan, Spot, Units},
};

const MAX_MAPS: usize = 24;
const MAX_SCANS_PER_MAP: usize = 300;
const MAX_SURVEYED_PER_MAP: usize = 1500;
const SURVEYED: RGBColor = RGBColor(150, 150, 150);
/// How much of a plan's own contrast is left, so that the marks stand out.
const PLAN_STRENGTH: f32 = 0.55;
/// Errors are averaged over squares this many pixels wide, and drawn as dots that nearly fill them.
const CELL_PIXELS: f64 = 11.0;
/// The shares of a map's squares below each step of its colours. Only the worst are loud.
const STEP_SHARES: [f64; 3] = [0.5, 0.75, 0.9];
const STEP_COLOURS: [RGBColor; 4] =
    [RGBColor(116, 173, 209), RGBColor(250, 200, 70), RGBColor(235, 110, 40), RGBColor(150, 0, 40)];

/// What all of a run's maps have in common.
pub struct Site<'a> {
    pub title: &'a str,
    pub atlas: &'a Atlas,
    pub units: Units,
    pub plans: &'a [Plan],
}

/// One floor's scans, on axes that hold them and its surveyed positions.
struct Map<'a> {
    scans: Vec<&'a Prediction>,
    panel: Panel,
}

impl Site<'_> {
    /// True against estimated positions of the test scans, by true floor.
    pub fn positions(&self, predictions: &[Prediction]) -> Option<Figure> {
        self.figure("positions", "Test positions", predictions.iter(), |maps| {
            for Map { scans, panel } in maps {
                let shown = evenly_spaced(scans, MAX_SCANS_PER_MAP);
                let pairs: Vec<[Point; 2]> =
                    shown.iter().map(|p| [self.point(&p.truth), self.point(&p.estimate)]).collect();
                let estimates = |is_right| {
                    let matching = shown
                        .iter()
                        .filter(|p| p.miss.is_on_right_floor().unwrap_or(true) == is_right);
                    Marks::Dots(matching.map(|p| self.point(&p.estimate)).collect(), 2.0)
                };
                let truths = Marks::Dots(pairs.iter().map(|pair| pair[0]).collect(), 2.0);
                panel.series.extend([
                    Series::new("", colour(9), Marks::Segments(pairs)),
                    Series::new("true", colour(0), truths),
                    Series { pattern: 1, ..Series::new("estimated", colour(4), estimates(true)) },
                ]);
                if self.atlas.storeys.len() > 1 {
                    let misplaced =
                        Series::new("estimated, on a wrong floor", colour(7), estimates(false));
                    panel.series.push(Series { pattern: 2, ..misplaced });
                }
            }
        })
    }

    /// The mean error of the held-out scans around each place. The worst are where to survey more.
    pub fn errors<'a>(&self, held_out: impl Iterator<Item = &'a Prediction>) -> Option<Figure> {
        self.figure("error_map", "Where to survey more: held-out error", held_out, |maps| {
            let width = panel_size(maps.len()).0;
            let cells: Vec<Vec<(Point, f64)>> =
                maps.iter().map(|map| self.mean_errors(map, width)).collect();
            let errors = || cells.iter().flatten().map(|&(_, error)| error);
            // To two digits, which is what the legend shows.
            let rounded = |step: f64| format!("{step:.1e}").parse().unwrap_or(step);
            let mut steps: Vec<f64> = STEP_SHARES
                .iter()
                .filter_map(|&share| quantile(errors(), share))
                .map(rounded)
                .collect();
            steps.dedup();
            for (map, cells) in maps.iter_mut().zip(&cells) {
                for (band, &shade) in STEP_COLOURS.iter().enumerate().take(steps.len() + 1) {
                    let within = cells
                        .iter()
                        .filter(|&&(_, error)| steps.partition_point(|&step| step < error) == band);
                    let dots =
                        Marks::Dots(within.map(|&(point, _)| point).collect(), 0.4 * CELL_PIXELS);
                    map.panel.series.push(Series::new(self.band_label(&steps, band), shade, dots));
                }
            }
        })
    }

    fn band_label(&self, steps: &[f64], band: usize) -> String {
        let unit = format!(" {}", self.units.error_unit());
        let unit = unit.trim_end();
        match (band.checked_sub(1).map(|below| steps[below]), steps.get(band)) {
            (Some(low), Some(high)) => format!("{low} to {high}{unit}"),
            (Some(low), None) => format!("over {low}{unit}"),
            (None, high) => format!("up to {}{unit}", high.unwrap_or(&0.0)),
        }
    }

    /// For each square that has scans, their middle and their mean error.
    fn mean_errors(&self, map: &Map, width_pixels: u32) -> Vec<(Point, f64)> {
        let (left, right) = map.panel.x.range;
        let side = CELL_PIXELS * (right - left) / f64::from(width_pixels);
        let mut cells = BTreeMap::<[i64; 2], [Vec<f64>; 3]>::new();
        for scan in &map.scans {
            let (x, y) = self.point(&scan.truth);
            let [xs, ys, errors] =
                cells.entry([x, y].map(|value| (value / side).floor() as i64)).or_default();
            xs.push(x);
            ys.push(y);
            errors.extend(scan.miss.error_2d);
        }
        cells
            .values()
            .filter_map(|[xs, ys, errors]| Some(((mean(xs)?, mean(ys)?), mean(errors)?)))
            .collect()
    }

    /// `draw` adds its marks to the maps of the floors that the scans are on.
    fn figure<'a>(
        &self,
        name: &str,
        heading: &str,
        scans: impl Iterator<Item = &'a Prediction>,
        draw: impl FnOnce(&mut [Map<'a>]),
    ) -> Option<Figure> {
        let mut located: Vec<&Prediction> =
            scans.filter(|p| p.miss.error_2d.is_some() && p.estimate.xy.is_some()).collect();
        located.sort_by(|a, b| a.truth.cmp_storey(&b.truth));
        let storeys: Vec<_> =
            located.chunk_by(|a, b| a.truth.cmp_storey(&b.truth).is_eq()).collect();
        let size = panel_size(storeys.len().min(MAX_MAPS));
        let mut maps: Vec<Map> =
            storeys.iter().take(MAX_MAPS).map(|scans| self.map(scans, size)).collect();
        if maps.is_empty() {
            return None;
        }
        draw(&mut maps);
        let part = match storeys.len() {
            count if count > MAX_MAPS => format!(", first {MAX_MAPS} of {count} floors"),
            _ => String::new(),
        };
        let columns = (1100 / size.0) as usize;
        let panels = maps.into_iter().map(|map| map.panel).collect();
        Some(Figure::new(name, format!("{heading} on {}{part}", self.title), panels, columns, size))
    }

    fn map<'a>(&self, scans: &[&'a Prediction], size: (u32, u32)) -> Map<'a> {
        let spot = &scans[0].truth;
        let storey =
            self.atlas.storey_at(spot).map_or(0..0, |storey| self.atlas.storeys[storey].clone());
        let surveyed: Vec<Point> = evenly_spaced(&self.atlas.spots[storey], MAX_SURVEYED_PER_MAP)
            .iter()
            .map(|spot| self.point(spot))
            .collect();
        let ends =
            scans.iter().flat_map(|scan| [self.point(&scan.truth), self.point(&scan.estimate)]);
        let [x, y] = self.equal_axes(&Vec::from_iter(ends.chain(surveyed.iter().copied())), size);

        let mut series = Vec::new();
        if let Some(plan) = self.plans.iter().find(|plan| plan.shows(spot)) {
            let corners =
                plan.corners.map(|xy| self.point(&Spot { xy: Some(xy), ..Spot::default() }));
            series.extend(
                visible_part(&plan.image, corners, [&x, &y])
                    .map(|marks| Series::new("", SURVEYED, marks)),
            );
        }
        series.push(Series::new("surveyed", SURVEYED, Marks::Dots(surveyed, 1.0)));
        let name = spot.storey_name().replace(", ", "/").replace(' ', "-");
        Map {
            scans: scans.to_vec(),
            panel: Panel::new(name, x, y, series).titled(spot.storey_name()),
        }
    }

    /// Degrees and map grids make unreadable ticks.
    fn is_centred(&self) -> bool {
        self.units.degrees
            || (!self.is_in_pixels()
                && self.atlas.frame.origin.iter().any(|value| value.abs() > 5000.0))
    }

    fn is_in_pixels(&self) -> bool {
        self.units.length == Some(Coordinates::Pixels)
    }

    fn point(&self, spot: &Spot) -> Point {
        let xy = spot.xy.unwrap_or_default();
        if self.is_centred() { self.atlas.frame.to_local(xy).into() } else { xy.into() }
    }

    /// Axes around the points, on which a unit is equally long.
    fn equal_axes(&self, points: &[Point], size: (u32, u32)) -> [Axis; 2] {
        let ranges = [
            extremes(points.iter().map(|point| point.0)),
            extremes(points.iter().map(|point| point.1)),
        ];
        let sides = [size.0, size.1].map(f64::from);
        let units_per_pixel = (0..2)
            .map(|axis| 1.08 * (ranges[axis].1 - ranges[axis].0) / sides[axis])
            .fold(1e-6, f64::max);
        let [x, y] = [0, 1].map(|axis| {
            let middle = ranges[axis].0.midpoint(ranges[axis].1);
            let half = units_per_pixel * sides[axis] / 2.0;
            let label = format!(
                "{}{}",
                ["x", "y"][axis],
                if self.is_centred() { " from the centre" } else { "" }
            );
            let unit = match self.units.length {
                _ if self.is_centred() => self.units.error_unit().into(),
                Some(Coordinates::Metres) => "m".into(),
                length => length.map(|unit| unit.to_string()).unwrap_or_default(),
            };
            Axis::between(&with_unit(&label, &unit), middle - half, middle + half)
        });
        [x, if self.is_in_pixels() { y.reversed() } else { y }]
    }
}

fn panel_size(maps: usize) -> (u32, u32) {
    match maps {
        1 => (720, 540),
        2..=6 => (480, 360),
        _ => (260, 195),
    }
}

/// The whole pixels of a picture that lie within the axes, paled. `corners` are its lower left and
/// upper right.
fn visible_part(image: &RgbImage, corners: [Point; 2], axes: [&Axis; 2]) -> Option<Marks> {
    let [(left, bottom), (right, top)] = corners;
    // Pixels count from the top left.
    let crop = |axis: &Axis, start: f64, end: f64, pixels: u32| {
        let per_pixel = (end - start) / f64::from(pixels);
        let (low, high) =
            extremes([axis.range.0, axis.range.1].map(|value| (value - start) / per_pixel));
        let first = (low.ceil() as u32).min(pixels);
        let last = (high.floor() as u32).min(pixels);
        (first < last).then(|| {
            (first, last - first, [first, last].map(|pixel| start + per_pixel * f64::from(pixel)))
        })
    };
    let (x, width, [from_x, to_x]) = crop(axes[0], left, right, image.width())?;
    let (y, height, [from_y, to_y]) = crop(axes[1], top, bottom, image.height())?;
    let mut part = imageops::crop_imm(image, x, y, width, height).to_image();
    part.iter_mut()
        .for_each(|channel| *channel = 255 - (PLAN_STRENGTH * f32::from(255 - *channel)) as u8);
    Some(Marks::Picture(part, [(from_x, from_y), (to_x, to_y)]))
}
