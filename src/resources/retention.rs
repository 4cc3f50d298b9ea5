//! Which of an agent's archives have been outlived.

use std::collections::HashSet;

use jiff::civil::Date;

use super::{Archive, ArchiveKind, ArchiveName, Zone};

const PRERECREATE_KEPT: usize = 2;
const DAMAGED_KEPT: usize = 2;

/// The year, and the number of the period in it.
type PeriodOf = fn(Date) -> (i16, i16);

#[derive(Clone, Debug, PartialEq)]
pub struct Retention {
    pub last: u32,
    pub daily: u32,
    pub weekly: u32,
    pub monthly: u32,
    pub zone: Zone,
}

impl Retention {
    /// `archives` are one agent's, newest first. Only periods that have an archive count, so an outage expires nothing.
    pub fn outlived<'a>(&self, archives: &'a [Archive]) -> Vec<&'a str> {
        let named: Vec<_> = archives.iter().filter_map(|archive| Some((archive.name()?, &*archive.file))).collect();
        let good = |kind| named.iter().filter(move |(name, _)| name.kind == Some(kind) && !name.damaged);

        let mut kept: HashSet<_> =
            good(ArchiveKind::Scheduled).take(self.last as usize).map(|(_, file)| file).collect();
        let periods: [(u32, PeriodOf); 3] = [
            (self.daily, |date| (date.year(), date.day_of_year())),
            (self.weekly, |date| (date.iso_week_date().year(), date.iso_week_date().week().into())),
            (self.monthly, |date| (date.year(), date.month().into())),
        ];
        let zone = self.zone.rules();
        for (count, period_of) in periods {
            let mut seen = HashSet::new();
            let last_of_each = good(ArchiveKind::Scheduled)
                .filter(|(name, _)| seen.insert(period_of(zone.to_datetime(name.at).date())));
            kept.extend(last_of_each.take(count as usize).map(|(_, file)| file));
        }
        // A displaced volume is gone, so its archive is the only copy, damaged or not.
        let is_capped = |name: &ArchiveName| name.damaged && name.kind != Some(ArchiveKind::Displaced);
        (good(ArchiveKind::Scheduled).filter(|(_, file)| !kept.contains(file)))
            .chain(good(ArchiveKind::PreRecreate).skip(PRERECREATE_KEPT))
            .chain(good(ArchiveKind::Rehearsal).skip(1))
            .chain(named.iter().filter(|(name, _)| is_capped(name)).skip(DAMAGED_KEPT))
            .map(|(_, file)| *file)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use jiff::{SignedDuration, Timestamp};

    use super::*;
    use crate::resources::BackupSpec;

    /// Makes one archive a day, the last on a Friday, and prunes after each. Returns the ages in days of those left.
    fn survivors(days: impl Iterator<Item = (ArchiveKind, bool)> + Clone) -> Vec<i64> {
        let end: Timestamp = "2027-01-29T03:00Z".parse().unwrap();
        let (retention, mut archives) = (BackupSpec::default().policy("a").retention, Vec::new());
        for ((kind, damaged), age) in days.clone().zip((0..days.count() as i64).rev()) {
            let at = end - SignedDuration::from_hours(24 * age);
            let file = ArchiveName { damaged, ..ArchiveName::new("a", kind, at) }.to_string();
            archives.insert(0, Archive { file, bytes: 1, modified: at });
            let outlived: Vec<String> = retention.outlived(&archives).into_iter().map(Into::into).collect();
            archives.retain(|archive| !outlived.contains(&archive.file));
        }
        archives.iter().map(|archive| archive.made_at().duration_until(end).as_hours() / 24).collect()
    }

    fn nights(count: usize, kind: ArchiveKind, damaged: bool) -> impl Iterator<Item = (ArchiveKind, bool)> + Clone {
        std::iter::repeat_n((kind, damaged), count)
    }

    #[test]
    fn seven_days_and_four_weeks_stay() {
        assert_eq!(survivors(nights(60, ArchiveKind::Scheduled, false)), [0, 1, 2, 3, 4, 5, 6, 12, 19]);
    }

    #[test]
    fn damaged_archives_are_capped_and_push_no_good_one_out() {
        let days = nights(3, ArchiveKind::Scheduled, false).chain(nights(50, ArchiveKind::Scheduled, true));
        assert_eq!(survivors(days), [0, 1, 50, 51, 52]);
    }

    #[test]
    fn two_from_recreates_stay_and_all_of_the_other_kinds() {
        assert_eq!(survivors(nights(5, ArchiveKind::PreRecreate, false)), [0, 1]);
        for (kind, damaged) in
            [(ArchiveKind::Cold, false), (ArchiveKind::Manual, false), (ArchiveKind::Displaced, true)]
        {
            assert_eq!(survivors(nights(40, kind, damaged)).len(), 40);
        }
    }
}
