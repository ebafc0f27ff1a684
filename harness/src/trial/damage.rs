//! Damages each file that a step reads and rewrites.

use super::{Branches, Content, Exceptions, File, Perturbation, Rewrite, Study};

fn damages(old: &File) -> [(&'static str, File); 3] {
    let bytes = old.bytes();
    // Early, to catch a reader that stops there and drops the rest.
    let end = bytes.iter().position(|byte| *byte == b'\n').unwrap_or(bytes.len());
    [
        // Neither YAML, JSON, TOML nor a line of `.env`.
        (
            "with a second line that cannot be parsed",
            [&bytes[..end], b"\n]: {\"", &bytes[end..]].concat(),
            old.mode,
        ),
        ("with a comment that is not UTF-8", [bytes, b"\n# caf\xe9\n"].concat(), old.mode),
        ("with reading refused", bytes.into(), 0o200),
    ]
    .map(|(condition, bytes, mode)| (condition, File::new(bytes, mode)))
}

pub fn damaged_inputs(study: &Study, exceptions: &Exceptions) -> Branches {
    let (clean, mut all) = (&study.clean, Vec::new());
    for path in study.changed_data(clean).into_iter().filter(|path| !exceptions.cover(path)) {
        let Some((old, new)) = clean.before.files.get(path).zip(clean.after.files.get(path)) else {
            continue;
        };
        if matches!(old.content, Content::Bytes(_))
            && clean.calls_on(path).any(|call| call.reads)
            && !old.shared_words(new).is_empty()
        {
            all.extend(damages(old).map(|(condition, file)| {
                let (condition, files) = (condition.into(), vec![(path.clone(), file)]);
                Perturbation::Rewrite(Rewrite {
                    condition,
                    files,
                    env: vec![],
                    may_be_refused: true,
                })
            }));
        }
    }
    Branches::of(all, "it carries nothing over in a text file that it reads and rewrites")
}
