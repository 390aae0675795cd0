//! The search among training scans that several methods share.

mod index;
mod reference;
mod rule;

pub use index::{Index, Neighbour};
pub use reference::Reference;
pub use rule::{MILD_EXPONENT, NeighbourRule, Space, check_can_tune};
