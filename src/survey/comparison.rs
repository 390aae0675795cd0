//! Whether figures on a test survey would mean anything, and what a reader of them should know.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, bail, ensure};

use super::{Name, Scan, Spot, Survey, address_key, name_key, same_name, split};
use crate::statistics::{distance, median, median_point};

/// A test split with more than this share of its scans copied from training is the training data.
const MAX_COPIED_SHARE: f64 = 0.5;
/// In diagonals of the surveyed area: how far out a position is odd, and how far impossible.
const ODD_DIAGONALS: f64 = 0.5;
const MAX_DIAGONALS: f64 = 20.0;
/// Of that diagonal: how far rounding may move a position.
const ROUNDING_SHARE: f64 = 0.002;
/// x and y are the wrong way round if swapping them cuts the error by this factor.
const SWAPPED_GAIN: f64 = 2.5;
const MIN_POSITIONS_TO_JUDGE: usize = 5;
const TEST_SCANS_SAMPLED: usize = 100;
const TRAINING_SCANS_SAMPLED: usize = 3000;

type Point = [f64; 2];
type Part = fn(&Spot) -> &Option<Name>;

const PARTS: [(&str, Part); 3] = [
    ("building", |spot| &spot.building),
    ("floor", |spot| &spot.floor),
    ("room", |spot| &spot.room),
];

/// Refuses a test split that is the training data, or whose labels are in other terms than its.
pub fn check_test_split(train: &Survey, test: &Survey) -> Result<()> {
    let copied = copied_scans(train, test);
    ensure!(
        copied as f64 <= MAX_COPIED_SHARE * test.len() as f64,
        "{copied} of the {} test scans are training scans, with the same readings and labels, so \
         the figures would flatter; give a separate test file, or none to have positions held out",
        test.len()
    );
    let sample = test.evenly_spaced(TEST_SCANS_SAMPLED);
    let guesses = nearest_positions(&train.evenly_spaced(TRAINING_SCANS_SAMPLED), &sample);
    let surveyed: Vec<&Spot> = train.labels.iter().map(|label| &label.spot).collect();
    check_labels(&surveyed, test, &pairs(&sample, guesses))
}

/// Each labelled scan's true position, with the guess at it.
pub fn pairs(survey: &Survey, guesses: impl IntoIterator<Item = Option<Point>>) -> Vec<[Point; 2]> {
    survey
        .labels
        .iter()
        .zip(guesses)
        .filter_map(|(label, guess)| Some([label.spot.xy?, guess?]))
        .collect()
}

/// Refuses test labels that are in other terms than the `surveyed` ones. `pairs` has true positions
/// with estimates of them.
pub fn check_labels(surveyed: &[&Spot], test: &Survey, pairs: &[[Point; 2]]) -> Result<()> {
    check_spellings(surveyed, &Vec::from_iter(spots(test)), false)?;
    let Some(area) = Area::around(surveyed) else { return Ok(()) };
    let as_given = median_error(pairs, |xy| xy);
    let can_judge = split::positions(test).len() >= MIN_POSITIONS_TO_JUDGE;
    ensure!(
        as_given <= SWAPPED_GAIN * median_error(pairs, |[x, y]| [y, x])
            || (!can_judge && as_given < area.diagonal()),
        "the test scans fit the survey far better with x and y (or longitude and latitude) \
         swapped; swap those columns, or their roles with --column"
    );

    let outside = |limit: f64| {
        test.rows_where(|row| {
            test.labels[row].spot.xy.is_some_and(|xy| area.diagonals_to(xy) > limit)
        })
    };
    let far_outside = outside(MAX_DIAGONALS);
    let most_outside =
        Some(outside(1.0)).filter(|rows| 2 * rows.len() > test.labelled_rows().len());
    if let Some(&row) = far_outside.first().or(most_outside.as_ref().and_then(|rows| rows.first()))
    {
        bail!(
            "{}: this test position lies far outside the surveyed area; the test scans must have \
             the training data's origin and unit",
            test.describe(test.labels[row].origin)
        );
    }
    let [true_spread, guessed_spread] =
        [0, 1].map(|side| spread(pairs.iter().map(|pair| pair[side])));
    ensure!(
        !can_judge || as_given < 0.1 * area.diagonal() || 20.0 * true_spread > guessed_spread,
        "the test positions lie in a far smaller area than their scans show; the test scans must \
         have the training data's unit"
    );
    Ok(())
}

