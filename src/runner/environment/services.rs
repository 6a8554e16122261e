//! `services:`, with each image fetched and each port settled.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::config::Settings;
use crate::error::{Error, Result};
use crate::sandbox::container::Service;
use crate::sandbox::container::image::Images;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// Gets each service's image and settles its port. It fails if a port is unclear, or two services have the same one.
pub async fn resolve(settings: &Settings, images: &Images<'_>) -> Result<Vec<Arc<Service>>> {
    let mut services = Vec::new();
    let mut taken = BTreeMap::new();
    for (name, wanted) in &settings.services {
        let failed = |why: String| Error::config(format!("the service {name} {why}"));
        let image = images.pulled(&wanted.image).await.map_err(|cause| failed("has no image".into()).caused_by(cause));
        let image = image.map_err(Error::into_config)?;
        let port = match (wanted.port, &image.ports[..]) {
            (Some(port), _) | (None, &[port]) => port,
            (None, ports) => {
                return Err(failed(format!("needs a port: {} exposes {ports:?}", wanted.image))
                    .hint(format!("Set services.{name}.port in wgm.yml.")));
            }
        };
        if let Some(other) = taken.insert(port, name) {
            return Err(failed(format!("has port {port}, and so has {other}"))
                .hint("They share one loopback. Make one of them listen elsewhere, through its `env` and `port`."));
        }
        let env = wanted.env.clone();
        let ready = wanted.ready.clone();
        let timeout = wanted.timeout.unwrap_or(DEFAULT_TIMEOUT);
        services.push(Arc::new(Service { name: name.clone(), image, port, env, ready, timeout }));
    }
    Ok(services)
}
