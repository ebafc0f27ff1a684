fn main() -> std::process::ExitCode {
    hermes_sim::cli_main()
}
