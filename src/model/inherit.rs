//! Starting a network from another's weights, with other access points and places.

use tch::Tensor;

use super::{Layer, Network};

impl Network {
    /// Sets the weights of some inputs to 0, so that they add nothing until they have been learnt.
    pub fn silence_inputs(&self, is_silent: &[bool]) {
        let is_silent = Tensor::from_slice(is_silent).to(self.autoencoder.device).unsqueeze(1);
        for weight in self.autoencoder.encoder.weights_by_input() {
            _ = weight.detach().masked_fill_(&is_silent, 0.0);
        }
    }

    /// Copies the weights of a `parent` with the same layers and a head over places. `inputs` and
    /// `places` give the parent's number for each of this network's, where it has one.
    pub fn inherit(&self, parent: &Self, inputs: &[Option<usize>], places: &[Option<usize>]) {
        let _no_gradients = tch::no_grad_guard();
        let mut renumbered: Vec<(&Tensor, Tensor)> = Vec::new();
        let [ours, theirs] =
            [self, parent].map(|network| network.autoencoder.encoder.weights_by_input());
        for (ours, theirs) in ours.into_iter().zip(theirs) {
            renumbered.push((ours, take_rows(&ours.zeros_like(), theirs, inputs)));
        }
        if let (Some(ours), Some(theirs)) = (&self.autoencoder.decoder, &parent.autoencoder.decoder)
        {
            let mut outputs = inputs.to_vec();
            if ours.decodes_scans {
                let width = theirs.mirror_of(0).map.sides()[1] as usize / 2;
                outputs.extend(inputs.iter().map(|input| input.map(|input| width + input)));
            }
            renumbered.extend(take_outputs(ours.mirror_of(0), theirs.mirror_of(0), &outputs));
        }
        if let (Some(ours), Some(theirs)) = (&self.head, &parent.head) {
            let last = ours.layers.len() - 1;
            renumbered.extend(take_outputs(&ours.layers[last], &theirs.layers[last], places));
        }

        let theirs = parent.weights();
        for (name, mut weight) in self.weights() {
            if let Some(same) = theirs.get(&name).filter(|theirs| theirs.size() == weight.size()) {
                weight.copy_(same);
            }
        }
        for (weight, values) in renumbered {
            weight.shallow_clone().copy_(&values);
        }
    }
}

/// New values for a dense layer's weight and bias. A tied weight is the encoder's to renumber.
fn take_outputs<'a>(
    ours: &'a Layer,
    theirs: &Layer,
    outputs: &[Option<usize>],
) -> Vec<(&'a Tensor, Tensor)> {
    let mut values = Vec::new();
    if !ours.transposed {
        values
            .push((&ours.weight, take_rows(&ours.weight.tr(), &theirs.weight.tr(), outputs).tr()));
    }
    if let (Some(ours), Some(theirs)) = (&ours.bias, &theirs.bias) {
        values.push((
            ours,
            take_rows(&ours.unsqueeze(1), &theirs.unsqueeze(1), outputs).squeeze_dim(1),
        ));
    }
    values
}

/// Row `r` is row `rows[r]` of `theirs`, or else row `r` of `fresh`.
fn take_rows(fresh: &Tensor, theirs: &Tensor, rows: &[Option<usize>]) -> Tensor {
    let numbers: Vec<i64> = rows.iter().map(|row| row.map_or(-1, |row| row as i64)).collect();
    let numbers = Tensor::from_slice(&numbers).to(fresh.device());
    let taken = theirs.index_select(0, &numbers.clamp_min(0));
    taken.where_self(&numbers.ge(0).unsqueeze(1), fresh)
}
