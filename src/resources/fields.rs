//! Paths into JSON objects. Ownership, of a resource's fields and of OpenClaw's config keys, is kept by path.

use serde_json::{Map, Value};

pub type Object = Map<String, Value>;
pub type Path = Vec<String>;

/// Every value that is not an object with keys of its own. A list is one value.
pub fn leaves(object: &Object) -> Vec<(Path, &Value)> {
    let mut found = Vec::new();
    for (key, value) in object {
        match value {
            Value::Object(inner) if !inner.is_empty() => {
                found.extend(leaves(inner).into_iter().map(|(path, leaf)| ([vec![key.clone()], path].concat(), leaf)));
            }
            leaf => found.push((vec![key.clone()], leaf)),
        }
    }
    found
}

pub fn get<'a>(object: &'a Object, path: &[impl AsRef<str>]) -> Option<&'a Value> {
    let (first, rest) = path.split_first()?;
    rest.iter().try_fold(object.get(first.as_ref())?, |value, key| value.get(key.as_ref()))
}

/// Removes the value at `path`, and each parent that this leaves empty. An object with keys is left alone.
pub fn remove(object: &mut Object, path: &[String]) {
    let Some((key, rest)) = path.split_first() else { return };
    let gone = match object.get_mut(key) {
        Some(Value::Object(inner)) => {
            remove(inner, rest);
            inner.is_empty()
        }
        _ => rest.is_empty(),
    };
    if gone {
        object.remove(key);
    }
}

/// Lays `top` over `base`: objects merge key by key, and any other value replaces what was there.
pub fn overlay(base: &mut Object, top: &Object) {
    for (key, value) in top {
        match (base.get_mut(key), value) {
            (Some(Value::Object(base)), Value::Object(top)) => overlay(base, top),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

/// Hands `base` from one declaration to the next: drops the paths named `before`, and lays `now` over the rest.
pub fn redeclare(base: &mut Object, before: &[Path], now: &Object) {
    for path in before.iter().filter(|path| get(now, path).is_none()) {
        remove(base, path);
    }
    overlay(base, now);
}
