//! Defaults, presets, merging and checking.

mod check;
mod choices;
mod layers;
mod presets;
mod schema;

pub use choices::*;
pub use layers::{Layers, flatten};
use presets::PRESETS;
pub use schema::*;

/// Marks an error as a fault in what was asked for, rather than in the data or the job.
#[derive(Debug)]
pub struct UsageError(pub String);

impl UsageError {
    /// The item of this name, or an error that lists the names that the setting `key` may have.
    pub fn choose<'a, T>(
        key: &str,
        name: &str,
        items: &'a [T],
        name_of: impl Fn(&T) -> &str,
    ) -> anyhow::Result<&'a T> {
        items.iter().find(|item| name_of(item) == name).ok_or_else(|| {
            let names: Vec<&str> = items.iter().map(&name_of).collect();
            Self(format!("{key} is `{name}`; it must be one of {}", names.join(", "))).into()
        })
    }

    pub fn from_chain(error: anyhow::Error) -> anyhow::Error {
        Self(format!("{error:#}")).into()
    }
}

impl std::fmt::Display for UsageError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.0.trim_end())
    }
}

impl std::error::Error for UsageError {}

#[cfg(test)]
mod tests {
    use super::{check::RANGES, *};

    #[test]
    fn the_settings_page_has_every_key_default_range_and_preset() {
        let page = include_str!("../../docs/settings.md");
        let defaults = flatten(Layers::default().resolve().unwrap().to_toml().parse().unwrap());
        for (key, value) in &defaults {
            let range = RANGES.iter().find(|range| range.key == key).map(ToString::to_string);
            let row = format!("| `{key}` | `{value}` | {} |", range.unwrap_or_default());
            assert!(page.contains(&row), "{row}");
        }
        assert_eq!(page.split("| Key |").nth(1).unwrap().matches("\n| `").count(), defaults.len());
        assert!(RANGES.iter().all(|range| defaults.iter().any(|(key, _)| key == range.key)));
        assert!(PRESETS.iter().all(|(name, _)| page.contains(&format!("`{name}`"))));
    }
}
