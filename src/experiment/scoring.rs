//! Scoring a file of answers that came from elsewhere, as a model's own would be.

use anyhow::{Context, Result, bail};

use crate::{
    estimate::{Answer, Status},
    features::{Atlas, fallback},
    metrics::{self, Miss},
    run::{match_answers, unique_ids},
    survey::{Frame, GivenAnswer, LabelKinds, Survey, Units, comparison, in_words},
};

pub struct Scored {
    pub atlas: Atlas,
    pub answers: Vec<Answer>,
    pub misses: Vec<Option<Miss>>,
    pub cautions: Vec<String>,
}

/// `train` is what the answers' method could learn from. Unless `is_partial`, every labelled scan needs one.
pub fn score_answers(
    given: &[GivenAnswer],
    train: &Survey,
    test: &Survey,
    units: Units,
    is_partial: bool,
) -> Result<Scored> {
    let mut atlas = Atlas::of(train, Frame::around(train, units));
    let offered = LabelKinds::of(given.iter().map(|answer| &answer.spot));
    let surveyed = atlas.kinds;
    // Beside coordinates a room is optional, and so is a floor or building of which there is only one.
    atlas.kinds = LabelKinds {
        coordinates: surveyed.coordinates,
        floors: surveyed.floors
            && (offered.floors
                || atlas.spots.iter().any(|spot| spot.floor != atlas.spots[0].floor)),
        buildings: surveyed.buildings
            && (offered.buildings
                || atlas.spots.iter().any(|spot| spot.building != atlas.spots[0].building)),
        rooms: surveyed.rooms && (offered.rooms || !surveyed.coordinates),
    };
    let matched = match_answers(given, test, atlas.kinds)?;
    let missing: Vec<usize> =
        test.labelled_rows().into_iter().filter(|&row| matched[row].is_none()).collect();
    if let Some(&first) = missing.first().filter(|_| !is_partial) {
        let id = &unique_ids(test)[first];
        bail!(
            "{} of the {} test scans have no answer, such as scan `{id}`",
            missing.len(),
            test.len()
        );
    }
    let answers: Vec<Answer> =
        matched.into_iter().map(|answer| answer.unwrap_or_else(Answer::no_signal)).collect();
    let answered: Vec<_> = answers.iter().map(|answer| &answer.spot).collect();
    comparison::check_spellings(&Vec::from_iter(&atlas.spots), &answered, false)
        .context("the answers are in other terms than the survey")?;

    let mut misses = metrics::misses_in(&answers, test, &atlas, &fallback(train));
    missing.iter().for_each(|&row| misses[row] = None);
    let is_blank = |&(answer, miss): &(&Answer, &Option<Miss>)| {
        answer.status == Status::NoSignal && miss.is_some()
    };
    let blank = answers.iter().zip(&misses).filter(is_blank).count();
    let cautions = in_words(vec![
        (missing.len(), "labelled scans with no answer, not scored".into()),
        (blank, "scans with a blank answer, scored at the middle of the survey".into()),
    ]);
    Ok(Scored { atlas, answers, misses, cautions })
}
