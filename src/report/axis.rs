//! Linear, logarithmic and category axes, with their ticks.

use plotters::coord::{ranged1d::Ranged, types::RangedCoordf64};

const MAX_TICKS: usize = 6;
const MARGIN: f64 = 0.04;

#[derive(Clone, Default)]
pub struct Axis {
    pub label: String,
    pub range: (f64, f64),
    pub ticks: Vec<(f64, String)>,
    pub is_log: bool,
    pub is_categorical: bool,
}

impl Axis {
    pub fn between(label: &str, low: f64, high: f64) -> Self {
        let is_usable = high - low > 1e-9 * high.abs().max(1e-9) && (high - low).is_finite();
        let middle = if low.is_finite() && low.abs() < 1e12 { low } else { 0.0 };
        let (low, high) = if is_usable { (low, high) } else { (middle - 1.0, middle + 1.0) };
        let values = RangedCoordf64::from(low..high).key_points(MAX_TICKS);
        let step = values.get(1).map_or(high - low, |second| second - values[0]);
        let decimals = (0.0 - (step * 1.001).log10().floor()).max(0.0) as usize;
        let tick = |value: f64| {
            (value, format!("{:.decimals$}", (value / step).round() * step + 0.0).replace('-', "−"))
        };
        Self {
            label: label.into(),
            range: (low, high),
            ticks: values.into_iter().map(tick).collect(),
            ..Self::default()
        }
    }

    pub fn covering(label: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = extremes(values);
        Self::between(label, low - MARGIN * (high - low), high + MARGIN * (high - low))
    }

    /// Logarithmic if the values are positive and far enough apart to need it.
    pub fn covering_any_scale(label: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = extremes(values);
        if low <= 0.0 || high < 8.0 * low || !high.is_finite() {
            return Self::covering(label, [low, high]);
        }
        let low = low / 1.15;
        let high = high * 1.15;
        let decades = low.log10().floor() as i32..=high.log10().ceil() as i32;
        let multiples: &[u8] = if high < 500.0 * low { &[1, 2, 5] } else { &[1] };
        let stride = (decades.clone().count() / MAX_TICKS).max(1);
        let texts = decades
            .step_by(stride)
            .flat_map(|power| multiples.iter().map(move |digit| format!("{digit}e{power}")));
        let ticks = texts.filter_map(|text| {
            let value: f64 = text.parse().ok().filter(|value| (low..=high).contains(value))?;
            Some((value, if (1e-3..1e5).contains(&value) { value.to_string() } else { text }))
        });
        Self {
            label: label.into(),
            range: (low, high),
            ticks: ticks.collect(),
            is_log: true,
            ..Self::default()
        }
    }

    /// The names stand at 0, 1, 2, ...
    pub fn categories(label: &str, names: &[String]) -> Self {
        let ticks =
            names.iter().enumerate().map(|(index, name)| (index as f64, name.clone())).collect();
        Self { label: label.into(), ticks, ..Self::blank(names.len()) }
    }

    /// Room for `cells` unit squares, with no ticks.
    pub fn blank(cells: usize) -> Self {
        Self { range: (-0.5, cells as f64 - 0.5), is_categorical: true, ..Self::default() }
    }

    pub fn reversed(self) -> Self {
        Self { range: (self.range.1, self.range.0), ..self }
    }

    /// From 0 at the start of the axis to 1 at its end.
    pub fn share(&self, value: f64) -> f64 {
        let scaled = |value: f64| if self.is_log { value.ln() } else { value };
        ((scaled(value) - scaled(self.range.0)) / (scaled(self.range.1) - scaled(self.range.0)))
            .clamp(0.0, 1.0)
    }
}

pub fn extremes(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    values.into_iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| {
        (low.min(value), high.max(value))
    })
}
