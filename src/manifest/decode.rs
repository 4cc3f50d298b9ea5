//! A YAML tree to Rust types. The field's type decides how an unquoted word is read, and a wrong type is named
//! without quoting the value.

use std::fmt;

use serde::{
    de::{
        self, DeserializeOwned, Deserializer, Expected, IntoDeserializer, Unexpected, Visitor,
        value::{MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};
use serde_json::Value;
use serde_path_to_error::Segment;

use super::yaml::{Content, FALSE_SPACE, NO_BREAK_SPACE, Node};
use crate::resources::FieldError;

pub(super) fn decode<T: DeserializeOwned>(node: &Node) -> Result<T, FieldError> {
    serde_path_to_error::deserialize(node).map_err(|error| {
        let path = error.path().iter().map(|segment| match segment {
            Segment::Seq { index } => index.to_string(),
            named => named.to_string(),
        });
        FieldError::new(path, &error.inner().0)
    })
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Mismatch(String);

impl de::Error for Mismatch {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(message.to_string())
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Bool(_) => "true or false",
            Unexpected::Unsigned(_) | Unexpected::Signed(_) => "a number",
            Unexpected::Float(_) => "a decimal number",
            Unexpected::Seq => "a list",
            Unexpected::Map => "a mapping",
            Unexpected::Unit => "nothing",
            _ => "text",
        };
        Self(format!("expected {}, found {found}", in_plain_words(expected)))
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self(format!("expected {}", in_plain_words(expected)))
    }

    fn unknown_field(field: &str, known: &'static [&'static str]) -> Self {
        let likeness = |name: &str| strsim::jaro_winkler(&field.to_lowercase(), &name.to_lowercase());
        match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            _ if field.contains(NO_BREAK_SPACE) => Self(FALSE_SPACE.into()),
            Some(nearest) if likeness(nearest) > 0.8 => Self(format!("unknown field; did you mean {nearest}?")),
            _ => Self(format!("unknown field; the fields here are {}", known.join(", "))),
        }
    }

    fn missing_field(field: &'static str) -> Self {
        Self(format!("{field} is required"))
    }
}

fn in_plain_words(expected: &dyn Expected) -> String {
    match expected.to_string().as_str() {
        "u16" => format!("a whole number from 0 to {}", u16::MAX),
        "u32" => format!("a whole number from 0 to {}", u32::MAX),
        "u64" => "a whole number".into(),
        "a boolean" => "true or false".into(),
        "a string" => "text".into(),
        "a sequence" => "a list".into(),
        "a map" => "a mapping".into(),
        other => other.into(),
    }
}

impl Node {
    fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) | Content::Literal { written: text, .. } => Some(text),
            _ => None,
        }
    }
}

impl<'de> IntoDeserializer<'de, Mismatch> for &'de Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! whole_numbers {
    ($($method:ident)+) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
            match self.text().and_then(|text| text.parse().ok()) {
                Some(number) => visitor.visit_u64(number),
                None => self.deserialize_any(visitor),
            }
        })+
    };
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match &self.content {
            Content::Null => visitor.visit_unit(),
            Content::Text(text) => visitor.visit_str(text),
            Content::Literal { value: Value::Number(number), .. } => match (number.as_u64(), number.as_i64()) {
                (Some(whole), _) => visitor.visit_u64(whole),
                (_, Some(negative)) => visitor.visit_i64(negative),
                _ => visitor.visit_f64(number.as_f64().unwrap_or_default()),
            },
            Content::Literal { value, .. } => visitor.visit_bool(value == true),
            Content::List(items) => visitor.visit_seq(SeqDeserializer::new(items.iter())),
            Content::Map(entries) => {
                visitor.visit_map(MapDeserializer::new(entries.iter().map(|(key, value)| (key.as_str(), value))))
            }
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.text() {
            Some(text) => visitor.visit_str(text),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.text().map(str::to_ascii_lowercase).as_deref() {
            Some("true" | "yes" | "on") => visitor.visit_bool(true),
            Some("false" | "no" | "off") => visitor.visit_bool(false),
            _ => self.deserialize_any(visitor),
        }
    }

    whole_numbers!(deserialize_u16 deserialize_u32 deserialize_u64);

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if matches!(self.content, Content::Null) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    /// Serde would fill a struct from a list, by position.
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        let found = match self.content {
            Content::Map(_) => return self.deserialize_any(visitor),
            Content::Null => return visitor.visit_map(MapDeserializer::new(std::iter::empty::<(&str, Self)>())),
            Content::List(_) => Unexpected::Seq,
            Content::Text(_) | Content::Literal { .. } => Unexpected::Str(""),
        };
        Err(de::Error::invalid_type(found, &"a mapping"))
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 f32 f64 char bytes byte_buf unit unit_struct newtype_struct seq tuple tuple_struct map enum
        identifier ignored_any
    }
}
