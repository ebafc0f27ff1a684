//! The modules form layers, in the order in which lib.rs declares them.

use std::fs;
use std::path::Path;

use regex::Regex;

#[test]
fn a_module_uses_only_lower_layers() {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("harness/src");
    let lib = fs::read_to_string(sources.join("lib.rs")).unwrap();
    let layer = |module: &str| {
        let declaration = format!("mod {module};");
        lib.split("\n\n").position(|group| group.lines().any(|line| line == declaration))
    };
    let (path_in_crate, mut edges) = (Regex::new(r"\bcrate::(\w+|\{)").unwrap(), 0);
    for entry in ignore::Walk::new(&sources) {
        let file = entry.unwrap().into_path();
        let top = file.strip_prefix(&sources).unwrap().iter().next().unwrap_or_default();
        let own = top.to_str().unwrap().trim_end_matches(".rs");
        let Some(own_layer) = layer(own).filter(|_| file.is_file()) else { continue };
        for found in path_in_crate.captures_iter(&fs::read_to_string(&file).unwrap()) {
            assert_ne!(&found[1], "{", "{}: import each module by itself", file.display());
            if let Some(used) = layer(&found[1]).filter(|_| found[1] != *own) {
                assert!(used < own_layer, "{} uses {}", file.display(), &found[1]);
                edges += 1;
            }
        }
    }
    assert!(edges > 100, "the search found only {edges} imports");
}
