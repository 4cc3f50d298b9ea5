//! Rewrites the files that derive from the Rust types.

use std::{fs, path::Path};

fn main() -> anyhow::Result<()> {
    for (name, content) in creel::api::schema::generated_files()? {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(&name);
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, content)?;
        println!("{name}");
    }
    Ok(())
}
