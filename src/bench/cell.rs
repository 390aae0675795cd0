//! One combination of the values that a plan lists for some settings.

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cell(pub Vec<(String, Value)>);

impl Cell {
    /// From keys with lists of values. With no keys there is one cell, which is empty.
    pub fn all_of(lists: impl Iterator<Item = (String, Value)>) -> Vec<Self> {
        let mut cells = vec![Self::default()];
        for (key, values) in lists {
            let mut longer = Vec::new();
            for cell in &cells {
                for value in values.as_array().into_iter().flatten() {
                    longer.push(Self([&cell.0[..], &[(key.clone(), value.clone())]].concat()));
                }
            }
            cells = longer;
        }
        cells
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_table(&self) -> Table {
        self.0.iter().cloned().collect()
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|(own, _)| own == key).map(|(_, value)| value)
    }

    pub fn without(&self, key: &str) -> Self {
        Self(self.0.iter().filter(|(own, _)| own != key).cloned().collect())
    }
}

/// Such as `labels=0.1 model.encoder=256,64`.
impl std::fmt::Display for Cell {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut entries: Vec<String> = self
            .0
            .iter()
            .map(|(key, value)| format!("{}={}", short_key(key), value_text(value)))
            .collect();
        entries.sort();
        f.write_str(&entries.join(" "))
    }
}

pub fn short_key(key: &str) -> &str {
    match key {
        "data.label_fraction" => "labels",
        "data.removed_access_points" => "removed",
        _ => key,
    }
}

/// As `--set` takes it.
pub fn value_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Float(number) => number.to_string(),
        Value::Array(items) if !items.is_empty() => {
            Vec::from_iter(items.iter().map(value_text)).join(",")
        }
        _ => value.to_string(),
    }
}
