//! Lines, markers and shading, in a panel and in the legend.

use anyhow::Result;
use plotters::{
    element::{Drawable, PointCollection},
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};
use plotters_backend::{BackendCoord, DrawingErrorKind};

use super::{Chart, EM, TICK_SIZE, lettering::font};
use crate::report::figure::{INK, Marks, Panel, Point, Series, shade};

pub const SAMPLE_WIDTH: i32 = 2 * EM;
const LINE_WIDTH: u32 = 6;
const THIN_WIDTH: u32 = 4;
const MARKER_RADIUS: f64 = 2.8;
/// The lengths of ink and gap in turn, in eighths of a letter.
const DASHES: [&[i32]; 6] = [&[], &[5, 2], &[1, 2], &[6, 2, 1, 2], &[10, 3], &[3, 1, 1, 1, 1, 1]];
/// Once the dashes run out, a line also gets about this many markers.
const MARKERS_PER_LINE: usize = 5;

/// A line with markers on it, either of which may be left out.
pub struct Stroke<Coord> {
    points: Vec<Coord>,
    colour: RGBColor,
    pattern: usize,
    /// 0 for no line.
    width: u32,
    /// Which points get markers, and their radius in the pixels of a figure's `panel_size`.
    markers: Option<(Every, f64)>,
}

/// The first, and then one in so many.
#[derive(Clone, Copy)]
struct Every(usize, usize);

pub fn draw(chart: &mut Chart, series: &Series, panel: &Panel) -> Result<()> {
    let colour = series.colour;
    let shown = |points: &[Point]| {
        Vec::from_iter(
            points.iter().copied().filter(|&(x, y)| panel.x.holds(x) && panel.y.holds(y)),
        )
    };
    let thin = |ends: [Point; 2]| PathElement::new(ends, colour.stroke_width(THIN_WIDTH));
    match &series.marks {
        Marks::Picture(..) => return Ok(()),
        Marks::Line(points) | Marks::Marked(points) | Marks::Dots(points, _) => {
            chart.draw_series([Stroke::of(series, shown(points))])?
        }
        Marks::Segments(segments) => chart.draw_series(segments.iter().copied().map(thin))?,
        Marks::Intervals(bars) => {
            let bar = |&(x, [low, high]): &(f64, [f64; 2])| {
                let cap = |y| {
                    EmptyElement::at((x, y))
                        + PathElement::new(
                            [(-EM / 5, 0), (EM / 5, 0)],
                            colour.stroke_width(THIN_WIDTH),
                        )
                };
                [cap(low), cap(high)]
            };
            chart.draw_series(bars.iter().flat_map(bar))?;
            chart.draw_series(bars.iter().map(|&(x, ends)| thin(ends.map(|y| (x, y)))))?
        }
        Marks::Band(edges) => {
            let lower = edges.iter().map(|&(x, [low, _])| (x, low));
            let outline: Vec<Point> =
                lower.chain(edges.iter().rev().map(|&(x, [_, high])| (x, high))).collect();
            chart.draw_series([Polygon::new(outline, colour.mix(0.25))])?
        }
        Marks::Cells(cells) => {
            chart.draw_series(cells.iter().map(|&((x, y), strength, _)| {
                Rectangle::new(
                    [(x - 0.5, y - 0.5), (x + 0.5, y + 0.5)],
                    shade(colour, strength).filled(),
                )
            }))?;
            let captioned = cells.iter().filter(|(.., caption)| !caption.is_empty());
            chart.draw_series(captioned.map(|(at, strength, caption)| {
                let ink = if *strength > 0.6 { &WHITE } else { &INK };
                Text::new(
                    caption.clone(),
                    *at,
                    font(TICK_SIZE).color(ink).pos(Pos::new(HPos::Center, VPos::Center)),
                )
            }))?
        }
    };
    Ok(())
}

/// What stands for a series in the legend.
pub fn sample(series: &Series, (x, y): BackendCoord) -> Stroke<BackendCoord> {
    let stroke = Stroke::of(series, vec![(x, y), (x + SAMPLE_WIDTH / 2, y), (x + SAMPLE_WIDTH, y)]);
    Stroke {
        markers: stroke.markers.map(|(_, radius)| (Every(1, 2), radius.max(MARKER_RADIUS))),
        ..stroke
    }
}

