//! The devices and senders that a real agent has approved.

use std::fs;

use serde_json::{Value, json};

use super::Fleet;

/// Asks to pair with a new key, from the container's own address so that it is not approved silently. Prints its id.
const KNOCK: &str = r#"
const {publicKey, privateKey} = crypto.generateKeyPairSync("ed25519"), key = publicKey.export({format: "jwk"}).x;
const id = require("crypto").createHash("sha256").update(Buffer.from(key, "base64url")).digest("hex");
const token = JSON.parse(fs.readFileSync("/root/.creel/secrets.json")).gateway;
const socket = new WebSocket(`ws://${os.hostname()}:3000`);
socket.onmessage = ({data}) => {
  const frame = JSON.parse(data), signedAt = Date.now();
  if (frame.type == "res") console.log(id), process.exit();
  const nonce = frame.payload.nonce, signed = ["v2", id, "cli", "cli", "operator", "operator.read", signedAt, token, nonce];
  const signature = crypto.sign(null, Buffer.from(signed.join("|")), privateKey).toString("base64url");
  socket.send(JSON.stringify({type: "req", id: "1", method: "connect", params: {
    minProtocol: 4, maxProtocol: 4, role: "operator", scopes: ["operator.read"], auth: {token},
    client: {id: "cli", mode: "cli", version: "1", platform: "linux"},
    device: {id, publicKey: key, signature, signedAt, nonce},
  }}));
};"#;
const SENDERS_FILE: &str = "/root/.openclaw/credentials/telegram-default-allowFrom.json";
const SET_SENDERS: &str = r#"
const [, file, senders] = process.argv;
if (file) {
  fs.mkdirSync(path.dirname(file), {recursive: true});
  fs.writeFileSync(file, JSON.stringify({version: 1, allowFrom: JSON.parse(senders)}));
} else {
  const database = new (require("node:sqlite").DatabaseSync)("/root/.openclaw/state/openclaw.sqlite", {timeout: 5000});
  database.exec("DELETE FROM channel_pairing_allow_entries");
  database.prepare(`INSERT INTO channel_pairing_allow_entries (channel_key, account_id, entry, sort_order, updated_at)
    SELECT 'telegram', 'default', value, key, 0 FROM json_each(?)`).run(senders);
}"#;

impl Fleet {
    /// Returns the device's id.
    #[track_caller]
    pub fn pair_device(&self, agent: &str) -> String {
        let script = format!("{{ const crypto = require('node:crypto'); {KNOCK} }}");
        let id = self.docker.run(&["exec", agent, "node", "-e", &script]);
        let listed = self.rpc(agent, "device.pair.list", json!({})).unwrap();
        for request in listed["pending"].as_array().unwrap() {
            self.rpc(agent, "device.pair.approve", json!({"requestId": request["requestId"]})).unwrap();
        }
        assert!(self.paired_devices(agent).contains(&id), "{listed:#}");
        id
    }

    #[track_caller]
    pub fn paired_devices(&self, agent: &str) -> Vec<String> {
        let listed = self.rpc(agent, "device.pair.list", json!({})).unwrap();
        listed["paired"].as_array().unwrap().iter().map(|device| device["deviceId"].as_str().unwrap().into()).collect()
    }

    /// No request revokes a sender, so this writes OpenClaw's store.
    #[track_caller]
    pub fn allow_senders(&self, agent: &str, senders: &[&str]) {
        let file = if self.keeps_senders_in_files(agent) { SENDERS_FILE } else { "" };
        self.docker.run(&["exec", agent, "node", "-e", SET_SENDERS, file, &json!(senders).to_string()]);
    }

    #[track_caller]
    pub fn allowed_senders(&self, agent: &str) -> Vec<String> {
        let home = self.home_of(agent);
        if self.keeps_senders_in_files(agent) {
            let file = fs::read(home.join(SENDERS_FILE.trim_start_matches("/root/"))).unwrap();
            return serde_json::from_value(serde_json::from_slice::<Value>(&file).unwrap()["allowFrom"].take())
                .unwrap();
        }
        let database = rusqlite::Connection::open(home.join(".openclaw/state/openclaw.sqlite")).unwrap();
        let mut query = database.prepare("SELECT entry FROM channel_pairing_allow_entries").unwrap();
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    fn keeps_senders_in_files(&self, agent: &str) -> bool {
        self.agent(agent)["status"]["version"] == super::OLD_OPENCLAW
    }
}
