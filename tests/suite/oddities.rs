//! One odd cell, row or unit changes nothing in silence.

use serde_json::Value;

use crate::support::*;

const X: usize = 10;
const Y: usize = 11;
const FLOOR: usize = 12;

/// The table with each scan's position changed. Scans count from 1.
fn moved(table: &str, change: impl Fn(usize, [f64; 2]) -> [f64; 2]) -> String {
    edited(table, |row, cells| {
        if row > 0 {
            let xy = change(row, [X, Y].map(|column| cells[column].parse().unwrap()));
            [cells[X], cells[Y]] = xy.map(|value| value.to_string());
        }
    })
}

/// Trains on these tables. Returns the metrics, and all that was printed.
fn train(lab: &Lab, train: &str, test: &str, flags: &str) -> (Value, String) {
    _ = std::fs::remove_dir_all(lab.path("run"));
    lab.write("train.csv", train);
    lab.write("test.csv", test);
    let line = format!(
        "train train.csv --test test.csv --out run {SMALL} --steps 100 --set train.precision=f32 {flags}"
    );
    let run = lab.run(&line).succeeded();
    (lab.json("run/metrics.json"), run.err + &run.out)
}

#[track_caller]
fn assert_as_good(odd: &Value, clean: &Value, metres_per_unit: f64) {
    for name in ["mean_2d", "mean_3d"] {
        let ratio = figure(&odd["test"], name) * metres_per_unit / figure(&clean["test"], name);
        assert!((ratio - 1.0).abs() < 0.03, "{name}: {ratio}");
    }
}

#[test]
fn a_position_that_its_scan_contradicts_is_named_and_set_aside() {
    let lab = Lab::new();
    let in_utm = |table: String| moved(&table, |_, [x, y]| [x + 512_000.0, y + 5_420_000.0]);
    let [survey, test] = [office(0.0, 3), office(1.5, 1)].map(in_utm);
    let (clean, _) = train(&lab, &survey, &test, "--preset knn");
    let mistakes: [fn([f64; 2]) -> [f64; 2]; 3] =
        [|_| [0.0; 2], |[x, y]| [x + 900.0, y], |[x, y]| [y, x]];
    for mistake in mistakes {
        let spoil = |table: &str| moved(table, |row, xy| if row == 21 { mistake(xy) } else { xy });
        let (odd, printed) = train(&lab, &spoil(&survey), &test, "--preset knn");
        assert_as_good(&odd, &clean, 1.0);
        assert!(
            printed.contains("Caution  positions set aside")
                && printed.contains("train.csv, line 22"),
            "{printed}"
        );

        let (odd, printed) = train(&lab, &survey, &spoil(&test), "--preset knn");
        assert!(odd["test_scans"] == 39 && figure(&odd["test"], "mean_2d") < 3.0, "{odd}");
        assert!(printed.contains("test.csv, line 22"), "{printed}");
        let again: Value = serde_json::from_str(&lab.ok("evaluate run test.csv --json")).unwrap();
        assert_eq!(again, odd["test"]);
    }
}

#[test]
fn many_scans_with_no_fix_leave_a_survey_in_degrees() {
    let lab = Lab::new();
    let table = moved(&office(0.0, 3), |row, [x, y]| {
        if row % 3 == 0 { [0.0; 2] } else { [20.0 + x * 1.4e-5, 50.0 + y * 9e-6] }
    });
    lab.write("a.csv", table.replace("x,y", "lon,lat"));
    let found = lab.inspect("a.csv");
    assert_eq!(found["units"]["degrees"], true);
    assert_eq!([&found["train"]["positions"], &found["train"]["unlabelled_scans"]], [40, 40]);
}

#[test]
fn a_second_campus_is_kept_and_a_second_origin_is_refused() {
    let lab = Lab::new();
    let is_far = |row: usize| row > 0 && (row - 1) % 60 < 15;
    let shifted =
        moved(&office(0.0, 3), |row, [x, y]| if is_far(row) { [x + 9000.0, y] } else { [x, y] });
    lab.write("a.csv", &shifted);
    lab.fails("inspect a.csv", 1, &["line 2", "different origins", "--trust-positions"]);
    assert_eq!(lab.inspect("a.csv --trust-positions")["train"]["positions"], 40);

    // The far positions hear access points of their own, and one that travels with the surveyor.
    let campus = edited(&shifted, |row, cells| {
        let own: Vec<String> = match row {
            0 => (0..10).map(|index| format!("WAP{index}")).collect(),
            _ if is_far(row) => cells.splice(..10, vec!["100".to_owned(); 10]).collect(),
            _ => vec!["100".into(); 10],
        };
        cells.extend(own);
        cells.push(if row == 0 { "WAP99" } else { "-35" }.into());
    });
    lab.write("a.csv", &campus);
    assert_eq!(lab.inspect("a.csv")["train"]["positions"], 40);
    let in_degrees = moved(&campus, |_, [x, y]| [20.0 + x * 1e-4, 50.0 + y * 1e-4]);
    lab.write("a.csv", in_degrees.replace("x,y", "lon,lat"));
    assert_eq!(lab.inspect("a.csv")["units"]["degrees"], true);
}

