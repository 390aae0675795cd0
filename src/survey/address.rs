//! Access point names.

const SEPARATORS: [char; 5] = [':', '-', '.', '_', ' '];
const STEMS: [&str; 11] =
    ["wap", "ap", "mac", "bssid", "rss", "rssi", "b", "ble", "beacon", "wifi", "router"];

/// The form in which names are compared: letter case, a unit and a MAC address's separators do not
/// count.
pub fn address_key(name: &str) -> String {
    let name = without_unit(name);
    mac_digits(&name).unwrap_or(name)
}

/// Whether a column's name alone says that it is an access point: an address, or such as `WAP001`.
pub fn names_an_access_point(name: &str) -> bool {
    let name = without_unit(name);
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let numbered = stem.len() < name.len() && STEMS.contains(&stem.trim_end_matches(SEPARATORS));
    numbered || mac_digits(&name).is_some() || names_a_uuid(&name)
}

pub fn names_a_uuid(name: &str) -> bool {
    let digits = || name.bytes().filter(|&byte| byte != b'-');
    digits().count() == 32 && digits().all(|byte| byte.is_ascii_hexdigit())
}

/// `WAP001 (dBm)` becomes `wap001`.
fn without_unit(name: &str) -> String {
    let name = name.trim().to_lowercase();
    let bare = name.trim_end_matches([')', ']']).strip_suffix("dbm");
    let bare = bare.and_then(|bare| bare.strip_suffix(['(', '[', '_', '/', ' ']));
    bare.map_or(name.as_str(), str::trim_end).to_owned()
}

fn mac_digits(name: &str) -> Option<String> {
    // R puts an x before a column name that starts with a digit.
    let groups: Vec<&str> = name.strip_prefix('x').unwrap_or(name).split(SEPARATORS).collect();
    let digits: String = match groups.len() {
        // macOS leaves out leading zeros.
        6 => groups.iter().map(|group| format!("{group:0>2}")).collect(),
        _ => groups.concat(),
    };
    (digits.len() == 12 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(digits)
}
