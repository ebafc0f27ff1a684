//! Finds the checks that could never miss or never hold, whatever Hermes does.

use std::sync::LazyLock;

use regex::Regex;
use regex_syntax::hir::{Hir, HirKind, Look};

use super::check::{Check, Segment, Test};
use super::values::are_equal;

/// Whether a pattern matches every text, as `.*` and `x?` do: it can match nothing at one end.
pub fn matches_everything(pattern: &str) -> bool {
    let starts = [Look::Start, Look::StartLF, Look::StartCRLF];
    let ends = [Look::End, Look::EndLF, Look::EndCRLF];
    regex_syntax::parse(pattern)
        .is_ok_and(|hir| can_be_empty(&hir, &starts) || can_be_empty(&hir, &ends))
}

pub fn matches_nothing(pattern: &str) -> bool {
    regex_syntax::parse(pattern).is_ok_and(|hir| hir.properties().minimum_len().is_none())
}

/// The part of a path that a shell would expand, and a check does not. A backslash keeps it literal.
pub fn unexpanded(path: &str) -> Option<&str> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"(?:^|[^\\])([*?]|\$\{?[A-Za-z_]\w*\}?|\{[^/{}]*,[^/{}]*\}|\[[^/\]]+-[^/\]]+\])";
        Regex::new(pattern).expect("a fixed pattern")
    });
    Some(PATTERN.captures(path)?.get(1)?.as_str())
}

fn can_be_empty(hir: &Hir, anchors: &[Look]) -> bool {
    match hir.kind() {
        HirKind::Empty => true,
        HirKind::Literal(_) | HirKind::Class(_) => false,
        HirKind::Look(look) => anchors.contains(look),
        HirKind::Repetition(repeated) => repeated.min == 0 || can_be_empty(&repeated.sub, anchors),
        HirKind::Capture(group) => can_be_empty(&group.sub, anchors),
        HirKind::Concat(parts) => parts.iter().all(|part| can_be_empty(part, anchors)),
        HirKind::Alternation(parts) => parts.iter().any(|part| can_be_empty(part, anchors)),
    }
}

/// Two of these checks that cannot both hold.
pub fn contradiction(checks: &[Check]) -> Option<[&Check; 2]> {
    pairs(checks).find(|[a, b]| excludes(a, b))
}

/// Two alternatives of an `any`, of which one holds for every value.
pub fn tautology(alternatives: &[Vec<Check>]) -> Option<[&Check; 2]> {
    let lone = alternatives.iter().filter(|checks| checks.len() == 1).flatten();
    pairs(lone).find(|[a, b]| a.path == b.path && are_opposites(&a.test, &b.test))
}

fn pairs<'c, I>(checks: I) -> impl Iterator<Item = [&'c Check; 2]>
where
    I: IntoIterator<Item = &'c Check> + Clone,
{
    checks.clone().into_iter().flat_map(move |a| checks.clone().into_iter().map(move |b| [a, b]))
}

fn are_opposites(a: &Test, b: &Test) -> bool {
    match (a, b) {
        (Test::Is(a), Test::Not(b)) => are_equal(a, b),
        (Test::Contains(a, _), Test::Lacks(b, _)) => a.len() == 1 && a == b,
        (Test::Exists(a), Test::Exists(b)) | (Test::Unchanged(a), Test::Unchanged(b)) => a != b,
        _ => false,
    }
}

fn excludes(a: &Check, b: &Check) -> bool {
    let needs_it = !matches!(b.test, Test::Exists(false) | Test::Any(_));
    let is_in_folder = match (&a.path[..], b.path.first()) {
        ([Segment::File(folder)], Some(Segment::File(path))) => {
            path.starts_with(&format!("{folder}/"))
        }
        _ => false,
    };
    if matches!(a.test, Test::Exists(false)) && needs_it {
        return b.path.starts_with(&a.path) || is_in_folder;
    }
    a.path == b.path
        && match (&a.test, &b.test) {
            (Test::Is(a), Test::Is(b)) => !are_equal(a, b),
            (Test::Contains(wanted, _), Test::Lacks(unwanted, _)) => {
                wanted.iter().any(|needle| unwanted.contains(needle))
            }
            (a, b) => are_opposites(a, b),
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rstest::rstest]
    #[case("", true)]
    #[case(".*", true)]
    #[case("^", true)]
    #[case("error|", true)]
    #[case("(denied)?$", true)]
    #[case("^$", false)]
    #[case("^[^x]*$", false)]
    #[case(".+", false)]
    #[case(r"\b", false)]
    fn a_pattern_that_can_match_nothing_at_one_end_matches_everything(
        #[case] pattern: &str,
        #[case] expected: bool,
    ) {
        assert_eq!(matches_everything(pattern), expected);
    }
}
