//! Archives reach the target encrypted, follow retention there, and come back. A failing target is loud and harmless.

use std::{fs, path::Path, time::Duration};

use serde_json::{Value, json};

use crate::support::*;

const BASE: &str = "/apis/creel.dev/v1alpha1";

fn set_credentials(fleet: &Fleet, secret_key: &str) {
    let data = json!({"accessKeyId": ACCESS_KEY_ID, "secretAccessKey": secret_key});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "bucket"}, "stringData": data});
    assert!(fleet.call("PUT", &format!("{BASE}/secrets/bucket"), Some(secret)).status < 300);
}

fn wait_fault(fleet: &Fleet, name: &str, words: &str) {
    fleet.wait_until(name, words, |agent| {
        condition(agent, "CopiedOffsite").is_some_and(|it| it["status"] == "False")
            && message(agent, "CopiedOffsite").contains(words)
    });
    assert!(fleet.log().contains(words));
}

fn metric(fleet: &Fleet, series: &str) -> f64 {
    let metrics = fleet.call_as(Some(METRICS_TOKEN), "GET", "/metrics", None).body;
    metrics.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok()).expect(series)
}

fn locations(fleet: &Fleet, file: &str) -> Value {
    let list = fleet.get(&format!("{BASE}/archives")).expect(200);
    let found = list["items"].as_array().unwrap().iter().find(|archive| archive["file"] == file);
    found.map_or(Value::Null, |archive| archive["locations"].clone())
}

#[test]
fn a_bucket_that_fails_is_reported_and_gets_its_encrypted_copies_once_it_is_back() {
    let mut fleet = Fleet::builder().build();
    let (mut bucket, identity, name) = (Bucket::new(&fleet), fleet.new_identity("identity"), fleet.unique("copied"));
    let target = json!({"target": "s3://backups/a/b", "endpoint": bucket.endpoint(), "credentialsSecret": "bucket"});
    fleet.set_offsite(&identity, target);
    fleet.start();
    fleet.run_agent(&name, json!({"version": STAND_IN}));
    wait_fault(&fleet, &name, "create the Secret bucket");
    set_credentials(&fleet, "a-wrong-secret-key");
    wait_fault(&fleet, &name, "Connection refused");

    // Three parts.
    fleet.docker.shell(&name, "head -c 18000000 /dev/urandom >/root/large").success();
    let (large, file) = (fs::read(fleet.home_of(&name).join("large")).unwrap(), fleet.back_up(&name));
    assert!(fleet.cli(&["doctor"]).failure().contains("Connection refused"));
    assert!(metric(&fleet, "creel_offsite_failures_total") >= 2.0);
    assert_eq!(locations(&fleet, &file), json!(["local"]));

    bucket.start();
    set_credentials(&fleet, "another-wrong-secret-key");
    wait_fault(&fleet, &name, "403 Forbidden SignatureDoesNotMatch");
    set_credentials(&fleet, SECRET_ACCESS_KEY);
    fleet.wait_copied(&name, &file);
    assert!(fleet.cli(&["doctor"]).stdout.lines().any(|line| line.starts_with("ok") && line.contains("in the safe")));
    assert!(metric(&fleet, &format!("creel_agent_last_offsite_timestamp_seconds{{agent=\"{name}\"}}")) > 1e9);
    assert_eq!(locations(&fleet, &file), json!(["local", "offsite"]));

    let (archive, objects) = (fs::read(fleet.store().join(&file)).unwrap(), bucket.objects());
    let keys: Value = serde_json::from_slice(&fs::read(fleet.path("state/keys.json")).unwrap()).unwrap();
    assert_eq!(objects.len(), 2, "{:?}", objects.keys());
    for (key, contents) in &objects {
        assert!(key.starts_with("a/b/v1/") && contents.starts_with(b"age-encryption.org/v1\n"), "{key}");
        let plaintext = open_with_age(&identity, contents);
        let sample = &plaintext[plaintext.len() / 2..][..16];
        assert!(!contents.windows(16).any(|window| window == sample), "{key} is readable");
        if key.contains("/archives/") {
            assert!(plaintext == archive);
        } else {
            let export: Value = serde_json::from_slice(&plaintext).unwrap();
            assert_eq!((&export["keys"], &export["secrets"][0]["metadata"]["name"]), (&keys, &json!("bucket")));
        }
    }
    let shown = fleet.log() + &fleet.agent(&name).to_string();
    assert!(["secret-key", SECRET_ACCESS_KEY, ACCESS_KEY_ID, "AGE-SECRET"].iter().all(|it| !shown.contains(it)));

    fs::remove_file(fleet.store().join(&file)).unwrap();
    fleet.docker.shell(&name, "rm /root/large").success();
    assert_eq!(locations(&fleet, &file), json!(["offsite"]));
    fleet.restore(&name, &file);
    assert!(fs::read(fleet.home_of(&name).join("large")).unwrap() == large);

    fleet.wait_tidy(&name);
    fleet.call("DELETE", &format!("{BASE}/archives/{file}"), None).expect(200);
    assert_eq!(locations(&fleet, &file), Value::Null);
    assert!(bucket.objects().keys().all(|key| !key.contains(&file)));
}

