//! A JSON object per scan, find3's records among them.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
    io::BufRead,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::{
    Collector, FileNotes, Guidance,
    cell::{self, Decimal, LabelCells, quoted},
    roles,
};
use crate::survey::{ColumnIdentity, Label, Role, source::Input};

const READINGS: [&str; 11] = [
    "rssi",
    "rss",
    "wifi",
    "bluetooth",
    "ble",
    "readings",
    "scan",
    "fingerprint",
    "signals",
    "aps",
    "access_points",
];
/// Objects whose own fields are read as if they stood at the top, as are those that name a position.
const ENVELOPES: [&str; 2] = ["s", "sensors"];
const FIND3: [(&str, Role); 3] = [("t", Role::Time), ("d", Role::Device), ("l", Role::Room)];
const MAX_IGNORED_LISTED: usize = 100;
const MAX_NAMES_REMEMBERED: usize = 10_000;
/// Added to a field's rank for each object that it is nested in.
const RANKS_PER_DEPTH: usize = 10_000;

struct Reader<'a, 'b> {
    guidance: Guidance<'a>,
    collector: &'a mut Collector<'b>,
    line: u64,
    roles: BTreeMap<Role, String>,
    ignored: IndexSet<String>,
    /// The role and rank that each field name suggests, since every line has the same few.
    guesses: HashMap<String, Option<(Role, usize)>>,
}

/// One line's findings.
#[derive(Default)]
struct Record<'a> {
    has_readings: bool,
    /// The best-ranked field for each role: its rank, dotted path and value.
    labels: BTreeMap<Role, (usize, String, &'a Value)>,
}

/// The object that some fields are in.
#[derive(Clone, Copy)]
struct Scope<'a> {
    /// Such as `pose.position.`, and empty at the top.
    prefix: &'a str,
    depth: usize,
    /// False inside such as `gyroscope`, whose `x` is no position.
    describes_scan: bool,
}

pub fn read(mut text: Input, guidance: Guidance, collector: &mut Collector) -> Result<FileNotes> {
    collector.set_columns(ColumnIdentity::Named)?;
    let mut reader = Reader {
        guidance,
        collector,
        line: 0,
        roles: BTreeMap::new(),
        ignored: IndexSet::new(),
        guesses: HashMap::new(),
    };
    let mut line = Vec::new();
    for number in 1_u64.. {
        line.clear();
        if text.read_until(b'\n', &mut line)? == 0 {
            break;
        }
        if !line.trim_ascii().is_empty() {
            let object = serde_json::from_slice(line.trim_ascii_end()).map_err(|error| {
                let reason = error.to_string();
                let reason = reason.split(" at line ").next().unwrap_or_default();
                anyhow!(
                    "line {number}, column {}: {reason}; each line must be one JSON object",
                    error.column()
                )
            })?;
            reader.line = number;
            let label = reader.read_scan(&object).with_context(|| format!("line {number}"))?;
            reader.collector.end_scan(label, number)?;
        }
    }
    Ok(FileNotes {
        roles: reader.roles,
        ignored_columns: reader.ignored.into_iter().collect(),
        ..FileNotes::new("JSON Lines")
    })
}

impl Reader<'_, '_> {
    fn read_scan(&mut self, object: &Map<String, Value>) -> Result<Label> {
        let mut record = Record::default();
        let top = Scope { prefix: "", depth: 0, describes_scan: true };
        for (name, value) in object {
            self.read_field(name, value, top, &mut record)?;
        }
        ensure!(
            record.has_readings,
            r#"no readings; expected such as "rssi": {{"02:00:00:00:00:01": -67}}"#
        );
        let mut label = LabelCells::default();
        for (role, (_, path, value)) in record.labels {
            let set = scalar(value).and_then(|text| {
                label.set(role, text.trim(), Decimal::Point, &mut |name| self.collector.name(name))
            });
            set.with_context(|| format!("field {}", quoted(&path)))?;
            if role == Role::Time && !self.roles.contains_key(&role) {
                self.collector.timeline.set_time_column(&path, Decimal::Point);
            }
            self.roles.entry(role).or_insert(path);
        }
        label.finish()
    }

