//! `creel helper`: the only code that reads or writes a volume. It runs in a container with no network.
//!
//! It reads one job as a line of JSON on stdin, so that no secret is on a command line or in the container's config,
//! and answers with one line of JSON.

mod config_file;
mod keep;
mod prepare;
mod share;

use std::{
    io::{self, BufRead},
    path::Path,
    process::ExitCode,
};

use rustix::{
    process::{Gid, Uid},
    thread,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

pub use self::{
    config_file::{ReadConfig, TryConfig},
    keep::{KEPT, Usage},
    prepare::{Prepare, SecretEnv},
    share::{SHARE_RULES, SHARE_SKILLS, Share, SharedFile},
};
use crate::openclaw::layout::{AGENT_UID, HOME};

#[derive(clap::Args)]
pub struct Args {
    /// Hold the mounted volumes, and report their use of the disk.
    #[arg(long)]
    keep: bool,
}

/// Something that the helper can be asked to do.
pub trait Job: Serialize + DeserializeOwned + Into<Request> {
    type Reply: Serialize + DeserializeOwned;

    fn run(self) -> anyhow::Result<Self::Reply>;
}

macro_rules! requests {
    ($($job:ident),+) => {
        #[derive(Serialize, Deserialize)]
        pub enum Request {
            $($job(Box<$job>)),+
        }

        $(impl From<$job> for Request {
            fn from(job: $job) -> Self {
                Self::$job(Box::new(job))
            }
        })+

        impl Request {
            fn run(self) -> anyhow::Result<Value> {
                match self {
                    $(Self::$job(job) => Ok(serde_json::to_value(job.run()?)?)),+
                }
            }
        }
    };
}

requests!(Prepare, ReadConfig, TryConfig, Share);

pub fn run(args: Args) -> ExitCode {
    if args.keep {
        keep::report_forever();
    }
    let reply = read_request().and_then(Request::run).map_err(|error| format!("{error:#}"));
    say(&reply);
    if reply.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn read_request() -> anyhow::Result<Request> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

fn say(message: &impl Serialize) {
    println!("{}", serde_json::to_string(message).expect("replies have string keys only"));
}

/// Gives up root for the agent's own user, so that no link that the agent has planted can lead anywhere that the
/// agent could not go itself. Returns the agent's home.
fn become_the_agent() -> io::Result<&'static Path> {
    let (uid, gid) = (Uid::from_raw(AGENT_UID), Gid::from_raw(AGENT_UID));
    // These act on one thread, which is all that the process has so far.
    thread::set_thread_groups(&[])?;
    thread::set_thread_res_gid(gid, gid, gid)?;
    thread::set_thread_res_uid(uid, uid, uid)?;
    Ok(Path::new(HOME))
}
