use std::collections::BTreeMap;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use rstest::rstest;

use super::*;
use crate::folder::Folder;
use crate::release::Release;

fn normalise(format: Format, scenario: &str, text: &str) -> String {
    let aliases = vec![("/tmp/world".into(), String::new())];
    let transcript = Transcript { aliases, ..Transcript::default() };
    Normaliser::new(format, &Renderer { transcript: &transcript, scenario, masks: &[] }).apply(text)
}

#[rstest]
#[case("%Y-%m-%dT%H:%M:%S+00:00", "[time]")]
#[case("%Y%m%d_%H%M%S_ab12cd", "[session]")]
#[case("%Y%m%d-%H%M%S", "[time]")]
#[case("%Y-%m-%d", "[date]")]
#[case("%s", "[time]")]
fn format_2_takes_only_a_recent_time_for_noise(#[case] pattern: &str, #[case] mask: &str) {
    let now = chrono::DateTime::<chrono::Utc>::from(std::time::SystemTime::now());
    let [recent, old] =
        [now, now - chrono::TimeDelta::days(400)].map(|time| time.format(pattern).to_string());
    assert_eq!(normalise(Format::Two, "", &recent), mask);
    assert_eq!(normalise(Format::Two, "", &old), old);
    assert_eq!(normalise(Format::Two, &recent, &recent), recent, "the scenario's own text stays");
}

#[rstest]
#[case("\x1b[1;32mok\x1b[0m  \r\n", "ok\n")]
#[case("session_id: 20261225_070301_ab12cd", "session_id: [session]")]
#[case("at 2026-12-25T07:03:01.123+00:00 (PID 41)", "at [time] (PID [pid])")]
#[case(
    "Traceback (most recent call last):\n  File \"x\"\n    y\nOSError: full",
    "Traceback: OSError: full"
)]
#[case("/x/.config_k3j_9a0b.tmp", "/x/.config_[temp].tmp")]
#[case("/tmp/world/home/sim", "/home/sim")]
#[case::what_matters_stays("exit 2: 40 of 80 notes in 0.19.0", "exit 2: 40 of 80 notes in 0.19.0")]
fn noise_is_replaced(#[case] raw: &str, #[case] expected: &str) {
    assert_eq!(normalise(Format::One, "", raw), expected);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn normalised_text_cannot_steer_a_terminal(text in "(?s).{0,40}") {
        prop_assert!(!normalise(Format::Two, "", &text).contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
    }

    #[test]
    fn two_runs_that_differ_in_noise_are_the_same(runs in vec(("[0-9a-f]{12}", 1..99_999u32, "[a-z0-9_]{8}"), 2)) {
        let normalised = |(id, pid, temp): &(String, u32, String)| normalise(Format::Two, "", &format!("job {id}, pid={pid}, /a/.mem_{temp}.tmp"));
        prop_assert_eq!(normalised(&runs[0]), normalised(&runs[1]));
    }

    #[test]
    fn plain_words_are_kept(text in "([g-z]{1,8} ){0,6}[g-z]{1,8}") {
        prop_assert_eq!(normalise(Format::Two, "", &text), text);
    }

    #[test]
    fn blessing_leaves_other_releases_as_they_were(rounds in vec(btree_map(0..7usize, "[ab]\n", 1..4), 1..5)) {
        let folder = tempfile::tempdir().unwrap();
        let series = Series { folder: Folder::Disk(folder.path().into()), scenario: "s".into(), stem: "linux".into() };
        let releases = Release::official();
        let expectations = || releases.iter().map(|release| series.expected(release).unwrap().map(|stored| stored.text)).collect::<Vec<_>>();
        for round in rounds {
            let before = expectations();
            series.bless(&round.iter().map(|(&index, text)| (releases[index].clone(), text.clone())).collect::<BTreeMap<_, _>>()).unwrap();
            let after = expectations();
            for index in 0..7 {
                if let Some(text) = round.get(&index).or(before[index].as_ref()) {
                    prop_assert_eq!(after[index].as_ref(), Some(text));
                }
            }
            let changes = after.chunk_by(|a, b| a == b).filter(|same| same[0].is_some()).count();
            prop_assert_eq!(series.folder.files("").unwrap().len(), changes);
        }
    }
}
