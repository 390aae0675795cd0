//! A row per reading. A scan's rows need not be together, so the table is read whole.

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;

use super::{
    Collector, FileNotes,
    cell::{self, LabelCells},
    collector::check_size,
    columns::Columns,
    grouping::{self, Entry, GIVE_IDS, Group},
    table::{Row, Table},
};
use crate::survey::{ColumnIdentity, Role, Spot};

/// What WiGLE's `Type` column calls the cells of mobile networks.
const MOBILE_NETWORKS: [&str; 6] = ["GSM", "CDMA", "WCDMA", "UMTS", "LTE", "NR"];

pub fn read(mut table: Table, columns: &Columns, collector: &mut Collector) -> Result<FileNotes> {
    collector.set_columns(ColumnIdentity::Named)?;
    let identity = identifying_columns(columns);
    let radio_type = table.column_called("type");
    // iBeacons share one UUID, and differ in these two.
    let beacon_numbers: Vec<usize> =
        ["major", "minor"].iter().filter_map(|name| table.column_called(name)).collect();

    let mut groups = IndexMap::<String, Group>::new();
    let mut row = Row::default();
    let mut rows = 0;
    let mut mobile_rows = 0;
    while table.next(&mut row)? {
        let kind = radio_type.map(|column| row.peek(column)).unwrap_or_default();
        if MOBILE_NETWORKS.iter().any(|network| network.eq_ignore_ascii_case(kind)) {
            mobile_rows += 1;
            continue;
        }
        let group = group_of(&table, &row, columns, &identity, &mut groups, collector)?;
        if let Some(entry) = reading(&table, &row, columns, &beacon_numbers, collector)? {
            ensure!(
                !identity.is_empty()
                    || group.rows.iter().all(|other| other.access_point != entry.access_point),
                "{}: it comes again, and nothing says which readings make one scan; {GIVE_IDS}",
                table.place_of(&row, columns.roles[&Role::Address])
            );
            group.rows.push(entry);
        }
        rows += 1;
        check_size(groups.len(), rows)?;
    }

    let mut scans: Vec<Group> = groups.into_values().collect();
    if !columns.roles.contains_key(&Role::Scan) && columns.roles.contains_key(&Role::Time) {
        grouping::check_times_tell_scans_apart(&scans)?;
        scans = grouping::join_close_times(scans, &collector.timeline)?;
    }
    ensure!(
        rows < 10 || 5 * scans.len() < 4 * rows,
        "grouped by their id or time, {rows} readings make {} scans, which is nearly one each; {GIVE_IDS}",
        scans.len()
    );
    let names_one =
        |scan: &Group| scan.rows.iter().all(|row| row.access_point == scan.rows[0].access_point);
    ensure!(
        rows < 10 || scans.len() < 2 || !scans.iter().all(names_one),
        "{} never changes within a scan, so it is not the access point; say which column is, with --column NAME=address",
        cell::quoted(&table.column_name(columns.roles[&Role::Address]))
    );
    for scan in scans {
        for Entry { access_point, level, seen_s } in scan.rows {
            if let Some(level) = level {
                collector.reading_seen(access_point, level, seen_s);
            }
        }
        collector.end_scan(scan.label, scan.line)?;
    }
    let mut notes = columns.notes(&table, "long table");
    notes
        .ignored_columns
        .retain(|name| beacon_numbers.iter().all(|&column| *name != table.column_name(column)));
    notes
        .left_out
        .extend((mobile_rows > 0).then(|| ("mobile-network rows left out".into(), mobile_rows)));
    Ok(notes)
}

/// The group that the row belongs to, which takes the row's label if it has none yet.
fn group_of<'a>(
    table: &Table,
    row: &Row,
    columns: &Columns,
    identity: &[usize],
    groups: &'a mut IndexMap<String, Group>,
    collector: &mut Collector,
) -> Result<&'a mut Group> {
    if let Some(&id) = identity.first() {
        ensure!(
            !row.peek(id).is_empty(),
            "{}: it is blank; every row must name its scan",
            table.place_of(row, id)
        );
    }
    let mut cells = LabelCells::default();
    columns.fill_label(table, row, &mut cells, collector)?;
    let label = cells.finish().with_context(|| format!("line {}", row.line))?;
    let key = identity.iter().map(|&column| row.peek(column)).collect::<Vec<_>>().join("\0");
    let group = groups.entry(key).or_insert_with(|| Group {
        label: label.clone(),
        line: row.line,
        rows: Vec::new(),
    });
    if group.label.spot == Spot::default() {
        group.label.spot = label.spot;
        group.label.z = label.z;
    } else if label.spot != Spot::default()
        && (label.spot != group.label.spot || label.z != group.label.z)
    {
        bail!(
            "line {}: the same scan was somewhere else on line {}; {GIVE_IDS}",
            row.line,
            group.line
        );
    }
    Ok(group)
}

/// None for a row that stands for an empty scan.
fn reading(
    table: &Table,
    row: &Row,
    columns: &Columns,
    beacon_numbers: &[usize],
    collector: &mut Collector,
) -> Result<Option<Entry>> {
    let address = columns.roles[&Role::Address];
    let level_column = columns.roles[&Role::Level];
    let level = collector
        .levels
        .read(row.cell(level_column), table.decimal, row.line)
        .with_context(|| table.place_of(row, level_column))?;
    let name = cell::text(row.cell(address)).with_context(|| table.place_of(row, address))?;
    if cell::is_missing(name) {
        ensure!(
            level.is_none_or(|level| level == 0.0),
            "{}: a level has no address; fill it in or remove the row",
            table.place_of(row, address)
        );
        return Ok(None);
    }
    let numbers = beacon_numbers.iter().map(|&column| row.peek(column));
    let access_point = collector.access_point(&cell::beacon_name(name, numbers))?;
    if let Some(&network) = columns.roles.get(&Role::Network) {
        collector.set_network(access_point, row.peek(network));
    }
    let seen = columns.roles.get(&Role::LastSeen).map(|&column| row.peek(column));
    let seen_s = seen.and_then(|text| collector.timeline.freshness.seconds(text));
    Ok(Some(Entry { access_point, level, seen_s }))
}

/// The scan's id, device and walk; or else its time, those and its place. With neither, the file is one scan.
fn identifying_columns(columns: &Columns) -> Vec<usize> {
    use Role::{Building, Date, Device, Floor, Room, Scan, Time, Trace, X, Y, Z};
    let roles: &[Role] = match [Scan, Time].map(|role| columns.roles.contains_key(&role)) {
        [true, _] => &[Scan, Device, Trace],
        [_, true] => &[Time, Date, Device, Trace, X, Y, Z, Floor, Building, Room],
        _ => &[],
    };
    roles.iter().filter_map(|role| columns.roles.get(role).copied()).collect()
}