    fn read_field<'a>(
        &mut self,
        name: &str,
        value: &'a Value,
        scope: Scope,
        record: &mut Record<'a>,
    ) -> Result<()> {
        let path = format!("{}{name}", scope.prefix);
        let role = match self.stated_role(&path) {
            Some(role) => Some((role, 0)),
            None if scope.describes_scan => self.role_of(name),
            None => None,
        };
        let is_among = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
        let is_nested = value.is_object() || value.is_array();
        let holds_readings = (scope.describes_scan && is_among(&READINGS))
            || matches!(role, Some((Role::Level, _)))
            || self.is_map_of_levels(value);
        match role {
            Some((Role::Ignore, _)) => self.ignore(path),
            _ if is_nested && holds_readings => {
                record.has_readings = true;
                self.read_readings(value)?;
            }
            _ if is_nested => {
                let is_envelope = is_among(&ENVELOPES);
                // find3 sends an empty `s` when nothing was heard.
                record.has_readings |= is_envelope && value.as_object().is_some_and(Map::is_empty);
                let inner = Scope {
                    prefix: &format!("{path}."),
                    depth: scope.depth + 1,
                    describes_scan: scope.describes_scan
                        && (is_envelope || roles::names_a_position(name)),
                };
                let fields = fields_of(value);
                if fields.is_empty() && !is_envelope {
                    self.ignore(path);
                }
                for (name, value) in fields {
                    self.read_field(name, value, inner, record)?;
                }
            }
            Some((Role::AccessPoint, _)) => {
                record.has_readings = true;
                self.read_reading(name, value, None)?;
            }
            Some((Role::Address | Role::Network | Role::Level | Role::LastSeen, _)) | None => {
                self.ignore(path)
            }
            Some((role, rank)) => {
                let rank = if rank == 0 { 0 } else { rank + RANKS_PER_DEPTH * scope.depth };
                let Some(best) = record.labels.get_mut(&role) else {
                    record.labels.insert(role, (rank, path, value));
                    return Ok(());
                };
                // A model has settled on its fields, so only training needs to ask.
                ensure!(
                    rank != best.0 || role != Role::X || self.guidance.hints.degrees.is_some(),
                    "there are two positions, with {} and {}; say which to use, as in --column {path}=x and the same for y",
                    quoted(&best.1),
                    quoted(&path)
                );
                let unused = if rank < best.0 {
                    std::mem::replace(best, (rank, path, value)).1
                } else {
                    path
                };
                self.ignore(unused);
            }
        }
        Ok(())
    }

    /// Whether it is `{address: level}`, whatever it is called.
    fn is_map_of_levels(&self, value: &Value) -> bool {
        let Some(map) = value.as_object() else { return false };
        let is_level = |level: &Value| level.as_f64().is_some_and(|level| level < -1.0);
        map.values().any(is_level) && map.keys().all(|name| self.guidance.knows(name))
    }

    /// The role that the user gave this name or dotted path, now or in training.
    fn stated_role(&mut self, name: &str) -> Option<Role> {
        let Guidance { conventions, hints, .. } = self.guidance;
        let mut stated = conventions.columns.iter().chain(&hints.columns);
        let (column, &role) = stated.find(|(column, _)| column.eq_ignore_ascii_case(name))?;
        self.collector.use_column(column);
        Some(role)
    }

    /// A stated role has rank 0, and so outranks every guess.
    fn role_of(&mut self, name: &str) -> Option<(Role, usize)> {
        if let Some(role) = self.stated_role(name) {
            return Some((role, 0));
        }
        if let Some(&guess) = self.guesses.get(name) {
            return guess;
        }
        let find3 = FIND3.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        let guess = roles::role_of(name)
            .map(|(role, rank)| (role, rank + 1))
            .or(find3.map(|&(_, role)| (role, RANKS_PER_DEPTH - 1)))
            .or_else(|| self.guidance.knows(name).then_some((Role::AccessPoint, 1)));
        if self.guesses.len() < MAX_NAMES_REMEMBERED {
            self.guesses.insert(name.into(), guess);
        }
        guess
    }

    fn ignore(&mut self, path: String) {
        if self.ignored.len() < MAX_IGNORED_LISTED {
            self.ignored.insert(path);
        }
    }

    /// `{address: level}`, or `[{"bssid": address, "rssi": level}]`.
    fn read_readings(&mut self, readings: &Value) -> Result<()> {
        for (address, level) in readings.as_object().into_iter().flatten() {
            self.read_reading(address, level, None)?;
        }
        for item in readings.as_array().into_iter().flatten() {
            let mut best = BTreeMap::<Role, (usize, &str, &Value)>::new();
            for (name, value) in item.as_object().into_iter().flatten() {
                let (role, rank) = match self.role_of(name) {
                    Some((Role::Floor, rank)) if rank > 0 && roles::is_level(name) => {
                        (Role::Level, usize::MAX)
                    }
                    // As Android calls it.
                    Some((Role::Time, rank)) => (Role::LastSeen, rank + RANKS_PER_DEPTH),
                    Some(found) => found,
                    None => continue,
                };
                if best.get(&role).is_none_or(|&(best_rank, ..)| rank < best_rank) {
                    best.insert(role, (rank, name, value));
                }
            }
            let field = |role: Role| best.get(&role).map(|&(.., value)| value);
            let network = field(Role::Network);
            let (Some(address), Some(level)) =
                (field(Role::Address).or(network), field(Role::Level))
            else {
                bail!(
                    r#"{} is no reading; expected such as {{"bssid": "02:00:00:00:00:01", "rssi": -67}}"#,
                    quoted(&item.to_string())
                );
            };
            let numbers =
                ["major", "minor"].into_iter().filter_map(|name| scalar(item.get(name)?).ok());
            let seen_s = best
                .get(&Role::LastSeen)
                .and_then(|&(_, name, seen)| self.seen_seconds(name, seen));
            let access_point =
                self.read_reading(&cell::beacon_name(&scalar(address)?, numbers), level, seen_s)?;
            if let Some(network) = network {
                self.collector.set_network(access_point, &scalar(network)?);
            }
        }
        Ok(())
    }

    fn seen_seconds(&mut self, name: &str, seen: &Value) -> Option<f64> {
        let freshness = &mut self.collector.timeline.freshness;
        self.roles.entry(Role::LastSeen).or_insert_with(|| {
            freshness.set_column(name, Decimal::Point);
            name.into()
        });
        freshness.seconds(&scalar(seen).ok()?)
    }

    /// Returns the access point's number.
    fn read_reading(&mut self, address: &str, level: &Value, seen_s: Option<f64>) -> Result<u32> {
        let access_point = self.collector.access_point(address)?;
        let value = match level.as_f64() {
            // Adding zero turns -0 into 0.
            Some(number) => Some(number as f32 + 0.0),
            None => scalar(level)
                .and_then(|text| Decimal::Point.parse_level(text.trim()))
                .with_context(|| format!("access point {}", quoted(address)))?,
        };
        if let Some(level) = self.collector.levels.judge(value, self.line) {
            self.collector.reading_seen(access_point, level, seen_s);
        }
        Ok(access_point)
    }
}

/// An object's fields. An array of two or three numbers has the fields `x`, `y` and `z`.
fn fields_of(value: &Value) -> Vec<(&str, &Value)> {
    match value {
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| (name.as_str(), value)).collect()
        }
        Value::Array(items)
            if (2..=3).contains(&items.len()) && items.iter().all(Value::is_number) =>
        {
            ["x", "y", "z"].into_iter().zip(items).collect()
        }
        _ => Vec::new(),
    }
}

fn scalar(value: &Value) -> Result<Cow<'_, str>> {
    Ok(match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        Value::Number(number) => number.to_string().into(),
        _ => bail!("{} is neither a number nor text", quoted(&value.to_string())),
    })
}
