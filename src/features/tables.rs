//! The forms that scans take inside a model. Each is a type of its own, so a mix-up does not compile.

use crate::survey::SparseTable;

/// Levels in dBm, with access points numbered by a model's [`Vocabulary`](super::Vocabulary).
pub type KnownScans = SparseTable<kind::Dbm>;
/// Those levels in some representation, such as the network's input.
pub type InputValues = SparseTable<kind::Input>;
/// Latent codes, in which a column is a unit of the code.
pub type Codes = SparseTable<kind::Code>;

pub mod kind {
    pub enum Dbm {}
    pub enum Input {}
    pub enum Code {}
}
