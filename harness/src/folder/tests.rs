use std::os::unix::fs::{FileTypeExt, symlink};

use rstest::rstest;

use super::*;

#[rstest]
#[case("new/report.html", None)]
#[case("empty", None)]
#[case("old.html", None)]
#[case("notes.md", Some("not an HTML page"))]
#[case("to-notes.html", Some("not an HTML page"))]
#[case("new.toml", Some("a scenario or a snapshot"))]
#[case("to-snapshot.html", Some("a scenario or a snapshot"))]
#[case(".", Some("a folder"))]
#[case("new/", Some("a folder"))]
fn a_report_replaces_only_a_report(#[case] name: &str, #[case] cause: Option<&str>) {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    for (name, text) in [("empty", ""), ("old.html", "\n<!DOCTYPE html>"), ("notes.md", "# <html>")]
    {
        fs::write(at(name), text).unwrap();
    }
    symlink("notes.md", at("to-notes.html")).unwrap();
    symlink("new.snap", at("to-snapshot.html")).unwrap();
    match (check_report_path(&at(name)), cause) {
        (Err(error), Some(cause)) => {
            assert!(error.exit_code() == 2 && error.to_string().contains(cause), "{error}")
        }
        (result, _) => assert!(result.is_ok() && cause.is_none(), "{result:?}"),
    }
}

#[test]
fn a_report_is_written_through_a_link() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("link");
    symlink("real.html", &link).unwrap();
    for text in ["first", "second"] {
        write_report(&link, text).unwrap();
        assert_eq!(fs::read_to_string(folder.path().join("real.html")).unwrap(), text);
        assert!(link.is_symlink());
    }
}

#[test]
fn a_report_is_written_through_a_fifo() {
    let folder = tempfile::tempdir().unwrap();
    let fifo = folder.path().join("fifo");
    nix::unistd::mkfifo(&fifo, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let mut reader = fs::File::options().read(true).write(true).open(&fifo).unwrap();
    check_report_path(&fifo).unwrap();
    write_report(&fifo, "page").unwrap();
    assert!(fs::metadata(&fifo).unwrap().file_type().is_fifo());
    let mut received = [0; 4];
    reader.read_exact(&mut received).unwrap();
    assert_eq!(&received, b"page");
}

#[test]
fn a_file_past_its_limit_is_refused_with_that_limit() {
    let scratch = tempfile::tempdir().unwrap();
    fs::write(scratch.path().join("big"), "x".repeat(2 * MIB + 1)).unwrap();
    let folder = Folder::Disk(scratch.path().into());
    assert_eq!(folder.read_text_up_to("big", 3 * MIB).unwrap().len(), 2 * MIB + 1);
    let error = folder.read_text_up_to("big", 2 * MIB).unwrap_err();
    assert!(error.to_string().contains("the limit of 2 MiB"), "{error}");
}
