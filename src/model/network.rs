//! An autoencoder and its head, with their weights.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand_pcg::Pcg64;
use serde::{Deserialize, Serialize};
use tch::{
    Device, Tensor,
    nn::{self, VarStore},
};

use super::{Autoencoder, Head};
use crate::{
    features::{Atlas, Places},
    settings,
};

/// All that is needed to build a network again, besides its places.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Architecture {
    pub model: settings::Model,
    pub head: settings::Head,
    pub input_shape: [i64; 2],
    pub has_decoder: bool,
}

pub struct Network {
    store: VarStore,
    pub autoencoder: Autoencoder,
    /// None where no scan was labelled.
    pub head: Option<Head>,
}

impl Network {
    pub fn new(
        architecture: &Architecture,
        atlas: &Atlas,
        places: &Places,
        seed: u64,
        device: Device,
    ) -> Result<Self> {
        let store = VarStore::new(device);
        let rng = &mut Pcg64::seed_from_u64(seed);
        let Architecture { model, input_shape, has_decoder, .. } = architecture;
        let autoencoder = Autoencoder::new(&store.root(), model, *input_shape, *has_decoder, rng)?;
        let head = || {
            Head::new(
                &(store.root() / "head"),
                architecture,
                autoencoder.encoder.code_size(),
                atlas,
                places,
                rng,
            )
        };
        let head = (!places.is_empty()).then(head).transpose()?;
        Ok(Self { store, autoencoder, head })
    }

    /// Whatever is put here is trained, saved in checkpoints and restored like the layers' weights.
    pub fn root(&self) -> nn::Path<'_> {
        self.store.root()
    }

    /// The live weights, by name.
    pub fn weights(&self) -> BTreeMap<String, Tensor> {
        self.store.variables().into_iter().collect()
    }

    /// Copies in each weight that `find` returns for its name.
    pub fn load<'a>(&self, find: impl Fn(&str) -> Option<&'a Tensor>) -> Result<()> {
        for (name, mut weight) in self.weights() {
            let stored = find(&name).with_context(|| format!("the weight {name} is missing"))?;
            ensure!(
                stored.size() == weight.size(),
                "{name} has shape {:?}, where {:?} is expected",
                stored.size(),
                weight.size()
            );
            tch::no_grad(|| weight.f_copy_(stored))?;
        }
        Ok(())
    }
}
