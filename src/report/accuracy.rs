//! Plots of how the test scans were located.

use super::{
    figure::{Axis, Figure, Marks, Panel, Series, colour},
    text_table::figure,
};
use crate::{
    metrics::with_unit,
    run::predictions::Prediction,
    statistics::{mean, quantile},
    survey::Spot,
};

const CDF_POINTS: usize = 300;
const MAX_CLASSES: usize = 40;

/// The share of scans within each error, for each named list of predictions.
pub fn error_cdf(title: &str, unit: &str, runs: Vec<(String, Vec<&Prediction>)>) -> Option<Figure> {
    let errors_of = |predictions: Vec<&Prediction>| {
        Vec::from_iter(predictions.iter().filter_map(|prediction| prediction.miss.error_2d))
    };
    let mut runs: Vec<_> =
        runs.into_iter().map(|(name, predictions)| (name, errors_of(predictions))).collect();
    runs.retain(|(_, errors)| !errors.is_empty());
    // A few far misses would squash the rest.
    let reach = runs
        .iter()
        .filter_map(|(_, errors)| quantile(errors.iter().copied(), 0.98))
        .reduce(f64::max)?
        .max(1e-3);
    let series = runs.into_iter().enumerate().map(|(index, (name, mut errors))| {
        errors.sort_by(f64::total_cmp);
        let within = |error: f64| {
            100.0 * errors.partition_point(|&other| other <= error) as f64 / errors.len() as f64
        };
        let points = (0..=CDF_POINTS)
            .map(|step| reach * (step as f64 / CDF_POINTS as f64))
            .map(|error| (error, within(error)));
        let label = format!("{name} (mean {})", figure(mean(&errors)));
        Series::numbered(label, index, Marks::Line(points.collect()))
    });
    let x = Axis::between(&with_unit("position error", unit), 0.0, reach);
    let panel =
        Panel::new("", x, Axis::between("scans within it (%)", 0.0, 100.0), series.collect());
    let figure =
        Figure::new("error_cdf", format!("Position error on {title}"), vec![panel], 1, (520, 340));
    Some(Figure { has_room_for_legend: true, has_free_scales: true, ..figure })
}

/// Buildings and floors, or rooms where there are no coordinates.
pub fn confusion(title: &str, predictions: &[Prediction]) -> Option<Figure> {
    let by_room =
        predictions.iter().any(|p| p.miss.wrong_room.is_some() && p.miss.error_2d.is_none());
    let class = |spot: &Spot| Spot {
        xy: None,
        room: spot.room.clone().filter(|_| by_room),
        ..spot.clone()
    };
    let pairs = predictions.iter().map(|p| [class(&p.truth), class(&p.estimate)]);
    let pairs: Vec<[Spot; 2]> = pairs.filter(|pair| !pair.contains(&Spot::default())).collect();
    let mut classes: Vec<&Spot> = pairs.iter().flatten().collect();
    classes.sort_by(|a, b| a.cmp_position(b));
    classes.dedup_by(|a, b| a.cmp_position(b).is_eq());
    let part = if classes.len() > MAX_CLASSES {
        format!(", first {MAX_CLASSES} of {}", classes.len())
    } else {
        String::new()
    };
    classes.truncate(MAX_CLASSES);
    if classes.len() < 2 {
        return None;
    }

    let mut counts = vec![vec![0_u32; classes.len()]; classes.len()];
    for pair in &pairs {
        if let [Ok(truth), Ok(estimate)] =
            pair.each_ref().map(|spot| classes.binary_search_by(|class| class.cmp_position(spot)))
        {
            counts[truth][estimate] += 1;
        }
    }
    let cells = counts.iter().enumerate().flat_map(|(truth, row)| {
        let total = f64::from(row.iter().sum::<u32>());
        let filled = row.iter().enumerate().filter(|(_, count)| **count > 0);
        filled.map(move |(estimate, &count)| {
            (
                (estimate as f64, truth as f64),
                0.08 + 0.92 * f64::from(count) / total,
                count.to_string(),
            )
        })
    });
    let parts = |spot: &Spot| {
        [
            ("building", spot.building.clone()),
            ("floor", spot.floor.clone()),
            ("room", spot.room.clone()),
        ]
    };
    let joined = |spot: &Spot, pick: fn(&'static str, &str) -> String| {
        parts(spot)
            .iter()
            .filter_map(|(kind, name)| Some(pick(kind, name.as_ref()?)))
            .collect::<Vec<_>>()
            .join(" / ")
    };
    let names: Vec<String> =
        classes.iter().map(|spot| joined(spot, |_, name| name.into())).collect();
    let kind = joined(classes[0], |kind, _| kind.into());
    let panel = Panel {
        name: String::new(),
        title: String::new(),
        x: Axis::categories(&format!("estimated {kind}"), &names),
        y: Axis::categories(&format!("true {kind}"), &names).reversed(),
        series: vec![Series::new("", colour(0), Marks::Cells(cells.collect()))],
    };
    let side = (34 * classes.len() as u32).max(280);
    Some(Figure::new(
        "confusion",
        format!("Test scans on {title}{part}"),
        vec![panel],
        1,
        (side, side),
    ))
}
