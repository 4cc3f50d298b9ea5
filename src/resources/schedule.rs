//! When something recurs: a cron expression, read on the wall clock of a time zone.

use std::fmt;

use croner::Cron;
use jiff::{Timestamp, civil, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const OFF: &str = "off";

/// A cron expression such as `0 3 * * *`, or `off`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Schedule(String);

/// An IANA time zone, such as Europe/Rome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Zone(String);

#[derive(Clone, Debug, PartialEq)]
pub struct Timetable {
    schedule: Schedule,
    zone: Zone,
}

impl Schedule {
    pub fn daily_at(hour: u8, minute: u8) -> Self {
        Self(format!("{minute} {hour} * * *"))
    }

    /// `None` if it is off.
    pub fn in_zone(self, zone: &Zone) -> Option<Timetable> {
        (self.0 != OFF).then(|| Timetable { schedule: self, zone: zone.clone() })
    }
}

impl TryFrom<String> for Schedule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        if text.eq_ignore_ascii_case(OFF) {
            return Ok(Self(OFF.into()));
        }
        let refuse =
            |why: &dyn fmt::Display| format!("{text:?} is not `off` or a schedule such as \"0 3 * * *\": {why}");
        let cron: Cron = text.parse().map_err(|why| refuse(&why))?;
        let since = civil::date(2026, 1, 1).at(0, 0, 0, 0);
        cron.find_next_occurrence(&since, false).map_err(|_| refuse(&"that time never comes"))?;
        Ok(Self(text))
    }
}

impl Zone {
    pub fn rules(&self) -> TimeZone {
        TimeZone::get(&self.0).unwrap_or(TimeZone::UTC)
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self("UTC".into())
    }
}

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = TimeZone::get(text.trim()).ok().and_then(|zone| zone.iana_name().map(String::from));
        name.map(Self).ok_or_else(|| format!("{text:?} is not a time zone, such as UTC or Europe/Rome"))
    }
}

impl Timetable {
    /// A time that the clocks skip runs just as late after the jump, and one that they repeat runs the first time.
    pub fn next_after(&self, now: Timestamp) -> Option<Timestamp> {
        let (cron, zone) = (self.schedule.0.parse::<Cron>().ok()?, self.zone.rules());
        let on_the_wall = cron.iter_after(zone.to_datetime(now).with().subsec_nanosecond(0).build().ok()?);
        on_the_wall.filter_map(|time| zone.to_timestamp(time).ok()).find(|time| *time > now)
    }
}

impl fmt::Display for Timetable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.schedule.0, self.zone.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(schedule: &str, zone: &str, from: &str) -> Vec<String> {
        let zone = Zone::try_from(zone.to_owned()).unwrap();
        let timetable = Schedule::try_from(schedule.to_owned()).unwrap().in_zone(&zone).unwrap();
        let times = std::iter::successors(from.parse().ok(), |now| timetable.next_after(*now));
        times.skip(1).take(3).map(|time| time.to_string()).collect()
    }

    #[test]
    fn daylight_saving_neither_skips_nor_doubles_a_run() {
        let spring = runs("30 2 * * *", "europe/rome", "2027-03-26T12:00Z");
        assert_eq!(spring, ["2027-03-27T01:30:00Z", "2027-03-28T01:30:00Z", "2027-03-29T00:30:00Z"]);
        let autumn = runs("30 2 * * *", "Europe/Rome", "2027-10-29T12:00Z");
        assert_eq!(autumn, ["2027-10-30T00:30:00Z", "2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"]);
        // A run that ends in the repeated hour.
        assert_eq!(runs("30 2 * * *", "Europe/Rome", "2027-10-31T01:10Z")[0], "2027-11-01T01:30:00Z");
    }

    #[test]
    fn a_schedule_that_cannot_run_is_refused() {
        for text in ["", "nightly", "0 3 * *", "61 * * * *", "0 0 30 2 *"] {
            assert!(Schedule::try_from(text.to_owned()).is_err(), "{text}");
        }
        assert_eq!(Schedule::try_from("Off".to_owned()).unwrap().in_zone(&Zone::default()), None);
    }
}
