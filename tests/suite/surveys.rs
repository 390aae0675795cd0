//! Surveys of every kind and awkward size train, or are refused with a reason.

use crate::support::*;

fn train(lab: &Lab, table: String, flags: &str) -> serde_json::Value {
    _ = std::fs::remove_dir_all(lab.path("run"));
    lab.write("a.csv", table);
    lab.ok(&format!("train a.csv --out run --steps 150 {SMALL} {flags}"));
    lab.json("run/metrics.json")
}

fn header(lab: &Lab) -> String {
    lab.ok("predict run a.csv").lines().next().unwrap().into()
}

#[test]
fn one_file_has_whole_positions_held_out() {
    let lab = Lab::new();
    let metrics = train(&lab, office(0.0, 3), "--column device=ignore");
    assert!(
        metrics["split"].as_str().unwrap().contains("24 scans: 8 whole positions"),
        "{metrics}"
    );
    let learnt = lab.json("run/model.json")["atlas"]["positions"].as_array().unwrap().clone();
    assert_eq!(learnt.len(), 32);
    for row in lab.csv("run/predictions.csv") {
        let xy = ["true_x", "true_y"].map(|column| row[column].parse::<f64>().unwrap());
        assert!(
            !learnt
                .iter()
                .any(|spot| spot["xy"] == serde_json::json!(xy)
                    && spot["floor"] == row["true_floor"])
        );
    }
}

#[test]
fn room_names_stay_text_everywhere() {
    let lab = Lab::new();
    let rooms = ["=1+1", "<script>&", "café 会议室", "-1"];
    let table = edited(&office(0.0, 4), |row, cells| {
        cells.truncate(10);
        cells.push(if row == 0 { "room" } else { rooms[(row - 1) / 40] }.into());
    });
    let metrics = train(&lab, table, "");
    assert!(metrics["split"].as_str().unwrap().contains("contiguous blocks"));
    assert!(
        figure(&metrics["test"], "room_pct") > 50.0 && metrics["test"].get("mean_2d").is_none(),
        "{metrics}"
    );
    let printed = rows(&lab.ok("predict run a.csv"));
    assert_eq!(
        [0, 40, 80, 159].map(|row| &*printed[row + 2 * usize::from(row < 159)]["room"]),
        ["'=1+1", rooms[1], rooms[2], "-1"]
    );
    assert_eq!(header(&lab), "scan,room,radius_90,status");
    for file in ["run/report.html", "run/confusion.svg", "run/latent.svg"] {
        let text = lab.read(file);
        assert!(
            !text.contains("<script")
                && text.contains("&lt;script")
                && text.contains(rooms[2])
                && !text.contains("'=1+1"),
            "{file}"
        );
    }
}

#[test]
fn degrees_give_errors_in_metres_and_answers_in_degrees() {
    let lab = Lab::new();
    let in_metres = figure(&train(&lab, office(0.0, 2), "--preset knn")["test"], "mean_2d");
    let table = edited(&office(0.0, 2), |row, cells| {
        let degrees = |cell: &str, origin: f64, metres: f64| {
            (origin + cell.parse::<f64>().unwrap() / metres).to_string()
        };
        (cells[10], cells[11]) = match row {
            0 => ("Longitude".into(), "Latitude".into()),
            _ => (degrees(&cells[10], 10.0, 55_800.0), degrees(&cells[11], 60.0, 111_412.0)),
        };
    });
    let in_degrees = figure(&train(&lab, table, "--preset knn")["test"], "mean_2d");
    assert!(
        in_metres > 0.5 && (in_degrees - in_metres).abs() < 0.01,
        "{in_degrees} and {in_metres}"
    );
    assert!(
        numbers(&lab.csv("run/predictions.csv"), "y")
            .iter()
            .all(|latitude| (60.0..60.001).contains(latitude))
    );
}

#[test]
fn floors_may_be_absent_or_any_text() {
    let lab = Lab::new();
    train(&lab, edited(&office(0.0, 2), |_, cells| cells.truncate(12)), "");
    assert_eq!(header(&lab), "scan,x,y,radius_90,status");
    for names in [["Ground", "Mezzanine"], ["-1", "0.5"]] {
        let table = edited(&office(0.0, 2), |row, cells| {
            cells[12] = if row == 0 { "floor" } else { names[(row - 1) / 40] }.into()
        });
        assert!(figure(&train(&lab, table, "")["test"], "building_floor_pct") > 80.0);
        let printed = rows(&lab.ok("predict run a.csv"));
        assert_eq!([&printed[14]["floor"], &printed[54]["floor"]], names);
    }
}

#[test]
fn unlabelled_scans_train_the_autoencoder() {
    let lab = Lab::new();
    let partly = edited(&office(0.0, 4), |row, cells| {
        cells[10..13].iter_mut().filter(|_| row % 2 == 1).for_each(String::clear)
    });
    assert!(figure(&train(&lab, partly, "")["test"], "mean_2d") < 5.0);

    train(&lab, edited(&office(0.0, 4), |_, cells| cells.truncate(10)), "");
    assert_eq!(rows(&lab.ok("encode run a.csv"))[0].len(), 1 + 16);
    assert_eq!(rows(&lab.ok("reconstruct run a.csv")).len(), 160);
    lab.fails("predict run a.csv", 1, &["no labels"]);
    lab.fails("train a.csv --preset knn", 1, &["no scan has a label"]);
}

#[test]
fn awkward_sizes_train() {
    let lab = Lab::new();
    let three = "AP1,AP2,x,y\n-40,-80,0,0\n-60,-60,5,0\n-80,-40,10,0\n";
    assert_eq!(train(&lab, three.into(), "")["test_scans"], 1);
    let on_a_line =
        edited(&office(0.0, 1), |row, cells| cells[11] = if row == 0 { "y" } else { "3" }.into());
    train(&lab, on_a_line, "");
    assert_eq!(numbers(&lab.csv("run/predictions.csv"), "y")[..2], [3.0; 2]);
    // Three batches of 13 leave one scan of the 40 over.
    train(&lab, office(0.0, 1), "--batch-size 13 --set data.test_fraction=0");
    train(&lab, office(0.0, 1), "--batch-size 1");

    let lopsided = edited(&office(0.0, 10), |row, cells| cells.retain(|_| row <= 202));
    train(&lab, lopsided, "--set data.test_fraction=0");
    assert_eq!(rows(&lab.ok("predict run a.csv"))[201]["floor"], "1");
}

#[test]
fn surveys_with_nothing_to_learn_are_refused() {
    let lab = Lab::new();
    let cases = [
        ("AP1,AP2,x,y\n-40,-80,1,1\n-41,-81,1,1\n-42,-82,1,1\n", "all from one position"),
        ("AP1,AP2,room\n-40,-80,a\n-41,-81,a\n-42,-82,a\n", "all from one position or room"),
        ("AP1,AP2,x,y\n100,100,1,1\n100,100,2,2\n100,100,3,3\n", "hears any access point"),
    ];
    for (table, reason) in cases {
        lab.write("a.csv", table);
        lab.fails("train a.csv --out run", 1, &[reason]);
        assert!(!lab.path("run").exists());
    }
}

#[test]
fn more_positions_than_the_cap_are_clustered() {
    let lab = Lab::new();
    let metrics = train(&lab, office(0.0, 2), "--set head.most_places=12");
    let places = lab.json("run/model.json")["places"]["positions"].as_array().unwrap().len();
    assert!(
        (6..=12).contains(&places) && figure(&metrics["test"], "mean_2d") < 6.0,
        "{places} {metrics}"
    );
}
