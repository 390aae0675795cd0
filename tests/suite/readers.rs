//! Files as people have them: what is understood, what is asked for, and what is refused.

use crate::support::*;

fn counts(lab: &Lab, arguments: &str) -> [f64; 3] {
    ["scans", "access_points", "readings"]
        .map(|name| figure(&lab.inspect(arguments)["train"], name))
}

fn with_marker(marker: &str) -> String {
    edited(&office(0.0, 2), |_, cells| {
        cells.iter_mut().filter(|cell| *cell == "100").for_each(|cell| *cell = marker.into())
    })
}

#[test]
fn every_way_of_saying_not_heard_gives_the_same_readings() {
    let lab = Lab::new();
    lab.write("a.csv", with_marker("100"));
    let expected = counts(&lab, "a.csv");
    assert!(expected[2] < 750.0);
    for marker in
        ["", "NA", "NaN", "0", "0.0", "-1", "-200", "-100", "-105", "-110", "127", "+100", "null"]
    {
        lab.write("a.csv", with_marker(marker));
        assert_eq!(counts(&lab, "a.csv"), expected, "{marker}");
    }
}

/// The office with one cell of each of `rows` replaced, in a column that hears every scan.
fn with_cells(rows: std::ops::Range<usize>, value: impl Fn(usize) -> String) -> String {
    edited(&office(0.0, 2), |row, cells| {
        if rows.contains(&row) {
            cells[2] = value(row);
        }
    })
}

#[test]
fn zero_is_a_reading_only_beside_levels_nearly_as_strong() {
    let lab = Lab::new();
    lab.write("a.csv", office(0.0, 2));
    let [_, _, readings] = counts(&lab, "a.csv");
    lab.write("a.csv", with_cells(5..6, |_| "-100".into()));
    assert_eq!(counts(&lab, "a.csv")[2], readings);
    lab.write("a.csv", with_cells(5..6, |_| "0".into()));
    assert_eq!(counts(&lab, "a.csv")[2], readings - 1.0);
    assert!(lab.ok("inspect a.csv").contains("impossible levels (0), taken as not heard: 1"));
    lab.write("a.csv", with_cells(5..11, |row| (5 - row as i32).to_string()));
    assert_eq!(counts(&lab, "a.csv")[2], readings);

    lab.write("a.csv", with_cells(5..50, |row| if row < 10 { "-3" } else { "0" }.into()));
    lab.fails("inspect a.csv", 1, &["line 11", "--not-heard=0"]);
    assert_eq!(counts(&lab, "a.csv --not-heard none")[2], readings);
    assert_eq!(counts(&lab, "a.csv --not-heard 0")[2], readings - 40.0);
}

#[test]
fn a_marker_that_starts_late_in_a_file_is_found_by_every_command() {
    let lab = Lab::with_survey();
    lab.train("run", "--preset nn1");
    let clean = office(0.0, 40);
    lab.write("clean.csv", &clean);
    let expected = lab.ok("predict run clean.csv");
    for marker in ["0", "-1", "-100", "-110", "127", ""] {
        let joined = edited(&clean, |row, cells| {
            cells
                .iter_mut()
                .filter(|cell| row > 1200 && *cell == "100")
                .for_each(|cell| *cell = marker.into());
        });
        // The second log still has its header.
        let mut lines: Vec<&str> = joined.lines().collect();
        lines.insert(1201, lines[0]);
        lab.write("joined.csv", lines.join("\n"));
        assert_eq!(counts(&lab, "joined.csv"), counts(&lab, "clean.csv"), "{marker}");
        assert_eq!(lab.ok("predict run joined.csv"), expected, "{marker}");
        let piped = lab
            .program("sh")
            .args(["-c", "cat joined.csv | \"$0\" predict run -", BINARY])
            .output();
        assert_eq!(Finished::from(piped.unwrap()).succeeded().out, expected, "{marker}");
    }
}

#[test]
fn a_few_corrupt_cells_are_reported_and_many_are_refused() {
    let lab = Lab::new();
    lab.write("a.csv", with_cells(3..5, |row| ["440", "127"][row % 2].into()));
    assert_eq!(lab.inspect("a.csv")["train"]["impossible_levels"], 2);
    lab.write("a.csv", with_cells(41..81, |row| (20 + row / 2).to_string()));
    lab.fails("inspect a.csv", 1, &["line 42", "40 levels are positive"]);
}

