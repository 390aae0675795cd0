//! A row per reading. A scan's rows need not be together, so the table is read whole.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;

use super::{
    Collector, FileNotes, Guidance,
    cell::{self, LabelCells, quoted},
    collector::check_size,
    columns::Columns,
    levels::Levels,
    table::{Row, Table},
};
use crate::survey::{ColumnIdentity, Label, Role, Spot};

struct Pending {
    label: Label,
    line: u64,
    readings: Vec<(u32, f32)>,
}

pub fn read(
    mut table: Table,
    columns: &Columns,
    guidance: Guidance,
    collector: &mut Collector,
) -> Result<FileNotes> {
    collector.begin_file(ColumnIdentity::Named)?;
    let (address, level) = (columns.roles[&Role::Address], columns.roles[&Role::Level]);
    let identity = identifying_columns(columns)?;
    let key_of =
        |row: &Row| identity.iter().map(|&column| row.peek(column)).collect::<Vec<_>>().join("\0");
    let distinct =
        |of: &dyn Fn(&Row) -> String| table.prefix().map(of).collect::<HashSet<_>>().len();
    let possible = distinct(&key_of) * distinct(&|row| row.peek(address).to_lowercase());
    let mut levels = Levels::decide(
        &table,
        &[level],
        possible.saturating_sub(table.prefix().count()),
        guidance,
    )?;

    let (mut scans, mut row, mut rows) = (IndexMap::<String, Pending>::new(), Row::default(), 0);
    while table.next(&mut row)? {
        let place = |column| table.place_of(&row, column);
        ensure!(
            !row.peek(identity[0]).is_empty(),
            "{}: it is blank; every row must name its scan",
            place(identity[0])
        );
        let mut cells = LabelCells::default();
        columns.fill_label(&table, &row, &mut cells, collector)?;
        let label = cells.finish().with_context(|| format!("line {}", row.line))?;
        let first = || Pending { label: label.clone(), line: row.line, readings: Vec::new() };
        let scan = scans.entry(key_of(&row)).or_insert_with(first);
        if scan.label.spot == Spot::default() {
            (scan.label.spot, scan.label.z) = (label.spot, label.z);
        } else if label.spot != Spot::default() && label.spot != scan.label.spot {
            bail!(
                "{}: scan {} was somewhere else on line {}; give each scan its own id",
                place(identity[0]),
                quoted(row.peek(identity[0])),
                scan.line
            );
        }

        let heard = levels.read(row.cell(level)).with_context(|| place(level))?;
        let name = cell::text(row.cell(address)).with_context(|| place(address))?;
        if cell::is_missing(name) {
            ensure!(
                heard.is_none(),
                "{}: a level has no address; fill it in or remove the row",
                place(address)
            );
        } else {
            let access_point = collector.access_point(name)?;
            scan.readings.extend(heard.map(|level| (access_point, level)));
        }
        rows += 1;
        check_size(scans.len(), rows)?;
    }
    ensure!(
        rows < 10 || scans.len() < rows,
        "{} differs on every row, so each scan would have one reading; name the column that groups \
         readings with --column NAME=scan",
        quoted(&table.column_name(identity[0]))
    );

    for scan in scans.into_values() {
        scan.readings
            .into_iter()
            .for_each(|(access_point, level)| collector.reading(access_point, level));
        collector.end_scan(scan.label)?;
    }
    Ok(levels.note_in(columns.notes(&table, "long table")))
}

/// The scan's id, or else its time together with the device and place.
fn identifying_columns(columns: &Columns) -> Result<Vec<usize>> {
    use Role::{Building, Device, Floor, Room, Scan, Time, X, Y};
    let roles: &[Role] = match [Scan, Time].map(|role| columns.roles.contains_key(&role)) {
        [true, _] => &[Scan],
        [_, true] => &[Time, Device, X, Y, Floor, Building, Room],
        _ => bail!(
            "nothing in this long table says which readings make one scan; say --column NAME=scan"
        ),
    };
    Ok(roles.iter().filter_map(|role| columns.roles.get(role).copied()).collect())
}
