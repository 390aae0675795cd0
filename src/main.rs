fn main() {
    latentloc::cli::main()
}
