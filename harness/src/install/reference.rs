//! The ways to name a Hermes. Reading one touches neither the network nor the cache.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::credentials::without_credentials;
use crate::error::{Error, Result, suggest};
use crate::release::Release;

/// What `--hermes` named. Nothing is installed until it is opened.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reference {
    /// A wheel, or after the last wheel a tag upstream.
    Release(Release),
    /// A branch, tag or commit, and the version to judge it as.
    Git(Revision, Option<Release>),
    /// A virtualenv or a checkout, and the version to judge it as.
    Path(PathBuf, Option<Release>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Revision {
    /// `None` for upstream.
    pub url: Option<String>,
    pub name: String,
}

impl Default for Reference {
    fn default() -> Self {
        Self::Release(Release::newest())
    }
}

impl Reference {
    /// A release may be given without its last number.
    pub fn parse(text: &str) -> Result<Self> {
        if let Some(revision) = Revision::parse(text)? {
            return Ok(Self::Git(revision, None));
        }
        let number = text.strip_prefix('v').unwrap_or(text);
        let among = |releases: Vec<Release>| {
            let mut releases = releases.into_iter();
            releases.rfind(|release| release.to_string() == number || release.short() == number)
        };
        let tag = format!("v{number}");
        let later = among(Release::tagged())
            .or_else(|| Release::of_tag(&tag))
            .or_else(|| Release::of_tag(&format!("{tag}.0")))
            .filter(|release| release.has_wheel() || *release > Release::newest());
        match (among(Release::official()), later) {
            (Some(release), _) => Ok(Self::Release(release)),
            _ if Path::new(text).is_dir() => Ok(Self::Path(text.into(), None)),
            (_, Some(release)) => Ok(Self::Release(release)),
            _ if Release::is_dated_tag(&tag) => {
                Ok(Self::Git(Revision { url: None, name: tag }, None))
            }
            _ => Err(unknown(text)),
        }
    }

    /// The same, where `all` stands for every release with a wheel.
    pub fn parse_many(texts: &[String]) -> Result<Vec<Self>> {
        let mut choices = Vec::new();
        for text in texts {
            Self::add(text, &mut choices)?;
        }
        Ok(choices)
    }

    /// What `parse` reads as this. Unlike the form for reports, it keeps a URL's credentials.
    pub fn spelling(&self) -> String {
        match self {
            Self::Git(Revision { url: Some(url), name }, _) => format!("git+{url}@{name}"),
            _ => self.to_string(),
        }
    }

    /// Adds what `text` names, unless it is there already.
    pub fn add(text: &str, choices: &mut Vec<Self>) -> Result<()> {
        let named = match text {
            "all" => Release::official().into_iter().map(Self::Release).collect(),
            _ => vec![Self::parse(text)?],
        };
        for choice in named {
            if !choices.contains(&choice) {
                choices.push(choice);
            }
        }
        Ok(())
    }
}

fn unknown(text: &str) -> Error {
    if text.contains("://") {
        return Error::input(format!("{text} is a URL; name a repository as git+URL@REF"));
    } else if text.contains('/') {
        return Error::input(format!(
            "{text} is not a folder; give a virtualenv or a checkout of Hermes"
        ));
    }
    let names = Release::official().iter().map(Release::to_string).collect::<Vec<_>>();
    let (nearest, all) = (suggest(text, &names), names.join(", "));
    let nearest = if nearest.ends_with('?') { format!(" {nearest}") } else { String::new() };
    Error::input(format!(
        "unknown Hermes `{text}`;{nearest} give one of {all}, or the path of a virtualenv or \
         checkout, or a later release, git:REF or git+URL@REF"
    ))
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&match self {
            Self::Release(release) => release.to_string(),
            Self::Git(revision, _) => revision.to_string(),
            Self::Path(path, _) => path.display().to_string(),
        })
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.url {
            None => write!(f, "git:{}", self.name),
            Some(url) => write!(f, "git+{}@{}", without_credentials(url), self.name),
        }
    }
}

impl Revision {
    /// `None` if this is not meant as a git reference.
    fn parse(text: &str) -> Result<Option<Self>> {
        let (url, name) = match (text.strip_prefix("git:"), text.strip_prefix("git+")) {
            (Some(name), _) if !name.starts_with("//") => (None, name),
            (_, Some(rest)) if !Path::new(text).is_dir() => {
                let (url, name) = split_url(rest).ok_or_else(|| {
                    Error::input(format!(
                        "`{text}` needs a URL and then a branch, tag or commit, as in \
                         git+https://example.com/hermes-agent@main"
                    ))
                })?;
                (Some(url.to_owned()), name)
            }
            _ => return Ok(None),
        };
        if !is_ref_name(name) {
            return Err(Error::input(format!(
                "in `{}`, that is not the name of a branch, tag or commit; write one such as git:main",
                text.escape_debug()
            )));
        }
        Ok(Some(Self { url, name: name.into() }))
    }
}

/// As pip does, at the last `@` of the path. One before the path belongs to the user's name.
fn split_url(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.split_once("://")?;
    let path = &rest[rest.find('/')?..];
    let (_, name) = path.rsplit_once('@')?;
    let url = &text[..text.len() - name.len() - 1];
    let name = name.split_once("#egg=").map_or(name, |(name, _)| name);
    let is_scheme = !scheme.is_empty() && scheme.chars().all(|c| c.is_ascii_alphanumeric());
    is_scheme.then_some((url, name))
}

/// Refuses what git would read as an option, a pattern or an expression.
fn is_ref_name(name: &str) -> bool {
    !(name.is_empty()
        || name.starts_with('-')
        || name.contains("..")
        || name.contains("@{")
        || name.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rstest::rstest]
    #[case("0.19", "0.19.0")]
    #[case("v0.21.0", "0.21.0")]
    #[case("0.99", "0.99.0")]
    #[case("v2026.8.31", "0.21.0")]
    #[case("v2031.1.2", "git:v2031.1.2")]
    #[case("git:fix/a-b", "git:fix/a-b")]
    #[case("git+https://me:token@host/r@main#egg=hermes-agent", "git+https://host/r@main")]
    fn spellings(#[case] text: &str, #[case] shown: &str) {
        assert_eq!(Reference::parse(text).unwrap().to_string(), shown);
    }

    #[test]
    fn a_url_may_hold_a_user_and_a_ref_a_slash() {
        let revision = Revision { url: Some("ssh://git@host/a/b.git".into()), name: "x/y".into() };
        let parsed = Reference::parse("git+ssh://git@host/a/b.git@x/y").unwrap();
        assert_eq!(parsed, Reference::Git(revision, None));
    }

    #[rstest::rstest]
    #[case("0.18.0", "give one of")]
    #[case("19", "give one of")]
    #[case("git:", "not the name of a branch")]
    #[case("git:--all", "not the name of a branch")]
    #[case("git:main~1", "not the name of a branch")]
    #[case("git+ssh://git@host/r", "needs a URL and then")]
    #[case("git+-x://host/r@main", "needs a URL and then")]
    #[case("https://host/r", "git+URL@REF")]
    fn mistakes(#[case] text: &str, #[case] message: &str) {
        let error = Reference::parse(text).unwrap_err();
        assert!(error.to_string().contains(message) && error.exit_code() == 2, "{error}");
    }
}