/// As [`check_labels`], for scans that may add new ground or correct old labels. `pairs` has only those
/// that a model finds familiar.
pub fn check_added_labels(surveyed: &[&Spot], added: &Survey, pairs: &[[Point; 2]]) -> Result<()> {
    check_spellings(surveyed, &Vec::from_iter(spots(added)), true)?;
    let positions: HashSet<[u64; 2]> =
        pairs.iter().map(|[label, _]| label.map(f64::to_bits)).collect();
    let Some(area) = Area::around(surveyed).filter(|_| positions.len() >= MIN_POSITIONS_TO_JUDGE)
    else {
        return Ok(());
    };
    let as_given = median_error(pairs, |xy| xy);
    ensure!(
        as_given <= SWAPPED_GAIN * median_error(pairs, |[x, y]| [y, x]),
        "the new scans fit the survey far better with x and y swapped; swap those columns, or their roles with --column"
    );
    ensure!(
        as_given <= 2.0 * area.diagonal(),
        "the new scans' positions lie far from where their signals place them; they must have the parent's origin and unit"
    );
    Ok(())
}

fn median_error(pairs: &[[Point; 2]], truth_of: fn(Point) -> Point) -> f64 {
    median(pairs.iter().map(|&[truth, guess]| distance(truth_of(truth), guess))).unwrap_or(0.0)
}

/// Refuses floors, buildings or rooms that are named otherwise than the `surveyed` ones.
pub fn check_spellings(surveyed: &[&Spot], others: &[&Spot], may_all_be_new: bool) -> Result<()> {
    let has_coordinates = others.iter().any(|spot| spot.xy.is_some());
    for (kind, part) in PARTS {
        // Beside coordinates, a room is optional.
        if kind != "room" || !has_coordinates {
            check_spelling(
                kind,
                &names(surveyed.iter().copied(), part),
                &names(others.iter().copied(), part),
                may_all_be_new,
            )?;
        }
    }
    Ok(())
}

/// What is odd about the test labels and bears on the figures: descriptions and counts.
pub fn label_cautions(surveyed: &[&Spot], test: &Survey) -> Vec<(usize, String)> {
    let mut cautions = Vec::new();
    let unlabelled = test.len() - test.labelled_rows().len();
    cautions.push((unlabelled, "test scans with no complete label, not scored".to_owned()));
    let storey =
        |spot: &Spot| [&spot.building, &spot.floor].map(|name| name.as_deref().map(name_key));
    let known_storeys: HashSet<_> = surveyed.iter().map(|spot| storey(spot)).collect();
    let known_rooms = names(surveyed.iter().copied(), |spot| &spot.room);
    let area = Area::around(surveyed);

    let mut counts = BTreeMap::<String, usize>::new();
    for spot in test.labelled_rows().into_iter().map(|row| &test.labels[row].spot) {
        let is_comparable = |known: &[Option<String>; 2]| {
            known.each_ref().map(Option::is_some) == storey(spot).each_ref().map(Option::is_some)
        };
        if !known_storeys.contains(&storey(spot)) && known_storeys.iter().any(is_comparable) {
            *counts
                .entry(format!("test scans on unsurveyed {}", spot.storey_name()))
                .or_default() += 1;
        }
        if !known_rooms.is_empty()
            && spot.room.as_ref().is_some_and(|room| !known_rooms.contains_key(&name_key(room)))
        {
            *counts.entry("test scans in unsurveyed rooms".into()).or_default() += 1;
        }
        if area.zip(spot.xy).is_some_and(|(area, xy)| area.diagonals_to(xy) > ODD_DIAGONALS) {
            *counts.entry("test scans well outside the surveyed area".into()).or_default() += 1;
        }
    }
    cautions.extend(counts.into_iter().map(|(what, count)| (count, what)));
    cautions.retain(|&(count, _)| count > 0);
    cautions
}

/// How many test scans have the readings and the label of a training scan. Coordinates may have
/// been rounded on the way.
pub fn copied_scans(train: &Survey, test: &Survey) -> usize {
    let tolerance = Area::around(&Vec::from_iter(spots(train)))
        .map_or(0.0, |area| ROUNDING_SHARE * area.diagonal());
    let is_same = |a: &Spot, b: &Spot| match a.xy.zip(b.xy) {
        Some((a, b)) => distance(a, b) <= tolerance,
        None => a.xy == b.xy && same_name(&a.room, &b.room) && same_name(&a.floor, &b.floor),
    };
    let mut known = HashMap::<u64, Vec<&Spot>>::new();
    for (fingerprint, spot) in train.fingerprints().into_iter().zip(spots(train)) {
        if let Some(same) = fingerprint.map(|fingerprint| known.entry(fingerprint).or_default())
            && same.last() != Some(&spot)
        {
            same.push(spot);
        }
    }
    let is_copy = |(fingerprint, spot): &(Option<u64>, &Spot)| {
        let same_readings = fingerprint.and_then(|fingerprint| known.get(&fingerprint));
        same_readings.is_some_and(|others| others.iter().any(|other| is_same(other, spot)))
    };
    test.fingerprints().into_iter().zip(spots(test)).filter(is_copy).count()
}

