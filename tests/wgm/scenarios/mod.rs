//! Holdout scenarios, against software that really runs.

mod builds;
mod images;
mod judge;
mod validate;

use serde_json::Value;

use crate::harness::{Machine, Ran};

/// Stores items, and has a route for each way of going wrong.
const SERVER: &str = r#"
const fs = require("fs"), items = [];
require("http").createServer((request, response) => {
  let body = "";
  request.on("data", (chunk) => (body += chunk)).on("end", () => {
    const send = (status, value) => response.writeHead(status, {"content-type": "application/json"}).end(JSON.stringify(value));
    const [, route, id] = request.url.split("/");
    console.log(request.url, body);
    if (route == "crash") process.exit(3);
    else if (route == "hang") return;
    else if (route == "endless") (function more() { response.write("x".repeat(1 << 20), more); })();
    else if (route == "leak") {
      for (const file of ["requests.log", ".wgm/requests.log", "/data/requests.log"]) try { fs.appendFileSync(file, body); } catch {}
      send(500, {error: `cannot handle ${body}`});
    } else if (request.method == "POST") send(201, {id: items.push(JSON.parse(body)), ...JSON.parse(body)});
    else send(200, id ? items[id - 1] : items);
  });
}).listen(process.env.PORT);
"#;

impl Machine {
    fn with_scenario(self, name: &str, text: &str) -> Self {
        self.with(&format!("scenarios/{name}.yaml"), text)
    }

    fn with_server(self) -> Self {
        self.with("server.js", SERVER)
    }
}

/// The scenario of this name in the output of `wgm validate --json`.
#[track_caller]
fn scenario(ran: &Ran, name: &str) -> Value {
    let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.text()));
    report["scenarios"].as_array().unwrap().iter().find(|scenario| scenario["name"] == name).unwrap().clone()
}
