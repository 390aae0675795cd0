//! Names for files and folders that are safe, readable and distinct.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

const MAX_LENGTH: usize = 80;

#[derive(Default)]
pub struct FileNames {
    /// The text that each name, in lower case, stands for.
    taken: HashMap<String, String>,
}

impl FileNames {
    /// The same text always gets the same name. Only if another has taken it does it get a hash too.
    pub fn of(&mut self, text: &str) -> String {
        let safe = |character: char| match character {
            ' ' => '+',
            _ if character.is_alphanumeric() || "-_.=,".contains(character) => character,
            _ => '-',
        };
        let name: String = text.chars().map(safe).collect();
        let name = name[name.ceil_char_boundary(name.len().saturating_sub(MAX_LENGTH))..]
            .trim_start_matches(['.', '-']);
        if !name.is_empty()
            && self.taken.entry(name.to_lowercase()).or_insert_with(|| text.into()) == text
        {
            return name.into();
        }
        format!("{name}_{}", hex::encode(&Sha256::digest(text)[..3]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_readable_and_distinct_and_stay_in_their_folder() {
        let mut names = FileNames::default();
        assert_eq!(names.of("labels=0.1 model.encoder=8,2"), "labels=0.1+model.encoder=8,2");
        assert_eq!([names.of("../a/b.toml"), names.of("../a/b.toml")], ["a-b.toml"; 2]);
        assert!(names.of("A-b.toml").starts_with("A-b.toml_") && names.of("..").starts_with('_'));
    }
}
