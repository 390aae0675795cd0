//! A phone's log of one walk: a line for each reading of each sensor, with waypoints among them.
//!
//! Most lines are of other sensors, and are passed over without being parsed.

use std::{borrow::Cow, io::BufRead, path::Path};

use anyhow::{Context, Result, bail, ensure};

use super::{
    Collector, FileNotes,
    cell::{self, Decimal, LabelCells, quoted},
    dialect,
    grouping::LONGEST_SCAN_S,
    route::Route,
    waypoints::Waypoints,
};
use crate::survey::{ColumnIdentity, Label, Role, floors::floor_number, source::Input};

/// What GetSensorData's lines may start with.
const TAGS: &str = "ACCE GYRO MAGN PRES LIGH PROX HUMI TEMP AHRS GNSS WIFI BLUE BLE4 SOUN RFID IMUX IMUL IMUI POSI";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The Indoor Location Competition's, with tabs, milliseconds and metres:
    /// `TIME TYPE_WIFI ssid bssid dBm MHz last-seen` and `TIME TYPE_WAYPOINT x y`.
    Competition,
    /// IPIN's, with seconds and degrees: `WIFI;TIME;last-seen;ssid;bssid;MHz;dBm`, in older logs with
    /// no frequency, and `POSI;TIME;count;latitude;longitude;floor;building`.
    GetSensorData,
}

struct WifiLine {
    line: u64,
    seconds: f64,
    access_point: u32,
    level: Option<f32>,
    seen_s: Option<f64>,
}

struct Log<'a, 'b> {
    format: Format,
    collector: &'a mut Collector<'b>,
    wifi: Vec<WifiLine>,
    /// Each distinct time of a WiFi line: the first line that has it, and its spelling.
    spellings: Vec<(u64, String)>,
    waypoints: Vec<(f64, Label)>,
    blank_waypoints: usize,
    headers: usize,
    /// From the comments at the top.
    floor: Option<String>,
    device: Option<String>,
    site: Option<String>,
}

impl Format {
    /// The format whose first line of data this is.
    pub fn of_line(line: &[u8]) -> Option<Self> {
        let is_number = |cell: &[u8]| cell.first().is_some_and(u8::is_ascii_digit);
        let first_two = |separator: u8| {
            let mut cells = line.split(move |&byte| byte == separator);
            cells.next().zip(cells.next())
        };
        if first_two(b'\t')
            .is_some_and(|(time, kind)| is_number(time) && kind.starts_with(b"TYPE_"))
        {
            return Some(Self::Competition);
        }
        let (tag, time) = first_two(b';')?;
        (TAGS.split(' ').any(|known| known.as_bytes() == tag) && is_number(time))
            .then_some(Self::GetSensorData)
    }

