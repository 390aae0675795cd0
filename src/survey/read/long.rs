//! A row per reading. A scan's rows need not be together, so the table is read whole.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;

use super::{
    Collector, FileNotes, Guidance,
    cell::{self, LabelCells},
    collector::check_size,
    columns::Columns,
    levels::Levels,
    table::{Row, Table},
};
use crate::survey::{ColumnIdentity, Label, Role, Spot};

const GIVE_IDS: &str =
    "give each scan its own id, in a column called scan or named by --column NAME=scan";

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
    let identity = identifying_columns(columns);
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
        if let Some(&id) = identity.first() {
            ensure!(
                !row.peek(id).is_empty(),
                "{}: it is blank; every row must name its scan",
                place(id)
            );
        }
        let mut cells = LabelCells::default();
        columns.fill_label(&table, &row, &mut cells, collector)?;
        let label = cells.finish().with_context(|| format!("line {}", row.line))?;
        let first = || Pending { label: label.clone(), line: row.line, readings: Vec::new() };
        let scan = scans.entry(key_of(&row)).or_insert_with(first);
        if scan.label.spot == Spot::default() {
            (scan.label.spot, scan.label.z) = (label.spot, label.z);
        } else if label.spot != Spot::default()
            && (&label.spot, label.z) != (&scan.label.spot, scan.label.z)
        {
            bail!(
                "line {}: the same scan was somewhere else on line {}; {GIVE_IDS}",
                row.line,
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
            let is_repeat = identity.is_empty()
                && scan.readings.iter().any(|reading| reading.0 == access_point);
            ensure!(
                !is_repeat,
                "{}: it comes again, and nothing says which readings make one scan; {GIVE_IDS}",
                place(address)
            );
            scan.readings.extend(heard.map(|level| (access_point, level)));
        }
        rows += 1;
        check_size(scans.len(), rows)?;
    }
    ensure!(
        rows < 10 || 5 * scans.len() < 4 * rows,
        "grouped by their id or time, {rows} readings make {} scans, which is nearly one each; {GIVE_IDS}",
        scans.len()
    );

    for scan in scans.into_values() {
        scan.readings
            .into_iter()
            .for_each(|(access_point, level)| collector.reading(access_point, level));
        collector.end_scan(scan.label)?;
    }
    Ok(levels.note_in(columns.notes(&table, "long table")))
}

/// The scan's id and device; or else its time, device and place. With neither, the file is one scan.
fn identifying_columns(columns: &Columns) -> Vec<usize> {
    use Role::{Building, Device, Floor, Room, Scan, Time, X, Y, Z};
    let roles: &[Role] = match [Scan, Time].map(|role| columns.roles.contains_key(&role)) {
        [true, _] => &[Scan, Device],
        [_, true] => &[Time, Device, X, Y, Z, Floor, Building, Room],
        _ => &[],
    };
    roles.iter().filter_map(|role| columns.roles.get(role).copied()).collect()
}
