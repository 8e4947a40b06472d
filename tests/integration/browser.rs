//! Each page and each action of the dashboard, in headless Chromium.

use std::fs::{self, File};
use std::process::{Child, Command};

use serde_json::{Value, json};

use crate::served::{Served, TOKEN, agent, only_on, project, settled, with_bug};
use crate::toy::{Toy, eventually};

/// Stands in a commit's subject, a file, a name, a build's log and a failure.
const MARKUP: &str = "<img id=slipped src=x><b>bold";

fn broken_with_markup() -> (Toy, Served) {
    let mut toy = project();
    toy.write(
        "corpus/<img id=slipped src=x>crash.c",
        format!("// RUN: cc %s\n// {MARKUP}\n"),
    );
    toy.extend(6, |n, files| {
        with_bug(n, files, false);
        files.subject = Some(format!("c{n} {MARKUP}"));
        files.set(
            "build.sh",
            &format!("echo '{MARKUP}'; {}", crate::toy::BUILD),
        );
        let fault = format!("echo 'LLVM ERROR: {MARKUP}' >&2; exit 1");
        files.keep(n >= 4, "src/bug.sh", &only_on("crash.c", &fault));
    });
    let served = Served::start(&toy, &["--since", &toy.commits[0]]);
    settled(&toy);
    (toy, served)
}

#[test]
#[ignore = "needs Chromium; run .ci/full"]
fn every_page_shows_markup_as_text_and_fits_a_phone() {
    let (toy, served) = broken_with_markup();
    let browser = Browser::start(&toy);
    browser.post(
        "goog/cdp/execute",
        json!({
            "cmd": "Emulation.setDeviceMetricsOverride",
            "params": { "width": 375, "height": 800, "deviceScaleFactor": 1, "mobile": false },
        }),
    );
    browser.post("url", json!({ "url": served.url }));
    let culprit = format!("main a[href='/commits/{}']", toy.commits[4]);
    for (link, expected) in [
        ("nav a[href='/']", "1 open regression on main"),
        (".card h3 a", "Revert patch"),
        (".next a[href^='/jobs/']", "1 left"),
        ("a[href^='/reports/']", "Revert: verified"),
        (&culprit, "Verdicts that changed here"),
        ("a[href*='/builds/']", "The end of its output"),
        ("nav a[href='/commits']", "2 failing"),
        ("nav a[href='/reproducers']", "corpus/good.c"),
        ("a[href*='slipped']", "Changes of verdict"),
        ("nav a[href='/jobs']", "Bisect 2 reproducers"),
    ] {
        browser.click(link);
        browser.sees(expected);
        if !link.ends_with("'/jobs']") {
            browser.sees("<img id=slipped src=x>");
        }
        assert_eq!(
            browser.eval("document.querySelector('#slipped, img')"),
            Value::Null,
            "{link}"
        );
        assert_eq!(
            browser.eval("document.documentElement.scrollWidth <= innerWidth"),
            true,
            "{link}"
        );
    }
    browser.post(
        "url",
        json!({ "url": format!("{}/regressions/99", served.url) }),
    );
    browser.sees("here is no such regression");
}

