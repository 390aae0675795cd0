//! Named settings, built into the binary.

macro_rules! presets {
    ($($name:literal),+ $(,)?) => {
        &[$(($name, include_str!(concat!("presets/", $name, ".toml")))),+]
    };
}

/// Each preset's name and TOML text.
pub const PRESETS: &[(&str, &str)] = presets![
    "default",
    "fast",
    "network",
    "plain",
    "linear",
    "tied",
    "denoising",
    "sparse",
    "variational",
    "convolutional",
    "stacked",
    "contractive",
    "set",
    "no-autoencoder",
    "nowicki2017",
    "kim2018",
    "cnnloc2019",
    "nn1",
    "knn",
    "latent-knn",
    "centroid",
    "reference",
];
