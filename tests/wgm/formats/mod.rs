//! What a released wgm stored opens whole in this one. tests/formats/README.md says how the fixtures are made.

mod approvals;
mod events;
mod lanes;
mod names;
mod registry;
mod runs;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use crate::harness::{Engine, Machine};

/// Each has a folder of fixtures. The last is the one that `WGM_RECORD_WITH` writes.
const RELEASED_FORMATS: [u32; 1] = [1];

fn fixtures(format: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/formats/{format}"))
}

/// One fixture: a project and a home, as some commands of a released wgm left them.
struct Case {
    name: &'static str,
    engine: Option<&'static Engine>,
}

impl Case {
    fn on_host(name: &'static str) -> Self {
        Self { name, engine: None }
    }

    /// `store` is what the released wgm was made to do, and `open` checks what this one makes of the result.
    /// This wgm does `store` too, and must still write every name that the released one wrote.
    fn check(&self, store: impl Fn(&Machine), open: impl Fn(&Machine)) {
        // Stored data is found by the project's path, so every run of this test needs the same folder.
        let lock = File::create(format!("/var/tmp/{}.lock", self.folder_name())).unwrap();
        lock.lock().unwrap();
        if let Some(released) = std::env::var_os("WGM_RECORD_WITH") {
            self.record(Path::new(&released), &store);
        }
        let written_today = {
            let machine = self.machine();
            store(&machine);
            names::in_folder(&machine.state())
        };
        for format in RELEASED_FORMATS {
            let machine = self.machine();
            let mut archive = tar::Archive::new(GzDecoder::new(File::open(self.archive(format)).unwrap()));
            archive.set_preserve_permissions(true);
            archive.unpack(&machine.root).unwrap();
            let stored = names::in_folder(&machine.state());
            let lost: Vec<_> = stored.difference(&written_today).collect();
            assert!(!stored.is_empty() && lost.is_empty(), "format {format} has names that are gone: {lost:#?}");
            open(&machine);
        }
    }

    fn record(&self, released: &Path, store: impl Fn(&Machine)) {
        let machine = self.machine();
        let program = machine.root.join("bin/wgm");
        fs::remove_file(&program).unwrap();
        fs::hard_link(released, program).unwrap();
        store(&machine);
        // These are caches of the machine's own: its engines, its certificates and the guest program.
        machine.sh("rm -rf ~/.local/state/wgm/{engines,sandboxes,guest-*}; find .. -path '*/hooks/*.sample' -delete");

        let format = *RELEASED_FORMATS.last().unwrap();
        let file = File::create(self.archive(format)).unwrap();
        let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::best()));
        archive.follow_symlinks(false);
        archive.append_dir_all("project", &machine.project).unwrap();
        archive.append_dir_all("home", &machine.home).unwrap();
        archive.into_inner().unwrap().finish().unwrap();
    }

    fn machine(&self) -> Machine {
        Machine::named(&self.folder_name(), self.engine)
    }

    fn folder_name(&self) -> String {
        format!("wgm-format-{}", self.name)
    }

    fn archive(&self, format: u32) -> PathBuf {
        fixtures(format).join(format!("{}.tar.gz", self.name))
    }
}
