//! An autoencoder and its head, with their weights.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand_pcg::Pcg64;
use serde::{Deserialize, Serialize};
use tch::{Device, Tensor, nn::VarStore};

use super::{Autoencoder, Head, Layer, Task};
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
        let (store, rng) = (VarStore::new(device), &mut Pcg64::seed_from_u64(seed));
        let Architecture { model, input_shape, has_decoder, .. } = architecture;
        let autoencoder = Autoencoder::new(&store.root(), model, *input_shape, *has_decoder, rng)?;
        let head = || {
            Head::new(
                &(store.root() / "head"),
                architecture,
                autoencoder.code_size(),
                atlas,
                places,
                rng,
            )
        };
        let head = (!places.is_empty()).then(head).transpose()?;
        Ok(Self { store, autoencoder, head })
    }

    pub fn device(&self) -> Device {
        self.store.device()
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

    /// What `task` trains. A tied weight is listed once.
    pub fn parameters(&self, task: Task) -> Vec<Tensor> {
        let Autoencoder { encoder, log_variance, decoder, .. } = &self.autoencoder;
        let encoding = || encoder.iter().chain(log_variance);
        let head = self.head.iter().flat_map(|head| &head.layers);
        let layers: Vec<&Layer> = match task {
            Task::Layer(depth) => {
                let beside = log_variance.iter().filter(|_| depth + 1 == encoder.len());
                beside.chain([&encoder[depth], self.autoencoder.mirror_of(depth)]).collect()
            }
            Task::Autoencoder => encoding().chain(decoder).collect(),
            Task::Joint => encoding().chain(decoder).chain(head).collect(),
            Task::FineTune => encoding().chain(head).collect(),
            Task::Head => head.collect(),
        };
        let mut parameters: Vec<Tensor> = Vec::new();
        for parameter in layers.into_iter().flat_map(Layer::parameters) {
            if !parameters.iter().any(|known| known.is_set_to(parameter)) {
                parameters.push(parameter.shallow_clone());
            }
        }
        parameters
    }
}
