//! The names that people give to label columns.

use crate::survey::{Coordinates, Role};

const LONGITUDE: &str = "longitude lon lng long";
const LATITUDE: &str = "latitude lat";

/// Lower case, letters and digits only. Where two columns could play a role, the earlier name wins.
const NAMES: [(Role, &str); 18] = [
    (Role::X, "x posx xpos positionx coordx xcoord xcoordinate locx refx ecoord easting east"),
    (Role::X, LONGITUDE),
    (Role::Y, "y posy ypos positiony coordy ycoord ycoordinate locy refy ncoord northing north"),
    (Role::Y, LATITUDE),
    (Role::Z, "z posz zpos positionz coordz zcoord zcoordinate locz refz height"),
    (Role::Floor, "floor floorid floorno floornumber floorname floorlevel storey story level"),
    (Role::Building, "building buildingid buildingno buildingnumber buildingname bldg"),
    (
        Role::Room,
        "room roomid roomname roomno roomnumber location locationid zone place label class",
    ),
    (Role::Device, "device deviceid devicename phone phoneid phonetype phonemodel model"),
    (Role::User, "user userid username surveyor"),
    (Role::Time, "timestamp datetime time scantime unixtime ts t firstseen starttime"),
    (Role::Date, "date"),
    (
        Role::Trace,
        "trace traceid walk walkid path pathid trajectory trajectoryid track trackid route routeid session sessionid",
    ),
    (
        Role::LastSeen,
        "lastseen lastseentime lastseentimestamp lastseents lastseenat seen seenat lastseenago age",
    ),
    (
        Role::Scan,
        "scan scanid scanno scannumber fingerprint fingerprintid sample sampleid measurement measurementid id",
    ),
    (
        Role::Address,
        "bssid mac macaddress macaddr apmac apbssid address accesspoint ap apid wap beacon beaconid uuid",
    ),
    (Role::Network, "ssid essid network networkname"),
    (Role::Level, "rssi rss dbm signal signalstrength signallevel strength"),
];

/// Words that say that an axis, or a JSON object, is where the scan was taken: `gt_x`, `pose.x`.
const POSITION_WORDS: &str = "gt ground truth groundtruth true real actual ref reference label \
    current pose position pos location loc coordinate coordinates coord coords xy xyz point geometry \
    translation map plan image local global world utm gps geo pixel px";
/// Words that say that an axis is some sensor's.
const SENSOR_STEMS: &str = "acc gyr mag orient rot grav vel speed quat euler";

const LENGTH_UNITS: [(Coordinates, &str); 7] = [
    (Coordinates::Metres, "m metre metres meter meters"),
    (Coordinates::Centimetres, "cm centimetres centimeters"),
    (Coordinates::Millimetres, "mm millimetres millimeters"),
    (Coordinates::Kilometres, "km kilometres kilometers"),
    (Coordinates::Feet, "ft feet"),
    (Coordinates::Inches, "in inch inches"),
    (Coordinates::Pixels, "px pix pixel pixels"),
];
const SECONDS_PER_UNIT: [(f64, &str); 4] = [
    (1.0, "s sec seconds"),
    (1e-3, "ms millis milliseconds"),
    (1e-6, "us µs micros"),
    (1e-9, "ns nanos"),
];
const OTHER_UNITS: &str = "deg degrees dbm db";

/// Ranks from here on are those of an axis with a position word, which a bare axis outranks.
pub const FIRST_QUALIFIED_RANK: usize = 1000;

/// The role that a name suggests, and its rank among all names.
pub fn role_of(name: &str) -> Option<(Role, usize)> {
    let (words, unit) = words_and_unit(name);
    // Of `x_m` and `x_px`, the first is the better.
    let tie_break =
        usize::from(unit.is_some_and(|unit| unit_of_length(&unit) == Some(Coordinates::Pixels)));
    let joined = words.concat();
    let mut all = NAMES
        .iter()
        .flat_map(|&(role, names)| names.split(' ').map(move |name| (role, name)))
        .enumerate();
    if let Some((rank, (role, _))) = all.find(|&(_, (_, known))| known == joined) {
        return Some((role, 2 * rank + tie_break));
    }
    let (role, others) = split_off_axis(&words)?;
    let ranks: Option<Vec<usize>> =
        others.iter().map(|word| rank_in(POSITION_WORDS, word)).collect();
    Some((role, FIRST_QUALIFIED_RANK + 8 * ranks?.first()? + 2 * role as usize + tie_break))
}

/// Whether a JSON object or array of this name holds the scan's position.
pub fn names_a_position(name: &str) -> bool {
    let (words, _) = words_and_unit(name);
    !words.is_empty() && words.iter().all(|word| is_in(POSITION_WORDS, word))
}

/// Such as `tag_x`, which is no access point whatever it holds.
pub fn has_an_axis(name: &str) -> bool {
    let (words, _) = words_and_unit(name);
    words.len() > 1 && split_off_axis(&words).is_some()
}

