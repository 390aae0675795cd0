//! How much room each part of a figure gets, in the drawing's units.

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::{
    Area, EM, Paper, TICK_SIZE,
    lettering::{Lettering, text_width},
    marks::SAMPLE_WIDTH,
};
use crate::report::figure::{Axis, Figure, Panel, Series};

/// Left clear around a panel's labels.
pub const EDGE: i32 = EM / 4;
pub const TICK: i32 = EM / 5;
pub const MAX_TICK_WIDTH: i32 = 12 * EM;
const LINE: i32 = EM * 4 / 3;
/// As plotters spaces them.
const LEGEND_LINE: i32 = EM * 31 / 20;
/// Of [`Figure::panel_size`].
const UNITS_PER_PIXEL: i32 = EM / 12;
/// Before a panel gets narrower than this, the figure gets fewer columns.
const NARROW_PLOT: i32 = 10 * EM;
const MIN_PLOT_WIDTH: i32 = 4 * EM;
const MAX_ENTRIES_INSIDE: usize = 6;
const MAX_SIDE: i32 = 2000 * EM;

pub struct Layout<'a> {
    pub lettering: Lettering,
    pub pt_per_unit: f64,
    pub size: (i32, i32),
    /// A panel's plotting area, and the room around it.
    pub plot: (i32, i32),
    pub left: i32,
    pub right: i32,
    pub above: i32,
    pub below: i32,
    /// The most that each axis has room for.
    pub ticks: (usize, usize),
    pub turns_ticks: bool,
    pub legend: Vec<&'a Series>,
    pub max_label_width: i32,
    pub is_legend_inside: bool,
    columns: i32,
    legend_rows: usize,
    legend_top: i32,
    panels_top: i32,
}

impl<'a> Layout<'a> {
    pub fn of(figure: &'a Figure, paper: Paper, lettering: Lettering) -> Result<Self> {
        let font_size_pt =
            paper.font_size_pt.unwrap_or(if paper.width_pt.is_some() { 8.0 } else { 9.0 });
        let most = |room: &dyn Fn(&Panel) -> i32| figure.panels.iter().map(room).max().unwrap_or(0);
        let line_for = |text: &str| if text.is_empty() { 0 } else { LINE };
        let widest = |axis: &Axis| {
            let width = |tick| {
                text_width(
                    &lettering.fitted(&axis.text_of(tick), TICK_SIZE, MAX_TICK_WIDTH),
                    TICK_SIZE,
                )
            };
            (3..=6).flat_map(|count| axis.ticks(count)).map(width).max().unwrap_or(0)
        };
        let left = most(&|panel| widest(&panel.y) + line_for(&panel.y.label)) + 2 * TICK + EDGE;
        let right = most(&|panel| if panel.x.is_categorical() { 0 } else { widest(&panel.x) / 2 })
            .max(EM / 2)
            + EM / 4;
        let above = most(&|panel| line_for(&panel.title)) + EM / 2;

        let [natural_width, natural_height] = [figure.panel_size.0, figure.panel_size.1]
            .map(|pixels| pixels as i32 * UNITS_PER_PIXEL);
        let mut columns = figure.columns.min(figure.panels.len()).max(1) as i32;
        let mut plot_width = natural_width;
        let mut width = columns * (left + plot_width + right);
        if let Some(width_pt) = paper.width_pt {
            width = (width_pt / font_size_pt * f64::from(EM)).round() as i32;
            columns = (width / (left + NARROW_PLOT.min(natural_width) + right)).clamp(1, columns);
            plot_width = width / columns - left - right;
            ensure!(
                plot_width >= MIN_PLOT_WIDTH,
                "the {} figure does not fit that width; raise --width, or lower --font-size",
                figure.name
            );
        } else {
            width = width.max(text_width(&figure.title, super::TITLE_SIZE).min(40 * EM) + 2 * EM);
        }
        let plot = (
            plot_width,
            (i64::from(plot_width) * i64::from(natural_height) / i64::from(natural_width)) as i32,
        );

        let is_crowded =
            |panel: &Panel| (widest(&panel.x) + EM / 2) * panel.x.ticks(0).len() as i32 > plot.0;
        let turns_ticks =
            figure.panels.iter().any(|panel| panel.x.is_categorical() && is_crowded(panel));
        let tick_height =
            |axis: &Axis| if turns_ticks { widest(axis) } else { widest(axis).min(EM) };
        let below =
            most(&|panel| tick_height(&panel.x) + line_for(&panel.x.label)) + 2 * TICK + EM / 8;
        let x_ticks = plot.0 / (most(&|panel| widest(&panel.x)) + EM);
        let ticks = (x_ticks.clamp(3, 6) as usize, (plot.1 / LINE).clamp(3, 6) as usize);

        let all = figure.panels.iter().flat_map(|panel| &panel.series);
        let labelled =
            all.filter(|series| !series.label.is_empty()).map(|series| (&series.label, series));
        let legend: Vec<&Series> = labelled.collect::<IndexMap<_, _>>().into_values().collect();
        let max_label_width = (width - SAMPLE_WIDTH - 2 * EM).min(28 * EM);
        let entry_width = entry_width(&legend, lettering, max_label_width);
        let is_legend_inside = figure.has_room_for_legend
            && (1..=MAX_ENTRIES_INSIDE).contains(&legend.len())
            && 10 * entry_width < 7 * plot.0
            && 3 * LEGEND_LINE * (legend.len() as i32) < 2 * plot.1;
        let legend_rows = if is_legend_inside {
            0
        } else {
            legend.len().div_ceil((width / entry_width).max(1) as usize)
        };

        let legend_top = if figure.title.is_empty() { 0 } else { 2 * EM };
        let panels_top = legend_top
            + legend_rows as i32 * LEGEND_LINE
            + if legend_rows > 0 { EM / 3 } else { 0 };
        let rows = figure.panels.len().div_ceil(columns as usize) as i32;
        let height =
            i64::from(panels_top) + i64::from(rows) * i64::from(above + plot.1 + below + EM / 4);
        ensure!(
            height.max(width.into()) <= MAX_SIDE.into(),
            "the {} figure would be too large; choose some --panels, or a larger --font-size",
            figure.name
        );
        Ok(Self {
            lettering,
            pt_per_unit: paper
                .width_pt
                .map_or(font_size_pt / f64::from(EM), |width_pt| width_pt / f64::from(width)),
            size: (width, height as i32),
            plot,
            left,
            right,
            above,
            below,
            ticks,
            turns_ticks,
            legend,
            max_label_width,
            is_legend_inside,
            columns,
            legend_rows,
            legend_top,
            panels_top,
        })
    }

