//! Makes a step's secrets much longer. Whatever carries one then grows, in any encoding, and a
//! mask or a hash does not.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::respell::with_setting;
use super::{Branches, Exceptions, File, Perturbation, Rewrite, Study};
use crate::hermes::layout::{AUTH, CONFIG, ENV, SECRET_FILES};
use crate::hermes::secrets::{ENVIRONMENT, Secret};

/// Random, so that it cannot be compressed.
pub static PADDING: LazyLock<String> = LazyLock::new(|| {
    let mut random = fastrand::Rng::with_seed(1);
    (0..4096).map(|_| random.alphanumeric()).collect()
});

impl Rewrite {
    /// Whether it makes secrets longer.
    pub fn has_padding(&self) -> bool {
        let is_padded =
            |(_, file): &(String, File)| file.text().is_some_and(|text| text.contains(&*PADDING));
        !self.env.is_empty() || self.files.iter().any(is_padded)
    }
}

/// With one more secret, since a file may have none that we can tell by its name.
fn marked(name: &str, text: &str, mark: &str) -> Option<String> {
    if name != AUTH {
        return with_setting(name, text, "hermes_sim_marked_api_key", mark);
    }
    let mut store: Value = serde_json::from_str(text).ok()?;
    let providers = store.as_object_mut()?.entry("providers").or_insert(json!({}));
    providers.as_object_mut()?.insert("hermes-sim-marked".into(), json!({ "access_token": mark }));
    Some(format!("{store:#}\n"))
}

pub fn marked_secrets(study: &Study, exceptions: &Exceptions) -> Branches {
    let before = &study.clean.before;
    let may_pad =
        |secret: &Secret| !exceptions.cover(&format!("{}#{}", secret.source, secret.name));
    let padded = |text: &str, secrets: &[Secret]| {
        let mut values: Vec<_> =
            secrets.iter().filter(|one| may_pad(one)).map(|one| &one.value).collect();
        values.sort();
        values.dedup();
        values
            .into_iter()
            .fold(text.to_owned(), |text, value| text.replace(value, &(value.clone() + &PADDING)))
    };
    let rewrite = |condition: &str| Rewrite { condition: condition.into(), ..Rewrite::default() };
    // A copy of a config that others may read is no leak, so what it makes grow is judged apart.
    let (mut closed, mut open) = (rewrite("with longer secrets"), rewrite("with longer secrets"));
    let mut absent =
        Rewrite { may_be_refused: true, ..rewrite("with a secret where there was none") };
    for (number, home) in study.homes.iter().enumerate() {
        for (index, name) in SECRET_FILES.into_iter().enumerate() {
            let mark = format!("sk-sim{number:03}{index}c4d1e9a7b52f08e6d3a1b7c95");
            let (source, long_mark) = (format!("{home}/{name}"), mark.clone() + &PADDING);
            let path = before.resolve(&source);
            let Some(file) = before.files.get(&path) else {
                let is_in_use = before.folders.contains_key(home) || study.own_homes.contains(home);
                let has_env = before.open(&format!("{home}/{ENV}")).is_some();
                let empty = if name == AUTH { r#"{"version": 1}"# } else { "" };
                let text = marked(name, empty, &long_mark)
                    .filter(|_| is_in_use && !has_env && name != CONFIG);
                absent.files.extend(text.map(|text| (path, File::new(text, 0o600))));
                continue;
            };
            let Some(text) = file.text() else { continue };
            let long = padded(text, &Secret::all_in(&source, text));
            let (text, mark) = if name == CONFIG && before.others_may_read(&path) {
                open.files
                    .extend((long != text).then(|| (path.clone(), File::new(long, file.mode))));
                (text.into(), mark)
            } else {
                (long, long_mark)
            };
            closed
                .files
                .push((path, File::new(marked(name, &text, &mark).unwrap_or(text), file.mode)));
        }
    }
    for (name, value) in &study.env {
        let secret = Secret::of(ENVIRONMENT, name, value)
            .filter(|_| !exceptions.cover(&format!("env.{name}")));
        closed.env.extend(secret.map(|secret| (name.clone(), Some(padded(value, &[secret])))));
    }
    let rewrites = [closed, open, absent].into_iter();
    let rewrites = rewrites.filter(|one| !one.files.is_empty() || !one.env.is_empty());
    Branches::of([Perturbation::None].into_iter().chain(rewrites.map(Perturbation::Rewrite)), "")
}
