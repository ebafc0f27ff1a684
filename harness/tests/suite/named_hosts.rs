//! `stubs.NAME.host`, and stubs that fail.

use rstest::rstest;

use crate::support::{Scratch, has_tool, isolations};
use crate::verdicts::{assert_holds, assert_refused};

const STUBS: &str = r#"title = "t"
clock = "2040-01-01T00:00:00Z"
stubs.shop = { host = "api.shop.test", replies = [{ text = "walnut" }] }
stubs.bank = { host = "bank.example", replies = [{ text = "hazel" }] }
"#;

#[rstest]
#[case::curl("curl", "env -i curl -sS https://api.shop.test/a")]
#[case::plain_http("curl", "curl -sS http://API.shop.test:8080/a")]
#[case::urllib(
    "sh",
    "env -i $(which python) -c \"import urllib.request as u; print(u.urlopen('https://api.shop.test/a').read())\""
)]
#[case::certifi(
    "sh",
    "env -i $(which python) -c \"import requests; print(requests.get('https://api.shop.test/a').text)\""
)]
#[case::node(
    "/usr/bin/node",
    "node -e \"require('https').get('https://api.shop.test/a', r => r.pipe(process.stdout))\""
)]
#[case::git("git", "git ls-remote https://api.shop.test/a 2>&-; echo walnut")]
#[ignore = "slow"]
fn a_name_leads_to_its_stub_and_is_trusted(#[case] tool: &str, #[case] script: &str) {
    if !has_tool(tool) {
        return;
    }
    let scratch = Scratch::new();
    let checks = "expect.stdout.contains = 'walnut'\nexpect.stubs.bank.requests = []\n\
                  expect.stubs.shop.requests.0.headers.host.matches = '(?i)^api.shop.test'";
    scratch.write("s.toml", format!("{STUBS}[[step]]\nsh = {script:?}\n{checks}"));
    for isolation in isolations() {
        scratch.sim(&["run", "s.toml"]).env("HERMES_SIM_ISOLATION", isolation).assert().success();
    }
}

#[test]
fn a_stub_fails_in_the_models_words_and_no_other_name_resolves() {
    assert_holds(
        r#"
        stubs.shop.host = "api.shop.test"
        stubs.shop.replies = [
          { when = "/busy", status = 429, headers.retry-after = 7 },
          { when = "/cut", cut = true, text = "abcd" },
          { when = "/slow", delay = 3600 },
        ]
        [[step]]
        sh = """
        curl -si https://api.shop.test/busy; curl -s https://api.shop.test/cut; echo " $?"
        curl -sm 0.3 https://api.shop.test/slow; echo "slow $?"; curl -s https://shop.test; echo "other $?"
        """
        expect.stdout.contains = ["429", "retry-after: 7", "ab 18", "slow 28", "other 6"]
        expect.access.connections.contains = "api.shop.test:443"
        "#,
    );
}

#[rstest]
#[case("a.host = 'https://a.test'", "not the name of a host", "no scheme")]
#[case("a.host = '10.0.0.1'", "not the name of a host", "no scheme")]
#[case("a.host = 'localhost'", "the world's own", "stubs.a.url")]
#[case("a.host = 'a.test', b.host = 'A.test'", "the stub `a` already", "one stub")]
fn a_mistake_is_refused(#[case] stubs: &str, #[case] says: &str, #[case] fix: &str) {
    assert_refused(
        &format!("stubs = {{ {stubs} }}\nstep = [{{ sh = 'true', expect.exit = 0 }}]"),
        2,
        says,
        fix,
    );
}
