//! A feature graph's settings, from ralph.config.json.

use super::Flags;
use super::sources::Source;
use crate::error::Result;
use crate::host::Host;
use crate::journal::Mode;
use crate::workspace::Project;

#[derive(Clone, Debug)]
pub struct GraphSettings {}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Feature graph")]
pub struct GraphFlags {}

/// The project's graph as a source of settings, if this run is to follow one. `stronger` are the files read so far.
pub(super) fn source(_: Mode, _: &Flags, _stronger: &[Source], _: &Host, _: &Project) -> Result<Option<Source>> {
    Ok(None)
}
