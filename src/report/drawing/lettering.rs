//! Text in the font that is built in, so that a figure is the same on every machine.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef};
use plotters::style::{FontStyle, IntoFont, TextStyle, register_font};

use super::EM;
use crate::report::figure::INK;

const FAMILY: &str = "DejaVu Sans, sans-serif";
/// plotters' sizes are this many times the height of a letter.
const PLOTTERS_SIZE: f64 = 1.24;

static FONT: LazyLock<FontRef> = LazyLock::new(|| {
    let bytes = dejavu::sans::regular();
    assert!(register_font(FAMILY, FontStyle::Normal, bytes).is_ok(), "the built-in font is valid");
    FontRef::try_from_slice(bytes).expect("the built-in font is valid")
});

/// What becomes of a character that the font lacks.
#[derive(Clone, Copy, PartialEq)]
pub enum Lettering {
    /// It is left for the viewer's other fonts.
    AsItIs,
    /// It is spelt as its code point.
    BuiltInOnly,
}

/// `size` is in letters of the figure's own size.
pub fn font(size: f64) -> TextStyle<'static> {
    LazyLock::force(&FONT);
    (FAMILY, size * f64::from(EM) * PLOTTERS_SIZE).into_font().color(&INK)
}

pub fn text_width(text: &str, size: f64) -> i32 {
    let advance = |character| match FONT.glyph_id(character) {
        glyph if glyph.0 == 0 => 1.0,
        glyph => f64::from(FONT.h_advance_unscaled(glyph) / FONT.units_per_em().unwrap_or(1.0)),
    };
    (size * f64::from(EM) * text.chars().map(advance).sum::<f64>()).ceil() as i32
}

impl Lettering {
    /// Cut in the middle to fit.
    pub fn fitted(self, text: &str, size: f64, room: i32) -> String {
        let spell = |character: char| match character {
            _ if character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}') => {
                " ".into()
            }
            _ if self == Self::BuiltInOnly && FONT.glyph_id(character).0 == 0 => {
                format!("‹{:X}›", u32::from(character))
            }
            _ => character.to_string(),
        };
        let pieces: Vec<String> = text.chars().map(spell).collect();
        let cut = |kept: usize| {
            format!(
                "{}…{}",
                pieces[..kept.div_ceil(2)].concat(),
                pieces[pieces.len() - kept / 2..].concat()
            )
        };
        // No letter is narrower than a fifth of its height.
        let most = pieces.len().min((5 * room / EM).max(0) as usize);
        let mut shorter = [pieces.concat()].into_iter().chain((0..most).rev().map(cut));
        shorter.find(|text| text_width(text, size) <= room).unwrap_or_default()
    }
}