#[test]
#[ignore = "needs Chromium; run .ci/full"]
fn every_action_works_and_pages_keep_up_by_themselves() {
    let (mut toy, served) = crate::dashboard::broken();
    let browser = Browser::start(&toy);
    browser.post(
        "url",
        json!({ "url": format!("{}/regressions/1", served.url) }),
    );
    browser.click("#decide a");
    browser.type_in("[name=token]", "wrong\u{e007}");
    browser.sees("That is not the token");
    browser.type_in("[name=token]", &format!("{TOKEN}\u{e007}"));

    browser.type_in("[name=reason]", "On purpose\u{e007}");
    browser.sees("Accepted as intended. On purpose");
    browser.click("[action$=restore] button");
    browser.sees("It alarms again");
    browser.eval("document.querySelector('[name=until]').value = '2999-01-02'");
    browser.click("[action$=snooze] button");
    browser.sees("Snoozed until 2999-01-02");
    browser.click("[action$=restore] button");

    browser.post(
        "permissions",
        json!({ "descriptor": { "name": "clipboard-read" }, "state": "granted" }),
    );
    browser.click("[data-copy$='revert.patch']");
    let patch = served.get("/reports/1/revert.patch").body;
    eventually(|| browser.eval("navigator.clipboard.readText()") == patch);
    browser.click("section a[href$='/reproducer']");
    eventually(|| {
        fs::read_to_string(toy.path("downloads/crash.c")).is_ok_and(|text| text.contains("RUN"))
    });
    browser.click("[action$=bisect] button");
    browser.sees("Read the report");

    toy.write("hold", "");
    toy.extend(2, |n, files| with_bug(n, files, true));
    browser.click("nav a[href='/jobs']");
    browser.type_in("[name=reproducer]", "corpus/crash.c\u{e007}");
    browser.sees("Now building");
    browser.click("[action$=cancel] button");
    browser.sees("Cancelled");
    browser.click("[action$=redo] button");
    browser.sees("Now building");
    fs::remove_file(toy.path("hold")).unwrap();
    browser.sees("Read the report");

    browser.click("nav a[href='/']");
    browser.type_in("body", "/");
    assert_eq!(browser.eval("document.activeElement.name"), "q");
    browser.type_in("[name=q]", "nothing like it\u{e007}");
    browser.sees("Nothing matches");
    let background = || browser.eval("getComputedStyle(document.body).backgroundColor");
    let light = background();
    browser.click("#theme");
    browser.click("nav a[href='/']");
    assert_ne!(background(), light);
    browser.click("[action$=logout] button");
    browser.sees("Sign in");

    toy.extend(3, |n, files| with_bug(n, files, false));
    browser.sees("No open regressions on main");
    drop(served);
    browser.sees("The service does not answer");
}

/// A session of ChromeDriver, which speaks JSON over HTTP.
struct Browser {
    driver: Child,
    session: String,
}

impl Browser {
    fn start(toy: &Toy) -> Self {
        let log = File::create(toy.path("driver.log")).unwrap();
        let driver = Command::new("chromedriver")
            .arg("--port=0")
            .stdout(log)
            .spawn();
        let mut browser = Self {
            driver: driver.expect("chromedriver is installed"),
            session: String::new(),
        };
        let port = || {
            let log = fs::read_to_string(toy.path("driver.log")).unwrap();
            Some(
                log.split_once("successfully on port ")?
                    .1
                    .split_once('.')?
                    .0
                    .to_owned(),
            )
        };
        eventually(|| port().is_some());
        browser.session = format!("http://127.0.0.1:{}", port().unwrap());
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--window-size=1280,900",
        ];
        flags.extend(
            rustix::process::geteuid()
                .is_root()
                .then_some("--no-sandbox"),
        );
        let options = json!({ "args": flags, "prefs": { "download.default_directory": toy.path("downloads") } });
        let session = browser.post(
            "session",
            json!({ "capabilities": { "alwaysMatch": { "goog:chromeOptions": options } } }),
        );
        browser.session += &format!("/session/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    fn try_post(&self, path: &str, body: Value) -> Result<Value, Value> {
        let mut response = agent()
            .post(format!("{}/{path}", self.session))
            .send_json(body)
            .unwrap();
        let value = response.body_mut().read_json::<Value>().unwrap()["value"].take();
        if response.status().is_success() {
            Ok(value)
        } else {
            Err(value)
        }
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        self.try_post(path, body).unwrap()
    }

    /// Null while the page is changing.
    fn eval(&self, expression: &str) -> Value {
        let script = json!({ "script": format!("return {expression}"), "args": [] });
        self.try_post("execute/sync", script).unwrap_or_default()
    }

    /// Tries until it works, since an element may be yet to come, or just have been replaced.
    #[track_caller]
    fn on(&self, selector: &str, action: &str, body: Value) {
        eventually(|| {
            let found = self.try_post(
                "element",
                json!({ "using": "css selector", "value": selector }),
            );
            found.is_ok_and(|found| {
                let id = found
                    .as_object()
                    .unwrap()
                    .values()
                    .next()
                    .unwrap()
                    .as_str()
                    .unwrap();
                self.try_post(&format!("element/{id}/{action}"), body.clone())
                    .is_ok()
            })
        });
    }

    #[track_caller]
    fn click(&self, selector: &str) {
        self.on(selector, "click", json!({}));
    }

    /// U+E007 is the Enter key.
    #[track_caller]
    fn type_in(&self, selector: &str, text: &str) {
        self.on(selector, "value", json!({ "text": text }));
    }

    #[track_caller]
    fn sees(&self, text: &str) {
        println!("waiting for {text}");
        eventually(|| {
            self.eval("document.body.innerText")
                .as_str()
                .is_some_and(|page| page.contains(text))
        });
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = agent().delete(&self.session).call();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
