//! Checks on the public data sets in `$LATENTLOC_DATA`.

use crate::{export::assert_onnx_agrees, support::*};

#[test]
fn public_sets_are_read_as_their_publishers_count_them() {
    let Some(data) = needs("LATENTLOC_DATA") else { return };
    let sets = [
        ("uji", 19_937, 1111, 520),
        ("tampere", 697, 3951, 992),
        ("tut1", 1476, 490, 309),
        ("tut6", 3116, 7269, 652),
        ("dsi1", 1369, 348, 157),
        ("lib1", 576, 3120, 174),
        ("sod-cetc331", 955, 840, 52),
        ("sod-hcxy", 11_370, 860, 347),
        ("ilc-site1", 7518, 1785, 3891),
        ("uminho", 2360, 8760, 199),
        ("formats/UJIIndoorLoc.zip", 19_937, 1111, 520),
        ("formats/ipin2016", 927, 702, 168),
        ("formats/uexb1", 417, 102, 30),
        ("formats/UTS_test.csv.gz", 388, 0, 589),
        ("formats/wifi_localization.txt", 2000, 0, 7),
        ("formats/iBeacon_RSSI_Labeled.csv", 1420, 0, 13),
        ("mnist", 10_000, 0, 784),
    ];
    let lab = Lab::new();
    let readings =
        [("uji", 358_763), ("formats/iBeacon_RSSI_Labeled.csv", 2028), ("formats/uexb1", 7451)];
    for (name, train, test, access_points) in sets {
        assert!(
            data.join(name).exists(),
            "$LATENTLOC_DATA has no {name}; add it, or unset the variable"
        );
        let found = lab.inspect(&format!("'{}'", data.join(name).display()));
        let counts =
            [&found["train"]["scans"], &found["test"]["scans"], &found["train"]["access_points"]];
        assert_eq!(
            counts.map(|count| count.as_u64().unwrap_or(0)),
            [train, test, access_points],
            "{name}"
        );
        assert!(
            readings.iter().all(|&(set, count)| set != name || found["train"]["readings"] == count),
            "{name}"
        );
    }
}

fn train_on_uji(flags: &str) -> Option<(Lab, serde_json::Value)> {
    let data = needs("LATENTLOC_DATA")?;
    let lab = Lab::new();
    let output =
        lab.command(&format!("train uji --out run {flags}")).env("LATENTLOC_DATA", data).output();
    Finished::from(output.unwrap()).succeeded();
    let test = lab.json("run/metrics.json")["test"].clone();
    Some((lab, test))
}

#[test]
fn nearest_neighbours_agree_with_an_independent_implementation() {
    let cases =
        [("powed", "sorensen", 11, 2, true, 6.47), ("positive", "euclidean", 5, 1, false, 8.69)];
    for (representation, distance, k, power, same_floor, expected) in cases {
        let flags = format!(
            "--preset knn --set knn.representation={representation} --set knn.distance={distance} --set knn.k={k} \
             --set knn.weight_power={power} --set knn.same_floor={same_floor}"
        );
        let Some((_, test)) = train_on_uji(&flags) else { return };
        assert!((figure(&test, "mean_2d") - expected).abs() < 0.03, "{test}");
    }
}

#[test]
fn the_default_model_is_accurate_calibrated_and_exportable_on_uji() {
    let Some((lab, test)) = train_on_uji("--threads 1") else { return };
    assert!(
        figure(&test, "mean_2d") < 5.85 && figure(&test, "building_floor_pct") > 95.3,
        "{test}"
    );
    assert!((85.0..96.0).contains(&figure(&test, "coverage_90")), "{test}");
    let mut predictions = lab.csv("run/predictions.csv");
    assert!(
        20 * predictions.iter().filter(|row| row["status"] != "ok").count() < predictions.len()
    );
    predictions.sort_by_key(|row| (1000.0 * row["radius_90"].parse::<f64>().unwrap_or(1e6)) as u64);
    let errors = numbers(&predictions, "error");
    assert!(2.0 * mean(errors[..277].to_vec()) < mean(errors[834..].to_vec()));

    let files = needs("LATENTLOC_DATA").unwrap().join("uji").read_dir().unwrap();
    let scans = files
        .map(|file| file.unwrap().path())
        .find(|path| path.to_string_lossy().contains("validationData"));
    assert_onnx_agrees(&lab, "run", scans.unwrap().to_str().unwrap());
}
