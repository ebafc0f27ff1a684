fn main() -> std::process::ExitCode {
    hermes_sim::test_scenarios(env!("CARGO_MANIFEST_DIR"))
}
