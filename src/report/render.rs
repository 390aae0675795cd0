//! Drawing a [`Figure`] with plotters, in a font that is built in.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef};
use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use image::{
    Rgb, RgbImage,
    imageops::{self, FilterType},
};
use indexmap::IndexMap;
use plotters::{
    coord::Shift,
    element::{Drawable, PointCollection},
    prelude::*,
    style::{
        FontTransform, register_font,
        text_anchor::{HPos, Pos, VPos},
    },
};

use super::figure::{Axis, FAINT, Figure, INK, Marks, Panel, Point, Series, shade};
use crate::run::plans::to_png;

const FAMILY: &str = "sans-serif";
const PNG_SCALE: f64 = 2.0;
const GRID: RGBColor = RGBColor(234, 234, 234);
const TITLE_SIZE: f64 = 19.0;
const LABEL_SIZE: f64 = 15.0;
const TICK_SIZE: f64 = 13.5;
const LINE_HEIGHT: f64 = 20.0;
const PADDING: f64 = 12.0;
const LEGEND_MARK: f64 = 26.0;
const WIDEST_LABEL: f64 = 200.0;
const NARROWEST_FIGURE: f64 = 460.0;

static FONT: LazyLock<FontRef> = LazyLock::new(|| {
    let bytes = dejavu::sans::regular();
    assert!(register_font(FAMILY, FontStyle::Normal, bytes).is_ok(), "the built-in font is valid");
    FontRef::try_from_slice(bytes).expect("the built-in font is valid")
});

