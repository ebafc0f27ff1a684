//! Snapshots: normalise, render, compare and bless.

mod normalise;
mod render;
mod store;

pub use normalise::Normaliser;
pub use render::render;
pub use store::Series;

pub fn unified_diff(old: &str, new: &str, [old_name, new_name]: [&str; 2]) -> String {
    similar::TextDiff::from_lines(old, new)
        .unified_diff()
        .context_radius(2)
        .header(old_name, new_name)
        .to_string()
}

#[cfg(test)]
mod tests;