#[test]
fn stray_readings_leave_the_model_as_it_would_be_without_them() {
    let lab = Lab::new();
    let [survey, test] = [office(0.0, 3), office(1.5, 1)];
    train(&lab, &survey, &test, "");
    let expected = lab.read("run/predictions.csv");

    let one_weak_level = survey.replacen(",100,", ",-140,", 1);
    let passing_phones = edited(&survey, |row, cells| {
        cells.extend((0..1200).map(|phone| match row {
            0 => format!("02:00:00:ff:{:02x}:{:02x}", phone / 256, phone % 256),
            _ if phone / 10 + 1 == row => format!("-{}", 45 + phone % 50),
            _ => String::new(),
        }));
    });
    for (table, note) in
        [(one_weak_level, "far weaker than the rest"), (passing_phones, "left out: 1200")]
    {
        let (_, printed) = train(&lab, &table, &test, "");
        assert!(printed.contains(note) && lab.ok("inspect train.csv").contains(note), "{printed}");
        assert_eq!(lab.read("run/predictions.csv"), expected);
    }
}

#[test]
fn the_unit_of_the_coordinates_changes_no_answer() {
    let lab = Lab::new();
    let tables = [office(0.0, 3), office(1.5, 1)];
    let scaled = |per_metre: f64, names: &str| {
        tables.each_ref().map(|table| {
            moved(table, |_, xy| xy.map(|value| value * per_metre)).replace("x,y", names)
        })
    };
    let (clean, printed) = train(&lab, &tables[0], &tables[1], "");
    assert!(!printed.contains("Caution"), "{printed}");
    for per_metre in [100.0, 1000.0, 0.001, 37.0] {
        let [survey, test] = scaled(per_metre, "x,y");
        let (odd, printed) = train(&lab, &survey, &test, "");
        assert_as_good(&odd, &clean, 1.0 / per_metre);
        assert!(printed.contains("Caution  errors are in the survey's own units"), "{printed}");
        let radii = numbers(&lab.csv("run/predictions.csv"), "radius_90");
        assert!(radii.iter().all(|radius| (1.0..30.0).contains(&(radius / per_metre))));
    }

    // With the unit named, errors are in metres and positions in the training data's unit.
    let [survey, _] = scaled(100.0, "x (cm),y (cm)");
    let [_, test] = scaled(1000.0, "x_mm,y_mm");
    assert_as_good(&train(&lab, &survey, &test, "").0, &clean, 1.0);
    assert_eq!(lab.csv("run/predictions.csv")[0]["true_x"], "150.0000");
    let [survey, test] = scaled(100.0, "x,y");
    assert_as_good(&train(&lab, &survey, &test, "--coordinates cm").0, &clean, 1.0);
}

#[test]
fn a_test_file_on_which_figures_would_be_meaningless_is_refused() {
    let lab = Lab::with_survey();
    lab.train("good", "--preset knn");
    let test = lab.read("test.csv");
    let renamed = |name: fn(&str) -> String| {
        edited(&test, |row, cells| {
            cells[FLOOR] = if row == 0 { "floor".into() } else { name(&cells[FLOOR]) }
        })
    };
    let cases = [
        (renamed(|floor| format!("F{floor}")), "floor `F0`"),
        (renamed(|floor| if floor == "0" { "Ground" } else { "First" }.into()), "spell them alike"),
        (moved(&test, |_, [x, y]| [y, x]), "swapped"),
        (moved(&test, |_, [x, y]| [x + 900.0, y]), "far outside"),
        (moved(&test, |_, xy| xy.map(|value| 100.0 * value)), "unit"),
        (moved(&test, |_, xy| xy.map(|value| value / 100.0)), "unit"),
    ];
    for (table, reason) in cases {
        lab.write("bad.csv", table);
        lab.fails("train train.csv --test bad.csv --out run", 1, &[reason]);
        lab.fails("evaluate good bad.csv", 1, &[reason]);
    }
    lab.fails("train train.csv --test train.csv --out run", 1, &["are training scans"]);
    lab.write("rounded.csv", moved(&lab.read("train.csv"), |_, [x, y]| [x + 0.004, y]));
    lab.fails("train train.csv --test rounded.csv --out run", 1, &["are training scans"]);
    lab.write("mixed.csv", lab.read("train.csv").replace(",1,phone-0", ",F1,phone-0"));
    lab.fails("train mixed.csv --out run", 1, &["line 63", "`F1`"]);

    let in_degrees = |table: &str, origin: [f64; 2]| {
        moved(table, |_, [x, y]| [origin[0] + x * 1.4e-5, origin[1] + y * 9e-6])
    };
    for origin in [[20.0, 50.0], [120.0, 30.0]] {
        lab.write("a.csv", in_degrees(&office(0.0, 2), origin).replace("x,y", "lon,lat"));
        lab.write("b.csv", in_degrees(&test, origin).replace("x,y", "lat,lon"));
        lab.fails("train a.csv --test b.csv --out run", 1, &["swapped"]);
    }
    lab.fails("train b.csv --out run", 1, &["swapped"]);
    assert!(!lab.path("run").exists());
}

