//! From a head's outputs to votes.

use rayon::prelude::*;
use tch::{Kind, Tensor};

use crate::{
    backend::{self, Rows},
    estimate::{Ballot, Centre, Vote},
    features::{Features, KnownScans},
    model::{Head, Network},
    settings::HeadKind,
    survey::Spot,
};

/// Of the median of a head's votes alone, in units of the survey's scale.
pub const SOFTNESS: f64 = 0.8;
/// Kim, Lee and Huang's rule: the best few positions, of those that score a share of the best.
const MULTI_LABEL_POSITIONS: usize = 8;
const MULTI_LABEL_SHARE: f64 = 0.2;

/// A ballot per scan, from the networks' heads alone.
pub fn ballots(networks: &[Network], input: &Rows, features: &Features) -> Vec<Ballot> {
    ballots_of_outputs(head_of(&networks[0]), &outputs(networks, input), features)
}

/// `[scans, outputs]`: the mean of the heads' outputs, or each one's own part.
pub fn outputs(networks: &[Network], input: &Rows) -> Tensor {
    let outputs =
        |network: &Network| head_of(network).forward(&network.autoencoder.code(input), false);
    let own_part = |network: &Network| {
        let head = head_of(network);
        head.part.map(|part| head.parts_of(&outputs(network)).swap_remove(part))
    };
    if let Some(parts) = networks.iter().map(own_part).collect::<Option<Vec<Tensor>>>() {
        return Tensor::cat(&parts, 1);
    }
    let mut sum = outputs(&networks[0]);
    for network in &networks[1..] {
        sum += outputs(network);
    }
    sum / networks.len() as f64
}

/// The estimates of one network's head.
pub fn spots(network: &Network, scans: &KnownScans, features: &Features) -> Vec<Spot> {
    features.in_batches(scans, network.autoencoder.device, |_, values| {
        let ballots =
            ballots(std::slice::from_ref(network), &features.encoding.input(values), features);
        ballots.par_iter().map(|ballot| ballot.decide(&features.atlas)).collect()
    })
}

fn head_of(network: &Network) -> &Head {
    network.head.as_ref().expect("a model that locates has a head")
}

/// From `[scans, outputs]`.
fn ballots_of_outputs(
    head: &Head,
    outputs: &Tensor,
    Features { atlas, places, .. }: &Features,
) -> Vec<Ballot> {
    let [buildings, floors, _] = head.slots.counts;
    let scores = match head.kind {
        HeadKind::Places | HeadKind::Floors => outputs.softmax(1, Kind::Float),
        HeadKind::MultiLabel => outputs.sigmoid(),
        HeadKind::Regression => outputs.shallow_clone(),
    };

    let vote = |place: usize, weight: f32| Vote {
        position: places.positions[place],
        weight: weight.into(),
    };
    let best_storey = |scores: &[f32]| {
        let score = |storey: &std::ops::Range<usize>| {
            let [building, floor, _] = head.slots.of_place[storey.start];
            scores[building] + scores[buildings + floor]
        };
        let storeys = (0..atlas.storeys.len()).map(|storey| places.on_storey(atlas, storey));
        storeys.max_by(|a, b| score(a).total_cmp(&score(b))).expect("a head has places")
    };
    let ballot = |scores: &[f32]| match head.kind {
        HeadKind::Places | HeadKind::Floors => {
            let votes =
                scores.iter().enumerate().map(|(place, &probability)| vote(place, probability));
            Ballot::new(votes.collect(), Centre::Median { softness_m: SOFTNESS * places.scale_m })
        }
        HeadKind::MultiLabel => {
            let on_storey = best_storey(scores).zip(&scores[buildings + floors..]);
            let mut votes: Vec<Vote> =
                on_storey.map(|(place, score)| vote(place, score.max(f32::MIN_POSITIVE))).collect();
            votes.sort_by(|a, b| b.weight.total_cmp(&a.weight));
            votes.truncate(MULTI_LABEL_POSITIONS);
            let least = MULTI_LABEL_SHARE * votes[0].weight;
            votes.retain(|vote| vote.weight >= least);
            Ballot::new(votes, Centre::Mean)
        }
        HeadKind::Regression => {
            let point = [0, 1]
                .map(|axis| f64::from(scores[buildings + floors + axis]) * head.slots.extent_m);
            let offset = |&place: &usize| atlas.squared_distance(places.positions[place], point);
            let nearest = best_storey(scores).min_by(|a, b| offset(a).total_cmp(&offset(b)));
            Ballot::new(
                vec![vote(nearest.expect("a storey has places"), 1.0)],
                Centre::Given(point),
            )
        }
    };
    backend::to_vec(&scores).chunks(scores.size()[1] as usize).map(ballot).collect()
}
