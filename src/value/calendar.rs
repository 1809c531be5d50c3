//! The proleptic Gregorian calendar over every date that BSON can hold, which is far wider than jiff's range.

pub const SECOND: i64 = 1000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// The days in 400 years, after which dates and weekdays repeat.
pub const CYCLE: i64 = 146_097;

/// The days from 1 March of the year 0 to 1970. Years that start in March have their leap day last.
const MARCH_0_TO_EPOCH: i64 = 719_468;

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// The place in `names` of `word`, given in full or by its first three letters, in any case.
pub fn find_name(names: &[&str], word: &[u8]) -> Option<i64> {
    let is_named = |name: &&str| word.eq_ignore_ascii_case(if word.len() == 3 { &name[..3] } else { name }.as_bytes());
    names.iter().position(is_named).map(|at| at as i64)
}

/// Days since 1970.
#[derive(Clone, Copy)]
pub struct Day(pub i64);

impl Day {
    /// A month or day out of range carries into the next larger part.
    #[inline]
    pub fn new(year: i64, month: i64, day: i64) -> Self {
        let (year, month) = (year + (month - 3).div_euclid(12), (month - 3).rem_euclid(12));
        let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
        Self(year * 365 + leap_days + (153 * month + 2) / 5 + day - 1 - MARCH_0_TO_EPOCH)
    }

    /// From an ISO 8601 week date, whose parts carry too.
    pub fn from_iso(year: i64, week: i64, weekday: i64) -> Self {
        let in_first_week = Self::new(year, 1, 4);
        Self(in_first_week.0 + (week - 1) * 7 + weekday - in_first_week.iso_weekday())
    }

    /// The year, the month from 1 and the day from 1.
    #[inline]
    pub fn date(self) -> (i64, i64, i64) {
        // Starting whole cycles early keeps the divisions unsigned, and so cheap.
        const CYCLES: i64 = 1 << 32;
        let quarter_days = 4 * (self.0 + MARCH_0_TO_EPOCH + CYCLES * CYCLE) as u64 + 3;
        let (century, in_century) = (quarter_days / CYCLE as u64, (quarter_days % CYCLE as u64) as u32 | 3);
        let (year, in_year) = (in_century / 1461, in_century % 1461 / 4);
        let month = (5 * in_year + 2) / 153;
        let day = in_year - (153 * month + 2) / 5 + 1;
        let year = century as i64 * 100 + i64::from(year) - CYCLES * 400;
        let (year, month) = if month < 10 { (year, month + 3) } else { (year + 1, month - 9) };
        (year, month.into(), day.into())
    }

    #[inline]
    pub fn year(self) -> i64 {
        self.date().0
    }

    /// Months since January of the year 0.
    #[inline]
    pub fn months(self) -> i64 {
        let (year, month, _) = self.date();
        year * 12 + month - 1
    }

    /// From 0 for Sunday.
    #[inline]
    pub fn weekday(self) -> i64 {
        (self.0 + 4).rem_euclid(7)
    }

    /// From 1 for Monday.
    #[inline]
    pub fn iso_weekday(self) -> i64 {
        (self.0 + 3).rem_euclid(7) + 1
    }

    /// This day or the next that falls on `weekday`.
    pub fn forward_to(self, weekday: i64) -> Self {
        Self(self.0 + (weekday - self.weekday()).rem_euclid(7))
    }

    /// From 1.
    pub fn of_year(self) -> i64 {
        self.0 - Self::new(self.year(), 1, 0).0
    }

    /// Week 1 starts on the year's first Sunday.
    pub fn week(self) -> i64 {
        (self.of_year() + 6 - self.weekday()) / 7
    }

    pub fn iso_year(self) -> i64 {
        self.thursday().year()
    }

    pub fn iso_week(self) -> i64 {
        (self.thursday().of_year() + 6) / 7
    }

    /// An ISO week belongs to the year of its Thursday.
    fn thursday(self) -> Self {
        Self(self.0 + 4 - self.iso_weekday())
    }
}

pub fn days_in_month(year: i64, month: i64) -> i64 {
    Day::new(year, month + 1, 1).0 - Day::new(year, month, 1).0
}

/// What a wall clock shows.
#[derive(Clone, Copy)]
pub struct Local {
    pub day: Day,
    /// Milliseconds since midnight.
    pub time: u32,
    /// Seconds ahead of UTC.
    pub offset: i32,
}

impl Local {
    #[inline]
    pub fn new(millis: i64, offset: i32) -> Self {
        // Split first, since the sum could overflow at the ends of the range.
        let (mut day, mut time) = (millis.div_euclid(DAY), millis.rem_euclid(DAY));
        if offset != 0 {
            time += i64::from(offset) * SECOND;
            (day, time) = (day + time.div_euclid(DAY), time.rem_euclid(DAY));
        }
        Self { day: Day(day), time: time as u32, offset }
    }

    pub fn hour(self) -> i64 {
        i64::from(self.time) / HOUR
    }

    pub fn minute(self) -> i64 {
        i64::from(self.time) / MINUTE % 60
    }

    pub fn second(self) -> i64 {
        i64::from(self.time) / SECOND % 60
    }

    pub fn millisecond(self) -> i64 {
        i64::from(self.time) % SECOND
    }
}

/// The date at `millis`, if there is one.
#[inline]
pub fn in_range(millis: i128) -> anyhow::Result<i64> {
    millis.try_into().map_err(|_| anyhow::anyhow!("the result is outside the range of dates"))
}
