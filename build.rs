//! Compiles the C++ shims, and links libtorch so that the binary finds it unaided and loads CUDA
//! only when asked to.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

const SHIM: &str = "src/backend/shim.cpp";
const CUDA_SHIM: &str = "src/backend/cuda_shim.cpp";

fn main() -> io::Result<()> {
    for file in ["build.rs", SHIM, CUDA_SHIM] {
        println!("cargo::rerun-if-changed={file}");
    }
    let libraries = env::var("DEP_TCH_LIBTORCH_LIB").expect("torch-sys names its library folder");
    let torch = Path::new(&libraries).parent().expect("lib/ is inside libtorch");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    println!("cargo::rustc-link-arg=-Wl,-rpath,{libraries}");
    println!("cargo::rustc-env=LIBTORCH_VERSION={}", version(torch)?);

    // torch-sys asks for libtorch and libtorch_cuda, which cannot load without gigabytes of CUDA
    // libraries. Empty linker scripts shadow them, and `backend` opens CUDA at run time instead.
    for name in ["libtorch.so", "libtorch_cuda.so"] {
        fs::write(out.join(name), "/* empty */\n")?;
    }
    println!("cargo::rustc-link-search=native={}", out.display());

    compiler(torch).flag("-fopenmp").file(SHIM).compile("shim");
    println!("cargo::rustc-link-lib=gomp");
    compile_cuda_shim(torch, &out.join("cuda_shim.so"))
}

fn compiler(torch: &Path) -> cc::Build {
    let abi = env::var("LIBTORCH_CXX11_ABI").unwrap_or("1".into());
    let mut build = cc::Build::new();
    build.cpp(true).std("c++17").opt_level(1).debug(false).warnings(false);
    build.include(torch.join("include")).define("_GLIBCXX_USE_CXX11_ABI", abi.as_str());
    build
}

/// A shared object that the binary embeds. It is left empty if there are no CUDA headers to build
/// it with, and training on a GPU then goes without CUDA graphs.
fn compile_cuda_shim(torch: &Path, object: &Path) -> io::Result<()> {
    let toolkit = env::var("CUDA_HOME").unwrap_or("/usr/local/cuda".into());
    let wheels =
        ["cu13", "cuda_runtime", "cuda_nvcc"].map(|name| torch.join("../nvidia").join(name));
    let mut build = compiler(torch);
    build.includes(wheels.iter().chain([&toolkit.into()]).map(|folder| folder.join("include")));
    let mut command = build.get_compiler().to_command();
    let result = command.args(["-shared", "-s", CUDA_SHIM, "-o"]).arg(object).output()?;
    if !result.status.success() {
        let errors = String::from_utf8_lossy(&result.stderr);
        let reason = errors.lines().find(|line| line.contains("error")).unwrap_or_default();
        println!("cargo::warning=building without CUDA graphs: {reason}");
        fs::write(object, "")?;
    }
    Ok(())
}

fn version(torch: &Path) -> io::Result<String> {
    // Older releases keep the macros in the second place.
    let header =
        fs::read_to_string(torch.join("include/torch/headeronly/version.h")).or_else(|_| {
            fs::read_to_string(torch.join("include/torch/csrc/api/include/torch/version.h"))
        })?;
    let part = |name: &str| {
        let prefix = format!("#define TORCH_VERSION_{name} ");
        header.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap_or("?")
    };
    Ok(["MAJOR", "MINOR", "PATCH"].map(part).join("."))
}
