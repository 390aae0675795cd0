//! A row per scan and a column per access point.

use anyhow::{Context, Result};

use super::{
    Collector, FileNotes, Guidance, MoreLabels,
    cell::LabelCells,
    columns::Columns,
    table::{Row, Table},
};
use crate::survey::ColumnIdentity;

pub fn read(
    mut table: Table,
    columns: &Columns,
    guidance: Guidance,
    collector: &mut Collector,
    more_labels: MoreLabels,
) -> Result<FileNotes> {
    let count = columns.access_points.len();
    // What latentloc writes for a model that had no header has the names that it made up then.
    let has_our_name = |&column: &usize| {
        let name = table.column_name(column);
        name.strip_prefix("AP")
            .is_some_and(|number| number.len() == 5 && number.parse::<u32>().is_ok())
    };
    let (layout, identity) = match (&table.header, guidance.hints.identity) {
        (Some(_), known @ ColumnIdentity::Positional { .. })
            if columns.access_points.iter().all(has_our_name) =>
        {
            ("wide table", known)
        }
        (Some(_), _) => ("wide table", ColumnIdentity::Named),
        (None, _) => ("table with no header", ColumnIdentity::Positional { count }),
    };
    collector.set_columns(identity)?;
    let mut access_point_in = vec![None; table.width];
    for (rank, &column) in columns.access_points.iter().enumerate() {
        let name = table
            .header
            .as_ref()
            .map_or_else(|| format!("AP{:05}", rank + 1), |_| table.column_name(column));
        access_point_in[column] = Some(collector.access_point(&name)?);
    }
    let has_marker = collector.levels.guess(&table, &columns.access_points, guidance);
    table.keep_blank_rows = !has_marker && count == table.width;

    let mut row = Row::default();
    while table.next(&mut row)? {
        for (column, (cell, access_point)) in row.cells.iter().zip(&access_point_in).enumerate() {
            let Some(access_point) = *access_point else { continue };
            match collector.levels.read(cell, table.decimal, row.line) {
                Ok(None) => {}
                Ok(Some(level)) => collector.reading(access_point, level),
                Err(error) => return Err(error.context(table.place_of(&row, column))),
            }
        }
        let mut label = LabelCells::default();
        columns.fill_label(&table, &row, &mut label, collector)?;
        more_labels(&mut label, collector)?;
        collector
            .end_scan(label.finish().with_context(|| format!("line {}", row.line))?, row.line)?;
    }
    Ok(columns.notes(&table, layout))
}
