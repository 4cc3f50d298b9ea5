//! Where things are in the target.
//!
//! ```text
//! v1/<fleet id>/archives/<file>.<bytes>.<signature>.age
//! v1/<fleet id>/exports/<time>.<digest>.<signature>.age
//! ```
//!
//! Names are signed, so that a listing can be trusted without opening anything: a planted name cannot make retention
//! remove a real copy.

use std::fmt;

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use object_store::path::Path;

use super::identity::Identity;

pub(super) const ROOT: &str = "v1";
pub(super) const ARCHIVES: &str = "archives";
pub(super) const EXPORTS: &str = "exports";
const TIME: &str = "%Y-%m-%d_%H%M%S";

/// An object's path, without its signature.
pub(super) struct Name<'a> {
    pub fleet_id: &'a str,
    pub folder: &'a str,
    pub stem: &'a str,
    /// An archive's size, or the digest of an export.
    pub detail: &'a str,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ExportName {
    pub fleet_id: String,
    /// In whole seconds.
    pub at: Timestamp,
    pub(super) digest: String,
}

impl<'a> Name<'a> {
    pub fn signed(&self, identity: &Identity) -> Path {
        let Self { fleet_id, folder, stem, detail } = self;
        let unsigned = format!("{ROOT}/{fleet_id}/{folder}/{stem}.{detail}");
        format!("{unsigned}.{:.24}.age", identity.sign("name", [unsigned.as_bytes()])).into()
    }

    /// `None` unless this identity signed it.
    pub fn read(path: &'a Path, identity: &Identity) -> Option<Self> {
        let [ROOT, fleet_id, folder, file] = path.as_ref().split('/').collect::<Vec<_>>()[..] else { return None };
        let ["age", _signature, detail, stem] = file.rsplitn(4, '.').collect::<Vec<_>>()[..] else { return None };
        Some(Self { fleet_id, folder, stem, detail }).filter(|name| name.signed(identity) == *path)
    }
}

impl ExportName {
    pub(super) fn path(&self, identity: &Identity) -> Path {
        let stem = self.at.strftime(TIME).to_string();
        Name { fleet_id: &self.fleet_id, folder: EXPORTS, stem: &stem, detail: &self.digest }.signed(identity)
    }

    pub(super) fn read(name: &Name) -> Option<Self> {
        let at = TimeZone::UTC.to_timestamp(DateTime::strptime(TIME, name.stem).ok()?).ok()?;
        (name.folder == EXPORTS).then(|| Self { fleet_id: name.fleet_id.into(), at, digest: name.detail.into() })
    }
}

impl fmt::Display for ExportName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.fleet_id, self.at.strftime(TIME))
    }
}
