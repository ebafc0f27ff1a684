//! Opens archives.

use std::io::{self, Read};

use super::Unreadable;

const MAX_BYTES: u64 = 64 << 20;

/// Each name with its contents.
type Members = Vec<(String, Vec<u8>)>;

/// The members of a zip or a tar archive, gzipped or not.
pub fn members(bytes: &[u8]) -> Result<Members, Unreadable> {
    if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"PK\x05\x06") {
        return read_zip(bytes)
            .map_err(|error| Unreadable::Damaged(error.to_string()))?
            .ok_or_else(too_large);
    }
    let plain: Box<dyn Read> = if bytes.starts_with(b"\x1f\x8b") {
        Box::new(flate2::read::GzDecoder::new(bytes))
    } else {
        Box::new(bytes)
    };
    let mut archive = tar::Archive::new(plain.take(MAX_BYTES));
    let members = read_tar(&mut archive);
    if archive.into_inner().limit() == 0 {
        return Err(too_large());
    }
    members.map_err(|error| Unreadable::Damaged(error.to_string()))
}

/// As much as can be unpacked, which is nothing unless the bytes are gzip's.
pub fn gunzip(bytes: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    let _ = flate2::read::GzDecoder::new(bytes).take(MAX_BYTES).read_to_end(&mut plain);
    plain
}

fn too_large() -> Unreadable {
    Unreadable::Refused(format!("it unpacks to more than the limit of {} MiB", MAX_BYTES >> 20))
}

/// `None` past the limit.
fn read_zip(bytes: &[u8]) -> io::Result<Option<Members>> {
    let mut archive = zip::ZipArchive::new(io::Cursor::new(bytes))?;
    let (mut members, mut room) = (Vec::new(), MAX_BYTES);
    for index in 0..archive.len() {
        let (mut member, mut contents) = (archive.by_index(index)?, Vec::new());
        room -= member.by_ref().take(room).read_to_end(&mut contents)? as u64;
        members.push((
            String::from_utf8_lossy(member.name_raw()).trim_end_matches('/').to_owned(),
            contents,
        ));
    }
    Ok((room > 0).then_some(members))
}

fn read_tar(archive: &mut tar::Archive<impl Read>) -> io::Result<Members> {
    let mut members = Vec::new();
    for member in archive.entries()? {
        let (mut member, mut contents) = (member?, Vec::new());
        member.by_ref().take(MAX_BYTES).read_to_end(&mut contents)?;
        let name = String::from_utf8_lossy(&member.path_bytes()).trim_end_matches('/').to_owned();
        members.push((name, contents));
    }
    Ok(members)
}
