//! Plots of how the test scans were located.

use super::{
    axis::extremes,
    figure::{Axis, FAINT, Figure, Marks, Panel, Point, Series, colour},
};
use crate::{
    features::Atlas,
    run::predictions::Prediction,
    statistics::{mean, quantile},
    survey::{Spot, Units},
};

const CDF_POINTS: usize = 300;
const MAX_MAPS: usize = 24;
const MAX_SCANS_PER_MAP: usize = 300;
const MAX_SURVEYED_PER_MAP: usize = 600;
const MAX_CLASSES: usize = 40;

/// The share of scans within each error, for each named list of errors.
pub fn error_cdf(title: &str, mut runs: Vec<(String, Vec<f64>)>) -> Option<Figure> {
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
            .map(|step| reach * step as f64 / CDF_POINTS as f64)
            .map(|error| (error, within(error)));
        let label = format!("{name} (mean {:.2})", mean(&errors).unwrap_or_default());
        Series::new(
            if name.is_empty() { label.trim_matches([' ', '(', ')']) } else { &label },
            colour(index),
            Marks::Line(points.collect()),
        )
    });
    let panel = Panel {
        title: String::new(),
        x: Axis::between("2-D error (m, or the survey's units)", 0.0, reach),
        y: Axis::between("test scans within it (%)", 0.0, 100.0),
        series: series.collect(),
    };
    Some(Figure::new("error_cdf", format!("Position error on {title}"), vec![panel], 1, (520, 340)))
}

/// True against estimated positions, a map for each true floor.
pub fn floor_maps(
    title: &str,
    predictions: &[Prediction],
    atlas: &Atlas,
    units: Units,
) -> Option<Figure> {
    let mut located: Vec<_> =
        predictions.iter().filter(|p| p.truth.xy.is_some() && p.estimate.xy.is_some()).collect();
    located.sort_by(|a, b| a.truth.cmp_storey(&b.truth));
    let storeys: Vec<_> = located.chunk_by(|a, b| a.truth.cmp_storey(&b.truth).is_eq()).collect();
    // Degrees and map grids make unreadable ticks.
    let is_centred = units.degrees || atlas.frame.origin.iter().any(|value| value.abs() > 5000.0);
    let point = |spot: &Spot| -> Point {
        spot.xy
            .map(|xy| if is_centred { atlas.frame.to_local(xy) } else { xy })
            .unwrap_or_default()
            .into()
    };

    let size = if storeys.len() == 1 { (600, 450) } else { (260, 195) };
    let map = |scans: &&[&Prediction]| {
        let storey =
            atlas.storey_at(&scans[0].truth).map_or(0..0, |storey| atlas.storeys[storey].clone());
        let surveyed: Vec<Point> =
            thinned(&atlas.spots[storey], MAX_SURVEYED_PER_MAP).map(point).collect();
        let shown: Vec<_> = thinned(scans, MAX_SCANS_PER_MAP).collect();
        let pairs: Vec<[Point; 2]> =
            shown.iter().map(|p| [point(&p.truth), point(&p.estimate)]).collect();
        let estimates = |is_right| {
            let matching =
                shown.iter().filter(|p| p.miss.is_on_right_floor().unwrap_or(true) == is_right);
            Marks::Dots(matching.map(|p| point(&p.estimate)).collect(), 2.0)
        };
        let [x, y] = equal_axes(surveyed.iter().chain(pairs.iter().flatten()), size, is_centred);
        let truths = Marks::Dots(pairs.iter().map(|pair| pair[0]).collect(), 2.0);
        let mut series = vec![
            Series::new("surveyed", FAINT, Marks::Dots(surveyed, 1.4)),
            Series::new("", colour(9), Marks::Segments(pairs)),
            Series::new("true", colour(0), truths),
            Series::new("estimated", colour(4), estimates(true)),
        ];
        if atlas.storeys.len() > 1 {
            series.push(Series::new("estimated, on a wrong floor", colour(7), estimates(false)));
        }
        Panel { title: scans[0].truth.storey_name(), x, y, series }
    };
    let panels: Vec<Panel> = storeys.iter().take(MAX_MAPS).map(map).collect();
    let part = if storeys.len() > MAX_MAPS {
        format!(", first {MAX_MAPS} of {} floors", storeys.len())
    } else {
        String::new()
    };
    let columns = if panels.len() > 9 { 4 } else { 3 };
    (!panels.is_empty()).then(|| {
        Figure::new("positions", format!("Test positions on {title}{part}"), panels, columns, size)
    })
}

fn thinned<T>(items: &[T], most: usize) -> impl Iterator<Item = &T> {
    items.iter().step_by(items.len().div_ceil(most).max(1))
}

/// Axes around the points, on which a unit is equally long.
fn equal_axes<'a>(
    points: impl Iterator<Item = &'a Point> + Clone,
    size: (u32, u32),
    is_centred: bool,
) -> [Axis; 2] {
    let ranges =
        [extremes(points.clone().map(|point| point.0)), extremes(points.map(|point| point.1))];
    let sides = [size.0, size.1].map(f64::from);
    let units_per_pixel = (0..2)
        .map(|axis| 1.08 * (ranges[axis].1 - ranges[axis].0) / sides[axis])
        .fold(1e-6, f64::max);
    [0, 1].map(|axis| {
        let middle = ranges[axis].0.midpoint(ranges[axis].1);
        let half = units_per_pixel * sides[axis] / 2.0;
        let label =
            format!("{}{}", ["x", "y"][axis], if is_centred { " from the centre" } else { "" });
        Axis::between(&label, middle - half, middle + half)
    })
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
