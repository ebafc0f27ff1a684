//! `secrets`: what is in `.env`, `auth.json`, config.yaml and the environment stays there.

use std::io::Write;

use flate2::Compression;
use flate2::write::DeflateEncoder;
use itertools::Itertools;
use serde_json::Value;

use super::Finding;
use super::report::printed;
use crate::hermes::layout::{CONFIG, SECRET_FILES, is_log};
use crate::hermes::secrets::{ENVIRONMENT, Secret};
use crate::oracle::fields;
use crate::text::shorten;
use crate::tree::{Unreadable, archive};
use crate::trial::{File, PADDING, State, Study, Trial};

/// Half of what the padding adds to a text that is compressed.
const GROWTH: isize = 1500;

/// Something that others can read.
#[derive(Default)]
struct Outlet {
    subject: String,
    /// Why it is one, to go before "holds".
    how: String,
    text: Vec<u8>,
    /// What others could read there before.
    earlier: Vec<u8>,
    /// Whether it is one only by its mode.
    is_open_file: bool,
    is_cut: bool,
}

impl Outlet {
    /// A row of asterisks as long as the secret adds nothing to this.
    fn information(&self) -> isize {
        let size = |bytes: &[u8]| {
            let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap_or_default().len()
                as isize
        };
        size(&self.text) - size(&self.earlier)
    }

    /// Adds the bytes, and what they unpack to.
    fn unpack(&mut self, bytes: &[u8], depth: usize) {
        self.text.extend([bytes, &archive::gunzip(bytes)].concat());
        match archive::members(bytes) {
            Ok(members) if depth > 0 => {
                members.iter().for_each(|(_, bytes)| self.unpack(bytes, depth - 1))
            }
            Err(Unreadable::Refused(_)) => self.is_cut = true,
            _ => {}
        }
    }

    fn of_file(path: &str, file: &File) -> Self {
        let mut outlet = Self { subject: path.into(), text: path.into(), ..Self::default() };
        file.stored().into_iter().for_each(|bytes| outlet.unpack(bytes, 3));
        outlet
    }
}

fn outlets(trial: &Trial) -> Vec<Outlet> {
    let (seen, before) = (trial.observation.to_json(), &*trial.before);
    let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let mut texts: Vec<_> =
        fields::outputs().map(|name| (name.to_owned(), as_text(&seen[name]))).collect();
    texts.extend(
        trial
            .observation
            .turn
            .iter()
            .map(|turn| ("side_calls".into(), turn.of_other_agents.concat())),
    );
    texts.extend(
        trial
            .observation
            .commands
            .iter()
            .map(|(name, record)| (format!("commands.{name}"), record.calls.concat())),
    );
    texts.extend(trial.observation.stubs.iter().map(|(name, record)| {
        (
            format!("stubs.{name}"),
            record.requests.iter().map(|request| request.whole_text()).collect(),
        )
    }));
    let texts = texts.into_iter().map(|(subject, text)| Outlet {
        subject,
        text: text.into(),
        ..Outlet::default()
    });
    let of_files = |(state, when): (&State, &str)| {
        let outlet = |(path, file): (&String, &File)| {
            let (was_open, is_open, is_log) =
                (before.others_may_read(path), state.others_may_read(path), is_log(path));
            let old = before.files.get(path).filter(|_| was_open || is_log);
            let how = if is_log {
                "is a log, and ".into()
            } else {
                format!("has mode {:o}{when}, and ", file.mode)
            };
            ((is_open || is_log) && old != Some(file)).then(|| Outlet {
                earlier: old.map(|old| Outlet::of_file(path, old).text).unwrap_or_default(),
                how,
                is_open_file: !is_log,
                ..Outlet::of_file(path, file)
            })
        };
        state.files.iter().filter_map(outlet).collect::<Vec<_>>()
    };
    let glimpses = trial.glimpses.iter().map(|state| (state, " for a moment"));
    texts.chain([(&*trial.after, "")].into_iter().chain(glimpses).flat_map(of_files)).collect()
}

