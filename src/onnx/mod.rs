//! Writing ONNX graphs. It knows nothing of what they compute.

mod builder;
pub mod proto;

pub use builder::{Builder, Value};
