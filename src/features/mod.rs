//! Levels in dBm into network input; blending and corruption; places and soft targets.

mod atlas;
mod blend;
mod corruption;
mod encoding;
mod epochs;
mod examples;
mod places;
mod scan_table;
mod siblings;
mod tables;
mod targets;
mod vocabulary;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tch::Device;

pub use atlas::Atlas;
pub use corruption::corrupt_rows;
pub use encoding::{EXPONENTIAL_DB, Encoding, MIN_DB_ABOVE_FLOOR};
pub use epochs::Epochs;
pub use examples::{Batch, Examples};
pub use places::{Places, Slots};
use scan_table::ScanTable;
pub use siblings::{POOLING, Siblings};
pub use tables::{Codes, InputValues, KnownScans, kind};
pub use vocabulary::{Matcher, Vocabulary};

use crate::{
    backend::SparseRows,
    settings::Settings,
    statistics::median_point,
    survey::{Frame, Scan, Spot, Survey, metre_by_fading, split},
};

const SCANS_PER_BATCH: usize = 256;

/// All that is worked out from a training survey before any method sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Features {
    pub vocabulary: Vocabulary,
    pub encoding: Encoding,
    pub siblings: Siblings,
    pub atlas: Atlas,
    pub places: Places,
    /// Where a scan with no signal is scored: the median position, on the commonest floor.
    pub fallback: Spot,
}

impl Features {
    /// The inputs of a `parent`, whose weights are to be taken over, keep their meaning.
    pub fn of(survey: &Survey, frame: Frame, settings: &Settings, parent: Option<&Self>) -> Self {
        let mut vocabulary = Vocabulary::of(survey, settings.input.keep_silent);
        if !settings.model.channels.is_empty() {
            vocabulary = vocabulary.with_related_together(survey);
        }
        let scans = vocabulary.scans_of(survey);
        let atlas = Atlas::of(survey, frame);
        let encoding = match parent {
            Some(parent) if parent.encoding.input == settings.input => parent.encoding,
            _ => Encoding::fit(settings.input, &scans, vocabulary.len(), survey.columns),
        };
        let siblings = Siblings::find(&scans, vocabulary.len(), encoding.floor);
        let is_walked = survey.is_walked() || parent.is_some_and(|parent| parent.places.is_walked);
        let places = Places::of(&atlas, metre_by_fading(survey, frame), is_walked, &settings.head);
        Self { vocabulary, encoding, siblings, atlas, places, fallback: fallback(survey) }
    }

    /// Whether the scan has a known access point above the level that stands for not heard.
    pub fn has_signal(&self, scan: Scan) -> bool {
        scan.levels.iter().any(|&level| f64::from(level) > self.encoding.floor)
    }

    /// Calls `apply` on each batch of the scans and its [`Encoding::values`], with no gradients, and
    /// joins the results.
    pub fn in_batches<T>(
        &self,
        scans: &KnownScans,
        device: Device,
        apply: impl Fn(&KnownScans, SparseRows) -> Vec<T>,
    ) -> Vec<T> {
        let _no_gradients = tch::no_grad_guard();
        let mut results = Vec::with_capacity(scans.len());
        for rows in Vec::from_iter(0..scans.len()).chunks(SCANS_PER_BATCH) {
            let batch = scans.select(rows);
            let table = ScanTable::new(&batch, self.vocabulary.len(), self.encoding.floor, device);
            results
                .extend(apply(&batch, self.encoding.values(&table.db_above_floor(&table.rows()))));
        }
        results
    }
}

/// See [`Features::fallback`].
pub fn fallback(train: &Survey) -> Spot {
    let mut counts = IndexMap::new();
    for rows in split::positions(train) {
        let spot = &train.labels[rows[0]].spot;
        let room = spot.room.as_ref().filter(|_| spot.xy.is_none());
        counts.entry((&spot.building, &spot.floor, room)).or_insert((spot, 0)).1 += rows.len();
    }
    let commonest = counts.into_values().min_by_key(|&(_, scans)| std::cmp::Reverse(scans));
    Spot {
        xy: median_point(train.labels.iter().filter_map(|label| label.spot.xy)),
        ..commonest.map(|(spot, _)| spot.clone()).unwrap_or_default()
    }
}
