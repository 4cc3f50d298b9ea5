//! What the groups share: the settings, and a way to measure each side that outlives the other's failure.

use std::{
    cell::{OnceCell, RefCell},
    env,
    fmt::Debug,
    num::NonZeroUsize,
    path::PathBuf,
    thread::sleep,
    time::Duration,
};

use anyhow::{Context, Result, ensure};

use crate::{
    groups::ColdBackup,
    rig::{Container, Creel, Docker, Server, fill, inside_network_of},
};

#[derive(clap::Args)]
pub struct Settings {
    /// Idle seconds before each job
    #[arg(long, env = "BENCH_IDLE", default_value_t = 3)]
    idle: u64,
    /// How often to repeat the short jobs, of which the median counts
    #[arg(long, env = "BENCH_ROUNDS", default_value = "3")]
    rounds: NonZeroUsize,
    /// A folder to copy into the workspace, in place of the usual fill
    #[arg(long, env = "BENCH_FILL")]
    fill: Option<PathBuf>,
}

pub struct Bench {
    pub docker: Docker,
    /// Scratch space, on the disk that the engine uses.
    pub data: PathBuf,
    /// Two groups need it, and it takes a minute.
    pub peer_cold_backup: OnceCell<Option<ColdBackup>>,
    settings: Settings,
    peer: Option<Server>,
    failures: RefCell<Vec<String>>,
}

impl Bench {
    pub fn new(settings: Settings) -> Result<Self> {
        // Only scripts/bench sets it, so DOCKER_HOST is then no user's engine.
        let data = variable("BENCH_DATA").context("this needs the sealed engine: run `make bench`")?.into();
        if let Some(fill) = &settings.fill {
            ensure!(fill.is_dir(), "BENCH_FILL: {} is not a folder", fill.display());
        }
        Ok(Self {
            docker: Docker::at(variable("DOCKER_HOST")?),
            data,
            peer_cold_backup: OnceCell::new(),
            settings,
            peer: variable("PEER_URL").ok().map(peer_at).transpose()?,
            failures: RefCell::default(),
        })
    }

    /// Runs `measure` against a new `creel serve`.
    pub fn on_creel<T: Debug>(&self, measure: impl FnOnce(&Creel) -> Result<T>) -> Option<T> {
        self.attempt("creel", || measure(&Creel::start(&self.docker)?))
    }

    pub fn on_peer<T: Debug>(&self, measure: impl FnOnce(&Server) -> Result<T>) -> Option<T> {
        let peer = self.peer.as_ref()?;
        self.attempt("peer", || inside_network_of(peer.pid, || measure(peer)))
    }

    /// Creel's result and the peer's, from the same code.
    pub fn on_both<T: Debug>(&self, measure: impl Fn(&Self, &Server) -> Result<T>) -> (Option<T>, Option<T>) {
        (self.on_creel(|creel| measure(self, creel)), self.on_peer(|peer| measure(self, peer)))
    }

    pub fn attempt<T: Debug>(&self, side: &str, measure: impl FnOnce() -> Result<T>) -> Option<T> {
        let result = measure().inspect(|figures| eprintln!("    {side}: {figures:.2?}"));
        result.map_err(|error| self.fail(format!("{side}: {error:#}"))).ok()
    }

    fn fail(&self, failure: String) {
        eprintln!("    {failure}");
        self.failures.borrow_mut().push(failure);
    }

    pub fn into_failures(self) -> Vec<String> {
        self.failures.into_inner()
    }

    /// Lets the last job's writes and a new gateway's late work end.
    pub fn idle(&self) {
        rustix::fs::sync();
        sleep(Duration::from_secs(self.settings.idle));
    }

    /// Runs `round` several times, and returns the median of each of its figures.
    pub fn medians<const N: usize>(&self, mut round: impl FnMut() -> Result<[f64; N]>) -> Result<[f64; N]> {
        let rounds: Vec<_> = (0..self.settings.rounds.get()).map(|_| round()).collect::<Result<_>>()?;
        Ok(std::array::from_fn(|index| {
            let mut figures: Vec<_> = rounds.iter().map(|round| round[index]).collect();
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        }))
    }

    pub fn median(&self, mut round: impl FnMut() -> Result<f64>) -> Result<f64> {
        Ok(self.medians(|| Ok([round()?]))?[0])
    }

    pub fn median_when_idle(&self, round: impl Fn() -> Result<f64>) -> Result<f64> {
        self.median(|| {
            self.idle();
            round()
        })
    }

    /// Puts `copies` of the fill into the workspace.
    pub fn fill(&self, container: &Container, copies: usize) -> Result<()> {
        let folder = || self.settings.fill.clone().map_or_else(|| fill::usual(&self.docker, &self.data), Ok);
        (0..copies).try_for_each(|copy| container.copy_to_workspace(&folder()?, &format!("fill-{copy}")))
    }
}

fn peer_at(url: String) -> Result<Server> {
    let pid = variable("PEER_PID")?.parse().context("PEER_PID is not a process id")?;
    let server = Server::new(&url, variable("PEER_TOKEN")?, pid, Docker::at(variable("PEER_DOCKER_HOST")?));
    inside_network_of(pid, || server.get("/api/agents")).context("the peer does not answer")?;
    Ok(server)
}

fn variable(name: &str) -> Result<String> {
    env::var(name).ok().filter(|value| !value.is_empty()).with_context(|| format!("{name} is not set"))
}
