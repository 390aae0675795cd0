//! Reading and writing the run folder. `docs/run-files.md` describes its files.

mod answers;
mod build;
mod checkpoint;
mod folder;
pub mod history;
mod lineage;
mod migration;
mod model_file;
mod plain_table;
pub mod plans;
pub mod predictions;
pub mod samples;
mod summary;
mod table;
mod tensor_file;

pub use answers::{match_answers, unique_ids};
pub use build::this_build;
pub use checkpoint::{Checkpoint, Identity, NetworkProgress, Progress};
pub use folder::{RunFolder, write_atomically};
pub use lineage::Lineage;
pub use model_file::{DataFacts, ModelFile};
pub use plain_table::{PlainTable, write_plain_table};
pub use summary::{DataHashes, Summary, Timings, Versions};
pub use table::{Table, as_text, to_csv};

pub const CONFIG: &str = "config.toml";
pub const DATASET: &str = "dataset.toml";
pub const SURVEY: &str = "survey.json";
pub const METRICS: &str = "metrics.json";
pub const PREDICTIONS: &str = "predictions.csv";
pub const VALIDATION: &str = "validation.csv";
pub const BASELINE_PREDICTIONS: &str = "baseline.csv";
pub const PARENT_PREDICTIONS: &str = "parent.csv";
/// Where the update protocol keeps the run that it updates.
pub const PARENT_RUN: &str = "parent";
pub const REPORT: &str = "report.html";
