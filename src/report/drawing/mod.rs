//! A [`Figure`] as SVG, drawn by plotters. PNG and PDF are made from that one drawing.

mod formats;
mod layout;
mod lettering;
mod marks;
mod numbers;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use plotters::{
    coord::Shift,
    prelude::*,
    style::{
        FontTransform,
        text_anchor::{HPos, Pos, VPos},
    },
};

pub use formats::Format;
pub use numbers::{NUMBERS_START, numbers};

use super::figure::{Axis, Figure, INK, Marks, Panel, Series};
use crate::run::plans::to_png;
use layout::{EDGE, Layout, TICK};
use lettering::{Lettering, font};

/// The drawing's units in the height of a letter. plotters has only whole ones, so they are small.
const EM: i32 = 48;
const TITLE_SIZE: f64 = 1.2;
const TICK_SIZE: f64 = 0.9;
const GRID: RGBColor = RGBColor(228, 228, 228);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;

/// How large a figure is on paper.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Paper {
    /// None for as wide as the figure needs.
    pub width_pt: Option<f64>,
    /// None for 8 with a width, and otherwise 9.
    pub font_size_pt: Option<f64>,
}

fn svg(figure: &Figure, paper: Paper, lettering: Lettering) -> Result<String> {
    let layout = Layout::of(figure, paper, lettering)?;
    let (width, height) = layout.size;
    let mut body = String::new();
    let mut pictures = String::new();
    {
        let root =
            SVGBackend::with_string(&mut body, (width as u32, height as u32)).into_drawing_area();
        let title = lettering.fitted(&figure.title, TITLE_SIZE, width - EM);
        let centred = Pos::new(HPos::Center, VPos::Center);
        if !title.is_empty() {
            root.draw_text(&title, &font(TITLE_SIZE).pos(centred), (width / 2, EM))?;
        }
        for (area, entries) in layout.legend_columns(&root) {
            let mut chart =
                ChartBuilder::on(&area).build_cartesian_2d(Axis::blank(1), Axis::blank(1))?;
            draw_legend(&mut chart, entries, &layout, SeriesLabelPosition::UpperLeft)?;
        }
        for (index, panel) in figure.panels.iter().enumerate() {
            pictures += &draw_panel(&layout.cell(&root, index), panel, &layout)?;
        }
        root.present()?;
    }
    // plotters knows only pixels, and would resample a picture to them.
    let after_opening_tag = body.find('>').map_or(0, |at| at + 1);
    let [width_pt, height_pt] = [width, height].map(|units| f64::from(units) * layout.pt_per_unit);
    Ok(format!(
        r#"<svg width="{width_pt:.2}pt" height="{height_pt:.2}pt" viewBox="0 0 {width} {height}" stroke-linejoin="round" xmlns="http://www.w3.org/2000/svg"><rect width="{width}" height="{height}" fill="white"/>{pictures}{}"#,
        &body[after_opening_tag..]
    ))
}

/// Returns the SVG of any picture that must lie under it.
fn draw_panel(cell: &Area, panel: &Panel, layout: &Layout) -> Result<String> {
    let lettering = layout.lettering;
    let (width, height) = layout.plot;
    let mut chart = ChartBuilder::on(cell)
        .margin_top(layout.above)
        .margin_right(layout.right)
        .x_label_area_size(layout.below)
        .margin_left(EDGE)
        .y_label_area_size(layout.left - EDGE)
        .build_cartesian_2d(panel.x.clone(), panel.y.clone())?;
    let title = lettering.fitted(&panel.title, 1.0, width + layout.right);
    if !title.is_empty() {
        let style = font(1.0).pos(Pos::new(HPos::Center, VPos::Center));
        cell.draw_text(&title, &style, (layout.left + width / 2, layout.above - EM * 2 / 3))?;
    }

    let mut pictures = String::new();
    for series in &panel.series {
        if let Marks::Picture(picture, corners) = &series.marks {
            let [(left, top), (right, bottom)] = corners.map(|corner| chart.backend_coord(&corner));
            pictures += &format!(
                r#"<image x="{left}" y="{top}" width="{}" height="{}" preserveAspectRatio="none" href="data:image/png;base64,{}"/>"#,
                right - left,
                bottom - top,
                BASE64_STANDARD.encode(to_png(picture)?)
            );
        }
    }

    let tick_text = |axis: &Axis, tick: f64| {
        lettering.fitted(&axis.text_of(tick), TICK_SIZE, layout::MAX_TICK_WIDTH)
    };
    let x_text =
        |tick: &f64| if layout.turns_ticks { String::new() } else { tick_text(&panel.x, *tick) };
    let y_text = |tick: &f64| tick_text(&panel.y, *tick);
    let mut mesh = chart.configure_mesh();
    mesh.x_labels(layout.ticks.0)
        .y_labels(layout.ticks.1)
        .x_label_formatter(&x_text)
        .y_label_formatter(&y_text)
        .label_style(font(TICK_SIZE))
        .x_desc(lettering.fitted(&panel.x.label, 1.0, width + 2 * layout.right))
        .y_desc(lettering.fitted(&panel.y.label, 1.0, height + 2 * layout.above.max(EM)))
        .axis_desc_style(font(1.0))
        .axis_style(INK.stroke_width(3))
        .bold_line_style(GRID.stroke_width(3))
        .set_all_tick_mark_size(TICK);
    if panel.x.is_categorical() || !pictures.is_empty() {
        mesh.disable_x_mesh();
    }
    if panel.y.is_categorical() || !pictures.is_empty() {
        mesh.disable_y_mesh();
    }
    mesh.draw()?;
    // plotters would centre turned labels on the axis.
    for tick in panel.x.ticks(layout.ticks.0).into_iter().filter(|_| layout.turns_ticks) {
        let x = chart.backend_coord(&(tick, 0.0)).0 - cell.get_base_pixel().0;
        let style = font(TICK_SIZE)
            .pos(Pos::new(HPos::Right, VPos::Center))
            .transform(FontTransform::Rotate270);
        cell.draw_text(&tick_text(&panel.x, tick), &style, (x, layout.above + height + 2 * TICK))?;
    }

    for series in &panel.series {
        marks::draw(&mut chart, series, panel)?;
    }
    if layout.is_legend_inside {
        draw_legend(&mut chart, &layout.legend, layout, SeriesLabelPosition::LowerRight)?;
    }
    Ok(pictures)
}

fn draw_legend<'a, 'b: 'a>(
    chart: &mut Chart<'a, 'b>,
    entries: &[&'a Series],
    layout: &Layout,
    position: SeriesLabelPosition,
) -> Result<()> {
    for &series in entries {
        let nothing: [Pixel<(f64, f64)>; 0] = [];
        let label = layout.lettering.fitted(&series.label, 1.0, layout.max_label_width);
        chart.draw_series(nothing)?.label(label).legend(move |at| marks::sample(series, at));
    }
    let background = WHITE.mix(if layout.is_legend_inside { 0.85 } else { 0.0 });
    let mut legend = chart.configure_series_labels();
    legend.position(position).margin(EM / 4).legend_area_size(marks::SAMPLE_WIDTH + EM / 3);
    Ok(legend.label_font(font(1.0)).background_style(background).draw()?)
}
