//! Tensors and a JSON note in one safetensors file, with a checksum over both.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use sha2::{Digest, Sha256};
use tch::{Device, Kind, Tensor};

/// One entry, because the library writes several in no fixed order.
const METADATA_KEY: &str = "latentloc";

pub fn encode(tensors: &BTreeMap<String, Tensor>, note: &str) -> Result<Vec<u8>> {
    let raw = |tensor: &Tensor| {
        let mut bytes = vec![0; tensor.numel() * tensor.kind().elt_size_in_bytes()];
        tensor.detach().to(Device::Cpu).contiguous().copy_data_u8(&mut bytes, tensor.numel());
        bytes
    };
    let bytes: Vec<Vec<u8>> = tensors.values().map(raw).collect();
    let views = tensors.iter().zip(&bytes).map(|((name, tensor), bytes)| {
        let dtype = if tensor.kind() == Kind::Int { Dtype::I32 } else { Dtype::F32 };
        Ok((
            name.clone(),
            TensorView::new(
                dtype,
                tensor.size().iter().map(|&side| side as usize).collect(),
                bytes,
            )?,
        ))
    });
    let views: BTreeMap<_, _> = views.collect::<Result<_>>()?;
    let metadata =
        HashMap::from([(METADATA_KEY.to_owned(), format!("{} {note}", checksum(&views, note)))]);
    Ok(safetensors::serialize(&views, Some(metadata))?)
}

pub fn decode(bytes: &[u8]) -> Result<(BTreeMap<String, Tensor>, String)> {
    let (_, header) = SafeTensors::read_metadata(bytes)?;
    let metadata =
        header.metadata().as_ref().and_then(|entries| entries.get(METADATA_KEY)?.split_once(' '));
    let (expected, note) = metadata.context("it has no checksum")?;
    let file = SafeTensors::deserialize(bytes)?;
    let views: BTreeMap<_, _> = file.tensors().into_iter().collect();
    ensure!(checksum(&views, note) == expected, "its contents do not match its checksum");

    let tensors = views.into_iter().map(|(name, view)| {
        let kind = match view.dtype() {
            Dtype::F32 => Kind::Float,
            Dtype::I32 => Kind::Int,
            other => bail!("{name} holds {other:?} values"),
        };
        let shape: Vec<i64> = view.shape().iter().map(|&side| side as i64).collect();
        Ok((name, Tensor::f_from_data_size(view.data(), &shape, kind)?))
    });
    Ok((tensors.collect::<Result<_>>()?, note.to_owned()))
}

fn checksum(views: &BTreeMap<String, TensorView>, note: &str) -> String {
    let mut hash = Sha256::new_with_prefix(note);
    for (name, view) in views {
        hash.update(format!("{name} {:?} {:?}", view.dtype(), view.shape()));
        hash.update(view.data());
    }
    hex::encode(hash.finalize())
}
