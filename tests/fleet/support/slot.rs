//! Shares out ports and addresses among the fleets of every test process.

use std::fs::{self, File};
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU16, Ordering};

use super::docker::engines_dir;
use super::{Docker, eventually, unique};

// All of them lie below the kernel's ephemeral ports, which start at 32768.
const LOWEST_PORT: u16 = 10_000;
const SLOTS: u16 = 44;
const PORTS: u16 = 500;
/// The first ports of a slot are for creel to allocate, and the rest for the test to ask for.
const AUTOMATIC_PORTS: u16 = 250;

/// Held by a file lock, so a test that is killed gives it up.
pub struct Slot {
    pub fleet: String,
    index: u16,
    ports_taken: AtomicU16,
    _lock: File,
}

impl Slot {
    pub fn claim() -> Self {
        fs::create_dir_all(slots_dir()).unwrap();
        eventually("a free slot", || (0..SLOTS).find_map(Self::try_claim))
    }

    fn try_claim(index: u16) -> Option<Self> {
        let lock = File::options().create(true).append(true).open(slots_dir().join(index.to_string())).unwrap();
        lock.try_lock().ok()?;
        let slot = Self { fleet: format!("t{}", unique()), index, ports_taken: AUTOMATIC_PORTS.into(), _lock: lock };
        // A killed test leaves its containers on these ports, and its fleet's name here.
        if let Ok(abandoned) = fs::read_to_string(slot.tenant_file()) {
            Docker::of_engine("test").remove_labelled(&fleet_label(&abandoned));
        }
        fs::write(slot.tenant_file(), &slot.fleet).unwrap();
        Some(slot)
    }

    /// Removes what the fleet made.
    pub fn vacate(&self, docker: &Docker) {
        docker.remove_labelled(&fleet_label(&self.fleet));
        let _ = fs::remove_file(self.tenant_file());
    }

    pub fn network_pool(&self) -> String {
        format!("{}/22", Ipv4Addr::from(Ipv4Addr::new(10, 64, 0, 0).to_bits() + u32::from(self.index) * 1024))
    }

    pub fn first_port(&self) -> u16 {
        LOWEST_PORT + self.index * PORTS
    }

    pub fn take_ten_ports(&self) -> u16 {
        let offset = self.ports_taken.fetch_add(10, Ordering::Relaxed);
        assert!(offset < PORTS, "this fleet has used all its ports");
        self.first_port() + offset
    }

    fn tenant_file(&self) -> PathBuf {
        slots_dir().join(format!("{}.fleet", self.index))
    }
}

pub fn fleet_label(fleet: &str) -> String {
    format!("dev.creel.fleet={fleet}")
}

fn slots_dir() -> PathBuf {
    engines_dir().join("test/slots")
}
