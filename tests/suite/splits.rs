//! What is held out, and whether the figures on it are those of real use.

use std::collections::HashSet;

use crate::{support::*, walking::*};

const KNN: &str = "--preset knn --threads 1";

/// The `scan` numbers in one of a run's files.
fn scans_in(lab: &Lab, file: &str) -> Vec<usize> {
    numbers(&lab.csv(file), "scan").into_iter().map(|scan| scan as usize).collect()
}

#[test]
fn whole_walks_are_held_out_whether_known_from_a_column_or_gaps_in_time() {
    let lab = Lab::new();
    lab.write("column.csv", wide_table(15, ",walk", |number, _| format!(",w{number}")));
    lab.write("times.csv", wide_table(15, ",time", |_, scan| format!(",{}", scan.ms)));
    for name in ["column", "times"] {
        let finished = lab.run(&format!("train {name}.csv --out {name} {KNN}")).succeeded();
        assert!(finished.err.contains("60 scans: 3 whole walks, as"), "{}", finished.err);
        for file in ["predictions", "validation"] {
            let scans = scans_in(&lab, &format!("{name}/{file}.csv"));
            let walks: HashSet<usize> = scans.iter().map(|scan| (scan - 1) / 20).collect();
            assert_eq!(scans.len(), 20 * walks.len(), "{name} {file}");
        }
    }
    lab.ok(&format!("train times.csv --out leaky --set data.hold_out=positions {KNN}"));
    assert!(lab.json("leaky/metrics.json")["split"].as_str().unwrap().contains("whole positions"));

    let mut tested = Vec::new();
    for fold in 1..=3 {
        lab.ok(&format!("train times.csv --out {fold} {KNN} --set data.protocol=folds --set data.folds=3 --set data.fold={fold}"));
        let scans = scans_in(&lab, &format!("{fold}/predictions.csv"));
        assert_eq!(HashSet::<usize>::from_iter(scans.iter().map(|scan| (scan - 1) / 20)).len(), 5);
        tested.extend(scans);
    }
    tested.sort_unstable();
    assert_eq!(tested, Vec::from_iter(1..=300));
}

#[test]
fn two_phones_that_were_carried_together_are_on_one_walk() {
    let lab = Lab::new();
    let first = wide_table(10, ",time,device", |_, scan| format!(",{},a", scan.ms));
    let second = edited(
        &wide_table(10, ",time,device", |_, scan| format!(",{},b", scan.ms + 300)),
        |row, cells| match row {
            0 => cells.clear(),
            _ => cells[..12]
                .iter_mut()
                .for_each(|cell| *cell = (cell.parse::<i32>().unwrap() - 1).to_string()),
        },
    );
    lab.write("both.csv", first + &second);
    lab.ok(&format!("train both.csv --out run {KNN}"));
    let scans = scans_in(&lab, "run/predictions.csv");
    assert!(
        scans.len() == 80 && scans[..40].iter().all(|scan| scans.contains(&(scan + 200))),
        "{scans:?}"
    );
}

#[test]
fn a_shuffled_walk_with_cached_readings_is_held_out_in_patches() {
    let lab = Lab::new();
    // Each reading is refreshed at every fourth step.
    let row = |step: usize| {
        let level =
            |column: usize| format!("{:.0},", -60.0 + 20.0 * noise((step + column) / 4, column));
        format!("{}{},{}\n", (0..12).map(level).collect::<String>(), step % 30, step / 30 * 8)
    };
    let names: String = (0..12).map(|column| address(column) + ",").collect();
    lab.write(
        "a.csv",
        format!("{names}x,y\n{}", (0..300).map(|index| row(index * 77 % 300)).collect::<String>()),
    );
    let finished = lab.run(&format!("train a.csv --out run {KNN}")).succeeded();
    assert!(finished.err.contains("patches of ground"), "{}", finished.err);

    let with_phones = edited(&lab.read("a.csv"), |row, cells| {
        cells.push(if row == 0 { "device".into() } else { format!("phone{}", row % 4) });
    });
    lab.write("phones.csv", with_phones);
    lab.ok(&format!("train phones.csv --out phones {KNN}"));
    let split = lab.json("phones/metrics.json")["split"].to_string();
    assert!(split.contains("of ground") && split.contains("the phone"), "{split}");
}

#[test]
fn one_walk_gives_stretches_and_a_caution() {
    let lab = Lab::new();
    lab.write("walk.txt", walk(0).as_trace());
    let printed = lab.ok(&format!("train walk.txt --out run {KNN}"));
    assert!(printed.contains("rough guide"), "{printed}");
    let scans = scans_in(&lab, "run/predictions.csv");
    assert!(scans.len() > 1 && scans.windows(2).all(|pair| pair[1] == pair[0] + 1), "{scans:?}");
}

