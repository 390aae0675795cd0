//! How one file was understood.

use std::{collections::BTreeMap, fmt};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::roles;
use crate::survey::{Coordinates, NotHeard, Role};

const MAX_IGNORED_SHOWN: usize = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FileNotes {
    pub file: String,
    pub layout: String,
    pub not_heard: NotHeard,
    /// The column that plays each role.
    pub roles: BTreeMap<Role, String>,
    pub ignored_columns: Vec<String>,
    pub skipped_rows: usize,
    /// Cells that are taken as not heard, besides blanks and the file's marker.
    pub impossible_levels: usize,
    /// Their commonest values.
    pub impossible_values: Vec<f32>,
    pub repeated_readings: usize,
    /// Whatever else was in the file but is not in the survey: descriptions and counts.
    pub left_out: BTreeMap<String, usize>,
    /// The venue that a walk's log says it is from.
    #[serde(skip)]
    pub site: Option<String>,
    #[serde(skip)]
    pub has_waypoint_table: bool,
}

impl FileNotes {
    pub(super) fn new(layout: &str) -> Self {
        Self { layout: layout.into(), ..Self::default() }
    }

    /// What was in the files but is not in the survey, as counts and their descriptions.
    pub fn all_losses(files: &[Self]) -> Vec<(usize, String)> {
        let mut counts = IndexMap::new();
        for (count, what) in files.iter().flat_map(Self::losses) {
            *counts.entry(what).or_insert(0) += count;
        }
        counts.into_iter().map(|(what, count)| (count, what)).collect()
    }

    fn losses(&self) -> Vec<(usize, String)> {
        let values: Vec<String> = self.impossible_values.iter().map(f32::to_string).collect();
        let impossible = format!("impossible levels ({}), taken as not heard", values.join(", "));
        let mut losses = vec![
            (self.impossible_levels, impossible),
            (self.repeated_readings, "readings repeated in a scan, the strongest kept".into()),
            (self.skipped_rows, "title, comment or empty rows skipped".into()),
        ];
        losses.extend(self.left_out.iter().map(|(what, &count)| (count, what.clone())));
        losses.retain(|&(count, _)| count > 0);
        losses
    }

    pub fn names_degrees(&self) -> bool {
        self.roles.get(&Role::X).is_some_and(|name| roles::is_geographic(name))
    }

    /// The unit of length in the name of the column that plays `role`.
    pub fn unit_of(&self, role: Role) -> Option<Coordinates> {
        roles::length_unit(self.roles.get(&role)?)
    }

    /// Two ignored columns whose names suggest a position, such as `tag_x` and `tag_y`.
    pub fn ignored_axes(&self) -> Option<[&str; 2]> {
        let find = |role| self.ignored_columns.iter().find(|name| roles::may_be_axis(name, role));
        Some([find(Role::X)?, find(Role::Y)?])
    }
}

impl fmt::Display for FileNotes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}; not heard is ", self.file, self.layout)?;
        match self.not_heard {
            NotHeard::Level(level) => write!(f, "{level}")?,
            NotHeard::None => write!(f, "blank or absent")?,
        }
        for (index, (role, column)) in self.roles.iter().enumerate() {
            write!(f, "{} {role}", if index == 0 { ";" } else { "," })?;
            if !column.eq_ignore_ascii_case(&role.to_string()) {
                write!(f, " = {column}")?;
            }
        }
        let shown = &self.ignored_columns[..self.ignored_columns.len().min(MAX_IGNORED_SHOWN)];
        if !shown.is_empty() {
            write!(f, "; ignored: {}", shown.join(", "))?;
        }
        match self.ignored_columns.len() - shown.len() {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
