fn main() -> std::process::ExitCode {
    latentloc::cli::main()
}
