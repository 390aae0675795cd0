//! Which scans an epoch shows, and which nearby scan each is blended with.

use std::ops::Range;

use rand::{RngExt, seq::SliceRandom};
use rand_pcg::Pcg64;

use super::{Atlas, Places};
use crate::{
    settings::{Sampling, Settings},
    survey::{Survey, split},
};

const PARTNER_POSITIONS: usize = 64;

/// Works on rows that are in order of position, with the unlabelled ones last.
pub struct Epochs {
    /// Each position's rows, and then the unlabelled rows in runs of a like size.
    groups: Vec<Range<usize>>,
    /// For each position, nearby ones and the running total of their odds.
    partners: Vec<Vec<(u32, f32)>>,
    positions: usize,
    sampling: Sampling,
}

impl Epochs {
    pub fn new(survey: &Survey, atlas: &Atlas, places: &Places, settings: &Settings) -> Self {
        let sizes: Vec<usize> = split::positions(survey).iter().map(Vec::len).collect();
        let rows = survey.len();
        let mut groups = Vec::new();
        let mut start = 0;
        for size in &sizes {
            groups.push(start..start + size);
            start += size;
        }
        let usual_size = (start / sizes.len().max(1)).max(1);
        while start < rows {
            groups.push(start..rows.min(start + usual_size));
            start += usual_size;
        }

        let reach_m = settings.blend.reach * places.scale_m;
        let partners_of = |position| {
            let mut total = 0.0;
            let running = |(other, squared): (usize, f64)| {
                total += (-0.5 * squared / reach_m.powi(2)).exp();
                (other as u32, total as f32)
            };
            atlas.nearest_to(position, PARTNER_POSITIONS).into_iter().map(running).collect()
        };
        let blends = settings.blend.share > 0.0 && atlas.kinds.coordinates;
        let partners =
            if blends { (0..sizes.len()).map(partners_of).collect() } else { Vec::new() };
        Self { groups, partners, positions: sizes.len(), sampling: settings.train.sampling }
    }

    /// `rows` draws from the first `rows` rows, each with its partner. With no position near, the
    /// partner is from the same position or room, and an unlabelled scan is its own.
    pub fn epoch(&self, rows: usize, rng: &mut Pcg64) -> Vec<[i64; 2]> {
        let mut groups: Vec<usize> =
            (0..self.groups.partition_point(|group| group.end <= rows)).collect();
        groups.shuffle(rng);
        let mut draws: Vec<(usize, usize)> = match self.sampling {
            Sampling::Scans => groups
                .iter()
                .flat_map(|&group| self.groups[group].clone().map(move |row| (group, row)))
                .collect(),
            Sampling::Positions => groups
                .iter()
                .cycle()
                .take(rows)
                .map(|&group| (group, rng.random_range(self.groups[group].clone())))
                .collect(),
        };
        draws.shuffle(rng);
        let mut pairs = Vec::with_capacity(draws.len());
        for (group, row) in draws {
            let partner = if group < self.positions { self.partner_row(group, rng) } else { row };
            pairs.push([row as i64, partner as i64]);
        }
        pairs
    }

    /// A row from a position drawn with odds `exp(−distance² / (2·reach²))`.
    fn partner_row(&self, position: usize, rng: &mut Pcg64) -> usize {
        let other = match self.partners.get(position) {
            Some(partners) => {
                let draw = rng.random::<f32>() * partners[partners.len() - 1].1;
                partners[partners.partition_point(|partner| partner.1 < draw)].0 as usize
            }
            None => position,
        };
        rng.random_range(self.groups[other].clone())
    }
}
