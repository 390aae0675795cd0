//! Numbers the access points that the files name, and knows which the user wants left out.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, ensure};
use wildmatch::WildMatch;

use super::Guidance;
use crate::survey::{Role, address_key};

/// Far more than a model takes, since a log also names every passing phone.
const MAX_NAMES: usize = 2_000_000;

#[derive(Default)]
pub struct AccessPoints {
    index_by_key: HashMap<String, u32>,
    index_by_spelling: HashMap<String, u32>,
    /// For each access point, the network name under which it was last listed.
    networks: Vec<String>,
    /// For each, whether a pattern to keep, and one to drop, has matched it.
    matches: Vec<Matches>,
    patterns: Vec<Pattern>,
    has_keep_patterns: bool,
    /// The patterns that matched something, as the user wrote them.
    pub patterns_used: BTreeSet<String>,
}

#[derive(Clone, Copy, Default)]
struct Matches {
    keep: bool,
    drop: bool,
}

struct Pattern {
    text: String,
    keeps: bool,
    /// For names in lower case.
    as_written: WildMatch,
    /// For the keys of MAC addresses, which have no separators.
    as_key: WildMatch,
}

impl Pattern {
    fn new(text: &str, keeps: bool) -> Self {
        let lower_case = text.trim().to_lowercase();
        let is_mac_like = lower_case.chars().all(|c| c.is_ascii_hexdigit() || ":-.*?".contains(c));
        let key =
            if is_mac_like { lower_case.replace([':', '-', '.'], "") } else { address_key(text) };
        Self {
            text: text.into(),
            keeps,
            as_written: WildMatch::new(&lower_case),
            as_key: WildMatch::new(&key),
        }
    }
}

impl AccessPoints {
    pub fn new(guidance: Guidance) -> Self {
        let conventions = guidance.conventions;
        // `--column ADDRESS=ignore` drops that access point in every layout.
        let ignored = conventions
            .columns
            .iter()
            .filter(|&(name, &role)| role == Role::Ignore && name.parse::<usize>().is_err());
        let dropped = conventions.drop_access_points.iter().chain(ignored.map(|(name, _)| name));
        let kept = conventions.keep_access_points.iter();
        Self {
            patterns: kept
                .map(|text| Pattern::new(text, true))
                .chain(dropped.map(|text| Pattern::new(text, false)))
                .collect(),
            has_keep_patterns: !conventions.keep_access_points.is_empty(),
            ..Self::default()
        }
    }

    /// The access point's number. A new one is added to `names`.
    pub fn index_of(&mut self, name: &str, names: &mut Vec<String>) -> Result<u32> {
        if let Some(&index) = self.index_by_spelling.get(name) {
            return Ok(index);
        }
        let key = address_key(name);
        if let Some(&index) = self.index_by_key.get(&key) {
            return Ok(index);
        }
        ensure!(names.len() < MAX_NAMES, "more than the limit of {MAX_NAMES} access point names");
        let index = names.len() as u32;
        names.push(name.trim().into());
        self.networks.push(String::new());
        self.matches.push(Matches::default());
        self.try_patterns(index, name.trim(), Some(&key));
        self.index_by_spelling.insert(name.into(), index);
        self.index_by_key.insert(key, index);
        Ok(index)
    }

    pub fn set_network(&mut self, index: u32, network: &str) {
        if !self.patterns.is_empty() && self.networks[index as usize] != network {
            self.networks[index as usize] = network.into();
            self.try_patterns(index, network, None);
        }
    }

    pub fn is_wanted(&self, index: u32) -> bool {
        let Matches { keep, drop } = self.matches[index as usize];
        (keep || !self.has_keep_patterns) && !drop
    }

    pub fn are_all_wanted(&self) -> bool {
        !self.has_keep_patterns && self.patterns_used.is_empty()
    }

    fn try_patterns(&mut self, index: u32, name: &str, key: Option<&str>) {
        for pattern in &self.patterns {
            if pattern.as_written.matches(&name.to_lowercase())
                || key.is_some_and(|key| pattern.as_key.matches(key))
            {
                let matches = &mut self.matches[index as usize];
                matches.keep |= pattern.keeps;
                matches.drop |= !pattern.keeps;
                self.patterns_used.insert(pattern.text.clone());
            }
        }
    }
}