#[test]
fn lesser_oddities_stand_beside_the_figures() {
    let lab = Lab::new();
    let survey = office(0.0, 2);
    let copies: String = survey.lines().skip(1).take(3).map(|line| format!("{line}\n")).collect();
    let test = edited(&office(1.5, 1), |row, cells| {
        if row > 38 {
            cells[FLOOR] = "2".into();
        }
    });
    train(&lab, &survey, &(test + &copies), "--preset knn");
    lab.write("plan.toml", "datasets = ['run/dataset.toml']\nmethods = ['nn1']\n");
    let texts = [
        lab.ok("train --resume --out run"),
        lab.read("run/report.html"),
        lab.ok("bench plan.toml --out bench"),
        lab.read("bench/summary.md"),
    ];
    for text in texts {
        assert!(
            text.contains("unsurveyed floor 2: 2") && text.contains("also training scans: 3"),
            "{text}"
        );
    }
}

#[test]
fn test_labels_or_names_that_do_not_match_are_cautioned_against() {
    let lab = Lab::new();
    let survey = office(0.0, 2);
    let test = office(1.5, 1);
    let cases = [
        (moved(&test, |_, [x, y]| [x + 9.0, y]), "shifted"),
        (moved(&test, |_, [x, y]| [x, 13.5 - y]), "mirrored"),
        (test.replacen(":0a:0", ":0b:0", 6), "does not know"),
    ];
    for (table, caution) in cases {
        let (metrics, _) = train(&lab, &survey, &table, "--preset knn");
        assert!(metrics["cautions"].to_string().contains(caution), "{caution}: {metrics}");
        assert!(lab.ok("evaluate run test.csv").contains(caution));
    }
}

#[test]
fn a_placeholder_is_told_from_a_true_position_at_the_origin() {
    let lab = Lab::new();
    lab.ok("simulate campus");
    // The first position is at 2,2, and buildings are left out so that a floor spans the campus.
    let with_no_fix_every = |nth: usize| {
        edited(&lab.read("campus/train.csv"), |row, cells| {
            cells.truncate(111);
            for cell in cells[108..110].iter_mut().filter(|_| row > 0) {
                *cell = if row % nth == 0 { 0.0 } else { cell.parse::<f64>().unwrap() - 2.0 }
                    .to_string();
            }
        })
    };
    lab.write("a.csv", with_no_fix_every(usize::MAX));
    assert_eq!(lab.inspect("a.csv")["train"]["unlabelled_scans"], 0);
    lab.write("a.csv", with_no_fix_every(10));
    assert!(figure(&lab.inspect("a.csv")["train"], "unlabelled_scans") >= 324.0);
}

#[test]
fn leading_zeros_do_not_make_another_building() {
    let lab = Lab::new();
    let in_building = |table: String, name: fn(usize) -> &'static str| {
        edited(&table, |row, cells| {
            cells.push(if row == 0 { "building" } else { name(row) }.into())
        })
    };
    let survey = in_building(office(0.0, 2), |row| ["01", "1"][row % 2]);
    let (metrics, _) =
        train(&lab, &survey, &in_building(office(1.5, 1), |_| "001"), "--preset knn");
    assert_eq!(metrics["test"]["building_pct"], 100.0);
    assert_eq!(lab.inspect("train.csv")["train"]["positions"], 40);
}

