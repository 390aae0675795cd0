//! What coordinates and heights mean.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{Conventions, Coordinates, Survey};

/// Heights closer than this are one floor, held at different heights.
const LOWEST_STOREY_M: f64 = 2.0;
const WIDEST_SURVEY_DEGREES: f64 = 0.5;
/// A floor takes the heights from this share of a storey below it, since phones are held above it.
const BELOW_FLOOR: f64 = 0.25;

/// Settled on the training data, and applied to all data that a run meets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Units {
    pub degrees: bool,
    /// Set where floors come from heights.
    pub floor_height: Option<f64>,
}

/// A flat frame around the survey: small enough numbers for f32, and metres in place of degrees.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub origin: [f64; 2],
    pub metres_per_unit: [f64; 2],
}

impl Units {
    pub fn infer(train: &Survey, conventions: &Conventions) -> Result<Self> {
        let degrees = match conventions.coordinates {
            Some(coordinates) => coordinates == Coordinates::Degrees,
            None => in_degrees(train)?,
        };
        let floor_height = match conventions.floor_height {
            Some(height) if height > 0.0 && height.is_finite() => Some(height),
            Some(height) => bail!("the floor height is {height}; it must be above 0"),
            None if train.label_kinds().floors => None,
            None => floor_height(train)?,
        };
        Ok(Self { degrees, floor_height })
    }

    /// Applies the training data's units to other labelled scans, unless those plainly have others.
    pub fn adopt(self, survey: &mut Survey, conventions: &Conventions) -> Result<()> {
        let is_vast =
            bounds(survey).is_some_and(|[x, y]| (x.1 - x.0).max(y.1 - y.0) > WIDEST_SURVEY_DEGREES);
        let degrees = match conventions.coordinates {
            Some(coordinates) => coordinates == Coordinates::Degrees,
            None if self.degrees => !is_vast,
            None => in_degrees(survey).unwrap_or(false),
        };
        let name = |degrees| if degrees { "degrees" } else { "metres" };
        ensure!(
            degrees == self.degrees,
            "its coordinates seem to be in {}, and the training data's are in {}",
            name(degrees),
            name(self.degrees)
        );
        Self {
            floor_height: conventions
                .floor_height
                .filter(|&height| height > 0.0)
                .or(self.floor_height),
            ..self
        }
        .apply(survey)
    }

    pub(super) fn apply(self, survey: &mut Survey) -> Result<()> {
        for (row, label) in survey.labels.iter_mut().enumerate() {
            if let (None, Some(z), Some(height)) = (&label.spot.floor, label.z, self.floor_height) {
                label.spot.floor =
                    Some(((z / height + BELOW_FLOOR).floor() + 0.0).to_string().into());
            }
            if let Some(xy) = label.spot.xy.filter(|_| self.degrees) {
                ensure!(
                    is_on_earth(xy),
                    "scan {} is at {xy:?}, which is no longitude and latitude in degrees",
                    row + 1
                );
            }
        }
        Ok(())
    }
}

impl Frame {
    pub fn around(survey: &Survey, units: Units) -> Self {
        let origin = bounds(survey).map_or([0.0; 2], |b| b.map(|(low, high)| low.midpoint(high)));
        Self {
            origin,
            metres_per_unit: if units.degrees { metres_per_degree(origin[1]) } else { [1.0; 2] },
        }
    }

    pub fn to_local(self, xy: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|axis| (xy[axis] - self.origin[axis]) * self.metres_per_unit[axis])
    }

    pub fn to_survey(self, xy: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|axis| xy[axis] / self.metres_per_unit[axis] + self.origin[axis])
    }

    pub fn distance(self, a: [f64; 2], b: [f64; 2]) -> f64 {
        let (a, b) = (self.to_local(a), self.to_local(b));
        (a[0] - b[0]).hypot(a[1] - b[1])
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

fn bounds(survey: &Survey) -> Option<[(f64, f64); 2]> {
    let points = survey.labels.iter().filter_map(|label| label.spot.xy);
    points
        .map(|xy| xy.map(|value| (value, value)))
        .reduce(|a, b| [0, 1].map(|axis| (a[axis].0.min(b[axis].0), a[axis].1.max(b[axis].1))))
}

/// Names alone do not tell: UJIIndoorLoc's `LONGITUDE` is projected.
fn in_degrees(survey: &Survey) -> Result<bool> {
    let Some([x, y]) = bounds(survey) else { return Ok(false) };
    let span = (x.1 - x.0).max(y.1 - y.0);
    let named = survey.files.iter().any(|file| file.names_degrees());
    let (tiny, vast) = (span > 0.0 && span < 0.05, span > WIDEST_SURVEY_DEGREES);
    if !is_on_earth([x.0, y.0]) || !is_on_earth([x.1, y.1]) {
        // One mistyped row must not turn a survey in degrees into one in metres.
        let stray =
            survey.rows_where(|row| survey.labels[row].spot.xy.is_some_and(|xy| !is_on_earth(xy)));
        ensure!(
            !named || 2 * stray.len() > survey.len(),
            "scan {} is at no longitude and latitude in degrees, though most are; correct it, \
             or say --coordinates metres",
            stray[0] + 1
        );
        return Ok(false);
    }
    ensure!(
        if named { !vast } else { !tiny },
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
    let step = heights.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::MAX, f64::min);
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
