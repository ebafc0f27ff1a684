//! Opens archives.

use std::io::{self, Read};

use super::Unreadable;

const MAX_BYTES: u64 = 64 << 20;

/// The members of a tar archive, gzipped or not: each name with its contents.
pub fn members(bytes: &[u8]) -> Result<Vec<(String, Vec<u8>)>, Unreadable> {
    let plain: Box<dyn Read> = if bytes.starts_with(b"\x1f\x8b") {
        Box::new(flate2::read::GzDecoder::new(bytes))
    } else {
        Box::new(bytes)
    };
    let mut archive = tar::Archive::new(plain.take(MAX_BYTES));
    let members = read_tar(&mut archive);
    if archive.into_inner().limit() == 0 {
        let limit = MAX_BYTES >> 20;
        return Err(Unreadable::Refused(format!(
            "it unpacks to more than the limit of {limit} MiB"
        )));
    }
    members.map_err(|error| Unreadable::Damaged(error.to_string()))
}

fn read_tar(archive: &mut tar::Archive<impl Read>) -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut members = Vec::new();
    for member in archive.entries()? {
        let (mut member, mut contents) = (member?, Vec::new());
        member.by_ref().take(MAX_BYTES).read_to_end(&mut contents)?;
        let name = String::from_utf8_lossy(&member.path_bytes()).trim_end_matches('/').to_owned();
        members.push((name, contents));
    }
    Ok(members)
}