/// The days of January on which the scheduled archives in the folder were made.
fn days_in(folder: &Path) -> Vec<u8> {
    let day = |path: std::path::PathBuf| path.to_str()?.split_once("-scheduled-2026-01-")?.1[..2].parse().ok();
    let whole = listing(folder).into_keys().filter(|path| path.extension().is_some_and(|it| it == "age"));
    whole.filter_map(day).collect()
}

#[test]
fn a_folder_follows_retention_stays_quiet_and_outlives_a_purge() {
    let mut fleet = Fleet::builder().recorded().build();
    let (folder, name, private) = (fleet.path("disk"), fleet.unique("kept"), fleet.unique("private"));
    fleet.set_offsite(&fleet.new_identity("identity"), json!({"target": folder}));
    fleet.start();
    fleet.apply(&name, json!({"version": STAND_IN, "backup": {"keep": {"daily": 2, "weekly": 0}}}));
    fleet.run_agent(&private, json!({"version": STAND_IN, "backup": {"offsite": false}}));
    fleet.wait_ready(&name);
    fleet.back_up(&private);
    let (manual, store) = (fleet.back_up(&name), fleet.store());
    let make_scheduled = |day: u8| {
        fs::copy(store.join(&manual), store.join(format!("agent-{name}-scheduled-2026-01-0{day}_030000000.tar.gz")))
    };
    for day in 1..=3 {
        make_scheduled(day).unwrap();
    }
    fleet.get(&format!("{BASE}/archives")).expect(200);
    wait_fault(&fleet, &name, "does not exist");

    fs::create_dir(&folder).unwrap();
    eventually("the two newest days", || days_in(&folder) == [2, 3]);
    make_scheduled(4).unwrap();
    fleet.get(&format!("{BASE}/archives")).expect(200);
    eventually("the oldest day to make way", || days_in(&folder) == [3, 4]);
    fleet.wait_copied(&name, &manual);
    let copied: Vec<_> =
        fleet.log().lines().filter(|line| line.contains("copied off-site")).map(String::from).collect();
    assert!(copied.len() == 4 && copied[0].contains(&manual) && copied[1].contains("01-03_"), "{copied:#?}");
    assert_eq!(condition(&fleet.agent(&private), "CopiedOffsite"), None);

    // Neither a restart nor an emptied store changes the target.
    let (before, version) = (listing(&folder), fleet.agent(&name)["metadata"]["resourceVersion"].clone());
    // The last copy's helper may still be going.
    fleet.wait_tidy(&name);
    fleet.recorder().clear();
    holds_for(Duration::from_secs(1), "silence", || {
        let calls = fleet.recorder().changing_calls();
        if calls.is_empty() { Ok(()) } else { Err(format!("{calls:?}")) }
    });
    fleet.stop();
    fleet.start();
    holds_for(Duration::from_secs(2), "silence", || fleet.agent(&name)["metadata"]["resourceVersion"] == version);
    fleet.archives().iter().for_each(|file| fs::remove_file(store.join(file)).unwrap());
    assert_eq!(locations(&fleet, &manual), json!(["offsite"]));
    holds_for(Duration::from_secs(1), "the target", || listing(&folder) == before);

    fleet.cli(&["delete", "agent", &name, "--purge"]).success();
    let exports = || listing(&folder).keys().filter(|path| path.to_str().unwrap().contains("/exports/")).count();
    eventually("an export without the agent", || exports() == 2);
    assert_eq!(days_in(&folder), [3, 4]);
}

#[test]
fn asking_for_copies_with_no_target_is_a_fault_and_bad_settings_name_their_field() {
    let mut fleet = Fleet::new();
    let name = fleet.unique("hopeful");
    fleet.declare(&name, json!({"version": STAND_IN, "backup": {"offsite": true}}));
    fleet.wait_for(&name, "CopiedOffsite", "False", Some("NoOffsiteTarget"));
    assert!(fleet.cli(&["doctor"]).failure().contains("no off-site target"));
    fleet.stop();

    let identity = fleet.new_identity("identity");
    for (offsite, words) in [
        (json!({"target": "relative"}), "offsite.target"),
        (json!({"target": "s3://backups"}), "offsite.endpoint"),
        (json!({"target": "s3://backups", "endpoint": "http://me:hunter2@127.0.0.1:1"}), "offsite.endpoint"),
        (json!({"target": "s3://backups", "secretAccessKey": "hunter2"}), "secretAccessKey"),
        (json!({"target": "s3://backups", "endpoint": "http://127.0.0.1:1"}), "has no credentials"),
        (json!({"target": fleet.path("")}), "must not be inside the target"),
        (json!({"target": fleet.path("home")}), "holds no export"),
    ] {
        fleet.set_offsite(&identity, offsite);
        let said = fleet.recover(&[]).failure();
        assert!(said.contains(words) && !said.contains("hunter2"), "{said}");
    }
    fs::write(fleet.path("config.yaml"), "offsite: {target: /mnt/copies, identityFile: identity}").unwrap();
    assert!(fleet.recover(&[]).failure().contains("nothing can be recovered without the identity"));
}
