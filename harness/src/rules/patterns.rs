//! Learns from two texts which words of a line differ from run to run.

use std::sync::LazyLock;

use regex::Regex;
use similar::{Algorithm, DiffOp};

/// A time or an id is one word, so that none of its parts is taken for stable by chance.
fn words(line: &str) -> Vec<&str> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\w:.,+\-]+|(?s:.)").expect("a fixed pattern"));
    WORD.find_iter(line).map(|word| word.as_str()).collect()
}

#[derive(Clone, Debug, PartialEq)]
enum Word {
    Stable(String),
    /// Between these, it has a digit or this length.
    Random {
        head: String,
        tail: String,
        length: usize,
    },
}

impl Word {
    fn of(a: &str, b: &str) -> Self {
        if a == b {
            return Self::Stable(a.into());
        }
        let (is_part, is_digit) = (char::is_alphanumeric, |c: char| c.is_ascii_digit());
        let head =
            a.chars().zip(b.chars()).take_while(|(a, b)| a == b && !is_digit(*a)).map(|(c, _)| c);
        let head = head.collect::<String>().trim_end_matches(is_part).to_owned();
        let [rest_a, rest_b] = [a, b].map(|word| word[head.len()..].chars().rev());
        let tail: Vec<_> = rest_a
            .zip(rest_b)
            .take_while(|(a, b)| a == b && !is_digit(*a))
            .map(|(c, _)| c)
            .collect();
        let tail =
            tail.into_iter().rev().collect::<String>().trim_start_matches(is_part).to_owned();
        Self::Random { length: a.len() - head.len() - tail.len(), head, tail }
    }

    fn fits(&self, word: &str) -> bool {
        match self {
            Self::Stable(stable) => stable == word,
            Self::Random { head, tail, length } => {
                let middle = word
                    .strip_prefix(head.as_str())
                    .and_then(|rest| rest.strip_suffix(tail.as_str()));
                middle.is_some_and(|middle| {
                    middle.len() == *length || middle.contains(|c: char| c.is_ascii_digit())
                })
            }
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Patterns {
    changing: Vec<Vec<Word>>,
    /// The lines that only one run had, and that pair with none of the other's.
    passing: Vec<String>,
}

impl Patterns {
    pub fn learn(&mut self, a: &[&str], b: &[&str]) {
        for operation in similar::capture_diff_slices(Algorithm::Myers, a, b) {
            if matches!(operation, DiffOp::Equal { .. }) {
                continue;
            }
            let mut others = b[operation.new_range()].to_vec();
            for line in &a[operation.old_range()] {
                let own = words(line);
                // The nearest lines are enough, and keep a long log from taking quadratic time.
                let likeness = |other: &str| {
                    let other = words(other);
                    let same = own.iter().zip(&other).filter(|(a, b)| a == b).count();
                    (other.len() == own.len() && 2 * same + 1 >= own.len()).then_some(same)
                };
                let near = others.iter().take(8).enumerate().rev();
                match near
                    .filter_map(|(index, other)| Some((index, likeness(other)?)))
                    .max_by_key(|(_, same)| *same)
                {
                    Some((index, _)) => self.pair(&own, &words(others.remove(index))),
                    None => self.passing.push((*line).into()),
                }
            }
            self.passing.extend(others.into_iter().map(String::from));
        }
    }

    fn pair(&mut self, a: &[&str], b: &[&str]) {
        let pattern = a.iter().zip(b).map(|(a, b)| Word::of(a, b)).collect();
        if !self.changing.contains(&pattern) {
            self.changing.push(pattern);
        }
    }

    fn fitting<'p>(&'p self, line: &'p str) -> impl Iterator<Item = &'p Vec<Word>> {
        let words = if self.changing.is_empty() { Vec::new() } else { words(line) };
        self.changing.iter().filter(move |pattern| {
            pattern.len() == words.len()
                && pattern.iter().zip(&words).all(|(pattern, word)| pattern.fits(word))
        })
    }

    /// Whether some clean runs have the line and others lack it.
    pub fn is_passing(&self, line: &str) -> bool {
        self.passing.iter().any(|passing| passing == line)
    }

    /// Whether some lines differ in ways that no pattern describes.
    pub fn has_passing(&self) -> bool {
        !self.passing.is_empty()
    }

    pub fn is_noisy(&self, line: &str) -> bool {
        self.is_passing(line) || self.fitting(line).next().is_some()
    }

    pub fn are_alike(&self, a: &str, b: &str) -> bool {
        a == b
            || self
                .fitting(a)
                .any(|pattern| self.fitting(b).any(|other| std::ptr::eq(pattern, other)))
    }

    /// With a `*` for each part that differs.
    pub fn mask(&self, line: &str) -> String {
        let shown = |word: &Word| match word {
            Word::Stable(stable) => stable.clone(),
            Word::Random { head, tail, .. } => format!("{head}*{tail}"),
        };
        self.fitting(line).next().map_or(line.into(), |pattern| pattern.iter().map(shown).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rstest::rstest]
    #[case("at 09:51:09,120 saved", "at 09:51:09,987 saved", "at 10:02:11,001 saved", true)]
    #[case("at 09:51:09,120 saved", "at 09:51:09,987 saved", "at 09:51:09,120 lost", false)]
    #[case(r#"{"n": 1, "at": 17}"#, r#"{"n": 1, "at": 18}"#, r#"{"n": 2, "at": 19}"#, false)]
    #[case("~/.a_qzkxwpfm.tmp", "~/.a_q8hdu2ls.tmp", "~/.a_bbbbbbbb.tmp", true)]
    #[case("~/backup-2026.zip", "~/backup-2027.zip", "~/notes-2026.zip", false)]
    #[case("5f3a", "9c1e", "enabled:", false)]
    #[case("é1", "é2", "é3", true)]
    fn only_the_words_that_differed_are_free(
        #[case] a: &str,
        #[case] b: &str,
        #[case] third: &str,
        #[case] is_alike: bool,
    ) {
        let mut patterns = Patterns::default();
        patterns.learn(&["stable", a], &["stable", b]);
        assert_eq!(patterns.are_alike(a, third), is_alike);
        assert!(!patterns.is_noisy("stable"));
    }
}