    /// A panel with the room around it.
    pub fn cell<'b>(&self, root: &Area<'b>, index: usize) -> Area<'b> {
        let width = self.left + self.plot.0 + self.right;
        let height = self.above + self.plot.1 + self.below;
        let x = (self.size.0 - self.columns * width) / 2 + index as i32 % self.columns * width;
        let y = self.panels_top + index as i32 / self.columns * (height + EM / 4);
        root.clone().shrink((x, y), (width, height))
    }

    /// plotters' legend is one column, so a legend above the panels is several, side by side.
    pub fn legend_columns<'b>(&self, root: &Area<'b>) -> Vec<(Area<'b>, &[&'a Series])> {
        if self.legend_rows == 0 {
            return Vec::new();
        }
        let width_of = |entries| entry_width(entries, self.lettering, self.max_label_width);
        let mut x = (self.size.0 - self.legend.chunks(self.legend_rows).map(width_of).sum::<i32>())
            .max(0)
            / 2;
        let mut columns = Vec::new();
        for entries in self.legend.chunks(self.legend_rows) {
            // It is taller and wider than its text, since plotters cuts off what an area cannot hold.
            columns.push((
                root.clone()
                    .shrink((x, self.legend_top), (self.size.0 - x, self.size.1 - self.legend_top)),
                entries,
            ));
            x += width_of(entries);
        }
        columns
    }
}

fn entry_width(entries: &[&Series], lettering: Lettering, max_label_width: i32) -> i32 {
    let label_width =
        |series: &&Series| text_width(&lettering.fitted(&series.label, 1.0, max_label_width), 1.0);
    SAMPLE_WIDTH + entries.iter().map(label_width).max().unwrap_or(0) + EM * 4 / 3
}