    /// The names under which its columns are reported, which also give their units.
    fn column_names(self) -> [(Role, &'static str); 4] {
        match self {
            Self::Competition => [
                (Role::X, "x (m)"),
                (Role::Y, "y (m)"),
                (Role::Time, "time (ms)"),
                (Role::LastSeen, "last seen (ms)"),
            ],
            // Its readings are timed from when the phone was switched on, and its scans from the start of the log.
            Self::GetSensorData => [
                (Role::X, "longitude"),
                (Role::Y, "latitude"),
                (Role::Time, "time (s)"),
                (Role::LastSeen, "sensor time"),
            ],
        }
    }

    /// The longest gap between the lines of one scan.
    fn max_gap_s(self) -> f64 {
        if self == Self::Competition { 0.0 } else { 0.1 }
    }
}

pub fn read(
    mut text: Input,
    format: Format,
    path: &Path,
    collector: &mut Collector,
) -> Result<FileNotes> {
    collector.set_columns(ColumnIdentity::Named)?;
    let [.., (_, time_name), (_, seen_name)] = format.column_names();
    collector.timeline.set_time_column(time_name, Decimal::Point);
    collector.timeline.freshness.set_column(seen_name, Decimal::Point);
    collector.timeline.is_one_walk = true;
    let mut log = Log {
        format,
        collector,
        wifi: Vec::new(),
        spellings: Vec::new(),
        waypoints: Vec::new(),
        blank_waypoints: 0,
        headers: 0,
        floor: None,
        device: None,
        site: None,
    };
    let mut notes = FileNotes::new(match format {
        Format::Competition => "Indoor Location Competition trace",
        Format::GetSensorData => "GetSensorData log",
    });
    notes.roles =
        format.column_names().into_iter().map(|(role, name)| (role, name.into())).collect();

    let mut bytes = Vec::new();
    for line in 1_u64.. {
        bytes.clear();
        if text.read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        if let Err(error) = log.read_line(&bytes, line) {
            // A logger that is stopped may leave its last line unfinished.
            ensure!(text.fill_buf()?.is_empty(), "line {line}: {error:#}");
            notes.left_out.insert("unfinished last lines skipped".into(), 1);
        }
        ensure!(
            !log.has_begun_again(),
            "line {line}: another log begins here; give each walk a file of its own"
        );
    }
    if log.blank_waypoints > 0 {
        notes.left_out.insert("waypoints at 0, 0 left out".into(), log.blank_waypoints);
    }
    notes.site = log.site.take();
    log.finish(path)?;
    Ok(notes)
}

impl Log<'_, '_> {
    /// Whether a second log was joined on, with a floor and a clock of its own.
    fn has_begun_again(&self) -> bool {
        match (self.format, &self.wifi[..]) {
            (Format::GetSensorData, [.., before, last]) => {
                last.seconds < before.seconds - LONGEST_SCAN_S
            }
            _ => self.headers > 1,
        }
    }

    fn read_line(&mut self, bytes: &[u8], line: u64) -> Result<()> {
        let (separator, wifi, waypoint, kind) = match self.format {
            Format::Competition => {
                let after_time = memchr::memchr(b'\t', bytes).map_or(0, |tab| tab + 1);
                ('\t', "TYPE_WIFI\t", "TYPE_WAYPOINT\t", &bytes[after_time..])
            }
            Format::GetSensorData => (';', "WIFI;", "POSI;", bytes),
        };
        let is_wifi = kind.starts_with(wifi.as_bytes());
        let is_comment = dialect::after_comment_mark(bytes).is_some();
        if !is_wifi && !is_comment && !kind.starts_with(waypoint.as_bytes()) {
            return Ok(());
        }
        // A network's name may be any bytes.
        let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from);
        let cells: Vec<&str> =
            text.trim_end().trim_end_matches(separator).split([separator]).map(str::trim).collect();
        if is_comment {
            self.headers += usize::from(cells.iter().any(|cell| cell.starts_with("startTime:")));
            self.read_comment(&cells);
            Ok(())
        } else if is_wifi {
            self.read_wifi(&cells, line)
        } else {
            self.read_waypoint(&cells)
        }
    }

    fn read_comment(&mut self, cells: &[&str]) {
        for (key, value) in cells.iter().filter_map(|cell| cell.split_once(':')) {
            let field = match key.trim_start_matches(['%', ' ']) {
                "FloorName" => &mut self.floor,
                "Model" | "Phone Model" => &mut self.device,
                "SiteID" => &mut self.site,
                _ => continue,
            };
            *field = Some(value.trim().into());
        }
    }

