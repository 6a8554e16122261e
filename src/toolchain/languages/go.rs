//! Go, with modules.

use super::Language;
use crate::config::Toolchain;
use crate::toolchain::folder::Folder;
use crate::toolchain::layers::Runtime;
use crate::toolchain::part::{Part, words};
use crate::toolchain::version::Version;

/// Go is detected by go.mod, and gets a release at least as new as that asks for.
pub const GO: Language = Language { name: "Go", markers: &["go.mod"], part, gates, uses_postgres };

const CURRENT: &[u16] = &[1, 26];

fn part(folder: &Folder) -> Part {
    // To Go itself, both lines name the oldest release that will do.
    let text = folder.text("go.mod").unwrap_or_default();
    let needed = text.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["go" | "toolchain", version, ..] => Version::parse(version.trim_start_matches("go")),
        _ => None,
    });
    let mut part = Part::new(Toolchain::Go, folder, Runtime::AtLeast(needed.fold(Version::new(CURRENT), Ord::max)));
    part.manifests = folder.paths(&["go.mod", "go.sum"]);
    if !folder.has("vendor/modules.txt") {
        part.install = vec![words("go mod download")];
    }
    part
}

fn gates(_: &Folder) -> Vec<String> {
    vec!["go vet ./...".into(), "go test ./...".into()]
}

fn uses_postgres(folder: &Folder) -> bool {
    let drivers = ["github.com/jackc/pgx", "github.com/lib/pq ", "gorm.io/driver/postgres"];
    let text = folder.text("go.mod").unwrap_or_default();
    text.lines().any(|line| !line.contains("// indirect") && drivers.iter().any(|driver| line.contains(driver)))
}
