//! Who may read the pages, and who may act.
//!
//! - An action needs the token: as a bearer, or as a cookie in a request from one of our own pages.
//! - Reading needs it too, unless the operator has published the pages, or nothing suggests that
//!   the service can be reached from elsewhere and the request names a loopback host. That last
//!   check is what stops a page whose own name has been made to resolve to this machine.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::net::IpAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use askama::Template;
use axum::Form;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN, SET_COOKIE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use constant_time_eq::constant_time_eq;
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::problem::Problem;
use super::{App, header};
use crate::config::secrets::DASHBOARD_TOKEN;
use crate::error::advise;
use crate::service::Service;
use crate::{files, text};

const SHORTEST_TOKEN: usize = 16;

const PROXY_HEADERS: [&str; 4] = [
    "forwarded",
    "x-forwarded-for",
    "x-forwarded-host",
    "x-real-ip",
];

pub struct Access {
    token: String,
    /// `name=value`. Cookies ignore ports, so each token has a name of its own.
    cookie: String,
    is_public: bool,
    is_exposed: bool,
}

impl Access {
    /// The token comes from the environment, or else from the state folder, where it is made once.
    ///
    /// A service with hooks is there to be reached from outside, perhaps through a tunnel that makes
    /// every request look local.
    pub fn open(service: &Service, has_hooks: bool) -> Result<Self> {
        let token = match service.config.secret(DASHBOARD_TOKEN)? {
            Some(token) => token.expose_secret().trim().to_owned(),
            None => stored_token(&service.config.state.join("token"))?,
        };
        if token.len() < SHORTEST_TOKEN {
            return Err(advise(
                format!("the dashboard's token has fewer than {SHORTEST_TOKEN} characters"),
                format!("give {DASHBOARD_TOKEN} a long random one, or unset it to have one made"),
            ));
        }
        let (name, value) = (
            files::key_of(&("name", &token)),
            files::key_of(&("session", &token)),
        );
        Ok(Self {
            cookie: format!("firstbad-{}={value}", &name[..8]),
            token,
            is_public: service.settings.is_public,
            is_exposed: !service.settings.listen.ip().is_loopback()
                || has_hooks
                || service.settings.public_url.is_some(),
        })
    }

    /// A path that signs in whoever opens it.
    pub fn sign_in_path(&self) -> String {
        let token: String = form_urlencoded::byte_serialize(self.token.as_bytes()).collect();
        format!("/login?token={token}")
    }

    fn is_token(&self, given: &str) -> bool {
        constant_time_eq(given.trim().as_bytes(), self.token.as_bytes())
    }

    fn has_bearer(&self, headers: &HeaderMap) -> bool {
        let given = header(headers, AUTHORIZATION.as_str()).strip_prefix("Bearer ");
        given.is_some_and(|given| self.is_token(given))
    }

    pub fn has_cookie(&self, headers: &HeaderMap) -> bool {
        let lines = headers.get_all(COOKIE).iter();
        let mut cookies = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
        cookies.any(|cookie| constant_time_eq(cookie.trim_ascii(), self.cookie.as_bytes()))
    }

    fn is_local(&self, headers: &HeaderMap) -> bool {
        let host = header(headers, HOST.as_str()).parse::<Authority>();
        let names_loopback = host.is_ok_and(|host| {
            let address = host.host().trim_matches(['[', ']']).parse::<IpAddr>();
            host.host() == "localhost" || address.is_ok_and(|address| address.is_loopback())
        });
        let is_relayed = PROXY_HEADERS.iter().any(|name| headers.contains_key(*name));
        names_loopback && !is_relayed && !self.is_exposed
    }
}

fn stored_token(path: &Path) -> Result<String> {
    let stored = text::read(path).unwrap_or_default();
    if !stored.trim().is_empty() {
        return Ok(stored.trim().to_owned());
    }
    let mut random = [0; 24];
    getrandom::fill(&mut random).map_err(|error| anyhow::anyhow!("no random numbers: {error}"))?;
    let token = hex::encode(random);
    let _ = fs::remove_file(path);
    let mut options = OpenOptions::new();
    (options.write(true).create_new(true).mode(0o600).open(path))
        .and_then(|mut file| file.write_all(token.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(token)
}

/// Browsers say where a request comes from, and pages cannot make them lie.
fn is_from_our_page(headers: &HeaderMap) -> bool {
    if headers.contains_key("sec-fetch-site") {
        return header(headers, "sec-fetch-site") == "same-origin";
    }
    let origin = header(headers, ORIGIN.as_str()).split_once("://");
    origin.is_some_and(|(_, host)| !host.is_empty() && host == header(headers, HOST.as_str()))
}

pub async fn guard(
    State(app): State<App>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let (access, headers) = (&app.access, request.headers());
    let is_reading = request.method().is_safe();
    let has_cookie = access.has_cookie(headers);
    if access.has_bearer(headers)
        || has_cookie && (is_reading || is_from_our_page(headers))
        || is_reading && (access.is_public || access.is_local(headers))
    {
        return Ok(next.run(request).await);
    }
    if has_cookie {
        let cause = "that request did not come from one of the dashboard's own pages";
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            cause,
            "use the dashboard's buttons",
        ));
    }
    let path = request.uri().path();
    if path.starts_with("/api/") || path == "/metrics" {
        let hint = "send it as `Authorization: Bearer TOKEN`";
        return Err(Problem::new(
            StatusCode::UNAUTHORIZED,
            "this needs the token",
            hint,
        ));
    }
    let next = if is_reading {
        request.uri().to_string()
    } else {
        "/".to_owned()
    };
    Ok((
        StatusCode::UNAUTHORIZED,
        Html(SignIn { next, token: None }.render()?),
    )
        .into_response())
}

#[derive(Default, Deserialize, Template)]
#[serde(default)]
#[template(path = "login.html")]
pub struct SignIn {
    token: Option<String>,
    /// Where to go afterwards.
    next: String,
}

pub async fn sign_in(
    State(app): State<App>,
    Form(form): Form<SignIn>,
) -> Result<Response, Problem> {
    match &form.token {
        None => Ok(Html(form.render()?).into_response()),
        Some(token) if app.access.is_token(token) => {
            let stays_here = form.next.starts_with('/')
                && !form.next.starts_with("//")
                && form.next.chars().all(|c| c.is_ascii_graphic() && c != '\\');
            let next = if stays_here { &form.next } else { "/" };
            let cookie = format!(
                "{}; Path=/; Max-Age=31536000; HttpOnly; SameSite=Lax",
                app.access.cookie
            );
            Ok(([(SET_COOKIE, cookie)], Redirect::to(next)).into_response())
        }
        Some(_) => Ok((StatusCode::UNAUTHORIZED, Html(form.render()?)).into_response()),
    }
}

pub async fn sign_out(State(app): State<App>) -> impl IntoResponse {
    let name = app.access.cookie.split('=').next().unwrap_or_default();
    (
        [(SET_COOKIE, format!("{name}=; Path=/; Max-Age=0"))],
        Redirect::to("/"),
    )
}
