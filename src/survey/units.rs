//! What coordinates and heights mean.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{
    Conventions, Coordinates, Role, Spot, Survey, metre_by_fading, misplaced, plans::Picture,
};
use crate::statistics;

/// Heights closer than this are one floor, held at different heights.
const LOWEST_STOREY_M: f64 = 2.0;
const WIDEST_SITE_DEGREES: f64 = 0.5;
/// Across more than this, one plane would put distances out by over about 3%.
const WIDEST_REGION_DEGREES: f64 = 3.0;
/// About a kilometre.
const LONGEST_STEP_DEGREES: f64 = 0.01;
/// A floor takes the heights from this share of a storey below it, since phones are held above it.
const BELOW_FLOOR: f64 = 0.25;
/// Coordinates of no stated unit are taken as metres, unless the signals say otherwise by this factor.
const PLAINLY_NOT_METRES: f64 = 3.0;

/// Settled on the training data, and applied to all data that a run meets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Units {
    pub degrees: bool,
    /// Set where floors come from heights.
    pub floor_height: Option<f64>,
    /// The unit of x and y, where a column's name or the user gives one other than degrees.
    pub length: Option<Coordinates>,
    /// As [`Frame::metre`].
    pub metre: Option<f64>,
    pub unsigned_levels: bool,
    /// The length of a pixel, where the coordinates are pixels of a floor plan with a scale.
    pub pixel_m: Option<f64>,
}

/// A flat frame around the survey, with numbers small enough for f32. It is in metres if the
/// survey's unit is known, and otherwise in that unit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub origin: [f64; 2],
    pub metres_per_unit: [f64; 2],
    /// About how long a metre is, where the unit is unknown but plainly not the metre.
    #[serde(default)]
    pub metre: Option<f64>,
}

impl Units {
    /// Works out the training data's units, and brings its labels into them.
    pub fn settle(
        train: &mut Survey,
        conventions: &Conventions,
        pictures: &[Picture],
    ) -> Result<Self> {
        let named = train.files.iter().find_map(|file| file.unit_of(Role::X));
        let length = conventions.coordinates.or(named).filter(|&unit| unit != Coordinates::Degrees);
        check_floors_are_spelt_once(train)?;
        tidy(train, length, conventions)?;
        let degrees = match conventions.coordinates.or(length) {
            Some(coordinates) => coordinates == Coordinates::Degrees,
            None => in_degrees(train)?,
        };
        let floor_height = match conventions.floor_height {
            Some(height) if height > 0.0 && height.is_finite() => Some(height),
            Some(height) => bail!("the floor height is {height}; it must be above 0"),
            None if train.label_kinds().floors => None,
            None => floor_height(train)?,
        };
        let unsigned_levels = conventions.unsigned_levels;
        let pixel_m = if length == Some(Coordinates::Pixels) {
            Picture::common_pixel_m(pictures)?
        } else {
            None
        };
        let mut units =
            Self { degrees, floor_height, length, metre: None, unsigned_levels, pixel_m };
        units.apply(train)?;
        if !degrees && units.unit_m().is_none() {
            let is_plain =
                |metre: &f64| length.is_some() || metre.ln().abs() > PLAINLY_NOT_METRES.ln();
            let metre = metre_by_fading(train, Frame::around(train, units)).filter(is_plain);
            // It is good to a factor of two, so more than one digit would only mislead.
            units.metre = metre.and_then(|metre| format!("{metre:.0e}").parse().ok());
        }
        Ok(units)
    }

    /// Applies the training data's units to other labelled scans, unless those plainly have others.
    pub fn adopt(self, survey: &mut Survey, conventions: &Conventions) -> Result<()> {
        // A stated length is turned into metres where the training data's unit is taken for that.
        let stated =
            conventions.coordinates.or(survey.files.iter().find_map(|file| file.unit_of(Role::X)));
        let is_taken_for_metres =
            !self.degrees && self.metre.is_none() && stated.and_then(Coordinates::metres).is_some();
        tidy(
            survey,
            self.length.or(is_taken_for_metres.then_some(Coordinates::Metres)),
            conventions,
        )?;

        let degrees = match conventions.coordinates {
            Some(coordinates) => coordinates == Coordinates::Degrees,
            None if self.degrees => has_extent_of_degrees(survey),
            None => in_degrees(survey).unwrap_or(false),
        };
        let name = |degrees| if degrees { "degrees" } else { "metres" };
        ensure!(
            degrees == self.degrees,
            "its coordinates seem to be in {}, and the training data's are in {}",
            name(degrees),
            name(self.degrees)
        );
        let floor_height =
            conventions.floor_height.filter(|&height| height > 0.0).or(self.floor_height);
        Self { floor_height, ..self }.apply(survey)
    }

    /// The length of one unit of x and y, where that is known and is not degrees.
    pub fn unit_m(self) -> Option<f64> {
        self.length.and_then(Coordinates::metres).or(self.pixel_m)
    }

