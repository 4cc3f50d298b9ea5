//! A real S3 server on loopback, identities from the `age` tool, and pointing a fleet at a target.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command},
};

use futures::TryStreamExt;
use object_store::{
    ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder},
};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Fleet, Output, block_on, eventually, request, run, run_with_input};

pub const ACCESS_KEY_ID: &str = "TESTACCESSKEYID";
pub const SECRET_ACCESS_KEY: &str = "test-secret-access-key";

/// SeaweedFS, with one bucket named `backups`. It listens in the network namespace of the thread that starts it.
pub struct Bucket {
    dir: TempDir,
    first_port: u16,
    server: Option<Child>,
}

impl Bucket {
    /// Not yet started.
    pub fn new(fleet: &Fleet) -> Self {
        let dir = TempDir::with_prefix("creel-s3-").unwrap();
        let credentials = json!([{"accessKey": ACCESS_KEY_ID, "secretKey": SECRET_ACCESS_KEY}]);
        let user = json!({"name": "creel", "credentials": credentials, "actions": ["Read", "Write", "List"]});
        fs::write(dir.path().join("s3.json"), json!({"identities": [user]}).to_string()).unwrap();
        Self { dir, first_port: fleet.free_port(), server: None }
    }

    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.first_port)
    }

    pub fn start(&mut self) {
        let services = ["s3", "filer", "master", "volume"];
        let flags = ["port", "port.grpc"].into_iter().flat_map(|port| services.map(|it| format!("-{it}.{port}")));
        let log = File::create(self.dir.path().join("log")).unwrap();
        let server = Command::new("setpriv")
            .args(["--pdeathsig", "KILL", "weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"])
            .args(["-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64"])
            .args(["-volume.max=50", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock"])
            .args(["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock"])
            .args(flags.zip(self.first_port..).map(|(flag, port)| format!("{flag}={port}")))
            .current_dir(&self.dir)
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn();
        self.server = Some(server.unwrap());
        let probe = async |client: AmazonS3| {
            client.put(&"probe".into(), vec![0; 4096].into()).await?;
            client.delete(&"probe".into()).await
        };
        eventually("the S3 server to take a write", || {
            let ended = self.server.as_mut().unwrap().try_wait().unwrap();
            assert_eq!(ended, None, "{}", fs::read_to_string(self.dir.path().join("log")).unwrap());
            let _ = request("POST", &format!("http://127.0.0.1:{}/buckets/backups/", self.first_port + 1), &[], "");
            block_on(probe(self.client()))
        });
    }

    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ = server.kill();
            let _ = server.wait();
        }
    }

    /// Every object, by its key.
    pub fn objects(&self) -> BTreeMap<String, Vec<u8>> {
        block_on(async {
            let (client, mut objects) = (self.client(), BTreeMap::new());
            for object in client.list(None).try_collect::<Vec<_>>().await.unwrap() {
                let contents = client.get(&object.location).await.unwrap().bytes().await.unwrap();
                objects.insert(object.location.to_string(), contents.to_vec());
            }
            objects
        })
    }

    fn client(&self) -> AmazonS3 {
        #[expect(deprecated, reason = "it is the provider that creel uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // Naming a proxy and excluding the server is the only way to shut out the environment's.
        let options = ClientOptions::new().with_allow_http(true).with_no_system_certificates(true);
        AmazonS3Builder::new()
            .with_access_key_id(ACCESS_KEY_ID)
            .with_secret_access_key(SECRET_ACCESS_KEY)
            .with_endpoint(self.endpoint())
            .with_bucket_name("backups")
            .with_client_options(options.with_proxy_url(self.endpoint()).with_proxy_excludes("127.0.0.1"))
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
            .build()
            .unwrap()
    }
}

impl Drop for Bucket {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Decrypts with the `age` tool.
pub fn open_with_age(identity: &Path, ciphertext: &[u8]) -> Vec<u8> {
    let plaintext = tempfile::NamedTempFile::new().unwrap();
    let mut age = Command::new("age");
    run_with_input(age.arg("--decrypt").arg("-i").arg(identity).arg("-o").arg(plaintext.path()), ciphertext).success();
    fs::read(plaintext).unwrap()
}

impl Fleet {
    pub fn new_identity(&self, name: &str) -> PathBuf {
        run(Command::new("age-keygen").arg("-o").arg(self.path(name))).success();
        self.path(name)
    }

    /// Sets the `offsite` block, for the next start.
    pub fn set_offsite(&self, identity: &Path, mut offsite: Value) {
        (offsite["identityFile"], offsite["identityCopy"]) = (json!(identity), json!("in the safe"));
        let mut config: Value = serde_json::from_slice(&fs::read(self.path("config.yaml")).unwrap()).unwrap();
        config["offsite"] = offsite;
        fs::write(self.path("config.yaml"), config.to_string()).unwrap();
    }

    pub fn recover_command(&self, args: &[&str]) -> Command {
        self.command(&[&["recover", "--config", "config.yaml", "--state", "state"], args].concat())
    }

    pub fn recover(&self, args: &[&str]) -> Output {
        run(&mut self.recover_command(args))
    }

    /// Waits until this is the agent's newest copy.
    #[track_caller]
    pub fn wait_copied(&self, agent: &str, file: &str) {
        self.wait_until(agent, "to be copied", |agent| agent["status"]["lastOffsite"]["file"] == file);
        self.wait_for(agent, "CopiedOffsite", "True", None);
    }
}
