//! Encoder, code, decoder and head on `nn::VarStore`, and their losses.

mod autoencoder;
mod decoder;
mod encoder;
mod head;
mod inherit;
mod layer;
mod loss;
mod network;

pub use autoencoder::Autoencoder;
pub use decoder::{Decoded, Decoder, LEVEL_UNIT};
pub use encoder::{Code, Encoder, encoder_named_in};
pub use head::Head;
pub use layer::{Layer, Map};
pub use loss::{BatchRows, Objective, Task, Term};
pub use network::{Architecture, Network};
