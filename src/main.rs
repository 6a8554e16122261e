fn main() -> std::process::ExitCode {
    wgm::cli::main()
}
