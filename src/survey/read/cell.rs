//! The meaning of one cell.

use std::borrow::Cow;

use anyhow::{Context, Result, anyhow, ensure};

use crate::survey::{Label, Name, Role, address::names_a_uuid};

const MISSING: [&str; 11] =
    ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-inf", "?", "-"];
const MAX_COORDINATE: f64 = 1e9;
const MAX_CHARACTERS_QUOTED: usize = 40;

/// The decimal mark that a file mostly uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    Point,
    Comma,
}

impl Decimal {
    /// The mark that `text` proves, if it is a number with a fraction.
    pub fn shown_by(text: &str) -> Option<Self> {
        let mark = if text.contains(',') { Self::Comma } else { Self::Point };
        let proves = text.contains(mark.character()) && !could_be_thousands(text, mark.character());
        (proves && mark.parse(text).is_ok()).then_some(mark)
    }

    fn character(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }

    /// None for a blank or a word such as NA.
    pub fn parse(self, text: &str) -> Result<Option<f64>> {
        if is_missing(text) {
            return Ok(None);
        }
        let other = if self == Self::Point { ',' } else { '.' };
        ensure!(
            !could_be_thousands(text, other),
            "{} could have decimals or thousands; save numbers without thousands separators",
            quoted(text)
        );
        let tidied = || text.replace(',', ".").replace(['−', '–'], "-").parse().ok();
        let number = text.parse::<f64>().ok().or_else(tidied).filter(|number| number.is_finite());
        // Adding zero turns -0 into 0.
        let number = number.map(|number| Some(number + 0.0));
        number.ok_or_else(|| {
            anyhow!("{} is not a number; correct it or leave it blank", quoted(text))
        })
    }

    pub fn parse_level(self, text: &str) -> Result<Option<f32>> {
        let unit = text.len().checked_sub(3).and_then(|at| text.split_at_checked(at));
        let bare =
            unit.filter(|(number, unit)| !number.is_empty() && unit.eq_ignore_ascii_case("dbm"));
        Ok(self.parse(bare.map_or(text, |(number, _)| number.trim()))?.map(|level| level as f32))
    }
}

fn could_be_thousands(text: &str, mark: char) -> bool {
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    text.trim_start_matches(['-', '−']).split_once(mark).is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len())
            && rest.len() == 3
            && digits(whole)
            && digits(rest)
            && whole != "0"
    })
}

/// latentloc, like a spreadsheet, puts an apostrophe before text that would pass for a formula.
pub fn without_apostrophe(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| rest.starts_with(['=', '+', '-', '@'])).unwrap_or(text)
}

pub fn is_missing(text: &str) -> bool {
    text.len() <= 4 && MISSING.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// A cell without the spaces around it, or the quotes that a space hid from the CSV reader.
pub fn text(bytes: &[u8]) -> Result<&str> {
    let text = str::from_utf8(bytes).ok().with_context(|| {
        format!("{} is not UTF-8; save the file as UTF-8", quoted(&String::from_utf8_lossy(bytes)))
    })?;
    let is_padded = text.starts_with(' ');
    let text = text.trim();
    let unquoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    Ok(unquoted.filter(|_| is_padded).unwrap_or(text))
}

/// An iBeacon's name is its UUID with its major and minor numbers. Other addresses need none.
pub fn beacon_name<'a, T: AsRef<str>>(
    address: &'a str,
    numbers: impl Iterator<Item = T>,
) -> Cow<'a, str> {
    let mut name = Cow::from(address);
    for number in numbers.filter(|number| !is_missing(number.as_ref()) && names_a_uuid(address)) {
        name = format!("{name}:{}", number.as_ref()).into();
    }
    name
}

/// For a message: short, and with nothing that a terminal would act on.
pub fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(MAX_CHARACTERS_QUOTED).collect();
    format!(
        "`{}{}`",
        shown.replace(char::is_control, " "),
        if shown.len() < text.len() { "…" } else { "" }
    )
}

/// A label, filled in cell by cell.
#[derive(Default)]
pub struct LabelCells {
    label: Label,
    xy: [Option<f64>; 2],
}

impl LabelCells {
    pub fn set(
        &mut self,
        role: Role,
        text: &str,
        decimal: Decimal,
        name: &mut dyn FnMut(&str) -> Name,
    ) -> Result<()> {
        if is_missing(text) {
            return Ok(());
        }
        let text = without_apostrophe(text);
        let coordinate = || {
            let value = decimal.parse(text)?;
            let fits = value.is_none_or(|value| value.abs() <= MAX_COORDINATE);
            ensure!(fits, "{} is too large for a coordinate", quoted(text));
            Ok(value)
        };
        // 1, 01 and 1.0 are the same floor.
        let number = || decimal.parse(text).ok().flatten();
        // pandas writes room 101 as 101.0 once a column has a blank. But room 1.10 is not 1.1.
        let whole = text
            .strip_suffix(".0")
            .or(text.strip_suffix(",0"))
            .filter(|_| number().is_some())
            .unwrap_or(text);
        let label = &mut self.label;
        match role {
            Role::X => self.xy[0] = coordinate()?,
            Role::Y => self.xy[1] = coordinate()?,
            Role::Z => label.z = coordinate()?,
            Role::Floor => {
                label.spot.floor = Some(name(&number().map_or(text.into(), |n| n.to_string())));
            }
            Role::Building => label.spot.building = Some(name(whole)),
            Role::Room => label.spot.room = Some(name(whole)),
            Role::Device => label.device = Some(name(text)),
            Role::User => label.user = Some(name(text)),
            Role::Time => label.time = Some(text.into()),
            Role::Date => label.date = Some(name(text)),
            Role::Trace => label.trace = Some(name(text)),
            Role::Scan => label.id = Some(text.into()),
            Role::Address
            | Role::Network
            | Role::Level
            | Role::LastSeen
            | Role::AccessPoint
            | Role::Ignore => {}
        }
        Ok(())
    }

    pub fn set_month(&mut self, month: Option<u32>) {
        self.label.month = month;
    }

    pub fn finish(mut self) -> Result<Label> {
        let [x, y] = self.xy;
        ensure!(x.is_some() == y.is_some(), "only one of x and y is given; give both or neither");
        self.label.spot.xy = x.zip(y).map(<[f64; 2]>::from);
        Ok(self.label)
    }
}