/// Whether the name has this axis in it, and is no sensor's.
pub fn may_be_axis(name: &str, axis: Role) -> bool {
    let is_sensor = |word: &String| SENSOR_STEMS.split(' ').any(|stem| word.starts_with(stem));
    split_off_axis(&words_and_unit(name).0)
        .is_some_and(|(role, others)| role == axis && !others.iter().any(is_sensor))
}

pub fn is_geographic(name: &str) -> bool {
    words_and_unit(name).0.iter().any(|word| is_in(LONGITUDE, word) || is_in(LATITUDE, word))
}

/// "level" is the floor in a wide table, and the signal in a long one.
pub fn is_level(name: &str) -> bool {
    words_and_unit(name).0.concat() == "level"
}

pub fn names_an_end_time(name: &str) -> bool {
    is_in("endtime timeend endtimestamp stoptime end until", &words_and_unit(name).0.concat())
}

/// Such as `age_ms`, which says how long ago a reading was seen.
pub fn names_an_age(name: &str) -> bool {
    words_and_unit(name).0.iter().any(|word| is_in("age ago", word))
}

/// The unit in a name such as `x (cm)`, `x_px` or `position_mm.x`.
pub fn length_unit(name: &str) -> Option<Coordinates> {
    name.rsplit('.').chain([name]).find_map(|part| unit_of_length(&words_and_unit(part).1?))
}

/// The seconds in the unit of a name such as `time_ms`.
pub fn time_unit(name: &str) -> Option<f64> {
    let unit = words_and_unit(name).1?;
    SECONDS_PER_UNIT.iter().find(|(_, names)| is_in(names, &unit)).map(|&(seconds, _)| seconds)
}

/// Such as `dBm` or `[m]`.
pub fn is_unit(text: &str) -> bool {
    let word = text.trim_matches(['(', ')', '[', ']']).to_lowercase();
    unit_of_length(&word).is_some()
        || SECONDS_PER_UNIT.iter().any(|(_, names)| is_in(names, &word))
        || is_in(OTHER_UNITS, &word)
}

fn unit_of_length(word: &str) -> Option<Coordinates> {
    LENGTH_UNITS.iter().find(|(_, names)| is_in(names, word)).map(|&(unit, _)| unit)
}

/// The axis that the last or first word names, and the other words.
fn split_off_axis(words: &[String]) -> Option<(Role, &[String])> {
    let axis = |word: &String| match word.as_str() {
        "x" | "easting" => Some(Role::X),
        "y" | "northing" => Some(Role::Y),
        "z" => Some(Role::Z),
        word if is_in(LONGITUDE, word) => Some(Role::X),
        word if is_in(LATITUDE, word) => Some(Role::Y),
        _ => None,
    };
    let mut ends = [words.split_last()?, words.split_first()?].into_iter();
    ends.find_map(|(end, others)| Some((axis(end)?, others)))
}

/// `Pos_X (m)` and `posXm` become `pos`, `x` and the unit `m`.
fn words_and_unit(name: &str) -> (Vec<String>, Option<String>) {
    let mut spaced = String::new();
    let mut after_lower_case = false;
    let name = name.replace("dBm", "dbm").replace("dB", "db");
    for character in name.chars() {
        if after_lower_case && character.is_uppercase() {
            spaced.push(' ');
        }
        after_lower_case = character.is_lowercase();
        spaced.extend(character.to_lowercase());
    }
    // In one case throughout, nothing else parts `currentlatitude`.
    let spaced = spaced.replace("latitude", " latitude").replace("longitude", " longitude");
    let mut words: Vec<String> = spaced
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect();
    if let Some(last) = words.last_mut()
        && last.starts_with(['x', 'y', 'z'])
        && unit_of_length(&last[1..]).is_some()
    {
        let unit = last.split_off(1);
        return (words, Some(unit));
    }
    let has_more = words.len() > 1;
    let unit = words.pop_if(|last| has_more && is_unit(last));
    // As in `x in cm`.
    if words.len() > 1 {
        words.pop_if(|last| last == "in");
    }
    (words, unit)
}

fn rank_in(list: &str, word: &str) -> Option<usize> {
    list.split(' ').position(|known| known == word)
}

fn is_in(list: &str, word: &str) -> bool {
    rank_in(list, word).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_are_found_with_their_units() {
        let cases = [
            ("x", None),
            ("Pos_X (m)", Some(Coordinates::Metres)),
            ("x_px", Some(Coordinates::Pixels)),
            ("Xmm", Some(Coordinates::Millimetres)),
            ("x in cm", Some(Coordinates::Centimetres)),
            ("groundTruthX [ft]", Some(Coordinates::Feet)),
            ("CurrentLongitude", None),
            ("CURRENTLONGITUDE", None),
        ];
        for (name, unit) in cases {
            assert_eq!(role_of(name).map(|(role, _)| role), Some(Role::X), "{name}");
            assert_eq!(length_unit(name), unit, "{name}");
        }
        for name in ["accel_x", "ap_x", "max", "WAP001 (dBm)"] {
            assert_eq!(role_of(name), None, "{name}");
        }
    }
}
