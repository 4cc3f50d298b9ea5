//! The off-site target: encrypted archives and exports, in an S3 bucket or a folder. See `docs/offsite.md`.

mod backend;
mod export;
mod identity;
mod layout;
mod target;
#[cfg(test)]
mod tests;
mod transfer;
mod work;

pub use self::{
    export::Export,
    layout::ExportName,
    target::{Listing, Target},
    work::Work,
};