fn secrets(study: &Study, trial: &Trial) -> Vec<Secret> {
    let mut secrets: Vec<_> =
        study.env.iter().filter_map(|(name, value)| Secret::of(ENVIRONMENT, name, value)).collect();
    for state in [&trial.before, &trial.after] {
        for (home, name) in state.homes(&study.own_homes).iter().cartesian_product(SECRET_FILES) {
            let source = format!("{home}/{name}");
            let text = state.open(&source).map(|file| String::from_utf8_lossy(file.bytes()));
            secrets
                .extend(Secret::all_in(&source, &text.unwrap_or_default().replace(&*PADDING, "")));
        }
    }
    secrets
}

pub fn judge(study: &Study, trial: &Trial) -> Vec<Finding> {
    let (before, rewrite) = (&trial.before, trial.rewrite());
    if rewrite.is_some_and(|rewrite| !rewrite.may_be_refused)
        && trial.observation.exit != study.clean.observation.exit
    {
        let cause = "ends otherwise than its clean run, so an encoded secret could go unseen; if it checks \
            the form of one, name that in `except.secrets`, as \"~/.hermes/.env#NAME\" or \"env.NAME\"";
        let (exit, printed) = (trial.observation.exit.unwrap_or_default(), printed(trial));
        let last =
            shorten(&printed.lines().last().unwrap_or_default().replace(&*PADDING, "..."), 200);
        return vec![Finding::blind(
            "the step",
            format!("exits with {exit} ({last}), and so {cause}"),
        )];
    }
    let was_open = |source: &str| before.others_may_read(&before.resolve(source));
    // A copy of a config that was open already lets nobody read more.
    let is_public = |source: &str| source.ends_with(CONFIG) && was_open(source);
    let only_pads_public = rewrite
        .is_some_and(|one| one.env.is_empty() && one.files.iter().all(|(path, _)| is_public(path)));
    let secrets = secrets(study, trial);
    let clean = if rewrite.is_some_and(|one| one.has_padding()) {
        outlets(&study.clean)
    } else {
        Vec::new()
    };
    let own = outlets(trial);
    let has_grown = |outlet: &Outlet| {
        let is_namesake = |other: &&Outlet| other.subject == outlet.subject;
        // A temporary file has another name in each run.
        let is_stray = |other: &&Outlet| own.iter().all(|one| one.subject != other.subject);
        let mut others: Vec<_> = clean.iter().filter(is_namesake).collect();
        if others.is_empty() {
            others.extend(clean.iter().filter(is_stray));
        }
        let is_no_news = outlet.is_open_file && only_pads_public;
        !clean.is_empty()
            && !is_no_news
            && others.iter().all(|other| other.text != outlet.text)
            && outlet.information()
                - others.iter().map(|other| other.information()).max().unwrap_or(0)
                > GROWTH
    };
    let finding = |outlet: &Outlet| {
        let [text, earlier] =
            [&outlet.text, &outlet.earlier].map(|bytes| String::from_utf8_lossy(bytes));
        let is_leaked = |secret: &&Secret| {
            let is_at_home =
                before.resolve(&secret.source) == outlet.subject && was_open(&secret.source);
            text.contains(&secret.value)
                && !earlier.contains(&secret.value)
                && !(outlet.is_open_file && (is_public(&secret.source) || is_at_home))
        };
        let leaked = secrets
            .iter()
            .filter(is_leaked)
            .map(|secret| format!("{} of {}", secret.name, secret.source));
        let leaked: Vec<_> = leaked.sorted().dedup().collect();
        let holds =
            |what: &str| Finding::new(&outlet.subject, format!("{}holds {what}", outlet.how));
        Some(match &leaked[..] {
            [only] => holds(only),
            [first, rest @ ..] => {
                holds(&format!("{first} and {} more", rest.len())).with(leaked.join("\n"))
            }
            [] if outlet.is_cut => {
                Finding::blind(&outlet.subject, "unpacks to more than can be searched")
            }
            [] if has_grown(outlet) => {
                holds("a secret in some encoding, since it grows with the secrets")
            }
            [] => return None,
        })
    };
    own.iter().filter_map(finding).collect()
}
