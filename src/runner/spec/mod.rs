//! A loop spec on the loop.

use super::course::Course;
use crate::config::Settings;
use crate::config::spec::SpecSettings;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::workspace::Project;

pub(super) fn course(_: &SpecSettings, _: &Settings, _: &Host, _: &Project) -> Result<Box<dyn Course>> {
    Err(Error::config("not built yet"))
}
