//! Figures and tables for a paper.

use std::fs;

use crate::{bench::lab_with_plan, support::*};

fn files_in(lab: &Lab, folder: &str) -> Vec<String> {
    let mut names: Vec<String> = fs::read_dir(lab.path(folder))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

fn series(table: &Rows, panel: &str, name: &str) -> Rows {
    table.iter().filter(|row| row["panel"] == panel && row["series"] == name).cloned().collect()
}

#[test]
fn a_figure_has_the_size_the_font_and_the_numbers_that_were_asked_for() {
    let lab = Lab::with_survey();
    lab.train("a", "--steps 20 --set train.members=3 --set baseline=true --coordinates metres");
    lab.train("b", "--steps 30");
    assert!(
        lab.read("a/error_cdf.svg").contains("kNN (mean")
            && lab.read("a/error_cdf.svg").contains("position error (m)")
    );

    // The refit starts from step 0 in its own panel, as the mean of the members within their band.
    let refit = series(&lab.csv("a/loss.csv"), "refit/main/training/loss", "training");
    let history = lab.csv("a/history.csv");
    let at_step_1 = history
        .iter()
        .filter(|row| row["phase"].starts_with("refit") && row["step"] == "1")
        .cloned()
        .collect();
    let members = numbers(&at_step_1, "loss");
    assert!(members.len() == 3 && (numbers(&refit, "y")[0] - mean(members.clone())).abs() < 1e-4);
    assert_eq!(numbers(&refit, "high")[0], members.into_iter().fold(0.0, f64::max));

    lab.ok("plot a b --out paper --format pdf,svg --width 88.9mm --font-size 7 --figures loss --panels refit/loss --labels 'Ours,Theirs' --no-title --epochs --log y");
    assert_eq!(files_in(&lab, "paper"), ["loss.csv", "loss.pdf", "loss.svg"]);
    let pdf = String::from_utf8_lossy(&fs::read(lab.path("paper/loss.pdf")).unwrap()).into_owned();
    let page_width: f64 =
        pdf.split("/MediaBox [0 0 ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!(pdf.contains("/FontFile2") && (page_width - 252.0).abs() < 0.01);
    let svg = lab.read("paper/loss.svg");
    // 252 points are 1,728 units, so letters of 48 units are of 7 points.
    assert!(
        svg.contains("viewBox=\"0 0 1728 ")
            && svg.contains("font-size=\"48")
            && svg.contains("epoch")
            && !svg.contains("Training on")
    );
    let table = lab.csv("paper/loss.csv");
    assert!(table.iter().all(|row| row["panel"] == "refit/main/training/loss"));
    assert_eq!(
        *numbers(&series(&table, "refit/main/training/loss", "Theirs"), "x").last().unwrap(),
        30.0
    );

    lab.ok("plot a --out codes --figures latent --colour device --format svg");
    assert!(lab.read("codes/latent.svg").contains("device phone-2"));
    lab.ok("plot a --out codes --figures latent --colour position --format svg");
    assert!(lab.read("codes/latent.svg").contains("coloured by y"));
    assert_eq!(numbers(&lab.csv("a/codes.csv"), "x"), numbers(&lab.csv("test.csv"), "x"));

    lab.write("mine/loss.csv", "precious\n");
    lab.fails("plot a --out mine", 1, &["left alone"]);
    lab.write("theirs/report.html", "precious\n");
    lab.fails("plot a --out theirs", 1, &["left alone"]);
    lab.fails("plot a --out x --figures los", 2, &["error_cdf"]);
    lab.fails("plot a --out x --figures loss --panels refitt", 2, &["refit/main/training/loss"]);
    lab.fails("plot a b --out x --labels one", 2, &["2 to label"]);
    lab.fails("plot a --out x --colour room", 2, &["no codes with a room"]);
    lab.fails("plot a --out x --width 3.5", 2, &["3.5in"]);
    lab.fails("plot a --out x --width 1in --font-size 30", 1, &["does not fit"]);
}

#[test]
fn a_sweep_gives_a_row_an_interval_and_a_point_for_every_value() {
    let lab = lab_with_plan(
        "datasets = ['office']\nmethods = ['nn1']\nlabel_fractions = [1.0, 0.5]\n[sweep]\nknn.k = [3, 100]\ntrain.steps = [1, 2]\n",
    );
    lab.ok("bench plan.toml --out out");
    assert!(lab.path("out/trials/office/labels=0.5/nn1/knn.k=100/seed-1").exists());
    let summary = lab.csv("out/summary.csv");
    assert_eq!(numbers(&summary, "knn.k"), [3.0, 100.0, 3.0, 100.0]);
    let [low, error, high] =
        ["mean_2d_low", "mean_2d", "mean_2d_high"].map(|column| numbers(&summary, column));
    assert!((0..4).all(|row| low[row] < error[row] && error[row] < high[row]));

    let latex = lab.read("out/summary.tex");
    let [best, worst] = ["& 3 &", "& 100 &"].map(|setting| {
        latex.lines().find(|line| line.contains(setting)).unwrap().split('&').nth(3).unwrap()
    });
    assert!(
        best.contains("textbf")
            && !best.contains("dagger")
            && worst.contains("dagger")
            && !worst.contains("textbf"),
        "{latex}"
    );

    fs::remove_dir_all(lab.path("office")).unwrap();
    lab.ok("plot out --out paper --figures sweep --format pdf --width 3.5in --labels Nearest");
    assert_eq!(
        files_in(&lab, "paper"),
        ["sweep-knn.k.csv", "sweep-knn.k.pdf", "sweep-labels.csv", "sweep-labels.pdf"]
    );
    let points = series(&lab.csv("paper/sweep-knn.k.csv"), "office", "Nearest labels=1");
    assert!(
        (numbers(&points, "y")[1] - error[1]).abs() < 1e-3
            && (numbers(&points, "low")[1] - low[1]).abs() < 1e-3
    );
}
