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
    settings::{self, Reconstruction, Settings},
};

/// All that is needed to build a network again, besides its places.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Architecture {
    pub model: settings::Model,
    pub head: settings::Head,
    pub input_shape: [i64; 2],
    pub has_decoder: bool,
    /// Whether that says which access points are heard and how loudly, or else rebuilds the input.
    #[serde(default)]
    pub decodes_scans: bool,
}

pub struct Network {
    store: VarStore,
    pub autoencoder: Autoencoder,
    /// None where no scan was labelled.
    pub head: Option<Head>,
}

impl Architecture {
    pub fn of(settings: &Settings, input_shape: [i64; 2]) -> Self {
        Self {
            model: settings.whole_model(input_shape[0] * input_shape[1]),
            head: settings.whole_head(),
            input_shape,
            has_decoder: settings.has_decoder(),
            decodes_scans: settings.reconstruction() == Reconstruction::Scan,
        }
    }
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
        let autoencoder = Autoencoder::new(&store.root(), architecture, rng)?;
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

    /// Makes this network stand for all of `members`: each weight becomes theirs, along a new first
    /// axis. A GPU then launches each kernel once for them all. Only dense layers can work that way.
    pub fn stack(&self, members: &[Self]) {
        let theirs: Vec<_> = members.iter().map(Self::weights).collect();
        for (name, mut weight) in self.weights() {
            weight.set_data(&Tensor::stack(
                &Vec::from_iter(theirs.iter().map(|weights| weights[&name].detach())),
                0,
            ));
        }
    }

    /// Gives each of `members` its part of the stacked weights.
    pub fn unstack(&self, members: &[Self]) -> Result<()> {
        for (index, member) in (0..).zip(members) {
            let part = |(name, weight): (String, Tensor)| (name, weight.detach().get(index));
            let parts: BTreeMap<String, Tensor> = self.weights().into_iter().map(part).collect();
            member.load(|name| parts.get(name))?;
        }
        Ok(())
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::{DecoderShape, Layers};

    #[test]
    fn a_large_site_narrows_only_the_automatic_decoder_of_scans() {
        let decoder = |assignment: &str, inputs: i64| {
            let settings = Layers::default().assignment(assignment).unwrap().resolve().unwrap();
            Architecture::of(&settings, [1, inputs]).model.decoder_shape()
        };
        assert!(decoder("model.encoder=64,32", 2049) == DecoderShape::Hidden(vec![16]));
        assert!(decoder("model.encoder=64,32", 2048) == DecoderShape::Small);
        assert!(decoder("model.decoder=100", 2049) == DecoderShape::Hidden(vec![100]));
        assert!(decoder("loss.reconstruction=squared", 2049) == DecoderShape::Small);
    }
}
