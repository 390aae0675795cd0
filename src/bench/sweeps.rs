//! Plots of the headline figure against whatever the plan varies: a setting, or the month.

use indexmap::{IndexMap, IndexSet};
use toml::Value;

use super::{
    bootstrap::{self, Interval},
    cell::{Cell, short_key, value_text},
    outcomes::{Outcome, common_unit},
    plots::{Labels, panel_size},
    rows::grouped,
};
use crate::report::figure::{Axis, Figure, Marks, Panel, Series, colour, coordinates};

const MONTH: &str = "month";

/// One point of a line. With no value, the method does not depend on the setting.
struct Measure {
    value: Option<Value>,
    interval: Interval,
}

/// The settings that vary from row to row, with their values in this one.
pub fn varied(outcome: &Outcome) -> Cell {
    let label = &outcome.row.label;
    Cell([&label.condition.0[..], &label.swept.0].concat())
}

pub fn figures(outcomes: &[Outcome], labels: &Labels) -> Vec<Figure> {
    let mut keys: IndexSet<String> =
        outcomes.iter().flat_map(|outcome| varied(outcome).0).map(|(key, _)| key).collect();
    keys.insert(MONTH.into());
    let mut figures = Vec::new();
    for key in keys {
        let by_data = grouped(outcomes.iter(), |outcome| &outcome.row.label.data);
        let panels: Vec<Panel> =
            by_data.iter().filter_map(|outcomes| panel(outcomes, &key, labels)).collect();
        if !panels.is_empty() {
            let title = "Accuracy, with 95% intervals".into();
            let size = panel_size(panels.len());
            figures.push(Figure {
                has_free_scales: true,
                ..Figure::new(&format!("sweep-{}", short_key(&key)), title, panels, 4, size)
            });
        }
    }
    figures
}

/// For the outcomes on one data set. None unless they have several values of `key`.
fn panel(outcomes: &[&Outcome], key: &str, labels: &Labels) -> Option<Panel> {
    let metric = outcomes.iter().find_map(|outcome| outcome.headline())?;
    let mut lines = IndexMap::<String, Vec<Measure>>::new();
    for outcome in outcomes.iter().filter(|outcome| !outcome.seeds.is_empty()) {
        let name = labels.with_settings(outcome, &varied(outcome).without(key));
        let mut add = |value, part| {
            let measure = bootstrap::interval(outcome, metric, part)
                .map(|interval| Measure { value, interval });
            lines.entry(name.clone()).or_default().extend(measure);
        };
        if key != MONTH {
            add(varied(outcome).get(key).cloned(), None);
            continue;
        }
        for part in IndexSet::<&String>::from_iter(
            outcome.seeds.iter().take(1).flat_map(|seed| &seed.parts),
        ) {
            if let Some(month) =
                part.strip_prefix("month-").and_then(|month| month.parse::<i64>().ok())
            {
                add(Some(month.into()), Some(part));
            }
        }
    }
    let all_values = lines.values().flatten().filter_map(|measure| measure.value.as_ref());
    let values: IndexMap<String, &Value> =
        all_values.map(|value| (value_text(value), value)).collect();
    if values.len() < 2 {
        return None;
    }
    let (x, places) = x_axis(key, &values);

    let mut series = Vec::new();
    for (index, (name, measures)) in lines.iter().enumerate() {
        let mut points: Vec<(f64, Interval)> = Vec::new();
        for Measure { value, interval } in measures {
            match value {
                Some(value) => {
                    points.push((places[values.get_index_of(&value_text(value))?], *interval))
                }
                None => points.extend(places.iter().map(|&place| (place, *interval))),
            }
        }
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let means = points.iter().map(|(x, found)| (*x, found.mean)).collect();
        let edges = points.iter().map(|(x, found)| (*x, [found.low, found.high])).collect();
        let [line, interval] = match measures.iter().all(|measure| measure.value.is_none()) {
            true => [Marks::Line(means), Marks::Band(edges)],
            false => [Marks::Marked(means), Marks::Intervals(edges)],
        };
        series.extend([
            Series::numbered(name, index, line),
            Series::new("", colour(index), interval),
        ]);
    }
    let y = Axis::covering(
        &metric.heading(common_unit(outcomes.iter().copied())).to_lowercase(),
        coordinates(&series).1,
    );
    let data = &outcomes[0].row.label.data;
    Some(Panel::new(data, x, y, series).titled(data))
}

/// The axis, and where each value stands on it.
fn x_axis(key: &str, values: &IndexMap<String, &Value>) -> (Axis, Vec<f64>) {
    let number =
        |value: &Value| value.as_float().or(value.as_integer().map(|number| number as f64));
    // Lists of widths that differ only in the last are a study of that one.
    let split_list = |value: &Value| {
        value
            .as_array()
            .and_then(|items| items.split_last().map(|(last, rest)| (number(last), rest.to_vec())))
    };
    let last_width = |value: &Value| {
        split_list(value)
            .filter(|(_, rest)| split_list(values[0]).is_some_and(|first| first.1 == *rest))?
            .0
    };
    let label = axis_label(key);
    let all = |read: &dyn Fn(&Value) -> Option<f64>| {
        values.values().map(|value| read(value)).collect::<Option<Vec<f64>>>()
    };
    if let Some(widths) = all(&last_width) {
        let label = if key == "model.encoder" {
            "size of the code".into()
        } else {
            format!("last of {label}")
        };
        return (Axis::covering_any_scale(&label, widths.iter().copied()), widths);
    }
    // Values such as 0, 0.01 and 1 fit neither a linear axis nor a logarithmic one.
    let fits_an_axis = |numbers: &Vec<f64>| {
        let positive = numbers.iter().copied().filter(|&number| number > 0.0);
        positive.clone().count() == numbers.len()
            || positive.clone().fold(0.0, f64::max) < 10.0 * positive.fold(f64::MAX, f64::min)
    };
    match all(&number).filter(fits_an_axis) {
        Some(numbers) if key == MONTH => (Axis::covering(label, numbers.iter().copied()), numbers),
        Some(numbers) => (Axis::covering_any_scale(label, numbers.iter().copied()), numbers),
        None => (
            Axis::categories(label, &Vec::from_iter(values.keys().cloned())),
            (0..values.len()).map(|place| place as f64).collect(),
        ),
    }
}

fn axis_label(key: &str) -> &str {
    match key {
        "data.label_fraction" => "share of scans labelled",
        "data.removed_access_points" => "share of access points removed",
        _ => key,
    }
}