impl<Coord> Stroke<Coord> {
    fn of(series: &Series, points: Vec<Coord>) -> Self {
        let stride = points.len().div_ceil(MARKERS_PER_LINE).max(1);
        let (width, markers) = match series.marks {
            Marks::Dots(_, radius) => (0, Some((Every(0, 1), radius))),
            Marks::Marked(_) => (THIN_WIDTH, Some((Every(0, 1), MARKER_RADIUS))),
            _ if series.pattern >= DASHES.len() => {
                (LINE_WIDTH, Some((Every(stride / 2, stride), MARKER_RADIUS)))
            }
            _ => (LINE_WIDTH, None),
        };
        Self { points, colour: series.colour, pattern: series.pattern, width, markers }
    }
}

impl<'a, Coord> PointCollection<'a, Coord> for &'a Stroke<Coord> {
    type Point = &'a Coord;
    type IntoIter = &'a [Coord];

    fn point_iter(self) -> Self::IntoIter {
        &self.points
    }
}

impl<Coord, Backend: DrawingBackend> Drawable<Backend> for Stroke<Coord> {
    fn draw<I: Iterator<Item = BackendCoord>>(
        &self,
        points: I,
        backend: &mut Backend,
        _: (u32, u32),
    ) -> Result<(), DrawingErrorKind<Backend::ErrorType>> {
        let points: Vec<BackendCoord> = points.collect();
        if self.width > 0 {
            for dash in dashed(&points, DASHES[self.pattern % DASHES.len()]) {
                backend.draw_path(dash, &self.colour.stroke_width(self.width))?;
            }
        }
        let Some((Every(first, stride), radius)) = self.markers else { return Ok(()) };
        let radius = radius * f64::from(EM) / 12.0;
        for &(x, y) in points.iter().skip(first).step_by(stride) {
            // A circle; and then a triangle, a square, a diamond and a triangle upside down.
            let (corners, turn) =
                [(0, 0.0), (3, 0.0), (4, 0.125), (4, 0.0), (3, 0.5)][self.pattern % 5];
            let corner = |index: i32| {
                let angle = std::f64::consts::TAU * (turn + f64::from(index) / f64::from(corners));
                (
                    x + (1.35 * radius * angle.sin()).round() as i32,
                    y - (1.35 * radius * angle.cos()).round() as i32,
                )
            };
            match corners {
                0 => backend.draw_circle(
                    (x, y),
                    radius.round() as u32,
                    &self.colour.filled(),
                    true,
                )?,
                _ => backend.fill_polygon((0..corners).map(corner), &self.colour.filled())?,
            }
        }
        Ok(())
    }
}

/// The inked stretches of a path. plotters' own dashes have only one length.
fn dashed(path: &[BackendCoord], lengths: &[i32]) -> Vec<Vec<BackendCoord>> {
    let mut lengths = lengths.iter().map(|&eighths| f64::from(eighths * EM / 8)).cycle();
    let mut left = lengths.next().unwrap_or(f64::INFINITY);
    let mut stretches = vec![Vec::from_iter(path.first().copied())];
    for &[from, to] in path.array_windows() {
        let [dx, dy] = [to.0 - from.0, to.1 - from.1].map(f64::from);
        let length = dx.hypot(dy);
        while left < length {
            let cut = (
                from.0 + (dx * left / length).round() as i32,
                from.1 + (dy * left / length).round() as i32,
            );
            stretches.last_mut().expect("there is one from the start").push(cut);
            stretches.push(vec![cut]);
            left += lengths.next().unwrap_or(f64::INFINITY);
        }
        left -= length;
        stretches.last_mut().expect("there is one from the start").push(to);
    }
    stretches.into_iter().step_by(2).filter(|stretch| stretch.len() > 1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dashes_keep_their_lengths_around_corners() {
        // 30 of ink and 12 of gap.
        let found = dashed(&[(0, 0), (20, 0), (20, 60)], &[5, 2]);
        assert_eq!(found, [vec![(0, 0), (20, 0), (20, 10)], vec![(20, 22), (20, 52)]]);
        assert_eq!(dashed(&[(0, 0), (9, 9)], &[]), [[(0, 0), (9, 9)]]);
    }
}
