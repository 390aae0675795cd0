//! The survey that an update learns from: the new scans, and what the parent remembers of its own.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};

use super::gone::gone_access_points;
use crate::{
    estimate::Status,
    features::KnownScans,
    locate::Locator,
    run::Lineage,
    survey::{Label, LabelKinds, Name, Spot, Survey, address_key, comparison, same_name},
};

/// Of each position, where the parent's decoder has to stand in for its scans.
const SAMPLES_PER_POSITION: usize = 8;
const MAX_SCANS_LOCATED: usize = 4000;
const POSITIONS_PER_BATCH: usize = 32;
/// Shorter scans are often equal by chance.
const MIN_READINGS_OF_REPEAT: usize = 3;

/// Returns the whole survey, and notes in `lineage` what went into it.
pub fn merge(parent: &Locator, mut new: Survey, lineage: &mut Lineage) -> Result<Survey> {
    parent
        .check_can_locate()
        .context("an update needs a parent that locates; train on all the scans together")?;
    let features = parent.features();
    let mut old = remembered(parent)?;
    match_labels(&mut new, &old)?;
    let new_scans = features.vocabulary.scans_of(&new);
    let labelled = new.labelled_rows();
    ensure!(
        !labelled.is_empty() || !new_scans.flat().is_empty(),
        "the new scans have no labels, and share no access point with the parent; is this the right survey?"
    );

    // A scan that is given again has been corrected, or its file has only been added to.
    let old_scans = features.vocabulary.scans_of(&old);
    let given: HashSet<_> = labelled.iter().map(|&row| new_scans.get(row).key()).collect();
    let is_replaced = |row: usize| {
        let scan = old_scans.get(row);
        scan.len() >= MIN_READINGS_OF_REPEAT && given.contains(&scan.key())
    };
    let kept = old.rows_where(|row| !is_replaced(row));
    let sample = new.evenly_spaced(MAX_SCANS_LOCATED);
    let answers = parent.locate(&features.vocabulary.scans_of(&sample))?;
    let familiar =
        answers.iter().map(|answer| answer.spot.xy.filter(|_| answer.status == Status::Ok));
    comparison::check_added_labels(
        &Vec::from_iter(&features.atlas.spots),
        &new,
        &comparison::pairs(&sample, familiar),
    )?;
    let gone = gone_access_points(features, &old, &sample, &answers);
    lineage.replaced_scans = old.len() - kept.len();
    old = old.select(&kept);
    lineage.remembered_scans = old.len();
    lineage.are_sampled = parent.estimator().reference().is_none();
    lineage.labelled_scans = labelled.len();
    lineage.unlabelled_scans = new.len() - labelled.len();
    lineage.gone_access_points =
        gone.iter().map(|&input| old.access_points[input].clone()).collect();

    new.append(&old);
    let gone: HashSet<String> =
        lineage.gone_access_points.iter().map(|name| address_key(name)).collect();
    let is_gone: Vec<bool> =
        new.access_points.iter().map(|name| gone.contains(&address_key(name))).collect();
    new.retain_access_points(|index| !is_gone[index as usize]);
    Ok(new)
}

/// The names of the access points that the survey hears and the parent does not know.
pub fn new_access_points(parent: &Locator, survey: &Survey) -> Vec<String> {
    let known = parent.features().vocabulary.matcher();
    let heard = survey.access_points.iter().zip(survey.times_heard());
    heard
        .filter(|(name, times)| *times > 0 && known.input_of(name).is_none())
        .map(|(name, _)| name.clone())
        .collect()
}

/// The parent's training scans if it keeps them, and otherwise samples from its decoder.
fn remembered(parent: &Locator) -> Result<Survey> {
    let features = parent.features();
    let mut survey = Survey {
        access_points: features.vocabulary.access_points.clone(),
        columns: features.vocabulary.columns,
        ..Survey::default()
    };
    let mut add = |scans: &KnownScans, spots: Vec<Spot>| {
        scans.iter().for_each(|scan| survey.scans.push(&mut scan.readings().collect()));
        survey.labels.extend(spots.into_iter().map(|spot| Label { spot, ..Label::default() }));
    };
    match (parent.estimator().reference(), parent.decoding()) {
        (Some(reference), _) => {
            add(
                &reference.scans,
                reference
                    .positions
                    .iter()
                    .map(|&position| features.atlas.spots[position].clone())
                    .collect(),
            );
        }
        (None, Some(decoding)) => {
            for (seed, picks) in
                (0..).zip(Vec::from_iter(0..decoding.positions.len()).chunks(POSITIONS_PER_BATCH))
            {
                let (scans, spots) =
                    parent.sample_stored_codes(&picks.repeat(SAMPLES_PER_POSITION), seed)?;
                add(&scans, spots);
            }
        }
        (None, None) => bail!(
            "the parent keeps neither its scans nor codes to sample them from, so an update would forget its \
             survey; train afresh on the old and the new scans together"
        ),
    }
    Ok(survey)
}

/// Refuses labels of another kind than the parent's, since one side's would all count as missing. A
/// floor or building may go unsaid where the parent has only one.
fn match_labels(new: &mut Survey, old: &Survey) -> Result<()> {
    let ours = new.label_kinds();
    let theirs = old.label_kinds();
    if !ours.any() {
        return Ok(());
    }
    type Part = fn(&mut Spot) -> &mut Option<Name>;
    let parts: [(bool, Part); 2] =
        [(ours.floors, |spot| &mut spot.floor), (ours.buildings, |spot| &mut spot.building)];
    for (_, part) in parts.into_iter().filter(|(is_given, _)| !is_given) {
        let mut names = old.labels.iter().map(|label| part(&mut label.spot.clone()).take());
        let first = names.next().flatten();
        if names.all(|name| same_name(&name, &first)) {
            for row in new.labelled_rows() {
                *part(&mut new.labels[row].spot) = first.clone();
            }
        }
    }

    let needed =
        |kinds: LabelKinds| LabelKinds { rooms: kinds.rooms && !kinds.coordinates, ..kinds };
    let [ours, theirs] = [new.label_kinds(), theirs].map(needed);
    ensure!(
        ours == theirs,
        "the new scans are labelled with {ours}, and the parent's with {theirs}; give them the same columns"
    );
    Ok(())
}
