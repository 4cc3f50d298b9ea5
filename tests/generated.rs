//! The committed files that derive from the Rust types.

use std::{fs, path::Path};

use creel::api::schema::generated_files;
use serde_json::Value;

#[test]
fn none_is_stale() {
    for (name, expected) in generated_files().unwrap() {
        let committed = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(&name)).unwrap_or_default();
        assert!(committed == expected, "{name} is stale: run `make generate`");
    }
}

/// Kubernetes accepts a CRD only if its schema is "structural".
#[test]
fn the_crds_are_structural() {
    fn check(schema: &Value, path: &str) {
        let has = |key| schema.get(key).is_some();
        let exempt = has("x-kubernetes-int-or-string") || has("x-kubernetes-preserve-unknown-fields");
        assert!(schema["type"].is_string() || exempt, "{path} has no type");
        assert!(!(has("properties") && has("additionalProperties")), "{path} has both kinds of properties");
        for key in ["$ref", "anyOf", "oneOf", "allOf", "const"] {
            assert!(!has(key), "{path} has {key}");
        }
        let nested = ["items", "additionalProperties"].into_iter().filter_map(|key| Some((key, schema.get(key)?)));
        let properties = schema["properties"].as_object().into_iter().flatten();
        for (name, inner) in properties.map(|(name, inner)| (name.as_str(), inner)).chain(nested) {
            check(inner, &format!("{path}.{name}"));
        }
    }
    let crds: Vec<_> = generated_files().unwrap().into_iter().filter(|(name, _)| name.starts_with("crds/")).collect();
    assert!(!crds.is_empty());
    for (name, yaml) in crds {
        let crd: Value = serde_saphyr::from_str(&yaml).unwrap();
        check(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], &name);
    }
}
