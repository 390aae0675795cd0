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
        ["", "NA", "NaN", "0", "0.0", "-200", "-100", "-105", "-110", "127", "+100", "null"]
    {
        lab.write("a.csv", with_marker(marker));
        assert_eq!(counts(&lab, "a.csv"), expected, "{marker}");
    }
}

#[test]
fn rare_zeros_and_hundreds_are_readings_and_common_ones_are_asked_about() {
    let (lab, table) = (Lab::new(), office(0.0, 2));
    lab.write("a.csv", &table);
    let expected = counts(&lab, "a.csv");
    for level in ["0", "-100"] {
        lab.write(
            "a.csv",
            edited(&table, |row, cells| {
                cells[2] = if row == 5 { level.into() } else { cells[2].clone() }
            }),
        );
        assert_eq!(counts(&lab, "a.csv"), expected);
    }
    lab.write(
        "a.csv",
        edited(&table, |row, cells| cells[2] = if row > 5 { "0".into() } else { cells[2].clone() }),
    );
    lab.fails("inspect a.csv", 1, &["--not-heard=0"]);
    assert_eq!(counts(&lab, "a.csv --not-heard none"), expected);
    assert_eq!(counts(&lab, "a.csv --not-heard 0")[2], expected[2] - 75.0);

    lab.write(
        "a.jsonl",
        "{\"rssi\": {\"a\": 0, \"b\": -110, \"c\": -50, \"d\": null}}\n".repeat(30),
    );
    assert_eq!(counts(&lab, "a.jsonl"), [30.0, 4.0, 90.0]);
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
        ("bssid,rssi,visit\naa,-50,1\nbb,-60,1\n", "--column NAME=scan", "--column visit=scan"),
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
    let wide = format!("{}\n{}\n", vec!["a"; 200_000].join(","), vec!["-50"; 200_000].join(","));
    let cases: [(&str, &[u8], &[&str]); 19] = [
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
