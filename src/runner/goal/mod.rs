//! An open-ended goal on the loop.

use super::course::Course;
use crate::config::Settings;
use crate::config::goal::GoalSettings;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::workspace::Project;

pub(super) fn course(_: &GoalSettings, _: &Settings, _: &Host, _: &Project) -> Result<Box<dyn Course>> {
    Err(Error::config("not built yet"))
}
