//! What a plot shows, apart from how it is drawn.

use image::RgbImage;
use plotters::style::RGBColor;

pub use super::axis::Axis;

pub type Point = (f64, f64);

pub const INK: RGBColor = RGBColor(40, 40, 40);
pub const FAINT: RGBColor = RGBColor(190, 190, 190);

/// Okabe and Ito's colours, which stay apart for colour-blind readers, and three more.
const PALETTE: [RGBColor; 10] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
    RGBColor(136, 34, 85),
    RGBColor(153, 153, 51),
    RGBColor(130, 130, 130),
];

/// Past the palette, colours repeat in a paler shade.
pub fn colour(index: usize) -> RGBColor {
    shade(
        PALETTE[index % PALETTE.len()],
        if (index / PALETTE.len()).is_multiple_of(2) { 1.0 } else { 0.5 },
    )
}

/// From white at 0 to `full` at 1.
pub fn shade(full: RGBColor, strength: f64) -> RGBColor {
    let mix = |channel: u8| (255.0 - (255.0 - f64::from(channel)) * strength.clamp(0.0, 1.0)) as u8;
    RGBColor(mix(full.0), mix(full.1), mix(full.2))
}

/// A grid of panels under one title and one legend.
pub struct Figure {
    /// Its file's name, less the extension.
    pub name: String,
    pub title: String,
    pub panels: Vec<Panel>,
    pub columns: usize,
    /// Of a panel's plotting area, in SVG pixels.
    pub panel_size: (u32, u32),
}

pub struct Panel {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

pub struct Series {
    /// Empty to leave it out of the legend.
    pub label: String,
    pub colour: RGBColor,
    pub marks: Marks,
}

pub enum Marks {
    Line(Vec<Point>),
    /// A line with a ring at each point.
    Ringed(Vec<Point>),
    /// Points and their radius.
    Dots(Vec<Point>, f64),
    Segments(Vec<[Point; 2]>),
    /// Unit squares by their centres, with a strength from 0 to 1 and a caption.
    Cells(Vec<(Point, f64, String)>),
    /// Stretches of the x axis, each with a line at its end and a caption.
    Spans(Vec<([f64; 2], String)>),
    /// A background, with its top left and bottom right corners.
    Picture(RgbImage, [Point; 2]),
}

impl Series {
    pub fn new(label: impl Into<String>, colour: RGBColor, marks: Marks) -> Self {
        Self { label: label.into(), colour, marks }
    }
}

impl Figure {
    pub fn new(
        name: &str,
        title: String,
        panels: Vec<Panel>,
        most_columns: usize,
        panel_size: (u32, u32),
    ) -> Self {
        let rows = panels.len().div_ceil(most_columns).max(1);
        Self {
            name: name.into(),
            title,
            columns: panels.len().div_ceil(rows).max(1),
            panels,
            panel_size,
        }
    }
}
