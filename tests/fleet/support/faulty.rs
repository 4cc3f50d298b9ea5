//! Versions that do not exist: real OpenClaw under a layer that spoils its update, and a later stand-in.

use std::fs;

use tempfile::TempDir;

use super::{Fleet, OPENCLAW, STAND_IN, image};

#[derive(Clone, Copy)]
pub enum Fault {
    /// Its migration keeps only the cron job named `job-1`.
    DropsCronJobs,
    /// Its migration deletes the sessions, and never ends.
    Hangs,
    /// It migrates well and boots, but looks for the sessions in the wrong place.
    CannotReadSessions,
}

const DROP_JOBS: &str = r#"
[[ $1 == doctor ]] || exec real-openclaw "$@"
real-openclaw "$@" && node -e 'new (require("node:sqlite").DatabaseSync)("/root/.openclaw/state/openclaw.sqlite")
  .prepare("DELETE FROM cron_jobs WHERE name != ?").run("job-1")'"#;
const HANG: &str = r#"[[ $1 == doctor ]] && rm -r /root/.openclaw/agents && exec sleep infinity"#;
const LOOK_ELSEWHERE: &str = r#"
[[ $1 == gateway ]] && export OPENCLAW_STATE_DIR=/tmp/elsewhere OPENCLAW_CONFIG_PATH=/root/.openclaw/openclaw.json
exec real-openclaw "$@""#;

impl Fleet {
    /// Builds the image, and returns its version, which is just after [`OPENCLAW`].
    pub fn faulty_version(&self, fault: Fault) -> String {
        let (version, script) =
            (format!("{OPENCLAW}-{}", fault as u8 + 1), [DROP_JOBS, HANG, LOOK_ELSEWHERE][fault as usize]);
        let (context, bin) = (TempDir::new().unwrap(), "/usr/local/bin");
        fs::write(context.path().join("openclaw"), format!("#!/bin/bash\n{script}\n")).unwrap();
        let steps =
            format!("RUN mv {bin}/openclaw {bin}/real-openclaw\nCOPY openclaw {bin}\nRUN chmod 755 {bin}/openclaw");
        fs::write(context.path().join("Dockerfile"), format!("FROM {}\nUSER root\n{steps}\n", image(OPENCLAW)))
            .unwrap();
        self.docker.run(&["build", "--network", "none", "--tag", &image(&version), context.path().to_str().unwrap()]);
        version
    }

    pub fn newer_stand_in(&self) -> &'static str {
        let version = "2026.8.100";
        self.docker.run(&["tag", &image(STAND_IN), &image(version)]);
        version
    }
}