#[test]
fn levels_with_no_sign_are_read_once_that_is_said() {
    let lab = Lab::with_survey();
    lab.train("signed", "--preset nn1");
    for file in ["train.csv", "test.csv"] {
        lab.write(file, lab.read(file).replace(",-", ",").replace("\n-", "\n"));
    }
    lab.fails("inspect train.csv", 1, &["every level is positive", "--unsigned-levels"]);
    lab.train("unsigned", "--preset nn1 --unsigned-levels");
    assert_eq!(lab.read("unsigned/predictions.csv"), lab.read("signed/predictions.csv"));
    assert_eq!(
        lab.ok("predict unsigned test.csv"),
        lab.ok("predict signed test.csv --unsigned-levels")
    );
}

#[test]
fn label_columns_are_not_taken_for_access_points() {
    let lab = Lab::new();
    lab.write("a.csv", ",Pos X (m),WAP1,mag_z,WAP2,Pos Y (m),Storey,note\n0,-45,-50,-41,100,-60,-1,hi\n1,-46,-51,-42,-70,-61,0.5,\n");
    let train = &lab.inspect("a.csv")["train"];
    assert_eq!(train["access_points"], 2);
    assert_eq!(
        train["files"][0]["ignored_columns"],
        serde_json::json!(["column 1", "mag_z", "note"])
    );
    assert_eq!(train["floors"][0]["name"], "floor -1");
    assert_eq!(counts(&lab, "a.csv --column mag_z=access-point")[1], 3.0);

    lab.write("b.csv", "eduroam,Guest WiFi,heading,room\n-50,100,0,a\n-55,-70,0,b\n");
    assert_eq!(counts(&lab, "b.csv"), [2.0, 2.0, 3.0]);
}

#[test]
fn what_cannot_be_inferred_is_asked_for_by_name() {
    let lab = Lab::new();
    let cases = [
        ("-50,-60,1.5,2.5\n-55,-65,3.5,4.5\n", "--column 3=x", "--column 3=x --column 4=y"),
        ("AP1,x,north_south\n-50,1,2\n", "only one of x and y", "--column north_south=y"),
        ("AP1,lon,lat\n-50,3,4\n-60,20,30\n", "--coordinates", "--coordinates metres"),
        (
            "AP1,x,y\n-50,10.0001,60.0001\n-60,10.0002,60.0003\n",
            "--coordinates",
            "--coordinates degrees",
        ),
        (
            "AP1,x,y,z\n-50,1,1,0.9\n-60,2,2,1.3\n-70,3,3,4.4\n",
            "--floor-height",
            "--floor-height 3.5",
        ),
        ("bssid,rssi,visit\naa,-50,1\naa,-60,2\n", "--column NAME=scan", "--column visit=scan"),
        ("AP1,x,y,lon,lat\n-50,1,2,8.0001,47.0001\n", "two pairs", "--column lon=x"),
        (
            "-60,-70,-25.5,-31.25\n-70,-60,-30.5,-33.75\n",
            "--column 3=x",
            "--column 3=x --column 4=y",
        ),
    ];
    for (table, question, answer) in cases {
        lab.write("a.csv", table);
        lab.fails("inspect a.csv", 1, &[question]);
        lab.ok(&format!("inspect a.csv {answer}"));
    }
}

#[test]
fn a_dataset_toml_answers_and_is_saved_with_the_run() {
    let lab = Lab::new();
    let rename = |table: String| table.replace("x,y,", "across,along,");
    lab.write("data/monday.csv", rename(with_marker("-95")));
    lab.write("data/friday.csv", rename(office(1.0, 1)));
    lab.fails("inspect data", 1, &["cannot tell which files", "monday.csv"]);
    let description = "train = ['monday.csv', 'friday.csv']\n[read]\nnot_heard = -95\ncolumns = { across = 'x', along = 'y' }\n";
    lab.write("data/dataset.toml", description);
    lab.ok(&format!("train data --out run --steps 5 {SMALL}"));
    assert_eq!(counts(&lab, "run/dataset.toml"), counts(&lab, "data"));
    assert!(lab.ok("evaluate run data/friday.csv").contains("mean_2d"));
}

