//! The sparse search against the definitions of the distances.

use latentloc::{locate::Index, settings::Distance, survey::Scans};
use rand::{Rng, SeedableRng};

use crate::support::*;

#[test]
fn the_search_matches_brute_force_and_breaks_ties_by_row() {
    let mut rng = rand_pcg::Pcg64::seed_from_u64(1);
    // Small whole values make many exact ties.
    let mut table = |rows| -> Vec<[f64; 6]> {
        (0..rows).map(|_| [0; 6].map(|_| f64::from(rng.random_range(-2..3).max(0)))).collect()
    };
    let (rows, queries) = (table(300), table(40));
    let sparse = |rows: &[[f64; 6]]| -> Scans {
        rows.iter().map(|row| (0..).zip(row.map(|v| v as f32)).filter(|r| r.1 > 0.0)).collect()
    };
    for distance in [Distance::Euclidean, Distance::Manhattan, Distance::Sorensen] {
        let between = |a: &[f64; 6], b: &[f64; 6]| {
            let sum = |term: fn(f64, f64) -> f64| {
                a.iter().zip(b).map(|(a, b)| term(a + 0.5, b + 0.5)).sum::<f64>()
            };
            match distance {
                Distance::Euclidean => sum(|a, b| (a - b).powi(2)).sqrt(),
                Distance::Manhattan => sum(|a, b| (a - b).abs()),
                Distance::Sorensen => sum(|a, b| (a - b).abs()) / sum(|a, b| a + b),
            }
        };
        let found = Index::new(sparse(&rows), 6, 0.5, distance).search(&sparse(&queries), 7);
        for (query, found) in queries.iter().zip(found) {
            let mut expected: Vec<_> =
                rows.iter().map(|row| between(query, row)).enumerate().collect();
            expected.sort_by(|a, b| a.1.total_cmp(&b.1));
            assert_eq!(
                found.iter().map(|near| (near.row, near.distance)).collect::<Vec<_>>(),
                expected[..7]
            );
        }
    }
}

#[test]
fn tuned_neighbours_answer_the_same_at_any_thread_count() {
    let lab = Lab::new();
    for threads in [1, 3] {
        lab.ok(&format!("train demo --preset knn --threads {threads} --out run{threads}"));
    }
    assert_eq!(lab.read("run1/predictions.csv"), lab.read("run3/predictions.csv"));
}
