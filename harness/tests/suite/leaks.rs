//! A user's own secrets reach no world, message or report.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use rstest::rstest;

use crate::support::Scratch;

#[rstest]
#[case::repository("git init -q; git add -f kept.log", "./kept.log\n")]
#[case::not_yet_one("true", "")]
fn a_copy_takes_what_git_would(#[case] set_up: &str, #[case] tracked: &str) {
    let scratch = Scratch::new();
    scratch.write(".gitignore", "\u{feff}.env\r\n*.log\r\n/dist/\r\ns.toml\r\n");
    for name in [".env", "a/.env", "a/code.py", "kept.log", "other.log", "dist/built", "dist/.env"]
    {
        scratch.write(name, "text");
    }
    scratch.sh(set_up).success();
    let scenario = format!(
        r#"
        files."~/all".copy = "."
        files."~/below".copy = "a"
        files."~/named".copy = ".env"
        files."~/dist".copy = "dist"
        [[step]]
        sh = "cd all; find . -type f | sort"
        expect.stdout = """./.gitignore\n./a/code.py\n{tracked}"""
        expect.files = {{ "~/below".only = ["code.py"], "~/named" = "text", "~/dist".only = ["built"] }}"#
    );
    scratch.run(&scenario).success();
}

#[test]
fn a_comment_in_another_encoding_hides_no_pattern() {
    let scratch = Scratch::new();
    scratch.write(".gitignore", b"# caf\xe9\n.env\n").write(".env", "KEY=1");
    let scenario = "files.'~/all'.copy = '.'\n[[step]]\nsh = 'ls all/.env'\nexpect.exit = 2";
    scratch.run(scenario).success();
}

/// The address of a server that asks for other credentials, whatever it is given.
fn refusing_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            let head = "WWW-Authenticate: Basic realm=x\r\nContent-Length: 0\r\nConnection: close";
            let _ = write!(stream, "HTTP/1.1 401 Unauthorized\r\n{head}\r\n\r\n");
        }
    });
    address
}

#[rstest]
#[case::hermes("", "release = 'git+http://CANARY@HOST/x.git@main'")]
#[case::bad_name("", "release = 'git+http://me:CANARY@HOST/x.git@a b'")]
#[case::repository("packages = ['x @ git+http://CANARY@HOST/x.git@main']", "")]
#[case::archive("packages = ['x @ http://me:CANARY@HOST/x.tar.gz']", "")]
#[case::query("packages = ['x @ http://HOST/x.tar.gz?token=CANARY']", "")]
#[case::misspelt_key("package = ['x @ git+http://CANARY@HOST/x.git@main']", "")]
fn a_token_in_a_url_is_printed_nowhere(#[case] set_up: &str, #[case] keys: &str) {
    let (scratch, host) = (Scratch::new(), refusing_server());
    let scenario = format!("{set_up}\n[[step]]\nsh = 'true'\nexpect.exit = 0\n{keys}");
    let output = scratch.run(&scenario.replace("HOST", &host)).failure().get_output().clone();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(printed.contains(&host) && !printed.contains("CANARY"), "{printed}");
}
