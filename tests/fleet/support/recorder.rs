//! A proxy in front of an engine that notes every request.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use parking_lot::Mutex;
use tempfile::TempDir;

use super::Docker;

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub method: String,
    /// As sent: with the API version and the query.
    pub path: String,
}

type Calls = Arc<Mutex<Vec<Call>>>;

pub struct Recorder {
    /// The engine, by way of the proxy.
    pub docker: Docker,
    calls: Calls,
    closed: Arc<AtomicBool>,
    _dir: TempDir,
}

impl Recorder {
    pub fn new(engine: &Docker) -> Self {
        let dir = TempDir::new().unwrap();
        let docker = Docker::at(dir.path().join("docker.sock"));
        let listener = UnixListener::bind(docker.socket()).unwrap();
        let recorder = Self { docker, calls: Calls::default(), closed: Arc::default(), _dir: dir };
        let (engine, calls, closed) = (engine.clone(), recorder.calls.clone(), recorder.closed.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !closed.load(Ordering::SeqCst)) {
                if let Ok(server) = UnixStream::connect(engine.socket()) {
                    let calls = calls.clone();
                    thread::spawn(move || relay(&client, &server, &calls));
                }
            }
        });
        recorder
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().clone()
    }

    /// Every call but those that read, attach or wait. Opening an exec is one.
    pub fn changing_calls(&self) -> Vec<Call> {
        let only_listens = |call: &Call| call.path.contains("/attach") || call.path.contains("/wait");
        self.calls()
            .into_iter()
            .filter(|call| !matches!(call.method.as_str(), "GET" | "HEAD") && !only_listens(call))
            .collect()
    }

    pub fn clear(&self) {
        self.calls.lock().clear();
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        // Wakes the accepting thread.
        let _ = UnixStream::connect(self.docker.socket());
    }
}

fn relay(client: &UnixStream, server: &UnixStream, calls: &Calls) {
    let upgraded = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = relay_responses(server, client, &upgraded);
            let _ = client.shutdown(Shutdown::Both);
        });
        let _ = relay_requests(BufReader::new(client), server, &upgraded, calls);
        // Half a close: an exec's output goes on after its input has ended.
        let _ = server.shutdown(Shutdown::Write);
    });
}

fn relay_responses(mut server: &UnixStream, mut client: &UnixStream, upgraded: &AtomicBool) -> io::Result<()> {
    let mut buffer = [0; 16 * 1024];
    while let length @ 1.. = server.read(&mut buffer)? {
        if buffer[..length].starts_with(b"HTTP/1.1 101") {
            upgraded.store(true, Ordering::SeqCst);
        }
        client.write_all(&buffer[..length])?;
    }
    Ok(())
}

fn relay_requests(
    mut client: impl BufRead,
    mut server: impl Write,
    upgraded: &AtomicBool,
    calls: &Calls,
) -> io::Result<()> {
    while !client.fill_buf()?.is_empty() && !upgraded.load(Ordering::SeqCst) {
        let line = relay_line(&mut client, &mut server)?;
        let mut words = line.split(' ').map(str::to_owned);
        calls.lock().push(Call { method: words.next().unwrap_or_default(), path: words.next().unwrap_or_default() });
        relay_headers_and_body(&mut client, &mut server)?;
    }
    io::copy(&mut client, &mut server).map(drop)
}

fn relay_headers_and_body(client: &mut impl BufRead, server: &mut impl Write) -> io::Result<()> {
    let (mut length, mut chunked) = (0, false);
    while let Some((name, value)) = relay_line(client, server)?.to_lowercase().split_once(':') {
        match name {
            "content-length" => length = value.trim().parse().map_err(io::Error::other)?,
            "transfer-encoding" => chunked = true,
            _ => {}
        }
    }
    io::copy(&mut client.take(length), server)?;
    while chunked {
        let size = u64::from_str_radix(&relay_line(client, server)?, 16).map_err(io::Error::other)?;
        io::copy(&mut client.take(size + "\r\n".len() as u64), server)?;
        chunked = size > 0;
    }
    Ok(())
}

fn relay_line(client: &mut impl BufRead, server: &mut impl Write) -> io::Result<String> {
    let mut line = String::new();
    client.read_line(&mut line)?;
    server.write_all(line.as_bytes())?;
    Ok(line.trim_end().to_owned())
}

#[test]
fn the_recorder_sees_every_change_and_passes_streams_through() {
    let recorder = Recorder::new(&Docker::shared());
    let docker = &recorder.docker;
    docker.run(&["ps"]);
    assert!(recorder.calls().iter().any(|call| call.path.ends_with("/containers/json")));
    assert_eq!(recorder.changing_calls(), []);

    let id = docker.run(&["create", "--interactive", "--network", "none", &super::image(super::STAND_IN), "cat", "-"]);
    docker.run(&["cp", concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.lock"), &format!("{id}:/tmp")]);
    let input = "DELETE /not-a-call HTTP/1.1";
    let echo = super::run_with_input(&mut docker.command(&["start", "--interactive", &id]), input);
    docker.run(&["rm", &id]);

    assert_eq!(echo.success(), input);
    let changes = recorder.changing_calls();
    let made = |method: &str, part: &str| changes.iter().any(|call| call.method == method && call.path.contains(part));
    assert!(made("POST", "/create") && made("PUT", "/archive") && made("POST", "/start") && made("DELETE", &id));
    assert!(!made("DELETE", "/not-a-call"));
}
