//! Keeps the tokens and passwords of URLs out of what is printed, since reports get published.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// `text` without the credentials of any URL in it.
pub fn without_credentials(text: &str) -> String {
    // People paste passwords with a `/` in them. A colon that no port follows shows one.
    static USER: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"(?i)([a-z][a-z0-9+]*://)([^/\s:@\[]*:\d*[^\d/\s@][^\s@]*(?:@[^/\s@]*)*|[^/\s]*)@";
        Regex::new(pattern).expect("a fixed pattern")
    });
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?i)([?&][\w-]*(?:token|key|secret|password|sig|signature|credential|auth)=)[^&#@\s'"`]+"#;
        Regex::new(pattern).expect("a fixed pattern")
    });
    let hide = |url: &Captures| match url[2].split(':').next() {
        // Only ssh needs the user's name. Elsewhere it is often a token.
        Some(user) if url[1].ends_with("ssh://") => format!("{}{user}@", &url[1]),
        _ => url[1].to_owned(),
    };
    if !text.contains("://") {
        return text.into();
    }
    PARAMETER.replace_all(&USER.replace_all(text, hide), "${1}****").into_owned()
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("git+https://me:secret@app.test/r@main", "git+https://app.test/r@main")]
    #[case("for 'http://secret@app.test:80': no", "for 'http://app.test:80': no")]
    #[case("https://me:se/cr@et@app.test/r@main", "https://app.test/r@main")]
    #[case("HTTPS://me@mail.test:secret@app.test/r", "HTTPS://app.test/r")]
    #[case("git+ssh://git:secret@app.test/r", "git+ssh://git@app.test/r")]
    #[case(
        "https://app.test/a.zip?v=1&private_token=secret#x",
        "https://app.test/a.zip?v=1&private_token=****#x"
    )]
    #[case("git+http://app.test:8080/r@main", "git+http://app.test:8080/r@main")]
    #[case("git+http://[::1]:8080/r@main", "git+http://[::1]:8080/r@main")]
    #[case("git+file:///a:b/r@main", "git+file:///a:b/r@main")]
    fn only_credentials_go(#[case] text: &str, #[case] shown: &str) {
        assert_eq!(super::without_credentials(text), shown);
    }
}