    /// The symbol for the unit of errors, or nothing if that is not known.
    pub fn error_unit(self) -> &'static str {
        match self.length {
            _ if self.degrees || self.unit_m().is_some() => "m",
            Some(Coordinates::Pixels) => "px",
            _ => "",
        }
    }

    /// What the figures' lengths are in, unless that goes without saying.
    pub fn describe(self) -> Option<String> {
        match (self.length, self.metre) {
            _ if self.degrees => {
                Some("longitude and latitude in degrees; errors are in metres".into())
            }
            (length, Some(metre)) => Some(format!(
                "errors are in {}; going by the signals, about {metre} of them make a metre, which \
                 mean_3d, evaal and ipin assume; --coordinates names the unit",
                length.map_or("the survey's own units".into(), |unit| unit.to_string())
            )),
            (None | Some(Coordinates::Metres), None) => None,
            (Some(Coordinates::Pixels), None) if self.pixel_m.is_none() => {
                Some("positions and errors are in pixels".into())
            }
            (Some(unit), None) => Some(format!("positions are in {unit}; errors are in metres")),
        }
    }

    fn apply(self, survey: &mut Survey) -> Result<()> {
        for label in &mut survey.labels {
            if let (None, Some(z), Some(height)) = (&label.spot.floor, label.z, self.floor_height) {
                // Adding zero turns -0 into 0.
                label.spot.floor =
                    Some(((z / height + BELOW_FLOOR).floor() + 0.0).to_string().into());
            }
        }
        for label in survey.labels.iter().filter(|_| self.degrees) {
            if let Some([x, y]) = label.spot.xy.filter(|&xy| !is_on_earth(xy)) {
                let hint = if is_on_earth([y, x]) { "; are the two swapped?" } else { "" };
                bail!(
                    "{}: {x}, {y} is no longitude and latitude in degrees{hint}",
                    survey.describe(label.origin)
                );
            }
        }
        Ok(())
    }
}

/// `F3` and `3` are likely one floor of two joined logs, but some buildings count `F1` from floor 0.
fn check_floors_are_spelt_once(survey: &Survey) -> Result<()> {
    let mut seen = HashSet::new();
    let mut spellings = HashMap::new();
    for label in &survey.labels {
        let Spot { floor: Some(floor), building, .. } = &label.spot else { continue };
        if !seen.insert((building, floor)) {
            continue;
        }
        let bare = floor.to_lowercase().replace("floor", "").replace("level", "");
        if let Ok(number) = bare.trim_matches(['f', ' ', '_']).parse::<i64>()
            && let Some(other) = spellings.insert((building, number), floor)
        {
            bail!(
                "{}: floor `{floor}` is elsewhere spelt `{other}`; spell it one way",
                survey.describe(label.origin)
            );
        }
    }
    Ok(())
}

/// Brings every file's x and y into the unit `length` and its heights into metres, as far as their
/// names give units, and then sets wrong positions aside.
fn tidy(survey: &mut Survey, length: Option<Coordinates>, conventions: &Conventions) -> Result<()> {
    let mut factors = Vec::new();
    for file in &survey.files {
        let factor = |axis: Role| match (conventions.coordinates.or(file.unit_of(axis)), length) {
            (Some(own), Some(wanted)) if own != wanted => match own.metres().zip(wanted.metres()) {
                Some((own, wanted)) => Ok(own / wanted),
                None => {
                    bail!("{} has {axis} in {own}, which cannot be turned into {wanted}", file.file)
                }
            },
            _ => Ok(1.0),
        };
        let height_factor = file.unit_of(Role::Z).and_then(Coordinates::metres).unwrap_or(1.0);
        factors.push([factor(Role::X)?, factor(Role::Y)?, height_factor]);
    }
    for label in &mut survey.labels {
        let Some(&[x_factor, y_factor, z_factor]) = factors.get(label.origin.file) else {
            continue;
        };
        label.spot.xy = label.spot.xy.map(|[x, y]| [x * x_factor, y * y_factor]);
        label.z = label.z.map(|z| z * z_factor);
    }
    if conventions.trust_positions { Ok(()) } else { misplaced::set_aside(survey) }
}

impl Frame {
    pub fn around(survey: &Survey, units: Units) -> Self {
        let origin = extent(survey).map_or([0.0; 2], |b| b.map(|(low, high)| low.midpoint(high)));
        let metres_per_unit = match units.degrees {
            true => metres_per_degree(origin[1]),
            false => [units.unit_m().unwrap_or(1.0); 2],
        };
        Self { origin, metres_per_unit, metre: units.metre }
    }

    pub fn to_local(self, xy: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|axis| (xy[axis] - self.origin[axis]) * self.metres_per_unit[axis])
    }

    pub fn to_survey(self, xy: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|axis| xy[axis] / self.metres_per_unit[axis] + self.origin[axis])
    }

    pub fn distance(self, a: [f64; 2], b: [f64; 2]) -> f64 {
        statistics::distance(self.to_local(a), self.to_local(b))
    }
}

