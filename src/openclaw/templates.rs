//! The workspace files that a new agent starts with.

use std::path::Path;

use include_dir::{Dir, include_dir};

use crate::resources::Template;

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/config/templates");

/// Each file's name and contents.
pub fn files(template: Template) -> impl Iterator<Item = (&'static Path, &'static [u8])> {
    let files = TEMPLATES.get_dir(template.to_string()).into_iter().flat_map(Dir::files);
    files.filter_map(|file| Some((Path::new(file.path().file_name()?), file.contents())))
}
