//! OpenClaw's version numbers, which are not semver: `2026.7.1-2` is newer than `2026.7.1`.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A stable OpenClaw release, such as 2026.9.3 or 2026.7.1-2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Version {
    year: u16,
    month: u16,
    patch: u16,
    /// Zero for the release itself.
    correction: u16,
}

impl Version {
    pub const OLDEST_SUPPORTED: Self = Self { year: 2026, month: 7, patch: 1, correction: 2 };

    /// What a new agent runs when it names no version and the engine has no image.
    pub const fn default_release() -> Self {
        Self { year: 2026, month: 9, patch: 3, correction: 0 }
    }

    pub fn is_supported(&self) -> bool {
        *self >= Self::OLDEST_SUPPORTED
    }

    /// Whether this is of the given year and month's line, or of a later one.
    pub fn is_at_least(&self, year: u16, month: u16) -> bool {
        (self.year, self.month) >= (year, month)
    }

    fn read(text: &str) -> Option<Self> {
        let (release, correction) = text.split_once('-').unwrap_or((text, "0"));
        let numbers: Vec<u16> = release.split('.').map(str::parse).collect::<Result<_, _>>().ok()?;
        let [year @ 2000..=9999, month, patch] = numbers[..] else { return None };
        let version = Self { year, month, patch, correction: correction.parse().ok()? };
        // A version names an image tag, so `2026.09.3` must not pass for `2026.9.3`.
        (version.to_string() == text).then_some(version)
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::read(text)
            .ok_or_else(|| format!("{text:?} is not a stable OpenClaw version, such as 2026.9.3 or 2026.7.1-2"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.year, self.month, self.patch)?;
        if self.correction > 0 { write!(f, "-{}", self.correction) } else { Ok(()) }
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}
