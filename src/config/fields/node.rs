//! A YAML value whose parts all know their lines.

use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

/// Holds any YAML value, with its place in the file.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct Node(pub(super) Spanned<Shape>);

/// Pairs a key of a mapping with its value.
pub(super) type Entry = (Spanned<String>, Node);

/// Holds the content of a [`Node`].
#[derive(Clone, Debug)]
pub(super) enum Shape {
    Null,
    Text(String),
    /// YAML read a boolean or a number, so this text may be spelt differently from the file's.
    Typed(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyShape)
    }
}

struct AnyShape;

macro_rules! visit_as {
    ($shape:ident: $($method:ident($type:ty)),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Shape, E> {
            Ok(Shape::$shape(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyShape {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    visit_as!(Text: visit_str(&str));
    visit_as!(Typed: visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128), visit_f64(f64));

    fn visit_unit<E>(self) -> Result<Shape, E> {
        Ok(Shape::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Shape, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Shape, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Shape::Map)
    }
}
