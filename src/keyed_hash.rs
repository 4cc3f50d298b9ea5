//! HMAC-SHA-256 over a purpose and a list of parts.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// 24 bytes, in hex. No two purposes, and no two ways to split the same bytes, give the same.
pub fn keyed_hash<'a>(key: &[u8], purpose: &'a str, parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    for part in [purpose.as_bytes()].into_iter().chain(parts) {
        mac.update(&(part.len() as u64).to_be_bytes());
        mac.update(part);
    }
    hex::encode(&mac.finalize().into_bytes()[..24])
}
