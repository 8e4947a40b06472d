//! When something recurs: an interval, or a crontab line.
//!
//! The `cron` crate reads lines its own way: seconds come first, Sunday is 1, and a day must match
//! both day fields. Lines are translated here, so that they mean what they mean in crontab.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub enum Schedule {
    Every(Duration),
    /// Due whenever one of these is.
    Cron(Vec<cron::Schedule>),
}

const DAYS: [&str; 8] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun"];

const NICKNAMES: [(&str, &str); 7] = [
    ("@hourly", "0 * * * *"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@weekly", "0 0 * * 0"),
    ("@monthly", "0 0 1 * *"),
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
];

impl Schedule {
    /// The first time after `last` at which it is due. As in cron, a time that the clocks skip
    /// still comes due, and one that they repeat does so once.
    pub fn after(&self, last: Timestamp, zone: &TimeZone) -> Timestamp {
        let next = match self {
            Self::Every(interval) => last.checked_add(*interval).ok(),
            Self::Cron(lines) => (lines.iter())
                .filter_map(|line| first_after(line, last, zone))
                .min(),
        };
        next.unwrap_or(Timestamp::MAX)
    }
}

/// The crate is given the wall clock as if it were UTC, which keeps daylight saving out of it.
fn first_after(line: &cron::Schedule, last: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let wall = last.as_second() + i64::from(zone.to_offset(last).seconds());
    let wall = chrono::DateTime::from_timestamp(wall, 0)?;
    let real = |wall: chrono::DateTime<chrono::Utc>| {
        let civil = TimeZone::UTC.to_datetime(Timestamp::from_second(wall.timestamp()).ok()?);
        zone.to_timestamp(civil).ok()
    };
    line.after(&wall).filter_map(real).find(|&time| time > last)
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let schedule = match humantime::parse_duration(text) {
            Ok(Duration::ZERO) => return Err("an interval of zero never waits".to_owned()),
            Ok(interval) => Self::Every(interval),
            Err(_) => Self::Cron(translate(text).ok_or_else(|| {
                format!("`{text}` is neither an interval such as `5m` nor a crontab line such as `30 2 * * 1-5`")
            })?),
        };
        match schedule.after(Timestamp::now(), &TimeZone::UTC) == Timestamp::MAX {
            true => Err(format!("`{text}` never comes due")),
            false => Ok(schedule),
        }
    }
}

impl TryFrom<String> for Schedule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

fn translate(line: &str) -> Option<Vec<cron::Schedule>> {
    let nickname = NICKNAMES.iter().find(|(name, _)| *name == line);
    let line = nickname.map_or(line, |(_, line)| line);
    let mut fields: Vec<&str> = line.split_whitespace().collect();
    if fields.len() == 5 {
        fields.insert(0, "0");
    }
    let [second, minute, hour, day, month, weekday] = fields[..] else {
        return None;
    };
    let names = weekdays(weekday)?;
    // In crontab, when neither day field starts with `*`, a day that matches either one will do.
    let days = match day.starts_with('*') || weekday.starts_with('*') {
        true => vec![(day, names.as_str())],
        false => vec![(day, "*"), ("*", names.as_str())],
    };
    let line = |(day, weekday)| format!("{second} {minute} {hour} {day} {month} {weekday}");
    days.into_iter()
        .map(|days| line(days).parse().ok())
        .collect()
}

/// Crontab's day-of-week field as a list of names, which mean the same to everyone.
fn weekdays(field: &str) -> Option<String> {
    let day = |text: &str| {
        let named = DAYS.iter().position(|name| name.eq_ignore_ascii_case(text));
        named.or(text.parse().ok().filter(|&day| day < DAYS.len()))
    };
    let mut names = BTreeSet::new();
    for item in field.split(',') {
        let (range, step) = item.split_once('/').unwrap_or((item, "1"));
        let (first, last) = match range.split_once('-') {
            _ if range == "*" => (0, 7),
            Some((first, last)) => (day(first)?, day(last)?),
            None if range != item => (day(range)?, 7),
            None => (day(range)?, day(range)?),
        };
        let last = if last == 0 && first > 0 { 7 } else { last };
        let step = step
            .parse()
            .ok()
            .filter(|&step| step > 0 && first <= last)?;
        names.extend(DAYS[first..=last].iter().copied().step_by(step));
    }
    Some(Vec::from_iter(names).join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(line: &str, zone: &TimeZone, start: &str, expected: &[&str]) {
        let schedule: Schedule = line.parse().unwrap();
        let mut time = start.parse().unwrap();
        for expected in expected {
            time = schedule.after(time, zone);
            assert_eq!(
                time.strftime("%a %d %H:%M").to_string(),
                *expected,
                "{line}"
            );
        }
    }

    #[test]
    fn lines_mean_what_they_mean_in_crontab() {
        let check = |line, expected: [&str; 3]| {
            check(line, &TimeZone::UTC, "2027-01-07T12:00Z", &expected);
        };
        check(
            "30 2 * * 1-5",
            ["Fri 08 02:30", "Mon 11 02:30", "Tue 12 02:30"],
        );
        for weekend in ["0 0 * * 6,0", "0 0 * * 6-7", "0 0 * * Sat-Sun"] {
            check(weekend, ["Sat 09 00:00", "Sun 10 00:00", "Sat 16 00:00"]);
        }
        check(
            "0 2 13 * fri",
            ["Fri 08 02:00", "Wed 13 02:00", "Fri 15 02:00"],
        );
        check(
            "0 0 */2 * 1",
            ["Mon 11 00:00", "Mon 25 00:00", "Mon 01 00:00"],
        );
        check(
            "0 0 * * */3",
            ["Sat 09 00:00", "Sun 10 00:00", "Wed 13 00:00"],
        );
        check(
            "*/25 * * * *",
            ["Thu 07 12:25", "Thu 07 12:50", "Thu 07 13:00"],
        );
        check("@weekly", ["Sun 10 00:00", "Sun 17 00:00", "Sun 24 00:00"]);
        check("90m", ["Thu 07 13:30", "Thu 07 15:00", "Thu 07 16:30"]);
    }

    #[test]
    fn a_change_of_the_clocks_neither_skips_nor_doubles_a_run() {
        let zone = TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap();
        check(
            "30 2 * * *",
            &zone,
            "2027-03-13T12:00Z",
            &["Sun 14 07:30", "Mon 15 06:30"],
        );
        check(
            "30 1 * * *",
            &zone,
            "2027-11-06T12:00Z",
            &["Sun 07 05:30", "Mon 08 06:30"],
        );
    }

    #[test]
    fn lines_that_never_fire_or_mean_nothing_are_refused() {
        for line in [
            "0 2 30 2 *",
            "0 2 * * 8",
            "0 2 * * 5-2",
            "61 * * * *",
            "* * * * */0",
            "0 2 *",
            "@reboot",
            "0s",
            "",
        ] {
            assert!(line.parse::<Schedule>().is_err(), "{line}");
        }
    }
}
