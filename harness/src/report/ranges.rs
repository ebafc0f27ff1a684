//! Verdicts across releases in a few words: "broken 0.17-0.19, holds before".

use crate::outcome::Verdict;
use crate::release::Release;

/// Each Hermes, by its release or its path, with its verdict.
pub fn describe(verdicts: &[(&str, Verdict)]) -> String {
    describe_among(&Release::measured(), verdicts)
}

fn describe_among(official: &[Release], verdicts: &[(&str, Verdict)]) -> String {
    let position = |label: &str| official.iter().position(|release| release.to_string() == label);
    let short = |label: &str| {
        let short = position(label).map(|index| official[index].short());
        let is_unique =
            |short: &String| official.iter().filter(|other| other.short() == *short).count() == 1;
        short.filter(is_unique).unwrap_or_else(|| label.into())
    };
    let are_neighbours = |a: &str, b: &str| position(a).is_some_and(|a| Some(a + 1) == position(b));
    let stretches: Vec<_> =
        verdicts.chunk_by(|a, b| a.1 == b.1 && are_neighbours(a.0, b.0)).collect();
    let range = |stretch: &[(&str, Verdict)]| match stretch {
        [(first, verdict), .., (last, _)] => format!("{verdict} {}-{}", short(first), short(last)),
        _ => format!("{} {}", stretch[0].1, short(stretch[0].0)),
    };
    let is_whole = verdicts.len() == official.len()
        && verdicts.windows(2).all(|pair| are_neighbours(pair[0].0, pair[1].0));
    match stretches[..] {
        [earlier, later] if is_whole && later[0].1 != Verdict::Holds => {
            format!("{}, {} before", range(later), earlier[0].1)
        }
        [earlier, later] if is_whole => {
            format!("{}, holds from {}", range(earlier), short(later[0].0))
        }
        _ => stretches.into_iter().map(range).collect::<Vec<_>>().join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Verdict::{Absent as A, Broken as B, Holds as H};

    #[rstest::rstest]
    #[case([H, H, H, H, B, B, B], "broken 0.17-0.19, holds before")]
    #[case([B, B, H, H, H, H, H], "broken 0.13-0.14, holds from 0.15")]
    #[case([B; 7], "broken 0.13-0.19")]
    #[case([A, A, H, H, H, H, B], "absent 0.13-0.14, holds 0.15-0.18, broken 0.19")]
    fn all_releases(#[case] verdicts: [Verdict; 7], #[case] expected: &str) {
        let labels = ["0.13.0", "0.14.0", "0.15.2", "0.16.0", "0.17.0", "0.18.2", "0.19.0"];
        let releases = labels.map(|label| label.parse().unwrap());
        assert_eq!(
            describe_among(&releases, &labels.into_iter().zip(verdicts).collect::<Vec<_>>()),
            expected
        );
    }

    #[test]
    fn a_range_never_spans_a_release_that_did_not_run() {
        assert_eq!(describe(&[("0.13.0", B), ("0.19.0", B)]), "broken 0.13, broken 0.19");
    }
}