pub fn svg(figure: &Figure) -> Result<String> {
    let layout = Layout::of(figure, false);
    let (width, height) = layout.pixels(1.0);
    let mut background = format!(r#"<rect width="{width}" height="{height}" fill="white"/>"#);
    for (picture, [(left, top), (right, bottom)]) in layout.pictures(figure) {
        background += &format!(
            r#"<image x="{left:.1}" y="{top:.1}" width="{:.1}" height="{:.1}" preserveAspectRatio="none" href="data:image/png;base64,{}"/>"#,
            right - left,
            bottom - top,
            BASE64_STANDARD.encode(to_png(picture)?)
        );
    }
    let mut text = String::new();
    let area = SVGBackend::with_string(&mut text, (width, height)).into_drawing_area();
    Canvas { area, scale: 1.0, layout }.draw(figure)?;
    // plotters would draw a picture at the size of the screen, a rectangle for each pixel.
    let after_opening_tag = text.find('>').map_or(0, |at| at + 1);
    text.insert_str(after_opening_tag, &background);
    Ok(text)
}

pub fn png(figure: &Figure) -> Result<Vec<u8>> {
    let layout = Layout::of(figure, true);
    let (width, height) = layout.pixels(PNG_SCALE);
    let mut pixels = RgbImage::from_pixel(width, height, Rgb([255; 3]));
    for (picture, corners) in layout.pictures(figure) {
        let [(left, top), (right, bottom)] =
            corners.map(|(x, y)| ((x * PNG_SCALE).round() as u32, (y * PNG_SCALE).round() as u32));
        let resized = imageops::resize(
            picture,
            (right - left).max(1),
            (bottom - top).max(1),
            FilterType::Triangle,
        );
        imageops::replace(&mut pixels, &resized, left.into(), top.into());
    }
    let area = BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area();
    Canvas { area, scale: PNG_SCALE, layout }.draw(figure)?;
    to_png(&pixels)
}

/// Where things go, in SVG pixels.
struct Layout<'a> {
    is_bitmap: bool,
    size: Point,
    /// The first panel's plotting area, and the distance to the next one's.
    origin: Point,
    panel: Point,
    pitch: Point,
    /// The room for tick labels, left of and below a panel.
    tick_room: Point,
    turns_ticks: bool,
    legend: Vec<(Point, &'a Series)>,
}

impl<'a> Layout<'a> {
    fn of(figure: &'a Figure, is_bitmap: bool) -> Self {
        let panel = (f64::from(figure.panel_size.0), f64::from(figure.panel_size.1));
        let panels = || figure.panels.iter();
        let width =
            |text: &str, size| text_width(&fitted(text, size, WIDEST_LABEL, is_bitmap), size);
        let widest = |axis: &Axis| {
            axis.ticks.iter().map(|(_, text)| width(text, TICK_SIZE) + 8.0).fold(0.0, f64::max)
        };
        let most = |room: &dyn Fn(&Panel) -> f64| panels().map(room).fold(0.0, f64::max);
        let line_for = |text: &str| if text.is_empty() { 0.0 } else { LINE_HEIGHT };
        let turns_ticks =
            panels().any(|p| p.x.is_categorical && widest(&p.x) * p.x.ticks.len() as f64 > panel.0);
        let below =
            |axis: &Axis| if turns_ticks { widest(axis) } else { widest(axis).min(LINE_HEIGHT) };
        let tick_room = (most(&|p| widest(&p.y)), most(&|p| below(&p.x)));
        let left = PADDING + tick_room.0 + most(&|p| line_for(&p.y.label));
        let above = most(&|p| line_for(&p.title)) + 4.0;
        let pitch = (
            left + panel.0 + PADDING,
            above + panel.1 + tick_room.1 + most(&|p| line_for(&p.x.label)) + PADDING,
        );
        let grid_width = pitch.0 * figure.columns as f64 + PADDING;
        let total_width = grid_width.max(NARROWEST_FIGURE);

        let labelled =
            panels().flat_map(|panel| &panel.series).filter(|series| !series.label.is_empty());
        let mut legend = Vec::new();
        let mut at = (PADDING, PADDING + 2.0 * LINE_HEIGHT);
        for series in
            labelled.map(|series| (&series.label, series)).collect::<IndexMap<_, _>>().into_values()
        {
            let needed = LEGEND_MARK + width(&series.label, LABEL_SIZE) + 1.5 * PADDING;
            if at.0 + needed > total_width {
                at = (PADDING, at.1 + LINE_HEIGHT);
            }
            legend.push((at, series));
            at.0 += needed;
        }
        let top = if legend.is_empty() { at.1 - PADDING } else { at.1 + LINE_HEIGHT };
        let height = top + pitch.1 * figure.panels.len().div_ceil(figure.columns) as f64;
        let origin = (left + (total_width - grid_width) / 2.0, top + above);
        Self {
            is_bitmap,
            size: (total_width, height),
            origin,
            panel,
            pitch,
            tick_room,
            turns_ticks,
            legend,
        }
    }

    /// The top left of a panel's plotting area.
    fn corner(&self, figure: &Figure, index: usize) -> Point {
        let column = (index % figure.columns) as f64;
        let row = (index / figure.columns) as f64;
        (self.origin.0 + column * self.pitch.0, self.origin.1 + row * self.pitch.1)
    }

    fn place(&self, panel: &Panel, (left, top): Point, (x, y): Point) -> Point {
        (left + self.panel.0 * panel.x.share(x), top + self.panel.1 * (1.0 - panel.y.share(y)))
    }

    /// Each with where its top left and bottom right corners go.
    fn pictures(&self, figure: &'a Figure) -> Vec<(&'a RgbImage, [Point; 2])> {
        let mut pictures = Vec::new();
        for (index, panel) in figure.panels.iter().enumerate() {
            for series in &panel.series {
                if let Marks::Picture(picture, corners) = &series.marks {
                    pictures.push((
                        picture,
                        corners.map(|point| self.place(panel, self.corner(figure, index), point)),
                    ));
                }
            }
        }
        pictures
    }

    fn pixels(&self, scale: f64) -> (u32, u32) {
        ((self.size.0 * scale) as u32, (self.size.1 * scale) as u32)
    }
}

fn text_width(text: &str, size: f64) -> f64 {
    // A viewer draws what the font lacks in another, often as wide as it is high.
    let advance = |c| match FONT.glyph_id(c) {
        glyph if glyph.0 == 0 => 0.85,
        glyph => f64::from(FONT.h_advance_unscaled(glyph) / FONT.height_unscaled()),
    };
    size * text.chars().map(advance).sum::<f64>()
}

/// Cut in the middle to fit. In a bitmap, what the font lacks is spelt as its code point.
fn fitted(text: &str, size: f64, room: f64, is_bitmap: bool) -> String {
    let spell = |c: char| match c {
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => " ".into(),
        _ if is_bitmap && FONT.glyph_id(c).0 == 0 => format!("‹{:X}›", u32::from(c)),
        _ => c.to_string(),
    };
    let pieces: Vec<String> = text.chars().map(spell).collect();
    let cut = |kept: usize| {
        [&pieces[..kept.div_ceil(2)], &["…".into()], &pieces[pieces.len() - kept / 2..]]
            .concat()
            .concat()
    };
    let mut shorter =
        [pieces.concat()].into_iter().chain((0..pieces.len().min(room as usize)).rev().map(cut));
    shorter.find(|text| text_width(text, size) <= room).unwrap_or_default()
}

struct Canvas<'a, B: DrawingBackend> {
    area: DrawingArea<B, Shift>,
    scale: f64,
    layout: Layout<'a>,
}

