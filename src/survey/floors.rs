//! Floors as lifts name them.

use std::cmp::Ordering;

use super::{name_key, natural_order};

const ABOVE_GROUND: [&str; 7] = ["f", "fl", "floor", "l", "lvl", "level", "storey"];
const BELOW_GROUND: [&str; 5] = ["b", "bf", "basement", "lg", "lowerground"];
const GROUND: [&str; 5] = ["g", "gf", "ground", "groundfloor", "groundlevel"];

/// `B2` is −2, `G` is 0, and `F3`, `3F`, `L3` and `3rd floor` are 3. A number is itself.
pub fn floor_number(name: &str) -> Option<f64> {
    if let Ok(number) = name.parse::<f64>() {
        return number.is_finite().then_some(number);
    }
    let letters = name.to_lowercase().replace(|c: char| !c.is_alphabetic(), "");
    let digits = name.trim_matches(|c: char| !c.is_ascii_digit());
    if digits.is_empty() {
        let is_basement = letters.len() > 1 && BELOW_GROUND.contains(&&*letters);
        return if is_basement { Some(-1.0) } else { GROUND.contains(&&*letters).then_some(0.0) };
    }
    let number: f64 = digits.parse::<u16>().ok()?.into();
    let word = ["st", "nd", "rd", "th"]
        .iter()
        .find_map(|ending| letters.strip_prefix(ending))
        .filter(|_| name.starts_with(digits));
    let word = word.unwrap_or(&letters);
    if BELOW_GROUND.contains(&word)
        || (ABOVE_GROUND.contains(&word) && name.contains(&format!(" -{digits}")))
    {
        Some(-number)
    } else {
        (word.is_empty() || ABOVE_GROUND.contains(&word)).then_some(number)
    }
}

/// From the bottom up, and then the floors whose names say nothing of their height.
pub fn floor_order(a: &str, b: &str) -> Ordering {
    if a == b {
        return Ordering::Equal;
    }
    let height = |name| floor_number(name).unwrap_or(f64::INFINITY);
    height(a).total_cmp(&height(b)).then_with(|| natural_order(a, b))
}

/// How many floors apart two are. `has_floor_0` says whether anything lies between `B1` and `F1`.
pub fn floors_between(a: &str, b: &str, has_floor_0: bool) -> f64 {
    if a == b || name_key(a) == name_key(b) {
        return 0.0;
    }
    let Some((first, second)) = floor_number(a).zip(floor_number(b)) else { return 1.0 };
    let apart = (first - second).abs();
    if a.parse::<f64>().is_ok() && b.parse::<f64>().is_ok() {
        return apart;
    }
    (apart - f64::from(first * second < 0.0 && !has_floor_0)).max(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floors_are_ordered_and_counted_as_in_a_lift() {
        let in_order =
            ["B2", "B1F", "Ground", "1F", "L2", "3rd floor", "4", "F10", "annex", "Roof"];
        assert!(in_order.is_sorted_by(|a, b| floor_order(a, b).is_lt()));
        assert_eq!(floors_between("B1", "F1", false), 1.0);
        assert_eq!(floors_between("B2", "2F", true), 4.0);
        assert_eq!(floors_between("F2", "F10", false), 8.0);
        assert_eq!(floors_between("-1", "1", false), 2.0);
        assert_eq!(floors_between("annex", "F4", false), 1.0);
    }
}
