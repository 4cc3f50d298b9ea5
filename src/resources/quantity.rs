//! Amounts of memory, CPU and time, written as in Kubernetes.

use std::{fmt, marker::PhantomData, str::FromStr};

use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::{Serialize, de};

/// Reads a type with `FromStr` from a string or a bare number, and writes it with `Display`.
macro_rules! number_or_text {
    ($name:ident, $expecting:literal, $schema:tt) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any($crate::resources::quantity::NumberOrText($expecting, Default::default()))
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}

pub(super) use number_or_text;

pub(super) struct NumberOrText<T>(pub &'static str, pub PhantomData<T>);

impl<T: FromStr<Err = String>> de::Visitor<'_> for NumberOrText<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.trim().parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

/// Bytes of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "String")]
pub struct Memory(pub u64);

number_or_text!(Memory, "an amount of memory, such as 2Gi or 512Mi", {"x-kubernetes-int-or-string": true});

const UNITS: [(&str, u64); 9] = [
    ("Ti", 1 << 40),
    ("Gi", 1 << 30),
    ("Mi", 1 << 20),
    ("T", 1_000_000_000_000),
    ("G", 1_000_000_000),
    ("M", 1_000_000),
    ("Ki", 1 << 10),
    ("k", 1000),
    ("", 1),
];

impl FromStr for Memory {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = unit.trim_end_matches(['B', 'b']);
        let scale = UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit));
        let (Ok(number), Some((_, scale))) = (number.trim().parse::<f64>(), scale) else {
            return Err(format!("{text:?} is not an amount of memory, such as 2Gi or 512Mi"));
        };
        match (number * *scale as f64).round() as u64 {
            bytes @ 0x100_0000..=0x1000_0000_0000 => Ok(Self(bytes)),
            _ => Err(format!("{text} is not between 16Mi and 16Ti; a number with no unit counts bytes")),
        }
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let exact = UNITS.iter().filter(|(_, scale)| self.0.is_multiple_of(*scale));
        let (unit, scale) = exact.max_by_key(|(_, scale)| scale).unwrap_or(&("", 1));
        write!(f, "{}{unit}", self.0 / scale)
    }
}

/// A length of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "String")]
pub struct Period(pub SignedDuration);

number_or_text!(Period, "a length of time, such as 90s, 10m or 2h", {"x-kubernetes-int-or-string": true});

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let span: Option<Span> = if text == "0" { Some(Span::new()) } else { text.to_lowercase().parse().ok() };
        let length = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
        let fits = |length: &SignedDuration| (0..=366 * 24).contains(&length.as_hours()) && !length.is_negative();
        let refusal = || format!("{text:?} is not a length of time of up to a year, with a unit: 90s, 10m, 2h or 1d");
        length.filter(fits).map(Self).ok_or_else(refusal)
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

/// Thousandths of a core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "String")]
pub struct Cpus(pub u32);

number_or_text!(Cpus, "a number of cores, such as 2, 0.5 or 500m", {"x-kubernetes-preserve-unknown-fields": true});

impl FromStr for Cpus {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, scale) = text.strip_suffix('m').map_or((text, 1000.0), |number| (number, 1.0));
        match number.parse::<f64>().map(|number| (number * scale).round() as u32) {
            Ok(thousandths @ 10..=1_024_000) => Ok(Self(thousandths)),
            _ => Err(format!("{text:?} is not a number of cores between 0.01 and 1024, such as 2, 0.5 or 500m")),
        }
    }
}

impl fmt::Display for Cpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_multiple_of(1000) { write!(f, "{}", self.0 / 1000) } else { write!(f, "{}m", self.0) }
    }
}
