//! GitHub, Slack and Discord on loopback: they keep what is posted, hold it to their limits, and
//! fail when told to.

use std::collections::{HashMap, VecDeque};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use ed25519_dalek::{Signer, SigningKey};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use crate::served::{Reply, Served};
use crate::toy::{Toy, eventually};

pub const SECRET: &str = "a-signing-secret";
pub const BOT_TOKEN: &str = "a-bot-token";
const DISCORD_SEED: [u8; 32] = [7; 32];

/// Lists come in pages this short, so that every client has to turn them.
const PAGE: usize = 2;

pub struct StandIn {
    pub url: String,
    world: Arc<Mutex<World>>,
    _runtime: tokio::runtime::Runtime,
}

#[derive(Default)]
pub struct World {
    pub items: Vec<Item>,
    /// Each request to GitHub's API.
    pub calls: Vec<Value>,
    /// By list: what befalls the next attempts to add to it.
    pub faults: HashMap<String, VecDeque<Fault>>,
    pub files: HashMap<String, String>,
    pub is_private: bool,
    /// How many requests came while a rate limit was in force.
    pub impatient: usize,
    limited_until: HashMap<String, Instant>,
}

pub struct Item {
    /// Such as `slack C1`, `issues` or `comments 7`.
    pub list: String,
    pub value: Value,
    pub is_bots: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    Status(u16),
    Limit(u16),
    /// The rest are after the post has been made.
    LostReply,
    LateError,
    Silence,
}

impl StandIn {
    pub fn start() -> Self {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_all().build().unwrap();
        let world = Arc::new(Mutex::new(World::default()));
        let shared = Arc::clone(&world);
        let handler = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let body = serde_json::from_slice(&body).unwrap_or_default();
            let (response, fault) = shared.lock().unwrap().serve(&method, &uri, &headers, body);
            match fault {
                Fault::LostReply => std::panic::resume_unwind(Box::new("the connection drops")),
                Fault::Silence => std::future::pending().await,
                Fault::LateError => StatusCode::BAD_GATEWAY.into_response(),
                _ => response,
            }
        };
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"));
        let listener = listener.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(async { axum::serve(listener, Router::new().fallback(handler)).await });
        Self {
            url,
            world,
            _runtime: runtime,
        }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    /// Gives a command every secret, and points every client here.
    pub fn connect(&self, mut command: Command) -> Command {
        for (service, path) in [
            ("GITHUB", "api/v3"),
            ("SLACK", "slack"),
            ("DISCORD", "discord"),
        ] {
            command.env(
                format!("FIRSTBAD_{service}_API_URL"),
                format!("{}/{path}", self.url),
            );
        }
        command.envs([
            ("FIRSTBAD_GITHUB_WEBHOOK_SECRET", SECRET),
            ("FIRSTBAD_SLACK_SIGNING_SECRET", SECRET),
            ("FIRSTBAD_DISCORD_PUBLIC_KEY", &discord_key()),
            ("FIRSTBAD_GITHUB_TOKEN", BOT_TOKEN),
            ("FIRSTBAD_SLACK_BOT_TOKEN", BOT_TOKEN),
            ("FIRSTBAD_DISCORD_BOT_TOKEN", BOT_TOKEN),
        ]);
        command
    }

    pub fn serve(&self, toy: &Toy, arguments: &[&str]) -> Served {
        Served::of(toy, self.connect(Served::command(toy, arguments)))
    }

    pub fn fail(&self, list: &str, faults: &[Fault]) {
        let faults = faults.iter().copied().collect();
        self.world().faults.insert(list.to_owned(), faults);
    }

    /// What the bot has posted to a list with `part` in it, as it stands now.
    pub fn posts(&self, list: &str, part: &str) -> Vec<Value> {
        let world = self.world();
        let posts = world.items.iter().filter(|i| i.is_bots && i.list == list);
        let posts = posts.map(|item| item.value.clone());
        posts
            .filter(|post| post.to_string().contains(part))
            .collect()
    }

