//! Which scans an epoch shows, and which nearby scan each is blended with.

use std::ops::Range;

use rand::{Rng, seq::SliceRandom};
use rand_pcg::Pcg64;

use super::{Atlas, Places};
use crate::settings::{Sampling, Settings};

const PARTNER_POSITIONS: usize = 64;

/// Works on rows that are in order of position, with the unlabelled ones last.
pub struct Draws {
    /// Each position's rows, and then the unlabelled rows in runs of a like size.
    groups: Vec<Range<usize>>,
    /// For each position, nearby ones and the running total of their odds.
    partners: Vec<Vec<(u32, f32)>>,
    positions: usize,
    sampling: Sampling,
}

impl Draws {
    /// `sizes` counts the rows at each of the atlas's positions.
    pub fn new(
        sizes: &[usize],
        rows: usize,
        atlas: &Atlas,
        places: &Places,
        settings: &Settings,
    ) -> Self {
        let mut groups = Vec::new();
        let mut add = |size: usize| {
            let start = groups.last().map_or(0, |last: &Range<usize>| last.end);
            groups.push(start..(start + size).min(rows));
            start + size < rows
        };
        let has_unlabelled = sizes.iter().map(|&size| add(size)).last().unwrap_or(true);
        let usual_size = (sizes.iter().sum::<usize>() / sizes.len().max(1)).max(1);
        while has_unlabelled && add(usual_size) {}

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
        let pair = |(group, row): (usize, usize)| {
            let other = self.partners.get(group).map_or(group, |partners| {
                let draw = rng.random::<f32>() * partners[partners.len() - 1].1;
                partners[partners.partition_point(|partner| partner.1 < draw)].0 as usize
            });
            [
                row,
                if group < self.positions {
                    rng.random_range(self.groups[other].clone())
                } else {
                    row
                },
            ]
            .map(|row| row as i64)
        };
        draws.into_iter().map(pair).collect()
    }
}