/// How a piece of text stands to its point.
#[derive(Clone, Copy)]
struct Placing {
    size: f64,
    room: f64,
    align: HPos,
    upright: bool,
    colour: RGBColor,
}

const TICK: Placing = Placing {
    size: TICK_SIZE,
    room: WIDEST_LABEL,
    align: HPos::Center,
    upright: true,
    colour: INK,
};
const LABEL: Placing = Placing { size: LABEL_SIZE, ..TICK };

impl<B: DrawingBackend> Canvas<'_, B> {
    fn draw(self, figure: &Figure) -> Result<()> {
        let Layout { size, ref legend, .. } = self.layout;
        let title =
            Placing { size: TITLE_SIZE, room: size.0 - 2.0 * PADDING, align: HPos::Left, ..LABEL };
        self.text(&figure.title, (PADDING, PADDING + LINE_HEIGHT / 2.0), title)?;
        for &((x, y), series) in legend {
            let ends = [(x, y), (x + LEGEND_MARK - 6.0, y)];
            let middle = (x + LEGEND_MARK / 2.0 - 3.0, y);
            match series.marks {
                Marks::Dots(..) => self.dot(middle, 4.0, series.colour)?,
                Marks::Ringed(_) => self
                    .line(&ends, series.colour, 1.0)
                    .and_then(|()| self.ring(middle, series.colour))?,
                _ => self.line(&ends, series.colour, 2.0)?,
            }
            self.text(&series.label, (x + LEGEND_MARK, y), Placing { align: HPos::Left, ..LABEL })?;
        }
        for (index, panel) in figure.panels.iter().enumerate() {
            self.panel(panel, self.layout.corner(figure, index))?;
        }
        self.area.present().map_err(|error| anyhow!("cannot draw: {error}"))
    }

    fn panel(&self, panel: &Panel, (left, top): Point) -> Result<()> {
        let Layout { panel: (width, height), tick_room, turns_ticks, .. } = self.layout;
        let right = left + width;
        let bottom = top + height;
        let place = |point: Point| self.layout.place(panel, (left, top), point);
        let has_picture =
            panel.series.iter().any(|series| matches!(series.marks, Marks::Picture(..)));
        for (value, text) in &panel.x.ticks {
            let x = place((*value, 1.0)).0;
            if !panel.x.is_categorical && !has_picture {
                self.line(&[(x, top), (x, bottom)], GRID, 1.0)?;
            }
            match turns_ticks {
                true => self.text(
                    text,
                    (x, bottom + 5.0),
                    Placing { align: HPos::Right, upright: false, ..TICK },
                )?,
                false => self.text(text, (x, bottom + 11.0), TICK)?,
            }
        }
        for (value, text) in &panel.y.ticks {
            let y = place((1.0, *value)).1;
            if !panel.y.is_categorical && !has_picture {
                self.line(&[(left, y), (right, y)], GRID, 1.0)?;
            }
            self.text(text, (left - 5.0, y), Placing { align: HPos::Right, ..TICK })?;
        }
        for series in &panel.series {
            self.series(series, &place, (top, bottom))?;
        }
        self.line(
            &[(left, top), (right, top), (right, bottom), (left, bottom), (left, top)],
            FAINT,
            1.0,
        )?;

        let across = Placing { room: width + 2.0 * PADDING, ..LABEL };
        let middle = left.midpoint(right);
        self.text(&panel.title, (middle, top - 12.0), across)?;
        self.text(&panel.x.label, (middle, bottom + tick_room.1 + 10.0), across)?;
        let along = Placing { room: height + 4.0 * PADDING, upright: false, ..LABEL };
        self.text(&panel.y.label, (left - tick_room.0 - 10.0, top.midpoint(bottom)), along)
    }

    fn series(
        &self,
        series: &Series,
        place: &dyn Fn(Point) -> Point,
        (top, bottom): Point,
    ) -> Result<()> {
        let colour = series.colour;
        let placed = |points: &[Point]| points.iter().copied().map(place).collect::<Vec<_>>();
        match &series.marks {
            // It is already in the background.
            Marks::Picture(..) => Ok(()),
            Marks::Line(points) => self.line(&placed(points), colour, 1.6),
            Marks::Ringed(points) => {
                self.line(&placed(points), colour, 1.0)?;
                points.iter().try_for_each(|&point| self.ring(place(point), colour))
            }
            Marks::Dots(points, radius) => {
                points.iter().try_for_each(|&point| self.dot(place(point), *radius, colour))
            }
            Marks::Segments(segments) => {
                segments.iter().try_for_each(|ends| self.line(&placed(ends), colour, 1.0))
            }
            Marks::Cells(cells) => cells.iter().try_for_each(|((x, y), strength, caption)| {
                let corners = [(x - 0.5, y - 0.5), (x + 0.5, y + 0.5)]
                    .map(|corner| self.pixel(place(corner)));
                self.put(Rectangle::new(corners, shade(colour, *strength).filled()))?;
                self.text(
                    caption,
                    place((*x, *y)),
                    Placing { colour: if *strength > 0.6 { WHITE } else { INK }, ..TICK },
                )
            }),
            Marks::Spans(spans) => spans.iter().try_for_each(|(ends, caption)| {
                let [start, end] = ends.map(|x| place((x, 1.0)).0);
                self.line(&[(end, top), (end, bottom)], FAINT, 1.0)?;
                let upright = text_width(caption, TICK_SIZE) < 0.7 * (end - start);
                let at = if upright { (end - 4.0, top + 10.0) } else { (end - 9.0, top + 4.0) };
                self.text(caption, at, Placing { align: HPos::Right, upright, colour, ..TICK })
            }),
        }
    }

    fn line(&self, points: &[Point], colour: RGBColor, width: f64) -> Result<()> {
        let mut pixels: Vec<_> = points.iter().map(|&point| self.pixel(point)).collect();
        pixels.dedup();
        let style = colour.stroke_width((width * self.scale).round() as u32);
        if !self.layout.is_bitmap {
            return self.put(PathElement::new(pixels, style));
        }
        // The bitmap backend draws spikes where a thick line turns sharply.
        pixels.windows(2).try_for_each(|ends| self.put(PathElement::new(ends, style)))
    }

    fn dot(&self, at: Point, radius: f64, colour: RGBColor) -> Result<()> {
        self.put(Circle::new(self.pixel(at), (radius * self.scale).round() as u32, colour.filled()))
    }

    fn ring(&self, at: Point, colour: RGBColor) -> Result<()> {
        self.dot(at, 3.0, colour).and_then(|()| self.dot(at, 1.6, WHITE))
    }

    fn text(
        &self,
        text: &str,
        at: Point,
        Placing { size, room, align, upright, colour }: Placing,
    ) -> Result<()> {
        let text = fitted(text, size, room, self.layout.is_bitmap);
        let font = (FAMILY, size * self.scale).into_font();
        let style = TextStyle::from(font).color(&colour).pos(Pos::new(align, VPos::Center));
        let style = if upright { style } else { style.transform(FontTransform::Rotate270) };
        if text.is_empty() { Ok(()) } else { self.put(Text::new(text, self.pixel(at), style)) }
    }

    fn pixel(&self, (x, y): Point) -> (i32, i32) {
        ((x * self.scale).round() as i32, (y * self.scale).round() as i32)
    }

    fn put<E: Drawable<B>>(&self, element: E) -> Result<()>
    where
        for<'e> &'e E: PointCollection<'e, (i32, i32)>,
    {
        self.area.draw(&element).map_err(|error| anyhow!("cannot draw: {error}"))
    }
}
