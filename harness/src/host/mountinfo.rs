//! Parses `/proc/<pid>/mountinfo`. Works on bytes: paths need not be UTF-8.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MountLine {
    pub id: u64,
    pub parent: u64,
    pub device: Vec<u8>,
    /// The folder of the file system that is mounted, unescaped like the next.
    pub root: Vec<u8>,
    pub point: Vec<u8>,
    pub options: Vec<u8>,
    /// Such as `shared:1`.
    pub tags: Vec<Vec<u8>>,
    pub kind: Vec<u8>,
    pub source: Vec<u8>,
    /// As printed. Some drivers leave spaces in these.
    pub super_options: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct BadLine {
    pub line: usize,
    pub cause: &'static str,
}

pub fn parse(table: &[u8]) -> Result<Vec<MountLine>, BadLine> {
    (1..)
        .zip(table.split(|&byte| byte == b'\n'))
        .filter(|(_, text)| !text.trim_ascii().is_empty())
        .map(|(line, text)| parse_line(text).map_err(|cause| BadLine { line, cause }))
        .collect()
}

fn parse_line(line: &[u8]) -> Result<MountLine, &'static str> {
    let fields: Vec<&[u8]> = line.split(|&byte| byte == b' ').collect();
    let [id, parent, device, root, point, options, rest @ ..] = &fields[..] else {
        return Err("it has too few fields");
    };
    let separator =
        rest.iter().position(|field| *field == b"-").ok_or("it has no ` - ` separator")?;
    let [kind, source, super_options @ ..] = &rest[separator + 1..] else {
        return Err("it has no type and source after the separator");
    };
    let number = |field: &[u8]| {
        str::from_utf8(field)
            .ok()
            .and_then(|text| text.parse().ok())
            .ok_or("its two ids must be numbers")
    };
    Ok(MountLine {
        id: number(id)?,
        parent: number(parent)?,
        device: device.to_vec(),
        root: unescape(root),
        point: unescape(point),
        options: options.to_vec(),
        tags: rest[..separator].iter().map(|tag| tag.to_vec()).collect(),
        kind: kind.to_vec(),
        source: unescape(source),
        super_options: super_options.join(&b' '),
    })
}

fn unescape(mut field: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match field {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), rest)
            }
            [byte, rest @ ..] => (*byte, rest),
            [] => return bytes,
        };
        bytes.push(byte);
        field = rest;
    }
}

fn escape(field: &[u8]) -> Vec<u8> {
    let escaped = |&byte: &u8| match byte {
        b' ' | b'\t' | b'\n' | b'\\' => format!("\\{byte:03o}").into_bytes(),
        _ => vec![byte],
    };
    field.iter().flat_map(escaped).collect()
}

impl MountLine {
    pub fn is_read_only(&self) -> bool {
        let begins_with_ro = |list: &[u8]| list.split(|&byte| byte == b',').next() == Some(b"ro");
        begins_with_ro(&self.options) || begins_with_ro(&self.super_options)
    }

    fn mountinfo_line(&self) -> Vec<u8> {
        let mut fields =
            vec![format!("{} {}", self.id, self.parent).into_bytes(), self.device.clone()];
        fields.extend([escape(&self.root), escape(&self.point), self.options.clone()]);
        fields.extend(self.tags.iter().cloned());
        fields.extend([
            b"-".to_vec(),
            self.kind.clone(),
            escape(&self.source),
            self.super_options.clone(),
        ]);
        fields.join(&b' ')
    }

    /// `/proc/mounts` joins the two lists of options, which both begin with `rw` or `ro`. It says
    /// `ro` if either does.
    fn mounts_line(&self) -> Vec<u8> {
        let more = self.super_options.iter().skip_while(|&&byte| byte != b',');
        let mut options: Vec<u8> = self.options.iter().chain(more).copied().collect();
        if self.is_read_only() && options.starts_with(b"rw") {
            options[..2].copy_from_slice(b"ro");
        }
        [escape(&self.source), escape(&self.point), self.kind.clone(), options, b"0 0".to_vec()]
            .join(&b' ')
    }
}

pub fn print(mounts: &[MountLine]) -> Vec<u8> {
    lines(mounts, MountLine::mountinfo_line)
}

/// The same table in the older format of `/proc/mounts`.
pub fn print_as_mounts(mounts: &[MountLine]) -> Vec<u8> {
    lines(mounts, MountLine::mounts_line)
}

fn lines(mounts: &[MountLine], line: fn(&MountLine) -> Vec<u8>) -> Vec<u8> {
    mounts.iter().flat_map(|mount| line(mount).into_iter().chain([b'\n'])).collect()
}

#[cfg(test)]
mod tests;
