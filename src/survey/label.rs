//! What is known about a scan besides its readings.

use std::{cmp::Ordering, sync::Arc};

use serde::{Deserialize, Serialize};

use super::floors::floor_order;

/// A user's own word for a floor, room or phone, shared by the scans that carry it.
pub type Name = Arc<str>;

/// Where a scan was taken, in the survey's own units and words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spot {
    /// For a survey in degrees, longitude and then latitude.
    pub xy: Option<[f64; 2]>,
    /// None if the survey has no floors.
    pub floor: Option<Name>,
    /// None if the survey has no buildings.
    pub building: Option<Name>,
    /// None if the survey has no rooms, or here is none.
    pub room: Option<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Label {
    pub id: Option<Name>,
    pub spot: Spot,
    pub z: Option<f64>,
    pub device: Option<Name>,
    pub user: Option<Name>,
    /// As the file spells it.
    pub time: Option<Name>,
    /// Where that has a column of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date: Option<Name>,
    /// What those two come to. With a date, it counts from 1970.
    #[serde(skip)]
    pub seconds: Option<f64>,
    /// The walk that the scan is from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Name>,
    /// The numbered folder that the scan came from, in a survey that was repeated over time.
    pub month: Option<u32>,
    /// Not part of a survey's hash, which is of the contents alone.
    #[serde(skip)]
    pub origin: Origin,
}

/// Where in the user's files a scan stands. A split never changes it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Origin {
    /// An index into [`Survey::files`](super::Survey::files).
    pub file: usize,
    /// Among that file's scans, from 1.
    pub number: usize,
    /// On which the scan starts, or 0 in a file without lines.
    pub line: u64,
}

/// Which parts of a [`Spot`] a survey records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LabelKinds {
    pub coordinates: bool,
    pub floors: bool,
    pub buildings: bool,
    pub rooms: bool,
}

impl Spot {
    /// Orders by building and then floor.
    pub(crate) fn cmp_storey(&self, other: &Self) -> Ordering {
        cmp_names(&self.building, &other.building, natural_order)
            .then_with(|| cmp_names(&self.floor, &other.floor, floor_order))
    }

    /// Equal for one surveyed position, or for one room where there are no coordinates.
    pub(crate) fn cmp_position(&self, other: &Self) -> Ordering {
        self.cmp_storey(other).then_with(|| match (self.xy, other.xy) {
            (None, None) => cmp_names(&self.room, &other.room, natural_order),
            (ours, theirs) => ours.partial_cmp(&theirs).expect("coordinates are finite"),
        })
    }

    /// Such as "building 1, floor 2", and empty if neither is known.
    pub(crate) fn storey_name(&self) -> String {
        let parts = [("building", &self.building), ("floor", &self.floor)];
        let named =
            parts.iter().filter_map(|(kind, name)| Some(format!("{kind} {}", name.as_ref()?)));
        named.collect::<Vec<_>>().join(", ")
    }
}

impl LabelKinds {
    pub fn of<'a>(spots: impl IntoIterator<Item = &'a Spot>) -> Self {
        spots.into_iter().fold(Self::default(), |kinds, spot| Self {
            coordinates: kinds.coordinates || spot.xy.is_some(),
            floors: kinds.floors || spot.floor.is_some(),
            buildings: kinds.buildings || spot.building.is_some(),
            rooms: kinds.rooms || spot.room.is_some(),
        })
    }

    pub fn any(self) -> bool {
        self != Self::default()
    }

    pub fn overlaps(self, other: Self) -> bool {
        (self.coordinates && other.coordinates)
            || (self.floors && other.floors)
            || (self.buildings && other.buildings)
            || (self.rooms && other.rooms)
    }

    /// Whether a spot can be learnt from. With coordinates, a room is optional: corridors have none.
    pub fn is_complete(self, spot: &Spot) -> bool {
        self.any()
            && (!self.coordinates || spot.xy.is_some())
            && (!self.floors || spot.floor.is_some())
            && (!self.buildings || spot.building.is_some())
            && (!self.rooms || self.coordinates || spot.room.is_some())
    }
}

impl std::fmt::Display for LabelKinds {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let all = [
            (self.coordinates, "coordinates"),
            (self.floors, "floors"),
            (self.buildings, "buildings"),
            (self.rooms, "rooms"),
        ];
        let names: Vec<&str> =
            all.into_iter().filter_map(|(is_so, name)| is_so.then_some(name)).collect();
        f.write_str(&if names.is_empty() { "nothing".into() } else { names.join(" and ") })
    }
}

/// Numbers by value, then words whatever their case.
pub fn natural_order(a: &str, b: &str) -> Ordering {
    if a == b {
        return Ordering::Equal;
    }
    let value = |text: &str| text.parse().unwrap_or(f64::INFINITY);
    let folded = |text| str::chars(text).flat_map(char::to_lowercase);
    value(a).total_cmp(&value(b)).then_with(|| folded(a).cmp(folded(b)))
}

fn cmp_names(a: &Option<Name>, b: &Option<Name>, order: fn(&str, &str) -> Ordering) -> Ordering {
    match (a, b) {
        (Some(a), Some(b)) => order(a, b),
        _ => a.is_some().cmp(&b.is_some()),
    }
}

/// The form in which names are compared: letter case and a whole number's leading zeros do not count.
pub fn name_key(name: &str) -> String {
    name.parse::<i64>().map_or_else(|_| name.to_lowercase(), |number| number.to_string())
}

pub fn same_name(a: &Option<Name>, b: &Option<Name>) -> bool {
    a == b || a.as_deref().map(name_key) == b.as_deref().map(name_key)
}
