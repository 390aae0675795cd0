//! An axis that is linear, logarithmic or of categories, as one type for plotters to draw.

use std::ops::Range;

use plotters::coord::{
    combinators::{IntoLogRange, LogCoord},
    ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter},
    types::RangedCoordf64,
};

const MARGIN: f64 = 0.04;
/// Values that differ by this factor are better seen on a logarithmic axis.
const WIDE_RATIO: f64 = 8.0;

#[derive(Clone, Default)]
pub struct Axis {
    pub label: String,
    /// From the left or the bottom.
    pub range: (f64, f64),
    pub scale: Scale,
}

#[derive(Clone, Default, PartialEq)]
pub enum Scale {
    #[default]
    Linear,
    Log,
    /// Their names stand at 0, 1, 2 and so on.
    Categories(Vec<String>),
}

impl Axis {
    pub fn between(label: &str, low: f64, high: f64) -> Self {
        let is_usable = high - low > 1e-9 * high.abs().max(1e-9) && (high - low).is_finite();
        let middle = if low.is_finite() && low.abs() < 1e12 { low } else { 0.0 };
        let range = if is_usable { (low, high) } else { (middle - 1.0, middle + 1.0) };
        Self { label: label.into(), range, scale: Scale::Linear }
    }

    pub fn covering(label: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = extremes(values);
        Self::between(label, low - MARGIN * (high - low), high + MARGIN * (high - low))
    }

    /// Around the positive values. None if there are none.
    pub fn logarithmic(label: &str, values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let (low, high) = extremes(values.into_iter().filter(|&value| value > 0.0));
        let margin = (high / low).powf(MARGIN).max(1.01);
        (high.is_finite() && margin.is_finite()).then(|| Self {
            label: label.into(),
            range: (low / margin, high * margin),
            scale: Scale::Log,
        })
    }

    /// Logarithmic if the values are positive and far enough apart to need it.
    pub fn covering_any_scale(label: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = extremes(values);
        let log =
            Self::logarithmic(label, [low, high]).filter(|_| low > 0.0 && high >= WIDE_RATIO * low);
        log.unwrap_or_else(|| Self::covering(label, [low, high]))
    }

    pub fn categories(label: &str, names: &[String]) -> Self {
        Self {
            label: label.into(),
            scale: Scale::Categories(names.into()),
            ..Self::blank(names.len())
        }
    }

    /// Room for `cells` unit squares, with no ticks.
    pub fn blank(cells: usize) -> Self {
        Self {
            label: String::new(),
            range: (-0.5, cells as f64 - 0.5),
            scale: Scale::Categories(Vec::new()),
        }
    }

    pub fn reversed(self) -> Self {
        Self { range: (self.range.1, self.range.0), ..self }
    }

    pub fn is_categorical(&self) -> bool {
        matches!(self.scale, Scale::Categories(_))
    }

    pub fn holds(&self, value: f64) -> bool {
        let (low, high) = extremes([self.range.0, self.range.1]);
        (low..=high).contains(&value)
    }

    /// Round values to label: at most `count`, unless they are categories.
    pub fn ticks(&self, count: usize) -> Vec<f64> {
        let (low, high) = extremes([self.range.0, self.range.1]);
        let linear = || RangedCoordf64::from(low..high).key_points(count);
        match &self.scale {
            Scale::Categories(names) => (0..names.len()).map(|index| index as f64).collect(),
            Scale::Linear => linear(),
            Scale::Log if high < 3.0 * low => linear(),
            Scale::Log => {
                let decades = LogCoord::from((low..high).log_scale()).key_points(count);
                let powers = (low.log10().floor() as i32..=high.log10() as i32)
                    .map(|power| 10_f64.powi(power));
                let finer: Vec<f64> = powers
                    .flat_map(|power| [power, 2.0 * power, 5.0 * power])
                    .filter(|&tick| self.holds(tick))
                    .collect();
                if finer.len() <= count + 1 { finer } else { decades }
            }
        }
    }

    pub fn text_of(&self, tick: f64) -> String {
        if let Scale::Categories(names) = &self.scale {
            return names.get(tick.round() as usize).cloned().unwrap_or_default();
        }
        // Rounding to 9 digits hides the error of the arithmetic that found the tick.
        let is_zero =
            self.scale == Scale::Linear && tick.abs() < 1e-9 * (self.range.1 - self.range.0).abs();
        let tick: f64 = if is_zero { 0.0 } else { format!("{tick:.8e}").parse().unwrap_or(tick) };
        let is_plain = is_zero || (1e-3..1e6).contains(&tick.abs());
        if is_plain { tick.to_string() } else { format!("{tick:e}") }.replace('-', "−")
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        let scaled = |value: f64| {
            if self.scale == Scale::Log { value.max(f64::MIN_POSITIVE).ln() } else { value }
        };
        let share =
            (scaled(*value) - scaled(self.range.0)) / (scaled(self.range.1) - scaled(self.range.0));
        start + (share.clamp(0.0, 1.0) * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() {
            Vec::new()
        } else {
            self.ticks(hint.max_num_points())
        }
    }

    fn range(&self) -> Range<f64> {
        self.range.0..self.range.1
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, tick: &f64) -> String {
        self.text_of(*tick)
    }
}

pub fn extremes(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    values.into_iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| {
        (low.min(value), high.max(value))
    })
}