/// East and north, on the WGS 84 ellipsoid.
fn metres_per_degree(latitude: f64) -> [f64; 2] {
    const EQUATOR_RADIUS_M: f64 = 6_378_137.0;
    const ECCENTRICITY_SQUARED: f64 = 6.694_379_990_14e-3;
    let (sin, cos) = latitude.to_radians().sin_cos();
    let flattening = 1.0 - ECCENTRICITY_SQUARED * sin * sin;
    let across = EQUATOR_RADIUS_M / flattening.sqrt();
    [across * cos, across * (1.0 - ECCENTRICITY_SQUARED) / flattening].map(f64::to_radians)
}

fn is_on_earth([longitude, latitude]: [f64; 2]) -> bool {
    longitude.abs() <= 180.0 && latitude.abs() <= 90.0
}

fn extent(survey: &Survey) -> Option<[(f64, f64); 2]> {
    bounds(survey.labels.iter().filter_map(|label| label.spot.xy))
}

/// The least and greatest value along each axis.
pub(super) fn bounds(points: impl Iterator<Item = [f64; 2]>) -> Option<[(f64, f64); 2]> {
    points
        .map(|xy| xy.map(|value| (value, value)))
        .reduce(|a, b| [0, 1].map(|axis| (a[axis].0.min(b[axis].0), a[axis].1.max(b[axis].1))))
}

/// Whether, read as degrees, the positions lie in one town, or in a few sites of one region.
fn has_extent_of_degrees(survey: &Survey) -> bool {
    let Some([x, y]) = extent(survey) else { return true };
    let span = (x.1 - x.0).max(y.1 - y.0);
    let mut points: Vec<[f64; 2]> =
        survey.labels.iter().filter_map(|label| label.spot.xy).collect();
    points.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    points.dedup();
    let usual_step = statistics::median(
        points.array_windows().map(|&[from, to]| statistics::distance(from, to)),
    );
    span <= WIDEST_SITE_DEGREES
        || (span <= WIDEST_REGION_DEGREES
            && usual_step.is_some_and(|step| step < LONGEST_STEP_DEGREES))
}

/// Names alone do not tell: UJIIndoorLoc's `LONGITUDE` is projected.
fn in_degrees(survey: &Survey) -> Result<bool> {
    let Some([x, y]) = extent(survey) else { return Ok(false) };
    let span = (x.1 - x.0).max(y.1 - y.0);
    let named = survey.files.iter().any(|file| file.names_degrees());
    let is_tiny = span > 0.0 && span < 0.05;
    if !is_on_earth([x.0, y.0]) || !is_on_earth([x.1, y.1]) {
        // One mistyped row must not turn a survey in degrees into one in metres.
        let stray =
            survey.rows_where(|row| survey.labels[row].spot.xy.is_some_and(|xy| !is_on_earth(xy)));
        let first = survey.describe(survey.labels[stray[0]].origin);
        ensure!(
            !is_tiny || !is_on_earth([y.0, x.0]),
            "{first}: these look like degrees with longitude and latitude swapped; swap the \
             columns or their roles (x is longitude), or say --coordinates metres"
        );
        ensure!(
            !named || 2 * stray.len() > survey.len(),
            "{first}: this is no longitude and latitude in degrees, though most are; correct it, \
             or say --coordinates metres"
        );
        return Ok(false);
    }
    // No building stands at 0° 0°, so tiny numbers there are such as kilometres.
    let is_at_origin = x.0.abs().max(y.0.abs()) < 1.0;
    ensure!(
        if named { has_extent_of_degrees(survey) } else { !is_tiny || is_at_origin },
        "the coordinates span {span:.5}, which does not fit their columns' names; look for a \
         mistyped position, or say --coordinates degrees (x is longitude) or --coordinates metres"
    );
    Ok(named)
}

/// The step between heights, if they stand on evenly spaced floors.
fn floor_height(survey: &Survey) -> Result<Option<f64>> {
    let mut heights: Vec<f64> = survey.labels.iter().filter_map(|label| label.z).collect();
    heights.sort_by(f64::total_cmp);
    heights.dedup_by(|a, b| (*a - *b).abs() < 1e-3);
    if heights.len() < 2 || heights[heights.len() - 1] - heights[0] < LOWEST_STOREY_M {
        return Ok(None);
    }
    let step = heights.array_windows().map(|[lower, upper]| upper - lower).fold(f64::MAX, f64::min);
    let storeys = || heights.iter().map(|z| (z - heights[0]) / step);
    let even = storeys().all(|storey| (storey - storey.round()).abs() < 0.05);
    // At the border between two floors, rounding could put two heights on one.
    let clear = (0.06..0.94).contains(&(heights[0] / step + BELOW_FLOOR).rem_euclid(1.0));
    ensure!(
        step >= LOWEST_STOREY_M && even && clear,
        "there is no floor column, and the heights ({} to {}) do not show the floors; say \
         --floor-height METRES, or --column NAME=floor if that column counts floors",
        heights[0],
        heights[heights.len() - 1]
    );
    Ok(Some((step * 1e3).round() / 1e3))
}
