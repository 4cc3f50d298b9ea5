//! Host ports: a range, who holds it, and how a free one is chosen.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use serde::Serialize;

use super::quantity::number_or_text;

/// The container port that a range's first host port leads to.
pub const GATEWAY_PORT: u16 = 3000;
const BLOCK: u16 = 10;
/// Docker runs a proxy process for each published port.
const MOST_PORTS: u16 = 100;

/// Host ports, `3700` or `3700-3709`, mapped onto container port 3000 and up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "String")]
pub struct PortRange {
    first: u16,
    last: u16,
}

number_or_text!(PortRange, "a port or a range, such as 3700 or 3700-3709", {"x-kubernetes-int-or-string": true});

/// Ports that are not free, and who has them.
#[derive(Clone, Debug, PartialEq)]
pub struct PortHolder {
    pub ports: PortRange,
    pub name: String,
}

impl PortRange {
    pub fn single(port: u16) -> Self {
        Self { first: port, last: port }
    }

    /// From the lowest of `ports` to the highest.
    pub fn spanning(ports: impl Iterator<Item = u16> + Clone) -> Option<Self> {
        Some(Self { first: ports.clone().min()?, last: ports.max()? })
    }

    pub fn first(self) -> u16 {
        self.first
    }

    pub fn last(self) -> u16 {
        self.last
    }

    pub fn iter(self) -> RangeInclusive<u16> {
        self.first..=self.last
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }

    /// The first block of ten, from `start` up, that nobody holds.
    pub fn free_block(start: u16, held: &[PortHolder]) -> Option<Self> {
        (start..=u16::MAX - (BLOCK - 1))
            .step_by(BLOCK.into())
            .map(|first| Self { first, last: first + (BLOCK - 1) })
            .find(|block| !held.iter().any(|holder| holder.ports.overlaps(*block)))
    }

    /// Refuses the range if any of its ports is held, naming those ports and their holders.
    pub fn ensure_free(self, held: &[PortHolder]) -> Result<(), String> {
        let holders: Vec<_> = held.iter().filter(|holder| holder.ports.overlaps(self)).collect();
        let taken = self.iter().filter(|port| holders.iter().any(|holder| holder.ports.iter().contains(port)));
        let taken: Vec<_> = taken.map(|port| port.to_string()).collect();
        let mut names: Vec<_> = holders.iter().map(|holder| holder.name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        match (taken.is_empty(), self.first == self.last) {
            (true, _) => Ok(()),
            (false, true) => Err(format!("Port {self} is already in use (held by {})", names.join(", "))),
            (false, false) => Err(format!("Ports already in use: {} (held by {})", taken.join(", "), names.join(", "))),
        }
    }
}

impl FromStr for PortRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let port = |digits: &str| match digits.trim().parse::<u64>().map(u16::try_from) {
            Ok(Ok(port @ 1..)) => Ok(port),
            Ok(_) => Err("Ports must be between 1 and 65535".to_owned()),
            Err(_) => Err(format!("Invalid format {text:?}. Use a number (3700) or a range (3700-3709)")),
        };
        let Some((first, last)) = text.split_once('-') else { return port(text).map(Self::single) };
        let (first, last) = (port(first)?, port(last)?);
        if last <= first {
            return Err("End port must be greater than start port".into());
        }
        if last - first >= MOST_PORTS {
            return Err(format!("A range holds at most {MOST_PORTS} ports"));
        }
        Ok(Self { first, last })
    }
}

impl fmt::Display for PortRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.first == self.last { write!(f, "{}", self.first) } else { write!(f, "{}-{}", self.first, self.last) }
    }
}
