//! A row per scan that lists what it heard, as `id:level`.

use std::io::BufRead;

use anyhow::{Context, Result};

use super::{
    Collector, FileNotes, MoreLabels,
    cell::{self, Decimal, LabelCells, quoted},
};
use crate::survey::{ColumnIdentity, source::Input};

const SEPARATORS: [char; 4] = [',', ';', '\t', ' '];

/// Whether every cell of the line is such as `00000040:-69`.
pub fn is_listed(line: &[u8]) -> bool {
    let is_pair = |cell: &str| {
        cell.rsplit_once(':')
            .is_some_and(|(_, level)| level.parse::<f64>().is_ok_and(|level| level <= 0.0))
    };
    // A time such as 10:00 is no pair.
    str::from_utf8(line).is_ok_and(|line| line.contains(":-") && cells(line).all(is_pair))
}

/// A blank row is a scan that heard nothing, so that the rows stay in step with their labels.
pub fn read(
    mut text: Input,
    collector: &mut Collector,
    more_labels: MoreLabels,
) -> Result<FileNotes> {
    collector.set_columns(ColumnIdentity::Named)?;
    let mut bytes = Vec::new();
    // Those at the very end are no scans.
    let mut blank_lines = Vec::new();
    for line in 1_u64.. {
        bytes.clear();
        if text.read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        if bytes.trim_ascii().is_empty() {
            blank_lines.push(line);
            continue;
        }
        for blank in blank_lines.drain(..) {
            end_scan(collector, more_labels, blank)?;
        }
        let row = cell::text(&bytes).with_context(|| format!("line {line}"))?;
        for (column, pair) in (1..).zip(cells(row)) {
            read_pair(pair, line, collector)
                .with_context(|| format!("line {line}, column {column}"))?;
        }
        end_scan(collector, more_labels, line)?;
    }
    // Unless their labels say so.
    for blank in blank_lines {
        let mut label = LabelCells::default();
        if more_labels(&mut label, collector).is_err() {
            break;
        }
        let label = label.finish()?;
        if label.spot.xy.is_some() {
            collector.end_scan(label, blank)?;
        }
    }
    Ok(FileNotes::new("rows of id:level"))
}

fn cells(row: &str) -> impl Iterator<Item = &str> {
    row.trim().split(SEPARATORS).map(|cell| cell.trim_matches('"')).filter(|cell| !cell.is_empty())
}

fn read_pair(pair: &str, line: u64, collector: &mut Collector) -> Result<()> {
    let (name, level) = pair
        .rsplit_once(':')
        .filter(|(name, _)| !name.is_empty())
        .with_context(|| format!("{} is no reading; expected such as 12:-67", quoted(pair)))?;
    let access_point = collector.access_point(name)?;
    if let Some(level) = collector.levels.read(level.as_bytes(), Decimal::Point, line)? {
        collector.reading(access_point, level);
    }
    Ok(())
}

fn end_scan(collector: &mut Collector, more_labels: MoreLabels, line: u64) -> Result<()> {
    let mut label = LabelCells::default();
    more_labels(&mut label, collector)?;
    collector.end_scan(label.finish().with_context(|| format!("line {line}"))?, line)
}