#[test]
fn jitter_on_positions_changes_neither_the_split_nor_the_scale_nor_the_steps() {
    let lab = Lab::new();
    let clean = office(0.0, 12);
    let jittered = edited(&clean, |row, cells| {
        for column in [10, 11].into_iter().filter(|_| row > 0) {
            cells[column] =
                (cells[column].parse::<f64>().unwrap() + 0.04 * noise(row, column)).to_string();
        }
    });
    let [clean, jittered] = [("clean", clean), ("jittered", jittered)].map(|(name, table)| {
        lab.write(&format!("{name}.csv"), table);
        lab.ok(&format!(
            "train {name}.csv --out {name} --batch-size 8 --column device=ignore {SMALL}"
        ));
        let metrics = lab.json(&format!("{name}/metrics.json"));
        let scale = figure(&lab.json(&format!("{name}/model.json"))["places"], "scale_m");
        [
            figure(&metrics, "test_scans"),
            figure(&metrics["timings"], "steps"),
            scale,
            figure(&metrics["test"], "mean_2d"),
        ]
    });
    assert_eq!(clean[..2], jittered[..2]);
    assert!(
        (jittered[2] / clean[2] - 1.0).abs() < 0.15 && jittered[3] > 0.6 * clean[3],
        "{clean:?} {jittered:?}"
    );
}

#[test]
fn repeats_of_a_scan_stay_on_one_side_where_there_are_only_rooms() {
    let lab = Lab::new();
    let row = |scan: usize| {
        let levels: String =
            (0..6).map(|column| format!("{:.0},", -65.0 + 25.0 * noise(scan, column))).collect();
        format!("{levels}room{}\n", scan % 8)
    };
    let header = "AP1,AP2,AP3,AP4,AP5,AP6,room\n";
    lab.write(
        "in-a-row.csv",
        header.to_owned() + &(0..800).map(|index| row(index / 10)).collect::<String>(),
    );
    lab.write(
        "scattered.csv",
        header.to_owned() + &(0..800).map(|index| row(index % 80)).collect::<String>(),
    );
    for name in ["in-a-row", "scattered"] {
        lab.ok(&format!("train {name}.csv --out {name} {KNN}"));
        let metrics = lab.json(&format!("{name}/metrics.json"));
        assert!(
            figure(&metrics["test"], "room_pct") < 50.0
                && figure(&metrics["validation"], "room_pct") < 50.0
        );
    }

    lab.write(
        "one-each.csv",
        header.to_owned() + &(0..160).map(|index| row(index / 20)).collect::<String>(),
    );
    let printed = lab.ok(&format!("train one-each.csv --out none --steps 20 {SMALL}"));
    assert!(
        printed.contains("no honest split exists") && !printed.contains("room_pct"),
        "{printed}"
    );
    let metrics = lab.json("none/metrics.json");
    assert!(
        metrics["test"].as_object().unwrap().is_empty()
            && metrics["validation"].as_object().unwrap().is_empty()
    );
    lab.ok("predict none one-each.csv");
}

#[test]
fn the_latest_date_or_a_phone_is_kept_out_of_training_so_that_its_drift_shows() {
    let lab = Lab::new();
    // On each of four visits, every access point is louder or softer by an amount of its own.
    let drifting = |column: &str, name_of: fn(usize) -> String| {
        edited(&office(0.0, 8), |row, cells| {
            let visit = row % 4;
            cells[13] = if row == 0 { column.into() } else { name_of(visit) };
            for (index, cell) in
                cells[..10].iter_mut().enumerate().filter(|(_, cell)| cell.starts_with('-'))
            {
                *cell = (cell.parse::<f64>().unwrap() + (9.0 * noise(visit, index)).round())
                    .to_string();
            }
        })
    };
    lab.write("date.csv", drifting("time", |visit| format!("2026-0{}-01 10:00", visit + 1)));
    lab.write("phone.csv", drifting("device", |visit| format!("phone-{visit}")));
    for (name, held, validated) in [
        ("date", "the date 2026-04-01", "the date 2026-03-01"),
        ("phone", "the phone phone-", "the phone phone-"),
    ] {
        lab.ok(&format!("train {name}.csv --out {name} --preset nn1"));
        let metrics = lab.json(&format!("{name}/metrics.json"));
        assert!(metrics["split"].as_str().unwrap().contains(held), "{metrics}");
        assert!(metrics["validation_split"].as_str().unwrap().contains(validated), "{metrics}");
        // Of 40 positions and four visits with two scans each, a fifth and one are held out.
        let stored =
            tch::Tensor::read_safetensors(lab.path(&format!("{name}/model.safetensors"))).unwrap();
        let (_, learnt) = stored.iter().find(|(name, _)| name == "reference.positions").unwrap();
        assert_eq!(learnt.size(), [32 * 3 * 2], "{name}");
        assert_eq!(
            metrics["test_scans"],
            2 * 8 * 8,
            "as many of that visit as at the held positions"
        );
    }
}