    #[track_caller]
    pub fn await_post(&self, list: &str, part: &str) -> Value {
        eventually(|| !self.posts(list, part).is_empty());
        self.posts(list, part).remove(0)
    }

    /// A person's comment on issue 7, where polling will find it. Gives its webhook's payload.
    pub fn comment(&self, login: &str, body: &str) -> Value {
        let comment = json!({ "body": body, "user": { "login": login, "type": "User" } });
        json!({
            "action": "created",
            "comment": self.world().add("comments 7", comment, false),
            "issue": { "number": 7 },
            "repository": { "full_name": "toy/cc" },
        })
    }
}

impl World {
    pub fn add(&mut self, list: &str, mut value: Value, is_bots: bool) -> Value {
        let (id, now) = (self.items.len() + 100, jiff::Timestamp::now());
        let fields = match list.split_once(' ').unwrap_or((list, "")) {
            ("slack", _) => json!({ "ts": format!("{}.{id:06}", now.as_second()) }),
            ("discord", _) => json!({ "id": id.to_string() }),
            (kind, number) => json!({
                "id": id,
                "number": id,
                "html_url": format!("https://github.example/toy/cc/{kind}/{id}"),
                "issue_url": format!("https://api.github.example/repos/toy/cc/issues/{number}"),
                "created_at": now,
                "updated_at": now,
                "user": value.get("user").unwrap_or(&json!({ "login": "writer" })),
                "state": value.get("state").unwrap_or(&json!("open")),
            }),
        };
        merge(&mut value, &fields);
        self.items.push(Item {
            list: list.to_owned(),
            value: value.clone(),
            is_bots,
        });
        value
    }

    fn serve(
        &mut self,
        method: &Method,
        uri: &Uri,
        headers: &HeaderMap,
        body: Value,
    ) -> (Response, Fault) {
        let path: Vec<&str> = uri.path().split('/').skip(1).collect();
        if let Some(file) = self.files.get(uri.path()) {
            assert!(!headers.contains_key("authorization"));
            return (file.clone().into_response(), Fault::None);
        }
        let service = path[0].to_owned();
        let given = headers["authorization"].to_str().unwrap();
        let expected = format!(
            "{} {BOT_TOKEN}",
            if service == "discord" {
                "Bot"
            } else {
                "Bearer"
            }
        );
        let is_app = uri.path().contains("/installation") && given.split('.').count() == 3;
        if given != expected && !is_app {
            return (refusal(401, "Bad credentials"), Fault::None);
        }
        // What was already on its way when the limit came is forgiven.
        let left = self
            .limited_until
            .get(&service)
            .map(|until| *until - Instant::now());
        self.impatient += usize::from(*method != Method::GET && left.is_some_and(|l| !l.is_zero()));
        if service == "api" {
            let path = uri.to_string().replace("/api/v3", "");
            self.calls
                .push(json!({ "method": method.as_str(), "path": path, "body": body }));
        }
        let list = match (method.as_str(), &path[..]) {
            ("POST", ["slack", "chat.postMessage"]) => format!("slack {}", text(&body["channel"])),
            ("POST", ["discord", "channels", channel, "messages"]) => format!("discord {channel}"),
            ("POST", [.., "issues", number, "comments"]) => format!("comments {number}"),
            ("POST", [.., "statuses", commit]) => format!("statuses {commit}"),
            ("POST", [.., "cc", list @ ("issues" | "pulls")]) => (*list).to_owned(),
            ("GET", [.., "silent", "permission"]) => return (().into_response(), Fault::Silence),
            _ => return (self.answer(method, &path, uri, &body), Fault::None),
        };
        let fault = self.faults.get_mut(&list).and_then(VecDeque::pop_front);
        let response = match fault.unwrap_or(Fault::None) {
            Fault::Status(status) => refusal(status, "It went wrong"),
            Fault::Limit(status) => {
                self.limited_until
                    .insert(service, Instant::now() + Duration::from_secs(2));
                ([("retry-after", "2")], refusal(status, "Slow down")).into_response()
            }
            _ if list == "slack CLOSED" => {
                Json(json!({ "ok": false, "error": "not_in_channel" })).into_response()
            }
            _ if !is_acceptable(&service, &body) => refusal(422, "Validation Failed"),
            _ => {
                let mut made = self.add(&list, body, true);
                made["ok"] = true.into();
                Json(made).into_response()
            }
        };
        (response, fault.unwrap_or(Fault::None))
    }