#[test]
fn bad_input_is_refused_with_its_place_and_nothing_written() {
    let lab = Lab::new();
    let packed = gzipped(office(0.0, 20).as_bytes());
    let archive = zipped(&[("train.csv", b"AP1,room\n-50,a\n")]);
    let jittered = (0..12).fold("time,bssid,rssi\n".to_owned(), |text, row| {
        format!("{text}{},ap{row},-50\n", row.max(1))
    });
    let wide = format!("{}\n{}\n", vec!["a"; 200_000].join(","), vec!["-50"; 200_000].join(","));
    let cases: [(&str, &[u8], &[&str]); 21] = [
        ("a.csv", b"AP1,AP2,room\n-50,-60,a\n-50,-60,\"b\n-51,-61,c\n", &["line 3", "quote"]),
        ("a.csv", jittered.as_bytes(), &["nearly one each"]),
        ("a.csv", b"", &["no scans"]),
        ("a.csv", b"AP1,AP2,x,y\n", &["no scans"]),
        ("a.csv", b"AP1,AP2,x,y\r\n-50,-60,1,2\r\n\r\n-50,1,2\r\n", &["line 4", "3 cells"]),
        ("a.csv", b"AP1,AP2,x,y\n-50,-60,1,2\n-50,-7o,1,2", &["line 3", "column 2", "AP2", "-7o"]),
        ("a.csv", b"AP1,ap1,x,y\n-50,-60,1,2\n", &["`ap1` is repeated"]),
        ("a.csv", b"AP1,x,y,X\n-50,1,2,3\n", &["second column"]),
        ("a.csv", b"AP1,AP2,x,y\n55,70,1,2\n", &["line 2", "55 cannot be a level in dBm"]),
        ("a.csv", b"AP1,AP2,AP3\n-0.5,-0.7,-0.2\n", &["cannot be dBm"]),
        ("a.csv", b"AP1,x,y\n-50,1,\n", &["line 2", "only one of x and y"]),
        ("a.csv", b"AP1,x,y\n-50,inf,1\n", &["line 2", "inf"]),
        ("a.csv", b"AP1,x,y\n-50,\"1,234\",1.5\n", &["thousands"]),
        ("a.csv", b"x,y,temperature\n1,2,21.5\n", &["no access point columns"]),
        ("a.csv", b"AP1,room\n-50,caf\xe9\n", &["line 2", "UTF-8"]),
        ("a.csv", b"scan,bssid,rssi,room\n1,aa,-50,a\n1,bb,-50,b\n", &["line 3", "line 2"]),
        ("a.jsonl", b"{\"rssi\": {\"a\": -50}}\n{\"rssi\": \n", &["line 2"]),
        ("a.csv.gz", &packed[..packed.len() / 2], &["cut short"]),
        ("a.zip", &archive[..archive.len() / 2], &["cut short"]),
        ("a.csv.gz", &gzipped(&vec![b'1'; 17 << 20]), &["line 1", "limit"]),
        ("a.csv", wide.as_bytes(), &["limit"]),
    ];
    for (name, bytes, words) in cases {
        lab.write(name, bytes);
        lab.run(&format!("train {name} --out run")).failed(1, &[name]).failed(1, words);
        assert!(!lab.path("run").exists());
    }
}

#[test]
fn row_aligned_files_must_align() {
    let lab = Lab::new();
    lab.write("set/A_trnrss.csv", "-50,100\n-60,-70\n");
    lab.write("set/A_trncrd.csv", "1,2,0,0,1\n");
    lab.fails("inspect set", 1, &["A_trncrd.csv", "same rows"]);
    lab.write("set/A_trncrd.csv", "1,2,0,0,1\n".repeat(3));
    lab.fails("inspect set", 1, &["A_trncrd.csv", "line 3"]);
    lab.write("set/A_trncrd.csv", "1,2,0,0,1\n3,4,0,0,1\n");
    lab.write("set/A_tstrss.csv", "-50,100,-80\n");
    lab.write("set/A_tstcrd.csv", "1,2,0,0,1\n");
    lab.fails("inspect set", 1, &["3 access point columns", "2 access point columns"]);
    assert_eq!(counts(&lab, "set/A_trnrss.csv"), [2.0, 2.0, 3.0]);
}

#[test]
fn inspect_counts_what_is_odd() {
    let lab = Lab::new();
    lab.write("train.csv", "AP1,AP2,AP3,floor\n-50,100,100,0\n-50,100,100,0\n100,100,100,0\n-199,-60,100,1\n-70,-70,100,\n");
    lab.write("test.csv", "AP3,AP1,floor\n100,-50,0\n-60,-61,2\n");
    let found = lab.inspect(".");
    for name in ["empty_scans", "repeated_scans", "impossible_levels", "unlabelled_scans"] {
        assert_eq!(found["train"][name], 1, "{name}");
    }
    assert!(found["overlap"].as_object().unwrap().values().all(|count| count == 1), "{found}");
    let text = lab.ok("inspect .");
    assert!(
        text.contains("very few training scans on floor 1: 1")
            && text.contains("unsurveyed floor 2"),
        "{text}"
    );
}

