//! The user's age identity, which both encrypts what creel stores and proves that creel stored it.
//!
//! Anyone who knows an age recipient can encrypt to it. So each header gets one more stanza: a hash of the object's
//! path and file key, keyed with the identity. The file key authenticates all the rest, so a forged or moved object is
//! refused before its first byte is decrypted. The `age` tool skips a stanza that it does not know.

use std::{collections::HashSet, path::Path};

use age::{DecryptError, EncryptError, pq, x25519};
use age_core::format::{FileKey, Stanza};
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;

use crate::{
    keyed_hash::keyed_hash,
    resources::{Problem, Reason},
};

const PROOF_STANZA: &str = "creel.dev/proof-v1";

pub(super) struct Identity {
    secret: SecretString,
    opener: Box<dyn age::Identity + Send + Sync>,
    recipient: Box<dyn age::Recipient + Send + Sync>,
}

/// The identity as it applies to the object at one path.
pub(super) struct Seal<'a> {
    pub identity: &'a Identity,
    pub path: &'a str,
}

impl Identity {
    pub fn read(file: &Path) -> Result<Self, Problem> {
        let unusable =
            |why: &str| Reason::OffsiteFailed.because(format!("The identity {} cannot be used: {why}", file.display()));
        let text = std::fs::read_to_string(file).map_err(|error| unusable(&error.to_string()))?;
        let lines: Vec<_> = text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#')).collect();
        let only_key = if let [line] = lines[..] { Self::parse(line) } else { None };
        only_key.ok_or_else(|| unusable("it must hold one key with no passphrase, as `age-keygen -o FILE` writes it"))
    }

    fn parse(line: &str) -> Option<Self> {
        if let Ok(key) = line.parse::<x25519::Identity>() {
            return Some(Self { secret: key.to_string(), recipient: Box::new(key.to_public()), opener: Box::new(key) });
        }
        let key: pq::Identity = line.parse().ok()?;
        Some(Self { secret: key.to_string(), recipient: Box::new(key.to_public()), opener: Box::new(key) })
    }

    /// What only a holder of the identity can compute.
    pub fn sign<'a>(&self, purpose: &'a str, parts: impl IntoIterator<Item = &'a [u8]>) -> String {
        keyed_hash(self.secret.expose_secret().as_bytes(), purpose, parts)
    }
}

impl Seal<'_> {
    fn proof(&self, file_key: &FileKey) -> Vec<u8> {
        self.identity.sign("contents", [self.path.as_bytes(), file_key.expose_secret()]).into_bytes()
    }
}

impl age::Recipient for Seal<'_> {
    fn wrap_file_key(&self, file_key: &FileKey) -> Result<(Vec<Stanza>, HashSet<String>), EncryptError> {
        let (mut stanzas, labels) = self.identity.recipient.wrap_file_key(file_key)?;
        stanzas.push(Stanza { tag: PROOF_STANZA.into(), args: Vec::new(), body: self.proof(file_key) });
        Ok((stanzas, labels))
    }
}

impl age::Identity for Seal<'_> {
    /// No stanza is enough alone.
    fn unwrap_stanza(&self, _: &Stanza) -> Option<Result<FileKey, DecryptError>> {
        None
    }

    fn unwrap_stanzas(&self, stanzas: &[Stanza]) -> Option<Result<FileKey, DecryptError>> {
        let file_key = self.identity.opener.unwrap_stanzas(stanzas)?.ok()?;
        let proof = stanzas.iter().find(|stanza| stanza.tag == PROOF_STANZA)?;
        bool::from(proof.body.ct_eq(&self.proof(&file_key))).then_some(Ok(file_key))
    }
}
