//! Looking up the secret values that an agent's environment refers to.

use std::sync::Arc;

use super::Fleet;
use crate::{
    helper::SecretEnv,
    resources::{EnvVar, Problem, Reason, Secret, SecretKeyRef, Workload},
};

/// Linux refuses to start a program with a variable of 128 KiB.
const LARGEST_VALUE: usize = 120 << 10;

impl Fleet {
    /// Stands for the secret values in `env` wherever they may not appear. `None` if there are none.
    pub fn secrets_digest(
        &self,
        env: &[EnvVar],
        find: impl Fn(&str) -> Option<Arc<Secret>>,
    ) -> Result<Option<String>, Problem> {
        Ok(self.digest_of(&resolve(env, find)?))
    }

    /// The workload's secret values, unless they have changed or gone since it was fixed.
    pub(super) fn secret_env(&self, workload: &Workload) -> Option<SecretEnv> {
        let values = resolve(&workload.env, |name| self.store.get(name)).ok()?;
        (self.digest_of(&values) == workload.secrets_digest).then_some(values)
    }

    fn digest_of(&self, values: &SecretEnv) -> Option<String> {
        let parts = values.iter().flat_map(|(name, value)| [name.as_bytes(), value]);
        (!values.is_empty()).then(|| self.keys.derive("env", parts))
    }
}

fn resolve(env: &[EnvVar], find: impl Fn(&str) -> Option<Arc<Secret>>) -> Result<SecretEnv, Problem> {
    let references =
        env.iter().filter_map(|variable| Some((&variable.name, &variable.value_from.as_ref()?.secret_key_ref)));
    let resolved = references.map(|(variable, SecretKeyRef { name, key })| {
        let unusable =
            |why: &str| Reason::SecretMissing.because(format!("{variable} needs key {key} of Secret {name}, {why}"));
        let secret = find(name).ok_or_else(|| unusable("and there is no such Secret"))?;
        let value =
            secret.data.as_ref().and_then(|data| data.get(key)).ok_or_else(|| unusable("which has no such key"))?;
        if value.0.contains(&0) || value.0.len() > LARGEST_VALUE {
            return Err(unusable("whose value is too long for a variable or holds a NUL"));
        }
        Ok((variable.clone(), value.0.clone()))
    });
    resolved.collect()
}
