//! Faults that show only between resources.

use std::collections::BTreeMap;

use super::{Declared, ManifestError};
use crate::resources::{FieldError, Manifest, PortHolder};

/// Names and ids that are declared twice, and ports that overlap. Each error is placed at the later resource.
pub fn clashes(all: &[Declared]) -> Vec<ManifestError> {
    let (mut names, mut ids, mut ports) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    let mut errors = Vec::new();
    for declared in all {
        let (kind, name) = declared.key();
        let place = format!("{}:{}", declared.file, declared.document.line);
        if let Some(first) = names.get(&(kind, name.clone())) {
            errors.push(declared.refuse(format!("{kind} {name} is already declared at {first}")));
            continue;
        }
        let holder = format!("{name} at {place}");
        names.insert((kind, name), place);
        let Manifest::Agent(agent) = &declared.manifest else { continue };
        if let Some(first) = ids.insert(agent.id(), holder.clone()) {
            let message = format!("{} is already the id of {first}", agent.id());
            errors.push(declared.locate(FieldError::new(["spec", "id"], message)));
        }
        let Some(range) = agent.spec.ports else { continue };
        match range.ensure_free(&ports) {
            Ok(()) => ports.push(PortHolder { ports: range, name: holder }),
            Err(message) => errors.push(declared.locate(FieldError::new(["spec", "ports"], message))),
        }
    }
    errors
}