    /// For everything but new posts.
    fn answer(&mut self, method: &Method, path: &[&str], uri: &Uri, body: &Value) -> Response {
        let query = uri.query().unwrap_or_default().as_bytes();
        let query: HashMap<_, _> = form_urlencoded::parse(query).collect();
        let number = |name: &str| query.get(name).map_or(1, |n| n.parse().unwrap());
        let github_list = |list: &str| {
            let is_wanted = |item: &Value| {
                query
                    .get("state")
                    .is_none_or(|s| s == "all" || item["state"] == **s)
            };
            let all: Vec<Value> = self.list(list).into_iter().filter(is_wanted).collect();
            let (page, has_more) = page_of(&all, number("page"));
            let link = if has_more {
                "<later>; rel=\"next\""
            } else {
                ""
            };
            ([("link", link)], Json(page)).into_response()
        };
        let found = match (method.as_str(), path) {
            ("GET", [.., "issues", "comments"]) => return github_list("comments"),
            ("GET", [.., "issues", number, "comments"]) => {
                return github_list(&format!("comments {number}"));
            }
            ("GET", [.., "commits", id, "statuses"]) => {
                return github_list(&format!("statuses {id}"));
            }
            ("GET", [.., "cc", list @ ("issues" | "pulls")]) => return github_list(list),
            ("GET", [.., "commits", _, "pulls"]) => {
                json!([{ "number": 8, "merged_at": null }, { "number": 9, "merged_at": "2024-01-01T00:00:00Z" }])
            }
            ("GET", [.., login, "permission"]) => {
                json!({ "permission": if *login == "writer" { "write" } else { "read" } })
            }
            ("GET", [.., "repos", "toy", "cc"]) => json!({ "private": self.is_private }),
            ("GET", [.., "installation"]) => json!({ "id": 5 }),
            ("POST", [.., "installations", "5", "access_tokens"]) => {
                json!({ "token": BOT_TOKEN, "expires_at": "2099-01-01T00:00:00Z", "permissions": {} })
            }
            ("GET", ["slack", "conversations.history"]) => {
                let all = self.list(&format!("slack {}", query["channel"]));
                let (page, has_more) = page_of(&all, number("cursor"));
                let next = if has_more {
                    (number("cursor") + 1).to_string()
                } else {
                    String::new()
                };
                json!({ "ok": true, "messages": page, "response_metadata": { "next_cursor": next } })
            }
            ("POST", ["slack", "auth.test"]) => json!({ "ok": true, "team": "Toys" }),
            ("GET", ["discord", "channels", channel, "messages"]) => {
                json!(self.list(&format!("discord {channel}")))
            }
            ("GET", ["discord", "applications", "@me"]) => {
                json!({ "id": "1", "name": "toy", "verify_key": discord_key() })
            }
            ("GET", ["discord", "applications", "1", "commands"]) => json!([{ "name": "bisect" }]),
            (_, [service, .., last]) => {
                let is_it = |item: &&mut Item| match *last {
                    "chat.update" => item.value["ts"] == body["ts"],
                    id => text(&item.value["id"]) == id,
                };
                let Some(item) = self.items.iter_mut().find(is_it) else {
                    return refusal(404, "Not Found");
                };
                if *method != Method::GET && !is_acceptable(service, body) {
                    return refusal(422, "Validation Failed");
                }
                merge(&mut item.value, body);
                let mut changed = item.value.clone();
                changed["ok"] = true.into();
                changed
            }
            _ => return refusal(404, "Not Found"),
        };
        Json(found).into_response()
    }

