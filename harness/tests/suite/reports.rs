//! A scenario's text stays text in every report.

use predicates::prelude::*;
use predicates::str::contains;

use crate::support::{Scratch, has_tool, stdout, venv};

const TITLE: &str = "</pre><img src=x onerror=alert(1)> ]]> & \"\\u{1b}[31m\\u{7}";
const HOSTILE: &str = r#"
title = "</pre><img src=x onerror=alert(1)> ]]> & \"\u001b[31m\u0007"
hosts = ["linux", "docker"]
[[step]]
sh = '''printf '</script><b id="injected">\0\033]0;title\007\357\277\277' '''
expect.stdout = "{{host.container}}."
"#;

#[test]
fn in_the_terminal() {
    let scratch = Scratch::new();
    let ran = scratch
        .write("s.toml", HOSTILE)
        .sim(&["run", "s.toml", "--raw"])
        .env("CLICOLOR_FORCE", "1")
        .assert()
        .code(1);
    ran.stdout(contains(TITLE))
        .stdout(predicate::str::is_match(r"[\x00\x07]|\x1b\]").unwrap().not());
}

#[test]
fn in_junit() {
    let scratch = Scratch::new();
    scratch.write("s.toml", HOSTILE).sh("$SIM run s.toml --format junit >out.xml").code(1);
    let read = "import xml.etree.ElementTree as x; t = x.parse('out.xml'); print(t.find('.//property').get('value'), len(t.findall('.//failure')))";
    scratch
        .sh(&format!("'{}' -c \"{read}\"", venv().join("bin/python").display()))
        .stdout(format!("{TITLE} 2\n"));
}

/// Appended to the page, and run by the browser. It leaves what it saw in the title.
const DRIVER: &str = r#"<script>
const seen = [], key = name => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key: name, bubbles: true }));
const choose = (name, value) => { filters[name].value = value; filters[name].dispatchEvent(new Event("change", { bubbles: true })); seen.push(byId("count").value); };
choose("verdict", "holds"); choose("verdict", "not ok"); choose("host", "docker"); choose("host", ""); choose("area", "home"); choose("area", "");
document.querySelector("tr:not([hidden]) td button").focus();
key("ArrowDown");
document.activeElement.click();
seen.push(document.querySelector("dialog").open, byId("rerun").textContent, byId("steps").textContent.includes('<b id="injected">'));
seen.push(document.querySelectorAll("img, #injected, [src], [href]").length);
document.title = seen.join(" / ");
</script>"#;

#[test]
#[ignore = "slow"]
fn in_a_browser_where_filters_and_keys_work() {
    if !has_tool("chromium") {
        return;
    }
    let scratch = Scratch::new();
    scratch
        .write("s.toml", HOSTILE)
        .sim(&["run", "s.toml", "home/resolution-order", "--html", "page.html"])
        .assert()
        .code(1);
    scratch.write("driven.html", scratch.read("page.html") + DRIVER);
    // Its own sandbox cannot start as root, or without user namespaces.
    let unconfined = nix::unistd::geteuid().is_root() || crate::support::isolations().len() == 1;
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    let page = scratch.sh(&format!(
        "HOME=$PWD chromium {flags} {} --user-data-dir=profile --dump-dom file://$PWD/driven.html",
        if unconfined { "--no-sandbox" } else { "" }
    ));
    let expected = "4 of 6 cases / 2 of 6 cases / 1 of 6 cases / 2 of 6 cases / 0 of 6 cases / 2 of 6 cases / true / \
        hermes-sim run s.toml --host docker --hermes 0.19.0 / true / 0";
    assert_eq!(stdout(&page).split("title>").nth(1), Some(format!("{expected}</").as_str()));
}

#[test]
#[ignore = "slow"]
fn of_two_hermes_only_the_differences_are_listed() {
    let scratch = Scratch::new();
    scratch.plant(
        "hermes_constants.py",
        "def is_wsl() -> bool:",
        "def is_wsl() -> bool:\n    return True",
    );
    for (name, field) in [("differs", "wsl"), ("alike", "container")] {
        let step = format!("probe = 'host'\nexpect.value.{field} = false");
        scratch.write(
            &format!("scenarios/{name}.toml"),
            format!("title = 't'\nsnapshot = false\n[[step]]\n{step}"),
        );
    }
    let run = scratch
        .sim(&["run", "--hermes", "0.19.0", "--hermes", "./hermes", "--as", "0.19.0"])
        .assert()
        .code(1);
    let printed = crate::support::stdout(&run);
    assert!(printed.contains("differs: t") && printed.contains("Not listed: 1 case"), "{printed}");
    assert!(!printed.contains("alike"), "{printed}");
}
