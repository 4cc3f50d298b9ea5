//! The commands that creel runs in an OpenClaw image. Each is fixed text: values reach it as arguments or on stdin.

use serde::Deserialize;

use super::layout::{CONFIG, ENV_PREFIX, HOME, SECRETS, STATE, STATE_DATABASE};

/// Docker restarts a container without asking creel, so what every boot needs is in the command itself.
///
/// Node's compile cache is thousands of files. On the volume, it warms the next container and does not slow the removal
/// of this one. Naming it in the environment would make OpenClaw start a second process.
const BOOT: &str = r#"
database=$1 repair=$2 secret_env=$3 cache=$4
shift 4
mkdir -p "$cache" /tmp/node-compile-cache && ln -sfT "$cache" /tmp/node-compile-cache/openclaw
if [[ $secret_env ]]; then
  while IFS= read -rd '' variable; do export "$variable"; done <"$secret_env" || exit 1
fi
if [[ -f $database ]]; then node --no-warnings -e "$repair" "$database"; fi
exec openclaw "$@"
"#;

/// An interrupted boot leaves a lease that blocks starts for five minutes, and three unclean exits keep channels
/// off. Nothing else is running yet, so both are stale. Not every release has both tables.
const CLEAR_STALE_BOOTS: &str = r#"
const database = new (require("node:sqlite").DatabaseSync)(process.argv[1]);
for (const statement of [
  "DELETE FROM state_leases WHERE scope = 'startup-migrations'",
  "DELETE FROM gateway_boot_lifecycle WHERE completed_at_ms IS NULL",
]) {
  try { database.exec(statement); } catch {}
}
database.close();
"#;

pub fn boot(secrets_digest: Option<&str>) -> Vec<String> {
    on_the_data(secrets_digest, &["gateway", "run"])
}

/// Moves the data on to the image's release.
pub fn migrate(secrets_digest: Option<&str>) -> Vec<String> {
    on_the_data(secrets_digest, &["doctor", "--fix", "--non-interactive"])
}

fn on_the_data(secrets_digest: Option<&str>, arguments: &[&str]) -> Vec<String> {
    let database = format!("{HOME}/{STATE}/{STATE_DATABASE}");
    let secret_env = secrets_digest.map(|digest| format!("{HOME}/{SECRETS}/{ENV_PREFIX}{digest}")).unwrap_or_default();
    let cache = format!("{HOME}/{STATE}/cache/node-compile");
    ["bash", "-c", BOOT, "boot", &database, CLEAR_STALE_BOOTS, &secret_env, &cache]
        .iter()
        .chain(arguments)
        .map(|&word| word.into())
        .collect()
}

/// The environment of every OpenClaw process. The supervisor mode keeps a failed start from launching a repair agent.
pub fn environment() -> Vec<String> {
    vec![format!("HOME={HOME}"), "OPENCLAW_NO_RESPAWN=1".into(), "OPENCLAW_SUPERVISOR_MODE=external".into()]
}

/// OpenClaw looks for its database in the home, and copies it to the cache to read it. But a new agent's home is the
/// image's, which only root may enter, and any other's is mounted read-only.
const VALIDATE: &str = r#"
[[ -O $HOME ]] || HOME=/tmp
export OPENCLAW_CONFIG_PATH=$1 XDG_CACHE_HOME=/tmp
head -n 1 >"$1" && exec openclaw config validate --json
"#;

/// Validates the config that arrives as one line on stdin.
pub fn validate_config() -> Vec<String> {
    ["bash", "-c", VALIDATE, "validate", &format!("/tmp/{CONFIG}")].map(String::from).into()
}

/// What [`validate_config`] prints.
#[derive(Deserialize)]
pub struct Validation {
    valid: bool,
    #[serde(default)]
    issues: Vec<Issue>,
}

#[derive(Deserialize)]
struct Issue {
    path: String,
    message: String,
}

impl Validation {
    /// OpenClaw's own words for what is wrong, if anything is.
    pub fn complaint(&self) -> Option<String> {
        let issues = self.issues.iter().map(|issue| format!("{}: {}", issue.path, issue.message));
        (!self.valid).then(|| issues.collect::<Vec<_>>().join("; "))
    }
}
