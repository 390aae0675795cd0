//! From the code to a location.

use anyhow::Result;
use rand_pcg::Pcg64;
use tch::{Kind, Reduction, Tensor, nn};

use super::{
    Architecture,
    layer::{Layer, Map, Style},
    loss::Term,
};
use crate::{
    backend::{Rows, SparseRows, ops},
    features::{Atlas, Places, Slots},
    settings::{Activation, HeadKind},
};

/// Evens the pull of regressed coordinates, whose errors are a few hundredths of the survey's
/// extent, against that of the cross-entropies beside them.
const COORDINATE_WEIGHT: f64 = 10.0;

/// Its outputs are, by kind:
/// - places, floors: a logit per place;
/// - multi-label: logits for buildings, then floors, then positions within a floor;
/// - regression: logits for buildings, then floors, then x and y.
pub struct Head {
    pub kind: HeadKind,
    pub layers: Vec<Layer>,
    pub slots: Slots,
    /// Where each part has a network of its own, the one that this head answers for.
    pub part: Option<usize>,
    dropout: f64,
    /// `[places, 3]` and `[places, 2]`: each place's slots and scaled coordinates.
    slot_table: Tensor,
    point_table: Tensor,
}

impl Head {
    /// Of a regression head: the building, the floor and the coordinates.
    pub const PARTS: usize = 3;

    pub fn new(
        path: &nn::Path,
        architecture: &Architecture,
        code_size: i64,
        atlas: &Atlas,
        places: &Places,
        rng: &mut Pcg64,
    ) -> Result<Self> {
        let Architecture { model, head, .. } = architecture;
        let slots = places.slots(atlas);
        let [buildings, floors, positions] = slots.counts;
        let outputs = match head.kind {
            HeadKind::Places | HeadKind::Floors => places.len(),
            HeadKind::MultiLabel => buildings + floors + positions,
            HeadKind::Regression => buildings + floors + 2,
        };
        let convolutions = Map::convolutions([1, 1, code_size], &head.channels, head.kernel, 1, 0);
        let maps = Map::then_dense(
            convolutions,
            code_size,
            &[&head.hidden[..], &[outputs as i64]].concat(),
        );
        let hidden = Style::output(model, model.activation);

        let slot_numbers: Vec<i64> =
            slots.of_place.iter().flatten().map(|&slot| slot as i64).collect();
        let points = places.positions.iter().flat_map(|&position| atlas.points[position]);
        let points: Vec<f32> = points.map(|value| (value / slots.extent_m) as f32).collect();
        Ok(Self {
            kind: head.kind,
            layers: Layer::stack(
                path,
                &maps,
                hidden,
                Style::output(model, Activation::Linear),
                rng,
            )?,
            slots,
            part: None,
            dropout: head.dropout,
            slot_table: Tensor::from_slice(&slot_numbers).view([-1, 3]).to(path.device()),
            point_table: Tensor::from_slice(&points).view([-1, 2]).to(path.device()),
        })
    }

    /// Dropout comes before every layer, except after a convolution.
    pub fn forward(&self, code: &Tensor, training: bool) -> Tensor {
        let mut drops = training;
        self.layers.iter().fold(code.shallow_clone(), |rows, layer| {
            let rows = rows.dropout(self.dropout, drops);
            drops = training && matches!(layer.map, Map::Dense { .. });
            layer.forward(&Rows::Dense(rows))
        })
    }

    /// Means over the labelled scans of the batch, which in training are all of them.
    pub fn losses(&self, outputs: &Tensor, target: &SparseRows, training: bool) -> Vec<Term> {
        let labelled = match training {
            true => outputs.size()[0] as f64,
            false => target.values.sum(Kind::Float).double_value(&[]).max(1.0),
        };
        if matches!(self.kind, HeadKind::Places | HeadKind::Floors) {
            let shares = target.with_values(&target.values / labelled);
            return vec![Term::new("classification", ops::cross_entropy(outputs, &shares), 1.0)];
        }

        let share = target.values.sum_dim_intlist(1, true, Kind::Float) / labelled;
        let place = target.columns.select(1, 0);
        let slots = self.slot_table.index_select(0, &place);
        let one_hot = |part: usize| SparseRows {
            columns: slots.narrow(1, part as i64, 1),
            values: share.ones_like(),
            width: self.slots.counts[part] as i64,
        };
        if self.kind == HeadKind::MultiLabel {
            let labels = Tensor::cat(&[0, 1, 2].map(|part| one_hot(part).to_dense()), 1);
            let errors = outputs.binary_cross_entropy_with_logits::<Tensor>(
                &labels,
                None,
                None,
                Reduction::None,
            );
            return vec![Term::new("classification", (errors * share).sum(Kind::Float), 1.0)];
        }

        let parts = self.parts_of(outputs);
        let cross_entropy = |part: usize| {
            ops::cross_entropy(&parts[part], &one_hot(part).with_values(share.shallow_clone()))
        };
        let misses = (&parts[2] - self.point_table.index_select(0, &place)).square();
        let coordinates =
            Term::new("coordinates", (misses * &share).sum(Kind::Float), COORDINATE_WEIGHT);
        match self.part {
            None => vec![
                Term::new("classification", cross_entropy(0) + cross_entropy(1), 1.0),
                coordinates,
            ],
            Some(part @ (0 | 1)) => vec![Term::new("classification", cross_entropy(part), 1.0)],
            Some(_) => vec![coordinates],
        }
    }

    /// Splits a regression head's outputs.
    pub fn parts_of(&self, outputs: &Tensor) -> Vec<Tensor> {
        let [buildings, floors, _] = self.slots.counts.map(|count| count as i64);
        outputs.split_with_sizes([buildings, floors, 2], 1)
    }
}