#[test]
fn held_out_scans_keep_their_numbers() {
    let lab = Lab::new();
    lab.write("data/train/monday.csv", office(0.0, 2));
    lab.write("data/train/friday.csv", office(1.5, 1));
    lab.write("both.toml", "train = ['data/train/monday.csv', 'data/train/friday.csv']");
    for (data, out) in [("data/train/monday.csv", "one"), ("both.toml", "two")] {
        lab.ok(&format!("train {data} --preset nn1 --out {out}"));
        let predictions = lab.csv(&format!("{out}/predictions.csv"));
        assert!(predictions.len() >= 16);
        for row in predictions {
            let file = row.get("file").map_or("monday.csv", String::as_str);
            let scan =
                &lab.csv(&format!("data/train/{file}"))[row["scan"].parse::<usize>().unwrap() - 1];
            for column in ["x", "y", "floor"] {
                assert_eq!(scan[column].parse::<f64>(), row[&format!("true_{column}")].parse());
            }
        }
    }
    let printed = rows(&lab.ok("predict two both.toml"));
    assert_eq!([&printed[80]["scan"], &printed[80]["file"]], ["1", "friday.csv"]);
}

#[test]
fn every_model_tells_strange_scans_from_those_of_a_weaker_phone() {
    let lab = Lab::new();
    lab.ok("simulate campus");
    let test = lab.read("campus/test.csv");
    let with_levels = |change: &dyn Fn(&mut [String])| {
        edited(&test, |row, cells| {
            if row > 0 {
                change(&mut cells[..108])
            }
        })
    };
    let weaken = |cells: &mut [String]| {
        cells
            .iter_mut()
            .filter(|cell| *cell != "100")
            .for_each(|cell| *cell = (cell.parse::<i32>().unwrap() - 10).to_string());
    };
    lab.write("weaker.csv", with_levels(&weaken));
    lab.write(
        "strange.csv",
        with_levels(&|cells| {
            let levels = cells.to_vec();
            (0..108).for_each(|column| cells[column] = levels[column * 41 % 108].clone());
        }),
    );
    lab.write("faint.csv", "02:00:00:00:00:00,02:00:00:00:00:01\n-97,-98\n");
    for (preset, most_passing) in [
        ("fast", 10),
        ("network", 40),
        ("no-autoencoder", 75),
        ("knn", 10),
        ("nn1", 10),
        ("centroid", 40),
    ] {
        lab.ok(&format!("train campus --preset {preset} --steps 300 --set baseline=false --threads 1 --out {preset}"));
        let percent_ok = |file: &str| {
            let answers = rows(&lab.ok(&format!("predict {preset} {file} --threads 1")));
            100 * answers.iter().filter(|row| row["status"] == "ok").count() / answers.len()
        };
        assert!(percent_ok("weaker.csv") >= 80, "{preset}");
        assert!(
            percent_ok("strange.csv") <= most_passing,
            "{preset}: {}",
            percent_ok("strange.csv")
        );
        assert!(lab.ok(&format!("predict {preset} faint.csv")).ends_with("no-signal\n"));
    }
}

#[test]
fn settings_are_honoured() {
    let lab = Lab::with_survey();
    lab.train(
        "hard",
        "--steps 5 --set head.spread_m=0 --set blend.share=0 --set head.most_places=12",
    );
    assert_eq!(lab.json("hard/model.json")["places"]["spread_m"], 0.0);

    let knn = "--set knn.k=2 --set knn.distance=euclidean";
    let baseline = lab.train("network", &format!("--steps 5 --set baseline=true {knn}"));
    assert_eq!(baseline["knn"]["k"], 2);
    assert_eq!(
        baseline["baseline"]["mean_2d"],
        lab.train("knn", &format!("--preset knn {knn}"))["test"]["mean_2d"]
    );
}

#[test]
fn validation_scores_a_scan_with_no_signal_at_the_middle_of_the_survey() {
    let lab = Lab::new();
    // Each position hears one access point of its own, so a held-out one hears nothing known.
    let mut table = "scan,bssid,rssi,x,y\n".to_owned();
    for scan in 0..41 {
        table += &format!("{scan},AP{scan},-50,{scan},0\n{scan},AP{},-60,{scan},0\n", scan + 100);
    }
    lab.write("a.csv", table);
    lab.ok("train a.csv --preset knn --out run --set data.test_fraction=0 --set data.validation_fraction=0.5");
    // From the middle no position is much over 20 off, and from the first the furthest is 40.
    let validation = &lab.json("run/metrics.json")["validation"];
    assert!(figure(validation, "p95_2d") < 26.0, "{validation}");
}
