//! Running programs and reading what they print.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

#[derive(Debug)]
pub struct Output {
    pub command: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    /// Asserts success and returns the trimmed standard output.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.succeeded(), "{} ended with {:?}\n{}{}", self.command, self.code, self.stdout, self.stderr);
        self.stdout.trim().to_owned()
    }

    /// Asserts failure and returns all that was printed.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(!self.succeeded(), "{} should have failed\n{}{}", self.command, self.stdout, self.stderr);
        self.stdout + &self.stderr
    }
}

pub fn run(command: &mut Command) -> Output {
    run_with_input(command, "")
}

pub fn run_with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Output {
    // A file, unlike a pipe, takes any amount without a second thread.
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_ref()).unwrap();
    stdin.rewind().unwrap();
    let output = command.stdin(stdin).output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    Output {
        command: format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>()),
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

pub fn script(name: &str) -> Command {
    Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts").join(name))
}
