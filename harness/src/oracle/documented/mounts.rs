//! What a mount table says about being in a container.

/// Takes each mount's point and options. Only `/` counts: a host that runs containers has their mounts too.
pub fn is_container<'m>(mounts: impl IntoIterator<Item = (&'m [u8], &'m [u8])>) -> bool {
    let is_on_containerd = |options: &[u8]| String::from_utf8_lossy(options).contains("containerd");
    mounts.into_iter().any(|(point, options)| point == b"/" && is_on_containerd(options))
}
