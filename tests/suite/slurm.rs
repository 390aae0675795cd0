//! The benchmark on the one-node Slurm that `.ci/with-slurm` starts, whose arrays hold 3 tasks.

use crate::{
    bench::{PLAN, accuracy, lab_with_plan},
    support::*,
};

fn slurm(lab: &Lab, program: &str, arguments: &[&str]) -> String {
    Finished::from(lab.program(program).args(arguments).output().unwrap()).succeeded().out
}

#[test]
fn slurm_gives_the_local_figures_through_a_time_limit_and_a_requeue() {
    let Some(_) = needs("LATENTLOC_TEST_SLURM") else { return };
    let lab = lab_with_plan(&format!("{PLAN}[slurm]\npartition = 'lab'\ntime = '10'\n"));
    lab.write("small.toml", lab.read("small.toml").replace("150", "2500"));
    lab.ok("bench plan.toml --out local");

    let submitter = lab.command("bench plan.toml --out 'on slurm' --slurm").spawn().unwrap();
    let trial = |seed: u8, file: &str| {
        lab.path(&format!("on slurm/trials/office/small.toml/seed-{seed}/{file}"))
    };
    wait_until(|| trial(1, "survey.json").exists() && trial(2, "survey.json").exists());
    let jobs = lab.read("on slurm/slurm/jobs.txt");
    assert_eq!(jobs.lines().count(), 2);
    let tasks = [0, 1].map(|task| format!("{}_{task}", jobs.lines().next().unwrap()));
    // As Slurm does before the time limit, and on pre-emption.
    slurm(&lab, "scancel", &["--batch", "--signal=USR1", &tasks[0]]);
    slurm(&lab, "scontrol", &["requeue", &tasks[1]]);

    // Losing the submitter loses nothing, and submits nothing twice.
    signal(&submitter, "TERM");
    Finished::from(submitter.wait_with_output().unwrap()).failed(75, &["stay in the queue"]);
    for task in &tasks {
        wait_until(|| {
            slurm(&lab, "squeue", &["--noheader", "--format=%T", "--jobs", task]).trim()
                == "PENDING"
        });
        // A requeued job is otherwise held for two minutes. A node refuses one that is back at once.
        std::thread::sleep(std::time::Duration::from_secs(4));
        slurm(&lab, "scontrol", &["update", &format!("JobId={task}"), "StartTime=now"]);
    }
    let notes = lab.run("bench plan.toml --out 'on slurm' --slurm").succeeded().err;
    assert!(
        notes.contains("of which 4 are already finished") && !notes.contains("Submitted"),
        "{notes}"
    );
    for seed in [1, 2] {
        assert!(
            lab.read(&format!("on slurm/inputs/office/small.toml/seed-{seed}/log.txt"))
                .contains("Resuming")
        );
    }
    assert_eq!(accuracy(&lab, "on slurm"), accuracy(&lab, "local"));
}

#[test]
fn a_plan_with_gpus_insists_on_cuda() {
    let Some(_) = needs("LATENTLOC_TEST_SLURM") else { return };
    let lab = lab_with_plan(&format!("{PLAN}[slurm]\ngpus = 1\n"));
    lab.fails("bench plan.toml --out out --slurm", 1, &["sbatch failed"]);
    assert!(lab.read("out/slurm/commands.txt").lines().all(|line| line.contains("--device=cuda")));
}

/// An array's last task has the array's own job id, by which `scontrol` means all its tasks.
#[test]
fn a_task_out_of_time_requeues_itself_alone() {
    let lab = Lab::new();
    // It fails, so that the task does not wait for Slurm to end it.
    lab.write("bin/scontrol", "#!/bin/sh\necho \"$@\" >asked\nexit 1\n");
    let trial = "trap 'exit 75' USR1; sleep 0.3; kill -USR1 $PPID; while :; do sleep 0.05; done";
    lab.write("commands.txt", format!("true\ntrue\nsh -c {}\n", shlex::try_quote(trial).unwrap()));
    let task = concat!(env!("CARGO_MANIFEST_DIR"), "/src/bench/task.sh");
    let script = "chmod +x bin/scontrol; PATH=$PWD/bin:$PATH exec bash \"$0\" commands.txt 0";
    let ids = [("SLURM_JOB_ID", "40"), ("SLURM_ARRAY_JOB_ID", "40"), ("SLURM_ARRAY_TASK_ID", "2")];
    let output = lab.program("sh").args(["-c", script, task]).envs(ids).output();
    Finished::from(output.unwrap()).failed(75, &[]);
    assert_eq!(lab.read("asked"), "requeue 40_2\n");
}
