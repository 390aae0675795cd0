//! A table of waypoints: times, and where the walker was at each.

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;

use super::{
    Collector, FileNotes, Guidance,
    cell::{LabelCells, quoted},
    columns::Columns,
    content::{Content, content},
    roles,
    route::Route,
    table::{Row, Table},
    time::{has_date, is_local_time},
    timeline::Timeline,
};
use crate::survey::{Conventions, Hints, Label, Name, Role, Spot, same_name, source::Source};

/// The routes that a file's scans may lie on.
#[derive(Default)]
pub struct Waypoints {
    /// Each with its trace and device, where the table names them.
    routes: Vec<([Option<Name>; 2], Route)>,
    pub notes: FileNotes,
    /// Whether dates or traces tell which walk a waypoint is from.
    pub tells_walks_apart: bool,
    /// Whether their times have a date but no zone.
    pub is_local: bool,
}

/// Whether the file has times and places, but no levels. With `is_named_so`, its columns may have
/// names that only `--column` explains.
pub fn is_waypoint_table(source: &Source, is_named_so: bool) -> bool {
    let conventions = Conventions::default();
    let hints = Hints::default();
    let guidance = Guidance::new(&conventions, &hints);
    let Ok(table) = Table::of_source(source) else { return false };
    let Ok(columns) = Columns::labels(&table, guidance) else { return false };
    let has = |role| columns.roles.contains_key(&role);
    let is_access_point = |&column: &usize| {
        !columns.roles.values().any(|&used| used == column)
            && (guidance.knows(&table.column_name(column))
                || content(&table, column, guidance) == Content::Levels)
    };
    let access_points = (0..table.width).filter(is_access_point).count();
    if has(Role::Level) || has(Role::Address) {
        false
    } else if is_named_so {
        // Coordinates can look like levels.
        access_points <= 2
    } else {
        access_points == 0 && has(Role::Time) && (has(Role::X) || has(Role::Room))
    }
}

impl Waypoints {
    /// One walk's own.
    pub fn of_route(route: Route) -> Self {
        Self { routes: vec![([None, None], route)], ..Self::default() }
    }

    pub fn read(source: &Source, guidance: Guidance, collector: &mut Collector) -> Result<Self> {
        let mut table = Table::of_source(source)?;
        let mut columns = Columns::labels(&table, guidance)?;
        // Beside coordinates, a label is the waypoint's own name.
        if columns.roles.contains_key(&Role::X) && guidance.conventions.role_of("label").is_none() {
            columns.roles.retain(|_, column| Some(*column) != table.column_called("label"));
        }
        let end =
            (0..table.width).find(|&column| roles::names_an_end_time(&table.column_name(column)));
        columns.stated.iter().for_each(|name| collector.use_column(name));
        let has = |role| columns.roles.contains_key(&role);
        ensure!(
            has(Role::Time) && (has(Role::X) || has(Role::Room)),
            "waypoints need a time, and x and y or a room; name their columns, as in --column NAME=time"
        );
        let time = columns.roles[&Role::Time];
        let mut timeline = Timeline::default();
        timeline.set_time_column(&table.column_name(time), table.decimal);

        let mut walks = IndexMap::<[Option<Name>; 2], Vec<(f64, Label)>>::new();
        let mut tells_walks_apart = has(Role::Trace);
        let mut is_local = false;
        let mut row = Row::default();
        while table.next(&mut row)? {
            let mut cells = LabelCells::default();
            columns.fill_label(&table, &row, &mut cells, collector)?;
            let mut label = cells.finish().with_context(|| format!("line {}", row.line))?;
            label.origin.line = row.line;
            let seconds = timeline.seconds_of(&label).with_context(|| {
                format!(
                    "{}: {} is no time; correct it",
                    table.place_of(&row, time),
                    quoted(row.peek(time))
                )
            })?;
            tells_walks_apart |= has_date(seconds);
            is_local = label.time.as_deref().is_some_and(is_local_time);
            let waypoints = walks.entry([label.trace.clone(), label.device.clone()]).or_default();
            // The walker stood there until then.
            let until =
                end.map(|column| Label { time: Some(row.peek(column).into()), ..label.clone() });
            waypoints.push((seconds, label));
            waypoints.extend(until.and_then(|label| Some((timeline.seconds_of(&label)?, label))));
        }

        let mut routes = Vec::new();
        for (walk, waypoints) in walks {
            let route = Route::new(waypoints).with_breaks();
            if let Some([first, second]) = route.contradiction() {
                bail!(
                    "line {}: this waypoint has the time of that on line {}, but another place; correct \
                     one, or name each row's walk in a column called trace",
                    second.origin.line,
                    first.origin.line
                );
            }
            routes.push((walk, route));
        }
        let mut notes = columns.notes(&table, "");
        notes.ignored_columns.retain(|name| !roles::names_an_end_time(name));
        Ok(Self { routes, notes, tells_walks_apart, is_local })
    }

    pub fn names_trace(&self, trace: &Option<Name>) -> bool {
        self.routes.iter().any(|([own, _], _)| same_name(own, trace))
    }

    /// Gives the scan what its waypoints know and it does not. Returns whether any surround it.
    pub fn place(&self, scan: &mut Label, seconds: f64) -> Result<bool> {
        let agrees =
            |a: &Option<Name>, b: &Option<Name>| a.is_none() || b.is_none() || same_name(a, b);
        let mut found = self
            .routes
            .iter()
            .filter(|([trace, device], _)| {
                agrees(trace, &scan.trace) && agrees(device, &scan.device)
            })
            .filter_map(|(_, route)| route.label_at(seconds));
        let Some(here) = found.next() else { return Ok(false) };
        ensure!(
            found.next().is_none(),
            "the waypoints of several walks surround this scan's time; name its walk in a column called trace"
        );
        scan.spot = Spot {
            xy: here.spot.xy,
            floor: scan.spot.floor.take().or(here.spot.floor),
            building: scan.spot.building.take().or(here.spot.building),
            room: scan.spot.room.take().or(here.spot.room),
        };
        scan.z = scan.z.or(here.z);
        scan.trace = scan.trace.take().or(here.trace);
        scan.device = scan.device.take().or(here.device);
        Ok(true)
    }
}