    fn list(&self, start: &str) -> Vec<Value> {
        let items = self
            .items
            .iter()
            .filter(|item| item.list.starts_with(start));
        items.map(|item| item.value.clone()).collect()
    }
}

fn is_acceptable(service: &str, body: &Value) -> bool {
    let fits = |field: &str, most: usize| text(&body[field]).chars().count() <= most;
    match service {
        "slack" => fits("text", 4000),
        "discord" => fits("content", 2000) && body["allowed_mentions"] == json!({ "parse": [] }),
        _ => fits("body", 65_536) && fits("title", 256) && fits("description", 140),
    }
}

fn page_of(all: &[Value], number: usize) -> (Vec<Value>, bool) {
    let page = all.iter().skip((number - 1) * PAGE).take(PAGE);
    (page.cloned().collect(), all.len() > number * PAGE)
}

fn merge(value: &mut Value, fields: &Value) {
    for (name, field) in fields.as_object().into_iter().flatten() {
        value[name] = field.clone();
    }
}

fn refusal(status: u16, message: &str) -> Response {
    let status = StatusCode::from_u16(status).unwrap();
    (status, Json(json!({ "message": message }))).into_response()
}

pub fn text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

pub fn discord_key() -> String {
    hex::encode(SigningKey::from_bytes(&DISCORD_SEED).verifying_key())
}

/// A request as one of the services would send it.
#[derive(Clone)]
pub struct Signed {
    pub path: &'static str,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Signed {
    pub fn github(event: &str, payload: &Value) -> Self {
        let body = payload.to_string();
        let headers = vec![
            ("x-hub-signature-256", format!("sha256={}", hmac(&body))),
            ("x-github-event", event.to_owned()),
        ];
        let path = "/hooks/github";
        Self {
            path,
            headers,
            body,
        }
    }

    pub fn slack(user: &str, text: &str) -> Self {
        Self::slack_in("C1", user, text, 0)
    }

    pub fn slack_in(channel: &str, user: &str, text: &str, age: i64) -> Self {
        let time = (jiff::Timestamp::now().as_second() - age).to_string();
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("command", "/bisect"), ("text", text), ("user_id", user)])
            .extend_pairs([
                ("channel_id", channel),
                ("trigger_id", &fastrand::u64(..).to_string()),
            ])
            .finish();
        let signature = format!("v0={}", hmac(&format!("v0:{time}:{body}")));
        let headers = vec![
            ("x-slack-signature", signature),
            ("x-slack-request-timestamp", time),
        ];
        let path = "/hooks/slack";
        Self {
            path,
            headers,
            body,
        }
    }

    /// `/bisect` in channel 1, from a user with the role 55.
    pub fn interaction(text: &str) -> Value {
        json!({
            "id": fastrand::u64(..).to_string(),
            "type": 2,
            "channel_id": "1",
            "member": { "user": { "id": "4" }, "roles": ["55"] },
            "data": { "name": "bisect", "options": [{ "name": "text", "type": 3, "value": text }] },
        })
    }

    pub fn discord(interaction: &Value, age: i64) -> Self {
        let time = (jiff::Timestamp::now().as_second() - age).to_string();
        let body = interaction.to_string();
        let signature =
            SigningKey::from_bytes(&DISCORD_SEED).sign(format!("{time}{body}").as_bytes());
        let signature = hex::encode(signature.to_bytes());
        let headers = vec![
            ("x-signature-ed25519", signature),
            ("x-signature-timestamp", time),
        ];
        let path = "/hooks/discord";
        Self {
            path,
            headers,
            body,
        }
    }

    pub fn send(&self, served: &Served) -> Reply {
        let headers: Vec<_> = self.headers.iter().map(|(n, v)| (*n, v.as_str())).collect();
        served.send("POST", self.path, &headers, &self.body)
    }
}

fn hmac(text: &str) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes()).unwrap();
    hex::encode(mac.chain_update(text).finalize().into_bytes())
}
