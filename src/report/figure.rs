//! What a plot shows, apart from how it is drawn.

use image::RgbImage;
use plotters::style::RGBColor;

pub use super::axis::{Axis, Scale};

pub type Point = (f64, f64);

pub const INK: RGBColor = RGBColor(40, 40, 40);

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
    /// Of a panel's plotting area, in pixels of which a letter is 12 high. Another width keeps its shape.
    pub panel_size: (u32, u32),
    /// Whether the lower right of its one panel is empty, so that the legend can stand there.
    pub has_room_for_legend: bool,
    /// Whether its axes make sense as logarithmic ones, as those of a map do not.
    pub has_free_scales: bool,
}

pub struct Panel {
    /// What `--panels` and the figure's numbers call it: words with `/` between them.
    pub name: String,
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

pub struct Series {
    /// Empty to leave it out of the legend.
    pub label: String,
    pub colour: RGBColor,
    /// Picks the dashes of a line and the shape of a marker, which tell series apart in grey.
    pub pattern: usize,
    pub marks: Marks,
}

pub enum Marks {
    Line(Vec<Point>),
    /// A line with a marker at each point.
    Marked(Vec<Point>),
    /// For each x, the lower and upper edge of a shaded band.
    Band(Vec<(f64, [f64; 2])>),
    /// The same as error bars.
    Intervals(Vec<(f64, [f64; 2])>),
    /// Points and their radius.
    Dots(Vec<Point>, f64),
    Segments(Vec<[Point; 2]>),
    /// Unit squares by their centres, with a strength from 0 to 1 and a caption.
    Cells(Vec<(Point, f64, String)>),
    /// A background, with its top left and bottom right corners.
    Picture(RgbImage, [Point; 2]),
}

impl Series {
    pub fn new(label: impl Into<String>, colour: RGBColor, marks: Marks) -> Self {
        Self { label: label.into(), colour, pattern: 0, marks }
    }

    /// With the colour and the pattern of that number.
    pub fn numbered(label: impl Into<String>, index: usize, marks: Marks) -> Self {
        Self { pattern: index, ..Self::new(label, colour(index), marks) }
    }
}

impl Marks {
    /// All that the axes must hold.
    pub fn points(&self) -> Vec<Point> {
        match self {
            Self::Line(points) | Self::Marked(points) | Self::Dots(points, _) => points.clone(),
            Self::Band(edges) | Self::Intervals(edges) => {
                edges.iter().flat_map(|&(x, ends)| ends.map(|y| (x, y))).collect()
            }
            Self::Segments(segments) => segments.concat(),
            Self::Cells(cells) => cells.iter().map(|cell| cell.0).collect(),
            Self::Picture(..) => Vec::new(),
        }
    }
}

impl Panel {
    /// With no title.
    pub fn new(name: impl Into<String>, x: Axis, y: Axis, series: Vec<Series>) -> Self {
        Self { name: name.into(), title: String::new(), x, y, series }
    }

    pub fn titled(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }
}

/// The values of all the series along the x axis, and along the y axis.
pub fn coordinates(series: &[Series]) -> (Vec<f64>, Vec<f64>) {
    series.iter().flat_map(|series| series.marks.points()).unzip()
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
            has_room_for_legend: false,
            has_free_scales: false,
        }
    }
}
