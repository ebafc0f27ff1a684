use std::fs;

use crate::support::{REPOSITORY, Scratch, stdout};

fn read(name: &str) -> String {
    fs::read_to_string(format!("{REPOSITORY}/{name}")).unwrap().replace("\r\n", "\n")
}

#[rstest::rstest]
fn a_generated_page_is_up_to_date(#[values("findings", "reference")] page: &str) {
    let made = stdout(&Scratch::new().sim(&["list", page]).assert().success());
    assert!(
        made == read(&format!("docs/{page}.md")),
        "run `cargo run -- list {page} >docs/{page}.md`"
    );
}

#[test]
fn each_recorded_finding_names_a_scenario_that_is_known_to_be_broken() {
    let (source, page) = (read("harness/src/generate/findings.rs"), read("docs/findings.md"));
    let named = regex::Regex::new(r#" "([a-z]+/[a-z0-9-]+)"\n"#).unwrap();
    let scenarios: Vec<_> = named.captures_iter(&source).map(|found| found[1].to_owned()).collect();
    assert!(scenarios.len() > 10);
    for scenario in scenarios {
        assert!(page.split([' ', '`']).any(|word| word == scenario), "{scenario}");
    }
}

#[rstest::rstest]
#[case("README.md")]
#[case("docs/hosts.md")]
#[case("docs/scenarios.md")]
#[case("docs/races-and-faults.md")]
#[case("docs/turns.md")]
#[ignore = "slow"]
fn every_scenario_in_the_docs_is_ok(#[case] page: &str) {
    let (scratch, text) = (Scratch::new(), read(page));
    let blocks = text.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next());
    for (number, block) in blocks.filter(|block| block.starts_with("title")).enumerate() {
        scratch.write(&format!("examples/{number}.toml"), block);
    }
    scratch.sim(&["run", "./examples"]).assert().success();
}

/// The test above runs a block that begins with its title, and ci/tutorial.sh one that names its file.
#[test]
fn no_toml_example_is_a_fragment_that_nothing_runs() {
    for entry in fs::read_dir(format!("{REPOSITORY}/docs")).unwrap() {
        let page = format!("docs/{}", entry.unwrap().file_name().display());
        if page.ends_with(".md") {
            let text = read(&page);
            for block in text.split("```toml\n").skip(1) {
                let is_followed = block.starts_with("# ") && text.contains("```console\n");
                let start = block.lines().next().unwrap_or_default();
                assert!(block.starts_with("title") || is_followed, "{page}: {start}");
            }
        }
    }
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let pages = fs::read_dir(format!("{REPOSITORY}/docs"))
        .unwrap()
        .map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    for page in pages.filter(|page| page.ends_with(".md")).chain(["./README.md".into()]) {
        for found in link.captures_iter(&read(&page)) {
            let target = if found[1].is_empty() {
                page.clone()
            } else {
                format!("{}/{}", page.split('/').next().unwrap(), &found[1])
            };
            assert!(fs::exists(format!("{REPOSITORY}/{target}")).unwrap(), "{page}: {}", &found[0]);
            let is_heading = |anchor: &str| {
                read(&target).lines().any(|line| {
                    line.starts_with('#')
                        && line
                            .to_lowercase()
                            .replace([',', '.', '\''], "")
                            .replace(' ', "-")
                            .ends_with(anchor)
                })
            };
            assert!(
                found.get(2).is_none_or(|anchor| is_heading(anchor.as_str())),
                "{page}: {}",
                &found[0]
            );
        }
    }
}
