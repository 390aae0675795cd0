//! Levels in dBm into network input; blending and corruption; places and soft targets.

mod atlas;
mod blend;
mod corruption;
mod draws;
mod encoding;
mod examples;
mod places;
mod scan_table;
mod siblings;
mod targets;
mod vocabulary;

use serde::{Deserialize, Serialize};

pub use atlas::Atlas;
pub use corruption::corrupt_rows;
pub use draws::Draws;
pub use encoding::{EXPONENTIAL_DB, Encoding};
pub use examples::{Batch, Examples};
pub use places::{Places, Slots};
pub use scan_table::ScanTable;
pub use siblings::{POOLING, Siblings};
pub use vocabulary::{Matcher, Vocabulary};

use crate::{
    settings::Settings,
    survey::{Frame, Survey, metre_by_fading},
};

/// All that is worked out from a training survey before any network sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Features {
    pub vocabulary: Vocabulary,
    pub encoding: Encoding,
    pub siblings: Siblings,
    pub atlas: Atlas,
    pub places: Places,
}

impl Features {
    pub fn of(survey: &Survey, frame: Frame, settings: &Settings) -> Self {
        let mut vocabulary = Vocabulary::of(survey, settings.input.keep_silent);
        if !settings.model.channels.is_empty() {
            vocabulary = vocabulary.with_related_together(survey);
        }
        let (scans, atlas) = (vocabulary.scans_of(survey), Atlas::of(survey, frame));
        let encoding = Encoding::fit(settings.input, &scans, vocabulary.len(), survey.columns);
        let siblings = Siblings::find(&scans, vocabulary.len(), encoding.floor);
        Self {
            places: Places::of(&atlas, metre_by_fading(survey, frame), &settings.head),
            vocabulary,
            encoding,
            siblings,
            atlas,
        }
    }
}
