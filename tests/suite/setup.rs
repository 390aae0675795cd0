//! `scripts/setup`, with a stand-in for pip.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::*;

const PIP: &str = r#"#!/bin/sh
[ "$3" = --version ] && echo "pip ${PIP:-24.0} from here" && exit
echo "$@" >>pip.log
while [ "$1" != --target ]; do shift; done
mkdir -p "$2/torch/lib"
[ ! -e network-down ] && touch "$2/torch/lib/libtorch_cpu.so"
"#;

fn setup(lab: &Lab, flags: &[&str], variables: &[(&str, &str)]) -> Finished {
    lab.write("scripts/setup", include_str!("../../scripts/setup"));
    lab.write("bin/python3", PIP);
    fs::set_permissions(lab.path("bin/python3"), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", lab.path("bin").display(), std::env::var("PATH").unwrap());
    let mut bash = lab.program("bash");
    bash.arg("scripts/setup")
        .args(flags)
        .env("PATH", path)
        .env_remove("LIBTORCH")
        .env_remove("LATENTLOC_TORCH");
    bash.envs(variables.iter().copied()).output().unwrap().into()
}

#[test]
fn libtorch_is_fetched_once_and_a_broken_fetch_is_not_trusted() {
    let lab = Lab::new();
    lab.write("network-down", "");
    setup(&lab, &[], &[]).failed(1, &["pip could not fetch"]);
    fs::remove_file(lab.path("network-down")).unwrap();
    let folder = setup(&lab, &["--print"], &[]).succeeded().out;
    assert!(lab.path(folder.trim()).join("lib/libtorch_cpu.so").exists());
    assert!(lab.read(".cargo/config.toml").contains(folder.trim()));
    setup(&lab, &[], &[]).succeeded();
    assert_eq!(lab.read("pip.log").lines().count(), 2);

    setup(&lab, &["--cuda"], &[]).succeeded();
    assert!(setup(&lab, &["--print"], &[]).succeeded().out.contains("-cuda/"));
}

#[test]
fn another_libtorch_can_be_named_and_a_missing_tool_is() {
    let lab = Lab::new();
    setup(&lab, &[], &[("CXX", "no-such-compiler")]).failed(1, &["C++ compiler"]);
    setup(&lab, &[], &[("LIBTORCH", "mine")]).failed(1, &["libtorch_cpu.so"]);
    lab.write("mine/lib/libtorch_cpu.so", "");
    setup(&lab, &[], &[("LIBTORCH", "mine")]).succeeded();
    assert!(lab.read(".cargo/config.toml").contains("/mine\"") && !lab.path("pip.log").exists());
    setup(&lab, &[], &[("LATENTLOC_TORCH", "torch==2.11.0+cu126")]).succeeded();
    assert!(lab.read("pip.log").contains("torch==2.11.0+cu126 nvidia-cuda-nvcc-cu12==12.6.*"));
}

#[test]
fn a_machine_that_cannot_use_the_download_is_told_so_before_it() {
    let lab = Lab::new();
    let pretend = |tool: &str, says: &str| {
        lab.write(&format!("bin/{tool}"), format!("#!/bin/sh\necho '{says}'\n"));
        fs::set_permissions(lab.path(&format!("bin/{tool}")), fs::Permissions::from_mode(0o755))
            .unwrap();
    };
    setup(&lab, &[], &[("PIP", "20.0.2")]).failed(1, &["upgrade pip"]);
    pretend("nvidia-smi", "| NVIDIA-SMI 550.54  Driver Version: 550.54  CUDA Version: 12.4  |");
    setup(&lab, &["--cuda"], &[]).failed(1, &["CUDA 12.4", "+cu126"]);
    pretend("getconf", "glibc 2.17");
    setup(&lab, &[], &[]).failed(1, &["glibc 2.28"]);
    assert!(!lab.path("pip.log").exists());
    pretend("getconf", "glibc 2.28");
    setup(&lab, &[], &[("LATENTLOC_TORCH", "torch==2.11.0+cu126")]).succeeded();
}
