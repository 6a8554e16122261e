//! Whether a program of the host can run on the base image.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// Debian trixie has glibc 2.41.
const GLIBC_MINOR: u32 = 41;
const LIBRARIES: &[&str] = &["libc", "libm", "libdl", "librt", "libpthread", "libutil", "libgcc_s", "libstdc++"];
const MAX_TABLE: u64 = 16 * 1024 * 1024;

const PT_LOAD: u64 = 1;
const PT_DYNAMIC: u64 = 2;
const PT_INTERP: u64 = 3;
const DT_NEEDED: u64 = 1;
const DT_STRTAB: u64 = 5;
const DT_STRSZ: u64 = 10;

struct Segment {
    kind: u64,
    offset: u64,
    address: u64,
    size: u64,
}

/// Returns whether the base image has the loader and the libraries that a program needs. It reads a few headers, and
/// runs nothing. `arch` is `x86_64` or `aarch64`.
pub(super) fn runs_on_base(path: &Path, arch: &str) -> bool {
    File::open(path).ok().and_then(|file| inspect(&file, arch)).unwrap_or(false)
}

fn inspect(file: &File, arch: &str) -> Option<bool> {
    let (machine, loader) = match arch {
        "x86_64" => (62, "/lib64/ld-linux-x86-64.so.2"),
        "aarch64" => (183, "/lib/ld-linux-aarch64.so.1"),
        _ => return None,
    };
    let read = |offset: u64, size: u64| {
        if size > MAX_TABLE {
            return None;
        }
        let mut bytes = vec![0; usize::try_from(size).ok()?];
        file.read_exact_at(&mut bytes, offset).ok()?;
        Some(bytes)
    };
    let header = read(0, 64)?;
    // 64 bits, little-endian.
    if !header.starts_with(b"\x7fELF\x02\x01") || number(&header[18..20]) != machine {
        return Some(false);
    }
    let segments: Vec<_> = read(number(&header[32..40]), 56 * number(&header[56..58]))?
        .chunks_exact(56)
        .map(|entry| Segment {
            kind: number(&entry[..4]),
            offset: number(&entry[8..16]),
            address: number(&entry[16..24]),
            size: number(&entry[32..40]),
        })
        .collect();
    let content = |kind| segments.iter().find(|segment| segment.kind == kind).map(|it| read(it.offset, it.size));
    let Some(interpreter) = content(PT_INTERP) else { return Some(true) };
    // A build for musl, Nix or Homebrew names a loader that the image lacks.
    if string(&interpreter?, 0)? != loader {
        return Some(false);
    }

    let dynamic = content(PT_DYNAMIC)??;
    let values = |tag| dynamic.chunks_exact(16).filter(move |it| number(&it[..8]) == tag).map(|it| number(&it[8..]));
    let address = values(DT_STRTAB).next()?;
    let offset = segments.iter().filter(|segment| segment.kind == PT_LOAD).find_map(|segment| {
        segment.offset.checked_add(address.checked_sub(segment.address).filter(|inside| *inside < segment.size)?)
    })?;
    let strings = read(offset, values(DT_STRSZ).next()?)?;
    let is_there =
        |name: &str| loader.ends_with(name) || name.split(".so").next().is_some_and(|it| LIBRARIES.contains(&it));
    let minor =
        |name: &[u8]| str::from_utf8(name.strip_prefix(b"GLIBC_2.")?).ok()?.split('.').next()?.parse::<u32>().ok();
    Some(
        values(DT_NEEDED).all(|at| string(&strings, at).is_some_and(is_there))
            && strings.split(|byte| *byte == 0).filter_map(minor).all(|minor| minor <= GLIBC_MINOR),
    )
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte))
}

fn string(table: &[u8], at: u64) -> Option<&str> {
    std::ffi::CStr::from_bytes_until_nul(table.get(usize::try_from(at).ok()?..)?).ok()?.to_str().ok()
}
