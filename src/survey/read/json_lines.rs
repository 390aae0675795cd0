//! A JSON object per scan, find3's records among them.

use std::{borrow::Cow, collections::BTreeMap, io::BufRead};

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::{
    Collector, FileNotes, Guidance,
    cell::{Decimal, LabelCells, quoted},
    levels::Levels,
    roles,
};
use crate::survey::{ColumnIdentity, Role, source::Input};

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
/// Objects whose own fields are read as if they stood at the top.
const ENVELOPES: [&str; 5] = ["s", "sensors", "position", "location", "label"];
const FIND3: [(&str, Role); 3] = [("t", Role::Time), ("d", Role::Device), ("l", Role::Room)];
const MOST_IGNORED_LISTED: usize = 100;

struct Reader<'a> {
    guidance: Guidance<'a>,
    levels: Levels,
    roles: BTreeMap<Role, String>,
    ignored: IndexSet<String>,
}

/// One line's findings.
#[derive(Default)]
struct Record<'a> {
    has_readings: bool,
    /// The best-ranked field for each role.
    labels: BTreeMap<Role, (usize, &'a str, &'a Value)>,
}

pub fn read(mut text: Input, guidance: Guidance, collector: &mut Collector) -> Result<FileNotes> {
    collector.begin_file(ColumnIdentity::Named)?;
    let levels = Levels::as_stated(guidance);
    let mut reader = Reader { guidance, levels, roles: BTreeMap::new(), ignored: IndexSet::new() };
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
            let label =
                reader.read_scan(&object, collector).with_context(|| format!("line {number}"))?;
            collector.end_scan(label)?;
        }
    }
    let ignored_columns = reader.ignored.into_iter().collect();
    Ok(reader.levels.note_in(FileNotes {
        roles: reader.roles,
        ignored_columns,
        ..FileNotes::new("JSON Lines")
    }))
}

impl Reader<'_> {
    fn read_scan(
        &mut self,
        object: &Map<String, Value>,
        collector: &mut Collector,
    ) -> Result<crate::survey::Label> {
        let mut record = Record::default();
        self.read_fields(object, &mut record, collector)?;
        ensure!(
            record.has_readings,
            r#"no readings; expected such as "rssi": {{"02:00:00:00:00:01": -67}}"#
        );
        let mut label = LabelCells::default();
        for (role, (_, name, value)) in record.labels {
            let set = scalar(value)
                .and_then(|text| label.set(role, text.trim(), Decimal::Point, collector));
            set.with_context(|| format!("field {}", quoted(name)))?;
            self.roles.entry(role).or_insert_with(|| name.into());
        }
        label.finish()
    }

    fn read_fields<'a>(
        &mut self,
        object: &'a Map<String, Value>,
        record: &mut Record<'a>,
        collector: &mut Collector,
    ) -> Result<()> {
        for (name, value) in object {
            let is_among =
                |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
            let is_nested = value.is_object() || value.is_array();
            match (self.role_of(name), value) {
                (Some((Role::Ignore, _)), _) => self.ignore(name),
                (role, _)
                    if is_nested
                        && (is_among(&READINGS) || matches!(role, Some((Role::Level, _)))) =>
                {
                    record.has_readings = true;
                    self.read_readings(value, collector)?;
                }
                (_, Value::Object(inner)) if is_among(&ENVELOPES) => {
                    // find3 sends an empty `s` when nothing was heard.
                    record.has_readings |= inner.is_empty();
                    self.read_fields(inner, record, collector)?;
                }
                (Some((Role::AccessPoint, _)), _) => {
                    record.has_readings = true;
                    self.read_reading(name, value, collector)?;
                }
                (Some((role, rank)), _) if !matches!(role, Role::Address | Role::Level) => {
                    let best = record.labels.entry(role).or_insert((rank, name, value));
                    if rank < best.0 {
                        *best = (rank, name, value);
                    }
                }
                _ => self.ignore(name),
            }
        }
        Ok(())
    }

    fn role_of(&self, name: &str) -> Option<(Role, usize)> {
        let mut stated =
            self.guidance.conventions.columns.iter().chain(&self.guidance.hints.columns);
        let stated = stated
            .find(|(column, _)| column.eq_ignore_ascii_case(name))
            .map(|(_, &role)| (role, 0));
        let find3 = || {
            FIND3
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map(|&(_, role)| (role, usize::MAX))
        };
        let access_point = || self.guidance.knows(name).then_some((Role::AccessPoint, 0));
        stated
            .or_else(|| roles::role_of(name).map(|(role, rank)| (role, rank + 1)))
            .or_else(find3)
            .or_else(access_point)
    }

    fn ignore(&mut self, name: &str) {
        if self.ignored.len() < MOST_IGNORED_LISTED && !self.ignored.contains(name) {
            self.ignored.insert(name.into());
        }
    }

    /// `{address: level}`, or `[{"bssid": address, "rssi": level}]`.
    fn read_readings(&mut self, readings: &Value, collector: &mut Collector) -> Result<()> {
        for (address, level) in readings.as_object().into_iter().flatten() {
            self.read_reading(address, level, collector)?;
        }
        for item in readings.as_array().into_iter().flatten() {
            let field = |wanted: Role| {
                let ranked = item.as_object()?.iter().filter_map(|(name, value)| {
                    let (role, rank) = self.role_of(name)?;
                    (role == wanted || (wanted == Role::Level && roles::is_level(name)))
                        .then_some((role != wanted, rank, value))
                });
                ranked
                    .min_by_key(|&(second_best, rank, _)| (second_best, rank))
                    .map(|(.., value)| value)
            };
            let (Some(address), Some(level)) = (field(Role::Address), field(Role::Level)) else {
                bail!(
                    r#"{} is no reading; expected such as {{"bssid": "02:00:00:00:00:01", "rssi": -67}}"#,
                    quoted(&item.to_string())
                );
            };
            self.read_reading(&scalar(address)?, level, collector)?;
        }
        Ok(())
    }

    fn read_reading(
        &mut self,
        address: &str,
        level: &Value,
        collector: &mut Collector,
    ) -> Result<()> {
        let access_point = collector.access_point(address)?;
        let number = match level.as_f64() {
            Some(number) => Ok(Some(number as f32 + 0.0)),
            None => scalar(level).and_then(|text| Decimal::Point.parse_level(text.trim())),
        };
        let heard =
            number.and_then(|number| number.map_or(Ok(None), |level| self.levels.judge(level)));
        if let Some(level) = heard.with_context(|| format!("access point {}", quoted(address)))? {
            collector.reading(access_point, level);
        }
        Ok(())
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
