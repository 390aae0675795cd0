fn main() {
    latentloc::main()
}
