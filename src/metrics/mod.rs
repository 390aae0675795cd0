//! Predictions and truth into figures. `docs/benchmark.md` has the formulas.

mod metric;

use indexmap::IndexMap;

pub use metric::{Metric, with_unit};

use crate::{
    estimate::{Answer, Status},
    features::{Atlas, Features},
    statistics::{mean, quantile},
    survey::{LabelKinds, Name, Spot, Survey, floor_number, floors_between, same_name},
};

const FLOOR_HEIGHT_M: f64 = 3.7;
const EVAAL_FLOOR_M: f64 = 4.0;
const IPIN_FLOOR_M: f64 = 15.0;
const WRONG_BUILDING_M: f64 = 50.0;

pub type Metrics = IndexMap<Metric, f64>;

/// How far off one answer is. A part is None where the model or the truth lacks it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Miss {
    /// The distance in the plane.
    pub error_2d: Option<f64>,
    pub floors_off: Option<f64>,
    pub wrong_building: Option<bool>,
    pub wrong_room: Option<bool>,
    pub within_radius: Option<bool>,
    /// A metre in the units of `error_2d`, where those are plainly not metres. It weighs the floors.
    pub metre: Option<f64>,
}

impl Miss {
    pub fn is_on_right_floor(&self) -> Option<bool> {
        Some(self.floors_off? == 0.0 && !self.wrong_building?)
    }
}

/// A miss for each scan whose label is complete. An answer with no signal counts as the fallback.
pub fn misses(answers: &[Answer], truth: &Survey, features: &Features) -> Vec<Option<Miss>> {
    misses_in(answers, truth, &features.atlas, &features.fallback)
}

/// The same, with only the surveyed positions of a model.
pub fn misses_in(
    answers: &[Answer],
    truth: &Survey,
    atlas: &Atlas,
    fallback: &Spot,
) -> Vec<Option<Miss>> {
    let model = atlas.kinds;
    let given = truth.label_kinds();
    let has_storeys = LabelKinds { rooms: false, ..model }.overlaps(given);
    // Floors or buildings need not be recorded where there is only one.
    let can_compare = |part: fn(&Spot) -> &Option<Name>, ours: bool, theirs: bool| {
        let is_one = |spots: &mut dyn Iterator<Item = &Spot>| {
            let mut names = spots.map(part).filter(|name| name.is_some());
            names.next().is_none_or(|first| names.all(|name| same_name(name, first)))
        };
        has_storeys
            && ((ours && theirs)
                || (is_one(&mut atlas.spots.iter())
                    && is_one(&mut truth.labels.iter().map(|label| &label.spot))))
    };
    let compares_floors = can_compare(|spot| &spot.floor, model.floors, given.floors);
    let compares_buildings = can_compare(|spot| &spot.building, model.buildings, given.buildings);

    let mut floors =
        atlas.storeys.iter().filter_map(|storey| atlas.spots[storey.start].floor.as_deref());
    let has_floor_0 = floors.any(|floor| floor_number(floor) == Some(0.0));
    let has_radii = answers.iter().any(|answer| answer.radius_90.is_some());
    let miss = |answer: &Answer, truth: &Spot| {
        let guess = if answer.status == Status::NoSignal { fallback } else { &answer.spot };
        let error_2d = guess.xy.zip(truth.xy).map(|(a, b)| atlas.frame.distance(a, b));
        let floors = match (&guess.floor, &truth.floor) {
            (Some(ours), Some(theirs)) => floors_between(ours, theirs, has_floor_0),
            _ => 0.0,
        };
        let wrong_building =
            model.buildings && given.buildings && !same_name(&guess.building, &truth.building);
        Miss {
            error_2d,
            floors_off: compares_floors.then_some(floors),
            wrong_building: compares_buildings.then_some(wrong_building),
            wrong_room: (model.rooms && truth.room.is_some())
                .then(|| floors > 0.0 || wrong_building || !same_name(&guess.room, &truth.room)),
            within_radius: error_2d
                .filter(|_| has_radii)
                .map(|error_2d| answer.radius_90.is_some_and(|radius| error_2d <= radius)),
            metre: atlas.frame.metre,
        }
    };
    let pairs = answers.iter().zip(&truth.labels);
    pairs
        .map(|(answer, label)| given.is_complete(&label.spot).then(|| miss(answer, &label.spot)))
        .collect()
}

/// Every figure that these misses allow.
pub fn summarise<'a>(misses: impl IntoIterator<Item = &'a Miss>) -> Metrics {
    let misses: Vec<&Miss> = misses.into_iter().collect();
    let each = |value: &dyn Fn(&Miss) -> Option<f64>| -> Vec<f64> {
        misses.iter().filter_map(|miss| value(miss)).collect()
    };
    let percent = |is_so: &dyn Fn(&Miss) -> Option<bool>| {
        mean(&each(&|miss| Some(100.0 * f64::from(is_so(miss)?))))
    };
    let penalised = |floor_m: f64| {
        each(&|m| {
            let penalty_m =
                floor_m * m.floors_off? + WRONG_BUILDING_M * f64::from(m.wrong_building?);
            Some(m.error_2d? + penalty_m * m.metre.unwrap_or(1.0))
        })
    };
    let error_2d = each(&|miss| miss.error_2d);
    let figures = [
        (Metric::Mean2d, mean(&error_2d)),
        (Metric::Median2d, quantile(error_2d.clone(), 0.5)),
        (Metric::P752d, quantile(error_2d.clone(), 0.75)),
        (Metric::P952d, quantile(error_2d.clone(), 0.95)),
        (Metric::Rmse2d, mean(&each(&|miss| Some(miss.error_2d?.powi(2)))).map(f64::sqrt)),
        (Metric::Mean3d, mean(&each(&distance_3d))),
        (Metric::Evaal, mean(&penalised(EVAAL_FLOOR_M))),
        (Metric::Ipin, quantile(penalised(IPIN_FLOOR_M), 0.75)),
        (Metric::BuildingPct, percent(&|miss| Some(!miss.wrong_building?))),
        (Metric::BuildingFloorPct, percent(&Miss::is_on_right_floor)),
        (
            Metric::Mean2dHitsOnly,
            mean(&each(&|miss| miss.error_2d.filter(|_| miss.is_on_right_floor() == Some(true)))),
        ),
        (Metric::RoomPct, percent(&|miss| Some(!miss.wrong_room?))),
        (Metric::Coverage90, percent(&|miss| miss.within_radius)),
    ];
    figures.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

/// The one number by which choices are ranked on validation: `mean_3d`, or else the percentage of
/// wrong rooms or floors.
pub fn ranking_error<'a>(misses: impl IntoIterator<Item = &'a Miss>) -> Option<f64> {
    let wrong = |miss: &Miss| miss.wrong_room.or(miss.is_on_right_floor().map(|right| !right));
    let error =
        |miss: &Miss| distance_3d(miss).or(wrong(miss).map(|wrong| 100.0 * f64::from(wrong)));
    mean(&misses.into_iter().filter_map(error).collect::<Vec<_>>())
}

fn distance_3d(miss: &Miss) -> Option<f64> {
    Some(miss.error_2d?.hypot(FLOOR_HEIGHT_M * miss.floors_off? * miss.metre.unwrap_or(1.0)))
}