    /// A network's name may hold the separator, so the cells after it are counted from the end.
    fn read_wifi(&mut self, cells: &[&str], line: u64) -> Result<()> {
        let is_frequency = |cell: &str| cell.len() <= 6 && cell.parse::<f64>().is_ok();
        let (time, network, address, level, seen) = match (self.format, cells) {
            (Format::Competition, &[time, _, network, .., address, level, _, seen]) => {
                (time, network, address, level, seen)
            }
            (Format::GetSensorData, &[_, time, seen, network, .., address, frequency, level])
                if is_frequency(frequency) =>
            {
                (time, network, address, level, seen)
            }
            (Format::GetSensorData, &[_, time, seen, network, .., address, level]) => {
                (time, network, address, level, seen)
            }
            _ => bail!("this WiFi line has only {} cells; complete it or remove it", cells.len()),
        };
        let seconds = self.seconds(time)?;
        let level = self.collector.levels.read(level.as_bytes(), Decimal::Point, line)?;
        ensure!(
            !cell::is_missing(address),
            "a level has no address; fill it in or remove the line"
        );
        let access_point = self.collector.access_point(address)?;
        self.collector.set_network(access_point, network);
        let seen_s = self.collector.timeline.freshness.seconds(seen);
        if self.wifi.last().is_none_or(|last| last.seconds != seconds) {
            self.spellings.push((line, time.into()));
        }
        self.wifi.push(WifiLine { line, seconds, access_point, level, seen_s });
        Ok(())
    }

    fn read_waypoint(&mut self, cells: &[&str]) -> Result<()> {
        let (time, parts) = match (self.format, cells) {
            (Format::Competition, &[time, _, x, y, ..]) => (time, vec![(Role::X, x), (Role::Y, y)]),
            (Format::GetSensorData, &[_, time, _, latitude, longitude, floor, building, ..]) => (
                time,
                vec![
                    (Role::X, longitude),
                    (Role::Y, latitude),
                    (Role::Floor, floor),
                    (Role::Building, building),
                ],
            ),
            _ => bail!("this waypoint has only {} cells; complete it or remove it", cells.len()),
        };
        let mut label = LabelCells::default();
        for (role, text) in parts {
            label.set(role, text, Decimal::Point, &mut |name| self.collector.name(name))?;
        }
        let label = label.finish()?;
        // The app writes a mark as 0, 0, for its position to be filled in later.
        if self.format == Format::GetSensorData && label.spot.xy == Some([0.0; 2]) {
            self.blank_waypoints += 1;
        } else {
            self.waypoints.push((self.seconds(time)?, label));
        }
        Ok(())
    }

    fn seconds(&self, time: &str) -> Result<f64> {
        self.collector
            .timeline
            .clock
            .seconds(time)
            .with_context(|| format!("{} is no time; correct it", quoted(time)))
    }

    fn finish(mut self, path: &Path) -> Result<()> {
        let floor = floor_folder(path)
            .or(self.floor.as_deref())
            .filter(|_| self.format == Format::Competition);
        if let Some(floor) = floor {
            let mut cells = LabelCells::default();
            cells.set(Role::Floor, floor, Decimal::Point, &mut |name| self.collector.name(name))?;
            let floor = cells.finish()?.spot.floor;
            self.waypoints.iter_mut().for_each(|(_, label)| label.spot.floor.clone_from(&floor));
        }
        self.collector.timeline.waypoints = (!self.waypoints.is_empty())
            .then(|| Ok(Waypoints::of_route(Route::new(self.waypoints))));
        let device = self.device.map(|device| self.collector.name(&device));

        self.wifi.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        for scan in self.wifi.chunk_by(|a, b| b.seconds - a.seconds <= self.format.max_gap_s()) {
            for &WifiLine { access_point, level, seen_s, .. } in scan {
                if let Some(level) = level {
                    self.collector.reading_seen(access_point, level, seen_s);
                }
            }
            let line = scan[0].line;
            let (_, time) =
                &self.spellings[self.spellings.partition_point(|(first, _)| *first <= line) - 1];
            let label = Label {
                time: Some(time.as_str().into()),
                device: device.clone(),
                ..Label::default()
            };
            self.collector.end_scan(label, line)?;
        }
        Ok(())
    }
}

/// The competition keeps a trace in `FLOOR/path_data_files` or in `FLOOR`, beside that floor's plan.
/// Its header does not always spell the floor alike.
fn floor_folder(path: &Path) -> Option<&str> {
    let mut folders = path.ancestors().skip(1).filter_map(|folder| folder.file_name()?.to_str());
    match folders.next()? {
        "path_data_files" => folders.next(),
        name => Some(name),
    }
    .filter(|name| floor_number(name).is_some() && name.parse::<f64>().is_err())
}
