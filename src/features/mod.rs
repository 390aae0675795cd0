//! Levels in dBm into network input; corruption; places and soft targets.

mod atlas;
mod corruption;
mod encoding;
mod examples;
mod places;
mod scan_table;
mod vocabulary;

pub use atlas::Atlas;
pub use corruption::corrupt_rows;
pub use encoding::Encoding;
pub use examples::{Batch, Examples};
pub use places::{Places, Slots};
pub use scan_table::ScanTable;
pub use vocabulary::{Matcher, Vocabulary};
