//! Defaults, presets, merging and checking.

mod check;
mod layers;
mod presets;
mod schema;

pub use check::{RANGES, Range};
pub use layers::{Layers, flatten};
pub use presets::PRESETS;
pub use schema::*;

/// Marks an error as a fault in what was asked for, rather than in the data or the job.
#[derive(Debug)]
pub struct UsageError(pub String);

impl UsageError {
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
