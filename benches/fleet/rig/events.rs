//! What Docker's events tell about a backup.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    sync::mpsc,
    thread::{self, sleep},
};

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;

use super::{
    Container, Docker,
    process::{mebibytes, run},
    timing::{POLL, watching},
};

/// For how many seconds in all the container was paused while `work` ran.
pub fn pause_during<T>(container: &Container, work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let filters = [&format!("container={}", container.name), "event=pause", "event=unpause"];
    let mut events = events_from_now(&container.docker, &filters, "{{.Action}} {{.TimeNano}}");
    let value = work()?;
    let events = run(events.args(["--until", &Timestamp::now().to_string()]))?;
    ensure!(!events.is_empty(), "Docker saw no pause of {}", container.name);
    let mut nanoseconds = 0;
    for pair in events.split_whitespace().collect::<Vec<_>>().chunks(4) {
        let ["pause", from, "unpause", to] = pair else { bail!("pauses and resumes do not pair up: {events}") };
        nanoseconds += to.parse::<i64>()? - from.parse::<i64>()?;
    }
    Ok((nanoseconds as f64 / 1e9, value))
}

/// The most MiB that any one helper held in memory while `work` ran.
pub fn helpers_peak_memory<T>(docker: &Docker, work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let filters = ["label=dev.creel.role=helper", "event=start"];
    let mut events = events_from_now(docker, &filters, "{{.Actor.ID}}").stdout(Stdio::piped()).spawn()?;
    let started = BufReader::new(events.stdout.take().expect("it is piped")).lines().map_while(Result::ok);
    let (sender, new_pids) = mpsc::channel();
    let docker = docker.clone();
    thread::spawn(move || started.filter_map(|id| docker.pid_of(&id).ok()).try_for_each(|pid| sender.send(pid)));

    let (mut pids, mut peak) = (Vec::new(), 0.0_f64);
    let look = {
        let peak = &mut peak;
        move || {
            pids.extend(new_pids.try_iter());
            // The process's own peak: its cgroup's would count the files that it has read.
            pids.retain(|pid| mebibytes(*pid, "VmHWM").map(|held| *peak = peak.max(held)).is_ok());
            sleep(POLL);
        }
    };
    let result = watching(look, work);
    events.kill()?;
    events.wait()?;
    let value = result?;
    ensure!(peak > 0.0, "no helper ran for long enough to be seen");
    Ok((peak, value))
}

fn events_from_now(docker: &Docker, filters: &[&str], format: &str) -> Command {
    let mut command = docker.command(&["events", "--since", &Timestamp::now().to_string(), "--format", format]);
    command.args(filters.iter().flat_map(|filter| ["--filter", filter]));
    command
}
