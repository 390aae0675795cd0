//! Links libtorch so that the binary finds it unaided and loads CUDA only when asked to.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let libraries = env::var("DEP_TCH_LIBTORCH_LIB").expect("torch-sys names its library folder");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{libraries}");
    println!("cargo::rustc-env=LIBTORCH_VERSION={}", version(Path::new(&libraries))?);

    // torch-sys asks for libtorch and libtorch_cuda, which cannot load without gigabytes of CUDA
    // libraries. Empty linker scripts shadow them, and `backend` opens CUDA at run time instead.
    let shadows = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    for name in ["libtorch.so", "libtorch_cuda.so"] {
        fs::write(shadows.join(name), "/* empty */\n")?;
    }
    println!("cargo::rustc-link-search=native={}", shadows.display());
    Ok(())
}

fn version(libraries: &Path) -> io::Result<String> {
    let include = libraries.with_file_name("include");
    // Older releases keep the macros in the second place.
    let header = fs::read_to_string(include.join("torch/headeronly/version.h"))
        .or_else(|_| fs::read_to_string(include.join("torch/csrc/api/include/torch/version.h")))?;
    let part = |name: &str| {
        let prefix = format!("#define TORCH_VERSION_{name} ");
        header.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap_or("?")
    };
    Ok(["MAJOR", "MINOR", "PATCH"].map(part).join("."))
}