#[test]
fn look_alike_columns_do_not_change_the_layout() {
    let lab = Lab::new();
    let cases = [
        ("time,AP1,AP2,ssid,rssi\n1,-60,-70,lab,-60\n2,-70,-60,lab,-61\n", [2.0, 2.0, 4.0]),
        (
            "scan,ssid,hardware,rssi\n1,lab,02:00:00:00:00:01,-60\n1,lab,02:00:00:00:00:02,-70\n",
            [1.0, 2.0, 2.0],
        ),
        ("device,scan,bssid,rssi\na,1,AP1,-40\na,1,AP2,-70\nb,1,AP1,-45\n", [2.0, 2.0, 3.0]),
        ("bssid,rssi\nAP1,-60\nAP2,-70\n", [1.0, 2.0, 2.0]),
        ("0,1,2,3,4,room\n-60,-70,-71,-72,-73,a\n", [1.0, 5.0, 5.0]),
        ("lab,guest,GT_X,GT_Y\n-60,-70,-25,-31\n", [1.0, 2.0, 2.0]),
    ];
    for (table, expected) in cases {
        lab.write("a.csv", table);
        assert_eq!(counts(&lab, "a.csv"), expected, "{table}");
    }
    lab.write("a.csv", "X,AP1,longitude,latitude\n1,-60,8.0001,47.0001\n2,-70,8.0002,47.0002\n");
    assert_eq!(lab.inspect("a.csv")["train"]["files"][0]["roles"]["x"], "longitude");
    lab.write("a.csv", "AP1,x,y,z\n-60,0,0,1.4\n-61,1,0,1.6\n-70,0,0,4.4\n-71,1,0,4.6\n");
    assert_eq!(
        lab.inspect("a.csv --floor-height 3")["train"]["floors"].as_array().unwrap().len(),
        2
    );
}

#[test]
fn a_folder_and_its_zip_are_split_alike() {
    let lab = Lab::new();
    let table = office(0.0, 1);
    let names =
        ["testbed/train/a.csv", "testbed/train/b.csv", "testbed/test/c.csv", "testbed/pilot.csv"];
    names.iter().for_each(|name| lab.write(name, &table));
    lab.write("all.zip", zipped(&names.map(|name| (name, table.as_bytes()))));
    for found in [lab.inspect("testbed"), lab.inspect("all.zip")] {
        assert_eq!([&found["train"]["scans"], &found["test"]["scans"]], [80, 40]);
        assert!(found["unused_files"][0].as_str().unwrap().ends_with("pilot.csv"));
    }
}

#[test]
fn one_scan_is_read_as_the_training_data_was() {
    let lab = Lab::new();
    let headerless =
        edited(&with_marker("-95"), |row, cells| cells.truncate(if row == 0 { 0 } else { 12 }));
    lab.write("a.csv", &headerless);
    lab.ok("train a.csv --preset nn1 --not-heard -95 --column 11=x --column 12=y --out run");
    let answer = |scan: &str| {
        lab.write("scan.csv", scan);
        lab.ok("predict run scan.csv")
    };
    assert_eq!(answer("-15,-95,-95,-95,-70,-95,-95,-95,-95,-95"), answer("-15,,,,-70,,,,,NA"));
    assert!(answer(&["-95"; 10].join(",")).contains("no-signal"));
}

#[test]
fn labels_of_another_kind_are_not_scored() {
    let lab = Lab::new();
    lab.write("a.csv", edited(&office(0.0, 2), |_, cells| cells.truncate(12)));
    lab.ok("train a.csv --preset nn1 --out run");
    lab.write("floors.csv", office(0.0, 1));
    assert!(!lab.ok("evaluate run floors.csv").contains("floor_pct"));
    lab.write("rooms.csv", "02:00:00:00:0a:00,room\n-50,hall\n");
    lab.fails("evaluate run rooms.csv", 1, &["no labels that this model predicts"]);
    lab.write("degrees.csv", "02:00:00:00:0a:00,lon,lat\n-50,8.0001,47.0001\n");
    lab.fails("evaluate run degrees.csv", 1, &["degrees", "metres"]);
}

#[test]
fn quoted_cells_may_hold_separators_quotes_and_line_ends() {
    let lab = Lab::new();
    let table = "\"AP1\",AP2,x,y,floor\n-50,\"-60\",1,2,\"up, \"\"top\"\"\nfloor\"\n\n-55,-65,3,4,5\" mark\n";
    lab.write("a.csv", table);
    let train = &lab.inspect("a.csv")["train"];
    assert_eq!(
        [&train["floors"][0]["name"], &train["floors"][1]["name"]],
        ["floor 5\" mark", "floor up, \"top\"\nfloor"]
    );
    lab.write("a.csv", format!("{table}oops\n"));
    lab.fails("inspect a.csv", 1, &["line 6"]);
}