fn spots(survey: &Survey) -> impl Iterator<Item = &Spot> {
    survey.labels.iter().map(|label| &label.spot)
}

/// The names of one part of the spots, by their keys.
fn names<'a>(spots: impl Iterator<Item = &'a Spot>, part: Part) -> BTreeMap<String, &'a Name> {
    let distinct: HashSet<&Name> = spots.filter_map(|spot| part(spot).as_ref()).collect();
    distinct.into_iter().map(|name| (name_key(name), name)).collect()
}

/// An unsurveyed floor 4 is possible. A floor `F3` where the survey has `3` is the same floor.
fn check_spelling(
    kind: &str,
    known: &BTreeMap<String, &Name>,
    tested: &BTreeMap<String, &Name>,
    may_all_be_new: bool,
) -> Result<()> {
    let digits = |key: &str| name_key(&key.replace(|c: char| !c.is_ascii_digit(), ""));
    // `F3` and `F4` have one form, `3F` another and `3` a third.
    let form = |key: &str| {
        let letters = key.replace(|c: char| c.is_ascii_digit() || "-.".contains(c), "");
        (!letters.is_empty() && key.starts_with(|c: char| c.is_ascii_digit()), letters)
    };
    let known_forms: HashSet<_> = known.keys().map(|key| form(key)).collect();
    let none_shared = !may_all_be_new && tested.keys().all(|key| !known.contains_key(key));
    for (key, name) in tested.iter().filter(|(key, _)| !known.contains_key(*key)) {
        let is_other_form = !known_forms.contains(&form(key));
        let mut twins = known.iter().filter(|(other, _)| {
            !digits(key).is_empty() && digits(other) == digits(key) && !tested.contains_key(*other)
        });
        let example = match twins.next().filter(|_| is_other_form) {
            None if none_shared && (is_other_form || kind == "room") => known.first_key_value(),
            twin => twin,
        };
        if let Some((_, example)) = example {
            bail!(
                "the scans have a {kind} `{name}`, where the training data has such as \
                 `{example}`; spell them alike, or leave that label out with --column NAME=ignore"
            );
        }
    }
    Ok(())
}

/// For each test scan, the position of the training scan that is most like it.
fn nearest_positions(train: &Survey, test: &Survey) -> Vec<Option<Point>> {
    let column_of: HashMap<String, usize> =
        train.access_points.iter().map(|name| address_key(name)).zip(0..).collect();
    let strength = |level_dbm: f32| (level_dbm + 105.0).max(0.0).powi(2);
    let nearest = |scan: Scan| {
        let mut ours = vec![0.0; train.access_points.len()];
        for (index, level) in scan.readings() {
            if let Some(&column) = column_of.get(&address_key(&test.access_points[index as usize]))
            {
                ours[column] = strength(level);
            }
        }
        // The Manhattan distance, less the sum of `ours`, which is the same for all.
        let distance = |other: Scan| -> f32 {
            let term = |(index, level): (u32, f32)| {
                strength(level) - 2.0 * strength(level).min(ours[index as usize])
            };
            other.readings().map(term).sum()
        };
        let located = train
            .scans
            .iter()
            .zip(spots(train))
            .filter_map(|(other, spot)| Some((distance(other), spot.xy?)));
        located.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, xy)| xy)
    };
    test.scans.iter().map(nearest).collect()
}

/// The rectangle around the surveyed positions.
#[derive(Clone, Copy)]
struct Area {
    low: Point,
    high: Point,
}

impl Area {
    fn around(spots: &[&Spot]) -> Option<Self> {
        let [x, y] = super::units::bounds(spots.iter().filter_map(|spot| spot.xy))?;
        Some(Self { low: [x.0, y.0], high: [x.1, y.1] }).filter(|area| area.diagonal() > 0.0)
    }

    fn diagonal(self) -> f64 {
        distance(self.low, self.high)
    }

    fn diagonals_to(self, xy: Point) -> f64 {
        let inside = [0, 1].map(|axis| xy[axis].clamp(self.low[axis], self.high[axis]));
        distance(xy, inside) / self.diagonal()
    }
}

/// The median distance of the points from their middle.
fn spread(points: impl Iterator<Item = Point> + Clone) -> f64 {
    let middle = median_point(points.clone()).unwrap_or_default();
    median(points.map(|point| distance(point, middle))).unwrap_or(0.0)
}
