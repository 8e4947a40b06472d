//! GitHub's REST API, with a token or as an App.
//!
//! octocrab signs in and sends. Its models are not used: they demand fields that we never read, and
//! that GitHub Enterprise Server and Gitea do not all send.

use anyhow::Result;
use axum::http::Request;
use octocrab::Octocrab;
use reqwest::{Method, Url};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::download::download;
use super::{Called, Reply, Setback, id_in, items};
use crate::config::{Config, secrets};
use crate::error::advise;

pub struct GitHub {
    /// The reporting repository, as `owner/name`.
    pub repository: String,
    /// Where people see it.
    pub site: Url,
    client: Octocrab,
    /// `None` for an App.
    token: Option<SecretString>,
    installation: OnceCell<Octocrab>,
}

const USUAL_SITE: &str = "https://github.com";

/// A listing of more pages than this is cut short.
const MOST_PAGES: u32 = 30;

impl GitHub {
    /// `None` without a reporting repository, or without credentials.
    pub fn open(config: &Config) -> Result<Option<Self>> {
        let Some(options) = &config.delivery.github else {
            return Ok(None);
        };
        let setting = options.api_url.as_ref();
        let base = super::api_url("FIRSTBAD_GITHUB_API_URL", setting, "https://api.github.com")?;
        let builder = Octocrab::builder().base_uri(base.as_str().trim_end_matches('/'))?;
        let key = config.secret(secrets::GITHUB_APP_KEY)?;
        let (builder, token) = match (options.app_id, key, config.secret(secrets::GITHUB_TOKEN)?) {
            (Some(app), Some(key), _) => {
                let builder = builder.app_from_rsa_pem(app.into(), key.expose_secret());
                let cause = format!("{} is not an RSA private key", secrets::GITHUB_APP_KEY);
                let next_step = "give the whole .pem file from the App's settings";
                (builder.map_err(|_| advise(cause, next_step))?, None)
            }
            (None, _, Some(token)) if !token.expose_secret().contains(char::is_whitespace) => {
                (builder.personal_token(token.clone()), Some(token))
            }
            _ => return Ok(None),
        };
        // Enterprise Server has its API under a path, and the others at `api.` and the site's name.
        let origin = base.origin().ascii_serialization();
        Ok(Some(Self {
            repository: options.repository.clone(),
            site: origin.replacen("://api.", "://", 1).parse()?,
            client: builder.build_with_reqwest(super::api_client(&base)?)?,
            token,
            installation: OnceCell::new(),
        }))
    }

    /// A path in the reporting repository, such as `/issues`.
    pub fn path(&self, rest: &str) -> String {
        format!("/repos/{}{rest}", self.repository)
    }

    pub async fn get(&self, path: &str) -> Called<Value> {
        let client = self.signed_in().await?;
        Ok(call(client, Method::GET, path, None).await?.body)
    }

    pub async fn send(&self, method: Method, path: &str, body: &Value) -> Called<Value> {
        let client = self.signed_in().await?;
        Ok(call(client, method, path, Some(body)).await?.body)
    }

    /// The items of every page.
    pub async fn list(&self, path: &str) -> Called<Vec<Value>> {
        let (client, mut all) = (self.signed_in().await?, Vec::new());
        let separator = if path.contains('?') { '&' } else { '?' };
        for page in 1..=MOST_PAGES {
            let path = format!("{path}{separator}per_page=100&page={page}");
            let Reply { headers, body } = call(client, Method::GET, &path, None).await?;
            all.extend_from_slice(items(&body));
            let links = headers.get("link").and_then(|links| links.to_str().ok());
            if !links.is_some_and(|links| links.contains("rel=\"next\"")) {
                break;
            }
        }
        Ok(all)
    }

    /// A comment's `author_association` says nothing about this.
    pub async fn may_write(&self, login: &str) -> Called<bool> {
        let login: String = form_urlencoded::byte_serialize(login.as_bytes()).collect();
        let path = self.path(&format!("/collaborators/{login}/permission"));
        match self.get(&path).await {
            Ok(found) => Ok(matches!(
                found["permission"].as_str(),
                Some("write" | "admin" | "owner")
            )),
            Err(Setback::Gone(_)) => Ok(false),
            Err(setback) => Err(setback),
        }
    }

    /// An App's lasts an hour, so it is asked for just before each push.
    pub async fn git_password(&self) -> Called<SecretString> {
        match &self.token {
            Some(token) => Ok(token.clone()),
            None => (self.signed_in().await?.installation_token().await).map_err(setback),
        }
    }

    /// Whether a link is to a file that was attached to an issue or a comment.
    pub fn is_attachment(&self, link: &Url) -> bool {
        let parts: Vec<&str> = link.path_segments().into_iter().flatten().collect();
        link.origin() == self.site.origin()
            && matches!(
                parts[..],
                ["user-attachments", "files", id, _] | [_, _, "files", id, _]
                    if id.parse::<u64>().is_ok()
            )
    }

    /// Only the path is taken from `link`.
    pub async fn attachment(&self, link: &Url) -> Called<Vec<u8>> {
        let mut url = self.site.clone();
        url.set_path(link.path());
        let origin = self.site.origin();
        let is_usual = origin.ascii_serialization() == USUAL_SITE;
        let is_own = move |url: &Url| {
            let is_storage = url.authority().ends_with(".githubusercontent.com");
            url.origin() == origin || is_usual && is_storage && url.scheme() == "https"
        };
        download(&url, is_own).await
    }

    async fn signed_in(&self) -> Called<&Octocrab> {
        if self.token.is_some() {
            return Ok(&self.client);
        }
        let install = || async {
            let path = self.path("/installation");
            let found = call(&self.client, Method::GET, &path, None).await;
            let found = found.map_err(|setback| match setback {
                Setback::Gone(_) => Setback::Forbidden("the App is not installed there".into()),
                other => other,
            })?;
            let id: u64 = id_in(&found.body["id"])?
                .parse()
                .map_err(Setback::of_error)?;
            self.client.installation(id.into()).map_err(setback)
        };
        self.installation.get_or_try_init(install).await
    }
}

async fn call(
    client: &Octocrab,
    method: Method,
    path: &str,
    body: Option<&Value>,
) -> Called<Reply> {
    let request = Request::builder().method(method).uri(path);
    let request = client.build_request(request, body).map_err(setback)?;
    let response = client.execute(request).await.map_err(setback)?;
    let (status, headers) = (response.status(), response.headers().clone());
    let body = client.body_to_string(response).await.map_err(setback)?;
    Reply::of(status, headers, body.as_bytes())
}

/// octocrab itself reads only the response that should hold an App's token.
fn setback(error: octocrab::Error) -> Setback {
    match error {
        octocrab::Error::GitHub { source, .. } => Setback::of_status(
            source.status_code,
            &source.headers.unwrap_or_default(),
            &json!({ "message": source.message }),
        ),
        other => Setback::of_error(other),
    }
}
