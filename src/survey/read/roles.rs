//! The names that people give to label columns.

use crate::survey::Role;

const LONGITUDE: [&str; 4] = ["longitude", "lon", "lng", "long"];
const LATITUDE: [&str; 2] = ["latitude", "lat"];

/// Lower case, letters and digits only. Where two columns could play a role, the earlier name wins.
const NAMES: [(Role, &[&str]); 14] = [
    (
        Role::X,
        &[
            "x",
            "posx",
            "xpos",
            "positionx",
            "coordx",
            "xcoord",
            "xcoordinate",
            "locx",
            "refx",
            "ecoord",
            "easting",
            "east",
        ],
    ),
    (Role::X, &LONGITUDE),
    (
        Role::Y,
        &[
            "y",
            "posy",
            "ypos",
            "positiony",
            "coordy",
            "ycoord",
            "ycoordinate",
            "locy",
            "refy",
            "ncoord",
            "northing",
            "north",
        ],
    ),
    (Role::Y, &LATITUDE),
    (
        Role::Z,
        &[
            "z",
            "posz",
            "zpos",
            "positionz",
            "coordz",
            "zcoord",
            "zcoordinate",
            "locz",
            "refz",
            "height",
        ],
    ),
    (
        Role::Floor,
        &[
            "floor",
            "floorid",
            "floorno",
            "floornumber",
            "floorname",
            "floorlevel",
            "storey",
            "story",
            "level",
        ],
    ),
    (
        Role::Building,
        &["building", "buildingid", "buildingno", "buildingnumber", "buildingname", "bldg"],
    ),
    (
        Role::Room,
        &[
            "room",
            "roomid",
            "roomname",
            "roomno",
            "roomnumber",
            "location",
            "locationid",
            "zone",
            "place",
            "label",
            "class",
        ],
    ),
    (
        Role::Device,
        &[
            "device",
            "deviceid",
            "devicename",
            "phone",
            "phoneid",
            "phonetype",
            "phonemodel",
            "model",
        ],
    ),
    (Role::User, &["user", "userid", "username", "surveyor"]),
    (Role::Time, &["timestamp", "datetime", "time", "date"]),
    (
        Role::Scan,
        &[
            "scan",
            "scanid",
            "scanno",
            "scannumber",
            "fingerprint",
            "fingerprintid",
            "sample",
            "sampleid",
            "measurement",
            "measurementid",
            "id",
        ],
    ),
    (
        Role::Address,
        &[
            "bssid",
            "mac",
            "macaddress",
            "macaddr",
            "apmac",
            "apbssid",
            "address",
            "accesspoint",
            "ap",
            "apid",
            "wap",
            "beacon",
            "beaconid",
            "ssid",
        ],
    ),
    (Role::Level, &["rssi", "rss", "dbm", "signal", "signalstrength", "signallevel", "strength"]),
];

const UNITS: [&str; 7] = ["m", "metres", "meters", "deg", "degrees", "dbm", "ms"];

/// The role that a name suggests, and its rank among that role's names.
pub fn role_of(name: &str) -> Option<(Role, usize)> {
    let name = plain(name);
    let mut all = NAMES
        .iter()
        .flat_map(|(role, names)| names.iter().map(move |name| (*role, *name)))
        .enumerate();
    all.find(|(_, (_, known))| *known == name).map(|(rank, (role, _))| (role, rank))
}

/// Such as `GT_X`, which is no access point whatever it holds.
pub fn ends_with_an_axis(name: &str) -> bool {
    name.rsplit_once(['_', '-', '.', ' '])
        .is_some_and(|(_, last)| ["x", "y", "z"].contains(&last.to_lowercase().as_str()))
}

pub fn is_geographic(name: &str) -> bool {
    LONGITUDE.iter().chain(&LATITUDE).any(|known| *known == plain(name))
}

/// "level" is the floor in a wide table, and the signal in a long one.
pub fn is_level(name: &str) -> bool {
    plain(name) == "level"
}

/// `Pos_X (m)` becomes `posx`.
fn plain(name: &str) -> String {
    let name = name.to_lowercase();
    let mut words: Vec<&str> =
        name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.len() > 1 && words.last().is_some_and(|last| UNITS.contains(last)) {
        words.pop();
    }
    words.concat()
}
