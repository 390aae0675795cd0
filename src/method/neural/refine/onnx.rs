//! [`super::fusion`] in ONNX.

use super::{
    Refiner,
    neighbours::{MIN_NUGGET, MIN_WEIGHT},
    onnx_map,
    onnx_neighbours::{self, OnnxNeighbours},
};
use crate::{
    features::Features,
    method::{OnnxInput, OnnxVotes},
    onnx::{
        Value,
        proto::{Attribute, Type},
    },
};

impl Refiner {
    /// `logits` is the head's, `[scans, places]`.
    pub fn to_onnx<'a>(&self, input: &OnnxInput<'a>, logits: Value<'a>) -> OnnxVotes<'a> {
        let graph = logits.builder;
        let Features { atlas, places, .. } = &*self.features;
        let fusion = self.recipe.fusion;

        let [negated, shortlist] = (logits * -1.0).least(self.shortlist_len() as i64);
        let mut scores = negated.cast(Type::Double) * -fusion.head;
        if let Some(map) = &self.map {
            let agreements = onnx_map::agreements(input.at_each_gain[0], shortlist, map, self);
            for (agreement, weight) in agreements.into_iter().zip([fusion.heard, fusion.levels]) {
                scores = scores + agreement.cast(Type::Double) * weight;
            }
        }
        let positions = graph.indices(places.positions.iter().copied()).gather(0, shortlist);
        let place_votes =
            scores.zero_rows(atlas.spots.len()).add_at(positions, scores.apply("Softmax"));

        let OnnxNeighbours { positions, weights, nearest, novelty } =
            onnx_neighbours::search(&input.at_each_gain, self);
        // Measured from the least, the score of a place that missed the shortlist is 0.
        let [least_score, _] = scores.least(1);
        let all_scores = scores.zero_rows(places.len()).add_at(shortlist, scores - least_score);
        let their_places = graph.indices(places.of_position.iter().copied()).gather(0, positions);
        let their_scores =
            all_scores.with("GatherElements", &[their_places], vec![Attribute::int("axis", 1)]);
        let log_weights = weights.at_least(MIN_WEIGHT).apply("Log");
        let shares = (log_weights * fusion.kriging_power + their_scores * fusion.place_power)
            .apply("Softmax");
        let odds = (nearest.at_least(MIN_NUGGET) / fusion.even_distance).power(-fusion.steepness);

        OnnxVotes {
            floor_votes: place_votes,
            all_votes: place_votes.add_at(positions, shares * odds),
            softness_m: fusion.softness * places.scale_m,
            novelty: Some(novelty),
            is_whole: true,
        }
    }
}
