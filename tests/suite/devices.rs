//! Asking for a GPU that cannot be used. A stand-in for the driver library plays each machine.

use crate::support::*;

fn run_with_driver(lab: &Lab, init_result: i32, device: &str) -> Finished {
    let source = format!(
        "extern \"C\" {{ int cuInit(unsigned) {{ return {init_result}; }}
         int cuDeviceGetCount(int* n) {{ *n = 1; return 0; }}
         int cuDriverGetVersion(int* v) {{ *v = 11040; return 0; }} }}"
    );
    lab.write("driver.cpp", source);
    let compile =
        lab.program("c++").args(["-shared", "-fPIC", "driver.cpp", "-o", "libcuda.so.1"]).output();
    Finished::from(compile.unwrap()).succeeded();
    let mut command = lab.command(&format!("train train.csv --steps 2 {SMALL} --device {device}"));
    command
        .env("LD_LIBRARY_PATH", lab.path(""))
        .env_remove("CUDA_VISIBLE_DEVICES")
        .output()
        .unwrap()
        .into()
}

#[test]
fn cuda_is_never_quietly_replaced_by_the_cpu() {
    let lab = Lab::with_survey();
    run_with_driver(&lab, 34, "cuda").failed(1, &["no NVIDIA driver"]);
    run_with_driver(&lab, 100, "cuda").failed(1, &["sees no GPU"]);
    run_with_driver(&lab, 0, "cuda:1").failed(1, &["no cuda:1"]);
    run_with_driver(&lab, 0, "cuda").failed(1, &["libtorch"]);
    run_with_driver(&lab, 0, "auto").failed(1, &["has a GPU", "--device cpu"]);
    run_with_driver(&lab, 803, "auto").failed(1, &["CUDA error 803"]);
    assert!(!lab.path("runs").exists());
    assert!(run_with_driver(&lab, 100, "auto").succeeded().err.contains("Device cpu"));
    lab.fails("train --device gpu", 2, &["cuda:N"]);
}
